"""Complex alleles written into real reads, which are then realigned from FASTQ.

Each seed is a contig: a copy of the region and its flanks, with other alleles in the same reads. Its reads are aligned
to that contig alone, so repeats elsewhere in the genome lower no mapping quality. One more contig has no allele.
Carriers are molecules of one haplotype, phased by the germline alleles that the reads show. Positions are 0-based.
"""

import csv
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count as counting
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from numpy.random import Generator

from benchmarks.harness import DATA
from benchmarks.real_reads import Reads

KINDS = ("replacement", "near pair", "duplication")
UNMODIFIED = "unmodified"
FLANK = 5000  # of a contig; long reads are cut there
MAX_FRAGMENT = 1000  # also the least distance between alleles
CLEARANCE = 20  # between a breakpoint and a germline variant
ANCHOR = 10  # bases on both sides of a junction

Bases = np.ndarray  # ACGTN as 0 to 4, so that XOR with a number below 4 is a substitution
CODES = np.full(256, 4, np.uint8)
CODES[list(b"ACGT")] = range(4)
LETTERS, COMPLEMENTS = np.frombuffer(b"ACGTNNNN", np.uint8), np.frombuffer(b"TGCANNNN", np.uint8)


def encode(text: str) -> Bases:
    return CODES[np.frombuffer(text.upper().encode(), np.uint8)]


def decode(bases: Bases, letters: np.ndarray = LETTERS) -> str:
    return letters[bases].tobytes().decode()


class Germline(NamedTuple):
    start: int
    ref: str
    alleles: tuple[str, ...]  # of the two haplotypes

    @property
    def end(self) -> int:
        return self.start + len(self.ref)

    @property
    def is_indel(self) -> bool:
        return any(len(allele) != len(self.ref) for allele in self.alleles)


class Edit(NamedTuple):
    """Put `bases` in place of start:end, and after them a copy of the `duplicated` bases before `start`."""

    start: int
    end: int
    bases: Bases
    duplicated: int = 0


class Allele(NamedTuple):
    kind: str
    edits: list[Edit]
    fraction: float
    haplotype: int

    @property
    def start(self) -> int:
        return self.edits[0].start - self.edits[0].duplicated

    @property
    def end(self) -> int:
        return self.edits[-1].end

    @property
    def growth(self) -> int:
        return sum(len(bases) + duplicated - (end - start) for start, end, bases, duplicated in self.edits)

    def apply(self, sequence: Bases, shift: int = 0) -> Bases:
        for start, end, bases, duplicated in reversed(self.edits):
            left = sequence[: start + shift]
            sequence = np.concatenate([left, bases, left[len(left) - duplicated :], sequence[end + shift :]])
        return sequence

    def breakpoints(self, reference: Bases) -> tuple[int, int]:
        """Where the altered sequence leaves the left flank and joins the right one. Microhomology makes them cross."""
        altered = self.apply(reference)
        n = min(len(altered), len(reference))
        leaves = np.argmax(altered[:n] != reference[:n])
        return int(leaves), len(altered) - int(np.argmax(altered[-n:][::-1] != reference[-n:][::-1]))


def crosses(start: int, end: int, breakpoints: tuple[int, int]) -> bool:
    """Whether a read at start:end of the altered sequence covers a junction."""
    leaves, joins = breakpoints
    junctions = [(joins, leaves)] if joins <= leaves else [(leaves, leaves), (joins, joins)]
    return any(start <= low - ANCHOR and high + ANCHOR <= end for low, high in junctions)


