"""`somacall blindspots fit` and `somacall blindspots predict`."""

from pathlib import Path

import click

from somacall.cli import options
from somacall.cli.compare import MATCH

_track = click.option(
    "--track",
    multiple=True,
    metavar="NAME=FILE",
    callback=options.named_files,
    help="A BED, or UCSC's simpleRepeat, genomicSuperDups or rmsk table.",
)


@click.group("blindspots")
def command() -> None:
    """Model what an assay would miss, from the genomic context of its errors."""


@command.command()
@click.option("--truth", type=options.FILE, required=True, help="VCF of the true variants.")
@click.option(
    "--query",
    multiple=True,
    required=True,
    metavar="[NAME=]VCF",
    callback=options.named_files,
    help="Calls of the same sample. Several are compared as pipelines.",
)
@options.fasta
@click.option("--regions", type=options.FILE, required=True, help="BED of the confident regions.")
@click.option("--match", type=MATCH, default="genotype", help="What must agree; see somacall compare.")
@click.option(
    "--metric", type=click.Choice(["recall", "precision", "jaccard"]), default="recall", help="What to predict."
)
@click.option("--include-filtered", is_flag=True, help="Count the queries' filtered records too.")
@click.option("--truth-sample", help="Whose genotypes to read.  [default: the tumor]")
@click.option("--query-sample", help="The same, for the queries.")
@_track
@options.seed
@options.threads
@options.outdir
def fit(
    truth: Path,
    query: dict[str, Path],
    fasta: Path,
    regions: Path,
    match: str,
    metric: str,
    include_filtered: bool,
    truth_sample: str | None,
    query_sample: str | None,
    track: dict[str, Path],
    seed: int,
    threads: int,
    outdir: Path,
) -> None:
    """Fit a boosting machine to a benchmark's errors. The outdir is the model."""
    from somacall.blindspots import fitting
    from somacall.blindspots.boosting import Boosting
    from somacall.blindspots.context import Context
    from somacall.comparison.labels import Rules
    from somacall.formats.intervals import read_bed
    from somacall.formats.reference import Reference

    rules = Rules(match=match, include_filtered=include_filtered)
    settings = fitting.FitSettings(metric, rules, truth_sample, query_sample, Boosting(threads=threads, seed=seed))
    context = Context.read(Reference(fasta), track)
    confident = read_bed(regions).on(context.reference.lengths, regions)
    metrics = fitting.fit(truth, query, context, confident, settings, outdir)
    for kind in ("snv", "indel"):
        if judged := metrics.get(kind, {}).get("held_out"):
            rates = f"{metric} {judged['predicted']:.4f} predicted, {judged['observed']:.4f} observed"
            counts = f"{metrics[kind]['errors']} errors in {metrics[kind]['variants']}"
            click.echo(f"{kind}: {counts}. Held out: AUROC {judged['auroc']:.3f}, {rates}.")


@command.command()
@click.option("--model", type=options.FOLDER, required=True, help="Folder written by blindspots fit.")
@click.option("--vcf", type=options.FILE, required=True, help="Variants to ask about, such as ClinVar's.")
@options.fasta
@_track
@click.option("--genes", type=options.FILE, help="BED with gene names.  [default: the VCF's annotation]")
@click.option("--pathogenic", is_flag=True, help="Keep only ClinVar's pathogenic and likely pathogenic variants.")
@click.option("--cutoff", type=click.FloatRange(0, 1), default=0.9, help="Below this, a variant is likely missed.")
@options.outdir
def predict(
    model: Path,
    vcf: Path,
    fasta: Path,
    track: dict[str, Path],
    genes: Path | None,
    pathogenic: bool,
    cutoff: float,
    outdir: Path,
) -> None:
    """Predict each variant's chance of detection, and count the low ones by gene."""
    from somacall.blindspots import prediction
    from somacall.blindspots.model import ContextModel
    from somacall.formats.reference import Reference

    fitted = ContextModel.load(model)
    settings = prediction.PredictSettings(cutoff, pathogenic, genes)
    rates = prediction.predict(fitted, fitted.context(Reference(fasta), track), vcf, settings, outdir)[fitted.metric]
    click.echo(f"{rates.count()} predictions; {(rates < cutoff).sum()} have a {fitted.metric} below {cutoff}.")
