"""One sample's reads in one window: their events by position, with overlapping mates counted once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.events import (
    CONFIRMED,
    COUNTED,
    DISPUTED,
    ECHO,
    EVENT,
    INDEL,
    SPLICE,
    UNKNOWN,
    find_events,
    pack,
    tract,
)
from somacall.evidence.layout import Layout
from somacall.formats.records import FIRST, LAST, PAIRED, REVERSE
from somacall.kernels import inline, kernel

FORWARD, BACKWARD, LOW_MQ_DEPTH, DELETED = range(4)  # the columns of `coverage`
OVERHANG = 8  # bases past an indel's tract that a read needs before an aligner would show the indel


class Pile(NamedTuple):
    reads: NDArray[np.void]
    buffer: NDArray[np.uint8]
    reference: NDArray[np.uint8]
    events: NDArray[np.void]  # read by read
    pool: NDArray[np.uint8]
    order: NDArray[np.int32]  # the events at position p are order[starts[p] : starts[p + 1]]
    starts: NDArray[np.int32]
    coverage: NDArray[np.int32]


@inline
def depth_at(coverage: NDArray[np.int32], pos: int) -> int:
    return coverage[pos, FORWARD] + coverage[pos, BACKWARD]


@inline
def spans(read: np.void, pos: int, size: int, overhang: int) -> bool:
    return read["lo"] + overhang <= pos and pos + size + overhang <= read["hi"]


def by_position(pile: Pile, found: NDArray[np.int32]) -> NDArray[np.int32]:
    """A few events, as `order` has them. To look for them in that order would jump about in memory."""
    return found[pile.events["pos"][found].argsort(kind="stable")]


@kernel
def fragments_of(reads: NDArray[np.void]) -> NDArray[np.int32]:
    """That column by itself. At great depth it stays in the processor's cache, and the whole records do not."""
    fragments = np.empty(len(reads), np.int32)
    for number, read in enumerate(reads):
        fragments[number] = read["fragment"]
    return fragments


@kernel
def _place(reads: NDArray[np.void], stretches: NDArray[np.int64], offsets: NDArray[np.int64]) -> tuple[int, int]:
    """Put reads in local coordinates and link overlapping mates. Gives their bases, and the longest's."""
    size = 64
    while size < 2 * len(reads):
        size *= 2
    waiting = np.zeros(size, np.int32)  # open addressing by name; holds a read's number plus one
    stretch = bases = longest = 0
    for index, read in enumerate(reads):
        while read["start"] >= stretches[stretch, 1]:
            stretch += 1
        shift = offsets[stretch] - stretches[stretch, 0]
        read["lo"], read["hi"] = read["start"] + shift, read["end"] + shift
        read["counted_from"], read["fragment"], read["mate"] = read["lo"], index, -1
        bases, longest = bases + read["length"], max(longest, read["length"] + read["n_cigar"])
        if not read["flag"] & PAIRED or not read["length"] or read["mate_start"] >= read["end"]:
            continue
        slot = np.int64(read["name"] >> np.uint64(33)) & (size - 1)
        while waiting[slot]:
            other = reads[waiting[slot] - 1]
            same = other["name"] == read["name"] and (other["flag"] ^ read["flag"]) & (FIRST | LAST)
            if same and other["mate"] < 0 and other["end"] > read["start"]:
                other["mate"], read["fragment"] = index, waiting[slot] - 1
                read["counted_from"] = min(other["hi"], read["hi"])
                break
            slot = (slot + 1) & (size - 1)
        if not waiting[slot] and not 0 <= read["mate_start"] < read["start"]:
            waiting[slot] = index + 1
    return bases, longest


