"""`somacall report`."""

from pathlib import Path

import click

from somacall.cli import options


@click.command("report")
@click.option(
    "--results",
    type=options.FOLDER,
    multiple=True,
    required=True,
    help="Another command's outdir, or a folder above several. Give it once for each.",
)
@click.option("--manifest", type=options.FILE, help="The pipeline's manifest.json: adds failed samples and versions.")
@click.option(
    "--sample-folders",
    type=click.Path(path_type=Path),
    help="Where a folder for each sample will lie, seen from the report, as ../samples.  [default: where they lie now]",
)
@options.outdir
def command(results: tuple[Path, ...], manifest: Path | None, sample_folders: Path | None, outdir: Path) -> None:
    """Make one MultiQC report of calls, models, comparisons, blind spots and refiltering. It needs no network."""
    from somacall.report.run import write_report

    click.echo(write_report(results, manifest, outdir, sample_folders))
