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
from somacall.formats.records import base_at, query_at
from somacall.kernels import kernel

_MOST_READS = 24  # of the seed, and of the recruits
_REJOIN, _DRIFT = 8, 6  # bases that must match for a read to rejoin, and how far from their due place
_RECRUIT = 16  # bases that must match, in just one place, for a recruit to join
_UNPLACED = -(1 << 30)


@kernel
def _leads_to(
    buffer: NDArray[np.uint8], read: np.void, cursor: int, step: int, grown: NDArray[np.uint8], size: int
) -> bool:
    """Whether the read's `size` bases behind the cursor are the last of those grown."""
    matched, first = 0, cursor - step * size
    if min(first, cursor - step) >= 0 and max(first, cursor - step) < read["length"]:
        for back in range(1, size + 1):
            if base_at(buffer, read, cursor - step * back) != grown[len(grown) - back]:
                break
            matched += 1
    return matched == size


@kernel
def _placed(buffer: NDArray[np.uint8], read: np.void, step: int, grown: NDArray[np.uint8]) -> int:
    found = _UNPLACED
    for cursor in range(read["length"]):
        last = min(max(cursor - step, 1), read["length"] - 2)
        if base_at(buffer, read, last) != grown[-1] or base_at(buffer, read, last - step) != grown[-2]:
            continue
        if _leads_to(buffer, read, cursor, step, grown, _RECRUIT):
            if found != _UNPLACED:
                return _UNPLACED
            found = cursor
    return found


@kernel
def _grow(
    pile: Pile, members: NDArray[np.int64], cursors: NDArray[np.int64], step: int, limit: int
) -> NDArray[np.uint8]:
    """Up to `limit` bases in one direction. A cursor is the place of a read's next base."""
    reads, buffer = pile.reads, pile.buffer
    bases, votes, in_step = np.empty(limit, np.uint8), np.zeros(16, np.int64), cursors != _UNPLACED
    for size in range(1, limit + 1):
        best = 0
        votes[:] = 0
        for member, cursor in enumerate(cursors):
            read = reads[members[member]]
            if in_step[member] and 0 <= cursor < read["length"]:
                base = base_at(buffer, read, cursor)
                votes[base] += (5 + min(buffer[read["qualities"] + cursor], 30)) * (RANK[base] < 4)
                best = base if votes[base] > votes[best] else best
        if not best:
            return bases[: size - 1]
        bases[size - 1] = best
        grown = bases[:size]
        for member, cursor in enumerate(cursors):
            read = reads[members[member]]
            if cursor == _UNPLACED:
                if size >= _RECRUIT and size % 8 == 0:
                    cursors[member] = _placed(buffer, read, step, grown)
                    in_step[member] = cursors[member] != _UNPLACED
                continue
            cursors[member] += step
            if not 0 <= cursor < read["length"]:
                in_step[member] = False
            elif in_step[member]:
                in_step[member] = base_at(buffer, read, cursor) == best
            elif size >= _REJOIN:
                for turn in range(2 * _DRIFT + 1):
                    tried = cursor + step + (turn + 1) // 2 * (1 if turn & 1 else -1)
                    last = min(max(tried - step, 1), read["length"] - 2)  # most places fail on two bases, cheaply
                    if base_at(buffer, read, last) != best or base_at(buffer, read, last - step) != grown[-2]:
                        continue
                    if _leads_to(buffer, read, tried, step, grown, _REJOIN):
                        cursors[member], in_step[member] = tried, True
                        break
    return bases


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
    backwards = cursors.copy()
    for member, cursor in enumerate(cursors):
        backwards[member] -= cursor != _UNPLACED
    left, right = _grow(pile, members, backwards, -1, walk), _grow(pile, members, cursors, 1, walk)
    sequence = np.empty(len(left) + len(right), np.uint8)
    for place in range(len(sequence)):
        sequence[place] = left[len(left) - 1 - place] if place < len(left) else right[place - len(left)]
    return sequence, len(left)
