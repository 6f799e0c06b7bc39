"""`somacall forest`."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

import click

from somacall.cli import options


@click.command()
@click.option("--evidence", type=options.FOLDER, multiple=True, required=True, help="A sample's scan. Repeatable.")
@click.option("--truth", type=options.FILE, multiple=True, required=True, help="VCF of true calls, per --evidence.")
@click.option(
    "--artifacts",
    type=options.FILE,
    multiple=True,
    help="VCF of false calls, per --evidence. Without it, what the truth lacks is false unless it may be germline.",
)
@click.option("--fasta", type=options.FILE, help="Reference: left-aligns the truth and checks its assembly.")
@click.option(
    "--regions",
    type=options.FILE,
    multiple=True,
    help="BED of where the truth is complete: one, or one per --evidence.",
)
@click.option("--model", type=options.FOLDER, help="The bundle that scanned the evidence, if not a shipped one.")
@click.option("--name", default="custom-forest", help="The new bundle's name, which VCF headers will show.")
@click.option("--fractions", type=click.FloatRange(0, 1), nargs=2, default=(0, 1), help="Train on these VAFs only.")
@click.option("--trees", type=click.IntRange(min=10), default=300, help="In each forest.")
@click.option("--folds", type=click.IntRange(min=2), default=10, help="Of the cross-validation.")
@click.option("--group-by", type=click.Choice(["region", "sample"]), default="region", help="What no fold splits.")
@click.option("--min-gain", type=click.FloatRange(0, 1), default=0.001, help="Bits that a feature needs to be used.")
@click.option(
    "--miss-cost", type=click.FloatRange(0.001, 1000), default=1.0, help="What a lost variant costs, in false calls."
)
@options.seed
@options.threads
@options.outdir
def command(
    evidence: tuple[Path, ...],
    truth: tuple[Path, ...],
    artifacts: tuple[Path, ...],
    regions: tuple[Path, ...],
    model: Path | None,
    name: str,
    outdir: Path,
    **more: Any,
) -> None:
    """Fit a bundle's random forest to validated calls. The outdir is the new bundle.

    Evidence from the old bundle can be classified with the new one, with no second scan.
    """
    if len(truth) != len(evidence) or len(artifacts) not in (0, len(evidence)):
        raise click.UsageError("give one --truth, and one --artifacts if any, for each --evidence, in the same order")
    if len(regions) not in (0, 1, len(evidence)):
        raise click.UsageError("give --regions once, or once for each --evidence")
    if more["fractions"][0] >= more["fractions"][1]:
        raise click.UsageError("--fractions takes the lower bound first")
    from somacall.models.forests import ForestSettings
    from somacall.training.validated import ValidatedSample, Validation, refit_forest

    regions *= len(evidence) if len(regions) == 1 else 1
    samples = [ValidatedSample(*files) for files in zip_longest(evidence, truth, artifacts, regions)]
    validation = Validation(samples, **{key: more.pop(key) for key in ("fasta", "fractions", "group_by")})
    bundle = refit_forest(validation, model, outdir, name, ForestSettings(**more))
    for kind in bundle.card["forest_training"]["kinds"]:
        found = bundle.card["metrics"][kind]["forest"]
        forest, networks = (found["cross_validated"][score] for score in ("final", "pileup"))
        click.echo(
            f"{kind}: {forest['positive']} real of {forest['examples']}; cross-validated F1 {forest['f1']:.3f} "
            f"(networks alone {networks['f1']:.3f}), kappa {forest['kappa']:.3f}; "
            f"out-of-bag error {found['out_of_bag_error']:.4f}"
        )
    click.echo(f"Wrote the {bundle.platform} bundle {bundle.name} ({bundle.checksum}) to {outdir}")