@dataclass(frozen=True)
class Read:
    bases: Bases
    qualities: np.ndarray
    positions: np.ndarray  # clips run on without gaps; an inserted base has the position before it
    errors: np.ndarray  # XOR with the true base, or -1 for an inserted base or an N
    aligned: tuple[int, int]
    reverse: bool

    def between(self, start: int, end: int) -> slice:
        return slice(*np.searchsorted(self.positions, [start, end]))

    def sequenced(self, template: Bases, offsets: np.ndarray, part: slice = slice(None)) -> Bases:
        """The template at these offsets, with the errors of this part of the read."""
        errors = self.errors[part]
        return np.where(errors < 0, self.bases[part], template[offsets] ^ errors).astype(np.uint8)

    def shows(self, variant: Germline) -> int:
        """1 for the first allele, -1 for the second, else 0. An indel is told by its length."""
        margin = CLEARANCE * variant.is_indel
        if variant.start - margin < self.aligned[0] or variant.end + margin > self.aligned[1]:
            return 0
        seen = decode(self.bases[self.between(variant.start - margin, variant.end + margin)])
        first, second = (len(seen) == len(each) + 2 * margin if margin else seen == each for each in variant.alleles)
        return first - second

    def fastq(self, bases: Bases, qualities: np.ndarray) -> str:
        """A record, less its name, in the direction of sequencing."""
        step, letters = (-1, COMPLEMENTS) if self.reverse else (1, LETTERS)
        return f"{decode(bases[::step], letters)}\n+\n{(qualities[::step] + 33).tobytes().decode()}\n"


class Library:
    """The unmodified molecules of a region, and the person's two haplotypes, in the coordinates of a contig."""

    def __init__(self, source: Reads) -> None:
        chrom, region = source.region.split(":")
        first, last = map(int, region.split("-"))
        self.origin, self.short = first - 1 - FLANK, source.platform == "illumina"
        self.reference = encode(pysam.FastaFile(str(source.fasta)).fetch(chrom, self.origin, last + FLANK))
        self.germline = [
            Germline(record.start - self.origin, record.ref, alleles)
            for record in pysam.VariantFile(str(source.resource)).fetch(chrom, self.origin + 100, last + FLANK - 100)
            if None not in (alleles := record.samples[0].alleles)
        ]
        self.variant, self.indel = np.zeros((2, len(self.reference)), bool)
        for each in self.germline:
            self.variant[each.start : each.end] = True
            self.indel[each.start : each.end] |= each.is_indel
        named = defaultdict(list)
        with pysam.AlignmentFile(str(DATA / "reads" / source.file), reference_filename=str(source.fasta)) as bam:
            for record in bam.fetch(chrom, first - 1 - MAX_FRAGMENT, last + MAX_FRAGMENT):
                if not record.flag & 0xF04:  # mapped, primary, passing and no duplicate
                    named[record.query_name].insert(record.is_read2, self.read(record))
        self.molecules = [reads for reads in named.values() if len(reads) == 1 + self.short]
        self.fastq = [[read.fastq(read.bases, read.qualities) for read in reads] for reads in self.molecules]
        self.starts = np.array([min(read.positions[0] for read in reads) for reads in self.molecules])
        self.ends = np.array([max(read.positions[-1] for read in reads) + 1 for reads in self.molecules])
        self.votes = self.phase()
        self.haplotypes = [self.haplotype(0), self.haplotype(1)]

    def read(self, record: pysam.AlignedSegment) -> Read:
        start = record.reference_start - self.origin
        at, parts = start - record.query_alignment_start, []
        for operation, length in record.cigartuples:
            if operation == pysam.CINS:
                parts.append(np.full(length, at - 1))
            elif operation != pysam.CHARD_CLIP:
                parts.append(np.arange(at, at + length * (operation != pysam.CDEL)))
                at += length
        positions = np.concatenate(parts)
        part = slice(*np.searchsorted(positions, [0, len(self.reference)]))
        positions, bases = positions[part], encode(record.query_sequence)[part]
        errors = (bases ^ self.reference[positions]).astype(np.int8) * ~self.variant[positions]
        errors[1:][positions[1:] == positions[:-1]] = -1
        errors[bases > 3] = -1
        aligned = max(start, 0), min(record.reference_end - self.origin, len(self.reference))
        return Read(bases, np.array(record.query_qualities)[part], positions, errors, aligned, record.is_reverse)

    def phase(self) -> np.ndarray:
        """Order each heterozygous pair as the molecules so far have it. Gives their votes for the first haplotype."""
        votes = np.zeros(len(self.molecules))
        for i, variant in enumerate(self.germline):
            if variant.alleles[0] != variant.alleles[1]:
                over = np.flatnonzero((self.starts <= variant.start) & (variant.start < self.ends))
                shown = np.sign([sum(read.shows(variant) for read in self.molecules[each]) for each in over])
                if shown @ np.clip(votes[over], -1, 1) < 0:
                    self.germline[i], shown = variant._replace(alleles=variant.alleles[::-1]), -shown
                votes[over] += shown * (0.1 if variant.is_indel else 1)
        return votes

    def haplotype(self, which: int) -> tuple[Bases, np.ndarray]:
        """Its sequence, and what to add to a reference position to get the position in it."""
        parts, shifts, at = [], np.zeros(len(self.reference), int), 0
        for variant in self.germline:
            if variant.start >= at and (allele := variant.alleles[which]) != variant.ref:
                parts += [self.reference[at : variant.start], encode(allele)]
                at = variant.end
                shifts[at:] += len(allele) - len(variant.ref)
        return np.concatenate([*parts, self.reference[at:]]), shifts

    def near_indel(self, start: int, end: int) -> bool:
        return self.indel[max(start - CLEARANCE, 0) : end + CLEARANCE].any()


