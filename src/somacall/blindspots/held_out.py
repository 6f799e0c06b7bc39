"""How well predicted chances rank and match the outcomes of variants that were not fitted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.comparison.metrics import wilson

_CALIBRATION_EDGES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99, 0.997)


def calibration(predicted: NDArray[np.float64], success: NDArray[np.bool_]) -> list[dict[str, Any]]:
    """The mean predicted chance and the observed rate in bands of the former."""
    band = np.searchsorted(_CALIBRATION_EDGES, predicted)
    return [
        {
            "variants": int(rows.sum()),
            "predicted": float(predicted[rows].mean()),
            "observed": float(success[rows].mean()),
            "observed_ci": wilson(int(success[rows].sum()), int(rows.sum())),
        }
        for rows in (band == number for number in np.unique(band))
    ]


def evaluate(predicted: NDArray[np.float64], success: NDArray[np.bool_]) -> dict[str, Any] | None:
    """ROC, PR and calibration, or None without both outcomes. The errors are the class to be found."""
    from sklearn import metrics

    if success.all() or not success.any():
        return None
    false_rate, true_rate, _ = metrics.roc_curve(~success, -predicted)
    precision, recall, _ = metrics.precision_recall_curve(~success, -predicted)
    grid = np.linspace(0, 1, 101)
    return {
        "variants": len(success),
        "errors": int(np.sum(~success)),
        "auroc": float(metrics.auc(false_rate, true_rate)),
        "auprc": float(-np.diff(recall) @ precision[:-1]),
        "predicted": float(predicted.mean()),
        "observed": float(success.mean()),
        "calibration": calibration(predicted, success),
        "roc": {"x": grid.round(2), "y": np.interp(grid, false_rate, true_rate).round(4)},
        "pr": {"x": grid.round(2), "y": np.interp(grid, recall[::-1], precision[::-1]).round(4)},
    }
