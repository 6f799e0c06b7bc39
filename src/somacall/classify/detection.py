"""The chance that an allele at a given fraction and depth shows in enough reads to be called."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc, logit

from somacall.evidence.loci import CandidateRule

Floats = NDArray[np.float64]

_QUANTILES = logit((np.arange(32) + 0.5) / 32)
_STEP = 0.02  # depths and fractions this close share one calculation


@dataclass(frozen=True)
class Acceptance:
    """How many reads with the allele it takes to pass. The number differs between sites, log-logistically."""

    reads: float  # the median at a depth of 50
    growth: float  # it grows with this power of the depth, as errors do
    spread: float
    ceiling: float  # the share of sites where any number is enough
    efficiency: float  # the share of the allele's reads that show it
    caution: float = 0.1  # the number grows with this power of the odds that a call must overcome

    def against(self, odds: float) -> "Acceptance":
        """Where a call needs `odds` times the evidence, as in a tumor with few mutations."""
        return replace(self, reads=self.reads * float(np.clip(odds, 0.1, 1e6)) ** self.caution)


# Fitted to the shipped models by `python -m benchmarks.power fit`.
ACCEPTANCE = {
    "ont": {
        "snv": Acceptance(2.312, 0.17, 0.172, 0.999, 0.96, 0.18),
        "indel": Acceptance(3.373, 0.331, 0.25, 0.998, 0.85, 0.149),
    },
    "hifi": {
        "snv": Acceptance(2.448, 0.177, 0.117, 0.999, 1.0, 0.168),
        "indel": Acceptance(3.31, 0.183, 0.216, 0.995, 0.95, 0.123),
    },
    "illumina": {
        "snv": Acceptance(2.468, 0.15, 0.182, 0.994, 0.98, 0.138),
        "indel": Acceptance(2.938, 0.308, 0.204, 0.97, 0.9, 0.1),
    },
}


def enough_reads(depth: ArrayLike, fraction: ArrayLike, rule: CandidateRule, acceptance: Acceptance) -> Floats:
    """The chance that a binomial draw of reads meets the candidate rule and the site's own bar."""
    depths, fractions = np.broadcast_arrays(np.asarray(depth, float), np.asarray(fraction, float))
    # A genome has millions of bins, but few distinct pairs of depth and fraction.
    levels = np.rint(np.log(np.maximum(np.rint(depths), 1)) / _STEP) * 1024
    levels += np.rint(-np.log(fractions.clip(1e-6, 1)) / _STEP)
    distinct, place = np.unique(levels, return_inverse=True)
    trials = np.rint(np.exp(distinct // 1024 * _STEP)).astype(np.int64)[:, None]
    shown = np.exp(-(distinct % 1024) * _STEP)[:, None] * acceptance.efficiency
    bar = acceptance.reads * (trials / 50) ** acceptance.growth * np.exp(acceptance.spread * _QUANTILES)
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
