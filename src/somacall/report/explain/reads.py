"""Reopening the reads at one position, with scan's own code."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pysam
from numpy.typing import NDArray

from somacall.evidence.encoding import ImageShapes
from somacall.evidence.layout import LETTERS
from somacall.evidence.loci import CandidateRule, spell
from somacall.evidence.molecules import Copies
from somacall.evidence.primers import between_primers
from somacall.formats.alignments import open_alignments
from somacall.formats.intervals import inside
from somacall.formats.records import DUPLEX_PARENT, DUPLICATE, FATES, FLAGGED, base_at, fate, query_at
from somacall.report.explain.question import Question
from somacall.report.reads.reopening import alleles_of, forcing, windows
from somacall.report.reads.stacks import ROLES, Stacks, stacks_at
from somacall.report.records import Allele
from somacall.scan.alleles import suggested
from somacall.scan.candidates import Batch
from somacall.scan.plan import Plan
from somacall.scan.reader import Reader
from somacall.scan.samples import Sample

_ONE_READ = CandidateRule(1, 1, 0.0)


@dataclass(frozen=True)
class Sighting:
    allele: Allele
    table: pd.DataFrame  # its row of the candidates table, without scores
    stacks: Stacks
    tensor: NDArray[np.uint8]
    image: NDArray[np.uint8] | None


def discover(plan: Plan, question: Question) -> tuple[list[Allele], list[dict[str, int]]]:
    """Every allele that any read has on the position or could have there, and those too long to call."""
    alleles, oversized = [], []
    for scanned in windows(plan):
        window = scanned.alleles.window
        layout, loci = window.layout, suggested(window, _ONE_READ, window.bounds(), plan.targets.spans[window.contig])
        spelled, table = spell(loci, layout.bases), loci.table
        pos, end = layout.true(spelled.pos), layout.true(table["pos"]) + np.maximum(table["tract"], 1)
        for row in np.flatnonzero((pos <= question.pos) & (question.pos < end)):
            alleles.append(Allele(question.chrom, int(pos[row]), spelled.ref[row].as_py(), spelled.alt[row].as_py()))
        oversized += pa.table(scanned.oversized).to_pylist()
    return alleles, oversized


def measure(plan: Plan, question: Question, alleles: Sequence[Allele], shapes: ImageShapes | None) -> list[Sighting]:
    """Those alleles that any read comes near; the position itself is among them, with the ALT N."""
    position = Allele(question.chrom, question.pos, "", "")
    wanted = {*alleles, position._replace(ref=question.base, alt="N")}
    return [
        _sighting(batch, row, allele, shapes)
        for scanned in windows(forcing(plan, [*alleles, position]))
        for batch in scanned.batches
        for row, allele in enumerate(alleles_of(batch))
        if allele in wanted
    ]


def _sighting(batch: Batch, row: int, allele: Allele, shapes: ImageShapes | None) -> Sighting:
    rows = np.array([row])
    image = batch.images(rows, getattr(shapes, allele.kind))[0] if shapes and batch.window.normal else None
    table = pa.table(batch.table(rows)).to_pandas()
    return Sighting(allele, table, stacks_at(batch, row), batch.pileups(rows)[0], image)


def _shown_by(read: pysam.AlignedSegment, pos: int) -> str:
    if not read.query_sequence:
        return "no base"
    places = read.get_reference_positions(full_length=True)
    return read.query_sequence[places.index(pos)] if pos in places else "a gap"


def _base_in(copies: Copies, read: np.void, question: Question) -> str:
    here, following = (query_at(copies.buffer, read, int(question.pos - read["start"] + step)) for step in (0, 1))
    if here == following:
        return "a gap"
    code = base_at(copies.buffer, read, here)
    return chr(LETTERS[code]) if code else question.base


def _copies_and_primers(plan: Plan, question: Question) -> Iterator[tuple[str, str, str]]:
    """The sample, the reason and the base of each read that passed the read rules and still does not count."""
    pos, primers = question.pos, plan.primers.spans.get(question.chrom) if plan.primers else None
    for scanned in windows(plan):
        window = scanned.alleles.window
        if not inside(window.true_spans(window.targets), [pos])[0]:
            continue
        for role, copies in zip(ROLES, window.copies, strict=False):
            rows = (copies.reads["start"] <= pos) & (pos < copies.reads["end"]) & (copies.reads["length"] > 0)
            reads, kept = copies.reads[rows], copies.kept[rows]
            yield from ((role, FATES[FLAGGED], _base_in(copies, read, question)) for read in reads[~kept])
            if primers is not None:
                firsts, lasts = between_primers(reads, primers)
                trimmed = reads[kept & ((pos < firsts) | (pos >= lasts))]
                yield from ((role, "primer", _base_in(copies, read, question)) for read in trimmed)


def _reads_at(plan: Plan, sample: Sample, question: Question) -> Iterator[pysam.AlignedSegment]:
    for lane in sample.lanes:
        if contig := lane.contigs.get(question.chrom):
            with open_alignments(lane.path, plan.reference, lane.index) as file:
                yield from file.fetch(contig, question.pos, question.pos + 1)


def is_too_deep(plan: Plan, question: Question) -> bool:
    with closing(Reader(plan)) as reader:
        for task in plan.tasks():
            deque(reader.windows(task), 0)
            if inside(reader.too_deep, [question.pos])[0]:
                return True
    return False


def left_out(plan: Plan, question: Question) -> dict[str, dict[str, Counter[str]]]:
    """By sample and reason, what the reads that do not count show at the position."""
    found: dict[str, dict[str, Counter[str]]] = {}
    for role, sample in zip(ROLES, plan.samples, strict=False):
        found[role] = {}
        for read in _reads_at(plan, sample, question):
            has_bases, has_qualities = read.query_length > 0, read.query_qualities is not None
            rule = fate(read.flag & ~DUPLICATE, read.mapping_quality, has_bases, has_qualities, plan.read_rules)
            if not rule and sample.library.duplex_tags and read.has_tag("dx") and read.get_tag("dx") == -1:
                rule = DUPLEX_PARENT
            if rule:
                base = _shown_by(read, question.pos).replace("=", question.base)
                found[role].setdefault(FATES[rule], Counter())[base] += 1
    for role, reason, base in _copies_and_primers(plan, question):
        found[role].setdefault(reason, Counter())[base] += 1
    return found
