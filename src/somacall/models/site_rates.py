"""Rates from the number of sites at which so many molecules show a change: stutter, and the spread between sites.

A site's log odds of an error are normal about those of its stratum. Some sites hold a real allele instead, so
neither germline variants nor a tumor's mutations pass for errors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import error_classes as classes
from somacall.evidence.error_classes import CHANGES, COPIES, LENGTHS, SLIPS, STEPS
from somacall.evidence.error_counts import ErrorCounts
from somacall.formats.kinds import STUTTER_FROM, UNSTABLE_FROM

Floats = NDArray[np.float64]
_STEP = 0.25
_GRID = np.arange(-18, 5.01, _STEP)  # log odds
_FRACTIONS = 1 / (1 + np.exp(-_GRID))
_REAL = np.select([_FRACTIONS >= 0.05, _FRACTIONS >= 0.004], [1.05 - _FRACTIONS, 0.4])  # real alleles' fractions
_SPREADS = np.array([0.3, 0.45, 0.65, 0.9, 1.2, 1.5])  # what strays farther is left to the networks and the forest
_SPREAD_DOUBT = 0.4  # of its logarithm, before any site is seen
_SHIFTS = np.arange(-20, 21)  # in steps of the grid

# Where a sample says nothing: log10 of the rate at which a homopolymer of so many bases loses one.
_KNOTS = (1, 4, 8, 12, 20, 30)
_USUAL_SLIPS = {
    "illumina": (-5.3, -4.3, -2.9, -1.8, -1.2, -1.0),
    "hifi": (-3.6, -2.6, -1.6, -1.15, -0.8, -0.7),
    "ont": (-2.7, -1.9, -0.9, -0.65, -0.6, -0.6),
}
_USUAL_STEPS = np.array([0.04, 0.15, 1, 0.5, 0.05, 0.015])
_USUAL_SPREADS = {"slip": 1.2, "stutter": 0.65, "substitution": 1.0}
_MOST_STUTTER = {"illumina": 2.0, "hifi": 1.25, "ont": 1.25}  # log odds over the usual, in such long repeats
_WIDEST_STUTTER = 0.9  # of the spread there
_OVER_NORMAL = 0.75  # the tumor's log odds there, over what the normal suggests

FAMILY = np.arange(SLIPS) // CHANGES // LENGTHS
SLIP_COPIES, SLIP_STEP = COPIES[np.arange(SLIPS) // CHANGES % LENGTHS], STEPS[np.arange(SLIPS) % CHANGES]


def _log_likelihoods(sites: NDArray[Any], exposed: NDArray[Any], real_shares: Floats) -> Floats:
    """By spread, stratum and point of the grid. Each stratum takes the best of its `real_shares`."""
    sites = sites.astype(float)
    sites[..., 0] = np.maximum(exposed - sites.sum(-1), 0)
    found = np.zeros((len(_SPREADS), len(sites), len(_GRID)))
    depth, count = np.nonzero(sites.any(0))
    strata = np.flatnonzero(sites.any((1, 2)))
    trials = classes.DEPTHS[depth]
    shown = np.minimum(classes.COUNTS[count], trials)
    binomial = np.outer(shown, np.log(_FRACTIONS)) + np.outer(trials - shown, np.log1p(-_FRACTIONS))
    binomial = np.exp(binomial - binomial.max(1, keepdims=True))
    weights, by_real = sites[strata][:, depth, count], (binomial @ _REAL / _REAL.sum())[:, None]
    for number, spread in enumerate(_SPREADS):
        normal = np.exp(-(((_GRID[:, None] - _GRID) / spread) ** 2) / 2)
        by_error = binomial @ (normal / normal.sum(0))
        best = np.full((len(strata), len(_GRID)), -np.inf)
        for share in np.unique(real_shares):
            rows = (real_shares[strata] == share).any(1)
            mixed = np.log((1 - share) * by_error + share * by_real + 1e-300)
            best[rows] = np.maximum(best[rows], weights[rows] @ mixed)
        found[number, strata] = best
    return found


def _spread_prior(kind: str) -> Floats:
    return -((np.log(_SPREADS / _USUAL_SPREADS[kind]) / _SPREAD_DOUBT) ** 2) / 2


def _usual_places(platform: str) -> NDArray[np.intp]:
    rate = 10 ** np.interp(SLIP_COPIES * (FAMILY > 0), _KNOTS, _USUAL_SLIPS[platform])
    rate *= _USUAL_STEPS[np.arange(SLIPS) % CHANGES] * np.where((FAMILY >= 3) & (platform != "illumina"), 0.3, 1)
    return np.searchsorted(_GRID, np.log(rate / (1 - rate)))


def _shifted(likelihood: Floats, platform: str) -> tuple[NDArray[np.intp], Floats]:
    """Move ever smaller groups of slips along the grid. Also gives each slip's share of the log posterior.

    Long repeats are held near the short ones and under a ceiling: an unstable tumor changes them alone, and must not
    be fitted as stutter.
    """
    places = _usual_places(platform)
    highest = np.where(SLIP_COPIES >= UNSTABLE_FROM, places + int(_MOST_STUTTER[platform] / _STEP), len(_GRID) - 1)
    stutters, score = SLIP_COPIES >= STUTTER_FROM, np.zeros(SLIPS)
    kind = (stutters * len(classes.FAMILY_NAMES) + FAMILY) * CHANGES + np.arange(SLIPS) % CHANGES
    levels = (
        (1 * stutters, 1.5, 5), (kind, 0.8, 4),
        (2 * kind + (SLIP_COPIES >= UNSTABLE_FROM), 0.5, 1.25), (np.arange(SLIPS), 0.4, 1),
    )  # fmt: skip
    for group, doubt, farthest in levels:
        tried = (places[:, None] + _SHIFTS).clip(0, highest[:, None])
        prior = np.where(abs(_SHIFTS * _STEP) <= farthest, -((_SHIFTS * _STEP / doubt) ** 2) / 2, -np.inf)
        total = np.tile(prior, (group.max() + 1, 1))
        np.add.at(total, group, np.take_along_axis(likelihood, tried, 1))
        best = total.argmax(1)[group]
        places, score = tried[np.arange(SLIPS), best], score + prior[best] / np.bincount(group)[group]
    return places, score + likelihood[np.arange(SLIPS), places]


def fit_slips(counts: ErrorCounts, platform: str) -> tuple[Floats, Floats]:
    """By slip class: the log odds at a median site, and their spread between sites."""
    shares = np.select(
        [SLIP_COPIES[:, None] >= UNSTABLE_FROM, SLIP_COPIES[:, None] >= STUTTER_FROM],
        [[0.03, 0.3, 0.9], [0.002, 0.002, 0.03]],
        [1e-4, 1e-3, 0.005],
    )
    likelihoods = _log_likelihoods(counts.sites[:SLIPS], counts.repeats.repeat(CHANGES, 0), shares)
    fits = [_shifted(likelihood, platform) for likelihood in likelihoods]
    log_odds, spreads = np.zeros((2, SLIPS))
    band = np.searchsorted([STUTTER_FROM, UNSTABLE_FROM], SLIP_COPIES, "right")
    for number, kind in enumerate(("slip", "stutter", "stutter")):
        rows = band == number
        allowed = np.where((_SPREADS > _WIDEST_STUTTER) & (number == 2), -np.inf, 0)
        best = int(np.argmax([score[rows].sum() for _, score in fits] + _spread_prior(kind) + allowed))
        log_odds[rows], spreads[rows] = _GRID[fits[best][0][rows]], _SPREADS[best]
    return _in_order(log_odds), spreads


def _in_order(log_odds: Floats) -> Floats:
    """A long repeat slips by two units at least as often as by more.

    Such repeats are few, and the fit may take most of them for real alleles, which would leave their stutter too low.
    """
    by_step = log_odds.reshape(-1, CHANGES).copy()
    by_step[:, [1, -2]] = np.maximum(by_step[:, [1, -2]], by_step[:, [0, -1]])
    return np.where(SLIP_COPIES >= UNSTABLE_FROM, by_step.ravel(), log_odds)


def held_to_normal(tumor: Floats, normal: Floats) -> Floats:
    """A tumor's long repeats stutter as much more than its normal's as its middling ones do, and hardly otherwise."""
    long, middling = SLIP_COPIES >= UNSTABLE_FROM, (SLIP_COPIES >= STUTTER_FROM) & (SLIP_COPIES < UNSTABLE_FROM)
    more = np.median((tumor - normal)[middling & (abs(SLIP_STEP) == 1)])
    return np.where(long, np.clip(tumor, normal + min(more, 0), normal + max(more, 0) + _OVER_NORMAL), tumor)


def fit_substitution_spreads(counts: ErrorCounts) -> Floats:
    """By SUBSTITUTION_NAMES: the spread of the log rate between sites, on bases of good quality."""
    exposed = np.zeros(counts.sites[SLIPS:].shape[:2])
    for alt in range(4):
        motifs = np.flatnonzero(np.arange(classes.MOTIFS) >> 4 & 3 != alt)
        np.add.at(exposed, classes.SUBSTITUTIONS[motifs, alt], counts.positions[motifs])
    shares = np.tile([2e-4, 2e-3, 1e-2], (len(exposed), 1))
    best = _log_likelihoods(counts.sites[SLIPS:], exposed, shares).max(2).T
    posterior = np.exp(best + _spread_prior("substitution") - best.max(1, keepdims=True))
    return posterior @ _SPREADS / posterior.sum(1)
