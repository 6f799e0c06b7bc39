"""The prior: the sample's own rate of real alleles, as a factor on the rate that the odds were given at.

Four molecules are good evidence in a tumor with hundreds of mutations a Mb, and poor evidence in one with two.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.models.odds import expit
from somacall.models.site_rates import STUTTER_FROM

Floats = NDArray[np.float64]
REFERENCE_PER_MB = {"snv": 80.0, "indel": 50.0}  # for a bundle that names no rate of its own
# An unstable tumor is rich in repeat indels alone, and unlisted germline variants say little of subclones.
CLASSES = tuple(f"{kind} {band}" for kind in ("snv", "indel", "repeat indel") for band in ("low", "high"))
HIGH_FRACTION = 0.2
_SHARES = np.array([1, 0.65, 0.35]).repeat(2) / 2  # of its kind's rate
_USUAL = np.array([0.85, 0.09, 0.06]).repeat(2) / 2  # of a usual tumor's mutations
_PSEUDOCOUNT = 0.25
_BORROWED = 0.15  # the weight of the other classes
_LEAST_PER_MB, _MOST = 1.0, 10.0
_ONE_EVENT = 500  # bases


def classes_of(table: pd.DataFrame) -> NDArray[np.intp]:
    indel = table["length"].to_numpy() != 0
    kind = indel * (1 + (table["repeat_copies"].to_numpy() >= STUTTER_FROM))
    return 2 * kind + (table["fraction"].to_numpy() >= HIGH_FRACTION)


def rates_per_mb(by_kind: Mapping[str, float]) -> Floats:
    return _SHARES * np.array([by_kind["snv"], by_kind["indel"], by_kind["indel"]]).repeat(2)


def fit_factors(
    table: pd.DataFrame, log_odds: Floats, stands_for: float, megabases: float, given_at: Floats, usual_per_mb: float
) -> Floats:
    """By CLASSES, the sample's rate over `given_at`, by expectation-maximisation from a usual tumor's.

    The table holds the unlisted candidates, each row standing for that many. A cluster counts as one mutation, and
    the first of a class as none: no allele is evidence for itself.
    """
    kind, usual = classes_of(table), usual_per_mb * _USUAL
    event = pd.factorize(pd.factorize(table["chrom"])[0] << 32 | table["pos"].to_numpy(np.int64) // _ONE_EVENT)[0]
    factors = usual / given_at
    for _ in range(25):
        believed = expit(log_odds + np.log(factors)[kind])
        believed /= np.maximum(np.bincount(event, believed), 1)[event]
        found = np.maximum(stands_for * np.bincount(kind, believed, len(CLASSES)) - 1, 0)
        borrowed = _BORROWED * (found.sum() - found) * _USUAL / (1 - _USUAL)
        rates = (found + borrowed + _PSEUDOCOUNT) / ((1 + _BORROWED) * megabases + _PSEUDOCOUNT / usual)
        factors = np.minimum(np.maximum(rates, _LEAST_PER_MB * _USUAL) / given_at, _MOST)
    return np.array([float(f"{factor:.3g}") for factor in factors])
