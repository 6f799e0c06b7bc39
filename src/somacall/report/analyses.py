"""The report's chapters on everything but calls: purity, models, comparisons, validations and the like."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from somacall.evidence.encoding import KINDS
from somacall.report import markup, validation
from somacall.report.chapter import Chapter, pictures
from somacall.report.found import Output
from somacall.report.samples import purity_note

_MOST_FEATURES, _MOST_GENES = 15, 100
_MODEL_SCORES = {
    "Examples": "examples", "Positive": "positive", "ROC AUC": "roc_auc", "Average precision": "average_precision",
    "Log loss": "log_loss", "F1": "f1", "Kappa": "kappa",
}  # fmt: skip
_REFILTER_SCORES = {
    "Method": "method", "Kind": "kind", "VAF": "allele_fraction", "TP": "tp", "FP": "fp", "FN": "fn",
    "TN": "tn", "TPR": "tpr", "cFPR": "cfpr", "Precision": "precision", "MCC": "mcc",
}  # fmt: skip


def _picked(source: Mapping[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    return {title: source.get(key) for title, key in columns.items()}


def add_purity(outputs: Sequence[Output]) -> None:
    columns = {"Purity": "purity", "Ploidy": "ploidy", "Method": "purity_method", "Sex": "sex", "Segments": "segments"}
    chapter = Chapter("Purity")
    rows = ({"Output": output.name, **_picked(output.content, columns)} for output in outputs)
    chapter.table("Estimates", "From `somacall purity`. A blank could not be estimated.", rows)
    chapter.each(
        "Copy number",
        "The fit along the genome, and how well other purities and ploidies fit.",
        outputs,
        lambda output: purity_note(output) + pictures(output, "purity.genome.png", "purity.landscape.png"),
    )


def add_models(outputs: Sequence[Output]) -> None:
    chapter = Chapter("Training")
    chapter.table("Models", "Each bundle, and what it learned from.", map(_model, outputs))
    chapter.table(
        "Scores",
        "The screen and the networks on held-out examples; the forest, blended with them, cross-validated.",
        (row for output in outputs for row in _model_scores(output)),
    )
    chapter.each(
        "Curves",
        "Loss by step; for a forest fitted to validated calls, its cross-validated curves.",
        outputs,
        lambda output: pictures(output, "curves.png", "forest_curves.png"),
    )
    chapter.each("Forest features", "Those with the most information on whether an allele is real.", outputs, _gains)


def _model(output: Output) -> dict[str, Any]:
    card = output.content
    return {
        "Output": output.name,
        **_picked(card, {"Model": "name", "Platform": "platform", "Least QUAL": "min_qual"}),
        "Training data": "; ".join(f"{data['credit']} ({data['examples']:,})" for data in card["training"]["data"]),
        "Forest refitted": "forest_training" in card,
    }


def _model_scores(output: Output) -> Iterator[dict[str, Any]]:
    for kind in KINDS:
        for part, scores in output.content["metrics"][kind].items():
            scores = scores["cross_validated"]["final"] if part == "forest" else scores
            if isinstance(scores, dict) and "roc_auc" in scores:
                yield {"Output": output.name, "Kind": kind, "Part": part, **_picked(scores, _MODEL_SCORES)}


def _gains(output: Output) -> str:
    gains = {kind: output.content["metrics"][kind]["forest"]["information_gain"] for kind in KINDS}
    names = sorted({name for gain in gains.values() for name in gain})
    names.sort(key=lambda name: -sum(gain.get(name, 0) for gain in gains.values()))
    return markup.table(
        {"Feature": name, **{f"Gain, {kind}": gain.get(name) for kind, gain in gains.items()}}
        for name in names[:_MOST_FEATURES]
    )


def add_comparisons(outputs: Sequence[Output]) -> None:
    chapter = Chapter("Comparison")
    chapter.table(
        "Accuracy",
        "Calls against truth, with 95% confidence intervals.",
        (
            {"Output": output.name, **_picked(output.content, {"Query": "query", "Truth": "truth"})}
            | {"Match": output.content["rules"]["match"], "Type": kind, **_accuracy(output.content[kind])}
            | {"AUPRC": output.content[kind]["auprc"]}
            for output in outputs
            for kind in ("all", *KINDS)
        ),
    )
    chapter.each(
        "Curves and strata",
        "Precision against recall as the threshold falls, and the scores by VAF, indel length and region.",
        outputs,
        lambda output: pictures(output, "precision_recall.png", "strata.png") + _strata(output),
    )


def add_validations(outputs: Sequence[Output]) -> None:
    def figures(output: Output) -> str:
        table = markup.table(validation.sensitivity_rows(output.content))
        return table + markup.paragraph(validation.false_calls(output.content))

    chapter = Chapter("Validation")
    about = "Spike-ins called and the limit of detection (LoD), with 95% intervals; false calls in the untouched reads."
    chapter.each("Dilution series", about, outputs, figures)
    curves = {
        f"{output.name}, {kind}": {100 * level["vaf"]: 100 * level["sensitivity"] for level in levels}
        for output in outputs
        for kind, levels in groupby(output.content["sensitivity"], itemgetter("type"))
    }
    chapter.lines("Sensitivity", "By the intended VAF.", curves, xlab="VAF (%)", ylab="Spike-ins called (%)", ymax=100)


def _accuracy(scores: Mapping[str, Any]) -> dict[str, Any]:
    def rate(key: str) -> str | None:
        return None if scores[key] is None else "{:.3f} ({:.3f}-{:.3f})".format(scores[key], *scores[f"{key}_ci"])

    counts = _picked(scores, {"TP": "tp", "FP": "fp", "FN": "fn"})
    return counts | {title: rate(title.lower()) for title in ("Precision", "Recall", "F1")}


def _strata(output: Output) -> str:
    columns = {"By": "by", "Stratum": "stratum", "Type": "type"}
    rows = (_picked(row, columns) | _accuracy(row) for row in output.content["strata"])
    return markup.folded("Table of the strata", markup.table(rows))


def add_blindspots(fits: Sequence[Output], predictions: Sequence[Output]) -> None:
    chapter = Chapter("Blind spots")
    held_out = {"AUROC": "auroc", "AUPRC": "auprc", "Predicted": "predicted", "Observed": "observed"}
    chapter.table(
        "Context models",
        "How well genomic context foretells the errors in held-out regions. Blank where there were too few errors.",
        (
            {"Output": fit.name, **_picked(fit.content, {"Queries": "pipelines", "Metric": "metric"}), "Kind": kind}
            | _picked(fit.content[kind], {"Variants": "variants", "Errors": "errors"})
            | _picked(fit.content[kind]["held_out"] or {}, held_out)
            for fit in fits
            for kind in KINDS
            if kind in fit.content
        ),
    )
    plots = [f"{kind}.{plot}.png" for kind in KINDS for plot in ("terms", "held_out")]
    chapter.each(
        "Terms",
        "What each term adds to the log odds, and the held-out curves.",
        fits,
        lambda fit: pictures(fit, *plots),
    )
    chapter.each(
        "Genes likely to be missed",
        f"The {_MOST_GENES} genes with the most variants under the cut-off. `genes.tsv` has them all.",
        predictions,
        lambda output: (
            markup.table(output.table("genes.tsv").head(_MOST_GENES)) or markup.paragraph("No variant names a gene.")
        ),
    )


def add_refiltering(trainings: Sequence[Output], cohorts: Sequence[Output]) -> None:
    chapter = Chapter("Refiltering")
    chapter.each("Trained cut-offs", "The cut-offs, and their scores cross-validated by tumor.", trainings, _cutoffs)
    chapter.each("Applied cut-offs", "The cut-offs, and their scores if there was a truth list.", cohorts, _cutoffs)
    chapter.each(
        "Tumors", "Each tumor's calls, and how many fail each cut-off; a call may fail several.", cohorts, _tumors
    )


def _cutoffs(output: Output) -> str:
    content = output.content
    origin = markup.paragraph(f"From: {content['cutoffs_from']}") if "cutoffs_from" in content else ""
    cutoffs = markup.table({"Kind": kind, **values} for kind, values in content["cutoffs"].items())
    rows = [_picked(row, _REFILTER_SCORES) for row in content["metrics"] or ()]
    overall = markup.table(row for row in rows if row["VAF"] == "all")
    by_fraction = markup.table(row for row in rows if row["VAF"] != "all")
    return origin + cutoffs + overall + markup.folded("By VAF", by_fraction)


def _tumors(output: Output) -> str:
    columns = {
        "Calls": "calls", "Passed": "passed", "Failed by the caller": "failed_by_caller",
        "In the population": "population", "Known": "known", "Near a known": "near_known",
    }  # fmt: skip
    return markup.table(
        {"Sample": name, **_picked(tally, columns), **tally["failed"]}
        for name, tally in output.content["samples"].items()
    )
