"""CPU time of a whole call over that of `samtools view -c`, as the slope between two sizes, beside the peers."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pysam

from benchmarks.harness import DATA, GRCH37, GRCH38, PLATFORMS, UNSEEN, flags, once, row, run, sections
from benchmarks.mosaic import CONTIG, Source, write_mosaic
from benchmarks.tiling import Tiling
from benchmarks.timing import Cost, cost, floor, somacall
from somacall.formats.reference import Reference
from somacall.training.recipe.libraries import read_libraries

SIZES = (3_000_000, 12_000_000)  # at 50x: 150 and 600 million bases
COPIES = (50, 200)  # of the real reads: 160 to 230 million bases, and four times as many
MOSAICS = {"illumina": (4, 16), "hifi": (6, 24), "ont": (10, 40)}  # copies; the larger has 400 million bases or more
LONG_MOSAIC = 160
PEER_BASES = (250_000, 1_000_000)
HEAD = ("Input", "Floor, s per 100 million tumor bases", "Caller, s", "Ratio", "Fixed, s", "Peak MB")
REAL = {
    "illumina": ("illumina/HG002.bam", GRCH37, "20", 9_999_000, 10_101_000, "HG002.GRCh37.20"),
    "hifi": ("hifi/HG002.chr20.bam", GRCH38, "chr20", 8_970_000, 9_130_000, "HG002.GRCh38.chr20"),
    "ont": ("ont/HG002.chr20.bam", GRCH38, "chr20", 4_970_000, 5_150_000, "HG002.GRCh38.chr20"),
}


def simulated_sample(work: Path, platform: str, size: int) -> Path:
    def make(folder: Path) -> None:
        where = {"fasta": GRCH37, "region": f"21:{UNSEEN + 1}-{UNSEEN + size}"}
        run("simulate", **where, platform=platform, depth=50, normal_depth=30, compression=6, outdir=folder)
        as_cram = ["samtools", "view", "-C", "-T", GRCH37, "--write-index", "-o", folder / "tumor.cram"]
        subprocess.run([*as_cram, folder / "tumor.bam"], check=True)

    return once(work / f"{platform}{size}", make)


def real_sample(work: Path, platform: str, copies: int) -> Path:
    reads, fasta, contig, start, end, germline = REAL[platform]

    def make(folder: Path) -> None:
        tiling = Tiling(Reference(fasta), contig, start, end, copies)
        tiling.fasta(folder / "reference.fa")
        tiling.reads(DATA / "reads" / reads, folder / "tumor.bam")
        tiling.resource(DATA / f"germline_truth/{germline}.vcf.gz", folder / "resource.vcf.gz")

    return once(work / f"real-{platform}{copies}", make)


def mosaic_sample(work: Path, platform: str, copies: int, paired: bool = True) -> Path:
    """Every whole-genome library of the platform but Nanopore R9, which no model is for."""
    libraries = [one for one in read_libraries(DATA) if one.platform == platform and one.assay == "wgs" and not one.r9]
    sources = [Source(library.reads, library.fasta, library.regions) for library in libraries]
    sources.append(Source(DATA / "reads" / REAL[platform][0], REAL[platform][1]))
    tile = once(work / f"mosaic-{platform}", partial(write_mosaic, sources, platform))

    def make(folder: Path) -> None:
        reference = Reference(tile / "reference.fa")
        tiling = Tiling(reference, CONTIG, 0, reference.lengths[CONTIG], copies)
        tiling.fasta(folder / "reference.fa")
        for name in ("tumor.bam", "normal.bam")[: 1 + paired]:
            tiling.reads(tile / name, folder / name)
        tiling.resource(pd.read_parquet(tile / "germline.parquet"), folder / "resource.vcf.gz")

    return once(work / f"mosaic-{platform}{copies}", make)


def fasta_of(folder: Path) -> Path:
    return next(folder.glob("reference.fa"), GRCH37)


def call(folder: Path, *files: str, **options: object) -> Cost:
    inputs = {role: folder / file for role, file in zip(("tumor", "normal"), files, strict=False)}
    inputs |= {"fasta": fasta_of(folder), "germline_resource": folder / "resource.vcf.gz"}
    return somacall("call", **inputs | {"threads": 1, "outdir": folder / "out"} | options)


def aligned_bases(folder: Path) -> int:
    with pysam.AlignmentFile(str(folder / "tumor.bam")) as reads:
        return sum(read.query_alignment_length for read in reads if not read.is_unmapped)


def slope(label: str, folders: list[Path], *files: str) -> None:
    """The second sample is four times the first."""
    bases = aligned_bases(folders[0])
    small, large = (call(folder, *files) for folder in folders)
    floors = [floor(fasta_of(folder), *(folder / file for file in files), repeats=3) for folder in folders]
    caller, decoding = ((b - a) / (3 * bases) * 1e8 for a, b in ((small.cpu, large.cpu), floors))
    fixed = small.cpu - caller * bases / 1e8
    row(label, f"{decoding:.2f}", f"{caller:.2f}", f"{caller / decoding:.1f}", f"{fixed:.1f}", f"{large.megabytes:.0f}")


def mosaic(work: Path) -> None:
    """Many real libraries, most of them from hard regions, with a resource as dense as gnomAD."""
    row(*HEAD)
    for platform in PLATFORMS:
        folders = [mosaic_sample(work, platform, copies) for copies in MOSAICS[platform]]
        slope(platform, folders, "tumor.bam")
        slope(f"{platform}, paired", folders, "tumor.bam", "normal.bam")


def real(work: Path) -> None:
    """HG002's reads, repeated along one contig, with a resource as dense as gnomAD."""
    row(*HEAD)
    for platform in PLATFORMS:
        folders = [real_sample(work, platform, copies) for copies in COPIES]
        slope(platform, folders, "tumor.bam")


