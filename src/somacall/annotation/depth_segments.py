"""Runs of targets with one depth. Unlike the segments that purity is fitted to, they may be as short as two exons."""

import numpy as np

from somacall.annotation.depth_ratios import level_of
from somacall.kernels import kernel
from somacall.verdict.sites import CONTIG_SPAN, Floats, Ints

_LEVELS = np.arange(float(level_of(0)), float(level_of(200)), 0.04)
_FAR = 500_000  # over such a gap between targets, as between a panel's genes, a change is no surprise
_FAR_PENALTY = 3.0
_OUTLIER = 1.5  # the most that one target can weigh, in penalties; it takes two to leave a segment and return


@kernel
def _firsts(values: Floats, weights: Floats, penalties: Floats, most: float, levels: Floats) -> Ints:
    """For each target, where the last segment begins in the cheapest partition up to it (Viterbi's algorithm).

    A target costs its log-likelihood at its segment's level, up to `most`; a segment costs the penalty at its start.
    """
    cost, began = np.full(len(levels), np.inf), np.zeros(len(levels), np.int64)
    firsts, best = np.empty(len(values), np.int64), 0.0
    for row in range(len(values)):
        afresh, value, weight = best + penalties[row], values[row], weights[row] / 2
        for level in range(len(levels)):
            began[level] = row if afresh <= cost[level] else began[level]
            cost[level] = min(cost[level], afresh) + min(weight * (value - levels[level]) ** 2, most)
        cheapest = np.argmin(cost)
        best, firsts[row] = cost[cheapest], began[cheapest]
    return firsts


def segment(place: Ints, level: Floats, variance: Floats, copies: Ints) -> Ints:
    """The number of each target's segment. None crosses a contig's end or a change in the germline's `copies`."""
    penalty = (np.log(max(len(place), 100)) + 3) / 2  # more targets give chance more tries
    penalties = np.where(np.diff(place, prepend=0) > _FAR, _FAR_PENALTY, penalty)
    penalties[np.diff(place // CONTIG_SPAN * 4 + copies, prepend=-1) != 0] = 0
    levels = _LEVELS[: np.searchsorted(_LEVELS, level.max()) + 1]
    firsts = _firsts(level.clip(max=levels[-1]), 1 / variance, penalties, _OUTLIER * penalty, levels)
    begins, end = np.zeros(len(place), np.int64), len(place)
    while end:
        end = firsts[end - 1]
        begins[end] = 1
    return begins.cumsum() - 1
