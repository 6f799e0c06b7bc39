from pathlib import Path
from typing import Any

import click

from somacall.cli import options, stages


@click.command()
@click.option("--evidence", "folders", type=options.FOLDER, multiple=True, required=True, help="Once per shard.")
@options.fasta
@stages.deciding
@stages.model
@options.threads
@options.outdir
def command(folders: tuple[Path, ...], fasta: Path, threads: int, outdir: Path, **given: Any) -> None:
    """Turn the evidence tables of `scan` into a VCF. It reads no alignments, so it is quick to run again."""
    from somacall.cli.results import Results
    from somacall.formats.reference import Reference
    from somacall.store.evidence import Evidence

    evidence = Evidence(folders, threads)
    results = Results(Reference(fasta), evidence.platform, evidence.intervals("targets"), given)
    with results.staged(outdir, evidence.sample) as stage:
        results.write(evidence, stage)
