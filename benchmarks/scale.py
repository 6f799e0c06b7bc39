"""Inputs that are hard on a caller's speed. The exome's genome takes 12 GB of disk."""

from pathlib import Path

from benchmarks.hard_inputs import HARD_INPUTS, STRETCH, WHERE
from benchmarks.harness import GRCH37, UNSEEN, once, row, run, sections
from benchmarks.speed import call, fasta_of
from benchmarks.tiling import Tiling
from benchmarks.timing import Cost, floor
from somacall.formats.intervals import read_bed
from somacall.formats.reference import Reference
from somacall.store.evidence import Evidence


def timed(label: str, folder: Path, **options: object) -> Cost:
    files = [name for name in ("tumor.bam", "normal.bam") if (folder / name).exists()]
    whole, first = call(folder, *files, **options, repeats=1), next(iter(Reference(fasta_of(folder)).lengths))
    fixed = call(folder, *files, assay=options["assay"], region=f"{first}:1-1")
    decoding = floor(GRCH37, *(folder / name for name in files))
    ratio = (whole.cpu - fixed.cpu) / decoding
    row(label, f"{decoding:.2f}", f"{whole.cpu:.1f}", f"{ratio:.1f}", f"{whole.megabytes:.0f}")
    return whole


def other_inputs(work: Path) -> None:
    row("Input", "Floor, s", "Call, s", "Ratio, less start-up", "Peak MB")
    for name, (label, make, assay) in HARD_INPUTS.items():
        folder = once(work / name, make)
        timed(label, folder, assay=assay, intervals=None if assay == "wgs" else folder / "regions.bed")


def make_genome(folder: Path) -> None:
    """3 Gb in 25 contigs: a Nanopore pair's evidence, an exome's reads, and a resource as dense as gnomAD."""
    tiling, ont, exome = (
        Tiling(Reference(GRCH37), "21", UNSEEN, UNSEEN + STRETCH, 40, 25),
        folder / "ont",
        folder / "exome",
    )
    run("simulate", **WHERE, platform="ont", normal_depth=30, heterozygous_per_mb=2000, compression=0, outdir=ont)
    run("simulate", **WHERE, assay="exome", targets=100, depth=100, compression=0, outdir=exome)
    tiling.fasta(folder / "reference.fa")
    tiling.targets(read_bed(exome / "regions.bed"), folder / "regions.bed")
    tiling.reads(exome / "tumor.bam", folder / "tumor.bam")
    tiling.resource(exome / "resource.vcf.gz", folder / "resource.vcf.gz")
    pair = {role: ont / f"{role}.bam" for role in ("tumor", "normal")}
    run("scan", **WHERE, **pair, germline_resource=ont / "resource.vcf.gz", outdir=ont / "evidence")
    tiling.evidence(Evidence([ont / "evidence"]), folder / "evidence")


def exome(work: Path) -> None:
    folder = once(work / "genome", make_genome)
    timed("Exome of 100,000 targets at 100x", folder, assay="exome", intervals=folder / "regions.bed")


if __name__ == "__main__":
    sections(other_inputs, exome)
