"""The chance that an allele at a given fraction and depth shows in enough molecules to be called.

What is enough comes from the same error model, prior and bundle as QUAL: it is worked out for a draw of sites.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc

from somacall.classify.quality import Quality
from somacall.classify.thresholds import KNOWN_FACTOR, PLATFORM_LIMITS
from somacall.evidence.encoding import KINDS
from somacall.evidence.error_classes import BASE_CLASSES
from somacall.evidence.loci import CandidateRule
from somacall.evidence.support import ALT_SHIFT, COUNT_SHIFT
from somacall.models.count_odds import SampleErrors
from somacall.models.final import COUNT_LEVELS, at_reference_rate
from somacall.models.odds import within_counts
from somacall.presets import PLATFORMS

Floats = NDArray[np.float64]
DEPTHS = 4 ** np.arange(1, 9)
_SITES = 48
_INDEL_TRACTS = (1, 0, 1, 2, 1, 3, 2, 4, 1, 6, 8, 11)  # the homopolymers of the drawn indels
_PHASED = 0.8  # of long reads
_STEP = 0.02  # depths and fractions this close share one calculation


@dataclass(frozen=True)
class Acceptance:
    """How many molecules with the allele it takes to pass."""

    molecules: Floats  # by site and DEPTHS
    ceiling: float  # the share of sites where some number is enough; only those are in `molecules`
    efficiency: float  # the share of the allele's molecules that show it


def _drawn_sites(kind: str) -> dict[str, NDArray[np.int64]]:
    """Each site at each of DEPTHS."""
    random = np.random.default_rng(0)
    motif, tract = random.integers(4**5, size=_SITES), np.resize(_INDEL_TRACTS, _SITES)
    length = np.where((tract == 0) | (np.arange(_SITES) % 5 == 0), 1, -1) * (kind == "indel")
    new = (motif >> 4) + random.integers(1, 4, _SITES) * (kind == "snv") & 3
    sites = {"motif": 4 * motif + new, "length": length, "unit": abs(length), "tract": tract, "end": 1 * (length <= 0)}
    return {name: values.repeat(len(DEPTHS)) for name, values in sites.items()}


def _count_odds(errors: SampleErrors, sites: dict[str, Any], shown: NDArray[np.int64], long_reads: bool) -> Floats:
    depth, shares = np.tile(DEPTHS, _SITES), np.append(0, np.cumsum(errors.tumor.class_shares))
    offset = (np.arange(len(depth)) // len(DEPTHS) + 0.5)[:, None] / _SITES
    ref, alt = (np.diff(np.floor(np.outer(n, shares) + offset)).astype(np.int64) for n in (depth - shown, shown))
    entries = np.hstack([ref << COUNT_SHIFT, alt << COUNT_SHIFT | 1 << ALT_SHIFT]) | np.tile(range(BASE_CLASSES), 2)
    support = pa.ListArray.from_arrays(np.arange(len(depth) + 1) * entries.shape[1], entries.astype(np.uint32).ravel())
    own, half = (np.rint(long_reads * _PHASED * count).astype(np.int64) for count in (shown, depth / 2))
    haplotypes = {"hap_alt": own, "hap_depth": np.maximum(half, own), "other_hap_depth": half}
    return errors.table(pa.table({**sites, **haplotypes, "support": support}))["count_odds"].to_numpy()


def _enough_for_counts(errors: SampleErrors, kind: str, least: Floats, long_reads: bool) -> Floats:
    """The fewest molecules whose count odds reach `least`, by site and depth."""
    sites, high = _drawn_sites(kind), np.tile(DEPTHS, _SITES)
    low = np.zeros_like(high)
    while (high - low > np.maximum(1, 0.02 * high)).any():
        middle = np.maximum(np.sqrt((low + 1) * high).astype(np.int64).clip(max=high - 1), low + 1)
        enough = _count_odds(errors, sites, middle, long_reads) >= least
        low, high = np.where(enough, low, np.minimum(middle, high - 1)), np.where(enough, middle, high)
    return high.reshape(_SITES, -1).astype(float)


def _enough_for_model(quantiles: list[list[float]] | None, least: float) -> Floats:
    """By site, from the card's log odds of held-out real alleles. A bundle of 0.1.0 has none, and sets no bar."""
    if not quantiles:
        return np.zeros(_SITES)
    at = (np.random.default_rng(1).permutation(_SITES) + 0.5) / _SITES
    odds = [np.interp(at, (np.arange(len(level)) + 0.5) / len(level), level) for level in quantiles]
    return np.select([level >= least for level in odds], COUNT_LEVELS, np.inf)


