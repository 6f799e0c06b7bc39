"""`refilter train`: cut-offs by particle swarm, with alpha chosen by cross-validation over tumors."""

import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.outputs import staged, write_json
from somacall.formats.tsv import write_tsv
from somacall.refilter.calls import CALL
from somacall.refilter.cohort import Cohort, Inputs
from somacall.refilter.cutoffs import DISTANCE, GATK, KINDS, STATISTICS, Cutoffs, Statistic, write_thresholds
from somacall.refilter.metrics import Counts, compare_methods, evaluated, metric_rows, rates
from somacall.refilter.swarm import Problem, search

ALPHAS = tuple(tenths / 10 for tenths in range(11))
FEWEST_CALLS = 5  # true ones, and false ones, to train a kind
MOST_CALLS = 4096  # true ones, and false ones, in one search: fitness is made of rates, which a sample gives
_LEVELS = 200
_LARGEST_P = 0.1  # above it the strand test would fail variants for recurring, as drivers do
_TPR_SLACK = 0.01

Mask = NDArray[np.bool_]
Values = dict[str, float]


@dataclass(frozen=True)
class SwarmSettings:
    particles: int = 4000
    generations: int = 500
    folds: int = 10
    repeats: int = 10
    fail_near_known: bool = False
    seed: int = 1


