"""A hotspot list for made-up genes: some of the tumor's coding changes as its drivers, and others that it lacks."""

from pathlib import Path

import numpy as np
import pandas as pd

from somacall.annotation.genes import Genes
from somacall.annotation.variants import name_variants
from somacall.formats.tsv import write_tsv
from somacall.simulation.settings import Mutations
from somacall.simulation.spectra import load_spectrum
from somacall.simulation.variants import apart, by_position, draw_variants, footprints

_DRIVERS, _OTHER_GENES, _ABSENT_PER_GENE = 3, 6, 5
_CANDIDATES = Mutations(per_mb=50_000, indel_share=0, doublet_share=0, duplication_share=0)
_CODON = 3


def _missense(variants: pd.DataFrame, genes: Genes) -> pd.DataFrame:
    named = variants.join(name_variants(variants, genes))
    return named[named["protein_change"].str.fullmatch(r"[A-Z]\d+[A-Z]")]


def write_hotspots(
    path: Path, genes: Genes, deleted: list[str], somatic: pd.DataFrame, inherited: pd.DataFrame,
    rng: np.random.Generator,
) -> None:  # fmt: skip
    """The drivers are the clonal missense changes with the highest VAF, one to a gene.

    Absent changes lie in their genes, in the `deleted` ones, where few reads are left, and in some others.
    """
    reference, exons = genes.reference, genes.coding().rename(columns={"start": "pos"})
    coding = somatic[footprints(exons).contains(somatic["chrom"], somatic["pos"])]
    drivers = _missense(coding, genes).sort_values(["ccf", "fraction"], ascending=False)
    drivers = drivers.drop_duplicates("gene").head(_DRIVERS)
    others = rng.permutation(np.setdiff1d(exons["gene"], drivers["gene"]))[:_OTHER_GENES]
    listed = footprints(exons[exons["gene"].isin([*drivers["gene"], *deleted, *others])])
    candidates = draw_variants(reference, listed, _CANDIDATES, load_spectrum("flat", None, rng), rng)
    absent = _missense(apart(candidates, footprints(pd.concat([somatic, inherited])).padded(_CODON)), genes)
    absent = absent.sample(frac=1, random_state=rng).groupby("gene").head(_ABSENT_PER_GENE)
    table = by_position(pd.concat([drivers.assign(in_tumor="yes"), absent.assign(in_tumor="no")]), reference)
    table = table.assign(pos=table["pos"] + 1, name=table["protein_change"])
    write_tsv(path, table[["chrom", "pos", "ref", "alt", "gene", "name", "in_tumor"]])