@dataclass(frozen=True)
class Detection:
    rule: CandidateRule
    usual: dict[str, Acceptance]  # by kind
    drivers: dict[str, Acceptance]

    @classmethod
    def of(cls, quality: Quality, platform: str, rule: CandidateRule, min_qual: float) -> "Detection":
        threshold = np.log(max(10 ** (min_qual / 10) - 1, 1e-6))

        def acceptance(kind: str, factor: float) -> Acceptance:
            bound = within_counts(np.inf, at_reference_rate(np.zeros(1), quality.prior.per_mb[kind] * factor))
            by_counts = _enough_for_counts(quality.errors, kind, threshold - bound, PLATFORMS[platform].long_reads)
            quantiles = quality.bundle.card.get("real_log_odds", {}).get(kind)
            by_model = _enough_for_model(
                quantiles, threshold - float(quality.prior.model_shift(factor, 2 * KINDS.index(kind)))
            )
            possible = np.isfinite(by_model)
            molecules = np.maximum(by_counts, np.where(possible, by_model, 0)[:, None])[possible | ~possible.any()]
            return Acceptance(molecules, possible.mean(), PLATFORM_LIMITS[platform].efficiency[kind])

        low_fractions = dict(zip(KINDS, quality.prior.factors[[0, 2]], strict=True))  # where power is in doubt
        usual = {kind: acceptance(kind, factor) for kind, factor in low_fractions.items()}
        return cls(rule, usual, {kind: acceptance(kind, KNOWN_FACTOR) for kind in KINDS})


def enough_reads(depth: ArrayLike, fraction: ArrayLike, rule: CandidateRule, acceptance: Acceptance) -> Floats:
    """The chance that a binomial draw of molecules meets the candidate rule and the site's own bar."""
    depths, fractions = np.broadcast_arrays(np.asarray(depth, float), np.asarray(fraction, float))
    # A genome has millions of bins, but few distinct pairs of depth and fraction.
    levels = np.rint(np.log(np.maximum(np.rint(depths), 1)) / _STEP) * 1024
    levels += np.rint(-np.log(fractions.clip(1e-6, 1)) / _STEP)
    distinct, place = np.unique(levels, return_inverse=True)
    trials = np.rint(np.exp(distinct // 1024 * _STEP)).astype(np.int64)[:, None]
    shown = np.exp(-(distinct % 1024) * _STEP)[:, None] * acceptance.efficiency
    between = np.array([np.interp(np.log(trials[:, 0]), np.log(DEPTHS), one) for one in np.eye(len(DEPTHS))])
    bar = np.rint(np.exp(between.T @ np.log(acceptance.molecules).T))
    needed = np.ceil(np.maximum(np.maximum(bar, rule.min_alt), rule.min_fraction * trials) - 1e-9)
    chance = bdtrc(np.minimum(needed - 1, trials), trials, shown).mean(axis=1)
    return np.where(np.rint(depths) >= rule.min_depth, chance[place], 0)


def detection_limit(depth: ArrayLike, rule: CandidateRule, acceptance: Acceptance) -> Floats:
    """The lowest allele fraction that gives enough reads 19 times in 20; NaN if none does."""
    depths, place = np.unique(np.rint(depth), return_inverse=True)
    low, high = np.full(len(depths), 1e-4), np.ones(len(depths))
    reached = enough_reads(depths, high, rule, acceptance) >= 0.95
    for _ in range(9):
        middle = np.sqrt(low * high)
        enough = enough_reads(depths, middle, rule, acceptance) >= 0.95
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.where(reached, high, np.nan)[place]
