"""Gene annotation files: GFF3, GTF and UCSC's gene tables, told apart by content."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.contigs import assembly_named
from somacall.formats.text import element, line_blocks, open_text, to_numpy, to_whole

_REMEDY = "Give GFF3, GTF or a UCSC gene table, such as GENCODE's or refGene, as its makers publish it"
_FEATURE_LINE = r"([^\t]*\t){3}\d+\t\d+\t[^\t]*\t[-+.?]\t[^\t]*\t"
_UCSC_LINE = r"((?:[^\t]*\t){2,3})[-+]\t(\d+\t){5}[\d,]+\t[\d,]+"
_PARTS = pa.array(["exon", "CDS", "stop_codon"], pa.large_string())
_EXON, _CDS, _STOP = range(3)
_NO_PARENTS = pa.array(
    ["start_codon", "UTR", "five_prime_UTR", "three_prime_UTR", "five_prime_utr", "three_prime_utr"], pa.large_string()
)
_NO_FEATURE = r"^(track |browser |>|[A-Za-z]+$)"  # GFF3 may end in a FASTA
_BLOCK = 1 << 21  # small enough to stay in the cache
_MANE_TAG = "MANE[ _]Select"


@dataclass(frozen=True)
class GeneFile:
    """`transcripts` has transcript, gene, gene_id, chrom, reverse, mane, coding_start, coding_end and phase.

    The coding span holds the stop codon, and is empty where nothing is translated. `phase` counts the bases before
    the first whole codon. `exons` has row, start and end, sorted by those.
    """

    transcripts: pd.DataFrame
    exons: pd.DataFrame
    lengths: dict[str, int]  # of the contigs that state one
    assembly: str | None  # as the header states it


def read_gene_file(path: Path) -> GeneFile:
    with open_text(path) as file:
        head = [line.strip() for line in islice(iter(lambda: file.readline(1 << 16), ""), 5000)]
    if any("\0" in line for line in head[:1]):
        raise InputError(path, "not UTF-8 text", _REMEDY)
    lines = [line for line in head if line and not line.startswith(("#", "track ", "browser "))][:20]
    if features := [line for line in lines if re.match(_FEATURE_LINE, line)]:
        transcripts, exons = _from_features(path, gtf=not re.match(r"[^\s\"]+=", features[0].split("\t")[8]))
    elif found := next(filter(None, (re.match(_UCSC_LINE, line.replace('"', "")) for line in lines)), None):
        transcripts, exons = _from_ucsc(path, strand=found[1].count("\t"))
    else:
        raise InputError(path, "not gene annotation in a format that is known here", _REMEDY)
    if exons.empty:
        raise InputError(path, "not gene annotation: it has no transcripts with exons", _REMEDY)
    regions = (re.fullmatch(r"##sequence-region\s+(\S+)\s+1\s+(\d+)", line) for line in head)
    builds = " ".join(line for line in head if re.match(r"#[#!]?(description|genome-(build|version))", line))
    lengths = {found[1]: int(found[2]) for found in regions if found}
    return GeneFile(
        transcripts, exons.sort_values(["row", "start"], ignore_index=True), lengths, assembly_named(builds)
    )


def _require(path: Path, good: NDArray[np.bool_], lines: pa.Array, numbers: NDArray[np.int64], fault: str) -> None:
    if not good.all():
        row = int(np.argmin(good))
        cause = f"line {numbers[row]} {fault}: {lines[row].as_py()[:60]!r}"
        raise InputError(path, cause, "Mend the line, or copy the file again if it was cut short")


def _attribute(attributes: pa.Array, key: str, gtf: bool) -> pa.Array:
    pattern = rf'\b{key} +"*(?P<value>[^";]+)' if gtf else rf'\b{key}=(?P<value>[^;"]+)'
    return pc.struct_field(pc.extract_regex(attributes, pattern), 0)


def _described(lines: pa.Table, gtf: bool) -> pd.DataFrame:
    """What each line says of its feature, under the keys of GENCODE, Ensembl and RefSeq."""
    keys = {name: name for name in ("transcript_id", "gene_id", "gene_name", "gene")}
    if gtf:
        keys |= {"ID": "transcript_id", "version": "transcript_version"}
    else:
        keys |= {name: name for name in ("ID", "version", "Parent", "Name")}
    columns = {name: _attribute(lines["attributes"], key, gtf) for name, key in keys.items()}
    mane = pc.match_substring_regex(lines["attributes"], _MANE_TAG)
    table = pa.table({"chrom": lines["chrom"], **columns, "mane": mane}).to_pandas().dropna(subset="ID")
    return table.sort_values("mane", ascending=False, kind="stable").drop_duplicates(["chrom", "ID"])


def _feature_lines(path: Path, gtf: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The exons, coding parts and stop codons with their `owner`; and the descriptions of what may own them."""
    parts, owners = [], []
    for lines, numbers in line_blocks(path, _BLOCK):
        cells = pc.split_pattern(lines, "\t", max_splits=8)
        whole = to_numpy(pc.list_value_length(cells)) == 9
        is_title = to_numpy(pc.match_substring_regex(lines.filter(~whole), _NO_FEATURE))
        _require(path, is_title, lines.filter(~whole), numbers[~whole], "does not have nine tab-separated columns")
        chrom, kinds, start, end, strand, phase, attributes = (element(cells, n) for n in (0, 2, 3, 4, 6, 7, 8))
        start, end = to_whole(start) - 1, to_whole(end)
        part = np.where(whole, to_numpy(pc.index_in(kinds, _PARTS).fill_null(-1)), -1)
        _require(path, (start < end) | (part < 0), lines, numbers, "has no start and end")
        owner = _attribute(attributes, "transcript_id" if gtf else "Parent", gtf)
        columns = {"owner": owner, "chrom": chrom, "part": part, "start": start, "end": end, "phase": phase}
        parts.append(pa.table({**columns, "reverse": pc.equal(strand, "-")}).filter(part >= 0))
        if gtf:  # every line describes its transcript
            describes = np.r_[True, to_numpy(pc.not_equal(owner[1:], owner[:-1]).fill_null(True))]
        else:
            describes = (part < 0) & ~to_numpy(pc.is_in(kinds, _NO_PARENTS))
        owners.append(pa.table({"chrom": chrom, "attributes": attributes}).filter(describes & whole))
    table = pa.concat_tables(parts).drop_null().to_pandas().astype({"start": int, "end": int})
    return table, _described(pa.concat_tables(owners), gtf)


