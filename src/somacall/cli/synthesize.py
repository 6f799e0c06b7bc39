"""`somacall synthesize`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from somacall.cli import options
from somacall.cli.options import settings_from
from somacall.cli.simulate import DEPTH, FRACTIONS, SHARE, mutation_options
from somacall.simulation.settings import Mixture, Mutations, Synthesis, Thinning

_SPIKING = ("variants", "count", "spacing", "fractions", "split", "indel_share", "spectrum", "aligner")
_DRAWING = (
    "variants", "doublet_share", "duplication_share", "repeat_share", "max_length", "spectrum", "spectrum_sample",
    "aligner",
)  # fmt: skip
_MIXING = ("other_germline", "confident", "purity", "chunk_depth")


def _refuse(names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} {reason}.")


@click.command()
@click.option("--reads", type=options.FILE, required=True, help="Indexed BAM or CRAM of a normal sample.")
@options.fasta
@click.option("--region", help="Only this part, such as chr20:1000000-1200000.")
@click.option("--intervals", type=options.FILE, help="Only this BED, such as an exome's targets.")
@click.option("--germline", type=options.FILE, help="VCF of the person's variants.")
@click.option("--depth", type=DEPTH, show_default="all reads; 40 for a mixture", help="Of the tumor.")
@click.option("--normal-depth", type=DEPTH, help="Also write normal.bam, from other molecules.")
@click.option("--split", is_flag=True, help="Write the molecules that the tumor leaves, or half, as normal.bam.")
@click.option("--keep-duplicates", is_flag=True, help="Count flagged duplicates in depths, as amplicons need.")
@click.option("--other-reads", type=options.FILE, help="Mix with this second person, in place of spike-ins.")
@click.option("--other-germline", type=options.FILE, help="VCF of the second person's variants.")
@click.option("--confident", type=options.FILE, multiple=True, help="BED in which a person's VCF is complete.")
@click.option("--purity", type=SHARE, default=Mixture.purity, help="A mixture's share of --reads.")
@click.option("--chunk-depth", type=DEPTH, default=Mixture.chunk_depth, help="A mixture is made of chunks this deep.")
@click.option("--thin", is_flag=True, help="Make the person's own heterozygous alleles rare; no spike-ins.")
@click.option(
    "--min-molecules", type=click.IntRange(min=1), default=Thinning.min_molecules, help="That keep a thinned allele."
)
@click.option("--variants", type=options.FILE, help="VCF of variants to spike in, at their AF.")
@click.option("--count", type=click.IntRange(min=0), help="How many variants to draw.")
@click.option("--spacing", type=click.FloatRange(min=50), default=Synthesis.spacing, help="Or one per this many bases.")
@click.option("--fractions", type=FRACTIONS, default=Synthesis.fractions, metavar="LOW HIGH", help="VAFs.")
@click.option("--indel-share", type=SHARE, default=Synthesis.mutations.indel_share, help="Of the drawn variants.")
@mutation_options
def command(outdir: Path, threads: int, **given: Any) -> None:
    """Make a tumor with known variants from real reads: spike variants in, thin its own, or mix two people."""
    from somacall.simulation.mixture import mix
    from somacall.simulation.synthesize import synthesize
    from somacall.simulation.thinning import thin

    if not given["thin"]:
        _refuse(("min_molecules",), "needs --thin")
    if given["thin"]:
        _refuse(("other_reads", *_MIXING, *_DRAWING), "does not apply to --thin")
        made = f"{len(thin(settings_from(Thinning, given), outdir, threads=threads)):,} alleles thinned"
    elif given["other_reads"]:
        _refuse(_SPIKING, "does not apply to a mixture")
        if not (given["germline"] and given["other_germline"]):
            raise click.UsageError("a mixture needs --germline and --other-germline.")
        truth = mix(settings_from(Mixture, given | {"depth": given["depth"] or Mixture.depth}), outdir, threads)
        made = (
            f"{truth['somatic_variants']:,} somatic variants at depth {truth['depth']:g}, purity {truth['purity']:.2f}"
        )
    else:
        _refuse(_MIXING, "needs --other-reads")
        settings = settings_from(Synthesis, given | {"mutations": settings_from(Mutations, given)})
        made = f"{len(synthesize(settings, outdir, threads)):,} variants"
    click.echo(f"{made}; written to {outdir}")
