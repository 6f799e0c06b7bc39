from pathlib import Path
from typing import Any

import click

from somacall.cli import options, stages
from somacall.scan.settings import ScanSettings, each_file

_SHARE = click.FloatRange(0, 1, min_open=True)


@click.command()
@stages.reading
@click.option("--truth", type=options.FILE, required=True, help="VCF of the somatic variants.")
@click.option("--germline", type=options.FILE, multiple=True, help="VCF of the person's germline variants.")
@click.option("--confident", type=options.FILE, help="BED of where the truth is complete.")
@click.option(
    "--hard-negatives", type=options.FILE, help="VCF of artifacts that are all kept, at ten times the weight."
)
@click.option("--keep-artifacts", type=_SHARE, default=1.0, help="Share of the other artifacts to write.")
@click.option("--keep-germline", type=_SHARE, default=0.25, help="Share of the germline examples to write.")
@click.option("--cancer-type", default="unknown", help="For `train --cap-per-type`.")
@click.option("--credit", default="", help="Where the reads come from, for the model's card.")
@click.option("--images", type=click.Choice(["compact", "paper"]), default="compact", help="Size of the read images.")
@stages.shard
@options.threads
@options.outdir
def command(
    truth: Path, germline: tuple[Path, ...], confident: Path | None, hard_negatives: Path | None, keep_artifacts: float,
    keep_germline: float, cancer_type: str, credit: str, images: str, threads: int, outdir: Path, **given: Any,
) -> None:  # fmt: skip
    """Write training examples, labelled somatic, germline or artifact, for `train`."""
    from somacall.errors import InputError
    from somacall.evidence.encoding import PAPER_IMAGES, ImageShapes
    from somacall.formats.outputs import staged
    from somacall.scan.plan import make_plan
    from somacall.training.tensorize import Labels, Share, tensorize

    settings = options.settings_from(ScanSettings, given)
    tumor = each_file(settings.tumor)[0]
    if not (germline or settings.germline_resource or settings.normal):
        cause = "its germline variants would be labelled artifacts"
        raise InputError(tumor, cause, "Give --germline, --germline-resource or --normal")
    labels = Labels(
        truth, germline, confident, hard_negatives, cancer_type, credit, germline_share=Share(keep_germline),
        artifact_share=Share(keep_artifacts), image_shapes=PAPER_IMAGES if images == "paper" else ImageShapes(),
    )  # fmt: skip
    with staged(outdir) as stage:
        counts = tensorize(make_plan(settings), labels, stage, threads)
        if not any(counts.values()):
            raise InputError(tumor, "no candidate lies in the confident regions", "Check the regions")
    click.echo(f"{outdir}: " + ", ".join(f"{count} {name}" for name, count in counts.items()))