def _from_features(path: Path, gtf: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    parts, owners = _feature_lines(path, gtf)
    if not gtf and parts["owner"].str.contains(",").any():  # an exon that several transcripts share
        parts = parts.assign(owner=parts["owner"].str.split(",")).explode("owner", ignore_index=True)
    parts["row"] = parts.groupby(["chrom", "owner"], sort=False).ngroup()
    table = parts.drop_duplicates("row")[["chrom", "owner", "reverse"]].astype({"owner": "str"})
    table = table.merge(owners, "left", left_on=["chrom", "owner"], right_on=["chrom", "ID"])
    gene, gene_id = table["gene_name"].fillna(table["gene"]), table["gene_id"]
    if not gtf:
        genes = table[["chrom", "Parent"]].merge(owners, "left", left_on=["chrom", "Parent"], right_on=["chrom", "ID"])
        gene, gene_id = gene.fillna(genes["gene_name"]).fillna(genes["Name"]).fillna(genes["gene_id"]), table["Parent"]
    name = table["transcript_id"].fillna(table["owner"].str.replace("^(transcript:|rna-)", "", regex=True))
    gene_id = gene_id.fillna(name)

    coding = parts[parts["part"] != _EXON]
    span = coding.groupby("row").agg(coding_start=("start", "min"), coding_end=("end", "max"))
    along = coding.assign(along=np.where(coding["reverse"], -coding["end"], coding["start"])).sort_values("along")
    span["phase"] = along.drop_duplicates("row").set_index("row")["phase"].map({"1": 1, "2": 2}).fillna(0).astype(int)
    transcripts = table[["chrom", "reverse"]].assign(
        transcript=(name + "." + table["version"]).fillna(name),
        gene=gene.fillna(gene_id) if gtf else gene.fillna(gene_id).map(unquote),
        gene_id=gene_id,
        mane=table["mane"].fillna(False).astype(bool),
        **span.reindex(table.index, fill_value=0),
    )
    exons = parts[parts["part"] == _EXON]
    bare = coding[~coding["row"].isin(exons["row"])].sort_values(["row", "start"])  # a file may give coding parts alone
    apart = (bare["row"] != bare["row"].shift()) | (bare["start"] > bare["end"].shift())
    joined = bare.groupby(apart.cumsum()).agg(row=("row", "first"), start=("start", "min"), end=("end", "max"))
    return transcripts, pd.concat([exons[["row", "start", "end"]].drop_duplicates(), joined])


def _from_ucsc(path: Path, strand: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """genePred, with or without its bin and its further columns, or refFlat. `strand` is that column's number."""
    transcripts, exons, count = [], [], 0
    for lines, numbers in line_blocks(path):
        data = ~to_numpy(pc.match_substring(lines, "txStart"))
        lines, numbers = pc.replace_substring(lines.filter(data), '"', ""), numbers[data]
        _require(path, to_numpy(pc.match_substring_regex(lines, "^" + _UCSC_LINE)), lines, numbers, "is no transcript")
        cells = pc.split_pattern(lines, "\t")
        first, name, chrom, sign = (element(cells, column) for column in (0, strand - 2, strand - 1, strand))
        coding_start, coding_end, size = (to_whole(element(cells, strand + n)).astype(np.int64) for n in (3, 4, 5))
        starts, ends = (pc.split_pattern(pc.utf8_rtrim(element(cells, strand + n), ","), ",") for n in (6, 7))
        complete = (to_numpy(pc.list_value_length(starts)) == size) & (to_numpy(pc.list_value_length(ends)) == size)
        _require(path, complete, lines, numbers, "lacks some of its exons")
        extended = pc.greater(pc.list_value_length(cells), strand + 10)
        gene = pc.if_else(extended, element(cells, strand + 9), pc.if_else(pc.ascii_is_decimal(first), name, first))
        frames = pc.extract_regex(
            element(cells, strand + 12), r"(?:^|,)(?P<first>[012])(?:(?:,[012])*,(?P<last>[012]))?"
        )
        low, high = (pc.struct_field(frames, n).to_pandas().replace("", None).astype(float) for n in range(2))
        reverse = to_numpy(pc.equal(sign, "-"))
        columns = {"transcript": name, "gene": gene, "gene_id": gene, "chrom": chrom, "reverse": reverse}
        phase = (-low.mask(reverse, high.fillna(low)).fillna(0) % 3).astype(int)
        table = pa.table(columns).to_pandas()
        transcripts.append(table.assign(mane=False, coding_start=coding_start, coding_end=coding_end, phase=phase))
        edges = {"start": to_whole(starts.values), "end": to_whole(ends.values)}
        row = to_numpy(pc.list_parent_indices(starts))
        _require(path, np.bincount(row, ~(edges["start"] < edges["end"])) == 0, lines, numbers, "has an empty exon")
        exons.append(pd.DataFrame({"row": count + row, **edges}).astype(np.int64))
        count += len(table)
    return pd.concat(transcripts, ignore_index=True), pd.concat(exons)
