"""One validation, from a sample without a tumor to its files."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from somacall.classify.origin import require_resource
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.errors import InputError
from somacall.formats.outputs import staged, write_json
from somacall.formats.tsv import write_tsv
from somacall.formats.vcf import ALLELE
from somacall.models.bundle import load_bundle
from somacall.processes import in_processes
from somacall.scan.plan import Plan, make_plan
from somacall.scan.settings import ScanSettings, each_file
from somacall.simulation.genome import without_gaps
from somacall.validation import figures
from somacall.validation.calling import Caller, Untouched
from somacall.validation.settings import LOW_VAFS, USUAL_VAFS, Series
from somacall.validation.spike_ins import TYPES, draw_spike_ins

FORMAT_VERSION = 1
_SIDE_BY_SIDE_BYTES = 8_000_000_000  # of spiked copies at once; larger samples are called in turn, on all cores
_OF_SUMMARY = (
    "sample", "normal", "version", "model", "settings", "files", "checksums", "depth", "normal_depth", "target_bases",
    "callable_bases", "qc",
)  # fmt: skip


def _fitted_rate(summary: dict[str, Any]) -> float:
    return sum(summary["calibration"]["mutations_per_mb"].values())


def _dilute(caller: Caller, by_seed: list[pd.DataFrame], series: Series, threads: int) -> tuple[pd.DataFrame, float]:
    """Every spike-in at every VAF with its outcome, and the median mutation rate that the calls fitted."""
    vafs = series.vafs or (LOW_VAFS if caller.plan.rule.min_fraction < USUAL_VAFS[0] else USUAL_VAFS)
    samples = list(product(sorted(set(vafs)), by_seed))
    seeds = np.random.default_rng(series.seed).integers(1 << 31, size=len(samples)).tolist()
    side_by_side = len(samples) >= threads and threads * caller.plan.samples[0].size <= _SIDE_BY_SIDE_BYTES

    def call(number: int) -> tuple[pd.DataFrame, float]:
        vaf, variants = samples[number]
        summary, outcomes = caller.spiked(variants, vaf, seeds[number], 1 if side_by_side else threads)
        return outcomes, _fitted_rate(summary)

    step = f"Calling {len(samples):,} spiked samples"
    tables, rates = zip(*in_processes(call, len(samples), threads if side_by_side else 1, step), strict=True)
    return pd.concat(tables, ignore_index=True), float(np.median(rates))


def _figures(untouched: Untouched, spike_ins: pd.DataFrame, germline: int) -> dict[str, Any]:
    levels, calls = figures.sensitivity(spike_ins), len(untouched.calls)
    counts = {"all": calls, "may_be_germline": germline, "other": calls - germline}
    return {
        "sensitivity": levels,
        "limit_of_detection": {
            kind: figures.detection_limit([r for r in levels if r["type"] == kind]) for kind in TYPES
        },
        "false_calls": {name: figures.per_mb(n, untouched.summary["callable_bases"]) for name, n in counts.items()},
    }


def _write(folder: Path, result: dict[str, Any], spike_ins: pd.DataFrame, false_calls: pd.DataFrame) -> None:
    name, levels = result["sample"], pd.DataFrame(result["sensitivity"])
    write_json(folder / f"{name}.validation.json", result)
    levels[["low", "high"]] = levels["interval"].tolist()
    write_tsv(folder / f"{name}.sensitivity.tsv", levels.drop(columns=["interval", "missed"]), "%.4g")
    spike_ins = spike_ins[[*ALLELE, "type", "vaf", "seed", "alt_count", "depth", "qual", "outcome"]]
    for suffix, table in {"spike_ins": spike_ins, "false_calls": false_calls}.items():
        write_tsv(folder / f"{name}.{suffix}.tsv", table.assign(pos=table["pos"] + 1))


def _plan(reading: ScanSettings, deciding: ClassifySettings) -> Plan:
    require_resource(deciding, each_file(reading.tumor)[0], bool(reading.normal), bool(reading.germline_resource))
    plan = make_plan(reading)
    if plan.assay != "wgs" and not (reading.intervals or reading.region):
        cause = f"its assay is {plan.assay}, and spike-ins all over the genome would mostly miss its reads"
        raise InputError(plan.samples[0].path, cause, "Give the assay's targets with --intervals")
    return plan


def validate(
    reading: ScanSettings, deciding: ClassifySettings, model: Path | None, series: Series, outdir: Path, threads: int
) -> dict[str, Any]:
    """Write the results, and give what ID.validation.json holds. The reads' `tumor` is one file, and has no tumor."""
    plan = _plan(reading, deciding)
    bundle, panels = load_bundle(model, plan.platform), Panels(deciding, plan.reference, plan.targets)
    targets = without_gaps(plan.targets, plan.reference)
    with staged(outdir) as stage:
        caller = Caller(plan, bundle, panels, deciding, stage)
        untouched = caller.untouched(threads)
        if not untouched.summary["callable_bases"]:
            raise InputError(plan.samples[0].path, "no targeted base is callable", "Check --intervals and --region")
        by_seed = draw_spike_ins(series, plan.reference, targets, untouched.own)
        spike_ins, fitted = _dilute(caller, by_seed, series, threads)
        germline = figures.may_be_germline(untouched.calls, paired=bool(reading.normal))
        result = {
            "format": FORMAT_VERSION,
            **{key: untouched.summary[key] for key in _OF_SUMMARY},
            "series": {"seed": series.seed, "seeds": len(by_seed), "bases": targets.size},
            "mutations_per_mb": {
                "spiked": round(1e6 * float(np.mean(list(map(len, by_seed)))) / targets.size, 1),
                "fitted_untouched": round(_fitted_rate(untouched.summary), 1),
                "fitted_spiked": round(fitted, 1),
            },
            **_figures(untouched, spike_ins, int(germline.sum())),
        }
        _write(stage, result, spike_ins, untouched.calls.assign(may_be_germline=np.where(germline, "yes", "no")))
    return result
