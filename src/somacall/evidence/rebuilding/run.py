"""Rebuilding a window: from its seeds to reads whose events are whole alleles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.events import SPLICE
from somacall.evidence.layout import MAX_INDEL
from somacall.evidence.loci import CandidateRule, suggest
from somacall.evidence.pile import BACKWARD, FORWARD
from somacall.evidence.rebuilding.changes import (
    Change,
    Haplotype,
    applied,
    as_array,
    as_one,
    left_aligned,
    loci_of,
    slide,
)
from somacall.evidence.rebuilding.choice import Segments, Tolerance, choose, credible, segments
from somacall.evidence.rebuilding.differences import pieces
from somacall.evidence.rebuilding.distance import Sequences, best_fits, distances, twins
from somacall.evidence.rebuilding.joining import INHERITED, Origin, join
from somacall.evidence.rebuilding.regions import Region, regions, rivals, seeded
from somacall.evidence.rebuilding.respelling import Population
from somacall.evidence.rebuilding.rewriting import Fit, Rewrite, allele_events, explain_events, usual_mapq
from somacall.evidence.rebuilding.seeds import find_seeds
from somacall.evidence.windows import Window
from somacall.formats.intervals import merge_spans, overlap

_FLANK = 24  # read bases compared on each side of a region
_LONG_READ_FLANK = 60  # beside a long change
_RUN_ACROSS, _SHORT_READ = 3, 160  # beside an indel of this size an aligner may misplace most of a short read
_COUNTED_RUN = 3
_POLYMORPHISM = 0.01
_DEEP_NORMAL, _IN_NORMAL = 8, 0.12  # fragments for the normal to tell a change's origin, and the share that shows it


@dataclass(frozen=True)
class Known:
    """What lists say about a window."""

    forced: Sequence[Change]  # looked for however few reads have them
    hotspots: set[Change]
    population: Population

    def origin_of(self, reference: bytes, change: Change) -> Origin:
        """Where the normal cannot tell. Databases list drivers too, but never as polymorphisms."""
        frequency = self.population.frequency_of(reference, change)
        if change in self.hotspots and not (frequency or 0) >= _POLYMORPHISM:
            return Origin.SOMATIC
        return Origin.UNKNOWN if frequency is None else Origin.LISTED


@dataclass(frozen=True)
class Rebuilt:
    window: Window
    parts: dict[Change, Haplotype]  # the changes that each allele was joined from


@dataclass(frozen=True)
class _Sample:
    """One sample's reads in one region."""

    rewrite: Rewrite
    segments: Segments
    edits: NDArray[np.int64]  # by read and haplotype
    ends: NDArray[np.int64]


class _Rebuilder:
    def __init__(self, window: Window, tolerance: Tolerance, known: Known) -> None:
        self.window, self.tolerance, self.known = window, tolerance, known
        self.reference = window.layout.bases.tobytes()
        self.rewrites = [Rewrite(pile) for pile in window.piles]
        self.parts: dict[Change, Haplotype] = {}
        self.pool = bytearray()

    def record(self, change: Change) -> NDArray[np.void]:
        """The change as kernels take it, with its bases in the pool of rebuilt alleles."""
        table = loci_of([change], self.window.layout.bases).table
        table["bases"] = len(self.pool)
        self.pool += change.bases
        return table

    def rebuilt(self) -> Rebuilt:
        tumor, *normal = (rewrite.finished(np.frombuffer(self.pool, np.uint8)) for rewrite in self.rewrites)
        return Rebuilt(replace(self.window, tumor=tumor, normal=normal[0] if normal else None), self.parts)


