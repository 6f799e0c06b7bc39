from pathlib import Path
from typing import Any

import click

from somacall.cli import options, stages
from somacall.scan.settings import ScanSettings


@click.command()
@click.option("--evidence", "folders", type=options.FOLDER, multiple=True, required=True, help="Once per shard.")
@options.fasta
@click.option("--segmentation", type=options.FILE, help="From `somacall purity --evidence`; it changes no result.")
@stages.deciding
@stages.model
@options.files("--tumor", help="The scanned reads, only for the pictures of the case page; once for each lane.")
@options.files("--normal", help="Likewise.")
@options.files("--tumor-index", help="Its index, if that does not lie beside it; once for each lane.")
@options.files("--normal-index", help="Likewise.")
@click.option("--primers", type=options.FILE, help="The scan's, likewise for the pictures.")
@options.threads
@options.outdir
def command(folders: tuple[Path, ...], fasta: Path, threads: int, outdir: Path, **given: Any) -> None:
    """Turn the evidence tables of `scan` into a VCF. It needs no alignments, so it is quick to run again."""
    for name in ("normal", "tumor_index", "normal_index", "primers"):
        if given[name] and not given["tumor"]:
            raise click.UsageError(f"--{name.replace('_', '-')} serves only the pictures, which need --tumor too.")
    from somacall.cli.results import Results
    from somacall.formats.reference import Reference
    from somacall.report.case.scanned_reads import open_scanned_reads
    from somacall.store.evidence import Evidence

    evidence = Evidence(folders, threads)
    results = Results(Reference(fasta), evidence.platform, evidence.intervals("targets"), given)
    reading = options.settings_from(ScanSettings, {**given, "fasta": fasta})
    reads = open_scanned_reads(evidence, results.reference, reading) if given["tumor"] else None
    with results.staged(outdir, evidence.sample) as stage:
        results.write(evidence, stage, reads)
