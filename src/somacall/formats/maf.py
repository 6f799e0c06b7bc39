"""Lists of mutations: MAFs, tables with the same columns under other names, and VCFs."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from somacall.errors import InputError
from somacall.formats.contigs import assembly_named
from somacall.formats.tables import number_column, read_table
from somacall.formats.text import open_text
from somacall.formats.vcf import ID, VcfHeader, carries, read_blocks, read_header

_PLACE = {"chrom": ("Chromosome", "chr", "contig"), "pos": ("Start_Position", "position", "start")}
_OTHERS = {
    "ref": ("Reference_Allele", "ref_allele"),
    "alt": ("Tumor_Seq_Allele2", "Tumor_Allele", "alt_allele", "Variant_Allele", "Alternate_Allele"),
    "other_alt": ("Tumor_Seq_Allele1",),
    "sample": ("Tumor_Sample_Barcode", "sample_id", "sample_name"),
    "gene": ("Hugo_Symbol", "gene_symbol", "symbol"),
    "change": ("HGVSp_Short", "Protein_Change", "Amino_Acid_Change", "HGVSp", "name"),
    "build": ("NCBI_Build", "assembly"),
    "start": (),
}
_HOTSPOT_TABLE = ("chrom", "pos", "ref", "alt", "gene", "kind", "change")
_ALLELE = "[ACGTNacgtn]+|-"
_COLUMNS = ["chrom", "pos", "ref", "alt", "sample", "name"]


@dataclass(frozen=True)
class MutationList:
    """`table` has chrom, pos, ref, alt, sample and name; the last two may be empty.

    A MAF has no anchor bases: its `-` is an empty allele, and pos is then the first base deleted or the one
    after an insertion, until `normalize` adds the anchor. Both alleles are empty for a bare position.
    """

    path: Path
    table: pd.DataFrame
    lengths: dict[str, int]
    assembly: str | None  # as the file states it


def read_mutations(path: Path) -> MutationList:
    """A VCF or a table, told apart by content. A VCF with genotypes gives a row for each carrier."""
    with open_text(path) as file:
        start = file.read(1 << 16)
    if re.search(r"^(##fileformat=VCF|#CHROM\tPOS\tID\t)", start, re.MULTILINE):
        return _from_vcf(read_header(path))
    return _from_table(path, read_table(path, _PLACE, _OTHERS, name_cells=_hotspot_columns))


def _hotspot_columns(cells: list[str]) -> list[str] | None:
    """The cancerhotspots table has no header; nor need a list of positions."""
    alleles = len(cells) >= 4 and all(re.fullmatch(_ALLELE, cell) for cell in cells[2:4])
    if alleles or (len(cells) == 2 and cells[1].isdigit()):
        return [*_HOTSPOT_TABLE, *[""] * len(cells)]
    return None


def _from_table(path: Path, rows: pd.DataFrame) -> MutationList:
    if ("ref" in rows) != ("alt" in rows) or ("start" in rows and "ref" not in rows):
        cause = "it lacks a column of reference or tumor alleles"
        remedy = "Name them ref and alt; or list positions alone as chrom and pos, counted from 1"
        raise InputError(path, cause, remedy)
    rows = rows.assign(**{name: "" for name in _OTHERS if name not in rows})
    if build := _build(path, rows["build"]):  # TCGA's older MAFs number the sex chromosomes
        rows["chrom"] = rows["chrom"].replace({"23": "X", "24": "Y"})
    return MutationList(path, maf_variants(path, rows), {}, build)


def maf_variants(path: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """`Mutations.table` from the text of a MAF's columns."""
    ref, alt = rows["ref"].str.upper(), rows["alt"].str.upper()
    if "other_alt" in rows:  # some MAFs put the mutation in the first tumor allele
        alt = alt.mask((alt == ref) & (rows["other_alt"] != ""), rows["other_alt"].str.upper())
    given = (ref.str.fullmatch(_ALLELE) & alt.str.fullmatch(_ALLELE)).to_numpy(bool)
    position_only = alt.isin(["", "."]) & ref.str.fullmatch(r"[ACGTN.]?")
    pos = number_column(path, rows, "pos", whole=True)
    if (bad := ~(given | position_only) | (rows["chrom"] == "") | (pos < 1)).any():
        line = bad.idxmax()
        cause = f"line {line} is not a mutation: {' '.join(rows.loc[line, _COLUMNS[:4]])[:60]!r}"
        raise InputError(path, cause, "Give a contig, a position from 1, and bases, with - for none")
    table = rows.assign(
        pos=pos - 1 + ((ref == "-") & given),
        ref=ref.where(given & (ref != "-"), ""),
        alt=alt.where(given & (alt != "-"), ""),
        name=(rows["gene"] + " " + rows["change"].str.removeprefix("p.")).str.strip(),
    )
    return table[_COLUMNS].reset_index(drop=True)


def _build(path: Path, stated: pd.Series) -> str | None:
    builds = sorted({build for text in stated.unique() if (build := assembly_named(text))})
    if len(builds) > 1:
        raise InputError(path, f"it mixes the assemblies {' and '.join(builds)}", "Keep the rows of one")
    return builds[0] if builds else None


def _from_vcf(header: VcfHeader) -> MutationList:
    tables = [pd.DataFrame({name: pd.Series(dtype=int if name == "pos" else "str") for name in _COLUMNS})]
    for block in read_blocks(header):
        rows = block.alleles(info=["GENE"])
        record = rows["record"].to_numpy() - block.first
        identifier = block.column(ID).take(record).to_pandas().replace(".", "")
        name = (rows["info_GENE"].fillna("") + " " + identifier).str.strip()
        keep = (rows["plain"] | (rows["alt"] == ".")).to_numpy()
        rows = rows.assign(name=name, **{key: rows[key].where(rows["plain"], "") for key in ("ref", "alt")})
        unclaimed = keep.copy()
        for column, sample in enumerate(header.samples):
            carried = keep & carries(block.formats(["GT"], column)["GT"].take(record), rows["allele"])
            tables.append(rows[carried].assign(sample=sample)[_COLUMNS])
            unclaimed &= ~carried
        owner = header.tumor if len(header.samples) <= 2 else None  # some callers give no genotypes
        tables.append(rows[unclaimed].assign(sample=owner or "")[_COLUMNS])
    return MutationList(header.path, pd.concat(tables, ignore_index=True), header.lengths, header.assembly)
