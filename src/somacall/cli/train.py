"""`somacall train`."""

import atexit
import gc
import logging
from pathlib import Path
from typing import Any

import click

from somacall.cli import options
from somacall.models.sizes import SIZES
from somacall.training.settings import TrainingSettings

_DEFAULT = TrainingSettings()
_POSITIVE = click.FloatRange(min=0, min_open=True)


@click.command()
@click.option(
    "--examples",
    type=options.FOLDER,
    multiple=True,
    required=True,
    help="A folder from `somacall tensorize`, or a parent of several. Repeatable.",
)
@click.option(
    "--fine-tune",
    metavar="BUNDLE",
    help="Start from this bundle's networks: a folder, or ont, hifi or illumina for a shipped one.",
)
@click.option("--name", default=_DEFAULT.name, help="The bundle's name, which VCF headers will show.")
@click.option("--size", type=click.Choice(list(SIZES)), default=_DEFAULT.size, help="Of new networks.")
@click.option("--steps", type=click.IntRange(min=10), default=_DEFAULT.steps, help="At most; a third on images.")
@click.option("--epochs", type=click.IntRange(min=1), default=_DEFAULT.epochs, help="At most; a third on images.")
@click.option("--max-seconds", type=_POSITIVE, help="At most; a third on images. The result then varies by run.")
@click.option("--batch-size", type=click.IntRange(min=16), default=_DEFAULT.batch_size, help="A quarter for images.")
@click.option("--learning-rate", type=_POSITIVE, default=_DEFAULT.learning_rate, help="A fifth to fine-tune.")
@click.option(
    "--validation-share",
    type=click.FloatRange(0.01, 0.9),
    default=_DEFAULT.validation_share,
    help="Of the examples: kept from the networks, to fit the priors and the forest.",
)
@click.option("--hold-out", metavar="CONTIG", multiple=True, help="Only measure on this contig. Repeatable.")
@click.option("--cap-per-type", type=click.IntRange(min=1), help="Most SNVs, and indels, of one cancer type.")
@click.option(
    "--screen-loss",
    type=click.FloatRange(0, 0.5),
    default=_DEFAULT.screen_loss,
    help="Share of real alleles that may skip the networks as plain errors.",
)
@click.option("--trees", type=click.IntRange(min=10), default=_DEFAULT.trees, help="In the final forest.")
@click.option("--min-qual", type=click.FloatRange(0, 60), help="The bundle's default threshold for LowQual.")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="cuda fails without a GPU.")
@options.seed
@options.threads
@options.outdir
def command(examples: tuple[Path, ...], fine_tune: str | None, outdir: Path, **settings: Any) -> None:
    """Fit a model bundle to examples, or fine-tune one. The outdir is the bundle.

    If it is stopped, run the same command again to resume.
    """
    from somacall.models.bundle import SHIPPED
    from somacall.training.fitting import train_bundle

    # `main` skips the last garbage collection. Triton, which torch loads, would list its objects as leaked.
    atexit.unregister(gc.freeze)
    base = Path(fine_tune) if fine_tune else None
    if base and not base.exists() and fine_tune in options.PLATFORM.choices:
        base = SHIPPED / base
    progress, handler = logging.getLogger("somacall.training"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%X"))
    progress.handlers, progress.propagate, progress.level = [handler], False, logging.INFO
    bundle = train_bundle(examples, outdir, TrainingSettings(**settings), base)
    click.echo(f"Wrote the {bundle.platform} bundle {bundle.name} ({bundle.checksum}) to {outdir}")
