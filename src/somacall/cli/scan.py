from pathlib import Path
from typing import Any

import click

from somacall.cli import options, stages
from somacall.scan.settings import ScanSettings


@click.command()
@stages.reading
@stages.forcing
@stages.model
@stages.shard
@options.threads
@options.outdir
def command(model: Path | None, threads: int, outdir: Path, **given: Any) -> None:
    """Read the alignments once and write evidence tables, for `classify`, into the outdir."""
    from somacall.formats.outputs import staged
    from somacall.models.bundle import load_bundle
    from somacall.scan.plan import make_plan
    from somacall.scan.run import scan

    plan = make_plan(options.settings_from(ScanSettings, given))
    bundle = load_bundle(model, plan.platform)
    with staged(outdir) as stage:
        scan(plan, bundle, stage, threads)
