"""The pictures of a fit: the networks' learning curves, and a forest's ROC and precision-recall curves."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from somacall.models.bundle import NETWORKS
from somacall.models.forests import ForestFit


def write_learning_curves(folder: Path, curves: Mapping[str, Mapping[str, list[dict[str, float]]]]) -> None:
    table = pd.DataFrame(
        {"kind": kind, "network": network, **point}
        for kind, networks in curves.items()
        for network, curve in networks.items()
        for point in curve
    )
    table.to_csv(folder / "curves.tsv", sep="\t", index=False, float_format="%.5g")
    figure = Figure((10, 3 * len(curves)), dpi=80, layout="constrained")
    for kind, row in zip(curves, figure.subplots(len(curves), len(NETWORKS), squeeze=False), strict=True):
        for network, axes in zip(NETWORKS, row, strict=True):
            points = table[(table["kind"] == kind) & (table["network"] == network)]
            for part in ("training", "validation"):
                axes.plot(points["step"], points[f"{part}_loss"], marker=".", label=part)
            axes.set(title=f"{kind} {network}", xlabel="step", ylabel="balanced loss", visible=len(points) > 0)
        row[0].legend()
    figure.savefig(folder / "curves.png")


def write_forest_curves(path: Path, fits: Mapping[str, ForestFit]) -> None:
    figure = Figure((8, 3.6 * len(fits)), dpi=90, layout="constrained")
    panels = figure.subplots(len(fits), 2, squeeze=False)
    for (kind, fit), (left, right) in zip(fits.items(), panels, strict=True):
        label, weight = fit.examples.label, fit.examples.weight
        networks = fit.examples.matrix[:, fit.examples.names.index("pileup")]
        for name, score in (("forest, out of fold", fit.out_of_fold), ("pileup networks", networks)):
            left.plot(*roc_curve(label, score, sample_weight=weight)[:2], label=name)
            precision, recall, _ = precision_recall_curve(label, score, sample_weight=weight)
            right.plot(recall, precision, drawstyle="steps-post")
        left.set(title=f"{kind} ROC", xlabel="false positive rate", ylabel="recall")
        right.set(title=f"{kind} precision and recall", xlabel="recall", ylabel="precision", ylim=(0, 1.02))
        left.legend(loc="lower right")
    figure.savefig(path)