def simulated(work: Path) -> None:
    """The reads that the peers are timed on."""
    row(*HEAD)
    folders = [simulated_sample(work, "illumina", size) for size in SIZES]
    slope("illumina", folders, "tumor.bam")
    slope("illumina, paired", folders, "tumor.bam", "normal.bam")
    slope("illumina, CRAM", folders, "tumor.cram")


def peers(work: Path) -> None:
    """The slope between two parts of the small Illumina sample, since they take long."""
    folder = simulated_sample(work, "illumina", SIZES[0])
    tumor, normal, fasta, resource = (
        folder / name for name in ("tumor.bam", "normal.bam", "plain.fa", "resource.vcf.gz")
    )
    subprocess.run(["samtools", "faidx", "-o", fasta, GRCH37, "20", "21"], check=True)
    mutect2 = [sys.executable, "-m", "benchmarks.mutect2", "--tumor", tumor, "--fasta", fasta]
    mutect2 += flags(germline_resource=resource, outdir=folder / "mutect2")
    bcftools = 'bcftools mpileup -Ou -f "$0" "$1" -r "$2" | bcftools call -mv'
    commands = {  # the program that each needs, and its words before the region
        "Mutect2": ("java", [*mutect2, "--intervals"]),
        "Mutect2, paired": ("java", [*mutect2, "--normal", normal, "--intervals"]),
        "FreeBayes": ("freebayes", ["freebayes", "-f", fasta, "--pooled-continuous", "-F", 0.05, "-C", 3, tumor, "-r"]),
        "bcftools": ("bcftools", ["sh", "-c", bcftools, fasta, tumor]),
    }
    row("Caller", "Floor, s", "Caller, s", "Ratio")
    for name, (program, words) in commands.items():
        if shutil.which(program):
            small, large = (cost(*words, f"21:{UNSEEN + 1}-{UNSEEN + size}", repeats=1).cpu for size in PEER_BASES)
            whole = floor(GRCH37, tumor, *[normal] * (normal in words))
            decoding = whole * (PEER_BASES[1] - PEER_BASES[0]) / SIZES[0]
            row(name, f"{decoding:.3f}", f"{large - small:.1f}", f"{(large - small) / decoding:.0f}")


def two_threads(work: Path) -> None:
    """From start to end. This needs an idle machine."""
    folder = mosaic_sample(work, "illumina", LONG_MOSAIC, paired=False)
    floor(fasta_of(folder), folder / "tumor.bam", repeats=1)  # brings it into the page cache
    one, two = (call(folder, "tumor.bam", threads=threads, repeats=1) for threads in (1, 2))
    row("One thread, s", "Two", "Speed-up", "CPU s with two", "Of them in the main process")
    row(f"{one.wall:.1f}", f"{two.wall:.1f}", f"{one.wall / two.wall:.2f}", f"{two.cpu:.1f}", f"{two.main:.1f}")


def start(work: Path) -> None:
    """A call with nothing compiled, and the same call again. This needs an idle machine."""
    folder = mosaic_sample(work, "illumina", 1)
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        for label, files in (("First call", 1), ("The next", 1), ("Then the first pair", 2)):
            row(label, f"{call(folder, *('tumor.bam', 'normal.bam')[:files], repeats=1).wall:.1f} s")
    row("--help", f"{somacall('--help').wall:.2f} s")


if __name__ == "__main__":
    sections(mosaic, real, simulated, peers, two_threads, start)