class _RegionRebuilder:
    def __init__(self, whole: _Rebuilder, region: Region) -> None:
        self.whole, self.region, self.reference = whole, region, whole.reference
        window, changes = whole.window, [change for haplotype in region.haplotypes for change in haplotype]
        inserted = max(sum(len(change.bases) for change in haplotype) for haplotype in region.haplotypes)
        flank, clip = _FLANK, _FLANK + inserted
        margin = flank + clip
        if window.long_reads and any(change.is_long for change in changes):
            flank, clip = _LONG_READ_FLANK, _LONG_READ_FLANK + min(inserted, MAX_INDEL)
            margin = flank + clip
        elif not window.long_reads and any(change.size >= _RUN_ACROSS for change in changes):
            flank = clip = margin = _SHORT_READ
        self.span = region.start - margin, region.end + margin
        distinct: dict[bytes, Haplotype] = {}
        for haplotype in [(), *region.haplotypes, *rivals(region, window.piles, flank)]:
            distinct.setdefault(applied(self.reference, haplotype, *self.span), haplotype)
        self.haplotypes, sequences = list(distinct.values()), Sequences.of(list(distinct))
        self.sizes = np.array([sum(change.size for change in haplotype) for haplotype in self.haplotypes])
        # Long reads miscount homopolymers too often to tell haplotypes apart by that alone.
        self.twins = twins(sequences, _COUNTED_RUN) if window.long_reads else np.arange(len(distinct))
        # One long read's spelling of a long indel holds that read's errors.
        unconfirmed = [h not in region.haplotypes and len(h) == 1 and h[0].is_long for h in self.haplotypes]
        self.misspelled = np.array(unconfirmed) & window.long_reads
        self.samples = []
        for rewrite in whole.rewrites:
            found = segments(rewrite.pile, region.start, region.end, flank, clip)
            self.samples.append(_Sample(rewrite, found, *distances(found.sequences, sequences)))

    @cached_property
    def choices(self) -> list[NDArray[np.int64]]:
        """By sample, each read's haplotype. Both have the same ones to choose from, or they could not be compared."""
        given = [(sample.edits, sample.segments.sequences.edges, self.sizes) for sample in self.samples]
        allowed = np.logical_or.reduce(
            [credible(*arrays, self.twins, self.misspelled, self.whole.tolerance) for arrays in given]
        )
        return [choose(*arrays, allowed, self.whole.tolerance) for arrays in given]

    @cached_property
    def support(self) -> list[dict[Haplotype, int]]:
        counts = (np.bincount(chosen, minlength=len(self.haplotypes)).tolist() for chosen in self.choices)
        return [dict(zip(self.haplotypes, reads, strict=True)) for reads in counts]

    def origin_of(self, change: Change) -> Origin:
        normal = self.whole.window.normal
        depth = normal.coverage[change.pos, FORWARD] + normal.coverage[change.pos, BACKWARD] if normal else 0
        if depth < _DEEP_NORMAL:
            return self.whole.known.origin_of(self.reference, left_aligned(self.reference, change))
        reads = sum(count for haplotype, count in self.support[1].items() if change in haplotype)
        return Origin.GERMLINE if reads >= max(2, _IN_NORMAL * depth) else Origin.SOMATIC

    def sequence(self, changes: Sequence[Change]) -> NDArray[np.uint8]:
        return as_array(applied(self.reference, changes, *self.span))

    def edits_to(self, haplotype: Haplotype, sample: _Sample) -> NDArray[np.int64]:
        if haplotype in self.haplotypes:
            return sample.edits[:, self.haplotypes.index(haplotype)]
        return best_fits(sample.segments.sequences, self.sequence(haplotype))

    def pieces_of(self, group: Haplotype) -> Haplotype:
        """A forced replacement comes whole."""
        if len(group) > 1 or not group[0].is_replacement:
            return group
        return pieces(self.reference, group[0])

    def is_of_two_origins(self, hotspot: Change) -> bool:
        """A germline SNV and a somatic one beside it may happen to spell a listed doublet."""
        inherited = {self.origin_of(change) in INHERITED for change in self.pieces_of((hotspot,))}
        return hotspot.removed == len(hotspot.bases) and len(inherited) > 1

    def is_rewritten(self, group: Haplotype, haplotype: Haplotype) -> bool:
        """A lone SNV stays as the aligner has it, and so does a short indel unless short reads' consensus showed it."""
        found = haplotype in self.region.haplotypes and not self.whole.window.long_reads
        change = group[0]
        if len(group) == 1 and change in self.whole.known.hotspots and self.is_of_two_origins(change):
            return False
        return len(group) > 1 or change.is_long or change.is_replacement or (found and not change.is_snv)

    def run(self) -> None:
        origin_of = cache(self.origin_of)
        for number, haplotype in enumerate(self.haplotypes):
            if not haplotype or not any(reads[haplotype] for reads in self.support):
                continue
            groups = join(self.reference, haplotype, self.support[0], origin_of) if haplotype[1:] else [haplotype]
            alleles = {group: as_one(self.reference, group) for group in groups}
            whole = {g: a for g, a in alleles.items() if self.is_rewritten(g, haplotype) and 0 < a.size <= MAX_INDEL}
            if whole:
                self.rewrite(number, whole, [allele for group, allele in alleles.items() if group not in whole])

    def rewrite(self, number: int, whole: dict[Haplotype, Change], kept: list[Change]) -> None:
        haplotype, tolerance = self.haplotypes[number], self.whole.tolerance
        sequence, as_aligned = self.sequence(haplotype), loci_of(kept, self.whole.window.layout.bases).table
        alleles, near = [], (self.region.start - _FLANK, self.region.end + _FLANK)
        for group, allele in whole.items():
            if len(parts := self.pieces_of(group)) > 1:
                self.whole.parts[allele] = tuple(left_aligned(self.reference, change) for change in parts)
            others = [change for change in haplotype if change not in group]
            gained = sum(len(change.bases) - change.removed for change in others if change.pos < allele.pos)
            placed = self.whole.record(allele), allele.pos - self.span[0] + gained, slide(self.reference, allele)
            alleles.append((tuple(others), placed))
        for sample, chosen in zip(self.samples, self.choices, strict=True):
            rows, pile = (chosen == number).nonzero()[0], sample.rewrite.pile
            if not len(rows):
                continue
            explained = explain_events(pile, sample.segments, rows, sequence, as_aligned, *near, sample.rewrite.erased)
            # A long read is placed by far more than one allele.
            mapq = 0 if self.whole.window.long_reads else usual_mapq(pile.reads, self.region.start, self.region.end)
            for without, placed in alleles:
                # Copies have one layout, so the kernel is compiled once.
                edits, ends = sample.edits[:, number].copy(), sample.ends[:, number].copy()
                fit = Fit(edits, ends, self.edits_to(without, sample).copy(), tolerance.edits / 2)
                sample.rewrite.add(*allele_events(pile, sample.segments, rows, explained, fit, *placed), mapq)


