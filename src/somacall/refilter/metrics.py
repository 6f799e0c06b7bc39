"""The paper's measures of a filter, over the calls that it was given."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.refilter.cutoffs import GATK, KINDS, Cutoffs

METHODS = ("refilter", "refilter_fail_near_known", "gatk_hard_filters")
_EDGES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 1)
_BINS = (*(f"{low}-{high}" for low, high in pairwise(_EDGES)), "unknown")
_SHAPE = (len(KINDS), len(_BINS), 2, 2)  # the last two: true, kept
Counts = NDArray[np.int64]


def evaluated(calls: np.ndarray, labels: NDArray[np.int8]) -> NDArray[np.bool_]:
    """The calls that filters are trained and compared on: labelled, passed by their caller, not germline."""
    return (labels >= 0) & calls["caller_passed"] & ~calls["population"]


def confusion(calls: np.ndarray, true: NDArray[np.bool_], kept: NDArray[np.bool_]) -> Counts:
    fraction = calls["fraction"]
    bins = np.where(np.isnan(fraction), len(_BINS) - 1, np.searchsorted(_EDGES[1:-1], fraction))
    cells = np.ravel_multi_index((calls["indel"], bins, true, kept), _SHAPE)
    return np.bincount(cells, minlength=math.prod(_SHAPE)).reshape(_SHAPE)


def compare_methods(calls: np.ndarray, true: NDArray[np.bool_], cutoffs: Cutoffs) -> Counts:
    """A confusion table for each of METHODS. Those of separate calls add up."""
    strict = replace(cutoffs, fail_near_known=True)
    failures = (cutoffs.failures(calls), strict.failures(calls), GATK.failures(calls, spare_known=False))
    return np.array([confusion(calls, true, failed == 0) for failed in failures])


def rates(counts: Counts) -> dict[str, Any]:
    """TPR, conditional FPR (the share of false calls kept), precision and MCC; None where undefined."""
    (tn, fp), (fn, tp) = counts.reshape(-1, 2, 2).sum(axis=0).tolist()
    shares = {
        "tpr": (tp, tp + fn),
        "cfpr": (fp, fp + tn),
        "precision": (tp, tp + fp),
        "mcc": (tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
    }
    measures = {name: round(part / whole, 5) if whole else None for name, (part, whole) in shares.items()}
    return {"tp": tp, "fp": fp, "fn": fn, "tn": tn, **measures}


def metric_rows(counts: Counts) -> list[dict[str, Any]]:
    """The rates of `compare_methods`' counts, overall and by kind and allele fraction."""
    rows = []
    for kind, by_kind in (("all", counts.sum(axis=1)), *zip(KINDS, counts.swapaxes(0, 1), strict=True)):
        for fraction, by_bin in (("all", by_kind), *zip(_BINS, by_kind.swapaxes(0, 1), strict=True)):
            for method, table in zip(METHODS, by_bin, strict=True):
                if fraction == "all" or table.any():
                    rows.append({"method": method, "kind": kind, "allele_fraction": fraction, **rates(table)})
    return rows
