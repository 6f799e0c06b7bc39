"""Ordinary inputs that are hard on a caller's speed. Each is a function that fills a folder, and its call's options."""

import array
import subprocess
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from benchmarks.harness import GRCH37, UNSEEN, run
from benchmarks.tiling import Tiling
from somacall.formats.reference import Reference

STRETCH = 3_000_000
WHERE = {"fasta": GRCH37, "region": f"21:{UNSEEN + 1}-{UNSEEN + STRETCH}"}


class HardInput(NamedTuple):
    label: str
    make: Callable[[Path], None]
    assay: str = "wgs"


def simulated(folder: Path, **options: object) -> None:
    run("simulate", **WHERE | {"compression": 4} | options, outdir=folder)


def _edit_reads(path: Path, edit: Callable[[pysam.AlignedSegment], None]) -> None:
    plain = path.rename(path.with_suffix(".plain"))
    with pysam.AlignmentFile(str(plain)) as source, pysam.AlignmentFile(str(path), "wb", template=source) as edited:
        for read in source:
            edit(read)
            edited.write(read)
    plain.unlink()
    pysam.index(str(path))


def methylated(folder: Path) -> None:
    rng = np.random.default_rng(1)

    def tag(read: pysam.AlignedSegment) -> None:
        sites = read.query_length // 50
        read.set_tag("MM", "C+m?," + ",".join(map(str, rng.integers(0, 20, sites).tolist())) + ";")
        read.set_tag("ML", array.array("B", rng.integers(0, 256, sites).tolist()))

    region = f"21:{UNSEEN + 1}-{UNSEEN + 3 * STRETCH}"
    simulated(folder, region=region, platform="ont", read_length=100_000, compression=0)
    _edit_reads(folder / "tumor.bam", tag)


def raw_umis(folder: Path) -> None:
    """Five copies of each molecule on average. Those with the same ends get the same UMI."""

    def tag(read: pysam.AlignedSegment) -> None:
        ends = min(read.reference_start, read.next_reference_start), abs(read.template_length)
        code = zlib.crc32(str(ends).encode())
        read.set_tag("RX", "".join("ACGT"[code >> shift & 3] for shift in range(0, 20, 2)))
        read.is_duplicate = False

    simulated(folder, assay="panel", targets=200, depth=1000, duplicates=0.8, compression=0)
    _edit_reads(folder / "tumor.bam", tag)


def many_contigs(folder: Path) -> None:
    start, size = UNSEEN + 100_000, 10_000
    run("simulate", fasta=GRCH37, region=f"21:{start + 1}-{start + size}", depth=30, outdir=folder / "one")
    tiling = Tiling(Reference(GRCH37), "21", start, start + size, 1, 3000)
    tiling.fasta(folder / "reference.fa")
    tiling.reads(folder / "one/tumor.bam", folder / "tumor.bam")
    tiling.resource(folder / "one/resource.vcf.gz", folder / "resource.vcf.gz")


def centromere(folder: Path) -> None:
    """Reads of ten satellite arrays, each 1% off the one in the reference, piled on it at 1,500x.

    That array is 200 kb: a unit of six 171-base monomers that differ by a fifth, in copies that differ by 2%.
    """
    rng = np.random.default_rng(1)

    def copies(unit: np.ndarray, count: int, divergence: float) -> np.ndarray:
        repeated = np.tile(unit, count)
        return (repeated + rng.integers(1, 4, len(repeated)) * (rng.random(len(repeated)) < divergence)) % 4

    satellite = copies(copies(rng.integers(0, 4, 171), 6, 0.1), 200, 0.01)
    (fasta := folder / "reference.fa").write_text(">1\n" + "".join(np.array(list("ACGT"))[satellite]) + "\n")
    pysam.faidx(str(fasta))
    parts = [folder / f"array{number}" for number in range(1, 11)]
    for number, part in enumerate(parts, 1):
        options = {"unlisted_per_mb": 20_000, "depth": 500 / number, "compression": 0}
        run("simulate", fasta=fasta, **options, seed=number, outdir=part)
    merge = ["samtools", "merge", "-f", "-c", "-p", "--write-index", folder / "tumor.bam"]
    subprocess.run([*merge, *(part / "tumor.bam" for part in parts)], check=True)
    for name in ("resource.vcf.gz", "resource.vcf.gz.tbi"):
        (parts[0] / name).replace(folder / name)


_panel = partial(simulated, assay="panel", targets=500)
_amplicons = partial(simulated, assay="amplicon", depth=100_000, mutations_per_mb=3000, indel_share=0.4)
HARD_INPUTS = {
    "panel500": HardInput("Panel of 500 targets at 500x", partial(_panel, depth=500), "panel"),
    "damaged": HardInput(
        "That panel at 1,000x, with 1% of C read as T and 0.5% of G as T",
        partial(_panel, depth=1000, formalin=0.01, oxidation=0.005),
        "panel",
    ),
    "umis": HardInput("Raw UMI reads, 200 targets at 1,000 molecules", raw_umis, "panel"),
    "amplicons": HardInput("20 Illumina amplicons at 100,000x", partial(_amplicons, targets=20), "amplicon"),
    "ont-amplicons": HardInput(
        "4 Nanopore amplicons at 100,000x", partial(_amplicons, targets=4, platform="ont"), "amplicon"
    ),
    "unstable": HardInput(
        "MSI tumor with 500 mutations a Mb, and its normal",
        partial(simulated, msi=0.5, mutations_per_mb=500, indel_share=0.4, normal_depth=30),
    ),
    "centromere": HardInput("A satellite array at 1,500x", centromere),
    "methylated": HardInput("100 kb Nanopore reads with methylation tags", methylated),
    "contigs": HardInput("3,000 contigs of 10 kb, all at 30x", many_contigs),
}
