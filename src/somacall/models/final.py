"""The last word on whether an allele is real: SNooPer's forest over the evidence and the networks' scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.formats.kinds import UNSTABLE_FROM, kinds_by
from somacall.models.bundle import Bundle
from somacall.models.mutation_rate import REFERENCE_PER_MB
from somacall.models.odds import logit
from somacall.models.trees import Trees

# Each feature that is also given as its distance from a median of the sample. The medians are of depth and
# of reads without the allele, so they say little of how many candidates are real.
RELATIVE = {"log_depth": "log_depth", "alt_bq": "ref_bq", "ref_bq": "ref_bq", "alt_mq": "mq", "mq": "mq"}
_MEDIANS = tuple(dict.fromkeys(RELATIVE.values()))
MEDIAN_COLUMNS = (*_MEDIANS, "fraction", "length")
SCORES = ("screen", "affirmative", "negational", "pileup", "image")
# Inputs and terms are only ever added at the end, where an older forest does not look.
_FROM_ERRORS = ("count_odds", "error_share")
TERMS = ("forest", *SCORES, "has_image", "constant", "count_shortfall", "count_strength", "booster")
OFFSETS = ("has_image", "constant")
_SCORES = slice(-len(SCORES) - len(_FROM_ERRORS), -len(_FROM_ERRORS))
COUNT_LEVELS = (3, 4, 5, 6, 8, 12)  # the fewest molecules of each row of a card's `real_log_odds`
_SURE, _AMPLICON_END, _MANY = 8.0, 15, 12  # log odds; bases; molecules
HOPELESS = -8.0  # count odds that no likely prior lifts to a call


def input_names(features: Sequence[str]) -> tuple[str, ...]:
    return (*features, *(f"{name}_vs_median" for name in RELATIVE), *SCORES, *_FROM_ERRORS)


def at_reference_rate(count_odds: NDArray[np.floating], per_mb: Any = REFERENCE_PER_MB["snv"]) -> NDArray[np.float64]:
    """Examples of 0.1.0 have no count odds, and are taken to pass them."""
    return np.nan_to_num(np.asarray(count_odds, np.float64), nan=10) + np.log(per_mb)


def sample_medians(table: pd.DataFrame) -> dict[str, float]:
    """Medians over one sample's candidates, weighted if the table has a `weight`."""
    # Indels lie in repeats, and a homozygous site has no other reads to speak of.
    plain = kinds_by(table["length"])["snv"] & (table["fraction"].to_numpy() < 0.8)
    weight = table["weight"].to_numpy(np.float64) if "weight" in table else np.ones(len(table))
    medians = dict.fromkeys(_MEDIANS, 0.0)
    for name in _MEDIANS:
        values = table[name].to_numpy()
        known = np.isfinite(values) & (plain | ~plain.any())
        if known.any():
            medians[name] = float(np.quantile(values[known], 0.5, weights=weight[known], method="inverted_cdf"))
    return medians


def forest_inputs(table: pd.DataFrame, medians: Mapping[str, Any], features: Sequence[str]) -> NDArray[np.float32]:
    """The columns `input_names`. A median is one number, or one for each row."""
    relative = [table[name].to_numpy() - np.asarray(medians[base]) for name, base in RELATIVE.items()]
    error_share = table["expected_errors"].to_numpy() / np.exp(table["log_alt"].to_numpy())
    columns = [table[list(features)].to_numpy(), *relative, table[[*SCORES, "count_odds"]].to_numpy(), error_share]
    return np.column_stack(columns).astype(np.float32, copy=False)


def blend_terms(votes: NDArray[np.float64], inputs: NDArray[np.float32], booster: Trees | None) -> NDArray[np.float64]:
    """The columns TERMS: each score as log odds that the allele is real, and 0 where there is none."""
    scores = logit(inputs[:, _SCORES])
    scores[:, SCORES.index("negational")] *= -1
    has_image = ~np.isnan(scores[:, SCORES.index("image")])
    counts = at_reference_rate(inputs[:, -len(_FROM_ERRORS)]).clip(2 * HOPELESS, 100)
    by_counts = -np.logaddexp(0, -counts), np.log1p(np.logaddexp(0, counts))
    boosted = booster.score(inputs) if booster else np.zeros(len(votes))
    terms = logit(votes, 1e-3), np.nan_to_num(scores), has_image, np.ones(len(votes)), *by_counts, boosted
    return np.column_stack(terms)


@dataclass(frozen=True)
class FinalForest:
    """Votes alone cannot tell 1 error in 1,000 from 1 in 100,000, so they are blended with the scores."""

    trees: Trees
    blend: NDArray[np.float64]  # the coefficient of each of TERMS
    # Boosted trees like the screen's, which also know the sample's errors.
    booster: Trees | None = None

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "FinalForest":
        boosted = {name.removeprefix("booster."): array for name, array in arrays.items() if "." in name}
        return cls(Trees.from_arrays(arrays), arrays["blend"], Trees.from_arrays(boosted) if boosted else None)

    def arrays(self) -> dict[str, NDArray[Any]]:
        boosted = {f"booster.{name}": array for name, array in self.booster.arrays().items()} if self.booster else {}
        return {**self.trees.arrays(), "blend": self.blend, **boosted}

    def log_odds(self, inputs: NDArray[np.float32]) -> NDArray[np.float64]:
        terms = blend_terms(self.trees.score(inputs), inputs, self.booster)
        # Term by term, since a matrix product may round a row differently in another chunk.
        return sum((term * weight for term, weight in zip(terms.T, self.blend, strict=False)), np.zeros(len(inputs)))


def stored_log_odds(table: pd.DataFrame) -> NDArray[np.float64]:
    """In place of `model_log_odds` where an earlier release's networks gave the scores, and their forest is gone."""
    screen, pileup = logit(table["screen"]), logit(table["pileup"])
    return np.where(np.isnan(pileup), screen, (screen + pileup) / 2)


def model_log_odds(bundle: Bundle, table: pd.DataFrame, medians: Mapping[str, Any]) -> NDArray[np.float64]:
    """That each allele is real, at the bundle's mutation rate. Those that the networks skipped keep the screen's."""
    log_odds = logit(table["screen"])
    for kind, of_kind in kinds_by(table["length"]).items():
        rows = of_kind & table["pileup"].notna().to_numpy()
        forest = FinalForest.from_arrays(bundle.arrays(kind, "forest"))
        log_odds[rows] = forest.log_odds(forest_inputs(table[rows], medians, bundle.features))
    return log_odds


def toward_counts(
    table: pd.DataFrame, by_model: NDArray[np.float64], by_counts: NDArray[np.float64], shared_ends: bool
) -> NDArray[np.float64]:
    """In three places the model is unsure of every allele, for want of true examples. Surer counts get half the vote.

    One is the loss of a base or two from a long repeat, where stutter is well measured. Another is an amplicon's end,
    which is as near on the reads without the allele. The last is a substitution that is rare only because the reads
    are deep, if the model sees more for it than against it.
    """
    long_repeat = np.isin(table["length"], (-1, -2)) & (table["repeat_copies"].to_numpy() >= UNSTABLE_FROM)
    at_end = ((table["end_distance"] < _AMPLICON_END) & (table["end_z"] > -1)).to_numpy() & shared_ends
    many = ((table["length"] == 0) & (table["alt_count"] >= _MANY)).to_numpy() & (by_model > 0)
    shared = np.maximum(by_model, (by_model + np.minimum(by_counts, _SURE)) / 2)
    return np.where(long_repeat | at_end | many, shared, by_model)