def draw_edits(kind: str, rng: Generator) -> list[Edit]:
    """Edits from position 0. An SNV has as its base the XOR with the reference."""

    def random_bases(n: int) -> Bases:
        return rng.integers(0, 4, n, np.uint8)

    def snv(at: int) -> Edit:
        return Edit(at, at + 1, rng.integers(1, 4, 1, np.uint8))

    def indel(at: int) -> Edit:
        n = int(11 ** rng.random())
        return Edit(at, at + n, random_bases(0)) if rng.random() < 0.5 else Edit(at, at, random_bases(n))

    size = int(2 * (501 / 2) ** rng.random())
    if kind == "replacement":
        return [Edit(0, size, random_bases(rng.integers(0, 51)))]
    if kind == "duplication":
        return [Edit(size, size, random_bases(rng.integers(1, 51) * rng.integers(2)), size)]
    if rng.random() < 1 / 3:
        return [snv(0), snv(int(rng.integers(1, 3)))]
    first, second = ((indel, snv), (snv, indel), (indel, indel))[rng.integers(3)]
    left = first(0)
    return [left, second(left.end + int(rng.integers(1, 15)))]


def draw_allele(kind: str, slot: int, library: Library, rng: Generator) -> Allele | None:
    """An allele in the MAX_FRAGMENT bases from `slot`, unless germline variants leave it no room."""
    drawn, reference = draw_edits(kind, rng), library.reference
    for at in (slot + rng.integers(0, MAX_FRAGMENT - drawn[-1].end, 50)).tolist():
        edits = [
            Edit(at + start, at + end, bases ^ reference[at + start] if end - start == 1 else bases, duplicated)
            for start, end, bases, duplicated in drawn
        ]
        allele = Allele(kind, edits, round(rng.uniform(0.1, 0.5), 3), int(rng.integers(2)))
        crowded = any(library.variant[each - CLEARANCE : each + CLEARANCE].any() for each in (at, allele.end))
        if not (crowded or library.near_indel(at, allele.end) or np.array_equal(allele.apply(reference), reference)):
            return allele
    return None


def short_reads(
    library: Library, allele: Allele, carriers: np.ndarray, rng: Generator
) -> tuple[np.ndarray, list[list[str]], int]:
    """Sequence carriers anew from the altered haplotype, each with its own fragment length, errors and qualities.

    Those that start in removed bases vanish. New ones start in added bases at the local rate, patterned on neighbours.
    Gives the molecules to drop, those to add, and how many cross a junction.
    """
    haplotype, shifts = library.haplotypes[allele.haplotype]
    start, shift, starts = allele.edits[0].start, shifts[allele.start], library.starts
    altered, breakpoints = allele.apply(haplotype, shift), allele.breakpoints(library.reference)
    proper = library.ends - starts <= MAX_FRAGMENT
    dropped = np.flatnonzero(carriers & proper & (starts < allele.end) & (library.ends > start))
    placed = [(each, starts[each] + shifts[starts[each]]) for each in dropped if starts[each] < start]
    neighbours = np.flatnonzero(proper & (abs(starts - start) < MAX_FRAGMENT / 2))
    added = allele.end - start + allele.growth
    for _ in range(rng.poisson(len(neighbours) / MAX_FRAGMENT * added * allele.fraction)):
        placed.append((rng.choice(neighbours), start + shift + rng.integers(added)))
    molecules, crossing = [], 0
    for each, at in placed:
        records, crossed = [], False
        for read in library.molecules[each]:
            offsets = read.positions - starts[each] + at
            if library.near_indel(read.positions[0], read.positions[-1]):  # its gaps and clips are no errors
                offsets = offsets[0] + np.arange(len(offsets))
                bases = np.where(read.qualities < 10, read.sequenced(altered, offsets), altered[offsets])
            else:
                bases = read.sequenced(altered, offsets)
            records.append(read.fastq(bases, read.qualities))
            crossed |= crosses(offsets[0] - shift, offsets[-1] + 1 - shift, breakpoints)
        molecules.append(records)
        crossing += crossed
    return dropped, molecules, crossing


