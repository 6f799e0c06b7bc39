"""`somacall compare`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from somacall.cli import options

MATCH = click.Choice(["allele", "haplotype", "genotype"], case_sensitive=False)


@click.command("compare")
@click.option("--truth", type=options.FILE, required=True, help="VCF of the true variants.")
@click.option("--query", type=options.FILE, required=True, help="VCF of the calls, from any caller.")
@click.option("--fasta", type=options.FILE, help="Reference: left-aligns alleles and spells haplotypes.")
@click.option("--regions", type=options.FILE, help="BED of the confident regions.")
@click.option("--match", type=MATCH, default="allele", help="What must agree.")
@click.option("--as-written", is_flag=True, help="By allele, compare whole ALT fields as som.py does.")
@click.option("--include-filtered", is_flag=True, help="Count the query's filtered records too.")
@click.option("--include-filtered-truth", is_flag=True, help="Count the truth's filtered records too.")
@click.option("--truth-sample", help="Whose genotypes and fractions to read.  [default: the tumor]")
@click.option("--query-sample", help="The same, for the query.")
@click.option("--score", help="What ranks the calls: QUAL or an INFO or FORMAT key.  [default: QUAL]")
@click.option("--stratify", multiple=True, metavar="NAME=BED", callback=options.named_files, help="Also score in here.")
@click.option("--tumor", type=options.FILE, help="BAM or CRAM: leave out truth that its reads do not show.")
@click.option("--assay", type=options.ASSAY, help="With --tumor.  [default: read from the data]")
@click.option("--min-depth", type=click.IntRange(min=0), default=4, help="With --tumor: molecules at the site.")
@click.option("--min-reads", type=click.IntRange(min=0), default=3, help="With --tumor: those with the allele.")
@click.option("--min-fraction", type=click.FloatRange(0, 1), default=0.05, help="With --tumor: their share.")
@click.option("--plots/--no-plots", default=True, help="Draw the curves and the strata.")
@options.threads
@options.outdir
def command(
    truth: Path,
    query: Path,
    fasta: Path | None,
    regions: Path | None,
    truth_sample: str | None,
    query_sample: str | None,
    score: str | None,
    stratify: dict[str, Path],
    tumor: Path | None,
    assay: str | None,
    plots: bool,
    threads: int,
    outdir: Path,
    **settings: Any,
) -> None:
    """Score calls against a truth set.

    By allele, multi-base substitutions are taken apart and genotypes are ignored. By haplotype, records match
    if they spell the same sequence, however they are written. By genotype, their zygosity must agree as well.
    """
    from somacall.comparison.callsets import Callset
    from somacall.comparison.labels import Rules, compare
    from somacall.comparison.results import summary_text, write_comparison
    from somacall.formats.intervals import read_bed
    from somacall.formats.reference import Reference

    counter = None
    if tumor:
        from somacall.scan.counting import count_alleles

        if not fasta:
            raise click.UsageError("--tumor needs --fasta.")
        counter = partial(count_alleles, tumor, fasta, assay, threads)
    rules = Rules(**settings)
    reference = Reference(fasta) if fasta else None
    beds = {name: read_bed(path) for name, path in stratify.items()}
    confident = read_bed(regions) if regions else None
    if confident and reference:
        confident = confident.on(reference.lengths, regions)
    true = Callset.read(truth, truth_sample)
    called = Callset.read(query, query_sample, score, hold_filtered=rules.include_filtered)
    comparison = compare(true, called, reference, confident, rules, counter)
    click.echo(summary_text(write_comparison(outdir, comparison, true, called, rules, beds, reference, plots)))
