"""Runs of targets with one depth. Unlike the segments that purity is fitted to, they may be as short as two exons."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from somacall.annotation.depth_ratios import level_of
from somacall.kernels import kernel
from somacall.verdict.sites import CONTIG_SPAN, Floats, Ints, Mask

_LEVELS = np.arange(float(level_of(0)), float(level_of(200)), 0.04)
_FAR = 500_000  # over such a gap between targets, as between a panel's genes, a change is no surprise
_FAR_PENALTY = 3.0
_BETWEEN_GENES = 0.45  # of the penalty within one
_OUTLIER = 1.5  # the most that one target can weigh, in penalties; it takes two to leave a segment and return
_TAMED = 3.0  # deviations from its segment's median, beyond which a target counts no further
_DRIFT = 0.025  # of the level: what no number of targets averages out
_SHARED_ERRORS = np.geomspace(0.005, 0.3, 30)
_SHARED_BIAS, _LEAST_SHARED = 0.35, 0.015  # what is expected before the genes are seen: of one target's bias, and more
_TRUE_STEP = 0.3  # the deviation between the levels of genes whose copies differ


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


def segment(place: Ints, level: Floats, variance: Floats, copies: Ints, new_gene: Mask) -> Ints:
    """The number of each target's segment. None crosses a contig's end or a change in the germline's `copies`."""
    penalty = (np.log(max(len(place), 100)) + 3) / 2  # more targets give chance more tries
    penalties = np.where(
        np.diff(place, prepend=0) > _FAR, _FAR_PENALTY, penalty * np.where(new_gene, _BETWEEN_GENES, 1)
    )
    penalties[np.diff(place // CONTIG_SPAN * 4 + copies, prepend=-1) != 0] = 0
    levels = _LEVELS[: np.searchsorted(_LEVELS, level.max()) + 1]
    firsts = _firsts(level.clip(max=levels[-1]), 1 / variance, penalties, _OUTLIER * penalty, levels)
    begins, end = np.zeros(len(place), np.int64), len(place)
    while end:
        end = firsts[end - 1]
        begins[end] = 1
    return begins.cumsum() - 1


def tamed_levels(targets: pd.DataFrame) -> pd.Series:
    """So that one failed target cannot drag its segment along. Of two middle targets, the milder is the median."""
    levels = targets.groupby("segment")["level"]
    low, high = (levels.quantile(0.5, side).to_numpy()[targets["segment"]] for side in ("lower", "higher"))
    middle, reach = np.clip(0, low, high), _TAMED / np.sqrt(targets["weight"])
    return targets["level"].clip(middle - reach, middle + reach)


def mean_levels(targets: pd.DataFrame, by: list[str], shared_error: float = 0) -> pd.DataFrame:
    """Of each group of targets: their number, `first` and `last` place, and their mean `level` with its `error`.

    Only `stretches` of targets that lie far apart average out the error that neighbours share.
    """
    reach = targets.groupby(by)["place"].diff().clip(upper=_FAR) / _FAR
    groups = targets.assign(total=targets["level"] * targets["weight"], targets=1, stretches=reach).groupby(by)
    sums = groups[["targets", "weight", "total", "stretches"]].sum().join(groups["place"].agg(["first", "last"]))
    stretches = 1 + np.floor(sums["stretches"])
    error = np.sqrt(1 / sums["weight"] + shared_error**2 / stretches + _DRIFT**2)
    return sums.assign(stretches=stretches, level=sums["total"] / sums["weight"], error=error)


def shared_error(genes: pd.DataFrame, bias: float) -> float:
    """How far all of a gene's targets stray together, from the steps between genes that mostly have the same copies.

    `genes` are `mean_levels`, and `bias` is one target's.
    """
    first, level, weight = genes.sort_values("first")[["first", "level", "weight"]].to_numpy().T
    other = np.searchsorted(first, first + _FAR).clip(max=len(first) - 1)
    pairs = (first[other] >= first + _FAR) & (first[other] // CONTIG_SPAN == first // CONTIG_SPAN)
    steps, counting = (level[other] - level)[pairs, None], (1 / weight[other] + 1 / weight)[pairs, None]
    same, changed = (
        np.exp(-0.5 * steps**2 / variance) / np.sqrt(variance) + 1e-3
        for variance in (counting + 2 * _SHARED_ERRORS**2 + extra for extra in (0, _TRUE_STEP**2))
    )
    fits = [np.log((1 - share) * same + share * changed).sum(axis=0) for share in (0.01, 0.05, 0.15, 0.3, 0.6, 0.85)]
    prior = -2 * np.log(_SHARED_ERRORS / (_SHARED_BIAS * bias + _LEAST_SHARED)) ** 2
    return float(np.sqrt(softmax(logsumexp(fits, axis=0) + prior) @ _SHARED_ERRORS**2))
