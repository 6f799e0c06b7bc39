"""A VCF written back whole, with refilter's filters and notes added."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from somacall import __version__
from somacall.formats.text import element, line_blocks, line_bytes, to_arrow, to_numpy
from somacall.formats.vcf import ALT, CHROM, FILTER, INFO, POS, VcfHeader
from somacall.formats.vcf_output import column_line, header_text, write_vcf
from somacall.refilter.cutoffs import DISTANCE, KINDS, STATISTICS, Cutoffs

POPULATION = "RF_Population"
_FILTERS = (*(statistic.filter for statistic in STATISTICS), POPULATION)
# Each note's Number and Type, and its description.
NOTES = {
    "RF_KNOWN": ("0", "Flag", "At the position of a known mutation, so no cut-off applies"),
    "RF_NEAR_KNOWN": ("0", "Flag", "Near a known mutation, but not at it"),
    "RF_LISTED": ("0", "Flag", "Listed in the germline resource, at any frequency"),
    "RF_DISTANCE": ("A", "Integer", "Bases to the nearest known mutation"),
    "RF_TUMORS": ("A", "Integer", "Tumors of the cohort in which the allele was called"),
    "RF_STRAND_P": ("A", "Float", "Mann-Whitney p of ALT's against REF's strand balance in those tumors"),
}
_OWN_HEADER = re.compile(r"##((FILTER|INFO)=<ID=RF_|somacall_refilter=)")


def _text(value: str | None) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _header_lines(header: VcfHeader, cutoffs: Cutoffs) -> list[str]:
    lines = [line for line in header.lines if not _OWN_HEADER.match(line)]
    if not lines or not lines[0].startswith("##fileformat="):
        lines.insert(0, "##fileformat=VCFv4.2")
    for s in STATISTICS:
        limits = [f"{cutoffs.values[k][s.name]:g} ({k})" for k in KINDS if s.name in cutoffs.values[k]]
        side = "below" if s.sign > 0 else "above"
        lines.append(f'##FILTER=<ID={s.filter},Description="{s.meaning} {side} {", ".join(limits) or "its cut-off"}">')
    lines.append(f'##FILTER=<ID={POPULATION},Description="A population allele of the germline resource">')
    for key, (number, kind, meaning) in NOTES.items():
        lines.append(f'##INFO=<ID={key},Number={number},Type={kind},Description="{meaning}">')
    lines.append(f"##somacall_refilter={__version__}; cut-offs from {header_text(cutoffs.origin)}")
    return [*lines, column_line(header.samples)]


def _joined(parts: list[pa.Array], separator: str) -> pa.Array:
    """Join each row's parts, of which the first is never null, and skip those that are."""
    return pc.binary_join_element_wise(*parts, _text(separator), null_handling="skip")


def _filters(old: pa.Array, row: np.ndarray, failed: np.ndarray) -> pa.Array:
    """A record passes if any of its calls does, else it names all they failed. The caller's filters stay."""
    bits = np.zeros(len(old), np.int64)
    np.bitwise_or.at(bits, row, failed)
    bits[row[failed == 0]] = 0
    tested = np.bincount(row, minlength=len(old)) > 0
    written = old.dictionary_encode()
    cases, case = np.unique(
        (to_numpy(written.indices).astype(np.int64) << 16) + (tested << 15) + bits, return_inverse=True
    )
    before, texts = written.dictionary.to_pylist(), []
    for code in cases.tolist():
        names = [name for name in before[code >> 16].split(";") if name not in ("PASS", ".", "", *_FILTERS)]
        names += [name for bit, name in enumerate(_FILTERS) if code >> bit & 1]
        texts.append(";".join(names) or "PASS" if code >> 15 & 1 else before[code >> 16])
    return to_arrow(texts).take(case)


