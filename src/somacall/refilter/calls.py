"""A VCF's calls and their statistics. A call is one allele in one tumor."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.reference import Reference
from somacall.formats.text import to_numpy
from somacall.formats.vcf import ALLELE, VcfBlock, VcfHeader, carries, numbers, read_blocks, read_header
from somacall.refilter.cutoffs import STATISTICS
from somacall.refilter.strand import Floats, fisher_strand, skews
from somacall.refilter.variants import identify

# The statistics are float64 so that a value equal to its cut-off as written stays equal.
CALL = np.dtype(
    [
        ("record", "i4"), ("allele", "i4"), ("sample", "i4"), ("variant", "u8"), ("match", "u8"),
        ("indel", "?"), ("caller_passed", "?"), ("fraction", "f8"), ("skew", "f4", 2), ("tumors", "i4"),
        ("listed", "?"), ("population", "?"), *((statistic.name, "f8") for statistic in STATISTICS),
    ]
)  # fmt: skip
_OWN = ("QD", "FS", "MQ", "MQRankSum", "ReadPosRankSum")
_INFO = (*_OWN, "TLOD", "MMQ", "AS_SB_TABLE", "DP")
_FORMATS = ("GT", "AD", "AF", "DP", "SB", "SAC", "MMQ")
_PASSED = r"^(PASS|\.|RF_\w+(;RF_\w+)*)?$"  # refilter's own earlier verdicts are made anew


@dataclass(frozen=True)
class Source:
    """A VCF of the cohort, and its tumors."""

    header: VcfHeader
    name: str  # of its output
    samples: list[str]
    columns: list[int]  # of those samples, unless it has none
    first: int  # the cohort's number for its first tumor

    @classmethod
    def open(cls, path: Path, first: int) -> "Source":
        header = read_header(path)
        stem = path.name.removesuffix(".gz").removesuffix(".bgz").removesuffix(".vcf")
        tumors = header.tumors
        if len(set(header.samples)) < len(header.samples):
            raise InputError(path, "two of its columns have the same sample name", "Give each sample once")
        columns = [header.samples.index(name) for name in tumors]
        return cls(header, tumors[0] if len(tumors) == 1 else stem, tumors or [stem], columns, first)


def _carriers(source: Source, block: VcfBlock, record: NDArray[np.int64]) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a row of alleles and a tumor that may carry it. Most of a joint VCF's cells go unsplit."""
    rows, tumors = np.divmod(np.arange(len(record) * len(source.samples)), len(source.samples))
    if len(source.samples) == 1:
        return rows, tumors
    cells = block.sample_cells(record[rows], np.array(source.columns)[tumors])
    starts = pc.binary_slice(cells.cast(pa.large_binary()), 0, 4)
    absent = pa.array([b"0/0:", b"0|0:", b"./.:", b".|.:", b"./.", b"."], pa.large_binary())
    keep = ~to_numpy(pc.is_in(starts, absent))
    return rows[keep], tumors[keep]


def _either(*values: Floats) -> Floats:
    """In each place, the first value that is a number."""
    result = values[0]
    for other in values[1:]:
        result = np.where(np.isfinite(result), result, other)
    return np.where(np.isfinite(result), result, np.nan)


def _strand_counts(info: dict[str, pa.Array], own: dict[str, pa.Array], allele: np.ndarray, alone: bool) -> Floats:
    """REF forward and reverse, ALT forward and reverse: from SAC, which is by allele, else SB, else INFO."""
    table = pc.replace_substring(info["AS_SB_TABLE"], "|", ",")
    columns = []
    for column in range(4):
        index = column if column < 2 else 2 * allele + column - 2
        pooled = numbers(table, index) if alone else np.nan
        columns.append(_either(numbers(own["SAC"], index), numbers(own["SB"], column), np.asarray(pooled)))
    return np.column_stack(columns)


def _statistics(calls: np.ndarray, info: dict[str, pa.Array], own: dict[str, pa.Array], alone: bool) -> None:
    """Fill in each statistic from its own field, or else from what Mutect2 writes in its place."""
    allele = calls["allele"]
    ref_reads, alt_reads = numbers(own["AD"], 0), numbers(own["AD"], allele)
    depth = _either(numbers(own["DP"]), ref_reads + alt_reads, numbers(info["DP"]))
    counts = _strand_counts(info, own, allele, alone)
    ref_quality, alt_quality = numbers(info["MMQ"], 0), numbers(info["MMQ"], allele)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The rank sum's z if no ALT read were mapped as well as any REF read, times how far the medians part.
        extreme = np.sqrt(3 * ref_reads * alt_reads / (ref_reads + alt_reads + 1))
        stand_ins = {
            "QD": 10 * numbers(info["TLOD"], allele - 1) / (depth if alone else _either(numbers(info["DP"]), depth)),
            "FS": fisher_strand(counts),
            "MQ": _either(alt_quality, numbers(own["MMQ"], allele - 1)),
            "MQRankSum": extreme * (alt_quality - ref_quality) / np.maximum(alt_quality, ref_quality),
        }
        calls["fraction"] = _either(numbers(own["AF"], allele - 1), alt_reads / depth)
    for name in _OWN:
        calls[name] = _either(numbers(info[name]), stand_ins.get(name, np.array(np.nan)))
    calls["skew"] = skews(counts)


def _block_calls(source: Source, block: VcfBlock, reference: Reference | None) -> tuple[np.ndarray, pd.DataFrame]:
    alleles = block.alleles()
    alleles = identify(alleles if alleles["plain"].all() else alleles[alleles["plain"]], reference)
    record = alleles["record"].to_numpy() - block.first
    rows, tumors = _carriers(source, block, record)
    own = block.formats(_FORMATS, np.array(source.columns or [0])[tumors], record[rows])
    info = {key: text.take(record[rows]) for key, text in block.info(_INFO).items()}
    calls = np.zeros(len(rows), CALL)
    for name in ("record", "allele", "variant", "match", "indel"):
        calls[name] = alleles[name].to_numpy()[rows]
    calls["sample"] = source.first + tumors
    calls["caller_passed"] = alleles["filter"].str.match(_PASSED).to_numpy(bool)[rows]
    alone = len(source.samples) == 1
    _statistics(calls, info, own, alone)
    called = carries(own["GT"], calls["allele"])
    genotyped = to_numpy(pc.match_substring_regex(own["GT"].fill_null(""), r"\d"))
    # Mutect2 gives every tumor of a joint VCF every allele, with reads or not.
    keep = called | ~genotyped if alone else (called | ~genotyped) & (numbers(own["AD"], calls["allele"]) != 0)
    return calls[keep], alleles[[*ALLELE, "place", "width", "variant"]]


def read_calls(source: Source, reference: Reference | None) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """For each block of the file, its calls in the order of their records, and its variants."""
    called = testable = False
    for block in read_blocks(source.header):
        calls, variants = _block_calls(source, block, reference)
        called, testable = called or len(calls) > 0, testable or not all(np.isnan(calls[name]).all() for name in _OWN)
        yield calls, variants
    if called and not testable:
        cause = "no test applies, as no call has QD, FS, MQ, MQRankSum, strand counts or Mutect2's TLOD or MMQ"
        raise InputError(source.header.path, cause, "Give HaplotypeCaller's, Mutect2's or somacall's own output")
