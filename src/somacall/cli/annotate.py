"""`somacall annotate`."""

from pathlib import Path

import click

from somacall.cli import options


@click.command()
@click.option("--vcf", type=options.FILE, required=True, help="Any caller's.")
@click.option("--sample", help="Whose VAF and depth to give.  [default: the tumor's]")
@options.fasta
@click.option("--annotation", type=options.FILE, required=True, help=options.ANNOTATION_HELP)
@options.transcripts
@options.outdir
def command(
    vcf: Path, sample: str | None, fasta: Path, annotation: Path, transcripts: Path | None, outdir: Path
) -> None:
    """Write variants.tsv: the gene, consequence and HGVS names of each PASS allele of a VCF."""
    from somacall.annotation.any_vcf import annotate_vcf
    from somacall.annotation.genes import Genes
    from somacall.formats.outputs import staged
    from somacall.formats.reference import Reference

    genes = Genes.load(annotation, Reference(fasta), transcripts)
    with staged(outdir) as stage:
        passed, filtered = annotate_vcf(vcf, sample, genes, stage / "variants.tsv")
    click.echo(f"{outdir / 'variants.tsv'}: {passed} PASS alleles; {filtered} filtered ones are left out")
