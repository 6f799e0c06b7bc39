"""A read as three arrays of one length, bases, qualities and places, to and from its record.

A base's place is its index in a stretch of reference, or UNPLACED if it is inserted or clipped.
"""

import numpy as np
from numpy.typing import NDArray

from somacall.formats.memory import copy_bytes
from somacall.formats.records import (
    ALIGNED,
    DELETE,
    DIFFERENT,
    EQUAL,
    HARD_CLIP,
    INSERT,
    MATCH,
    ON_READ,
    ON_REFERENCE,
    SOFT_CLIP,
    operation_at,
)
from somacall.kernels import inline, kernel
from somacall.simulation.records import HEAD_SIZE, Bytes, Indexes
from somacall.simulation.repeats import Bases, N

Places = NDArray[np.int32]
UNPLACED = -9

_LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN", np.uint8)
_NIBBLE = np.full(256, 15, np.uint8)
_NIBBLE[_LETTERS] = np.arange(16)

# BWA-MEM's default scores.
_MISMATCH, _GAP_OPEN, _END_BONUS = -4, 6, 5
_END_ZONE = 300


@kernel
def unpack(raw: Bytes, at: int, head: np.void, origin: int, seq: Bases, qual: Bytes, place: Places) -> None:
    """Spell out the record at `at`, with places counted from `origin`."""
    cigar = at + HEAD_SIZE + head["name_length"]
    packed, length = cigar + 4 * head["operations"], head["length"]
    for i in range(length):
        seq[i] = _LETTERS[raw[packed + (i >> 1)] >> (0 if i & 1 else 4) & 15]
        qual[i] = raw[packed + (length + 1) // 2 + i]
    i, pos = 0, head["pos"] - origin
    for word in range(cigar, packed, 4):
        operation, size = operation_at(raw, word)
        if ON_READ >> operation & 1:
            for j in range(min(size, length - i)):
                place[i + j] = pos + j if ALIGNED >> operation & 1 else UNPLACED
            i += size
        pos += size * (ON_REFERENCE >> operation & 1)


@kernel
def placed_span(place: Places, low: int, high: int) -> tuple[int, int]:
    """The first and last base on the reference; the first lies after the last if there is none."""
    first, last = low, high - 1
    while first < high and place[first] < 0:
        first += 1
    while last > first and place[last] < 0:
        last -= 1
    return first, last


@inline
def unplace(place: Places, low: int, high: int) -> None:
    for i in range(low, high):
        place[i] = UNPLACED


@kernel
def _settle_end(seq: Bases, place: Places, ref: Bases, low: int, high: int, step: int) -> int:
    """The last base worth aligning, going by `step` from the longest gapless block between `low` and `high`.

    Where going on without a gap scores better than the true gap, the places are changed to that.
    """
    i = block = longest = 0
    for k in range(low, high):
        block = 0 if place[k] < 0 else block + 1 if k > low and place[k] == place[k - 1] + 1 else 1
        if block > longest:
            longest, i = block, k - block // 2
    stop = high if step > 0 else low - 1
    if not longest:
        return stop - step
    score = best = 0
    last, fork = i, -1
    while i + step != stop:
        j = i + step
        if place[j] != place[i] + step:
            ungapped = score
            for k in range(j, stop, step):
                pos = place[i] + k - i
                if pos < 0 or pos >= len(ref) or ref[pos] == N:
                    break
                ungapped += 1 if seq[k] == ref[pos] else _MISMATCH
                if ungapped + _END_BONUS * (k + step == stop) > best:
                    best, last, fork = ungapped + _END_BONUS * (k + step == stop), k, i
            while j != stop and place[j] < 0:
                j += step
            if j == stop:
                break
            score -= _GAP_OPEN + abs(place[j] - place[i] - (j - i))
        i = j
        score += 1 if seq[i] == ref[place[i]] else _MISMATCH
        if score + _END_BONUS * (i + step == stop) > best:
            best, last, fork = score + _END_BONUS * (i + step == stop), i, -1
    if fork >= 0:
        for k in range(fork, last + step, step):
            place[k] = place[fork] + k - fork
    return last


@kernel
def settle_ends(seq: Bases, place: Places, ref: Bases) -> None:
    """Clip the ends, or close gaps near them, as a local aligner would."""
    if len(seq) <= _END_ZONE and place[0] >= 0 and place[-1] - place[0] == len(seq) - 1:
        wrong, stretch = 0, ref[place[0] :]
        for i in range(len(seq)):
            wrong += (seq[i] != stretch[i]) + 2 * (place[i] - i != place[0])
        if wrong <= 1:  # the bonus for reaching an end outweighs one mismatch
            return
    # Plain numbers would each have a version of the callee compiled for them.
    last = _settle_end(seq, place, ref, max(len(seq) - _END_ZONE, 0), len(seq), np.int64(1))  # type: ignore[arg-type]
    unplace(place, last + 1, len(seq))
    first = _settle_end(seq, place, ref, np.int64(0), min(_END_ZONE, last + 1), np.int64(-1))  # type: ignore[arg-type]
    unplace(place, 0, first)


@kernel
def _left_aligned_gaps(seq: Bases, place: Places, ref: Bases, first: int, last: int, gaps: Indexes) -> int:
    """Fill rows of (read index, bases gained), moved left as far as they go; gaps that meet become one."""
    count, before, expected = 0, first, place[first] + 1
    for i in range(first + 1, last + 1):
        here = place[np.uint64(i)]
        if here == expected:
            before, expected = i, expected + 1
            continue
        if here < 0:
            expected = -1
            continue
        gained = i - before - (here - place[before])
        at, pos, before, expected = before + 1, place[before] + 1, i, here + 1
        while gained:
            floor = gaps[count - 1, 0] + max(gaps[count - 1, 1], 0) if count else first + 1
            if at <= floor and count:
                count -= 1
                pos -= at - gaps[count, 0] - gaps[count, 1]
                at, gained = gaps[count, 0], gained + gaps[count, 1]
            elif at > floor and seq[at - 1] == (seq[at + gained - 1] if gained > 0 else ref[pos - gained - 1]):
                at, pos = at - 1, pos - 1
            else:
                gaps[count, 0], gaps[count, 1] = at, gained
                count += 1
                break
    return count


@inline
def _put_operation(out: Bytes, at: int, size: int, operation: int) -> int:
    if size <= 0:
        return at
    for byte in range(4):
        out[at + byte] = (size << 4 | operation) >> 8 * byte & 255
    return at + 4


@kernel
def pack(
    seq: Bases, qual: Bytes, place: Places, ref: Bases, exact: bool, hard: tuple[int, int], gaps: Indexes,
    out: Bytes, at: int,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Write CIGAR, bases and qualities at `at`; `exact` asks for = and X. `gaps` is scratch, (len(seq), 2).

    Returns the next offset, the number of operations, and the first and past-the-last place.
    """
    first, last = placed_span(place, np.int64(0), len(seq))  # type: ignore[arg-type]
    count = _left_aligned_gaps(seq, place, ref, first, last, gaps)
    gaps[count, 0], gaps[count, 1] = last + 1, 0
    begin, i, pos = at, first, np.int64(place[first])
    at = _put_operation(out, _put_operation(out, at, hard[0], HARD_CLIP), first, SOFT_CLIP)
    for gap in range(count + 1):
        end, gained = gaps[gap, 0], gaps[gap, 1]
        while i < end:
            size, operation = end - i, MATCH
            if exact:
                size, same = 1, seq[i] == ref[pos]
                while i + size < end and (seq[i + size] == ref[pos + size]) == same:
                    size += 1
                operation = EQUAL if same else DIFFERENT
            at = _put_operation(out, at, size, operation)
            i, pos = i + size, pos + size
        at = _put_operation(out, at, abs(gained), INSERT if gained > 0 else DELETE)
        i, pos = i + max(gained, 0), pos + max(-gained, 0)
    at = _put_operation(out, _put_operation(out, at, len(seq) - 1 - last, SOFT_CLIP), hard[1], HARD_CLIP)
    operations, pairs = (at - begin) // 4, len(seq) // 2
    packed = out[at:]
    packed[(len(seq) - 1) // 2] = _NIBBLE[seq[-1]] << 4
    for i in range(pairs):
        packed[np.uint64(i)] = _NIBBLE[seq[np.uint64(2 * i)]] << 4 | _NIBBLE[seq[np.uint64(2 * i + 1)]]
    copy_bytes(out, at + len(seq) - pairs, qual, 0, len(seq))
    return at + 2 * len(seq) - pairs, operations, np.int64(place[first]), pos  # type: ignore[return-value]
