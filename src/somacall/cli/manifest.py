"""`somacall manifest`."""

import json
from pathlib import Path
from typing import TextIO

import click

from somacall.cli import options


@click.command("manifest")
@click.option("--run", type=click.File(encoding="utf-8"), required=True, help="The pipeline's account, as JSON.")
@options.outdir
def command(run: TextIO, outdir: Path) -> None:
    """Write a pipeline run's manifest.json, with the checksums of its inputs and results."""
    from somacall.batch.manifest import make_manifest
    from somacall.formats.outputs import staged, write_json

    with staged(outdir) as stage:
        write_json(stage / "manifest.json", make_manifest(**json.load(run)))
