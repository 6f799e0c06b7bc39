"""Sets of genomic intervals, and BED files."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from somacall.errors import InputError
from somacall.formats.contigs import match_names
from somacall.formats.text import element, line_blocks, open_text, to_numpy, to_whole

Spans = NDArray[np.int64]
NO_SPANS: Spans = np.empty((0, 2), np.int64)
BED_COLUMNS = ["chrom", "start", "end", "name"]
_NOT_DATA = r'^((?i:track|browser)(\s|$)|@|"#|[\s;,"]*$)'
# A line above the first interval is a title, unless it starts with a chromosome or has a coordinate's cells.
_DAMAGED = r'^"?(?i:chr)?(\d\d?|[XYM]|MT)"?([\t;,:]| +\d)|[\t;,]-?\d[\d.,]*[\t;,]-?\d'


def merge_spans(spans: ArrayLike) -> Spans:
    """Sort (start, end) rows, join those that overlap or touch, and drop empty ones."""
    rows = np.asarray(spans, np.int64).reshape(-1, 2)
    rows = rows[rows[:, 0] < rows[:, 1]]
    if len(rows) < 2:
        return rows
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    reach = np.maximum.accumulate(rows[:, 1])
    gap = np.ones(len(rows) + 1, bool)
    gap[1:-1] = rows[1:, 0] > reach[:-1]
    return np.column_stack([rows[gap[:-1], 0], reach[gap[1:]]])


def inside(spans: Spans, pos: ArrayLike) -> NDArray[np.bool_]:
    """Which positions lie in merged spans."""
    return np.searchsorted(spans.ravel(), pos, side="right") % 2 == 1


def overlap(mine: Spans, theirs: Spans, shared: bool = True) -> Spans:
    """The parts of merged spans that lie in other merged spans, or with `shared` false, outside them."""
    if not len(mine):
        return mine
    first, last = theirs.ravel().searchsorted([mine[0, 0], mine[-1, 1]])
    edges = np.sort(np.concatenate([mine.ravel(), theirs.ravel()[first:last]]))
    keep = inside(mine, edges[:-1]) & (inside(theirs, edges[:-1]) == shared) & (edges[:-1] < edges[1:])
    return np.column_stack([edges[:-1], edges[1:]])[keep]


def cut_at(spans: Spans, edges: ArrayLike) -> Spans:
    """Sorted spans that do not overlap, cut at these positions."""
    points = np.sort(np.concatenate([spans.ravel(), np.asarray(edges, np.int64)]), kind="stable")
    pieces = np.column_stack([points[:-1], points[1:]])
    return pieces[(pieces[:, 0] < pieces[:, 1]) & inside(spans, pieces[:, 0])]


def overlapping(spans: Spans, start: ArrayLike, end: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each overlap between a stretch and one of sorted spans that do not overlap, as the rows of the two."""
    first = np.searchsorted(spans[:, 1], start, side="right")
    counts = np.searchsorted(spans[:, 0], end) - first
    rows = np.repeat(np.arange(len(first)), counts)
    return rows, first[rows] + np.arange(len(rows)) - (counts.cumsum() - counts)[rows]