def long_read(library: Library, read: Read, alleles: list[Allele], rng: Generator) -> str:
    """Splice alleles in. New bases get the errors and qualities of another stretch of the read.

    A read that ends inside an allele is cut back to its edge.
    """
    bases, qualities, (low, high) = read.bases, read.qualities, read.aligned
    for allele in reversed(alleles):
        if allele.start < low or allele.end > high:
            inside = read.between(allele.start, allele.end)
            kept = slice(inside.start) if allele.end > high else slice(inside.stop, None)
            bases, qualities = bases[kept], qualities[kept]
            continue
        for start, end, new, duplicated in reversed(allele.edits):
            stretches = rng.integers(low, max(high - len(new), low + 1), 20)
            at = min(stretches, key=lambda each: library.near_indel(each, each + len(new)))
            stretch, old = read.between(at, at + len(new)), read.between(start, end)
            copy = read.between(start - duplicated, start)
            noisy = read.sequenced(new, read.positions[stretch] - at, stretch)
            bases = np.concatenate([bases[: old.start], noisy, read.bases[copy], bases[old.stop :]])
            qualities = np.concatenate(
                [qualities[: old.start], read.qualities[stretch], read.qualities[copy], qualities[old.stop :]]
            )
    return read.fastq(bases, qualities)


def write_in(library: Library, alleles: list[Allele], rng: Generator) -> tuple[list[list[str]], Counter]:
    """The FASTQ records of every molecule, and by allele the number of molecules across a junction."""
    molecules, crossing, carried = list(library.fastq), Counter(), defaultdict(list)
    haplotypes = np.where(library.votes == 0, rng.integers(2, size=len(molecules)), library.votes < 0)
    for i, allele in enumerate(alleles):
        carriers = (haplotypes == allele.haplotype) & (rng.random(len(haplotypes)) < 2 * allele.fraction)
        if library.short:
            dropped, added, crossing[i] = short_reads(library, allele, carriers, rng)
            molecules += added
            for each in dropped:
                molecules[each] = []
            continue
        breakpoints = allele.breakpoints(library.reference)
        for each in np.flatnonzero(carriers):
            low, high = library.molecules[each][0].aligned
            if low < allele.end and allele.start < high:
                carried[each].append(allele)
                whole = low <= allele.start and allele.end <= high
                crossing[i] += whole and crosses(low, high + allele.growth, breakpoints)
    for each, its in carried.items():
        molecules[each] = [long_read(library, library.molecules[each][0], its, rng)]
    return molecules, crossing


def describe(library: Library, allele: Allele) -> dict:
    """A row of the truth. `alt_phased` has the germline SNVs of a duplication; `low:high` adds any microhomology."""
    haplotype, shifts = library.haplotypes[allele.haplotype]
    start, end, shift = allele.start, allele.end, shifts[allele.start]
    leaves, joins = allele.breakpoints(library.reference)
    return {
        "start": start,
        "end": end,
        "low": min(start, joins - max(allele.growth, 0)),
        "high": max(end, leaves - min(allele.growth, 0)),
        "kind": allele.kind,
        "size": end - start,
        "untemplated": sum(len(edit.bases) for edit in allele.edits),
        "fraction": allele.fraction,
        "ref": decode(library.reference[start:end]),
        "alt": decode(allele.apply(library.reference[start:end], -start)),
        "alt_phased": decode(allele.apply(haplotype[start + shift : end + shift], -start)),
    }


