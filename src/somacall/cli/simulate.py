"""`somacall simulate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from somacall.cli import options
from somacall.cli.options import settings_from
from somacall.simulation.settings import Artifacts, Genome, Germline, Mutations, Sequencing, Simulation, Tumor

SHARE = click.FloatRange(0, 1)
AMOUNT = click.FloatRange(0, 100_000)
DEPTH = click.FloatRange(0, 100_000, min_open=True)
STUTTER = click.FloatRange(0, 100, min_open=True)
FRACTIONS = (click.FloatRange(0, 1, min_open=True),) * 2


# The options that `synthesize` shares.
mutation_options = options.together(
    click.option("--doublet-share", type=SHARE, default=Mutations.doublet_share, help="Of somatic variants."),
    click.option("--duplication-share", type=SHARE, default=Mutations.duplication_share, help="Tandem duplications."),
    click.option("--repeat-share", type=SHARE, default=Mutations.repeat_share, help="Of indels, those put in repeats."),
    click.option("--max-length", type=click.IntRange(1, 200), default=Mutations.max_length, help="Longest indel."),
    click.option(
        "--spectrum", default=Mutations.spectrum, help="flat, ageing, uv, tobacco, apobec, or a 96-channel table."
    ),
    click.option("--spectrum-sample", help="The table's column; by default one is drawn."),
    click.option("--aligner", type=click.Choice(["minimap2", "bwa"]), help="Align the reads with this program."),
    click.option(
        "--compression", type=click.IntRange(0, 9), default=Simulation.compression, help="BAM compression level."
    ),
    options.seed,
    options.threads,
    options.outdir,
)


def _profile(given: dict[str, Any]) -> Any:
    from somacall.simulation.fitting import profile_of
    from somacall.simulation.profile import for_assay, load_profile, with_qualities
    from somacall.simulation.variety import draw_profile

    if sum(bool(given[name]) for name in ("errors_from", "errors", "vary")) > 1:
        raise click.UsageError("--errors, --errors-from and --vary exclude each other.")
    platform = given["platform"]
    if given["errors_from"]:
        if not given["fasta"]:
            raise click.UsageError("--errors-from needs the --fasta that those reads were aligned to.")
        profile = profile_of(given["errors_from"], settings_from(Genome, given), given["vcf"], platform)
    else:
        platform = platform or "illumina"
        profile = draw_profile(platform, given["seed"]) if given["vary"] else load_profile(given["errors"] or platform)
        profile = for_assay(profile, given["assay"])
    if given["platform"] not in (None, profile.platform):
        raise click.UsageError(f"--errors names a profile of {profile.platform}, not of {given['platform']}.")
    if length := given["read_length"]:
        spread = profile.read_length_sd * length // profile.read_length
        profile = replace(profile, read_length=length, read_length_sd=spread)
    if size := given["insert_size"]:
        if profile.platform != "illumina":
            raise click.UsageError("--insert-size is for Illumina reads; set --read-length.")
        profile = replace(profile, insert_size=size, insert_sd=size // 5)
    if given["single_end"]:
        profile = replace(profile, insert_size=0)
    if given["paralogs_per_mb"] is not None:
        profile = replace(profile, paralogs_per_mb=given["paralogs_per_mb"])
    return with_qualities(profile, given["qualities"]) if given["qualities"] else profile


@click.command()
@click.option("--fasta", type=options.FILE, help="Reference; without one, a genome is generated.")
@click.option("--region", help="Only this part, such as chr20:1000000-3000000.")
@click.option("--intervals", type=options.FILE, help="Only this BED; the targets of a targeted assay.")
@click.option("--length", type=click.IntRange(min=1000), default=Genome.length, help="Of a generated genome.")
@click.option("--contigs", type=click.IntRange(1, 22), default=Genome.contigs, help="Its autosomes.")
@click.option("--sex", type=options.SEX, help="Adds X and Y to a generated genome.")
@click.option("--genes", type=click.IntRange(0, 100_000), default=0, help="How many to generate; exons are targets.")
@click.option("--germline", "vcf", type=options.FILE, help="The person's variants, in place of generated ones.")
@click.option("--germline-sample", "sample", help="The sample in that VCF.")
@click.option(
    "--heterozygous-per-mb", type=click.FloatRange(0, 10_000), default=Germline.heterozygous_per_mb, help="Listed ones."
)
@click.option(
    "--unlisted-per-mb",
    type=AMOUNT,
    default=Germline.unlisted_per_mb,
    help="Germline variants that the resource lacks.",
)
@click.option("--mutations-per-mb", "per_mb", type=AMOUNT, default=Mutations.per_mb, help="Somatic variants.")
@click.option("--purity", type=SHARE, default=Tumor.purity, help="Share of tumor cells.")
@click.option("--copy-number/--no-copy-number", default=Tumor.copy_number, help="Gains, losses and LOH.")
@click.option("--doubled", is_flag=True, help="The tumor doubled its genome.")
@click.option("--amplifications", type=click.IntRange(min=0), default=0, help="How many of --genes are amplified.")
@click.option("--amplified-copies", type=click.IntRange(3, 100), default=Tumor.amplified_copies, help="Of each.")
@click.option("--deletions", type=click.IntRange(min=0), default=0, help="How many lose both copies.")
@click.option("--msi", type=SHARE, default=0, help="Instability: the share of 12-base runs that have slipped.")
@click.option("--subclonal-share", type=SHARE, default=Tumor.subclonal_share, help="Of somatic variants.")
@click.option("--fractions", type=FRACTIONS, metavar="LOW HIGH", help="VAFs, in place of clones.")
@click.option("--platform", type=options.PLATFORM, show_default="illumina", help="Instrument.")
@click.option("--assay", type=options.ASSAY, default=Sequencing.assay, help="Library.")
@click.option("--targets", type=click.IntRange(1, 1_000_000), help="How many to generate, without --intervals.")
@click.option("--depth", type=DEPTH, default=Sequencing.depth, help="Of the tumor.")
@click.option("--normal-depth", type=AMOUNT, default=Sequencing.normal_depth, help="Above 0, normal.bam is written.")
@click.option("--tumor-in-normal", type=SHARE, default=0, help="Share of tumor cells in the normal.")
@click.option("--contamination", type=click.FloatRange(0, 0.5), default=0, help="Share of reads from another person.")
@click.option("--gc-bias", type=click.FloatRange(0, 3), default=Sequencing.gc_bias, help="0 gives even depth.")
@click.option("--capture-noise", type=SHARE, default=0, help="Deviation of a target's log depth between libraries.")
@click.option(
    "--assay-seed", type=click.IntRange(0, 2**31 - 1), help="Shared by one assay's samples.  [default: --seed]"
)
@click.option("--stutter", type=STUTTER, default=Sequencing.stutter, help="Times the error profile's.")
@click.option("--normal-stutter", type=STUTTER, help="[default: --stutter]")
@click.option(
    "--duplicates", type=click.FloatRange(0, 0.9), default=Sequencing.duplicates, help="Share of short reads."
)
@click.option(
    "--errors", metavar="PROFILE", help="illumina, novaseq, hifi, hifi-sequel, ont, ont-dorado, or a profile.json."
)
@click.option("--errors-from", type=options.FILE, help="Fit the errors to this BAM or CRAM, and write profile.json.")
@click.option("--vary", is_flag=True, help="Draw the errors and the library widely, by the seed.")
@click.option(
    "--qualities", type=click.Choice(["novaseq", "hiseq", "revio", "constant"]), help="Bin the base qualities."
)
@click.option("--read-length", type=click.IntRange(30, 100_000), help="By default the profile's.")
@click.option("--insert-size", type=click.IntRange(50, 5000), help="By default the profile's.")
@click.option("--single-end", is_flag=True, help="Short reads without mates.")
@click.option("--paralogs-per-mb", type=click.FloatRange(0, 1000), help="Loci with reads from a diverged copy.")
@click.option("--oxidation", type=SHARE, default=0, help="Share of G read as T on one pair orientation.")
@click.option("--formalin", type=SHARE, default=0, help="FFPE: share of C read as T on one pair orientation.")
@click.option("--motif-error", type=SHARE, default=0, help="Share of reads that miscall --motif on its strand.")
@click.option("--motif", default=Artifacts.motif, help="Its middle base is miscalled.")
@click.option("--inflated-qualities", type=click.IntRange(0, 90), default=0, help="Phred points added to qualities.")
@click.option("--indel-share", type=SHARE, default=Mutations.indel_share, help="Of somatic variants.")
@mutation_options
def command(outdir: Path, threads: int, **given: Any) -> None:
    """Simulate a tumor, its matched normal and the truth about both."""
    from somacall.simulation.run import simulate

    given["profile"] = _profile(given)
    given["platform"] = given["profile"].platform
    parts = {
        "genome": Genome,
        "germline": Germline,
        "mutations": Mutations,
        "tumor": Tumor,
        "library": Sequencing,
        "artifacts": Artifacts,
    }
    settings = settings_from(Simulation, given | {name: settings_from(kind, given) for name, kind in parts.items()})
    truth = simulate(settings, outdir, threads)
    click.echo(f"{truth['somatic_variants']:,} somatic variants in {truth['bases']:,} bases; written to {outdir}")