@kernel
def _reconcile(
    reads: NDArray[np.void], events: NDArray[np.void], pool: NDArray[np.uint8], reference: NDArray[np.uint8]
) -> None:
    """Where mates overlap, what both show counts once, and what one shows and the other denies not at all."""
    for first in reads:
        if first["mate"] < 0:
            continue
        for side in range(2):
            read, mate = (reads[first["mate"]], first) if side else (first, reads[first["mate"]])
            for index in range(read["first_event"], read["last_event"]):
                event = events[index]
                if event["kind"] > UNKNOWN or event["state"] != COUNTED:
                    continue
                for other in range(mate["first_event"], mate["last_event"]):
                    twin = events[other]
                    same = twin["pos"] == event["pos"] and twin["change"] == event["change"]
                    if same and twin["kind"] == event["kind"] and twin["state"] == COUNTED:
                        event["state"], twin["state"] = CONFIRMED, ECHO
                if event["state"] == COUNTED:
                    overhang = OVERHANG if event["kind"] == INDEL else 0
                    if spans(mate, event["pos"], tract(event, pool, reference), overhang):
                        event["state"] = DISPUTED


@kernel
def _index(
    reads: NDArray[np.void], events: NDArray[np.void], order: NDArray[np.int32], starts: NDArray[np.int32],
    coverage: NDArray[np.int32],
) -> None:  # fmt: skip
    """Sort the events by position, and add up coverage from where it starts and stops."""
    for read in reads:
        column = LOW_MQ_DEPTH if not read["length"] else BACKWARD if read["flag"] & REVERSE else FORWARD
        coverage[read["counted_from"], column] += 1
        coverage[read["hi"], column] -= 1
    for event in events:
        starts[event["pos"] + 2] += 1
        if event["kind"] == SPLICE:
            read = reads[event["read"]]
            column = BACKWARD if read["flag"] & REVERSE else FORWARD
            coverage[max(event["pos"], read["counted_from"]), column] -= 1
            coverage[max(event["pos"] + event["removed"], read["counted_from"]), column] += 1
        elif event["kind"] == INDEL and event["state"] <= CONFIRMED:
            coverage[event["pos"], DELETED] += 1
            coverage[event["pos"] + event["removed"], DELETED] -= 1
    forward = backward = low = deleted = seen = 0
    for pos in range(len(coverage)):
        forward, backward = forward + coverage[pos, FORWARD], backward + coverage[pos, BACKWARD]
        low, deleted, seen = (
            low + coverage[pos, LOW_MQ_DEPTH],
            deleted + coverage[pos, DELETED],
            seen + starts[pos + 2],
        )
        coverage[pos, FORWARD], coverage[pos, BACKWARD] = forward, backward
        coverage[pos, LOW_MQ_DEPTH], coverage[pos, DELETED], starts[pos + 2] = low, deleted, seen
    for index, event in enumerate(events):
        order[starts[event["pos"] + 1]] = index
        starts[event["pos"] + 1] += 1


def pile_up(reads: NDArray[np.void], buffer: NDArray[np.uint8], layout: Layout) -> Pile:
    reference, packed = layout.bases, pack(layout.bases)
    bases, longest = _place(reads, layout.spans, layout.offsets)
    room, count = bases // 32 + longest + 64, -1
    while count < 0:
        events, pool = np.empty(room, EVENT), np.empty(room, np.uint8)
        count, pooled = find_events(reads, buffer, reference, packed, events, pool)
        room *= 4
    return indexed(reads, buffer, reference, events[:count], pool[:pooled])


def indexed(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], reference: NDArray[np.uint8], events: NDArray[np.void],
    pool: NDArray[np.uint8],
) -> Pile:  # fmt: skip
    """The pile of these events, once overlapping mates are reconciled."""
    _reconcile(reads, events, pool, reference)
    order, starts = np.empty(len(events), np.int32), np.zeros(len(reference) + 2, np.int32)
    coverage = np.zeros((len(reference), 4), np.int32)
    _index(reads, events, order, starts, coverage)
    return Pile(reads, buffer, reference, events, pool, order, starts, coverage)
