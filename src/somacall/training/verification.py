"""Whether a new model is at least as good as the one that it started from, on examples that neither saw."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import entr

from somacall.errors import InputError
from somacall.models.final import COUNT_LEVELS, at_reference_rate
from somacall.models.forests import Labelled
from somacall.models.odds import within_counts

log = logging.getLogger(__name__)
Floats = NDArray[np.float64]
ENOUGH_PER_CLASS = 100
_OF_CHANCE = 0.9
_SUREST = 10  # log odds; one wrong label must not decide
_QUANTILES = (np.arange(50) + 0.5) / 50
_LEAST_PER_LEVEL = 25


@dataclass(frozen=True)
class Verification:
    """Log losses of the held-out examples."""

    before: float
    after: float
    standard_error: float  # of their difference
    by_chance: float  # with no model

    @property
    def worse(self) -> bool:
        """With wrong labels the old model does badly too, so the new one must also beat chance."""
        return self.after - self.before > self.standard_error or self.after > _OF_CHANCE * self.by_chance

    def __str__(self) -> str:
        return f"log loss {self.after:.3g} against {self.before:.3g}, and {self.by_chance:.3g} by chance"

    def for_card(self) -> dict[str, Any]:
        return {name: round(value, 5) for name, value in vars(self).items()}


def _count_odds(examples: Labelled) -> Floats:
    return at_reference_rate(examples.matrix[:, examples.names.index("count_odds")])


def _losses(examples: Labelled, log_odds: Floats) -> Floats:
    """After the best shift of all odds, since calling sets the prior anew for each sample."""
    log_odds = within_counts(log_odds, _count_odds(examples))

    def losses(shift: float) -> Floats:
        return np.logaddexp(0, (log_odds + shift).clip(-_SUREST, _SUREST) * np.where(examples.label, -1, 1))

    return losses(minimize_scalar(lambda shift: examples.weight @ losses(shift), bounds=(-8, 8)).x)


def verify(examples: Labelled, before: Floats, after: Floats) -> Verification:
    share, old, new = examples.weight / examples.weight.sum(), _losses(examples, before), _losses(examples, after)
    deviations = share * (new - old - share @ (new - old))
    by_chance = entr(np.bincount(examples.label, share)).sum()
    return Verification(*map(float, (share @ old, share @ new, np.sqrt(deviations @ deviations), by_chance)))


def refuse_if_all_worse(verifications: dict[str, Verification | None], source: object, base: str) -> list[str]:
    """The kinds that got worse, and so keep the old model. If that is all of them, there is no result."""
    worse = {kind: found for kind, found in verifications.items() if found and found.worse}
    if len(worse) == len(verifications):
        found = "; ".join(f"{kind}: {verification}" for kind, verification in worse.items())
        cause = f"on held-out examples the result is worse than {base} ({found}), so no bundle was written"
        raise InputError(source, cause, f"Keep using {base}; or check the labels, and add examples")
    for kind, verification in worse.items():
        log.warning("The new %s model is worse on held-out examples (%s), so %s's is kept.", kind, verification, base)
    return list(worse)


def warn_if_few(kind: str, label: NDArray[np.bool_]) -> None:
    false, real = np.bincount(label, minlength=2)
    if min(false, real) < ENOUGH_PER_CLASS:
        text = "Too few held-out %s examples to trust a gain: %d real and %d false, where it takes %d of each."
        log.warning(text, kind, real, false, ENOUGH_PER_CLASS)


def real_log_odds(examples: Labelled, log_odds: Floats) -> list[list[float]]:
    """For detection power: by COUNT_LEVELS, quantiles of the odds of real alleles whose counts would pass."""
    rows = examples.label & (_count_odds(examples) > 0)
    if not rows.any():
        return []
    counts, levels = np.exp(examples.matrix[rows, examples.names.index("log_alt")]), []
    for lowest, following in zip(COUNT_LEVELS, [*COUNT_LEVELS[1:], np.inf], strict=True):
        distance = np.maximum(lowest - counts, counts + 1 - following).clip(0).round()
        near = distance <= np.sort(distance)[:_LEAST_PER_LEVEL].max()
        quantiles = np.quantile(
            log_odds[rows][near], _QUANTILES, weights=examples.weight[rows][near], method="inverted_cdf"
        )
        levels.append(quantiles.round(1).tolist())
    return levels
