"""The sample's own rate of real alleles, in place of the one that the model was calibrated to.

Four reads are good evidence in a tumor with hundreds of mutations a Mb, and poor evidence in one with two.

Errors that look just like real alleles would pass for a high rate. They give themselves away by their counts:
reads are drawn by chance, so however rare a tumor's subclones, its alleles are not many times commoner on three
fragments than on four. Coinciding errors are.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.models.final import rows_by_kind

_MOST = 3.0
_PSEUDOCOUNT = 1.5  # alleles at the model's rate, so that a small target changes little
_PLENTY = 7  # fragments; errors seldom coincide so often
_STEEPEST, _USUAL = 2.5, 1.5  # real alleles at one count over those at the next
_BEYOND_DOUBT = 0.95  # the mean probability at a count


@dataclass(frozen=True)
class Rate:
    """Factors on the odds of one kind of allele."""

    factor: float = 1.0
    by_count: tuple[float, ...] = (1.0,) * (_PLENTY + 1)

    def odds(self, counts: NDArray[np.integer]) -> NDArray[np.float64]:
        return self.factor * np.array(self.by_count)[np.minimum(counts, _PLENTY)]


def _rescaled(probability: NDArray[np.float64], factor: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return factor * probability / (factor * probability + 1 - probability)


def _flattened(levels: list[NDArray[np.float64]], factor: float) -> tuple[float, ...]:
    """For each count's probabilities, the factor that levels a heap too steep for real alleles."""
    by_count, above = [1.0] * len(levels), _rescaled(levels[_PLENTY], factor).sum()
    for count in reversed(range(_PLENTY)):
        mass, plausible = _rescaled(levels[count], factor).sum(), _STEEPEST * (above + 1)
        chance = np.sqrt(plausible * (1 + _STEEPEST))  # both numbers are drawn
        if mass > plausible + 2 * chance and levels[count].mean() < _BEYOND_DOUBT:
            for _ in range(8):
                by_count[count] *= (_USUAL * above + 1) / mass
                mass = _rescaled(levels[count], factor * by_count[count]).sum()
        above = mass
    return tuple(float(f"{value:.2g}") for value in by_count)


def fit_rates(
    table: pd.DataFrame,
    probability: NDArray[np.float64],
    stands_for: float,
    expected: Mapping[str, float],
    least: float,
) -> dict[str, Rate]:
    """By kind, the sample's number of real alleles over the `expected` one, by expectation-maximisation.

    The table holds the unlisted candidates, each row standing for that many.
    """
    rates = {}
    for kind, rows in rows_by_kind(table).items():
        rate, counts, believed = Rate(), table["alt_count"].to_numpy()[rows], probability[rows]
        levels = [believed[counts == count] for count in range(_PLENTY + 1)]
        for _ in range(20):
            found = stands_for * _rescaled(believed, rate.odds(counts)).sum()
            factor = round(float(np.clip((found + _PSEUDOCOUNT) / (expected[kind] + _PSEUDOCOUNT), least, _MOST)), 3)
            rate = Rate(factor, _flattened(levels, factor))
        rates[kind] = rate
    return rates


def at_rates(
    table: pd.DataFrame, probability: NDArray[np.float64], rates: Mapping[str, Rate], exempt: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """The probabilities at the sample's rates. Those that are `exempt` are never lowered."""
    counts = table["alt_count"].to_numpy()
    odds = np.where(rows_by_kind(table)["snv"], rates["snv"].odds(counts), rates["indel"].odds(counts))
    return _rescaled(probability, np.where(exempt, np.maximum(odds, 1), odds))