def ladder(values: NDArray[np.float64], statistic: Statistic) -> NDArray[np.float64]:
    """Cut-offs for signed values, mildest first: some at their quantiles, some evenly over their range."""
    values = values[np.isfinite(values)]
    if not len(values):
        return values
    shares = (np.arange(_LEVELS // 2) + 0.5) / (_LEVELS // 2)
    steps = np.r_[
        np.quantile(values, shares), np.quantile(values, 0.005) + shares * np.ptp(np.quantile(values, [0.005, 0.995]))
    ]
    if statistic.name == "CohortStrand":
        steps = np.geomspace(1e-6, _LARGEST_P, 21)
    return np.unique([float(f"{step:.3g}") for step in steps])


class _Trainer:
    """The labelled calls of one kind."""

    def __init__(self, kind: str, calls: np.ndarray, true: Mask, settings: SwarmSettings) -> None:
        self.kind, self.calls, self.true, self.settings = kind, calls, true, settings
        self.open = calls[DISTANCE.name] != 0  # a call at a known mutation passes whatever the cut-offs
        self.statistics = [
            statistic
            for statistic in STATISTICS
            if kind in statistic.trained_for and (statistic is not DISTANCE or settings.fail_near_known)
        ]

    def fit(self, rows: Mask, alpha: float, *stream: int) -> Values:
        """The best cut-offs for these calls; `stream` picks the random numbers."""
        rng = np.random.default_rng([self.settings.seed, *stream])
        alpha = min(max(alpha, 1e-6), 1 - 1e-6)  # at 0 and 1, the other rate breaks ties
        values, weights = [], []
        for label, weight in ((True, 1 - alpha), (False, alpha)):
            members = rows & (self.true == label)
            free = np.flatnonzero(members & self.open)
            chosen = self.calls[rng.choice(free, min(len(free), MOST_CALLS), replace=False)]
            values.append(np.column_stack([s.sign * chosen[s.name] for s in self.statistics]))
            weights.append(weight * len(free) / max(members.sum() * len(chosen), 1))
        ladders = [ladder(column, s) for column, s in zip(np.vstack(values).T, self.statistics, strict=True)]
        # NaN sorts last, so a missing value passes every level.
        reaches = [
            np.column_stack([np.searchsorted(steps, v, "right") for steps, v in zip(ladders, part.T, strict=True)])
            for part in values
        ]
        problem = Problem.of(reaches[0], reaches[1], np.array([len(steps) + 1 for steps in ladders]))
        cell = search(problem, weights[0], weights[1], self.settings.particles, self.settings.generations, rng)
        found = zip(self.statistics, ladders, cell, strict=True)
        # A distance that is left out would mean the default one.
        unused = {DISTANCE.name: 0.0} if DISTANCE in self.statistics else {}
        return unused | {s.name: s.sign * float(steps[level - 1]) + 0.0 for s, steps, level in found if level}

    def test(self, rows: Mask, values: Values) -> Counts:
        cutoffs = Cutoffs(dict.fromkeys(KINDS, values), "", self.settings.fail_near_known)
        return compare_methods(self.calls[rows], self.true[rows], cutoffs)

    def cross_validate(self, pool: ThreadPoolExecutor) -> Counts:
        """For each alpha, the counts over all tumors, each judged by cut-offs trained without it."""
        _, tumor = np.unique(self.calls["sample"], return_inverse=True)
        folds = min(self.settings.folds, tumor.max() + 1)
        fold = np.random.default_rng(self.settings.seed).permutation(tumor.max() + 1)[tumor] % folds

        def held_out(task: tuple[int, int]) -> Counts:
            return self.test(fold == task[1], self.fit(fold != task[1], ALPHAS[task[0]], 1, *task))

        counts = np.array(list(pool.map(held_out, product(range(len(ALPHAS)), range(folds)))))
        return counts.reshape(len(ALPHAS), folds, *counts.shape[1:]).sum(axis=1)

    def repeat(self, alpha: float, number: int) -> dict[str, Any]:
        """Train on a random two thirds of the tumors and test on the rest."""
        tumors = np.random.default_rng([self.settings.seed, 2, number]).permutation(np.unique(self.calls["sample"]))
        rows = np.isin(self.calls["sample"], tumors[: len(tumors) * 2 // 3])
        values = self.fit(rows, alpha, 3, number)
        return {"cutoffs": values, **rates(self.test(~rows, values)[0])}


def choose_alpha(scores: list[dict[str, Any]], baseline_tpr: float) -> int:
    """The best held-out MCC among those as sensitive as the hard filters, or nearly as sensitive as any."""
    floor = min(baseline_tpr, max(score["tpr"] for score in scores) - _TPR_SLACK)
    return max(
        range(len(scores)), key=lambda i: (scores[i]["tpr"] >= floor, scores[i]["mcc"] or 0, -abs(ALPHAS[i] - 0.5))
    )


def _train_kind(trainer: _Trainer, pool: ThreadPoolExecutor) -> tuple[Values, Counts, dict[str, Any]]:
    """The cut-offs, their held-out counts, and an account of the search."""
    true, everything = trainer.true, np.ones(len(trainer.true), bool)
    sizes = {"true_calls": int(true.sum()), "false_calls": int((~true).sum())}
    fewest = min((true & trainer.open).sum(), (~true & trainer.open).sum())
    if fewest < FEWEST_CALLS or len(np.unique(trainer.calls["sample"])) < 2:
        values = dict(GATK.values[trainer.kind])
        return values, trainer.test(everything, values), {"trained": False, **sizes}
    counts = trainer.cross_validate(pool)
    scores = [{"alpha": alpha, **rates(table[0])} for alpha, table in zip(ALPHAS, counts, strict=True)]
    best = choose_alpha(scores, rates(counts[0, -1])["tpr"])
    final = pool.submit(trainer.fit, everything, ALPHAS[best], 0)
    repeats = list(pool.map(lambda n: trainer.repeat(ALPHAS[best], n), range(trainer.settings.repeats)))
    account = {"trained": True, **sizes, "alpha": ALPHAS[best], "alphas": scores, "repeats": repeats}
    return final.result(), counts[best], account


def fit_cutoffs(calls: np.ndarray, true: Mask, settings: SwarmSettings, threads: int) -> tuple[Cutoffs, dict[str, Any]]:
    """Cut-offs for SNVs and for indels, and the report of their training."""
    values, report, counts = {}, {}, []
    pool = ThreadPoolExecutor(threads)
    try:
        for kind in KINDS:
            rows = calls["indel"] == (kind == "indel")
            values[kind], held_out, report[kind] = _train_kind(_Trainer(kind, calls[rows], true[rows], settings), pool)
            counts.append(held_out)
    finally:
        pool.shutdown(cancel_futures=True)
    return Cutoffs(values, "training", settings.fail_near_known), {
        **report,
        "metrics": metric_rows(np.sum(counts, axis=0)),
    }


def train(inputs: Inputs, outdir: Path, settings: SwarmSettings, threads: int = 1) -> dict[str, Any]:
    """Write thresholds.json and the training's report, and return the latter."""
    with tempfile.TemporaryDirectory(prefix="somacall-") as scratch:
        cohort = Cohort(inputs, Path(scratch), threads)
        assert cohort.truth, "training needs a truth list"
        parts = []
        for number in range(len(cohort.sources)):
            calls = np.concatenate([np.empty(0, CALL), *cohort.calls(number)])
            labels = cohort.truth.label(calls)
            parts.append((calls[keep := evaluated(calls, labels)], labels[keep] == 1))
    calls, true = (np.concatenate(part) for part in zip(*parts, strict=True))
    tumors = [cohort.samples[number] for number in np.unique(calls["sample"])]
    cutoffs, report = fit_cutoffs(calls, true, settings, threads)
    need = f"{FEWEST_CALLS} true and {FEWEST_CALLS} false calls away from known mutations, in two or more tumors"
    if not any(report[kind]["trained"] for kind in KINDS):
        cause = f"it holds {true.sum()} of {len(true)} calls in {len(tumors)} tumors; training needs {need}"
        raise InputError(inputs.truth, cause, "Add tumors, and check that it is on the VCFs' assembly")
    for kind in KINDS:
        if not report[kind]["trained"]:
            logging.getLogger(__name__).warning(
                "The %s cut-offs stay at %s: training needs %s.", kind, GATK.origin, need
            )
    alphas = {kind: report[kind].get("alpha") for kind in KINDS}
    report = {"cutoffs": cutoffs.values, "tumors": tumors, "known_mutations": cohort.known_mutations, **report}
    with staged(outdir) as stage:
        write_thresholds(
            stage / "thresholds.json", cutoffs, {**asdict(settings), "alpha": alphas, "tumors": len(tumors)}
        )
        write_json(stage / "refilter_training.json", report)
        write_tsv(stage / "refilter_training.tsv", pd.DataFrame(report["metrics"]))
    return report
