"""Walking the reads of one or two samples in windows of bounded size."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.coverage import BIN
from somacall.evidence.equals import spell_out
from somacall.evidence.layout import REACH, Layout
from somacall.evidence.molecules import Copies, collapse, count_fragments
from somacall.evidence.phasing import TILE
from somacall.evidence.pile import Pile, pile_up
from somacall.evidence.primers import trim_primers
from somacall.formats.intervals import Spans, merge_spans, overlap
from somacall.formats.records import MAX_POSITION
from somacall.formats.reference import Reference
from somacall.formats.stream import ReadStream


@dataclass(frozen=True)
class Window:
    """Every read with a bearing on the targets is here, so nothing found on them depends on the window."""

    contig: str
    targets: NDArray[np.int64]  # spans in local coordinates
    layout: Layout
    tumor: Pile
    normal: Pile | None
    long_reads: bool
    copies: tuple[Copies, ...]  # by sample

    @property
    def piles(self) -> list[Pile]:
        return [self.tumor] if self.normal is None else [self.tumor, self.normal]

    def true_spans(self, spans: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.column_stack([self.layout.true(spans[:, 0]), self.layout.true(spans[:, 1] - 1) + 1])

    def bounds(self, reach: int = 0) -> tuple[int, int]:
        """From the first target's grid cell to the last's, and `reach` farther as far as the window goes."""
        grid = grid_of(self.long_reads)
        first, last = self.targets[0, 0] // grid * grid, -(-self.targets[-1, 1] // grid) * grid
        return int(max(first - reach, 0)), int(min(last + reach, len(self.layout.bases)))


@dataclass(frozen=True)
class TooDeep:
    """Targets that no window covers, because their reads are over the depth limit."""

    spans: Spans


def molecule_counts(window: Window, contig_targets: Spans) -> NDArray[np.int64]:
    """By sample, the molecules on the targets and the copies dropped there. Each fragment is in one window's counts."""
    own = window.true_spans(window.targets)
    return np.array([count_fragments(copies, own, contig_targets) for copies in window.copies], np.int64)


def grid_of(long_reads: bool) -> int:
    """Windows start and end at multiples of this, so that no bin or phasing tile is cut."""
    return TILE if long_reads else BIN


def spans_to_read(targets: NDArray[np.int64], long_reads: bool) -> NDArray[np.int64]:
    grid = TILE if long_reads else 1
    starts, ends = targets[:, 0] // grid * grid, -(-targets[:, 1] // grid) * grid
    return merge_spans(np.column_stack([np.maximum(starts - REACH, 0), ends + REACH]))


def _molecules(stream: ReadStream, layout: Layout, primers: Spans | None) -> tuple[Pile, Copies]:
    if stream.has_equals:
        spell_out(stream.reads, stream.buffer, layout.local(stream.reads["start"].astype(np.int64)), layout.bases)
    reads, buffer, copies = collapse(stream)
    if primers is not None and len(primers):
        reads, buffer = trim_primers(reads, buffer, primers)
    return pile_up(reads, buffer, layout), copies


def _load(streams: list[ReadStream], start: int, grid: int, budget: int) -> int | None:
    """The frontier, with the reads of at least one grid cell loaded. None if that cell's alone are too many."""
    frontier = MAX_POSITION
    for stream in streams:
        stream.keep_from(start - REACH)
        if not stream.fill(budget, start + grid + REACH, frontier):
            return None
        frontier = min(frontier, stream.frontier)
    return frontier


def walk(
    streams: list[ReadStream],
    reference: Reference,
    contig: str,
    targets: NDArray[np.int64],
    long_reads: bool,
    budget: int,
    primers: Spans | None = None,
) -> Iterator[Window | TooDeep]:
    """Cover `targets` with windows of about `budget` bytes of reads a sample. The streams, tumor first, have
    been set on `spans_to_read`. A window is valid until the next is asked for."""
    grid, start = grid_of(long_reads), 0
    while start < MAX_POSITION:
        frontier = _load(streams, start, grid, budget)
        if frontier is None:
            yield TooDeep(overlap(np.array([[start, start + grid]]), targets))
            start += grid
            continue
        end = MAX_POSITION if frontier == MAX_POSITION else (frontier - REACH) // grid * grid
        samples = [stream.reads for stream in streams]
        if any(map(len, samples)):
            layout = Layout.around(samples, reference, contig, grid)
            local = layout.local(np.clip(targets, start, end))
            local = local[local[:, 1] > local[:, 0]]
            if len(local):
                piles, copies = zip(*(_molecules(stream, layout, primers) for stream in streams), strict=True)
                yield Window(contig, local, layout, piles[0], piles[1] if len(piles) > 1 else None, long_reads, copies)
        start = end
