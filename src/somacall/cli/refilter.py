"""`somacall refilter`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from somacall.cli import options

_COUNT = click.IntRange(min=1)


@click.group("refilter")
def command() -> None:
    """Filter a cohort's existing tumor-only calls, by the method of GATKcan."""


_cohort_options = options.together(
    click.option(
        "--vcf",
        "vcfs",
        type=options.FILE,
        multiple=True,
        required=True,
        help="A tumor's calls, or a joint VCF. Give it once for each.",
    ),
    click.option("--known", type=options.FILE, required=True, help="MAF or VCF of known mutations."),
    click.option("--germline-resource", type=options.FILE, help="VCF of population variants, removed first."),
    click.option("--fasta", type=options.FILE, help="Reference: left-aligns indels and checks assemblies."),
    click.option("--fail-near-known", is_flag=True, help="Fail calls near a known mutation, as the paper does."),
    options.threads,
    options.outdir,
)


def _echo_metrics(rows: list[dict[str, Any]]) -> None:
    measures = ("tpr", "cfpr", "precision", "mcc")
    click.echo(f"{'':26}" + "".join(f"{name:>10}" for name in ("TPR", "cFPR", "precision", "MCC")))
    for row in rows:
        if row["kind"] == row["allele_fraction"] == "all":
            cells = ("-" if row[name] is None else f"{row[name]:.3f}" for name in measures)
            click.echo(f"{row['method']:26}" + "".join(f"{cell:>10}" for cell in cells))


@command.command()
@_cohort_options
@click.option("--truth", type=options.FILE, required=True, help="MAF of these tumors' true mutations.")
@click.option("--particles", type=_COUNT, default=4000, help="Size of the swarm.")
@click.option("--generations", type=_COUNT, default=500, help="Steps of each search.")
@click.option("--folds", type=click.IntRange(min=2), default=10, help="Groups of tumors held out in turn.")
@click.option("--repeats", type=click.IntRange(min=0), default=10, help="Further searches, to show stability.")
@options.seed
def train(
    vcfs: tuple[Path, ...],
    known: Path,
    truth: Path,
    germline_resource: Path | None,
    fasta: Path | None,
    threads: int,
    outdir: Path,
    **settings: Any,
) -> None:
    """Search for the cut-offs that best keep true calls and fail false ones, and write thresholds.json."""
    from somacall.refilter import training
    from somacall.refilter.cohort import Inputs

    inputs = Inputs(vcfs, known, truth, germline_resource, fasta)
    report = training.train(inputs, outdir, training.SwarmSettings(**settings), threads)
    for kind, values in report["cutoffs"].items():
        origin = f"alpha {report[kind]['alpha']}" if report[kind]["trained"] else "not trained"
        click.echo(f"{kind} ({origin}): " + ", ".join(f"{name} {value:g}" for name, value in values.items()))
    click.echo(f"Cross-validated over {len(report['tumors'])} tumors:")
    _echo_metrics(report["metrics"])


@command.command()
@_cohort_options
@click.option("--thresholds", type=options.FILE, help="From refilter train.  [default: GATK's hard filters]")
@click.option("--truth", type=options.FILE, help="MAF of these tumors' true mutations, to measure the result.")
def apply(thresholds: Path | None, fail_near_known: bool, threads: int, outdir: Path, **files: Any) -> None:
    """Write each VCF again with every record and field, and with named filters added.

    Give the whole cohort at once: the strand test compares a variant across its tumors.
    """
    from somacall.refilter.apply import apply as apply_cutoffs
    from somacall.refilter.cohort import Inputs
    from somacall.refilter.cutoffs import GATK, read_thresholds

    cutoffs = read_thresholds(thresholds) if thresholds else GATK
    if not thresholds:
        click.echo(
            f"No --thresholds given: using {GATK.origin}, and no cut-off for the cohort's strand test.", err=True
        )
    cutoffs = replace(cutoffs, fail_near_known=cutoffs.fail_near_known or fail_near_known)
    summary = apply_cutoffs(Inputs(**files), outdir, cutoffs, threads)
    total = summary["total"]
    click.echo(f"{total['passed']} of {total['calls']} calls in {len(summary['samples'])} tumors pass.")
    if summary["metrics"]:
        _echo_metrics(summary["metrics"])
