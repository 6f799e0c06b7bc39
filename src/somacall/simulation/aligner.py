"""Send a BAM's reads through minimap2 or BWA-MEM. Only the simulated stretches are indexed."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pysam

from somacall.errors import InputError, SomacallError
from somacall.formats.contigs import match_names
from somacall.formats.intervals import Intervals
from somacall.formats.records import DUPLICATE
from somacall.formats.reference import Reference
from somacall.simulation.genome import WINDOW

_PRESETS = {"illumina": ["-x", "sr"], "hifi": ["-x", "map-hifi", "--eqx"], "ont": ["-x", "map-ont"]}


def check_aligner(aligner: str | None, platform: str) -> None:
    if aligner == "bwa" and platform != "illumina":
        raise InputError("--aligner", "bwa is for short reads", "Use minimap2")
    if aligner and not shutil.which(aligner):
        raise InputError("--aligner", f"{aligner} is not on the PATH", "Install it, or leave the option out")


def _run(command: list[str | Path], output: Path) -> None:
    with output.open("wb") as file:
        result = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise SomacallError(f"{command[0]} failed: {' '.join(result.stderr.splitlines()[-2:])}")


def _cut_out(reference: Reference, territory: Intervals, path: Path) -> list[tuple[str, int]]:
    """Write each stretch as a contig named by its number, and return where they came from."""
    pieces = [(contig, start, end) for contig, spans in territory.spans.items() for start, end in spans.tolist()]
    with path.open("wb") as file:
        for number, (contig, start, end) in enumerate(pieces):
            file.write(b">%d\n" % number)
            for at in range(start, end, WINDOW):
                file.write(reference.fetch(contig, at, min(at + WINDOW, end)) + b"\n")
    return [piece[:2] for piece in pieces]


def _lift(aligned: Path, pieces: list[tuple[str, int]], original: Path, lifted: Path) -> None:
    """Put the aligner's SAM back on the original's contigs, with its header and its duplicate flags."""
    with pysam.AlignmentFile(str(original)) as source:
        header, spelled = str(source.header), match_names({contig for contig, _ in pieces}, source.references)
        duplicates = {read.query_name for read in source if read.is_duplicate}
    moves = {str(number): (spelled[contig], start) for number, (contig, start) in enumerate(pieces)} | {"*": ("*", 0)}

    def moved(piece: str, pos: str) -> list[str]:
        return [moves[piece][0], str(int(pos) + moves[piece][1])]

    with aligned.open(encoding="utf-8") as lines, lifted.open("w", encoding="utf-8") as out:
        out.write(header)
        for cells in (line.rstrip("\n").split("\t") for line in lines if not line.startswith("@")):
            cells[1] = str(int(cells[1]) | DUPLICATE * (cells[0] in duplicates))
            cells[6:8] = moved(cells[2] if cells[6] == "=" else cells[6], cells[7])
            cells[2:4] = moved(*cells[2:4])
            tags = [tag for tag in cells[11:] if not tag.startswith(("XA:", "SA:"))]
            for tag in (tag for tag in cells[11:] if tag.startswith("SA:")):
                parts = (part.split(",") for part in tag[5:].split(";")[:-1])
                tags.append("SA:Z:" + "".join(",".join(moved(*part[:2]) + part[2:]) + ";" for part in parts))
            out.write("\t".join(cells[:11] + tags) + "\n")


def realign(
    bams: list[Path], reference: Reference, territory: Intervals, aligner: str, platform: str, compression: int,
    threads: int,
) -> None:  # fmt: skip
    """Replace each BAM, and its index, by the aligner's account of the same reads."""
    with tempfile.TemporaryDirectory(dir=bams[0].parent) as scratch:
        names = ("cut.fa", "named.bam", "reads.fq", "aligned.sam", "lifted.sam")
        fasta, named, fastq, aligned, lifted = (Path(scratch).absolute() / name for name in names)
        pieces = _cut_out(reference, territory, fasta)
        if aligner == "bwa":
            _run(["bwa", "index", fasta], aligned)
            command = ["bwa", "mem", "-p", "-C", "-K", "50000000"]
        else:
            command = ["minimap2", "-a", "-y", "--secondary=no", *_PRESETS[platform]]
        for bam in map(Path.absolute, bams):
            pysam.collate("-u", "-o", str(named), str(bam), str(Path(scratch, "part")), catch_stdout=False)
            pysam.fastq("-n", "-T", "RG", "-o", str(fastq), "-0", str(fastq), str(named))
            _run([*command, "-t", str(threads), fasta, fastq], aligned)
            _lift(aligned, pieces, bam, lifted)
            pysam.sort("--no-PG", "-l", str(compression), "-o", str(bam), str(lifted), catch_stdout=False)
            pysam.index(str(bam))
