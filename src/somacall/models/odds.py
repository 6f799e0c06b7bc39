"""Probabilities and their log odds, without the start-up cost of SciPy."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAST = 1e-6  # no probability comes nearer to 0 or 1, so QUAL ends at 60
_MOST_RAISE = np.log(10)


def logit(probability: ArrayLike, least: float = LEAST) -> NDArray[np.float64]:
    clipped = np.clip(np.asarray(probability, np.float64), least, 1 - least)
    return np.log(clipped / (1 - clipped))


def expit(log_odds: ArrayLike) -> NDArray[np.float64]:
    limit = np.log(1 / LEAST - 1)
    return 1 / (1 + np.exp(-np.clip(np.asarray(log_odds, np.float64), -limit, limit)))


def within_counts(by_model: ArrayLike, by_counts: ArrayLike) -> NDArray[np.float64]:
    """The networks and the forest may lower the log odds of the counts at will, and raise them little."""
    return np.fmin(by_model, np.asarray(by_counts, np.float64) + _MOST_RAISE)
