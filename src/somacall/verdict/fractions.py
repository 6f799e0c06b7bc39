"""What the unlisted real alleles say about purity: clonal ones gather at a fraction that it sets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import binom, xlogy

from somacall.formats.kinds import kinds_of
from somacall.verdict.hypotheses import (
    CLONAL,
    GERMLINE,
    SUBCLONAL,
    USUAL_EFFICIENCY,
    USUAL_SOMATIC,
    Cause,
    CopyNumbers,
    likelihoods,
    mixture,
    read_counts,
)
from somacall.verdict.sites import Floats, Ints, Mask, column, places, spread_out

_MOST = 600
_LEAST_CLONAL = 25
_PURITIES = np.arange(10, 101, 2.5) / 100
_PRIOR = np.array([3, 0.1, *6 * USUAL_SOMATIC])
_PEAK_PRIOR = np.array([3.0, 4.0, 2.0])  # germline, clonal, subclonal


def tumor_only_snvs(real: pd.DataFrame) -> Mask:
    """The SNVs that no resource lists and the normal does not show."""
    unlisted = np.isnan(column(real, "population_af", np.nan, np.float32))
    snv = kinds_of(real)["snv"]
    return unlisted & snv & (column(real, "normal_alt") <= 0.15 * column(real, "normal_depth"))


@dataclass(frozen=True)
class Unlisted:
    """An even sample of `tumor_only_snvs`."""

    place: Ints
    counts: Floats
    missed: Floats  # the chance that the normal would have missed a germline allele

    @classmethod
    def of(cls, real: pd.DataFrame, contigs: pd.Index) -> "Unlisted":
        rows = np.flatnonzero(tumor_only_snvs(real))
        chosen = real.iloc[rows[spread_out(len(rows), _MOST)]]
        missed = 0.5 ** np.minimum(column(chosen, "normal_depth"), 15)
        return cls(places(contigs, chosen["chrom"], chosen["pos"]), read_counts(chosen), missed)

    @property
    def _depth(self) -> int:
        return max(int(np.median(self.counts.sum(axis=1))), 3)

    def _likelihoods(self, copy_numbers: CopyNumbers, purity: float) -> Floats:
        """By allele and cause, given that the allele had the three fragments without which it is missed."""
        size, few = len(self.counts), np.arange(3)
        depth = np.maximum(self.counts.sum(axis=1), 3)
        # After the real counts come those with no fragment at all, then with 0, 1 and 2 of the allele.
        counts = np.zeros((5, size, 6), np.float32)
        counts[0], counts[2:, :, 4], counts[2:, :, 5] = self.counts, few[:, None], depth - few[:, None]
        found = likelihoods(counts.reshape(-1, 6), copy_numbers[np.tile(np.arange(size), 5)], [(purity, 1.0)])
        values = found.given(USUAL_EFFICIENCY)[:, : Cause.ARTIFACT] * np.exp(found.scale.clip(-600))[:, None]
        values = values.reshape(5, size, -1)
        seen = values[1] - (binom(depth, few[:, None])[:, :, None] * values[2:]).sum(axis=0)
        values[0, :, GERMLINE] *= self.missed[:, None]
        return values[0] / np.maximum(seen, 0.02)

    def score(self, copy_numbers: CopyNumbers, purity: float) -> float:
        """The log-likelihood of the best mixture of causes."""
        return _best_mixture(self._likelihoods(copy_numbers, purity), _PRIOR)[0]

    def flat_purity(self, copy_numbers: CopyNumbers) -> tuple[float, float] | None:
        """The purity and its standard error, if the fractions have a clear clonal peak."""
        if len(self.place) < _LEAST_CLONAL:
            return None
        # Subclones keep their usual spread here: one free to take any size could be the peak itself.
        merge = np.zeros((len(_PRIOR), 3))
        for group, causes in enumerate((GERMLINE, CLONAL, SUBCLONAL)):
            merge[causes, group] = _PRIOR[causes] / _PRIOR[causes].sum()
        values = np.array([self._likelihoods(copy_numbers, purity) @ merge for purity in _PURITIES])
        fits = [_best_mixture(each, _PEAK_PRIOR) for each in values]
        scores = np.array([score for score, _ in fits])
        best = scores.argmax()
        _, clonal, subclonal = fits[best][1] * len(self.place)
        posterior = np.exp(scores - scores[best])
        mean = float(np.average(_PURITIES, weights=posterior))
        error = float(np.sqrt(np.average((_PURITIES - mean) ** 2, weights=posterior)))
        clear = (
            error < 0.05
            and clonal >= max(_LEAST_CLONAL, 0.7 * subclonal)
            and mean / 2 * self._depth > 5.5  # errors that passed for real pile up at the fewest fragments called
            and (mean < 0.88 or self.missed.mean() < 0.1)  # above that, the peak may be the germline's
            and scores[best] > _without_peak(values[best, :, 0], values[:, :, 1]) + 3
        )
        return (mean, error) if clear else None


def _without_peak(germline: Floats, clonal: Floats) -> float:
    """The best log-likelihood of somatic fractions spread evenly over some wide range of `_PURITIES`."""
    spreads = (
        clonal[low:high].mean(axis=0)
        for high in range(8, len(_PURITIES) + 1, 2)
        for low in np.flatnonzero(_PURITIES[high - 1] / 2.5 >= _PURITIES)[::3]
    )
    prior = np.array([_PEAK_PRIOR[0], _PEAK_PRIOR[1:].sum()])
    return max(_best_mixture(np.column_stack([germline, each]), prior)[0] for each in spreads)


def _best_mixture(likelihood: Floats, prior: Floats) -> tuple[float, Floats]:
    shares = mixture(likelihood, prior, rounds=20)
    return float(np.log(likelihood @ shares).sum() + xlogy(prior, shares * prior.sum() / prior).sum()), shares
