"""`somacall check`."""

import json
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import click

from somacall.cli import options
from somacall.errors import SomacallError


@click.command("check")
@click.argument("sheet", type=options.FILE, required=False)
@click.option("--input", "named", type=options.FILE, help="The samplesheet, if it is not given as SHEET.")
@click.option("--fasta", type=options.FILE, help="Reference. With it, every file is opened and compared.")
@click.option("--intervals", type=options.FILE, help="BED of the targets.")
@click.option("--primers", type=options.FILE, help="BED of an amplicon assay's primers.")
@click.option("--region", help="Only this part, such as chr20:1000000-3000000.")
@click.option("--germline-resource", type=options.FILE, multiple=True, help="VCF of population frequencies.")
@click.option("--pon", type=options.FILE, multiple=True, help="Panel of normals, matched by allele.")
@click.option("--pon-positions", type=options.FILE, multiple=True, help="The same, matched by position.")
@click.option("--no-germline-resource", is_flag=True, help="Allow tumors with no normal and no resource.")
@click.option("--hotspots", type=options.FILE, help="Known drivers.")
@click.option("--genotype", type=options.FILE, help="VCF of sites to report.")
@click.option("--model", type=options.FOLDER, help="Model bundle.")
@click.option("--context-model", type=options.FOLDER, help="From `blindspots fit`.")
@click.option("--track", multiple=True, metavar="NAME=FILE", callback=options.named_files, help="Of that model.")
@click.option("--annotation", type=options.FILE, help=options.ANNOTATION_HELP)
@options.transcripts
@click.option("--platform", type=options.PLATFORM, help="For rows that name none.")
@click.option("--training", is_flag=True, help="The sheet is for training, so every row needs its labels.")
@click.option("--forest", is_flag=True, help="With --training: it is for a forest alone.")
@click.option("--outdir", type=click.Path(file_okay=False, path_type=Path), help="Write check.json here.")
# The pipeline's own: see Locator.
@click.option("--base", "bases", multiple=True, hidden=True)
@click.option("--list-addresses", is_flag=True, hidden=True)
@click.option("--staged", type=click.File(encoding="utf-8"), hidden=True)
def command(
    sheet: Path | None,
    named: Path | None,
    context_model: Path | None,
    track: dict[str, Path],
    outdir: Path | None,
    bases: tuple[str, ...],
    list_addresses: bool,
    staged: TextIO | None,
    **settings: Any,
) -> None:
    """Report every mistake in a samplesheet and in the files that it names, each with its row."""
    from somacall.batch.locations import Locator
    from somacall.formats import outputs
    from somacall.formats.samplesheet import read_samplesheet

    if not (path := sheet or named):
        raise click.UsageError("Name the samplesheet to check.")
    samples = read_samplesheet(path)
    locator = Locator(bases or (str(path.absolute().parent), str(Path.cwd())), json.load(staged) if staged else None)
    if list_addresses:
        click.echo(json.dumps(locator.addresses(samples)))
        return

    from somacall.batch.check import CheckSettings, check_run

    if context_model:
        from somacall.blindspots.probes import ContextRecall

        settings["load_context_model"] = partial(ContextRecall.load, context_model, tracks=track)
    findings = check_run(path.name, samples, CheckSettings(**settings), locator)
    if outdir:
        with outputs.staged(outdir) as stage:
            outputs.write_json(stage / "check.json", findings)
    for line in [*(f"warning: {warning}" for warning in findings["warnings"]), *findings["mistakes"]]:
        click.echo(line, err=True)
    # The pipeline reads the findings, and goes on with the samples that can run.
    if (count := len(findings["mistakes"])) and not staged:
        raise SomacallError(f"{path}: {count} mistake{'s' * (count > 1)}, listed above.")
    paired = sum(case.normal is not None for case in samples.cases)
    depth = "" if settings["fasta"] else " With --fasta, the files are opened too."
    click.echo(f"{paired} paired and {len(samples.cases) - paired} tumor-only.{depth}")
