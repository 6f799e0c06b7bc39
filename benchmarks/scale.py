"""Inputs that nothing was tuned on, and a whole genome's tables. The genome takes 14 GB of disk."""

import array
from pathlib import Path

import numpy as np
import pysam

from benchmarks.harness import GRCH37, UNSEEN, once, row, run, sections
from benchmarks.speed import call, fasta_of
from benchmarks.tiling import Tiling
from benchmarks.timing import Cost, floor, somacall
from somacall.formats.intervals import read_bed
from somacall.formats.reference import Reference
from somacall.store.evidence import Evidence

STRETCH = 3_000_000
WHERE = {"fasta": GRCH37, "region": f"21:{UNSEEN + 1}-{UNSEEN + STRETCH}"}


def timed(label: str, folder: Path, **options: object) -> Cost:
    whole = call(folder, "tumor.bam", **options, repeats=1)
    first = next(iter(Reference(fasta_of(folder)).lengths))
    fixed, decoding = call(folder, "tumor.bam", region=f"{first}:1-1"), floor(GRCH37, folder / "tumor.bam", repeats=1)
    ratio = (whole.cpu - fixed.cpu) / decoding
    row(label, f"{decoding:.2f}", f"{whole.cpu:.1f}", f"{ratio:.1f}", f"{whole.megabytes:.0f}")
    return whole


def with_methylation(path: Path) -> None:
    rng, plain = np.random.default_rng(1), path.rename(path.with_suffix(".plain"))
    with pysam.AlignmentFile(str(plain)) as source, pysam.AlignmentFile(str(path), "wb", template=source) as tagged:
        for read in source:
            sites = read.query_length // 50
            read.set_tag("MM", "C+m?," + ",".join(map(str, rng.integers(0, 20, sites).tolist())) + ";")
            read.set_tag("ML", array.array("B", rng.integers(0, 256, sites).tolist()))
            tagged.write(read)
    pysam.index(str(path))


def long_reads(folder: Path) -> None:
    run(
        "simulate",
        fasta=GRCH37,
        region=f"21:{UNSEEN + 1}-{UNSEEN + 3 * STRETCH}",
        platform="ont",
        read_length=100_000,
        compression=0,
        outdir=folder,
    )
    with_methylation(folder / "tumor.bam")


def many_contigs(folder: Path, every: int) -> None:
    """3,000 contigs of 10 kb, with reads at 30x on one in so many."""
    start, size = UNSEEN + 100_000, 10_000
    run("simulate", fasta=GRCH37, region=f"21:{start + 1}-{start + size}", depth=30, outdir=folder / "one")
    Tiling(Reference(GRCH37), "21", start, start + size, 1, 3000).fasta(folder / "reference.fa")
    tiling = Tiling(Reference(GRCH37), "21", start, start + size, 1, 3000 // every)
    tiling.reads(folder / "one/tumor.bam", folder / "tumor.bam")
    tiling.resource(folder / "one/resource.vcf.gz", folder / "resource.vcf.gz")


def other_inputs(work: Path) -> None:
    row("Input", "Floor, s", "Call, s", "Ratio, less start-up", "Peak MB")
    for depth in (500, 5000):
        panel = {"assay": "panel", "targets": 500, "depth": depth, "compression": 4}
        folder = once(
            work / f"panel{depth}", lambda folder, panel=panel: run("simulate", **WHERE, **panel, outdir=folder)
        )
        timed(f"Panel of 500 targets at {depth:,}x", folder, assay="panel", intervals=folder / "regions.bed")
    timed("100 kb reads with methylation tags", once(work / "methylated", long_reads))
    timed("3,000 contigs, reads on 30", once(work / "few-contigs", lambda folder: many_contigs(folder, 100)))
    timed("3,000 contigs, reads on all", once(work / "contigs", lambda folder: many_contigs(folder, 1)))


def make_genome(folder: Path) -> None:
    """3 Gb in 25 contigs: a Nanopore pair's evidence, an exome's reads, and a resource as dense as gnomAD."""
    tiling, ont, exome = (
        Tiling(Reference(GRCH37), "21", UNSEEN, UNSEEN + STRETCH, 40, 25),
        folder / "ont",
        folder / "exome",
    )
    run("simulate", **WHERE, platform="ont", normal_depth=30, heterozygous_per_mb=2000, compression=0, outdir=ont)
    run("simulate", **WHERE, assay="exome", targets=200, depth=100, compression=0, outdir=exome)
    tiling.fasta(folder / "reference.fa")
    tiling.targets(read_bed(exome / "regions.bed"), folder / "regions.bed")
    tiling.reads(exome / "tumor.bam", folder / "tumor.bam")
    (folder / "records").write_text(str(tiling.resource(exome / "resource.vcf.gz", folder / "resource.vcf.gz")))
    pair = {role: ont / f"{role}.bam" for role in ("tumor", "normal")}
    run("scan", **WHERE, **pair, germline_resource=ont / "resource.vcf.gz", outdir=ont / "evidence")
    tiling.evidence(Evidence([ont / "evidence"]), folder / "evidence")


def on_two_threads(one: Cost, two: Cost) -> tuple[str, str]:
    """These need an idle machine. The time in which only one core worked is what more cores would not shorten."""
    return f"{one.wall / two.wall:.2f} times as fast", f"{2 * two.wall - two.cpu:.0f} s on one core"


def exome(work: Path) -> None:
    folder = once(work / "genome", make_genome)
    options = {"assay": "exome", "intervals": folder / "regions.bed"}
    one = timed("Exome of 200,000 targets at 100x", folder, **options)
    row("Two threads", *on_two_threads(one, call(folder, "tumor.bam", **options, threads=2, repeats=1)))


def genome_tables(work: Path) -> None:
    folder = once(work / "genome", make_genome)
    evidence = Evidence([folder / "evidence"])
    row(
        "Candidates",
        evidence.size("candidates"),
        "sites",
        evidence.size("sites"),
        "panel",
        (folder / "records").read_text(),
    )
    options = {"evidence": folder / "evidence", "outdir": folder / "classified"}
    used = somacall("purity", 1, **options)
    row("purity", f"{used.cpu:.0f} s", f"{used.megabytes:.0f} MB")
    options |= {"fasta": folder / "reference.fa", "pon": folder / "resource.vcf.gz"}
    one, two = (somacall("classify", 1, **options, threads=threads) for threads in (1, 2))
    row("classify", f"{one.cpu:.0f} s", f"{one.megabytes:.0f} MB", *on_two_threads(one, two))


if __name__ == "__main__":
    sections(other_inputs, exome, genome_tables)
