"""Whether replacements, near pairs and duplications in real reads come out as one right PASS record.

An allele counts if five molecules cross a junction: a read of each covers a breakpoint, with any microhomology, and 10
bases on both sides. A record is right if applying it to the reference gives the sequence of the true allele; at a
germline SNV inside a duplication either base will do. Other records count within 30 bases of the allele and its
microhomology, unless they are in the germline truth or also pass in the unmodified reads.

    one right record    the right record passes, once, and no other does
    right in pieces     several PASS records together spell the allele; for Mutect2 only
    wrong PASS allele   any other case with a PASS record
    right but filtered  nothing passes, but the right record is there; for Mutect2 it may be in pieces
    missed              the rest

Outside the confident regions of that truth the person has unlisted alleles, which count against the caller where
they touch a written one. So long reads have a second row, for the alleles inside those regions.

Calls are tumor-only, with the person's germline truth as resource and a purity of 1, as fractions reach 0.5.
SOMACALL names the command to measure.
`--tuning` uses the regions that the models were trained on. Limits may be chosen there, and on nothing else here.
"""

import argparse
import csv
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from benchmarks.complex_reads import FLANK, KINDS, UNMODIFIED, align, make_reads, write_table
from benchmarks.harness import DATA, flags, once, row
from benchmarks.mutect2 import mutect2
from benchmarks.real_reads import HELD_OUT, TUNING, Reads
from somacall.formats.intervals import Intervals, read_bed

ROWS = {
    "illumina": ("illumina", "bwa mem -p"),
    "illumina-costly-gaps": ("illumina", "bwa mem -p -w 10"),
    "illumina-costly-clips": ("illumina", "bwa mem -p -w 3 -B 1 -O 1 -E 2 -L 60 -T 15"),
    "hifi": ("hifi", "minimap2 -a -x map-hifi"),
    "hifi-costly-gaps": ("hifi", "minimap2 -a -x map-hifi -O 20,50 -E 4,3 -r 50,50 -z 100,50"),
    "ont": ("ont", "minimap2 -a -x map-ont"),
}
OUTCOMES = RIGHT, PIECES, WRONG, FILTERED, MISSED = (
    "one right record",
    "right in pieces",
    "wrong PASS allele",
    "right but filtered",
    "missed",
)
SIZES = ((2, 10), (11, 50), (51, 150), (151, 500))
MIN_MOLECULES = 5
NEAR = 30


class Change(NamedTuple):
    start: int
    end: int
    alt: str


class Record(NamedTuple):
    change: Change
    passes: bool
    text: str


def normalized(start: int, end: int, alt: str, reference: str) -> Change:
    """Trimmed and left-aligned, without an anchor base."""
    while end > 0 and (alt or reference[start - 1])[-1] == reference[end - 1] and (alt or start < end):
        if not alt:
            start, alt = start - 1, reference[start - 1]
        end, alt = end - 1, alt[:-1]
        if end < start:
            start, alt = end, reference[end] + alt
    while alt and start < end and alt[0] == reference[start]:
        start, alt = start + 1, alt[1:]
    return Change(start, end, alt)


def read_records(vcf: Path, reference: str) -> dict[str, list[Record]]:
    """By contig, one for each ALT. Symbolic deletions and duplications are spelled out."""
    records = defaultdict(list)
    for record in pysam.VariantFile(str(vcf)):
        filters, span = ";".join(record.filter), reference[record.start : record.stop]
        spelled = {"<DEL>": span[:1], "<DUP>": span + span[1:], "<DUP:TANDEM>": span + span[1:]}
        for alt in record.alts or ():
            change = normalized(record.start, record.stop, spelled.get(alt, alt), reference)
            text = f"{record.pos}:{record.ref}>{alt}:{filters}:{record.qual or 0:.0f}"
            records[record.chrom].append(Record(change, filters == "PASS", text))
    return records


def spells(changes: list[Change], allele: dict, reference: str) -> bool:
    called = reference
    for start, end, alt in sorted(changes, reverse=True):
        called = called[:start] + alt + called[end:]
    left, right = reference[: int(allele["start"])], reference[int(allele["end"]) :]
    if len(called) != len(left) + len(allele["alt"]) + len(right):
        return False
    pairs = zip(called[len(left) :], allele["alt"], allele["alt_phased"], strict=False)
    return called.startswith(left) and called.endswith(right) and all(base in true for base, *true in pairs)


def outcome(allele: dict, records: list[Record], reference: str, pieces: bool) -> str:
    passing = [record.change for record in records if record.passes]
    if not passing:
        changes = [record.change for record in records]
        spellings = [[change] for change in changes] + [changes] * pieces
        return FILTERED if any(spells(each, allele, reference) for each in spellings) else MISSED
    if not spells(passing, allele, reference):
        return WRONG
    return RIGHT if len(passing) == 1 else PIECES if pieces else WRONG


def complete_truth(source: Reads) -> Intervals | None:
    """Where the person's germline truth is complete, in the inputs' positions; None if that is not known."""
    if not (bed := DATA / f"germline_truth/{source.germline}.bed").exists():
        return None
    chrom, first = re.split("[:-]", source.region)[:2]
    return Intervals({UNMODIFIED: (read_bed(bed).spans[chrom] - (int(first) - 1 - FLANK)).clip(0)})


