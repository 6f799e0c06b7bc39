"""Real reads with variants written in. The regions leave out all that the benchmarks hold out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.formats.intervals import Intervals, read_bed, write_bed
from somacall.scan.plan import Task, make_plan
from somacall.scan.reader import Reader
from somacall.scan.settings import ScanSettings
from somacall.scan.workers import each_task
from somacall.simulation.settings import Synthesis
from somacall.simulation.synthesize import synthesize
from somacall.simulation.truth import write_variants
from somacall.training.recipe.simulated import GERMLINE, PRIOR_PER_MB, mutations
from somacall.training.tensorize import Labels, Share

_GRCH37, _GRCH38 = "reference/GRCh37.20_21.fa.gz", "reference/GRCh38.partial.fa.gz"
_HG002 = "germline_truth/HG002.GRCh38.chr20"
_SPACING = 700
_WEIGHTS = {"illumina": 1, "hifi": 3, "ont": 3}  # so that real reads make about a tenth of each platform's examples


@dataclass(frozen=True)
class Source:
    platform: str
    reads: str
    fasta: str
    region: str
    depth: int
    credit: str
    truth: str | None = None  # the stem of a germline VCF and its confident BED

    def folder(self, work: Path) -> Path:
        return work / "sources" / self.reads.replace("/", "_")


SOURCES = (
    Source("illumina", "illumina/NA12878.deep.cram", _GRCH37, "20:10101001-10250000", 74, "NA12878, htsjdk test data"),
    Source(
        "hifi", "hifi/HG002.chr20.bam", _GRCH38, "chr20:8990001-9059000", 42, "HG002, DeepVariant test data", _HG002
    ),
    Source("hifi", "hifi/HG003.chr20.bam", _GRCH38, "chr20:8990001-9059000", 33, "HG003, DeepVariant test data"),
    Source("hifi", "hifi/HG002.chr11.bam", _GRCH38, "chr11:1250001-1430000", 32, "HG002, longcallD test data"),
    Source("ont", "ont/HG002.chr20.bam", _GRCH38, "chr20:5018001-5064000", 39, "HG002, DeepVariant test data", _HG002),
    Source(
        "ont",
        "ont/unnamed.chr4.bam",
        "reads/ont/unnamed.chr4.fa.gz",
        "chr4:140530001-140600000",
        28,
        "igv.js test data",
    ),
)


def _candidates(reader: Reader, task: Task) -> list[pd.DataFrame]:
    batches = reader.batches(task)
    return [
        pa.table(b.table(np.flatnonzero(b.columns["candidate"]))).to_pandas().assign(chrom=task.contig) for b in batches
    ]


def prepare(source: Source, data: Path, work: Path) -> None:
    """Write the source's germline.vcf.gz and confident.bed.

    Without a truth set, what looks germline at full depth is listed, so that reads can be phased, and is left
    out of the confident regions: it is not labelled at all.
    """
    folder = source.folder(work)
    folder.mkdir(parents=True, exist_ok=True)
    plan = make_plan(ScanSettings(data / "reads" / source.reads, data / source.fasta, region=source.region))
    table = pd.concat(part for parts in each_task(plan, _candidates, 1) for part in parts)
    snv, fraction = table["length"] == 0, table["fraction"]
    slips = (table["repeat_copies"] >= 4) & ~snv & plan.long_reads
    likely = table[(fraction >= np.where(slips, 0.6, 0.2)) | ((table["haplotype_phred"] > 25) & (fraction >= 0.15))]
    if source.truth:
        confident = read_bed(data / f"{source.truth}.bed").intersect(plan.targets)
        for suffix in ("", ".tbi"):
            (folder / f"germline.vcf.gz{suffix}").write_bytes((data / f"{source.truth}.vcf.gz{suffix}").read_bytes())
    else:
        confident = plan.targets.subtract(Intervals.of(likely["chrom"], likely["pos"], likely["end"]).padded(3))
        write_variants(folder / "germline.vcf.gz", likely.sort_values("pos"), plan.reference.lengths, [])
    write_bed(folder / "confident.bed", confident)


def real_sample(data: Path, work: Path, platform: str, seed: int, folder: Path) -> tuple[ScanSettings, Labels]:
    rng = np.random.default_rng([seed, *platform.encode()])
    sources = [source for source in SOURCES if source.platform == platform]
    source = sources[rng.integers(len(sources))]
    germline, paired = source.folder(work) / "germline.vcf.gz", rng.random() < 0.3
    depth = None if paired or rng.random() < 0.35 else rng.uniform(18, source.depth)
    aligner = ("bwa" if platform == "illumina" else "minimap2") if rng.random() < 0.2 else None
    settings = Synthesis(
        data / "reads" / source.reads, data / source.fasta, source.region, germline=germline, spacing=_SPACING,
        fractions=(0.05, 0.25 if seed % 2 else 0.6), mutations=mutations(0, rng), depth=depth, split=paired,
        aligner=aligner, compression=0, seed=seed,
    )  # fmt: skip
    synthesize(settings, folder)
    scan = ScanSettings(
        folder / "tumor.bam", data / source.fasta, folder / "normal.bam" if paired else None, platform=platform,
        region=source.region, germline_resource=germline, sample=f"real{seed}",
    )  # fmt: skip
    weight = _WEIGHTS[platform]
    labels = Labels(
        folder / "truth.vcf.gz", (germline,), source.folder(work) / "confident.bed", cancer_type="synthesized",
        credit=f"Real reads with variants written in: {source.credit}, {source.region}",
        somatic_share=Share(weight=weight * PRIOR_PER_MB["wgs"] * _SPACING / 1e6),
        germline_share=Share(GERMLINE.kept, weight * GERMLINE.weight), artifact_share=Share(weight=weight),
    )  # fmt: skip
    return scan, labels
