"""Each read's choice among the haplotypes of a region. Haplotype 0 is the reference."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.layout import MAX_INDEL
from somacall.evidence.pile import Pile
from somacall.evidence.rebuilding.distance import Sequences
from somacall.formats.records import query_at, unpack
from somacall.kernels import kernel

_EVENT_REACH = 20  # a read with no event this near the region shows the reference
_FEWEST_READS = 3
_MOST_GAINED = 2 * MAX_INDEL  # a read with more, as in an expanded repeat, is far from every haplotype


class Tolerance(NamedTuple):
    """How noisy a platform's reads are."""

    edits: float  # per base, for a read to fit a haplotype
    misread: float  # a haplotype's misreadings may agree on up to this share of its reads
    min_fraction: float  # of the depth, for a difference to start a rebuild


class Segments(NamedTuple):
    """The part of each read that lies over a region."""

    reads: NDArray[np.int64]
    first: NDArray[np.int64]  # its start in the read
    sequences: Sequences


@kernel
def segments(pile: Pile, start: int, end: int, flank: int, longest_clip: int) -> Segments:
    """Of the reads that differ from the reference there. Where a read ends in the region, its clip is taken too."""
    near = pile.order[pile.starts[start - _EVENT_REACH] : pile.starts[end + _EVENT_REACH]]
    lowest, highest = len(pile.reads), -1
    for index in near:
        lowest, highest = min(lowest, pile.events[index]["read"]), max(highest, pile.events[index]["read"])
    differs = np.zeros(max(highest + 1 - lowest, 0), np.bool_)
    for index in near:
        differs[pile.events[index]["read"] - lowest] |= pile.events[index]["kind"] != ev.SPLICE
    reads = np.flatnonzero(differs) + lowest
    first, edges = np.empty(len(reads), np.int64), np.zeros(len(reads) + 1, np.int64)
    for row, number in enumerate(reads):
        read = pile.reads[number]
        left, right = max(start - flank, read["lo"]), min(end + flank, read["hi"] - 1)
        head, tail = query_at(pile.buffer, read, left - read["lo"]), query_at(pile.buffer, read, right - read["lo"])
        first[row] = max(head - longest_clip * (left == read["lo"]), 0)
        last = min(tail + 1 + longest_clip * (right == read["hi"] - 1), read["length"])
        too_long = (tail - head) - (right - left) > _MOST_GAINED
        edges[row + 1] = edges[row] + (0 if too_long else max(last - first[row], 0))
    bases = np.empty(edges[-1], np.uint8)
    for row, number in enumerate(reads):
        unpack(pile.buffer, pile.reads[number], first[row], bases[edges[row] : edges[row + 1]])
    return Segments(reads, first, Sequences(bases, edges))


@kernel
def choose(
    edits: NDArray[np.int64], edges: NDArray[np.int64], sizes: NDArray[np.int64], allowed: NDArray[np.bool_],
    tolerance: Tolerance,
) -> NDArray[np.int64]:  # fmt: skip
    """The haplotype of each read. `sizes` are the haplotypes' own edit distances from the reference.

    A tie goes to the reference, or else to the haplotype that more reads fit. A read that fits badly, as with an
    adapter in its clip, still counts if it shows nearly all of the haplotype.
    """
    fitting, popular = np.zeros(edits.shape, np.bool_), np.zeros(len(sizes), np.int64)
    for row, read in enumerate(edits):
        least, limit = read[0], 2 + tolerance.edits * (edges[row + 1] - edges[row])
        for haplotype in range(len(sizes)):
            least = min(least, read[haplotype]) if allowed[haplotype] else least
        for haplotype in range(len(sizes) if least < read[0] else 0):
            fits = least <= limit or read[0] - least >= max(2, 0.8 * sizes[haplotype])
            fitting[row, haplotype] = allowed[haplotype] and read[haplotype] == least and fits
            popular[haplotype] += fitting[row, haplotype]
    chosen = np.zeros(len(edits), np.int64)
    for row in range(len(edits)):
        for haplotype in range(len(sizes)):
            if fitting[row, haplotype] and popular[haplotype] > popular[chosen[row]]:
                chosen[row] = haplotype
    return chosen


@kernel
def credible(
    edits: NDArray[np.int64], edges: NDArray[np.int64], sizes: NDArray[np.int64], twins: NDArray[np.int64],
    misspelled: NDArray[np.bool_], tolerance: Tolerance,
) -> NDArray[np.bool_]:  # fmt: skip
    """Which haplotypes have reads, and are not just misreadings of one that has more.

    Those with the same number in `twins` cannot be told apart at all, unless they are the reference's twins.
    One that may be `misspelled` yields to any similar one that is not, whatever their reads.
    """
    allowed, tried = np.ones(len(sizes), np.bool_), np.zeros(len(sizes), np.bool_)
    while True:
        chosen, support = choose(edits, edges, sizes, allowed, tolerance), np.zeros(len(sizes), np.int64)
        for haplotype in chosen:
            support[haplotype] += 1
        weakest = 0
        for haplotype in range(1, len(sizes)):
            if support[haplotype] and not tried[haplotype] and (not weakest or support[haplotype] <= support[weakest]):
                weakest = haplotype
        if not weakest:
            return allowed & (support > 0)
        tried[weakest], own = True, support[weakest]
        for other in range(1, len(sizes)):
            outranks = misspelled[weakest] and not misspelled[other]
            outranked = misspelled[other] and not misspelled[weakest]
            if other == weakest or not allowed[other] or outranked or (support[other] < own and not outranks):
                continue
            if twins[other] == twins[weakest] > 0:
                allowed[weakest] = False
            elif outranks or own < max(_FEWEST_READS, tolerance.misread * support[other]):
                farther = 0
                for row, haplotype in enumerate(chosen):
                    farther += (edits[row, other] - edits[row, weakest]) * (haplotype == weakest)
                if farther <= own * (2 + tolerance.edits * sizes[other]):
                    allowed[weakest] = False