def draw_contigs(library: Library, count: int, first_seed: int) -> Iterator[tuple[str, list[Allele], Generator]]:
    yield UNMODIFIED, [], np.random.default_rng(0)
    drawn = 0
    for seed in counting(first_seed):
        rng, alleles = np.random.default_rng(seed), []
        first = FLANK + int(rng.integers(100, 2 * MAX_FRAGMENT))
        for slot in range(first, len(library.reference) - FLANK - MAX_FRAGMENT - 100, 2 * MAX_FRAGMENT):
            if drawn < count and (allele := draw_allele(KINDS[drawn % 3], slot, library, rng)):
                alleles.append(allele)
                drawn += 1
        yield f"seed{seed}", alleles, rng
        if drawn == count:
            return


def write_resource(path: Path, library: Library, contigs: list[str], info: str) -> None:
    with path.open("w") as out:
        out.write('##fileformat=VCFv4.2\n##INFO=<ID=AF,Number=A,Type=Float,Description="Allele frequency">\n')
        out.writelines(f"##contig=<ID={contig},length={len(library.reference)}>\n" for contig in contigs)
        out.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for contig in contigs:
            for start, ref, alleles in library.germline:
                for alt in sorted(set(alleles) - {ref}):
                    out.write(f"{contig}\t{start + 1}\t.\t{ref}\t{alt}\t.\tPASS\t{info}\n")
    pysam.tabix_index(str(path), preset="vcf", force=True)


def write_table(path: Path, rows: list[dict]) -> None:
    with path.open("w") as out:
        table = csv.DictWriter(out, list(rows[0]), delimiter="\t", lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


def make_reads(source: Reads, count: int, first_seed: int, folder: Path) -> None:
    """Write fastq/, reference.fa, regions.bed, truth.tsv, and the germline resource with and without frequencies."""
    library, contigs, truth = Library(source), [], []
    (folder / "fastq").mkdir(exist_ok=True)
    for contig, alleles, rng in draw_contigs(library, count, first_seed):
        molecules, crossing = write_in(library, alleles, rng)
        with (folder / f"fastq/{contig}.fq").open("w") as out:
            for i in rng.permutation(len(molecules)):
                out.writelines(f"@{contig}.{i}\n{record}" for record in molecules[i] if record[0] != "\n")
        contigs.append(contig)
        truth += [{"contig": contig, "molecules": crossing[i]} | describe(library, a) for i, a in enumerate(alleles)]
    sequence = decode(library.reference)
    (folder / "reference.fa").write_text("".join(f">{contig}\n{sequence}\n" for contig in contigs))
    pysam.faidx(str(folder / "reference.fa"))
    (folder / "regions.bed").write_text("".join(f"{each}\t{FLANK}\t{len(sequence) - FLANK}\n" for each in contigs))
    write_resource(folder / "resource.vcf", library, contigs, ".")
    write_resource(folder / "resource.af.vcf", library, contigs, "AF=0.5")
    write_table(folder / "truth.tsv", truth)


def align(inputs: Path, aligner: str, folder: Path) -> None:
    """Write tumor.bam from the folder of `make_reads`. `aligner` is a bwa or minimap2 command without its files."""
    reference, scratch = pysam.FastaFile(str(inputs / "reference.fa")), folder / "scratch"
    scratch.mkdir(exist_ok=True)
    fasta, sam = scratch / "contig.fa", scratch / "reads.sam"
    with sam.open("w") as out:
        out.writelines(f"@SQ\tSN:{contig}\tLN:{len(reference[contig])}\n" for contig in reference.references)
        out.write("@RG\tID:tumor\tSM:tumor\n")
        for contig in reference.references:
            fasta.write_text(f">{contig}\n{reference[contig]}\n")
            if aligner.startswith("bwa"):
                subprocess.run(["bwa", "index", fasta], check=True, capture_output=True)
            command = [*aligner.split(), "-t1", "-R", r"@RG\tID:tumor\tSM:tumor", fasta, inputs / f"fastq/{contig}.fq"]
            lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines(True)
            out.writelines(line for line in lines if line[0] != "@")
    pysam.sort("-l1", "-o", str(folder / "tumor.bam"), str(sam))
    pysam.index(str(folder / "tumor.bam"))
    shutil.rmtree(scratch)
