"""Each target's own depth: the targets are cut into pieces at the ends of the BED's rows and at the edges of bins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.coverage import BIN
from somacall.evidence.layout import N
from somacall.evidence.pile import LOW_MQ_DEPTH, depth_at
from somacall.evidence.windows import Window
from somacall.formats.intervals import Spans, cut_at
from somacall.kernels import kernel

_BASES, _STRONG, _DEPTH, _LOW_MQ, _LOWEST = range(5)


@kernel
def _sums(coverage: NDArray[np.int32], reference: NDArray[np.uint8], pieces: Spans) -> NDArray[np.int64]:
    """Per piece, over its known bases: their number, the G and C, depth, poorly mapped depth; and the lowest depth."""
    sums = np.zeros((len(pieces), 5), np.int64)
    for row in range(len(pieces)):
        bases = strong = depth = low_mq = 0
        lowest = 1 << 30
        for pos in range(np.uint64(pieces[row, 0]), np.uint64(pieces[row, 1])):
            code = reference[pos]
            here = depth_at(coverage, pos) * (code != N)
            bases, strong = bases + (code != N), strong + ((code == 2) | (code == 4))
            depth, low_mq, lowest = depth + here, low_mq + coverage[pos, LOW_MQ_DEPTH] * (code != N), min(lowest, here)
        sums[row, _BASES], sums[row, _STRONG], sums[row, _DEPTH] = bases, strong, depth
        sums[row, _LOW_MQ], sums[row, _LOWEST] = low_mq, lowest
    return sums


def target_depths(window: Window, row_ends: NDArray[np.int64]) -> dict[str, Any]:
    """The columns of the `depths` table, for the pieces that have reads of either sample.

    `row_ends` are the sorted starts and ends of the contig's rows. Windows end at bins' edges, so they cut no piece.
    """
    layout = window.layout
    first, last = row_ends.searchsorted(layout.spans[[0, -1], [0, 1]])
    pieces = cut_at(window.targets, np.r_[layout.local(row_ends[first:last]), 0 : len(layout.bases) : BIN])
    samples = [_sums(pile.coverage, layout.bases, pieces) for pile in window.piles]
    rows = np.flatnonzero(sum(sums[:, _DEPTH] for sums in samples))
    tumor, (start, end) = samples[0][rows], window.true_spans(pieces[rows]).T
    totals = {"gc": tumor[:, _STRONG], "low_mapq_depth": tumor[:, _LOW_MQ]}
    totals |= {name: sums[rows, _DEPTH] for name, sums in zip(("tumor_depth", "normal_depth"), samples, strict=False)}
    means = {name: (total / tumor[:, _BASES]).astype(np.float32) for name, total in totals.items()}
    return {"start": start, "end": end, "bases": tumor[:, _BASES], "lowest_depth": tumor[:, _LOWEST], **means}
