"""Known drivers: a lab's own list, and the short one that is built in."""

import logging
from pathlib import Path

import pandas as pd

from somacall.formats.alleles import normalize
from somacall.formats.assembly import agrees_with_fasta, check_assembly
from somacall.formats.contigs import assembly_of, match_names
from somacall.formats.maf import maf_variants, read_mutations
from somacall.formats.reference import Reference
from somacall.formats.tables import read_table

DRIVERS = Path(__file__).with_name("drivers.tsv")
_COLUMNS = ["chrom", "pos", "ref", "alt", "name"]


def read_hotspots(path: Path, reference: Reference) -> pd.DataFrame:
    """Normalized chrom, pos, ref, alt and name, in the reference's order, from a VCF, a MAF or a like table.

    ref and alt are empty where only the position is given, or where REF is not what the FASTA has.
    """
    listed = read_mutations(path)
    table = listed.table.drop_duplicates(_COLUMNS[:4])
    names = check_assembly(path, reference, listed.lengths, table, listed.assembly)
    spots = _respelled(table, names, reference)
    warn = logging.getLogger(__name__).warning
    if 0 < len(spots) < len(table):
        warn("%s: %d hotspots lie outside the reference and are left out.", path, len(table) - len(spots))
    if (wrong := ~agrees_with_fasta(spots, reference)).any():
        warn("%s: %d hotspots have another REF than the FASTA and count by position.", path, wrong.sum())
        spots.loc[wrong, ["ref", "alt"]] = ""
    return _ordered(spots, reference)


def builtin_drivers(reference: Reference) -> pd.DataFrame:
    """The same table for the built-in list, on those chromosomes of GRCh37 or GRCh38 that the FASTA holds."""
    columns = dict.fromkeys(("gene", "change", "chrom", "ref", "alt"), ())
    rows = read_table(DRIVERS, {**columns, "pos": (reference.assembly or "GRCh38",)})
    spots = on_human_chromosomes(maf_variants(DRIVERS, rows.assign(sample="")), reference)
    return _ordered(spots[agrees_with_fasta(spots, reference)], reference)


def on_human_chromosomes(table: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """The rows whose chromosome has its GRCh37 or GRCh38 length in the FASTA, with chrom as the FASTA spells it."""
    human = [c for c, size in reference.lengths.items() if (assembly_of({c: size}) or "") == reference.assembly]
    return _respelled(table, match_names(table["chrom"].unique(), human), reference)


def _respelled(table: pd.DataFrame, names: dict[str, str], reference: Reference) -> pd.DataFrame:
    chrom = table["chrom"].map(names).astype("str")
    return table.assign(chrom=chrom)[table["pos"] < chrom.map(reference.lengths).astype(float)]


def _ordered(spots: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    spots = normalize(spots[_COLUMNS], reference).drop_duplicates(_COLUMNS[:4])
    place = spots["chrom"] + ":" + (spots["pos"] + 1).astype("str")
    rank = spots["chrom"].map({contig: rank for rank, contig in enumerate(reference.lengths)})
    spots = spots.assign(name=spots["name"].mask(spots["name"] == "", place), rank=rank)
    return spots.sort_values(["rank", "pos", "ref", "alt"], ignore_index=True)[_COLUMNS]