def _outside_introns(window: Window, haplotypes: list[Haplotype]) -> list[Haplotype]:
    """The consensus of spliced reads lacks their intron, which is no deletion."""
    gaps = [pile.events[pile.events["kind"] == SPLICE] for pile in window.piles] if haplotypes else []
    if not any(map(len, gaps)):
        return haplotypes
    introns = merge_spans(np.vstack([np.column_stack([gap["pos"], gap["pos"] + gap["removed"]]) for gap in gaps]))
    return [h for h in haplotypes if not len(overlap(np.array([[h[0].pos - 1, h[-1].end + 1]]), introns))]


def rebuild(window: Window, tolerance: Tolerance, min_alt: int, known: Known) -> Rebuilt:
    """The window with whole alleles in its reads' events."""
    rebuilder, tumor = _Rebuilder(window, tolerance, known), window.tumor
    bounds, least = window.bounds(MAX_INDEL), tolerance.min_fraction
    shown = suggest(tumor, CandidateRule(1, max(min_alt, 2), least), *bounds).table
    seeds = find_seeds(tumor, shown, bounds, max(min_alt, 2), least, window.long_reads)
    sought = [(change,) for change in known.forced if change.is_long or change.is_replacement]
    haplotypes = [*sought, *seeded(tumor, rebuilder.reference, seeds, known.population, window.long_reads)]
    for region in regions(rebuilder.reference, _outside_introns(window, list(dict.fromkeys(haplotypes)))):
        _RegionRebuilder(rebuilder, region).run()
    return rebuilder.rebuilt()
