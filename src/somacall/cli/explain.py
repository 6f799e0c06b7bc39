"""`somacall explain`."""

from pathlib import Path
from typing import Any

import click

from somacall.cli import options, stages
from somacall.cli.options import FOLDER, PLATFORM
from somacall.scan.settings import ScanSettings


@click.command("explain")
@click.argument("words", nargs=-1, metavar="[POSITION | GENE CHANGE]")
@click.option("--position", help='One base, counted from 1, as chr7:140453136; or a change, as "KRAS G12C".')
@click.option("--alt", help="The allele, as a VCF or a MAF writes it.  [default: what the reads show]")
@click.option("--ref", help="The bases that it replaces.  [default: the one at the position]")
@click.option("--results", type=FOLDER, help="The outdir of call or classify.  [default: score the position alone]")
@click.option("--sample", help="Which sample, if the results hold several.")
@click.option("--evidence", type=FOLDER, multiple=True, help="Scan's folders, if they do not lie in the results.")
@stages.alignments
@options.files("--germline-resource", help="The run's; long reads are phased on its sites.")
@stages.primers
@click.option("--annotation", type=options.FILE, help="Genes, to find any amino-acid substitution by name.")
@options.transcripts
@stages.model
@click.option("--platform", type=PLATFORM, help="Without --results.  [default: read from the data]")
@click.option("--assay", type=options.ASSAY, help="Without --results.  [default: read from the data]")
@click.option("--attribution/--no-attribution", default=True, help="Show what the networks looked at.")
@options.outdir
def command(words: tuple[str, ...], outdir: Path, **given: Any) -> None:
    """Show why a position, or a change such as KRAS G12C, was or was not called, as text and as one HTML page."""
    if bool(words) == bool(given["position"]):
        raise click.UsageError('say once what to explain: a position, as chr7:140453136, or a change, as "KRAS G12C".')
    given["position"] = given["position"] or " ".join(words)
    if given["transcripts"] and not given["annotation"]:
        raise click.UsageError("--transcripts needs --annotation.")
    if given["results"] and (given["platform"] or given["assay"]):
        raise click.UsageError("with --results, the platform and the assay are the run's own; leave them out.")
    if given["evidence"] and not given["results"]:
        raise click.UsageError("--evidence needs --results, the outdir of its `classify`.")
    from somacall.report.explain.explaining import Request, explain

    request = options.settings_from(Request, given)
    settings = options.settings_from(ScanSettings, {name: value for name, value in given.items() if value is not None})
    explanation, page = explain(request, settings, outdir)
    click.echo(f"{explanation.text()}\nWith pictures: {page}")
