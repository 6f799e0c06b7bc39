"""The lengths that molecules show at runs of A or T, the repeats that mismatch repair guards most."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.layout import N
from somacall.evidence.pile import OVERHANG
from somacall.evidence.windows import Window
from somacall.formats.intervals import Spans, inside, merge_spans
from somacall.formats.records import DELETE, INSERT, ON_REFERENCE, SKIP, operation_at
from somacall.kernels import inline, kernel
from somacall.store.schemas import LENGTH_CHANGES, MOST_CHANGE

SHORTEST, LONGEST = 8, 30
_FLANK = 100  # exons hold few long runs, but the introns' ends, which are captured with them, hold many
_MOST_BASES = 30_000_000  # of larger targets, only the runs in every n-th block are counted
_BLOCK = 1000
_BESIDE = 2  # an aligner may put a run's gap this far outside it, to spare a mismatch
_NEIGHBOUR = 6  # a run of this length slips too, and the gaps of two that touch cannot be told apart
_NOT_SPANNED = 1 << 20
_A, _T = 1, 8


@inline
def _run_length(reference: NDArray[np.uint8], pos: int, step: int) -> int:
    size = 1
    while size <= LONGEST and reference[pos + step * size] == reference[pos]:
        size += 1
    return size


@kernel
def _find_runs(reference: NDArray[np.uint8], spans: Spans) -> Spans:
    """The runs that start in `spans` and have no other run, nor an N, beside them."""
    runs, count = np.empty((len(reference) // SHORTEST + 1, 2), np.int64), 0
    for first, last in spans:
        for pos in range(max(first, 2 * LONGEST), min(last, len(reference) - 3 * LONGEST)):
            base = reference[pos]
            same = (base == reference[pos + SHORTEST - 1]) & (base == reference[pos + 3]) & (base == reference[pos + 1])
            if not (same & (base != reference[pos - 1]) & ((base == _A) | (base == _T))):
                continue
            end = pos + _run_length(reference, pos, 1)
            alone = SHORTEST <= end - pos <= LONGEST
            for gap in range(_BESIDE + 1):
                for at, step in ((pos - 1 - gap, -1), (end + gap, 1)):
                    alone = alone and reference[at] != N and _run_length(reference, at, step) < _NEIGHBOUR
            if alone:
                runs[count, 0], runs[count, 1], count = pos, end, count + 1
    return runs[:count]


@inline
def _crosses(read: np.void, start: int, end: int) -> bool:
    return read["length"] > 0 and read["start"] + OVERHANG <= start and end + OVERHANG <= read["end"]


@kernel
def _count_lengths(reads: NDArray[np.void], buffer: NDArray[np.uint8], runs: Spans) -> NDArray[np.int32]:
    """By run and by the bases gained there, the molecules that cross it. `runs` are in true coordinates."""
    counts, first = np.zeros((len(runs), 2 * MOST_CHANGE + 1), np.int32), 0
    for read in reads:
        while first < len(runs) and runs[first, 0] < read["start"] + OVERHANG:
            first += 1
        row, step, pos = first, 0, read["start"] + 0
        while row < len(runs) and _crosses(read, runs[row, 0], runs[row, 1]):
            low, high, gained = runs[row, 0] - _BESIDE, runs[row, 1] + _BESIDE, 0
            while step < read["n_cigar"] and pos <= high:
                kind, size = operation_at(buffer, read["cigar"] + 4 * step)
                after = pos + size * (ON_REFERENCE >> kind & 1)
                if kind == INSERT and pos >= low:
                    gained += size
                elif kind in (DELETE, SKIP) and after > low and pos < high:
                    gained -= size if kind == DELETE and low <= pos and after <= high else _NOT_SPANNED
                if after > high:  # this operation may reach the next run too
                    break
                step, pos = step + 1, after
            by_mate = read["mate"] >= 0 and _crosses(reads[read["mate"]], runs[row, 0], runs[row, 1])
            if gained > -LONGEST and not by_mate:
                counts[row, MOST_CHANGE + min(max(gained, -MOST_CHANGE), MOST_CHANGE)] += 1
            row += 1
    return counts


def repeat_lengths(window: Window, contig_targets: Spans, target_bases: int) -> dict[str, Any]:
    """The columns of the `microsatellites` table. A run belongs to the window of the first targeted base near it."""
    layout = window.layout
    runs = _find_runs(layout.bases, merge_spans(window.targets + np.array([-_FLANK, _FLANK])))
    starts = runs[:, 0]
    owned = inside(window.targets, layout.first_inside(starts - _FLANK, starts + _FLANK, contig_targets))
    sampled = layout.true(starts) // _BLOCK % (target_bases // _MOST_BASES + 1) == 0
    runs = window.true_spans(runs[owned & sampled])
    samples = [_count_lengths(pile.reads, pile.buffer, runs) for pile in window.piles]
    rows = samples[0].any(axis=1)
    columns = {"pos": runs[rows, 0], "length": runs[rows, 1] - runs[rows, 0]}
    for names, counts in zip(LENGTH_CHANGES.values(), samples, strict=False):
        columns |= zip(names, counts[rows].T, strict=True)
    return columns
