"""`somacall validate`."""

from pathlib import Path
from typing import Any

import click

from somacall.classify.settings import ClassifySettings
from somacall.cli import options, stages
from somacall.scan.settings import ScanSettings
from somacall.validation.settings import Series

_COUNT = click.IntRange(min=1)
# Of the options of `call`, --reads replaces the first two, and the rest change no call of a spike-in.
_LEFT_OUT = ("tumor", "tumor_index", "genotype", "genotype_only", "annotation", "transcripts", "context_model", "track")


@click.command()
@click.option("--reads", type=options.FILE, required=True, help="Indexed BAM or CRAM of a sample without a tumor.")
@click.option(
    "--vaf", "vafs", type=click.FloatRange(0, 1, min_open=True), multiple=True,
    help="Once for each step of the series.  [default: 0.05 to 0.3; panels and amplicons 0.005 to 0.1]",
)  # fmt: skip
@click.option("--sites", type=_COUNT, default=Series.sites, help="Spike-ins of each type, at each VAF.")
@click.option(
    "--mutations-per-mb", type=click.FloatRange(0, 1000, min_open=True), default=Series.mutations_per_mb,
    help="In one spiked sample. More is quicker, but can flatter the caller.",
)  # fmt: skip
@click.option("--seeds", type=_COUNT, default=Series.seeds, help="Spiked samples at each VAF, or more for --sites.")
@options.seed
@stages.reading
@stages.forcing
@stages.deciding
@stages.model
@options.threads
@options.outdir
def command(reads: Path, model: Path | None, threads: int, outdir: Path, **given: Any) -> None:
    """Measure an assay's sensitivity, limit of detection and false calls, by spike-ins into a sample without a tumor.

    The sample is called in the tumor's place, as `call` would with the same options. For paired calling, --normal is
    a second library of the same person.
    """
    from somacall.report.validation import as_text
    from somacall.validation.run import validate

    reading = options.settings_from(ScanSettings, {**given, "tumor": reads})
    deciding, series = options.settings_from(ClassifySettings, given), options.settings_from(Series, given)
    result = validate(reading, deciding, model, series, outdir, threads)
    click.echo(f"{as_text(result)}\nWritten to {outdir / result['sample']}.validation.json, with tables beside it.")


command.params = [option for option in command.params if option.name not in _LEFT_OUT]
