"""`refilter apply`: every VCF of a cohort written back with filters, and a summary."""

import tempfile
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from somacall.errors import InputError
from somacall.formats.outputs import staged, write_json
from somacall.formats.tsv import write_tsv
from somacall.processes import in_processes
from somacall.refilter.calls import CALL
from somacall.refilter.cohort import Cohort, Inputs, file_name
from somacall.refilter.cutoffs import DISTANCE, STATISTICS, Cutoffs
from somacall.refilter.metrics import Counts, compare_methods, evaluated, metric_rows
from somacall.refilter.records import write_refiltered

METRICS_FILE = "refilter_metrics.tsv"


def _tally(calls: np.ndarray, cutoffs: Cutoffs, first: int, samples: int) -> dict[tuple[str, ...], Counts]:
    """Counts for each of a file's tumors, under their paths in the summary."""
    failed, distance = np.where(calls["population"], 0, cutoffs.failures(calls)), calls[DISTANCE.name]
    marks: dict[tuple[str, ...], np.ndarray] = {
        ("calls",): np.ones(len(calls), bool),
        ("passed",): calls["caller_passed"] & ~calls["population"] & (failed == 0),
        ("failed_by_caller",): ~calls["caller_passed"],
        ("population",): calls["population"],
        ("known",): distance == 0,
        ("near_known",): cutoffs.near_known(calls),
        **{("failed", s.name): failed >> bit & 1 == 1 for bit, s in enumerate(STATISTICS)},
        **{("missing", s.name): np.isnan(calls[s.name]) for s in STATISTICS if s is not DISTANCE},
        ("missing", "strand_counts"): np.isnan(calls["skew"]).all(axis=1),
    }
    tumor = calls["sample"] - first
    return {key: np.bincount(tumor[mark], minlength=samples) for key, mark in marks.items()}


def _nested(counts: dict[tuple[str, ...], Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, count in counts.items():
        (nested.setdefault(key[0], {}) if len(key) > 1 else nested)[key[-1]] = int(count)
    return nested


def _refuse_overwriting(cohort: Cohort, inputs: Inputs, outdir: Path) -> None:
    given = {path.resolve() for path in (*inputs.vcfs, inputs.known, inputs.truth, inputs.germline_resource) if path}
    for source in cohort.sources:
        if (output := outdir.resolve() / file_name(source)) in given:
            raise InputError(output, "this input would be replaced by an output", "Choose another --outdir")


def apply(inputs: Inputs, outdir: Path, cutoffs: Cutoffs, threads: int = 1) -> dict[str, Any]:
    """Write a VCF for each input, the summary, and with a truth list the metrics. Returns the summary."""
    with tempfile.TemporaryDirectory(prefix="somacall-") as scratch:
        cohort = Cohort(inputs, Path(scratch), threads)
        _refuse_overwriting(cohort, inputs, outdir)
        with staged(outdir, replaces=[METRICS_FILE]) as stage:

            def rewrite(number: int) -> tuple[dict[tuple[str, ...], Counts], Counts]:
                source, tally, counts = cohort.sources[number], dict[tuple[str, ...], Counts](), []
                write_refiltered(stage / file_name(source), source.header, partial(cohort.calls, number), cutoffs)
                for calls in chain([np.empty(0, CALL)], cohort.calls(number)):
                    labels = cohort.truth.label(calls) if cohort.truth else np.full(len(calls), -1, np.int8)
                    rows, found = evaluated(calls, labels), _tally(calls, cutoffs, source.first, len(source.samples))
                    tally = {key: tally.get(key, 0) + count for key, count in found.items()}
                    counts.append(compare_methods(calls[rows], labels[rows] == 1, cutoffs))
                return tally, np.sum(counts, axis=0)

            tallies, counts = zip(*in_processes(rewrite, len(cohort.sources), threads, "Writing the VCFs"), strict=True)
            summary = _summary(cohort, cutoffs, tallies, np.sum(counts, axis=0))
            write_json(stage / "refilter_summary.json", summary)
            if summary["metrics"]:
                write_tsv(stage / METRICS_FILE, pd.DataFrame(summary["metrics"]))
    return summary


def _summary(
    cohort: Cohort, cutoffs: Cutoffs, tallies: tuple[dict[tuple[str, ...], Counts], ...], counts: Counts
) -> dict[str, Any]:
    total = _nested({key: sum(tally[key].sum() for tally in tallies) for key in tallies[0]})
    samples = {
        name: {"vcf": file_name(source), **_nested({key: count[tumor] for key, count in tally.items()})}
        for source, tally in zip(cohort.sources, tallies, strict=True)
        for tumor, name in enumerate(source.samples)
    }
    return {
        "cutoffs_from": cutoffs.origin,
        "cutoffs": cutoffs.values,
        "fail_near_known": cutoffs.fail_near_known,
        "known_mutations": cohort.known_mutations,
        "missing": total.pop("missing"),
        "total": total,
        "metrics": metric_rows(counts) if cohort.truth else None,
        "samples": samples,
    }