@dataclass(frozen=True, eq=False)
class Intervals:
    """Merged, sorted, half-open spans by contig; a contig without any is left out."""

    spans: dict[str, Spans]

    def __post_init__(self) -> None:
        merged = {contig: merge_spans(spans) for contig, spans in self.spans.items()}
        object.__setattr__(self, "spans", {contig: spans for contig, spans in merged.items() if len(spans)})

    @classmethod
    def whole(cls, lengths: Mapping[str, int]) -> "Intervals":
        return cls({contig: np.array([[0, length]]) for contig, length in lengths.items()})

    @classmethod
    def of(cls, chrom: ArrayLike, start: ArrayLike, end: ArrayLike) -> "Intervals":
        """From one interval, or from columns; `chrom` may be one name for all."""
        spans = np.column_stack([np.atleast_1d(start), np.atleast_1d(end)])
        return cls({contig: spans[rows] for contig, rows in rows_by_contig(chrom, len(spans)).items()})

    @property
    def size(self) -> int:
        return sum(int((spans[:, 1] - spans[:, 0]).sum()) for spans in self.spans.values())

    def rows(self) -> pd.DataFrame:
        """As the rows of a BED without names."""
        start, end = np.concatenate([NO_SPANS, *self.spans.values()]).T
        chrom = pd.Index(list(self.spans), dtype="str").repeat([len(spans) for spans in self.spans.values()])
        return pd.DataFrame({"chrom": chrom, "start": start, "end": end, "name": None}).astype({"name": "str"})

    def intersect(self, other: "Intervals") -> "Intervals":
        return self._cut(other, True)

    def subtract(self, other: "Intervals") -> "Intervals":
        return self._cut(other, False)

    def _cut(self, other: "Intervals", shared: bool) -> "Intervals":
        return Intervals({c: overlap(mine, other.spans.get(c, NO_SPANS), shared) for c, mine in self.spans.items()})

    def padded(self, n: int) -> "Intervals":
        """Widened on both sides. Starts stop at 0; `on` clips the ends."""
        return Intervals({c: np.maximum(spans + np.array([-n, n]), 0) for c, spans in self.spans.items()})

    def contains(self, chrom: ArrayLike, pos: ArrayLike) -> NDArray[np.bool_]:
        places = np.atleast_1d(pos)
        found = np.zeros(len(places), bool)
        for contig, rows in rows_by_contig(chrom, len(places)).items():
            found[rows] = inside(self.spans.get(contig, NO_SPANS), places[rows])
        return found

    def on(self, lengths: Mapping[str, int], source: object) -> "Intervals":
        """In the spelling and order of `lengths`, and clipped to them. Other contigs go, with a warning."""
        names = match_names(self.spans, lengths)
        if absent := [contig for contig in self.spans if contig not in names]:
            cause = f"{len(absent)} of its contigs, such as {absent[0]}, are not in the reference"
            if not names:
                raise InputError(source, cause, "Use intervals made for this reference")
            logging.getLogger(__name__).warning("%s: %s, and are left out.", source, cause)
        found: dict[str, Spans] = {}
        for contig, name in names.items():
            start, end = self.spans[contig][-1]
            if start >= lengths[name]:
                cause = f"{contig}:{start + 1}-{end} lies past the contig's end at {lengths[name]}"
                raise InputError(source, cause, "Use intervals made for this assembly")
            found[name] = np.vstack([found.get(name, NO_SPANS), self.spans[contig].clip(max=lengths[name])])
        return Intervals({name: found[name] for name in lengths if name in found})


def rows_by_contig(chrom: ArrayLike, count: int) -> dict[str, NDArray[np.int64]]:
    """The row numbers of each contig, in order of first appearance."""
    if isinstance(chrom, str):
        return {chrom: np.arange(count)}
    codes, names = pd.Series(chrom).factorize()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(map(str, names), groups, strict=False))


def rows_within(rows: pd.DataFrame, intervals: Intervals) -> pd.DataFrame:
    """The parts of a BED's rows that lie in the intervals, in the intervals' order."""
    parts, by_contig = [rows[:0]], dict(list(rows.groupby("chrom")))
    for contig, spans in intervals.spans.items():
        own = by_contig.get(contig, rows[:0])
        row, span = overlapping(spans, own["start"], own["end"])
        start, end = own[["start", "end"]].to_numpy()[row].clip(spans[span, :1], spans[span, 1:]).T
        parts.append(own.iloc[row].assign(start=start, end=end).sort_values(["start", "end"]))
    return pd.concat(parts, ignore_index=True)


