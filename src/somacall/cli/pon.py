import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from somacall.cli import options, stages
from somacall.scan.settings import ScanSettings


@click.command()
@click.option("--normal", "reads", type=options.FILE, multiple=True, help="A normal's BAM or CRAM; once for each.")
@click.option("--evidence", "scans", type=options.FOLDER, multiple=True, help="Or the outdir of its `scan`.")
@options.fasta
@stages.targeting
@stages.model
@click.option("--min-normals", type=click.IntRange(min=1), help="That must show an allele.  [default: 2, or the one]")
@options.threads
@options.outdir
def command(
    reads: tuple[Path, ...], scans: tuple[Path, ...], model: Path | None, min_normals: int | None, threads: int,
    outdir: Path, **given: Any,
) -> None:  # fmt: skip
    """Build pon.vcf.gz, a panel of normals for `call --pon`."""
    from somacall.formats.outputs import staged
    from somacall.formats.reference import Reference
    from somacall.models.bundle import load_bundle
    from somacall.scan.plan import make_plan
    from somacall.scan.pon import write_panel
    from somacall.scan.run import scan
    from somacall.store.evidence import Evidence

    count = len(reads) + len(scans)
    if count < (min_normals or 1):
        raise click.UsageError(f"give {min_normals or 1} or more normals, each with --normal or --evidence.")
    plans = [make_plan(options.settings_from(ScanSettings, {**given, "tumor": path})) for path in reads]

    def normals() -> Iterator[Evidence]:
        yield from [Evidence([folder]) for folder in scans]
        for plan in plans:
            with tempfile.TemporaryDirectory(prefix="somacall-") as folder:
                scan(plan, load_bundle(model, plan.platform), Path(folder), threads)
                yield Evidence([Path(folder)])

    with staged(outdir) as stage:
        size = write_panel(normals(), Reference(given["fasta"]), min_normals or min(count, 2), stage / "pon.vcf.gz")
    click.echo(f"{outdir / 'pon.vcf.gz'}: {size} alleles from {count} normals")
