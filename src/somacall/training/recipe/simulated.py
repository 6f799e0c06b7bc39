"""Simulated samples, drawn widely: chemistry, depth, assay and aligner all vary."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from somacall.scan.settings import ScanSettings
from somacall.simulation.profile import for_assay
from somacall.simulation.run import simulate
from somacall.simulation.settings import Genome, Germline, Mutations, Sequencing, Simulation, Tumor
from somacall.simulation.variety import between, draw_profile
from somacall.training.tensorize import Labels, Share

FASTA = "reference/GRCh37.20_21.fa.gz"
CONTIG, FIRST, LAST = "20", 31_000_000, 51_000_000  # far from all real reads; benchmarks simulate elsewhere
CREDIT = "Reads from `somacall simulate` on GRCh37 20:31-51 Mb, some realigned with minimap2 or BWA-MEM"

# Variants are written in densely, to have many examples, and weighted down to this rate a Mb. It is the prior at
# which the models give their odds, and calling replaces it with the sample's.
PRIOR_PER_MB = 150
GERMLINE = Share(kept=0.12, weight=0.02)
_WRITTEN_PER_MB = {"wgs": 700, "exome": 700, "panel": 5000, "amplicon": 5000}
_ASSAYS = {
    "illumina": {"wgs": 0.56, "exome": 0.12, "panel": 0.2, "amplicon": 0.12},
    "hifi": {"wgs": 0.84, "panel": 0.1, "amplicon": 0.06},
    "ont": {"wgs": 0.84, "panel": 0.1, "amplicon": 0.06},
}
_DEPTHS = {"wgs": (14, 130), "exome": (40, 300), "panel": (200, 20_000), "amplicon": (300, 20_000)}
_BASES, _ALIGNED_BASES = 40e6, 8e6
_PAIRED = 0.35


def mutations(per_mb: float, rng: np.random.Generator) -> Mutations:
    """Flat spectra, so that no model learns to expect a signature."""
    return Mutations(per_mb, 0.36, 0.03, 0.03, max_length=150, repeat_share=rng.uniform(0.15, 0.5))


def candidates_per_mb() -> dict[str, dict[str, float]]:
    """The prior by assay and kind: the shares of `mutations`, of which four in five have a candidate's reads."""
    shares = {"snv": 0.64, "indel": 0.39}
    return {assay: {kind: round(0.8 * share * PRIOR_PER_MB) for kind, share in shares.items()} for assay in _DEPTHS}


def simulated_sample(data: Path, platform: str, aligned: bool, seed: int, folder: Path) -> tuple[ScanSettings, Labels]:
    rng = np.random.default_rng([seed, *platform.encode()])
    assay = str(rng.choice(list(_ASSAYS[platform]), p=list(_ASSAYS[platform].values())))
    depth, paired = between(rng, *_DEPTHS[assay]), rng.random() < _PAIRED
    if platform != "illumina":
        depth = min(depth, between(rng, 600, 5000))
    profile = draw_profile(platform, seed)
    profile = for_assay(profile, assay) if platform != "illumina" or rng.random() < 0.7 else profile
    size = (_ALIGNED_BASES if aligned else _BASES) / depth
    targets = None if assay == "wgs" else max(int(size / (500 if platform == "illumina" else 3000)), 2)
    length = int(max(size, 150_000)) if targets is None else min(targets * 8000 + 20_000, 3_000_000)
    start = int(rng.integers(FIRST, LAST - length))
    library = Sequencing(
        platform, profile, assay, depth, normal_depth=depth * rng.uniform(0.35, 1.1) * paired, targets=targets,
        tumor_in_normal=rng.uniform(0, 0.15) * (rng.random() < 0.25), gc_bias=rng.uniform(0, 0.5),
    )  # fmt: skip
    aligner = "bwa" if platform == "illumina" and rng.random() < 0.8 else "minimap2"
    settings = Simulation(
        Genome(data / FASTA, f"{CONTIG}:{start + 1}-{start + length}"),
        Germline(heterozygous_per_mb=between(rng, 400, 1600)),
        mutations(_WRITTEN_PER_MB[assay], rng),
        Tumor(purity=rng.uniform(0.5, 1), fractions=(0.04 if depth < 200 or assay == "exome" else 0.006, 0.7)),
        library,
        aligner=aligner if aligned else None,
        compression=0,
        seed=seed,
    )
    simulate(settings, folder)
    scan = ScanSettings(
        folder / "tumor.bam", data / FASTA, platform=platform, assay=assay, intervals=folder / "regions.bed",
        germline_resource=folder / "resource.vcf.gz", sample=f"simulated{seed}",
    )  # fmt: skip
    if paired:  # a pair is often called with no resource, and so phased on unlisted sites
        scan = replace(
            scan, normal=folder / "normal.bam", germline_resource=scan.germline_resource if seed % 2 else None
        )
    labels = Labels(
        folder / "truth.vcf.gz", (folder / "germline.vcf.gz",), cancer_type="simulated", credit=CREDIT,
        somatic_share=Share(weight=PRIOR_PER_MB / _WRITTEN_PER_MB[assay]), germline_share=GERMLINE,
    )  # fmt: skip
    return scan, labels
