"""Putting whole alleles into the reads' events, in place of the clips and pieces that the aligner left."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.pile import Pile, indexed
from somacall.evidence.rebuilding.choice import Segments
from somacall.evidence.rebuilding.distance import best_fit
from somacall.formats.records import PAIRED, PROPER
from somacall.kernels import kernel

_CONTEXT = 10  # read bases on each side of an event that decide whether a haplotype explains it
_OVERHANG = 3
_NEARBY = 300
_COSTLY = 5  # edits that may well have lowered a read's mapping quality


@kernel
def _stays(pile: Pile, event: np.void, bases: NDArray[np.uint8], at: int, haplotype: NDArray[np.uint8]) -> bool:
    """Whether an event at `at` in these read bases is a difference from the haplotype too: undoing it helps."""
    slide = min(max(ev.tract(event, pile.pool, pile.reference) - event["removed"], 0), 50)
    first, last = max(at - _CONTEXT, 0), min(at + event["added"] + slide + _CONTEXT, len(bases))
    resumed = min(at + event["added"], last)
    undone = np.empty(at - first + min(event["removed"], 2 * ev.MAX_TRACT) + last - resumed, np.uint8)
    for place in range(len(undone)):
        from_end = len(undone) - place
        if place < at - first:
            undone[place] = bases[first + place]
        elif from_end <= last - resumed:
            undone[place] = bases[last - from_end]
        else:
            undone[place] = pile.reference[event["pos"] + place - at + first]
    edits = best_fit(bases[first:last], haplotype)
    return edits > 0 and best_fit(undone, haplotype) < edits


@kernel
def explain_events(
    pile: Pile, segments: Segments, rows: NDArray[np.int64], haplotype: NDArray[np.uint8], kept: NDArray[np.void],
    start: int, end: int, erased: NDArray[np.bool_],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:  # fmt: skip
    """Erase the events of these segments that the haplotype explains, but for those `kept`.

    A long indel between `start` and `end` is the aligner's attempt at the haplotype, however it is spelled.
    Gives each read's number of events erased, and the direction of the longest clip among them or 0.
    """
    bases, edges = segments.sequences
    counts, directions, longest = np.zeros((3, len(rows)), np.int64)
    for number, row in enumerate(rows):
        read, own = pile.reads[segments.reads[row]], bases[edges[row] : edges[row + 1]]
        for index in range(read["first_event"], read["last_event"]):
            event = pile.events[index]
            at, wanted = event["query"] - segments.first[row], event["kind"] in (ev.UNKNOWN, ev.SPLICE)
            for allele in kept:
                wanted |= event["pos"] == allele["pos"] and event["change"] == allele["change"]
            if wanted or not 0 <= at < len(own):
                continue
            if event["kind"] == ev.CLIP and event["added"] > longest[number]:
                directions[number], longest[number] = event["removed"], event["added"]
            attempt = event["kind"] == ev.CLIP or (ev.is_long(event) and start <= event["pos"] < end)
            erased[index] |= attempt or not _stays(pile, event, own, at, haplotype)
            counts[number] += erased[index]
    return counts, directions


@kernel
def allele_events(
    pile: Pile, segments: Segments, rows: NDArray[np.int64], ends: NDArray[np.int64], gains: NDArray[np.int64],
    allele: np.void, offset: int, slide: int,
) -> tuple[NDArray[np.void], NDArray[np.int64]]:  # fmt: skip
    """An event for each of these segments, and how many edits the allele saves it: 0 unless it shows the allele.

    The allele starts at `offset` in the haplotype, where the segments have their `ends`. Without it they would take
    `gains` more edits.
    """
    edges = segments.sequences.edges
    events, saved = np.zeros(len(rows), ev.EVENT), np.zeros(len(rows), np.int64)
    for number, row in enumerate(rows):
        read, event, end, gain = pile.reads[segments.reads[row]], events[number], ends[number], gains[number]
        start = end - (edges[row + 1] - edges[row])
        crosses = start + _OVERHANG <= offset and offset + allele["added"] + slide + _OVERHANG <= end
        saved[number] = gain if gain >= 2 - crosses else 0
        junction = offset + (min(slide, allele["added"]) if ev.is_long(allele) else 0)
        query = min(max(segments.first[row] + junction - start, 0), read["length"] - 1)
        for index in range(read["first_event"], read["last_event"] if junction == offset else 0):
            if pile.events[index]["pos"] == allele["pos"]:  # exact, whatever indel errors lie beside it
                query = pile.events[index]["query"]
        event["pos"], event["removed"], event["added"] = allele["pos"], allele["removed"], allele["added"]
        event["change"], event["bases"], event["read"] = allele["change"], allele["bases"], segments.reads[row]
        event["kind"], event["query"] = ev.SNV if ev.is_substitution(allele) else ev.INDEL, query
        event["rebuilt"], event["in_copy"] = True, offset <= start < junction
    return events, saved


@kernel
def usual_mapq(reads: NDArray[np.void], start: int, end: int) -> int:
    """The median mapping quality of the unclipped reads around a region."""
    low, high = 0, len(reads)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if reads[middle]["lo"] < end else (low, middle)
    counts, total = np.zeros(256, np.int64), 0
    for read in reads[max(low - _NEARBY, 0) : low]:
        if read["hi"] > start - _NEARBY and not read["clipped"]:
            counts[read["mapq"]], total = counts[read["mapq"]] + 1, total + 1
    mapq, under = 0, counts[0]
    while 2 * under < total:
        mapq, under = mapq + 1, under + counts[mapq + 1]
    return mapq


@kernel
def _merged(
    reads: NDArray[np.void], events: NDArray[np.void], erased: NDArray[np.bool_], added: NDArray[np.void]
) -> NDArray[np.void]:
    """The events that are left, with those added in their places. `reads` is made to point at them."""
    merged, count, waiting = np.empty(len(events) + len(added), ev.EVENT), 0, 0
    for number, read in enumerate(reads):
        index, last, read["first_event"] = read["first_event"] + 0, read["last_event"] + 0, count
        while True:
            due = waiting < len(added) and added[waiting]["read"] == number
            if due and (index == last or added[waiting]["query"] <= events[index]["query"]):
                merged[count], count, waiting = added[waiting], count + 1, waiting + 1
            elif index == last:
                break
            else:
                if not erased[index]:
                    merged[count], count = events[index], count + 1
                    if events[index]["state"] != ev.UNANCHORED:
                        merged[count - 1]["state"] = ev.COUNTED
                index += 1
        read["last_event"] = count
    return merged[:count]


@dataclass
class Rewrite:
    """The edits to one sample's events, gathered region by region."""

    pile: Pile
    erased: NDArray[np.bool_] = field(init=False)
    added: list[NDArray[np.void]] = field(default_factory=list)
    excused: list[tuple[NDArray[np.int32], int]] = field(default_factory=list)  # reads, and the MAPQ due to them

    def __post_init__(self) -> None:
        self.erased = np.zeros(len(self.pile.events), bool)

    def add(self, events: NDArray[np.void], saved: NDArray[np.int64], clean: NDArray[np.bool_], mapq: int) -> None:
        """`clean` reads have hardly another difference, so the allele alone explains a low MAPQ or a bad pairing."""
        self.added.append(events[saved > 0])
        self.excused.append((events["read"][clean & (saved > 0) & (events["from_clip"] | (saved >= _COSTLY))], mapq))

    def finished(self, pool: NDArray[np.uint8]) -> Pile:
        """`pool` has the bases of the added alleles, to follow the pile's own."""
        if not self.added:
            return self.pile
        pile, added = self.pile, np.concatenate(self.added, dtype=ev.EVENT)
        added = added[np.lexsort((added["query"], added["read"]))]
        added["bases"] += len(pile.pool)
        reads = pile.reads.view(np.uint8).copy().view(pile.reads.dtype)  # NumPy copies records field by field
        reads["clipped"][added["read"][added["from_clip"]]] = False
        for numbers, mapq in self.excused:
            reads["mapq"][numbers] = np.maximum(reads["mapq"][numbers], mapq)
            reads["flag"][numbers] |= PROPER
        # Two mates may show an allele from its two ends, where their alignments do not overlap.
        molecules = reads["name"][added["read"]] + added["change"] + added["pos"].astype(np.uint64)
        _, first, which = np.unique(molecules, return_index=True, return_inverse=True)
        own = reads[added["read"]]
        alone = (own["fragment"] == added["read"]) & (own["mate"] < 0) & (own["flag"] & PAIRED != 0)
        reads["fragment"][added["read"][alone]] = reads["fragment"][added["read"][first[which]][alone]]
        events = _merged(reads, pile.events, self.erased, added)
        return indexed(reads, pile.buffer, pile.reference, events, np.concatenate([pile.pool, pool]))