def _per_allele(key: str, values: np.ndarray, row: np.ndarray, allele: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """`KEY=a,b` for each record, with a dot for an allele that has no value; null if none has."""
    known = np.isfinite(values)
    slots = np.full(offsets[-1], np.nan)
    slots[(offsets[row] + allele - 1)[known]] = values[known]
    if NOTES[key][1] == "Float":
        distinct, which = np.unique(slots, return_inverse=True)
        cells = to_arrow([f"{max(value, 1e-37):.3g}" if value >= 0 else "." for value in distinct.tolist()]).take(which)
    else:
        cells = pa.array(slots, from_pandas=True).cast(pa.int64()).cast(pa.large_string()).fill_null(".")
    lists = pc.binary_join(pa.LargeListArray.from_arrays(offsets, cells), _text(","))
    noted = pc.binary_join_element_wise(_text(key), lists, _text("="))
    return pc.if_else(np.bincount(row[known], minlength=len(offsets) - 1) > 0, noted, _text(None))


def _notes(alts: pa.Array, row: np.ndarray, calls: np.ndarray, cutoffs: Cutoffs) -> list[pa.Array]:
    distance = calls[DISTANCE.name]
    flags = {"RF_KNOWN": distance == 0, "RF_NEAR_KNOWN": cutoffs.near_known(calls), "RF_LISTED": calls["listed"]}
    notes = [
        pc.if_else(np.bincount(row[on], minlength=len(alts)) > 0, _text(key), _text(None)) for key, on in flags.items()
    ]
    offsets = np.r_[0, np.cumsum(to_numpy(pc.count_substring(alts, ",")) + 1)]
    values = {"RF_DISTANCE": distance, "RF_TUMORS": calls["tumors"], "RF_STRAND_P": calls["CohortStrand"]}
    return notes + [_per_allele(key, column, row, calls["allele"], offsets) for key, column in values.items()]


class _Unsorted(Exception):
    pass


def _rewritten(
    header: VcfHeader, calls_by_block: Iterable[np.ndarray], cutoffs: Cutoffs
) -> Iterator[tuple[pa.Array, pa.Array, np.ndarray]]:
    """Blocks of new lines, with their contigs and positions."""
    first = 0
    for (lines, _), calls in zip(line_blocks(header.path), calls_by_block, strict=True):
        failed = np.where(calls["population"], 1 << _FILTERS.index(POPULATION), cutoffs.failures(calls))
        row, first = calls["record"] - first, first + len(lines)
        cells = pc.split_pattern(lines, "\t", max_splits=INFO + 1)
        columns = [element(cells, index) for index in range(INFO + 2)]
        info = columns[INFO]
        if header.values("somacall_refilter"):
            info = pc.replace_substring_regex(info, rf"(^|;)({'|'.join(NOTES)})\b[^;]*", "")
        info = _joined([info, *_notes(columns[ALT], row, calls, cutoffs)], ";")
        columns[INFO] = pc.replace_substring_regex(info, r"^\.?;", "") if _any_empty(info) else info
        columns[FILTER] = _filters(columns[FILTER], row, failed)
        yield _joined(columns, "\t"), columns[CHROM], to_numpy(columns[POS].cast(pa.float64()))


def _any_empty(info: pa.Array) -> bool:
    return pc.any(pc.or_(pc.starts_with(info, "."), pc.starts_with(info, ";"))).as_py()


def write_refiltered(
    path: Path, header: VcfHeader, calls: Callable[[], Iterable[np.ndarray]], cutoffs: Cutoffs
) -> None:
    """Write every record of the VCF, block by block; only an unsorted one is held whole, to be sorted."""
    ranks: dict[str, int] = {}

    def blocks() -> Iterator[tuple[pa.Array, np.ndarray]]:
        for lines, chrom, pos in _rewritten(header, calls(), cutoffs):
            contigs = chrom.dictionary_encode()
            rank = np.array([ranks.setdefault(name, len(ranks)) for name in contigs.dictionary.to_pylist()])
            yield lines, (rank[to_numpy(contigs.indices)] << 40) + pos.astype(np.int64)

    def sorted_chunks() -> Iterator[bytes]:
        last = -1
        for lines, places in blocks():
            if (np.diff(places, prepend=last) < 0).any():
                raise _Unsorted
            last = places[-1]
            yield line_bytes(lines)

    try:
        write_vcf(path, _header_lines(header, cutoffs), sorted_chunks())
    except _Unsorted:
        lines, places = zip(*blocks(), strict=True)
        ordered = pa.concat_arrays(lines).take(np.argsort(np.concatenate(places), kind="stable"))
        write_vcf(path, _header_lines(header, cutoffs), [line_bytes(ordered)])
