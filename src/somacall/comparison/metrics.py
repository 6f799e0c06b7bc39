"""Precision, recall and F1 of labelled variants: overall, along the score, and by stratum."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from somacall.comparison.labels import Comparison, overlaps
from somacall.formats.intervals import Intervals
from somacall.formats.kinds import length_change

TYPES = ("all", "snv", "indel")
_Z = 1.959964  # 95% intervals
_FRACTIONS = {"0-0.02": 0, "0.02-0.05": 0.02, "0.05-0.1": 0.05, "0.1-0.2": 0.1, "0.2-0.4": 0.2, "0.4-1": 0.4}
_LENGTHS = {
    "del >50": -np.inf, "del 16-50": -50, "del 6-15": -15, "del 2-5": -5, "del 1": -1,
    "ins 1": 1, "ins 2-5": 2, "ins 6-15": 6, "ins 16-50": 16, "ins >50": 51,
}  # fmt: skip


def wilson(successes: int, trials: int) -> list[float] | None:
    """Wilson's 95% interval of a proportion."""
    if not trials:
        return None
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * (successes * (trials - successes) / trials + _Z**2 / 4) ** 0.5 / (trials + _Z**2)
    return [max(centre - half, 0.0), min(centre + half, 1.0)]


def scores(truth: pd.DataFrame, query: pd.DataFrame) -> dict[str, Any]:
    """Counts and rates; a rate with nothing to divide by is None.

    `tp` counts truth and `tp_query` calls. They differ where one change is written as several records.
    """
    tp, tp_query = int((truth["label"] == "TP").sum()), int((query["label"] == "TP").sum())
    fp, fn = len(query) - tp_query, len(truth) - tp
    precision = tp_query / len(query) if len(query) else None
    recall = tp / len(truth) if len(truth) else None
    # F1 is 2J / (1 + J) of the Jaccard index, which is a proportion and so has an interval.
    jaccard = wilson(tp, tp + fp + fn) if len(truth) and (len(query) or not tp) else None
    return {
        "tp": tp, "fp": fp, "fn": fn, "tp_query": tp_query,
        "precision": precision, "precision_ci": wilson(tp_query, len(query)),
        "recall": recall, "recall_ci": wilson(tp, len(truth)),
        "f1": float(_f1(precision or 0.0, recall or 0.0)) if jaccard else None,
        "f1_ci": jaccard and [2 * j / (1 + j) for j in jaccard],
    }  # fmt: skip


def _f1(precision: Any, recall: Any) -> Any:
    return 2 * precision * recall / np.maximum(precision + recall, 1e-300)


def curve(truth: pd.DataFrame, query: pd.DataFrame) -> pd.DataFrame:
    """The counts and rates of the calls that score at least each threshold, strictest first."""
    thresholds = np.unique(query["score"].dropna())[::-1]

    def kept(rows: pd.DataFrame, label: str) -> Any:
        values = np.sort(rows.loc[rows["label"] == label, "score"].dropna())
        return len(values) - np.searchsorted(values, thresholds)

    tp, tp_query, fp = kept(truth, "TP"), kept(query, "TP"), kept(query, "FP")
    precision, recall = tp_query / (tp_query + fp), tp / max(len(truth), 1)
    return pd.DataFrame({
        "threshold": thresholds, "tp": tp, "fp": fp, "fn": len(truth) - tp,
        "precision": precision, "recall": recall, "f1": _f1(precision, recall),
    })  # fmt: skip


def by_type(comparison: Comparison) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """The rows that count, of truth and query, for all variants, SNVs and indels."""
    truth, query = (rows[rows["counted"]] for rows in (comparison.truth, comparison.query))
    yield "all", truth, query
    for kind in TYPES[1:]:
        yield kind, truth[truth["type"] == kind], query[query["type"] == kind]


def summarize(comparison: Comparison) -> dict[str, Any]:
    """`all`, `snv` and `indel`: the scores, the area under the PR curve, and the threshold of best F1."""
    summary = {}
    for kind, truth, query in by_type(comparison):
        points = curve(truth, query)
        summary[kind] = {**scores(truth, query), "auprc": None, "best": None}
        if len(points) and len(truth):
            best = points["f1"].idxmax()
            summary[kind]["auprc"] = float(np.diff(points["recall"], prepend=0) @ points["precision"])
            summary[kind]["best"] = {name: points[name][best].item() for name in points}
    return summary


def stratify(comparison: Comparison, beds: Mapping[str, Intervals]) -> list[dict[str, Any]]:
    """The scores by allele fraction, indel length and each BED."""
    rows = []
    for kind, truth, query in by_type(comparison):
        strata = [("regions", name, overlaps(truth, bed), overlaps(query, bed)) for name, bed in beds.items()]
        if truth["fraction"].notna().any() or query["fraction"].notna().any():
            strata += _binned("allele_fraction", _FRACTIONS, truth["fraction"], query["fraction"])
        if kind == "indel":
            lengths = (pd.Series(length_change(side), side.index) for side in (truth, query))
            strata += _binned("indel_length", _LENGTHS, *lengths)
        rows += [
            {"by": by, "stratum": name, "type": kind, **scores(truth[in_truth], query[in_query])}
            for by, name, in_truth, in_query in strata
        ]
    return rows


def _binned(by: str, starts: dict[str, Any], truth: pd.Series, query: pd.Series) -> list[tuple]:
    names = [*starts, "unknown"]
    in_truth, in_query = (
        np.where(values.isna(), len(starts), np.searchsorted(list(starts.values()), values, "right") - 1)
        for values in (truth, query)
    )
    used = np.union1d(in_truth, in_query)
    return [(by, names[index], in_truth == index, in_query == index) for index in used]
