"""Regions: the places to rebuild, each with the haplotypes that its reads may choose among."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, combinations

from somacall.evidence.layout import MAX_INDEL
from somacall.evidence.loci import CandidateRule, suggest
from somacall.evidence.pile import Pile
from somacall.evidence.rebuilding.changes import Change, Haplotype, changes_of, slide
from somacall.evidence.rebuilding.consensus import consensus
from somacall.evidence.rebuilding.differences import difference, pieces
from somacall.evidence.rebuilding.joining import INDEL_REACH, near_pairs
from somacall.evidence.rebuilding.respelling import Population
from somacall.evidence.rebuilding.seeds import Seed

_WIDEST, _WIDEST_SHORT = 2 * MAX_INDEL, 200  # on noisy reads short changes would chain without end
_FARTHER = 300
_SAME_READS, _WELL_INSIDE = 0.9, 60
_FEW_CHANGES = 4  # of a haplotype; with more it is a replacement, whose pieces do not occur alone
_RIVAL = CandidateRule(1, 2, 0.02)
_MOST_RIVALS = 8  # from each sample


@dataclass
class Region:
    start: int
    end: int
    haplotypes: list[Haplotype]


def _from_seeds(pile: Pile, reference: bytes, seeds: Iterable[Seed], long_reads: bool) -> Iterator[Haplotype]:
    @cache  # the seeds of one allele often agree
    def taken_apart(whole: Change) -> Haplotype:
        changes = pieces(reference, whole)
        return changes if all(change.size <= MAX_INDEL for change in changes) else ()

    def shown_by(seed: Seed) -> Haplotype:
        whole = difference(*consensus(pile, *seed), pile.reference, seed.pos)
        return taken_apart(whole) if whole else ()

    shown: dict[int, set[int]] = {}  # by the position of a change, the long reads whose consensus had it
    for seed in seeds:
        reads = set(pile.events["read"][seed.events].tolist()) if long_reads else set()
        if long_reads and len(reads & shown.get(seed.pos, set())) >= _SAME_READS * len(reads):
            continue  # each difference of a cluster is a seed, and the same reads would say the same again
        found = shown_by(seed)
        if long_reads and seed.walk < MAX_INDEL and (not found or any(change.is_long for change in found)):
            found = shown_by(seed._replace(walk=seed.walk + _FARTHER)) or found  # beside a repeat, anchors lie far off
        shown |= {change.pos: reads for change in found if 0 < change.pos - seed.pos <= _WELL_INSIDE}
        yield found


def _split(reference: bytes, haplotype: Haplotype) -> list[Haplotype]:
    """Stretches that are too far apart to hold one allele are rebuilt apart, unless long changes lie on both sides."""
    long = [change.pos for change in haplotype if change.is_long]
    stretches: list[list[Change]] = []
    end = -1
    for change in haplotype:
        if not stretches or (change.pos > end + INDEL_REACH and not (long and long[0] < change.pos <= long[-1])):
            stretches.append([])
        stretches[-1].append(change)
        end = max(end, change.end + slide(reference, change))
    return list(map(tuple, stretches))


def seeded(
    pile: Pile, reference: bytes, seeds: Iterable[Seed], population: Population, long_reads: bool
) -> list[Haplotype]:
    """The seeds' haplotypes, where they hold more than the aligner could be trusted to show."""
    found = []
    for haplotype in dict.fromkeys(_from_seeds(pile, reference, seeds, long_reads)):
        with_indel = not all(change.is_snv for change in haplotype)
        found += _split(reference, population.respelled(reference, haplotype) if with_indel else haplotype)
    return [
        haplotype
        for haplotype in found
        if any(change.is_long or not (change.is_snv or long_reads) for change in haplotype)
        or near_pairs(reference, haplotype)
    ]


def _overlapping(reference: bytes, haplotypes: Iterable[Haplotype], widest: int) -> list[Region]:
    found: list[Region] = []
    for haplotype in sorted(haplotypes):
        start, end = haplotype[0].pos, max(change.end + slide(reference, change) for change in haplotype)
        if found and start <= found[-1].end + INDEL_REACH and end - found[-1].start <= widest:
            found[-1].end = max(found[-1].end, end)
            found[-1].haplotypes.append(haplotype)
        else:
            found.append(Region(start, end, [haplotype]))
    return found


def regions(reference: bytes, haplotypes: Sequence[Haplotype]) -> list[Region]:
    """Haplotypes that could be mistaken for one another compete for the same reads. They keep their order.

    Short changes compete with a long one only at its ends: inside a duplication, a read may well have both.
    """
    long = {haplotype for haplotype in haplotypes if any(change.is_long for change in haplotype)}
    found = _overlapping(reference, long, _WIDEST)
    ends = sorted(
        (pos, number)
        for number, region in enumerate(found)
        for change in chain.from_iterable(region.haplotypes)
        for pos in (change.pos, change.end + slide(reference, change))
    )
    for short in _overlapping(reference, set(haplotypes) - long, _WIDEST_SHORT):
        nearest = bisect(ends, (short.start - INDEL_REACH, -1))
        if nearest < len(ends) and ends[nearest][0] <= short.end + INDEL_REACH:
            region = found[ends[nearest][1]]
            region.start, region.end = min(region.start, short.start), max(region.end, short.end)
            region.haplotypes += short.haplotypes
        else:
            found.append(short)
    order = {haplotype: number for number, haplotype in enumerate(haplotypes)}
    for region in found:
        region.haplotypes.sort(key=order.__getitem__)
    return found


def rivals(region: Region, piles: Sequence[Pile], flank: int) -> list[Haplotype]:
    """Simpler haplotypes, so that a read with only some of the changes, or another indel, need not pick them all."""
    found: list[Haplotype] = []
    for haplotype in region.haplotypes:
        for size in range(1, len(haplotype)) if len(haplotype) <= _FEW_CHANGES else ():
            found += combinations(haplotype, size)
    changes: set[Change] = set().union(*region.haplotypes)
    replaced = {pos for c in changes if c.is_replacement and not c.is_long for pos in range(c.pos, c.end)}
    for pile in piles:
        shown = suggest(pile, _RIVAL, region.start - INDEL_REACH, region.end + INDEL_REACH)
        commonest = changes_of(shown.take((-shown.table["support"]).argsort(kind="stable")))
        wanted = [c for c in commonest if c in changes or c.pos in replaced or not c.is_snv]
        found += [(c,) for c in wanted if c.size <= MAX_INDEL and c.end <= region.end + flank][:_MOST_RIVALS]
    return found
