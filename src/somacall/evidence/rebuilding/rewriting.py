"""Putting whole alleles into the reads' events, in place of the clips and pieces that the aligner left."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.pile import Pile, indexed
from somacall.evidence.rebuilding.choice import Segments
from somacall.evidence.rebuilding.distance import Sequences, best_fits
from somacall.formats.memory import copy_bytes
from somacall.formats.records import PAIRED, PROPER, REVERSE, take_reads
from somacall.kernels import kernel

_WHOLE_EVENT = np.dtype(f"V{ev.EVENT.itemsize}")  # NumPy copies records field by field
_CONTEXT = 10  # read bases on each side of an event that decide whether a haplotype explains it
_OVERHANG = 3
_NEARBY = 300
_COSTLY = 5  # edits that may well have lowered a read's mapping quality


class Explained(NamedTuple):
    """For each of some segments: its events that a haplotype explains, and the direction of their longest clip or 0."""

    counts: NDArray[np.int64]
    clips: NDArray[np.int64]


@kernel
def _sort_out(
    pile: Pile, segments: Segments, rows: NDArray[np.int64], kept: NDArray[np.void], start: int, end: int,
    erased: NDArray[np.bool_],
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], Sequences]:  # fmt: skip
    """The counts and clips of `Explained`, but for the events in doubt.

    Of each of those: its segment's number and its own; and the read's bases around it, as they are and with it undone.
    """
    events, (bases, edges), most = pile.events, segments.sequences, 0
    for row in rows:
        most += pile.reads[segments.reads[row]]["last_event"] - pile.reads[segments.reads[row]]["first_event"]
    counts, clips = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    doubtful, spans = np.empty((most, 2), np.int64), np.empty((most, 4), np.int64)
    ends, count = np.empty(2 * most + 1, np.int64), 0
    ends[0] = 0
    for number, row in enumerate(rows):
        read, longest = pile.reads[segments.reads[row]], 0
        for index in range(read["first_event"], read["last_event"]):
            event = events[index]
            at = edges[row] + event["query"] - segments.first[row]
            if not edges[row] <= at < edges[row + 1]:
                continue
            wanted = event["kind"] == ev.UNKNOWN or event["kind"] == ev.SPLICE
            for allele in kept:
                wanted |= event["pos"] == allele["pos"] and event["change"] == allele["change"]
            if wanted:
                continue
            if event["kind"] == ev.CLIP and event["added"] > longest:
                clips[number], longest = event["removed"], event["added"] + 0
            if erased[index] or event["kind"] == ev.CLIP or (ev.is_long(event) and start <= event["pos"] < end):
                erased[index], counts[number] = True, counts[number] + 1
                continue
            slide = min(max(ev.tract(event, pile.pool, pile.reference) - event["removed"], 0), 50)
            first, last = max(at - _CONTEXT, edges[row]), min(at + event["added"] + slide + _CONTEXT, edges[row + 1])
            resumed = min(at + event["added"], last)
            doubtful[count, 0], doubtful[count, 1] = number, index
            spans[count, 0], spans[count, 1], spans[count, 2], spans[count, 3] = first, at, resumed, last
            ends[2 * count + 1] = ends[2 * count] + last - first
            undone = at - first + min(event["removed"], 2 * ev.MAX_TRACT) + last - resumed
            ends[2 * count + 2], count = ends[2 * count + 1] + undone, count + 1
    pairs = np.empty(ends[2 * count], np.uint8)
    for slot in range(count):
        first, at, resumed, last = spans[slot, 0], spans[slot, 1], spans[slot, 2], spans[slot, 3]
        old, new_end = ends[2 * slot + 1] + at - first, ends[2 * slot + 2] - (last - resumed)
        copy_bytes(pairs, ends[2 * slot], bases, first, last - first)
        copy_bytes(pairs, ends[2 * slot + 1], bases, first, at - first)
        copy_bytes(pairs, old, pile.reference, events[doubtful[slot, 1]]["pos"], new_end - old)
        copy_bytes(pairs, new_end, bases, resumed, last - resumed)
    return counts, clips, doubtful[:count], Sequences(pairs, ends[: 2 * count + 1])


def explain_events(
    pile: Pile, segments: Segments, rows: NDArray[np.int64], haplotype: NDArray[np.uint8], kept: NDArray[np.void],
    start: int, end: int, erased: NDArray[np.bool_],
) -> Explained:  # fmt: skip
    """Erase the events of these segments that the haplotype explains, but for those `kept`.

    A long indel between `start` and `end` is the aligner's attempt at the haplotype, however it is spelled. Any other
    event stays if it is a difference from the haplotype too: undoing it helps.
    """
    counts, clips, doubtful, pairs = _sort_out(pile, segments, rows, kept, start, end, erased)
    if len(doubtful):
        edits = best_fits(pairs, haplotype)
        numbers, explained = doubtful[edits[1::2] >= edits[::2]].T
        erased[explained] = True
        counts += np.bincount(numbers, minlength=len(counts))
    return Explained(counts, clips)


class Fit(NamedTuple):
    """How all the segments fit a haplotype with an allele."""

    edits: NDArray[np.int64]
    ends: NDArray[np.int64]  # in the haplotype
    without: NDArray[np.int64]  # the edits if it lacked the allele
    tolerated: float  # edits per base of a read that has hardly another difference


@kernel
def allele_events(
    pile: Pile, segments: Segments, rows: NDArray[np.int64], explained: Explained, fit: Fit, table: NDArray[np.void],
    offset: int, slide: int,
) -> tuple[NDArray[np.void], NDArray[np.int32]]:  # fmt: skip
    """An event for each of these segments that shows the one allele of `table`, which is at `offset` in the haplotype.

    Also the reads in which the allele alone explains a low MAPQ or a bad pairing.
    """
    edges, allele, count, excuses = segments.sequences.edges, table[0], 0, 0
    events, excused = np.zeros(len(rows), ev.EVENT), np.empty(len(rows), np.int32)
    for number, row in enumerate(rows):
        read, end, saved = pile.reads[segments.reads[row]], fit.ends[row], fit.without[row] - fit.edits[row]
        start, clip = end - (edges[row + 1] - edges[row]), explained.clips[number]
        crosses = start + _OVERHANG <= offset and offset + allele["added"] + slide + _OVERHANG <= end
        if saved < 2 - crosses:
            continue
        junction = offset + (min(slide, allele["added"]) if ev.is_long(allele) else 0)
        query = min(max(segments.first[row] + junction - start, 0), read["length"] - 1)
        for index in range(read["first_event"], read["last_event"] if junction == offset else 0):
            if pile.events[index]["pos"] == allele["pos"]:  # exact, whatever indel errors lie beside it
                query = pile.events[index]["query"]
        event, count = events[count], count + 1
        event["pos"], event["removed"], event["added"] = allele["pos"], allele["removed"], allele["added"]
        event["change"], event["bases"], event["read"] = allele["change"], allele["bases"], segments.reads[row]
        event["kind"], event["query"] = ev.SNV if ev.is_substitution(allele) else ev.INDEL, query
        event["rebuilt"], event["in_copy"], event["from_clip"] = True, offset <= start < junction, clip != 0
        event["outer_clip"] = read["flag"] & PAIRED != 0 and clip == (1 if read["flag"] & REVERSE else -1)
        event["pieces"] = min(max(explained.counts[number], 1), 255)
        if fit.edits[row] <= 1 + fit.tolerated * (end - start) and (clip or saved >= _COSTLY):
            excused[excuses], excuses = segments.reads[row], excuses + 1
    return events[:count], excused[:excuses]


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

    def add(self, events: NDArray[np.void], excused: NDArray[np.int32], mapq: int) -> None:
        self.added.append(events.view(_WHOLE_EVENT))
        if len(excused):
            self.excused.append((excused, mapq))

    def finished(self, pool: NDArray[np.uint8]) -> Pile:
        """`pool` has the bases of the added alleles, to follow the pile's own."""
        if not self.added:
            return self.pile
        pile, added = self.pile, np.concatenate(self.added).view(ev.EVENT)
        added = added.view(_WHOLE_EVENT)[np.lexsort((added["query"], added["read"]))].view(ev.EVENT)
        added["bases"] += len(pile.pool)
        reads = pile.reads.view(np.uint8).copy().view(pile.reads.dtype)
        reads["clipped"][added["read"][added["from_clip"]]] = False
        for numbers, mapq in self.excused:
            reads["mapq"][numbers] = np.maximum(reads["mapq"][numbers], mapq)
            reads["flag"][numbers] |= PROPER
        # Two mates may show an allele from its two ends, where their alignments do not overlap.
        molecules = reads["name"][added["read"]] + added["change"] + added["pos"].astype(np.uint64)
        _, first, which = np.unique(molecules, return_index=True, return_inverse=True)
        own = take_reads(reads, added["read"])
        alone = (own["fragment"] == added["read"]) & (own["mate"] < 0) & (own["flag"] & PAIRED != 0)
        reads["fragment"][added["read"][alone]] = reads["fragment"][added["read"][first[which]][alone]]
        events = _merged(reads, pile.events, self.erased, added)
        return indexed(reads, pile.buffer, pile.reference, events, np.concatenate([pile.pool, pool]))
