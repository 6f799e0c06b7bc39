"""Fitting trees with scikit-learn: the screen, and the final forest with its cross-validation."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

from somacall.models.final import OFFSETS, TERMS, FinalForest, blend_terms
from somacall.models.logistic import fit_logistic
from somacall.models.metrics import measure
from somacall.models.odds import expit
from somacall.models.trees import Trees, filled

MIN_PER_CLASS = 10
# What must hold on any sequencer, whatever the examples happen to show.
_TRENDS = {
    **dict.fromkeys(("alt_bq", "alt_mq", "error_lod", "log_alt", "fraction"), 1),
    **dict.fromkeys(("count_odds", "screen", "affirmative", "pileup"), 1),
    **dict.fromkeys(("strand_phred", "pair_phred", "exclusive", "error_share", "negational"), -1),
}


@dataclass(frozen=True)
class ForestSettings:
    trees: int = 300
    folds: int = 10
    leaves: int = 1024  # at most, in a tree
    max_examples: int = 300_000
    min_gain: float = 0.001  # bits that a feature must tell about balanced classes to be used
    miss_cost: float = 1.0  # of a lost real allele, in false calls
    hidden_images: float = 0.25  # the share of image scores hidden, so that the forest can do without
    seed: int = 1
    threads: int = 1


@dataclass(frozen=True)
class Labelled:
    """Rows of a matrix with their label, their weight, and the group that no fold may split."""

    matrix: NDArray[np.float32]
    label: NDArray[np.bool_]
    weight: NDArray[np.float64]
    group: NDArray[Any]
    names: Sequence[str]  # of the columns

    def __getitem__(self, rows: NDArray[Any]) -> "Labelled":
        return Labelled(self.matrix[rows], self.label[rows], self.weight[rows], self.group[rows], self.names)

    def capped(self, limit: int, seed: int) -> tuple["Labelled", NDArray[np.intp]]:
        """About `limit` rows, sparing the rarer class, with weights that stand for the rest; and which they are."""
        if len(self.label) <= limit:
            return self, np.arange(len(self.label))
        counts = np.bincount(self.label, minlength=2)
        chance = (max(limit / 2, limit - counts.min()) / np.maximum(counts, 1)).clip(max=1)[self.label * 1]
        rows = np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
        return replace(self, weight=self.weight / chance)[rows], rows


@dataclass(frozen=True)
class ForestFit:
    forest: FinalForest
    metrics: dict[str, Any]
    examples: Labelled
    rows: NDArray[np.intp]  # their places among those that were given
    out_of_fold: NDArray[np.float64]  # each example's log odds, by trees that never saw its group


def has_both_classes(label: NDArray[np.bool_]) -> bool:
    return bool(np.bincount(label, minlength=2).min() >= MIN_PER_CLASS)


def fit_boosted(examples: Labelled, settings: ForestSettings, rounds: int = 120) -> Trees:
    """Boosted trees, whose score is the log odds of being real."""
    examples, _ = examples.capped(2 * settings.max_examples, settings.seed)
    model = HistGradientBoostingClassifier(
        learning_rate=24 / rounds,
        max_iter=rounds,
        max_depth=6,
        max_leaf_nodes=40,
        min_samples_leaf=30,
        l2_regularization=6,
        max_features=0.3,
        monotonic_cst=[_TRENDS.get(name, 0) for name in examples.names],
        early_stopping=False,
        random_state=settings.seed,
    )
    # The values are binned here: with weights, scikit-learn's own binning takes ten times as long as the fit.
    columns = np.ascontiguousarray(filled(examples.matrix).T)
    edges = np.array([_bin_edges(column) for column in columns])
    bins = np.array([np.searchsorted(*pair) for pair in zip(edges, columns, strict=True)], np.float32).T
    with threadpool_limits(settings.threads):
        model.fit(bins, examples.label, examples.weight / examples.weight.mean())
    trees = Trees.from_boosting(model)
    last_left = trees.cut.clip(0, edges.shape[1] - 1).astype(np.intp)
    return replace(trees, cut=np.where(trees.child > 0, edges[trees.feature, last_left], trees.cut))


def _bin_edges(column: NDArray[np.float32]) -> NDArray[np.float32]:
    """Quantiles of the values, and of the distinct values, so that a feature that is mostly 0 keeps its tail."""
    values = np.sort(column[:: 1 + len(column) // 50_000])
    picks = [part[np.linspace(0, len(part) - 1, 64).astype(np.intp)] for part in (values, np.unique(values))]
    return np.sort(np.concatenate(picks))


def fit_forest(examples: Labelled, settings: ForestSettings, booster: Trees | None = None) -> ForestFit:
    """Fit the final forest to a matrix of `input_names`, whose scores must come from models that never saw it."""
    whole, rows = examples.capped(settings.max_examples, settings.seed)
    examples = whole[np.arange(len(whole.label))]
    hidden = np.random.default_rng(settings.seed + 1).random(len(whole.label)) < settings.hidden_images
    image = examples.names.index("image")
    examples.matrix[hidden, image] = np.nan
    imageless = whole.matrix.copy()
    imageless[:, image] = np.nan
    folds = min(settings.folds, len(np.unique(examples.group)))
    views = (examples.matrix, whole.matrix, imageless)
    votes = np.empty((len(views), len(hidden)))
    for fitted, scored in GroupKFold(folds).split(hidden, groups=examples.group):
        part = examples[fitted]
        if part.label.all() or not part.label.any():
            votes[:, scored] = part.label[0]
            continue
        trees = _grow(part, settings)[0]
        votes[:, scored] = [trees.score(view[scored]) for view in views]
    terms = [blend_terms(vote, view, booster) for vote, view in zip(votes, views, strict=True)]
    weight = whole.weight * np.where(whole.label, settings.miss_cost, 1)
    order, blend = np.argsort(np.isin(TERMS, OFFSETS), kind="stable"), np.zeros(len(TERMS))
    with threadpool_limits(1):
        blend[order] = fit_logistic(terms[0][:, order], whole.label, weight / weight.mean(), 4, len(OFFSETS))
    trees, metrics = _grow(examples, settings, report=True)
    probability, without_image = expit(terms[1] @ blend), expit(terms[2] @ blend)
    metrics |= {"folds": folds, "blend": dict(zip(TERMS, blend.round(3), strict=True))}
    metrics |= _compared(whole, probability, without_image, votes[1])
    return ForestFit(FinalForest(trees, blend, booster), metrics, whole, rows, terms[1] @ blend)


def information_gain(examples: Labelled) -> NDArray[np.float64]:
    """Bits that each column, cut into up to 16 bins of equal size, tells about equally weighted classes."""
    label = examples.label * 1
    weight = examples.weight / np.bincount(label, examples.weight)[label] / 2
    gains = []
    for column in filled(examples.matrix).T:
        edges = np.quantile(column[:: max(1, len(column) // 5000)], np.arange(1, 16) / 16)
        joint = np.bincount(2 * np.searchsorted(edges, column) + label, weight, 32).reshape(16, 2)
        gains.append(special.rel_entr(joint, joint.mean(axis=1, keepdims=True)).sum() / np.log(2))
    return np.array(gains)


def _grow(examples: Labelled, settings: ForestSettings, report: bool = False) -> tuple[Trees, dict[str, Any]]:
    gains = information_gain(examples)
    ranked = np.argsort(-gains, kind="stable")
    columns = ranked[: max(1, int((gains >= settings.min_gain).sum()))]
    count, label = len(examples.label), examples.label * 1
    balanced = examples.weight * (np.array([1, settings.miss_cost]) / np.bincount(label, examples.weight))[label]
    forest = RandomForestClassifier(
        settings.trees,
        criterion="entropy",
        max_features=int(np.log2(len(columns))) + 1,
        max_leaf_nodes=settings.leaves,
        min_samples_leaf=3,
        max_depth=20,
        max_samples=min(count, int(np.clip(count // 5, 5000, 30_000))),
        monotonic_cst=[_TRENDS.get(examples.names[column], 0) for column in columns],
        oob_score=report,
        n_jobs=settings.threads,
        random_state=settings.seed,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB")  # they are left out below
        forest.fit(filled(examples.matrix[:, columns]), examples.label, balanced / balanced.mean())
    metrics: dict[str, Any] = {}
    if report:
        shares = forest.oob_decision_function_
        wrong, weight = (shares[:, 1] >= 0.5) != examples.label, examples.weight * (shares.sum(axis=1) > 0)
        metrics = {
            "trees": settings.trees,
            "out_of_bag_error": round(float(np.average(wrong, weights=weight)), 5),
            "information_gain": {examples.names[column]: round(gains[column], 4) for column in ranked},
            "features_used": len(columns),
        }
    return Trees.from_forest(forest, columns), metrics


def _compared(
    examples: Labelled, probability: NDArray[np.float64], without_image: NDArray[np.float64], votes: NDArray[np.float64]
) -> dict[str, Any]:
    """The cross-validated forest beside its own inputs, and what the image score adds to it."""
    rivals = {name: examples.matrix[:, examples.names.index(name)] for name in ("pileup", "screen")}
    scores: dict[str, NDArray[Any]] = {"final": probability, "votes": votes, **rivals}
    metrics = {"cross_validated": {name: measure(examples.label, s, examples.weight) for name, s in scores.items()}}
    rows = ~np.isnan(examples.matrix[:, examples.names.index("image")])
    if rows.any():
        metrics["image_ablation"] = {
            name: measure(examples.label[rows], score[rows], examples.weight[rows])
            for name, score in (("with", probability), ("without", without_image))
        }
    return metrics
