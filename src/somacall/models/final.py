"""The last word on whether an allele is real: SNooPer's forest over the evidence and the networks' scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.evidence.encoding import FEATURE_NAMES
from somacall.models.bundle import Bundle
from somacall.models.odds import expit, logit
from somacall.models.trees import Trees

# Each feature that is also given as its distance from a median of the sample. The medians are of depth and
# of reads without the allele, so they say little of how many candidates are real.
RELATIVE = {"log_depth": "log_depth", "alt_bq": "ref_bq", "ref_bq": "ref_bq", "alt_mq": "mq", "mq": "mq"}
_MEDIANS = tuple(dict.fromkeys(RELATIVE.values()))
MEDIAN_COLUMNS = (*_MEDIANS, "fraction", "length")
SCORES = ("screen", "affirmative", "negational", "pileup", "image")
INPUTS = (*FEATURE_NAMES, *(f"{name}_vs_median" for name in RELATIVE), *SCORES)
TERMS = ("forest", *SCORES, "has_image", "constant")


def rows_by_kind(table: pd.DataFrame) -> dict[str, NDArray[np.bool_]]:
    indel = table["length"].to_numpy() != 0
    return {"snv": ~indel, "indel": indel}


def sample_medians(table: pd.DataFrame) -> dict[str, float]:
    """Medians over one sample's candidates, weighted if the table has a `weight`."""
    # Indels lie in repeats, and a homozygous site has no other reads to speak of.
    plain = rows_by_kind(table)["snv"] & (table["fraction"].to_numpy() < 0.8)
    weight = table["weight"].to_numpy(np.float64) if "weight" in table else np.ones(len(table))
    medians = dict.fromkeys(_MEDIANS, 0.0)
    for name in _MEDIANS:
        values = table[name].to_numpy()
        known = np.isfinite(values) & (plain | ~plain.any())
        if known.any():
            medians[name] = float(np.quantile(values[known], 0.5, weights=weight[known], method="inverted_cdf"))
    return medians


def forest_inputs(table: pd.DataFrame, medians: Mapping[str, Any]) -> NDArray[np.float32]:
    """The columns INPUTS. A median is one number, or one for each row."""
    relative = [table[name].to_numpy() - np.asarray(medians[base]) for name, base in RELATIVE.items()]
    columns = [table[list(FEATURE_NAMES)].to_numpy(), *relative, table[list(SCORES)].to_numpy()]
    return np.column_stack(columns).astype(np.float32, copy=False)


def blend_terms(votes: NDArray[np.float64], inputs: NDArray[np.float32]) -> NDArray[np.float64]:
    """The columns TERMS: each score as log odds that the allele is real, and 0 where there is none."""
    scores = logit(inputs[:, -len(SCORES) :])
    scores[:, SCORES.index("negational")] *= -1
    has_image = ~np.isnan(scores[:, SCORES.index("image")])
    return np.column_stack([logit(votes, 1e-3), np.nan_to_num(scores), has_image, np.ones(len(votes))])


@dataclass(frozen=True)
class FinalForest:
    """Votes alone cannot tell 1 error in 1,000 from 1 in 100,000, so they are blended with the scores."""

    trees: Trees
    blend: NDArray[np.float64]  # the coefficient of each of TERMS

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "FinalForest":
        return cls(Trees.from_arrays(arrays), arrays["blend"])

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {**self.trees.arrays(), "blend": self.blend}

    def probability(self, inputs: NDArray[np.float32]) -> NDArray[np.float64]:
        terms = blend_terms(self.trees.score(inputs), inputs)
        # Term by term, since a matrix product may round a row differently in another chunk.
        return expit(sum(term * weight for term, weight in zip(terms.T, self.blend, strict=True)))


def stored_probability(table: pd.DataFrame) -> NDArray[np.float64]:
    """The probability behind QUAL where an earlier release's networks gave the scores, and their forest is gone."""
    screen, pileup = logit(table["screen"]), logit(table["pileup"])
    return expit(np.where(np.isnan(pileup), screen, (screen + pileup) / 2))


def real_probability(bundle: Bundle, table: pd.DataFrame, medians: Mapping[str, Any]) -> NDArray[np.float64]:
    """The probability behind QUAL. Candidates that the networks skipped keep the screen's."""
    probability = table["screen"].to_numpy(np.float64, copy=True)
    for kind, of_kind in rows_by_kind(table).items():
        rows = of_kind & table["pileup"].notna().to_numpy()
        forest = FinalForest.from_arrays(bundle.arrays(kind, "forest"))
        probability[rows] = forest.probability(forest_inputs(table[rows], medians))
    return probability
