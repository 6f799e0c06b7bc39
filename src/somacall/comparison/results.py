"""The files and the table that a comparison leaves."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from somacall.comparison.callsets import Callset
from somacall.comparison.labels import Comparison, Rules, label_filtered
from somacall.comparison.metrics import TYPES, by_type, curve, stratify, summarize
from somacall.formats.contigs import match_names
from somacall.formats.intervals import Intervals
from somacall.formats.outputs import staged, write_json
from somacall.formats.reference import Reference
from somacall.formats.tsv import write_tsv
from somacall.formats.vcf import ALLELE

FORMAT_VERSION = 1
_PLOTS = ("precision_recall.png", "strata.png")
_RATES = ("precision", "recall", "f1")


def write_comparison(
    outdir: Path,
    comparison: Comparison,
    truth: Callset,
    query: Callset,
    rules: Rules,
    beds: Mapping[str, Intervals],
    reference: Reference | None,
    plots: bool = True,
) -> dict[str, Any]:
    """Write the summary, the curves, the strata, the labels and the plots; return the summary."""
    contigs = {*comparison.truth["chrom"].unique(), *comparison.query["chrom"].unique()}
    for name, bed in beds.items():
        if not match_names(contigs, bed.spans):
            logging.getLogger(__name__).warning("--stratify %s: none of its contigs has a variant.", name)
    left_out = {"truth": _left_out(comparison.truth), "query": _left_out(comparison.query)}

    def query_labels() -> Iterator[pd.DataFrame]:
        """In the VCF's order. The alleles that were set aside are counted on the way."""
        held = _labels(comparison.query, query.alleles)
        for alleles in filter(len, query.set_aside):
            rows = label_filtered(alleles, reference, rules)
            left_out["query"] += _left_out(rows)
            before = held.index.searchsorted(rows.index[-1])
            yield pd.concat([held.iloc[:before], _labels(rows, alleles)]).sort_index(kind="stable")
            held = held.iloc[before:]
        yield held

    summary = {
        "format": FORMAT_VERSION,
        "truth": Path(truth.source).name,
        "query": Path(query.source).name,
        "score": query.score_name,
        "rules": asdict(rules),
        **summarize(comparison),
        "left_out": left_out,
        "strata": stratify(comparison, beds),
    }
    curves = pd.concat([curve(true, called).assign(type=kind) for kind, true, called in by_type(comparison)])
    strata = _flat([*({"by": "type", "stratum": kind, "type": kind, **summary[kind]} for kind in TYPES),
                    *summary["strata"]])  # fmt: skip
    with staged(outdir, replaces=() if plots else _PLOTS) as stage:
        write_tsv(stage / "truth_labels.tsv", _labels(comparison.truth, truth.alleles))
        write_tsv(stage / "query_labels.tsv", query_labels())
        write_json(stage / "summary.json", summary)
        write_tsv(stage / "precision_recall.tsv", curves[["type", *curves.columns[:-1]]], "%.8g")
        write_tsv(stage / "strata.tsv", strata)
        if plots:
            from somacall.comparison.plots import plot_curves, plot_strata

            plot_curves(curves, summary, stage / _PLOTS[0])
            plot_strata(strata, stage / _PLOTS[1])
    return summary


def summary_text(summary: Mapping[str, Any]) -> str:
    rates = (*_RATES, "auprc")
    lines = ["type  " + "".join(f"{name:>10}" for name in ("tp", "fp", "fn", *rates))]
    for kind in TYPES:
        row = summary[kind]
        cells = [row["tp"], row["fp"], row["fn"], *("-" if row[n] is None else f"{row[n]:.4f}" for n in rates)]
        lines.append(f"{kind:6}" + "".join(f"{cell:>10}" for cell in cells))
    return "\n".join(lines)


def _left_out(rows: pd.DataFrame) -> Counter[str]:
    rows = rows[rows["label"].isin(["IGN", "OUT"])]
    return Counter(rows["note"].where(rows["label"] == "IGN", "outside the regions").value_counts().to_dict())


def _flat(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)[["by", "stratum", "type", "tp", "fp", "fn", "tp_query"]]
    for rate in _RATES:
        values = [[row[rate], *(row[f"{rate}_ci"] or (None, None))] for row in rows]
        table[[rate, f"{rate}_low", f"{rate}_high"]] = pd.DataFrame(values, dtype=float)
    return table


def _labels(rows: pd.DataFrame, alleles: pd.DataFrame) -> pd.DataFrame:
    """Each allele as its VCF writes it, and beside it as it was compared, where that differs."""
    order, written = rows.index, alleles.loc[rows.index].reset_index(drop=True)
    rows = rows.reset_index(drop=True)
    moved = rows[(rows[["pos", "ref", "alt"]] != written[["pos", "ref", "alt"]]).any(axis=1)]
    compared = (moved["pos"] + 1).astype("str") + ":" + moved["ref"] + ">" + moved["alt"]
    table = written[ALLELE].assign(pos=written["pos"] + 1)
    table = table.join(rows[["label", "type", "score", "fraction", "note"]])
    return table.assign(counted=rows["counted"].astype(int), compared_as=compared).set_axis(order)
