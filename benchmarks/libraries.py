"""Accuracy on the real libraries: false calls in untouched reads, recall of thinned alleles, and known variants.

    python -m benchmarks.libraries --keep /tmp/libraries --threads 2 --folds work/folds
    python -m benchmarks.libraries --keep /tmp/libraries --platform hifi --library 'revio-*' --cached-mutect2

A lone sample's resource is its own germline, model-labelled by counting reads. KEEP/NAME/records.tsv has every judged
record and missed allele, with positions from 1, and KEEP/NAME/LIBRARY/RUN each run's VCF, summary and evidence.
"""

import argparse
import logging
import multiprocessing
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.harness import DATA, PLATFORMS, f1, row
from benchmarks.libraries_runs import RARE, Run, call_mutect2, call_somacall, runs_of, without_models
from somacall.comparison.metrics import wilson
from somacall.formats.intervals import read_bed
from somacall.training.recipe.libraries import Library, read_libraries

LONGEST_REPEAT = 12
QUAL_BANDS = ((3, 10), (10, 20))
COMPARED_RUNS, COMPARED_PEOPLE = ("untouched", "thinned1"), 3  # for Mutect2, which is slow


def assumed_per_mb(summary: dict) -> dict[str, float]:
    """The real unlisted alleles a Mb under RARE that a run's QUAL assumed."""
    rates = summary["calibration"]["mutations_per_mb"]
    return {"snv": rates["snv low"], "indel": rates["indel low"] + rates["repeat indel low"]}


def bundle_for(library: Library, chosen: argparse.Namespace) -> Path | None:
    if chosen.folds and library.trainable:
        return chosen.folds / f"fold{library.fold}" / library.platform
    return chosen.models / library.platform if chosen.models else None


def megabases(library: Library) -> float:
    return read_bed(library.regions).size / 1e6


def score_library(library: Library, chosen: argparse.Namespace) -> tuple[list[Run], list[pd.DataFrame]]:
    """Its runs and their records. True alleles of thinned runs get the `weight` that makes them as rare as assumed."""
    logging.getLogger("somacall").setLevel(logging.ERROR)
    runs, model, tables = runs_of(library, chosen.keep, chosen.seeds), bundle_for(library, chosen), []
    for run in runs:
        records, summary = call_somacall(run, chosen.keep / chosen.name, model)
        records["weight"], true = 1.0, records["label"] == "true"
        if run.name.startswith("thinned"):
            true &= records["true_count"] < RARE * records["true_depth"]
            rates, kinds = assumed_per_mb(summary), records["kind"][true]
            records.loc[true, "weight"] = [rates[kind] * megabases(library) / (kinds == kind).sum() for kind in kinds]
        tables.append(records)
        if chosen.ablation and run.name in COMPARED_RUNS:
            tables += [without_models(run, chosen.keep / chosen.name, model, keep) for keep in ("counts", "screen")]
    return runs, tables


