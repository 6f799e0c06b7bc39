"""`somacall purity`: purity, ploidy and copy number from allele counts or from a scan."""

from pathlib import Path

import click

from somacall.cli import options


@click.command()
@click.option(
    "--counts",
    type=options.FILE,
    help="Table of chrom, pos, tumor_ref, tumor_alt and, optionally, normal_ref, normal_alt.",
)
@click.option("--evidence", type=options.FOLDER, multiple=True, help="A scan's folder; once for each shard.")
@click.option("--sex", type=options.SEX, help="Inferred if not given.")
@click.option("--purity", type=click.FloatRange(0, 1, min_open=True), help="A pathologist's estimate, from 0 to 1.")
@options.outdir
def command(
    counts: Path | None, evidence: tuple[Path, ...], sex: str | None, purity: float | None, outdir: Path
) -> None:
    """Estimate purity, ploidy and allele-specific copy number.

    With --evidence it also writes segmentation.safetensors, for `classify --segmentation`.
    """
    if bool(counts) == bool(evidence):
        raise click.UsageError("give either --counts or --evidence.")
    from somacall.formats.outputs import staged, write_json
    from somacall.verdict.counts import read_counts_table
    from somacall.verdict.plots import SUFFIXES, write_profile
    from somacall.verdict.profile import fit_profile
    from somacall.verdict.segmentation import segment_genome
    from somacall.verdict.segmentation_file import FILE_NAME

    with staged(outdir, replaces=[FILE_NAME, *(f"purity.{suffix}" for suffix in SUFFIXES)]) as stage:
        if counts:
            segmentation = segment_genome(read_counts_table(counts), None, None, sex)
        else:
            from somacall.classify.segmenting import store_segmentation
            from somacall.store.evidence import Evidence

            segmentation = store_segmentation(stage / FILE_NAME, Evidence(evidence), sex)
        profile = fit_profile(segmentation, None, purity)
        write_json(stage / "purity.json", profile.summary())
        write_profile(profile, stage, "purity")
    values = ("unknown" if value is None else f"{value:.2f}" for value in (profile.purity, profile.ploidy))
    click.echo("purity {}, ploidy {}".format(*values) + (f" ({profile.fit.note})" if profile.fit.note else ""))
