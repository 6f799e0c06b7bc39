"""How likely each segment is to have each number of copies.

A sample has hundreds of segments, so some lie far from their true depth by chance. A segment therefore has the copies
of its surroundings (a hidden Markov model along the contig), unless its depth outweighs the rarity of focal changes.
"""

import numpy as np
import pandas as pd
from scipy.special import softmax

from somacall.verdict.sites import CONTIG_SPAN, Floats

COPIES = np.arange(17)  # the last stands for more as well
_BROAD_BASES = 40_000_000  # between two changes of a tumor's usual copies
_LEAST_CHANGE = 1e-3
_MOST_BALANCE = 8.0  # log odds
_UNSEEN = 0.02  # the share of the genome allowed to a number of copies next to the usual one, if none shows it
_FREEDOM_PER_TARGET, _MOST_FREEDOM = 5, 60  # one target's noise has heavier tails than the mean of many


def _likelihoods(segments: pd.DataFrame, levels: Floats, scale_error: float) -> Floats:
    """Student's t. `scale_error` is the share by which an error of the purity would move each of the `levels`."""
    misses = segments["level"].to_numpy()[:, None] - levels
    misses[:, 0], misses[:, -1] = misses[:, 0].clip(min=0), misses[:, -1].clip(max=0)
    error = np.hypot(segments["error"].to_numpy()[:, None], scale_error * levels)
    freedom = np.minimum(_FREEDOM_PER_TARGET * segments["targets"].to_numpy()[:, None], _MOST_FREEDOM)
    logs = -(freedom + 1) / 2 * np.log1p((misses / error) ** 2 / freedom) - np.log(error)
    balance = segments["balance"].to_numpy().clip(-_MOST_BALANCE, _MOST_BALANCE)
    logs[:, 0] += balance.clip(max=0)
    logs[:, 1] -= balance.clip(min=0)
    return softmax(logs, axis=1)


def _broad_shares(segments: pd.DataFrame, likelihoods: Floats, ploidy: float) -> Floats:
    """By segment, how much of this genome has each number of copies. A man's X has half as many."""
    both = segments["germline"].to_numpy() == 2
    weights, unseen = segments["stretches"].to_numpy()[both], _UNSEEN * 0.3 ** np.abs(COPIES - ploidy).clip(1) / 0.3
    shares = unseen / unseen.sum()
    for _ in range(5):
        own = likelihoods[both] * shares
        shares = (weights @ (own / own.sum(axis=1, keepdims=True)) / max(weights.sum(), 1) + unseen) * (COPIES > 0)
    shares /= shares.sum()
    return np.where(both[:, None], shares, np.bincount((COPIES + 1) // 2, shares, len(COPIES)))


def _from_one_side(emissions: Floats, changes: Floats, shares: Floats) -> Floats:
    """The copies that the rows before each one lead to expect. `changes` are the chances of a change before each."""
    expected, so_far = np.empty_like(emissions), shares[0]
    for row in range(len(emissions)):
        expected[row] = (1 - changes[row]) * so_far + changes[row] * shares[row]
        so_far = expected[row] * emissions[row]
        so_far /= so_far.sum()
    return expected


def copy_probabilities(
    segments: pd.DataFrame, levels: Floats, focal: Floats, ploidy: float, scale_error: float
) -> Floats:
    """By segment and COPIES, like `levels` (the level that those copies would give) and `focal` (their prior).

    `segments` are `mean_levels`, with their `germline` copies and the `balance` of their SNPs.
    """
    likelihoods = _likelihoods(segments, levels, scale_error)
    shares = _broad_shares(segments, likelihoods, ploidy)
    first, last, germline = (segments[name].to_numpy() for name in ("first", "last", "germline"))
    apart = (first[1:] // CONTIG_SPAN != last[:-1] // CONTIG_SPAN) | (np.diff(germline) != 0)
    changes = np.where(apart, 1, (-np.expm1((last[:-1] - first[1:]) / _BROAD_BASES)).clip(_LEAST_CHANGE))
    emissions = likelihoods + (focal * likelihoods).sum(axis=1, keepdims=True)
    before = _from_one_side(emissions, np.r_[1, changes], shares)
    after = _from_one_side(emissions[::-1], np.r_[changes, 1][::-1], shares[::-1])[::-1]
    around = before * after / np.maximum(shares, 1e-12)
    found = (around / around.sum(axis=1, keepdims=True) + focal) * likelihoods
    return found / found.sum(axis=1, keepdims=True)