def table(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def grouped(libraries: Sequence[Library]) -> dict[str, list[Library]]:
    """By folder, so that the people of one study share a row."""
    groups: dict[str, list[Library]] = {}
    for library in libraries:
        groups.setdefault(library.group, []).append(library)
    return groups


def of(records: pd.DataFrame, libraries: Sequence[Library]) -> pd.DataFrame:
    return records[records["library"].isin([library.name for library in libraries])]


def false_calls(libraries: Sequence[Library], records: pd.DataFrame) -> None:
    table(f"PASS calls under {RARE} in untouched reads", "Library", "Hard", "kb", "SNVs", "Indels", "Calls", "Per Mb")
    false = records.query("run == 'untouched' and label == 'false' and passed")
    usual = [each for each in libraries if not each.r9 and not each.name.startswith("tenx")]
    totals = {
        "**All**": libraries,
        "**Not hard**": [each for each in libraries if not each.hard],
        "**All, R9 and 10x aside**": usual,
        "**Not hard, R9 and 10x aside**": [each for each in usual if not each.hard],
    }
    for name, members in (grouped(libraries) | totals).items():
        if members:
            kinds, size = of(false, members)["kind"], sum(map(megabases, members))
            hard = "" if name in totals else "yes" if members[0].hard else "no"
            counts = (kinds == "snv").sum(), (kinds == "indel").sum(), len(kinds)
            row(name, hard, f"{1000 * size:.1f}", *counts, f"{len(kinds) / size:.1f}")


def share(found: pd.Series, interval: bool) -> str:
    if not len(found):
        return ""
    low, high = wilson(found.sum(), len(found))
    return f"{found.mean():.3f}{f' ({low:.3f}-{high:.3f})' * interval}; {found.sum()}/{len(found)}"


def recall(libraries: Sequence[Library], records: pd.DataFrame, seeds: int) -> None:
    title = f"Recall of thinned alleles, up to {seeds} seeds (an allele may be drawn in several)"
    table(title, "Library", "SNVs", f"Indels, repeats up to {LONGEST_REPEAT}", "Indels in longer repeats")
    totals = {
        f"**{name}**": [each for each in libraries if each.platform == name and not each.r9] for name in PLATFORMS
    }
    totals["**ont, R9**"] = [each for each in libraries if each.r9]
    for name, members in (grouped(libraries) | totals).items():
        true = of(records, members).query("label == 'true'")
        snv, long = true["kind"] == "snv", true["repeat"] > LONGEST_REPEAT
        if len(true):
            row(name, *(share(true["passed"][rows], name in totals) for rows in (snv, ~snv & ~long, long)))


def compared_runs(runs: Sequence[Run]) -> list[Run]:
    """Of a study with many people, the first few who have an allele to thin."""
    runs = [run for run in runs if run.library.platform == "illumina" and run.name in COMPARED_RUNS]
    thinned = grouped([run.library for run in runs if run.name != "untouched"])
    return [
        run
        for run in runs
        if run.library.name == run.library.group or run.library in thinned.get(run.library.group, [])[:COMPARED_PEOPLE]
    ]


def errors(records: pd.DataFrame) -> tuple[int, int]:
    """Missed alleles, and distinct false calls."""
    missed = records.query("label == 'true' and not passed and repeat <= @LONGEST_REPEAT")
    false = records.query("label == 'false' and passed").drop_duplicates(["library", "chrom", "pos", "ref", "alt"])
    return len(missed), len(false)


def beside_mutect2(runs: Sequence[Run], records: pd.DataFrame) -> None:
    title = "Illumina errors beside Mutect2's, in the untouched reads and one thinned seed"
    table(title, "Library", "Thinned", "somacall (missed + false)", "Mutect2 (missed + false)", "Difference")
    records = records.merge(pd.DataFrame({(run.library.name, run.name) for run in runs}, columns=["library", "run"]))
    libraries = list(dict.fromkeys(run.library for run in runs))
    for name, members in (grouped(libraries) | {"**All**": libraries}).items():
        own = of(records, members)
        ours, theirs = (errors(own[own["caller"] == caller]) for caller in ("somacall", "mutect2"))
        thinned = own.query("caller == 'somacall' and label == 'true' and repeat <= @LONGEST_REPEAT")
        name += f" ({len(members)} people)" * (len(members) > 1 and name != "**All**")
        cells = (f"{missed + false} ({missed} + {false})" for missed, false in (ours, theirs))
        row(name, len(thinned), *cells, f"{sum(ours) - sum(theirs):+}")


def ablation(libraries: Sequence[Library], records: pd.DataFrame) -> None:
    title = "Errors (missed + false) by what QUAL rests on, in the untouched reads and one thinned seed; R9 aside"
    callers = {"counts": "Error model alone", "screen": "With the screen", "somacall": "With networks and forest too"}
    table(title, "Platform", *callers.values())
    records = records[records["run"].isin(COMPARED_RUNS)]
    for name in (*PLATFORMS, "**All**"):
        own = of(records, [each for each in libraries if name in (each.platform, "**All**") and not each.r9])
        counts = (errors(own[own["caller"] == caller]) for caller in callers)
        row(name, *(f"{missed + false} ({missed} + {false})" for missed, false in counts))


def known_variants(records: pd.DataFrame) -> None:
    table("dream1, where both samples have 10x", "Run", "F1; TP/FP/FN")
    for name, own in records.query("run in ('paired', 'alone')").groupby("run", sort=False):
        true, passed = own["label"] == "true", own["passed"]
        counts = {"TP": true & passed, "FP": (own["label"] == "false") & passed, "FN": true & ~passed}
        row(name, f1({("snv", label): int(rows.sum()) for label, rows in counts.items()}, "snv"))
    table("Known variants inside the regions", "Library", "Known", "PASS", "The others")
    for name, own in records.query("run == 'known' and label == 'true'").groupby("library", sort=False):
        others = (f"{each.chrom}:{each.pos} {each.filter}" for each in own[~own["passed"]].itertuples())
        row(name, len(own), own["passed"].sum(), ", ".join(others))


def calibration(records: pd.DataFrame) -> None:
    """Only thinned runs hold true and false records under one assumed rate, and only those under RARE are judged."""
    title = f"Calibration in the thinned runs, under a fraction of {RARE}"
    table(title, "QUAL", "True", "Their weight", "False", "Share false", "QUAL says", "Ratio")
    records = records[records["run"].str.startswith("thinned") & records["filter"].isin(["PASS", "LowQual"])]
    records = records.query("label in ('true', 'false') and fraction < @RARE")
    for low, high in QUAL_BANDS:
        band = records[records["qual"].between(low, high, inclusive="left")]
        true, weight = band["label"] == "true", band["weight"]
        if band.empty or weight.isna().any():
            row(f"{low}-{high}", true.sum(), "no assumed rate" * len(band[:1]), (~true).sum(), "", "", "")
            continue
        seen, said = (~true).sum() / weight.sum(), (weight * 10 ** (-band["qual"] / 10)).sum() / weight.sum()
        shares = f"{seen:.3f}", f"{said:.3f}", f"{seen / said:.2f}"
        row(f"{low}-{high}", true.sum(), f"{weight[true].sum():.1f}", (~true).sum(), *shares)


def each_library(work: Callable[[Library], tuple], libraries: Sequence[Library], threads: int) -> list[tuple]:
    if threads == 1:
        return list(map(work, libraries))
    with ProcessPoolExecutor(threads, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(work, libraries))


def report(libraries: Sequence[Library], chosen: argparse.Namespace) -> None:
    scored = each_library(partial(score_library, chosen=chosen), libraries, chosen.threads)
    runs, tables = ([each for result in scored for each in result[part]] for part in (0, 1))
    if not tables:
        raise SystemExit("No chosen library is a normal or has known variants.")
    theirs = {run: call_mutect2(run, chosen.keep, chosen.cached_mutect2) for run in compared_runs(runs)}
    theirs = {run: records for run, records in theirs.items() if records is not None}
    records = pd.concat([*tables, *theirs.values()], ignore_index=True)
    records.to_csv(chosen.keep / chosen.name / "records.tsv", sep="\t", index=False, float_format="%.6g")
    ours, normals = records[records["caller"] == "somacall"], [each for each in libraries if not each.tumor]
    if normals:
        false_calls(normals, ours)
        recall(normals, ours, chosen.seeds)
    if theirs:
        beside_mutect2(list(theirs), records)
    if len(normals) < len(libraries):
        known_variants(ours)
    if normals:
        calibration(ours)
    if normals and chosen.ablation:
        ablation(normals, records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keep", type=Path, help="a folder that keeps inputs, Mutect2's calls and the results")
    parser.add_argument("--name", default="calls", help="of the results' folder in it")
    parser.add_argument("--threads", type=int, default=1, help="libraries called at once")
    parser.add_argument("--library", nargs="+", default=["*"], help="names, or patterns such as 'hiseq-*'")
    parser.add_argument("--platform", nargs="+", choices=PLATFORMS, default=PLATFORMS)
    parser.add_argument("--seeds", type=int, default=3, help="thinned runs of each library")
    parser.add_argument("--folds", type=Path, help="holds fold0/PLATFORM and fold1/PLATFORM, trained without that fold")
    parser.add_argument("--models", type=Path, help="holds a bundle for each PLATFORM, in place of the shipped ones")
    parser.add_argument("--cached-mutect2", action="store_true", help="compare only where Mutect2's calls are kept")
    parser.add_argument("--ablation", action="store_true", help="also classify without the networks and the forest")
    chosen = parser.parse_args()
    libraries = [
        library
        for library in read_libraries(DATA)
        if library.platform in chosen.platform
        and any(fnmatch(name, pattern) for name in (library.name, library.group) for pattern in chosen.library)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        chosen.keep = (chosen.keep or Path(scratch)).resolve()
        report(libraries, chosen)


if __name__ == "__main__":
    main()
