"""The PASS calls as a MAF, with the columns that maftools and cBioPortal read."""

import numpy as np
import pandas as pd

from somacall.annotation.consequences import TERMS
from somacall.annotation.hgvs import Replacement, trimmed
from somacall.formats.alleles import normalize
from somacall.formats.reference import Reference


def _unanchored(pos: int, ref: str, alt: str) -> Replacement:
    return trimmed(pos + 1, ref[1:], alt[1:]) if ref[0] == alt[0] else trimmed(pos, ref, alt)


def maf_table(variants: pd.DataFrame, samples: list[str], reference: Reference) -> pd.DataFrame:
    """From calls with their names. A MAF has no anchor bases, and puts an insertion between its two positions."""
    alleles = normalize(variants[["chrom", "pos", "ref", "alt"]], reference)
    changes = pd.DataFrame(
        list(map(_unanchored, *(alleles[name].tolist() for name in ("pos", "ref", "alt")))),
        variants.index,
        Replacement._fields,
    ).astype({"start": int, "end": int, "deleted": "str", "inserted": "str"})
    lost, gained = changes["deleted"].str.len(), changes["inserted"].str.len()
    kind = np.select(
        [gained > lost, gained < lost, lost == 1, lost == 2, lost == 3], ["INS", "DEL", "SNP", "DNP", "TNP"], "ONP"
    )
    classes = (
        variants["consequence"].str.replace("&.*", "", regex=True).map({term: of[1] for term, of in TERMS.items()})
    )
    classes = classes.mask(classes == "Frame_Shift_", np.where(gained > lost, "Frame_Shift_Ins", "Frame_Shift_Del"))
    ref, paired = changes["deleted"].replace("", "-"), len(samples) > 1
    in_normal = {"n_depth": "normal_depth", "n_ref_count": "normal_ref", "n_alt_count": "normal_alt"}
    columns = {
        "Hugo_Symbol": variants["gene"].fillna("Unknown"),
        "NCBI_Build": reference.assembly,
        "Chromosome": variants["chrom"],
        "Start_Position": changes["start"] + (lost > 0),
        "End_Position": changes["end"] + (lost == 0),
        "Strand": "+",
        "Variant_Classification": classes.fillna("Unknown"),
        "Variant_Type": kind,
        "Reference_Allele": ref,
        "Tumor_Seq_Allele1": ref,
        "Tumor_Seq_Allele2": changes["inserted"].replace("", "-"),
        "Tumor_Sample_Barcode": samples[0],
        "Matched_Norm_Sample_Barcode": samples[1] if paired else None,
        "Mutation_Status": np.where(variants["state"] == "somatic", "Somatic", "Unknown"),
        "HGVSc": variants["hgvs_c"],
        "HGVSp": variants["hgvs_p"],
        "HGVSp_Short": "p." + variants["protein_change"],
        "Transcript_ID": variants["transcript"],
        "Consequence": variants["consequence"].str.replace("&", ","),
        "t_depth": variants["depth"],
        "t_ref_count": variants["ref_count"],
        "t_alt_count": variants["alt_count"],
        **{name: variants[column] if paired else None for name, column in in_normal.items()},
        "FILTER": "PASS",
    }
    return pd.DataFrame(columns, variants.index)