def score(source: Reads, inputs: Path, vcf: Path, pieces: bool) -> Iterator[dict]:
    """Each allele of the truth with its outcome and the records near it."""
    reference = pysam.FastaFile(str(inputs / "reference.fa"))[UNMODIFIED]
    calls = read_records(vcf, reference)
    germline = read_records(inputs / "resource.vcf.gz", reference)[UNMODIFIED]
    background = {record.change for record in germline + calls[UNMODIFIED] if record.passes}
    confident = complete_truth(source)
    with (inputs / "truth.tsv").open() as truth:
        for allele in csv.DictReader(truth, delimiter="\t"):
            low, high = int(allele["low"]) - NEAR, int(allele["high"]) + NEAR
            near = [each for each in calls[allele["contig"]] if low <= each.change.end and each.change.start <= high]
            own = [each for each in near if each.change not in background or spells([each.change], allele, reference)]
            result = {"library": inputs.name, "outcome": outcome(allele, own, reference, pieces)}
            result["confident"] = bool(confident and confident.contains(UNMODIFIED, np.arange(low, high)).all())
            yield result | allele | {"records": " ".join(record.text for record in near)}


def call(caller: str, platform: str, inputs: Path, aligned: Path) -> Path:
    """The VCF. Mutect2's is kept between runs."""
    files = {"tumor": aligned / "tumor.bam", "fasta": inputs / "reference.fa", "intervals": inputs / "regions.bed"}
    if caller == "mutect2":
        once(aligned / caller, partial(mutect2, **files, germline_resource=inputs / "resource.af.vcf.gz"))
    else:
        options = flags(**files, germline_resource=inputs / "resource.vcf.gz", platform=platform, sample="calls")
        command = [*shlex.split(os.environ.get("SOMACALL", "somacall")), "call", *options]
        done = subprocess.run(
            [*command, *flags(purity=1, threads=1, outdir=aligned / caller)], capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{shlex.join(command)}\n{done.stderr}")
    return aligned / caller / "calls.vcf.gz"


def libraries(name: str, count: int, tuning: bool, folder: Path) -> Iterator[tuple[Reads, Path, Path]]:
    """The folders of inputs and of alignments of the row's libraries, which share the count."""
    platform, aligner = ROWS[name]
    sources = [(i, each) for i, each in enumerate(TUNING if tuning else HELD_OUT) if each.platform == platform]
    for rank, (i, source) in enumerate(sources):
        if share := len(range(rank, count, len(sources))):
            label = f"{platform}.{Path(source.file).stem}.{'tuning' if tuning else 'heldout'}.{share}"
            inputs = once(folder / label, partial(make_reads, source, share, 1000 * (i + 1 + 10 * tuning)))
            yield source, inputs, once(inputs / name, partial(align, inputs, aligner))


def report(name: str, caller: str, alleles: list[dict], breakdown: bool) -> None:
    def line(label: str, some: list[dict]) -> None:
        counts = Counter(allele["outcome"] for allele in some if int(allele["molecules"]) >= MIN_MOLECULES)
        if n := counts.total():
            row(label, caller, f"{n} of {len(some)}", *(f"{counts[o]} ({counts[o] / n:.1%})" for o in OUTCOMES))

    line(name, alleles)
    if ROWS[name][0] != "illumina":  # two of the three Illumina libraries have no confident regions
        line(f"{name}, confident regions", [allele for allele in alleles if allele["confident"]])
    for kind in KINDS if breakdown else ():
        of_kind = [allele for allele in alleles if allele["kind"] == kind]
        for low, high in SIZES:
            line(f"{name}, {kind} of {low}-{high}", [each for each in of_kind if low <= int(each["size"]) <= high])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--tuning", action="store_true", help="the tuning regions, not the held-out ones")
    parser.add_argument("--count", type=int, default=1000, help="alleles for each platform")
    parser.add_argument("--keep", type=Path, help="a folder that keeps inputs, calls and tables of outcomes")
    parser.add_argument("--mutect2", choices=("also", "skip", "only"), default="also", help="on the Illumina rows")
    parser.add_argument("--inputs-only", action="store_true", help="make the inputs and call nothing")
    parser.add_argument("--label", default="somacall", help="the caller's name in the table and in the kept folder")
    parser.add_argument("--breakdown", action="store_true", help="add rows by kind and size")
    chosen = parser.parse_args()
    if unknown := set(chosen.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    row("Reads", "Caller", "Alleles with five molecules", *(each[0].upper() + each[1:] for each in OUTCOMES))
    row(*["---"] * (3 + len(OUTCOMES)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = chosen.keep or Path(scratch)
        for name in chosen.rows or ROWS:
            platform = ROWS[name][0]
            callers = [chosen.label] * (chosen.mutect2 != "only")
            callers += ["mutect2"] * (chosen.mutect2 != "skip" and platform == "illumina")
            made = list(libraries(name, chosen.count, chosen.tuning, folder)) if callers else []
            for caller in [] if chosen.inputs_only else callers:
                alleles = [
                    allele
                    for source, inputs, aligned in made
                    for allele in score(
                        source, inputs, call(caller, platform, inputs, aligned), pieces=caller == "mutect2"
                    )
                ]
                write_table(folder / f"{name}.{caller}.tsv", alleles)
                report(name, caller, alleles, chosen.breakdown)


if __name__ == "__main__":
    main()
