"""A tumor with known variants, made by spiking them into real reads."""

import logging
from pathlib import Path

import pandas as pd

from somacall.errors import InputError
from somacall.formats.intervals import write_bed
from somacall.formats.outputs import staged
from somacall.formats.vcf import numbers
from somacall.simulation.aligner import check_aligner, realign
from somacall.simulation.edited_reads import write_edited
from somacall.simulation.real_reads import RealReads, open_reads
from somacall.simulation.settings import Synthesis
from somacall.simulation.spiking import Spiker
from somacall.simulation.truth import write_variants
from somacall.simulation.variants import read_variants

_ALIGNED_AROUND, _LONG_READS_ALIGNED_AROUND = 4000, 150_000


def _listed(path: Path, reads: RealReads) -> pd.DataFrame:
    rows = read_variants(path, reads.reference, reads.where)
    index = rows["allele"].to_numpy() - 1
    fraction = pd.Series(numbers(rows["format_AF"], index)).fillna(pd.Series(numbers(rows["info_AF"], index)))
    if not fraction.dropna().between(0, 1).all():
        raise InputError(path, "an AF lies outside 0 to 1", "Give fractions, not percentages")
    return rows.assign(fraction=fraction.to_numpy())


def synthesize(settings: Synthesis, outdir: Path, threads: int = 1) -> pd.DataFrame:
    """Write the reads and their truth, and return the variants with `alt_count`, `depth` and `fraction`."""
    reads = open_reads(settings)
    reference, listed = reads.reference, _listed(settings.variants, reads) if settings.variants else None
    check_aligner(settings.aligner, reads.platform)
    reads.check_outdir(outdir)
    spiker = Spiker(settings, reads, listed)
    with staged(outdir, ["normal.bam", "normal.bam.bai"]) as stage:
        showing = write_edited(stage, reads, spiker, spiker.split.normal_share > 0, settings.compression, threads)
        if settings.aligner:
            around = reads.where.padded(_ALIGNED_AROUND if reads.platform == "illumina" else _LONG_READS_ALIGNED_AROUND)
            around, bams = around.on(reference.lengths, reference.path), sorted(stage.glob("*.bam"))
            realign(bams, reference, around, settings.aligner, reads.platform, settings.compression, threads)
        truth = spiker.counted(showing).query("alt_count > 0").drop(columns="end").reset_index(drop=True)
        truth["fraction"] = truth["alt_count"] / truth["depth"]
        if listed is not None and len(truth) < len(listed):
            text = "%s: %d variants were not spiked in: they overlap another, or no molecule was drawn for them."
            logging.getLogger(__name__).warning(text, settings.variants, len(listed) - len(truth))
        write_variants(stage / "truth.vcf.gz", truth, reference.lengths, ["fraction", "alt_count", "depth"])
        write_bed(stage / "regions.bed", reads.where)
    return truth
