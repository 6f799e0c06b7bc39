"""The consensus of a seed's reads, soft clips included.

It grows base by base, by a vote among the reads that are in step with it. A read that loses a vote drops out until
the consensus's last bases are found in it again, near where they are due. So one method serves clean and noisy
reads, and a tandem duplication does not fold into a loop as it would in a de Bruijn graph.
"""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.layout import RANK
from somacall.evidence.pile import Pile
from somacall.formats.memory import word_at
from somacall.formats.records import base_at, query_at
from somacall.kernels import inline, kernel

_MOST_READS = 24  # of the seed, and of the recruits
_REJOIN, _DRIFT = 8, 6  # bases that must match for a read to rejoin, and how far from their due place
_RECRUIT = 16  # bases that must match, in just one place, for a recruit to join
_UNPLACED = -(1 << 30)
_SLOT_BITS = 12
_ONLY = np.array([{1: 1, 2: 2, 8: 4, 128: 8}.get(bits, 0) for bits in range(256)])  # of a set of codes from 1 on
# A read that is being followed. Its places count half bytes from the start of the buffer.
_FOLLOWED = np.dtype([(name, "i8") for name in ("member", "first", "last", "qualities", "cursor", "base", "in_step")])


@inline
def _base(buffer: NDArray[np.uint8], place: int) -> int:
    return buffer[np.uint64(place >> 1)] >> (4 - 4 * (place & 1)) & 15


@inline
def _slot(word: int) -> np.uint64:
    return np.uint64(word) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS)


@inline
def _only_place(buffer: NDArray[np.uint8], read: np.void, wanted: int, step: int) -> int:
    """The cursor that has the _RECRUIT bases `wanted` behind it, unless the read has none or several."""
    first, found, word = 2 * read["bases"], _UNPLACED, 0
    for place in range(first, first + read["length"]):
        word = word << 4 | _base(buffer, place)
        cursor = place - first + (1 if step > 0 else -_RECRUIT)
        if word == wanted and place - first >= _RECRUIT - 1 and 0 <= cursor < read["length"]:
            if found != _UNPLACED:
                return _UNPLACED
            found = cursor
    return found


@inline
def _follow(followed: NDArray[np.void], count: int, member: int, read: np.void, cursor: int) -> None:
    """Add a read to the first `count`. They stay in the order of the members, which settles a tied vote."""
    while count and followed[count - 1]["member"] > member:
        followed[count], count = followed[count - 1], count - 1
    one, first = followed[count], 2 * read["bases"]
    one["first"], one["last"], one["qualities"] = first, first + read["length"], read["qualities"] - first
    one["member"], one["cursor"], one["in_step"] = member, first + cursor, True


@inline
def _rejoin(buffer: NDArray[np.uint8], one: np.void, wanted: int, step: int) -> None:
    """Move the cursor to the nearest place with the _REJOIN bases `wanted` behind it, if there is one."""
    for turn in range(2 * _DRIFT + 1):
        tried = one["cursor"] + (turn + 1) // 2 * (1 if turn & 1 else -1)
        start = tried - _REJOIN if step > 0 else tried + 1
        if one["first"] <= start <= one["last"] - _REJOIN:
            held = np.int64(word_at(buffer, start >> 1)) >> (32 - 4 * (start & 1)) & 0xFFFFFFFF
            if held == wanted:
                one["cursor"], one["in_step"] = tried, True
                break


@inline
def _vote(buffer: NDArray[np.uint8], followed: NDArray[np.void], count: int, votes: NDArray[np.int64]) -> int:
    best = 0
    votes[:] = 0
    for number in range(count):
        one = followed[number]
        if one["base"]:
            base = one["base"]
            votes[base] += (5 + min(buffer[one["qualities"] + one["cursor"]], 30)) * (RANK[base] < 4)
            best = base if votes[base] > votes[best] else best
    return best


