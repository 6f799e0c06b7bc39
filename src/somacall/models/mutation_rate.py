"""The prior: the sample's own rates of real alleles and of artifacts, over those that the odds were given at.

Four molecules are good evidence in a tumor with hundreds of mutations a Mb, and poor evidence in one with two. They
are also better evidence in a library with few misplaced reads than in one with many.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.formats.kinds import stutter_classes
from somacall.models.odds import expit, within_counts

Floats = NDArray[np.float64]
REFERENCE_PER_MB = {"snv": 80.0, "indel": 50.0}  # for a bundle that names no rate of its own
# An unstable tumor is rich in repeat indels alone, and unlisted germline variants say little of subclones.
CLASSES = tuple(f"{kind} {band}" for kind in ("snv", "indel", "repeat indel") for band in ("low", "high"))
HIGH_FRACTION = 0.2
_IS_INDEL = np.array([0, 1, 1]).repeat(2)
_SHARES = np.array([1, 0.65, 0.35]).repeat(2) / 2  # of its kind's rate
_USUAL = np.array([0.66, 0.17, 0.17]).repeat(2) / 2  # of mutations, over stable and unstable tumors
# Pseudocounts: mutations at a usual rate, mutations in the usual shares, and artifacts at a usual rate.
_OF_RATE, _OF_SHARES, _OF_ARTIFACTS = 0.5, 20, 1.0
_LEAST_PER_MB, _MOST = 1.0, 10.0
# The examples are rich in hard regions. Where a sample has more artifacts still, they lie in places that show it.
_ARTIFACT_FACTORS, _USUAL_ARTIFACTS = (0.1, 1.0), 0.4
# The models' odds level off, since a few "false" examples look like any real allele, and may be one. A low mutation
# rate would then sink plain variants with no visible cause, so it lowers those odds only so far.
# A large sample has measured its rates well, and would have many false calls, so there it may go farther.
_LEAST_SHIFT = np.tile([-1.5, 0.0], 3)  # by CLASSES
_FARTHER = 1.5  # at most, as the log of the megabases
_ONE_EVENT = 500  # bases


def classes_of(table: pd.DataFrame) -> NDArray[np.intp]:
    kind = stutter_classes(table["length"], table["repeat_copies"])
    return 2 * kind + (table["fraction"].to_numpy() >= HIGH_FRACTION)


@dataclass(frozen=True)
class Prior:
    per_mb: Mapping[str, float]  # by kind, the mutations that the odds were given at
    # The same for artifacts whose counts would pass. A lab's bundle knows neither rate, and its odds stay as they are.
    artifacts_per_mb: Mapping[str, float] | None = None
    model_follows: bool = True
    factors: Floats = field(default_factory=lambda: np.ones(len(CLASSES)))  # by CLASSES
    artifact_factors: Floats = field(default_factory=lambda: np.ones(2))  # for SNVs and indels
    megabases: float = 0

    @property
    def given_at(self) -> Floats:
        return _SHARES * np.array([self.per_mb["snv"], self.per_mb["indel"]])[_IS_INDEL]

    def model_shift(self, factor: Floats | float, classes: NDArray[np.intp] | int) -> Floats:
        least = _LEAST_SHIFT[classes] - min(np.log(max(self.megabases, 1)), _FARTHER)
        return np.maximum(np.log(factor / self.artifact_factors[_IS_INDEL[classes]]), least) * self.model_follows

    def log_odds(self, classes: NDArray[np.intp], by_model: Floats, by_counts: Floats, factor: Floats) -> Floats:
        return within_counts(by_model + self.model_shift(factor, classes), by_counts + np.log(factor))

    def fitted(
        self, table: pd.DataFrame, by_model: Floats, by_counts: Floats, stands_for: float, megabases: float,
        usual_per_mb: float,
    ) -> "Prior":  # fmt: skip
        """By expectation-maximisation, from a usual tumor's rate.

        The table holds the unlisted candidates, each row standing for that many. A cluster counts as one mutation,
        and the first mutation as none: no allele is evidence for itself.
        """
        classes, place = classes_of(table), table["pos"].to_numpy(np.int64) // _ONE_EVENT
        event = pd.factorize(pd.factorize(table["chrom"])[0] << 32 | place)[0]
        prior = replace(self, factors=usual_per_mb * _USUAL / self.given_at, megabases=megabases)
        for _ in range(25):
            real = expit(prior.log_odds(classes, by_model, by_counts, prior.factors[classes]))
            events = real / np.maximum(np.bincount(event, real), 1)[event]
            found = stands_for * np.bincount(classes, events, len(CLASSES))
            rate = (max(found.sum() - 1, 0) + _OF_RATE) / (megabases + _OF_RATE / usual_per_mb)
            shares = (found + _OF_SHARES * _USUAL) / (found.sum() + _OF_SHARES)
            rates = np.maximum(max(rate, _LEAST_PER_MB) * shares, rate * _USUAL / _OF_SHARES)
            prior = replace(prior, factors=np.minimum(rates / self.given_at, _MOST))
            if self.artifacts_per_mb:
                false = stands_for * np.bincount(_IS_INDEL[classes], (1 - real) * (by_counts > 0), 2)
                due = megabases * np.array([self.artifacts_per_mb["snv"], self.artifacts_per_mb["indel"]])
                shared = (false.sum() + _OF_ARTIFACTS) / (due.sum() + _OF_ARTIFACTS / _USUAL_ARTIFACTS)
                own = (false + 2 * _OF_ARTIFACTS) / (due + 2 * _OF_ARTIFACTS / shared)
                prior = replace(prior, artifact_factors=own.clip(*_ARTIFACT_FACTORS))
        return replace(prior, factors=_rounded(prior.factors), artifact_factors=_rounded(prior.artifact_factors))


def _rounded(factors: Floats) -> Floats:
    """So that the order in which shards were added up changes nothing."""
    return np.array([float(f"{factor:.3g}") for factor in factors])