def parse_region(text: str, lengths: Mapping[str, int]) -> Intervals:
    """`chr20`, `chr20:1,000-2,000` (1-based, ends included), `chr20:1000-` or the one base `chr20:1000`."""
    text, source = text.strip(), f"region {text!r}"
    if names := match_names([text], lengths):  # a contig's own name may hold a colon
        return Intervals.whole({names[text]: lengths[names[text]]})
    parts = re.fullmatch(r"(.+):(\d[\d,]{0,15})(-(\d[\d,]{0,15})?)?", text)
    if not parts or not match_names([parts[1]], lengths):
        raise InputError(source, "not a contig of the reference or a part of one", "Write chr20:1000-2000")
    first = int(parts[2].replace(",", ""))
    last = int(parts[4].replace(",", "")) if parts[4] else max(first, *lengths.values()) if parts[3] else first
    if not 1 <= first <= last:
        raise InputError(source, "its start is 0 or lies after its end", "Count from 1, lower position first")
    return Intervals.of(parts[1], first - 1, last).on(lengths, source)


def _bed_columns(lines: pa.Array, name_column: int) -> pd.DataFrame:
    """chrom, start, end and name; NaN for a cell that is not a coordinate."""
    lines = pc.replace_substring(lines, '"', "")
    tabbed = pc.greater(pc.count_substring(lines, "\t"), 1)
    if not pc.all(tabbed).as_py():
        lines = pc.if_else(tabbed, lines, pc.replace_substring_regex(lines, r"\s*[;,]\s*|\s+", "\t"))
    cells = pc.split_pattern(lines, "\t", max_splits=name_column + 1)
    chrom, start, end, name = (pc.ascii_trim_whitespace(element(cells, index)) for index in (0, 1, 2, name_column))
    values = chrom.to_pandas(), to_whole(start), to_whole(end), name.to_pandas().astype("str")
    return pd.DataFrame(dict(zip(BED_COLUMNS, values, strict=True)))


def read_bed(path: Path) -> Intervals:
    rows = read_bed_rows(path)
    return Intervals.of(rows["chrom"], rows["start"], rows["end"])


def read_bed_rows(path: Path) -> pd.DataFrame:
    """A BED file or a Picard interval list, in any order. Titles and a header may precede the intervals."""
    with open_text(path) as file:
        head = file.read(4)
    if "\0" in head:
        raise InputError(path, "not UTF-8 text", "Save it as plain UTF-8 text")
    blocks: list[pd.DataFrame] = []
    title, picard = None, head[:3] in ("@HD", "@SQ")
    for lines, numbers in line_blocks(path):
        keep = ~to_numpy(pc.match_substring_regex(lines, _NOT_DATA))
        lines, numbers = lines.filter(keep), numbers[keep]
        rows = _bed_columns(lines, 4 if picard else 3)
        good = (rows["start"] <= rows["end"]).to_numpy() & (rows["chrom"] != "").to_numpy()
        titles = 0 if blocks else np.argmax(np.r_[good | to_numpy(pc.match_substring_regex(lines, _DAMAGED)), True])
        if (bad := titles + np.flatnonzero(~good[titles:])).size:
            raise _not_bed(path, numbers[bad[0]], lines[bad[0]].as_py())
        if titles < len(rows):
            blocks.append(rows[titles:])
        elif titles:
            title = title or (numbers[0], lines[0].as_py())
    if not blocks:
        if title:
            raise _not_bed(path, *title)
        return Intervals({}).rows()
    table = pd.concat(blocks, ignore_index=True)
    start, end = table["start"].to_numpy(np.int64), table["end"].to_numpy(np.int64)
    start = start - picard
    # An empty interval is an insertion point, or one base counted from 1: the bases beside it cover both.
    empty = start == end
    name = table["name"].mask(table["name"].isin(["", "."]))
    return table.assign(start=np.maximum(start - empty, 0), end=end + empty, name=name)


def _not_bed(path: Path, number: int, line: str) -> InputError:
    cause = f"line {number} is not an interval: {line[:60]!r}"
    return InputError(path, cause, "Give a contig, a start counted from 0 and an end not below it, as whole numbers")


def write_bed(path: Path, intervals: Intervals) -> None:
    with path.open("w", encoding="utf-8") as file:
        for contig, spans in intervals.spans.items():
            file.writelines(f"{contig}\t{start}\t{end}\n" for start, end in spans.tolist())