@kernel
def _grow(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], members: NDArray[np.int64], cursors: NDArray[np.int64],
    holders: NDArray[np.int64], step: int, bases: NDArray[np.uint8],
) -> int:  # fmt: skip
    """Fill `bases` from its middle in one direction, and give their number. A cursor lies before a read's next base.

    `holders` has, by the slot of _RECRUIT bases, a bit for each member without a cursor that may hold them.
    """
    followed, votes = np.empty(len(members), _FOLLOWED), np.empty(16, np.int64)
    count = waiting = tail = 0  # `tail` has the last 16 bases, in the order of the reads
    for member, cursor in enumerate(cursors):
        if cursor == _UNPLACED:
            waiting |= 1 << member
        else:
            _follow(followed, count, member, reads[members[member]], cursor - (step < 0))
            count += 1
    for size in range(1, len(bases) // 2 + 1):
        shown, unsettled = 0, False
        for number in range(count):
            one = followed[number]
            inside = one["in_step"] and one["first"] <= one["cursor"] < one["last"]
            one["base"] = _base(buffer, one["cursor"]) if inside else 0
            shown, unsettled = shown | 1 << one["base"], unsettled | (one["base"] == 0)
        best = _ONLY[min(shown >> 1, 255)] or _vote(buffer, followed, count, votes)
        if not best:
            return size - 1
        bases[len(bases) // 2 + (size - 1 if step > 0 else -size)] = best
        tail = tail << 4 | best if step > 0 else tail >> 4 & (1 << 60) - 1 | best << 60
        kept = 0
        for number in range(count):
            one = followed[number]
            inside, was_in_step = one["first"] <= one["cursor"] < one["last"], one["in_step"]
            one["cursor"], one["in_step"] = one["cursor"] + step, one["base"] == best
            if unsettled:
                if inside and not was_in_step and size >= _REJOIN:
                    _rejoin(buffer, one, (tail if step > 0 else tail >> 32) & 0xFFFFFFFF, step)
                if one["cursor"] >= one["last"] if step > 0 else one["cursor"] < one["first"]:
                    continue
                if kept < number:
                    followed[kept] = one
            kept += 1
        count = kept
        likely = holders[_slot(tail)] & waiting if waiting and size >= _RECRUIT and size % 8 == 0 else 0
        for member in range(len(members) if likely else 0):
            cursor = _only_place(buffer, reads[members[member]], tail, step) if likely >> member & 1 else _UNPLACED
            if cursor != _UNPLACED:
                _follow(followed, count, member, reads[members[member]], cursor)
                count, waiting = count + 1, waiting & ~(1 << member)
    return len(bases) // 2


@kernel
def agreeing_clips(pile: Pile, clips: NDArray[np.int32], size: int) -> NDArray[np.int32]:
    """The most of these clips, all of one direction and `size` bases or more, that hold nearly the same bases."""
    bases, best = np.empty((len(clips), size), np.uint8), clips[:0]
    for row, index in enumerate(clips):
        clip = pile.events[index]
        first = clip["query"] + pile.events[clips[0]]["pos"] - clip["pos"]
        for offset in range(size):
            query = min(max(first + offset * clip["removed"], 0), pile.reads[clip["read"]]["length"] - 1)
            bases[row, offset] = base_at(pile.buffer, pile.reads[clip["read"]], query)
    for model in range(min(len(clips), _MOST_READS)):
        alike, count = clips.copy(), 0
        for row in range(len(clips)):
            different = 0
            for offset in range(size):
                different += bases[row, offset] != bases[model, offset]
            if different <= size // 8:
                alike[count], count = clips[row], count + 1
        best = alike[:count] if count > len(best) else best
    return best


@kernel
def consensus(
    pile: Pile, pos: int, events: NDArray[np.int32], walk: int, recruits: NDArray[np.int32]
) -> tuple[NDArray[np.uint8], int]:
    """The sequence around a seed, and the place in it of the seed's position."""
    own, others = min(len(events), _MOST_READS), min(len(recruits), _MOST_READS)
    members, cursors = np.empty(own + others, np.int64), np.full(own + others, _UNPLACED, np.int64)
    for member in range(own):
        event = pile.events[events[member * len(events) // own]]
        read, members[member] = pile.reads[event["read"]], event["read"]
        if event["kind"] == ev.CLIP:
            cursors[member] = event["query"] + (event["removed"] < 0)
        elif read["lo"] < pos:
            cursors[member] = query_at(pile.buffer, read, pos - 1 - read["lo"]) + 1
    for member in range(others):
        members[own + member] = recruits[member * len(recruits) // others]
    holders = np.zeros(1 << _SLOT_BITS, np.int64)
    for member, cursor in enumerate(cursors):
        read, word = pile.reads[members[member]], 0
        for place in range(2 * read["bases"], 2 * read["bases"] + read["length"] * (cursor == _UNPLACED)):
            word = word << 4 | _base(pile.buffer, place)
            holders[_slot(word)] |= 1 << member
    bases, sizes = np.empty(2 * walk, np.uint8), np.empty(2, np.int64)
    for side in range(2):
        sizes[side] = _grow(pile.reads, pile.buffer, members, cursors, holders, 2 * side - 1, bases)
    return bases[walk - sizes[0] : walk + sizes[1]], sizes[0]
