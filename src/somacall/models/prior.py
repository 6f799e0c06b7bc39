"""ClairS-TO's equation 1, which joins the affirmative and negational networks, and its table of priors."""

import numpy as np
from numpy.typing import NDArray

from somacall.models.odds import expit, logit

KNOTS = np.linspace(-10, 10, 21)  # log odds that the allele is real, by each network


def posterior(
    prior: NDArray[np.floating], affirmative: NDArray[np.floating], negational: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Equation 1, which in log odds is a sum. `negational` is the probability that the allele is not real."""
    first, second = logit(affirmative), -logit(negational)
    (row, down), (column, across) = _cell(first), _cell(second)
    upper = prior[row, column] * (1 - across) + prior[row, column + 1] * across
    lower = prior[row + 1, column] * (1 - across) + prior[row + 1, column + 1] * across
    return expit(first + second + upper * (1 - down) + lower * down)


def fit_prior(
    affirmative: NDArray[np.floating],
    negational: NDArray[np.floating],
    real: NDArray[np.bool_],
    weight: NDArray[np.floating],
) -> NDArray[np.float32]:
    """Log odds of being real at each pair of knots: smoothed shares that never fall as a score rises."""
    down, across = _closeness(logit(affirmative)), _closeness(-logit(negational))
    weight = weight / weight.mean()
    positive, everything = ((down.T * counted) @ across for counted in (weight * real, weight))
    # A pseudocount fills the empty cells. It follows the networks, which saw equal classes.
    expected = expit((KNOTS[:, None] + KNOTS) / 2 + logit(np.average(real, weights=weight)))
    table = logit((positive + expected) / (everything + 1))
    above = np.maximum.accumulate(np.maximum.accumulate(table, 0), 1)
    below = np.minimum.accumulate(np.minimum.accumulate(table[::-1, ::-1], 0), 1)[::-1, ::-1]
    return ((above + below) / 2).astype(np.float32)


def _cell(log_odds: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    place = np.interp(log_odds, KNOTS, np.arange(len(KNOTS)))
    index = np.minimum(place.astype(np.intp), len(KNOTS) - 2)
    return index, place - index


def _closeness(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    nearness = np.exp(-((np.clip(log_odds, KNOTS[0], KNOTS[-1])[:, None] - KNOTS) ** 2))
    return nearness / nearness.sum(axis=1, keepdims=True)
