"""Reopening the reads at one position, with scan's own code."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pysam
from numpy.typing import NDArray

from somacall.evidence import events
from somacall.evidence.encoding import ImageShapes
from somacall.evidence.fragments import Observations
from somacall.evidence.layout import LETTERS, RANK
from somacall.evidence.loci import CandidateRule, spell
from somacall.evidence.molecules import Copies
from somacall.evidence.pile import Pile
from somacall.evidence.primers import between_primers
from somacall.formats.alignments import open_alignments
from somacall.formats.intervals import inside
from somacall.formats.records import DUPLEX_PARENT, DUPLICATE, FATES, FLAGGED, REVERSE, base_at, fate, query_at
from somacall.formats.vcf import ALLELE
from somacall.report.explain.question import Allele, Question
from somacall.scan.alleles import suggested
from somacall.scan.candidates import Batch
from somacall.scan.plan import Plan
from somacall.scan.reader import Reader, ScannedWindow
from somacall.scan.samples import Sample

ROLES = ("tumor", "normal")
FLANK = 40  # bases drawn on each side
UNCOVERED, SAME, DELETED, INSERTED, FIRST_BASE = range(5)  # a drawn cell; then A, C, G, T and N
_ONE_READ = CandidateRule(1, 1, 0.0)
_MOST_DRAWN = 30  # fragments of each allele


@dataclass(frozen=True)
class Stack:
    """One sample's fragments at an allele."""

    fragments: pd.DataFrame  # allele, haplotype, reverse, quality, mapq
    drawn: pd.DataFrame  # an even choice of those
    cells: NDArray[np.uint8]  # a row for each of `drawn`, centred on the first changed base


@dataclass(frozen=True)
class Sighting:
    allele: Allele
    table: pd.DataFrame  # its row of the candidates table, without scores
    stacks: dict[str, Stack]
    tensor: NDArray[np.uint8]
    image: NDArray[np.uint8] | None


def _windows(plan: Plan) -> Iterator[ScannedWindow]:
    with closing(Reader(plan)) as reader:
        for task in plan.tasks():
            yield from reader.windows(task)


def discover(plan: Plan, question: Question) -> tuple[list[Allele], list[dict[str, int]]]:
    """Every allele that any read has on the position or could have there, and those too long to call."""
    alleles, oversized = [], []
    for scanned in _windows(plan):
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
    forced = pd.concat([plan.forced, pd.DataFrame([*alleles, position]).assign(hotspot=False)], ignore_index=True)
    plan = replace(plan, settings=replace(plan.settings, genotype_only=True), forced=forced)
    wanted = {*(allele[1:] for allele in alleles), (question.pos, question.base, "N")}
    return [
        _sighting(batch, row, shapes)
        for scanned in _windows(plan)
        for batch in scanned.batches
        for row, allele in enumerate(zip(*(batch.columns[name].tolist() for name in ALLELE[1:]), strict=True))
        if allele in wanted
    ]


def _sighting(batch: Batch, row: int, shapes: ImageShapes | None) -> Sighting:
    rows, window = np.array([row]), batch.window
    table = pa.table(batch.table(rows)).to_pandas()
    allele = Allele(window.contig, int(table["pos"][0]), table["ref"][0], table["alt"][0])
    samples = zip(ROLES, (window.tumor, window.normal), (batch.seen, batch.in_normal), strict=True)
    centre = batch.loci.table[row]["pos"]
    stacks = {role: _stack(pile, seen, row, centre) for role, pile, seen in samples if pile and seen}
    image = batch.images(rows, getattr(shapes, allele.kind))[0] if shapes and window.normal else None
    return Sighting(allele, table, stacks, batch.pileups(rows)[0], image)


def _stack(pile: Pile, seen: Observations, row: int, centre: int) -> Stack:
    shown = seen.rows[seen.first[row] : seen.last[row]]
    reads = pile.reads[shown["read"]]
    fragments = pd.DataFrame({name: shown[name] for name in ("allele", "haplotype", "quality", "read")})
    fragments = fragments.assign(reverse=reads["flag"] & REVERSE != 0, mapq=reads["mapq"])
    ordered = fragments.sort_values(["allele", "haplotype", "reverse", "read"])
    alike = ordered.groupby("allele")
    drawn = ordered[alike.cumcount() * _MOST_DRAWN % alike["read"].transform("size") < _MOST_DRAWN]
    cells = np.zeros((len(drawn), 2 * FLANK + 1), np.uint8)
    for line, read in zip(cells, pile.reads[drawn["read"].to_numpy()], strict=True):
        _draw(pile, read, centre - FLANK, line)
    return Stack(fragments, drawn, cells)


def _draw(pile: Pile, read: np.void, first: int, line: NDArray[np.uint8]) -> None:
    line[max(read["lo"] - first, 0) : max(read["hi"] - first, 0)] = SAME
    own = pile.events[read["first_event"] : read["last_event"]]
    near = (own["kind"] <= events.UNKNOWN) & (own["pos"] + own["removed"] > first) & (own["pos"] < first + len(line))
    for event in own[near]:
        start, removed, added = event["pos"] - first, event["removed"], event["added"]
        if added == removed:
            for offset in range(max(-start, 0), min(added, len(line) - start)):
                line[start + offset] = FIRST_BASE + RANK[pile.pool[event["bases"] + offset]]
            continue
        mark = INSERTED if added > removed else DELETED
        line[max(start, 0) : start + max(removed, 1)] = mark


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
    for scanned in _windows(plan):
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
