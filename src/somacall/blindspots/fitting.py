"""`blindspots fit`: label the variants, fit SNVs and indels apart on their context, and judge the fits."""

import logging
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.blindspots.boosting import Boosting, bin_edges, boost
from somacall.blindspots.context import READ_FEATURES, Context
from somacall.blindspots.held_out import evaluate
from somacall.blindspots.model import FORMAT_VERSION, PIPELINE, ContextModel, Machine, bin_numbers
from somacall.blindspots.plots import plot_held_out, plot_terms
from somacall.comparison.callsets import Callset
from somacall.comparison.labels import Rules, compare
from somacall.errors import InputError
from somacall.formats.intervals import Intervals
from somacall.formats.kinds import kinds_of
from somacall.formats.outputs import staged, write_json
from somacall.formats.vcf import ALLELE

MIN_ERRORS = 20  # of each outcome, to fit more than an overall rate
_BLOCK = 1000  # neighbours fail together, so they are held out together; so is one variant in every query
_HELD_OUT = 5  # one block in five
_PLENTY = 250_000  # with fewer variants the held-out ones are worth a second fit, once the first is judged
_PLOTS = [f"{kind}.{name}.png" for kind in ("snv", "indel") for name in ("terms", "held_out")]


@dataclass(frozen=True)
class FitSettings:
    metric: str = "recall"  # or "precision", or "jaccard"
    rules: Rules = field(default_factory=lambda: Rules(match="genotype"))
    truth_sample: str | None = None
    query_sample: str | None = None
    boosting: Boosting = field(default_factory=Boosting)


def fit(
    truth: Path, queries: Mapping[str, Path], context: Context, regions: Intervals, settings: FitSettings, outdir: Path
) -> dict[str, Any]:
    """Write the model, its metrics and its plots; return the metrics."""
    examples = _examples(truth, queries, context, regions, settings)
    kinds = {kind: rows for kind, rows in kinds_of(examples).items() if rows.any()}
    counts = {kind: np.bincount(examples["success"][rows], minlength=2) for kind, rows in kinds.items()}
    if all(count.min() < MIN_ERRORS for count in counts.values()):
        found = "; ".join(f"{kind}: {wrong} errors, {right} right" for kind, (wrong, right) in counts.items())
        cause = f"too few errors to fit ({found or 'no variants'}); a model needs {MIN_ERRORS} of each"
        raise InputError(next(iter(queries.values())), cause, "Give wider regions or more calls")
    machines: dict[str, Machine] = {}
    metrics: dict[str, Any] = {"format": FORMAT_VERSION, "metric": settings.metric, "pipelines": [*queries]}
    with staged(outdir, replaces=_PLOTS) as stage:
        for kind, rows in kinds.items():
            wrong, right = counts[kind].tolist()
            metrics[kind] = {"variants": wrong + right, "errors": wrong, "held_out": None, "importance": {}}
            if min(wrong, right) < MIN_ERRORS:
                logging.getLogger(__name__).warning(
                    "%s: %d errors and %d right are too few to fit; each gets the overall rate.", kind, wrong, right
                )
                machines[kind] = Machine(float(np.log((right + 0.5) / (wrong + 0.5))), {}, [])
                continue
            machines[kind], account = _fit_kind(examples[rows], context, settings.boosting)
            metrics[kind] |= account
            plot_terms(machines[kind], account["importance"], [*queries], stage / f"{kind}.terms.png")
            if account["held_out"]:
                plot_held_out(account["held_out"], settings.metric, stage / f"{kind}.held_out.png")
        tracks = {name: track.kind for name, track in context.tracks.items()}
        assembly = context.reference.assembly
        ContextModel(settings.metric, settings.rules.match, assembly, [*queries], tracks, machines).save(stage)
        write_json(stage / "metrics.json", metrics)
    return metrics


def _examples(
    truth: Path, queries: Mapping[str, Path], context: Context, regions: Intervals, settings: FitSettings
) -> pd.DataFrame:
    """Recall asks which truth was found, precision which calls are true, and the Jaccard index both."""
    true = Callset.read(truth, settings.truth_sample)
    parts = []
    for number, path in enumerate(queries.values()):
        compared = compare(true, Callset.read(path, settings.query_sample), context.reference, regions, settings.rules)
        sides = {
            "recall": [(compared.truth, ["TP", "FN"])],
            "precision": [(compared.query, ["TP", "FP"])],
            "jaccard": [(compared.truth, ["TP", "FN"]), (compared.query, ["FP"])],
        }[settings.metric]
        for rows, labels in sides:
            wanted = rows["label"].isin(labels) & rows["chrom"].isin(context.reference.lengths)
            # Across two files, depth and fraction would tell which file a row is from, and so its label.
            reads = [name for name in READ_FEATURES if len(sides) == 1 and rows[name].notna().any()]
            rows = rows[[*ALLELE, *reads]].assign(success=rows["label"] == "TP", pipeline=np.uint8(number))
            parts.append(rows[wanted])
        del compared, sides, rows  # a genome's tables are large
    return pd.concat(parts, ignore_index=True)


def _fit_kind(examples: pd.DataFrame, context: Context, settings: Boosting) -> tuple[Machine, dict[str, Any]]:
    features = context.features(examples) | {PIPELINE: examples[PIPELINE].to_numpy(np.float32)}
    edges = {name: found for name, values in features.items() if len(found := bin_edges(name, values))}
    bins = {name: bin_numbers(features[name], found) for name, found in edges.items()}
    del features
    success = examples["success"].to_numpy()
    rank = _random_ranks(examples, settings.seed) % (_HELD_OUT * settings.bags)
    train, test = rank % _HELD_OUT > 0, rank % _HELD_OUT == 0
    if np.bincount(success[train], minlength=2).min() < MIN_ERRORS // 4 or not edges:
        raise InputError("--regions", "too few errors to fit: they all lie in one place", "Give wider regions")
    machine = boost({n: b[train] for n, b in bins.items()}, edges, success[train], rank[train] // _HELD_OUT, settings)
    held_out = evaluate(machine.probability({n: b[test] for n, b in bins.items()}), success[test])
    if len(success) < _PLENTY:
        machine = boost(bins, edges, success, rank // _HELD_OUT, settings)
    some = {name: column[:: len(column) // 200_000 + 1] for name, column in bins.items()}
    importance = {name: float(np.abs(share).mean()) for name, share in machine.shares(some).items()}
    return machine, {"held_out": held_out, "importance": dict(sorted(importance.items(), key=lambda item: -item[1]))}


def _random_ranks(examples: pd.DataFrame, seed: int) -> NDArray[np.int64]:
    """A random number for each block of the genome."""
    codes, contigs = examples["chrom"].factorize()
    salts = np.array([zlib.crc32(f"{seed}:{contig}".encode()) << 30 for contig in contigs])
    return (pd.util.hash_array(salts[codes] + examples["pos"].to_numpy() // _BLOCK) >> 1).astype(np.int64)
