"""What the benchmarks of whole calls share."""

import argparse
import contextlib
import io
import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from somacall.cli.main import somacall
from somacall.comparison.labels import Comparison, Rules, compare
from somacall.comparison.metrics import wilson
from somacall.formats.intervals import read_bed
from somacall.formats.reference import Reference
from somacall.scan.counting import count_alleles

DATA = Path(os.environ.get("SOMACALL_TEST_DATA", "../shared/data")).resolve()
GRCH37, GRCH38 = DATA / "reference/GRCh37.20_21.fa.gz", DATA / "reference/GRCh38.partial.fa.gz"
UNSEEN = 16_000_000  # simulations start here on GRCh37 21
PLATFORMS = ("illumina", "hifi", "ont")


def flags(**options: object) -> list[str]:
    """`min_qual=4` as `--min-qual 4`. True is a bare flag, a tuple several values, and a list repeats the flag."""
    words = []
    for name, value in options.items():
        if isinstance(value, list):
            words += [word for each in value for word in flags(**{name: each})]
        elif value is not None and value is not False:
            values = () if value is True else value if isinstance(value, tuple) else (value,)
            words += [f"--{name.replace('_', '-')}", *map(str, values)]
    return words


def run(command: str, **options: object) -> None:
    """A somacall command, in this process."""
    with contextlib.redirect_stdout(io.StringIO()):
        somacall.main([command, *flags(**options)], standalone_mode=False)


def call(outdir: Path, platform: str, **options: object) -> dict:
    """Write outdir/calls.vcf.gz and give the summary."""
    for path in outdir.glob("calls.*"):  # or `call` would keep another sample's result aside
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    run("call", **{"sample": "calls", "platform": platform, "threads": 1, "outdir": outdir} | options)
    return json.loads((outdir / "calls.summary.json").read_text())


def score(
    sample: Path, fasta: Path, vcf: Path | pd.DataFrame | None = None, regions: Path | None = None, **rules: object
) -> Comparison:
    """Calls against the truth of `simulate` or `synthesize`. Truth counts from 3 fragments and 5%."""
    counter = partial(count_alleles, sample / "tumor.bam", fasta, str(rules.pop("assay", "wgs")), 1)
    where = read_bed(regions or sample / "regions.bed")
    return compare(
        sample / "truth.vcf.gz",
        sample / "calls.vcf.gz" if vcf is None else vcf,
        Reference(fasta),
        where,
        Rules(**rules),
        counter,
    )


def tally(comparison: Comparison) -> Counter:
    """Counts by (type, label), to be added up over samples."""
    truth, query = comparison.truth, comparison.query[comparison.query["label"] == "FP"]
    return Counter(zip(truth["type"], truth["label"], strict=True)) + Counter(
        zip(query["type"], query["label"], strict=True)
    )


def f1(counts: Counter, kind: str | None = None) -> str:
    """F1 with a 95% interval, from Wilson's interval of TP / (TP + FP + FN), and the counts."""
    tp, fp, fn = (sum(counts[k, label] for k in ([kind] if kind else ["snv", "indel"])) for label in ("TP", "FP", "FN"))
    n = max(tp + fp + fn, 1)
    value, low, high = (2 * share / (1 + share) for share in (tp / n, *wilson(tp, n)))
    return f"{value:.3f} ({low:.3f}-{high:.3f}); {tp}/{fp}/{fn}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def simulate_and_call(
    folder: Path, platform: str, bases: int, call_options: dict | None = None, **options: object
) -> dict:
    """A sample on GRCh37 21, which no model has seen, called as a pair if it has a normal. Gives the summary."""
    where = {"fasta": GRCH37, "region": f"21:{UNSEEN + 1}-{UNSEEN + bases}"}
    run("simulate", **where, platform=platform, compression=0, outdir=folder, **options)
    evidence = {"germline_resource": folder / "resource.vcf.gz", "assay": options.get("assay")}
    if options.get("normal_depth"):
        evidence["normal"] = folder / "normal.bam"
    inputs = {"tumor": folder / "tumor.bam", "fasta": GRCH37, "intervals": folder / "regions.bed"}
    return call(folder, platform, **inputs, **evidence, **(call_options or {}))


def once(folder: Path, make: Callable[[Path], object]) -> Path:
    """A folder of inputs, made unless a run with `--keep` left it."""
    if not (folder / "made").exists():
        folder.mkdir(parents=True, exist_ok=True)
        make(folder)
        (folder / "made").touch()
    return folder


def sections(*functions: Callable[[Path], None]) -> None:
    """Run those named on the command line, or all, in a scratch folder."""
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help=", ".join(function.__name__ for function in functions))
    parser.add_argument("--keep", type=Path, help="a folder that keeps large inputs between runs")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for function in functions:
            if function.__name__ in chosen.names or not chosen.names:
                print(f"\n{function.__name__}")
                function(chosen.keep or Path(scratch))
