"""Seeds: groups of reads that share a clip, a long indel, or differences close together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.layout import MAX_INDEL
from somacall.evidence.pile import BACKWARD, FORWARD, Pile, by_position
from somacall.evidence.rebuilding.joining import INDEL_REACH, MOST_SLIDE, NESTED_SHARE, SNV_REACH
from somacall.kernels import kernel

_SHORTEST_CLIP, _SHORTEST_LONG_READ_CLIP = 8, 30
_CLIP_QUALITY = 15  # the mean over a clip's first bases; under it the read has merely faded
_SHARED = 0.4  # of the rarer difference's fragments
_ALIKE_WITHIN = 30
_WALK = 120  # bases of consensus on each side, beyond any inserted ones
_NO_READS = np.empty(0, np.int32)


class Seed(NamedTuple):
    pos: int  # the consensus starts between this base and the one before
    events: NDArray[np.int32]  # one for each read
    walk: int  # bases of consensus to build in each direction
    recruits: NDArray[np.int32] = _NO_READS  # reads clipped the other way, which may hold the allele's far side


@kernel
def _clips_and_long_indels(pile: Pile, shortest_clip: int) -> NDArray[np.int32]:
    found, count = np.empty(len(pile.events), np.int32), 0
    for index, event in enumerate(pile.events):
        wanted = ev.is_long(event) and event["kind"] == ev.INDEL and event["state"] != ev.UNANCHORED
        if event["kind"] == ev.CLIP and event["added"] >= shortest_clip:
            first, quality = pile.reads[event["read"]]["qualities"] + event["query"], 0
            for offset in range(_SHORTEST_CLIP):
                quality += pile.buffer[first + offset * event["removed"]]
            wanted = quality >= _CLIP_QUALITY * _SHORTEST_CLIP
        if wanted:
            found[count], count = index, count + 1
    return found[:count]


def clips_and_long_indels(pile: Pile, shortest_clip: int) -> NDArray[np.int32]:
    """Those events, by position."""
    return by_position(pile, _clips_and_long_indels(pile, shortest_clip))


@kernel
def carriers(pile: Pile, allele: np.void) -> NDArray[np.int32]:
    """The events that are this allele, those of both mates."""
    found, count = pile.order[pile.starts[allele["pos"]] : pile.starts[allele["pos"] + 1]].copy(), 0
    for index in found:
        if pile.events[index]["kind"] <= ev.INDEL and pile.events[index]["change"] == allele["change"]:
            found[count], count = index, count + 1
    return found[:count]


@kernel
def _on_shared_reads(pile: Pile, alleles: NDArray[np.void], min_alt: int, noisy: bool) -> NDArray[np.bool_]:
    """The rarer of every two alleles that lie close enough, and on enough of the same fragments, to be one."""
    found, holds = np.zeros(len(alleles), np.bool_), np.full(len(pile.reads), -1, np.int32)
    events, order, starts = pile.events, pile.order, pile.starts
    for number, one in enumerate(alleles):
        end, marked = one["pos"] + min(one["tract"], one["removed"] + MOST_SLIDE), False
        for later in range(number + 1, len(alleles)):
            other = alleles[later]
            if other["pos"] - end > INDEL_REACH:
                break
            if ev.is_snv(one) and ev.is_snv(other) and other["pos"] - end > SNV_REACH:
                continue
            rarer = number if one["support"] <= other["support"] else later
            least, most = alleles[rarer]["support"], max(one["support"], other["support"])
            needed = max(min_alt, _SHARED * least, most * (NESTED_SHARE if ev.is_snv(alleles[rarer]) else _SHARED))
            if found[rarer] or (least < needed and noisy):
                continue
            for slot in range(starts[one["pos"]], starts[one["pos"] + (not marked)]):
                if events[order[slot]]["change"] == one["change"]:
                    holds[pile.reads[events[order[slot]]["read"]]["fragment"]] = number
            shared, marked = 0, True
            for slot in range(starts[other["pos"]], starts[other["pos"] + 1]):
                event = events[order[slot]]
                if event["change"] == other["change"] and ev.supports(event):
                    shared += holds[pile.reads[event["read"]]["fragment"]] == number
            found[rarer] = shared >= needed
    return found


def _enough(pile: Pile, pos: NDArray[np.integer], min_fraction: float) -> NDArray[np.float64]:
    return np.maximum(2, min_fraction * (pile.coverage[pos, FORWARD] + pile.coverage[pos, BACKWARD]))


def _at_clips(pile: Pile, clips: NDArray[np.int32], min_fraction: float, long_reads: bool) -> Iterator[Seed]:
    table = pile.events[clips]
    pos, direction, once = table["pos"].astype(np.int64), table["removed"], pile.reads["fragment"][table["read"]]
    place = 2 * pos + (direction > 0)
    places, fragments = np.unique(np.unique(place << 32 | once) >> 32, return_counts=True)
    shared = places[fragments >= _enough(pile, places // 2, min_fraction)]
    nearby = np.searchsorted(pos, np.add.outer(shared // 2, [-MAX_INDEL, 0, 1, MAX_INDEL]))
    sides = [np.flatnonzero(direction == step) for step in (-1, 1)]
    ends, own = [np.searchsorted(side, nearby).tolist() for side in sides], [clips[side] for side in sides]
    reads = [_NO_READS if long_reads else table["read"][side] for side in sides]
    for number, code in enumerate(shared.tolist()):
        at, right = divmod(code, 2)
        (_, first, last, _), (start, _, _, end) = ends[right][number], ends[1 - right][number]
        yield Seed(at + 1 - right, own[right][first:last], MAX_INDEL + _WALK, reads[1 - right][start:end])


def _at_long_indels(pile: Pile, indels: NDArray[np.int32], min_fraction: float) -> Iterator[Seed]:
    """Noisy reads spell one long indel in many ways, so those of about one size and place are taken together."""
    table = pile.events[indels]
    pos, gain = table["pos"].tolist(), (table["added"] - table["removed"]).tolist()
    enough, free = _enough(pile, table["pos"], min_fraction), [abs(size) <= MAX_INDEL * 1.1 for size in gain]
    for first in range(len(pos)):
        alike = []
        for other in range(first, len(pos) if free[first] else 0):
            if pos[other] - pos[first] > _ALIKE_WITHIN + max(gain[first], 0):
                break
            if free[other] and abs(gain[other] - gain[first]) <= abs(gain[first]) // 4:
                alike.append(other)
                free[other] = False
        if len(alike) >= enough[first]:
            yield Seed(pos[first], indels[alike], _WALK + pos[alike[-1]] - pos[first] + max(gain[first], 0))


def find_seeds(
    pile: Pile, alleles: NDArray[np.void], bounds: tuple[int, int], min_alt: int, min_fraction: float, long_reads: bool
) -> Iterator[Seed]:
    """The seeds between `bounds`. `alleles` are the differences that several fragments show, by position."""
    unusual = clips_and_long_indels(pile, _SHORTEST_LONG_READ_CLIP if long_reads else _SHORTEST_CLIP)
    unusual = unusual[slice(*np.searchsorted(pile.events["pos"][unusual], bounds))]
    clipped = pile.events["kind"][unusual] == ev.CLIP
    yield from _at_clips(pile, unusual[clipped], min_fraction, long_reads)
    yield from _at_long_indels(pile, unusual[~clipped], min_fraction)
    for allele in alleles[_on_shared_reads(pile, alleles, min_alt, long_reads)]:
        yield Seed(int(allele["pos"]), carriers(pile, allele), _WALK + min(int(allele["added"]), MAX_INDEL))
