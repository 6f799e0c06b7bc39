"""Events: the places where a read differs from the reference. Everything else about it is implied."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.layout import MAX_INDEL, RANK, REACH, N
from somacall.formats.memory import leading_zeros, word_at
from somacall.formats.records import ALIGNED, DELETE, INSERT, SKIP, SOFT_CLIP, base_at, mix, operation_at
from somacall.kernels import inline, kernel

SNV, INDEL, UNKNOWN, CLIP, SPLICE = range(5)  # an INDEL is any change of length; UNKNOWN is an N in the read
# Until a window is rebuilt an SNV is one base; after that it may be a substitution of several.
COUNTED, CONFIRMED, ECHO, DISPUTED, UNANCHORED = range(5)  # an ECHO is the mate's copy of a CONFIRMED event
LONG_INDEL = 10  # from this size on, an aligner may clip an indel or spell it in several ways
MAX_TRACT = 600
POOL_START = 16  # a pool of inserted bases starts with the 16 codes, so an SNV's base is its own offset

# `removed` reference bases from `pos` on are replaced by `added` bases, found at `bases` in a pool. `change`
# names that replacement: the new base for an SNV, else a hash. A CLIP has its length in `added` and its
# direction (1 for a read's right end, -1 for its left) in `removed`; `pos` and `query` are its first base's.
ALLELE_FIELDS = [("change", "u8"), ("pos", "i4"), ("removed", "i4"), ("added", "i4"), ("bases", "i4")]
# An event that was `rebuilt` took the place of so many `pieces`.
# It may come `from_clip`, which may be an `outer_clip`: at an end of a read pair's fragment.
# Its read may start `in_copy`: inside the duplicated bases. For `solid`, see evidence.clusters.
_FLAGS = [(name, "?") for name in ("rebuilt", "from_clip", "outer_clip", "in_copy", "solid")]
EVENT = np.dtype(
    [*ALLELE_FIELDS, ("read", "i4"), ("query", "i4"), ("kind", "u1"), ("state", "u1"), ("pieces", "u1"), *_FLAGS],
    align=True,
)


@inline
def is_snv(allele: np.void) -> bool:
    return allele["removed"] == 1 and allele["added"] == 1


@inline
def is_substitution(allele: np.void) -> bool:
    return allele["removed"] == allele["added"]


@inline
def is_long(allele: np.void) -> bool:
    return max(allele["removed"], allele["added"]) >= LONG_INDEL


@inline
def supports(event: np.void) -> bool:
    """Whether an event is one fragment's evidence for an allele."""
    return event["kind"] <= INDEL and event["state"] <= CONFIRMED


@inline
def altered_base(allele: np.void, pool: NDArray[np.uint8], reference: NDArray[np.uint8], at: int) -> int:
    """The base at a position of the sequence that carries the allele, counted from the left."""
    offset = at - allele["pos"]
    if offset < 0:
        return reference[at]
    if offset < allele["added"]:
        return pool[allele["bases"] + offset]
    return reference[at - allele["added"] + allele["removed"]]


@kernel
def tract(allele: np.void, pool: NDArray[np.uint8], reference: NDArray[np.uint8]) -> int:
    """Reference bases from `pos` on that a read must cross to tell the allele from the reference."""
    pos, size = allele["pos"], 0
    if (allele["removed"] and allele["added"]) or max(allele["removed"], allele["added"]) > MAX_INDEL:
        return min(allele["removed"], MAX_TRACT)
    while size < MAX_TRACT and altered_base(allele, pool, reference, pos + size) == reference[pos + size] != N:
        size += 1
    return size + allele["removed"]


@kernel
def name_change(allele: np.void, pool: NDArray[np.uint8]) -> None:
    if is_snv(allele):
        allele["change"] = pool[allele["bases"]]
        return
    change = np.uint64(allele["removed"]) << np.uint64(32) | np.uint64(allele["added"])
    for offset in range(allele["added"] if allele["added"] <= MAX_INDEL else 0):
        change = change * np.uint64(0x100000001B3) + np.uint64(pool[allele["bases"] + offset])
    allele["change"] = mix(change) | np.uint64(16)  # type: ignore[arg-type]


@kernel
def settle(event: np.void, read: np.void, pool: NDArray[np.uint8], reference: NDArray[np.uint8]) -> None:
    """Trim and left-align an indel, so that one change has one spelling in every read."""
    pos, removed, added, bases = (event["pos"] + 0, event["removed"] + 0, event["added"] + 0, event["bases"] + 0)
    while removed and added and reference[pos + removed - 1] == pool[bases + added - 1]:
        removed, added = removed - 1, added - 1
    while removed and added and reference[pos] == pool[bases]:
        pos, bases, removed, added = pos + 1, bases + 1, removed - 1, added - 1
    shift, limit = 0, 0 if removed and added else pos - read["lo"] + REACH
    while shift < limit and reference[pos - shift - 2] != N:
        last = pool[bases + added - 1 - shift] if shift < added else reference[pos + removed + added - 1 - shift]
        if reference[pos - shift - 1] != last:
            break
        shift += 1
    pos -= shift
    for offset in range(added - 1, -1, -1):
        pool[bases + offset] = pool[bases + offset - shift] if offset >= shift else reference[pos + offset]

    event["query"] = max(event["query"] + pos - event["pos"], 0)
    event["pos"], event["removed"], event["added"], event["bases"] = pos, removed, added, bases
    event["kind"] = INDEL
    for offset in range(added if added <= MAX_INDEL else 0):
        if RANK[pool[bases + offset]] > 3:
            event["kind"] = UNKNOWN
    if pos <= read["lo"] - (REACH - 50 if is_long(event) else 0):
        event["state"] = UNANCHORED  # the read starts inside the repeat
    name_change(event, pool)


@inline
def _note(event: np.void, kind: int, read: int, pos: int, query: int, removed: int, added: int, bases: int) -> None:
    event["kind"], event["state"], event["pieces"] = kind, COUNTED, 1
    event["rebuilt"] = event["from_clip"] = event["outer_clip"] = event["in_copy"] = event["solid"] = False
    event["read"], event["pos"], event["query"] = read, pos, query
    event["removed"], event["added"], event["bases"], event["change"] = removed, added, bases, bases


@kernel
def pack(reference: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The reference at two bases a byte, as reads are stored: from its first base, then from its second."""
    half = len(reference) // 2
    packed = np.zeros(2 * half, np.uint8)
    for index in range(half - 1):
        packed[index] = reference[2 * index] << 4 | reference[2 * index + 1]
        packed[half + index] = reference[2 * index + 1] << 4 | reference[2 * index + 2]
    return packed


@inline
def _mismatches(
    read: np.void, index: int, buffer: NDArray[np.uint8], pos: int, query: int, size: int,
    reference: NDArray[np.uint8], packed: NDArray[np.uint8], events: NDArray[np.void], count: int,
) -> int:  # fmt: skip
    """Note the mismatches of an aligned block, comparing 16 bases at a time."""
    odd = query & 1
    pos, query, size = pos - odd, query - odd, size + odd
    ours, theirs = read["bases"] + (query >> 1), (pos >> 1) + (pos & 1) * (len(packed) >> 1)
    for start in range(0, size, 16):
        different = word_at(buffer, ours + (start >> 1)) ^ word_at(packed, theirs + (start >> 1))
        while different:
            place = int(leading_zeros(different) >> 2)
            different &= ~(np.uint64(15) << np.uint64(60 - 4 * place))
            offset = start + place
            if offset >= size:
                break
            base = base_at(buffer, read, query + offset)
            if offset >= odd and base and reference[pos + offset] != N:
                _note(
                    events[count], SNV if RANK[base] < 4 else UNKNOWN, index, pos + offset, query + offset, 1, 1, base
                )
                count += 1
    return count


@kernel
def find_events(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], reference: NDArray[np.uint8], packed: NDArray[np.uint8],
    events: NDArray[np.void], pool: NDArray[np.uint8],
) -> tuple[int, int]:  # fmt: skip
    """Fill `events` read by read and `pool` with inserted bases. Gives the amounts used, or -1 if they do not fit."""
    count, pooled = 0, POOL_START
    for code in range(POOL_START):
        pool[code] = code
    for index in range(len(reads)):
        read = reads[index]
        if count + read["length"] + read["n_cigar"] > len(events) or pooled + read["length"] > len(pool):
            return -1, -1
        read["first_event"], read["clipped"] = count, False
        notable = max(4, read["length"] // 20)  # nearly every long read has its adapters clipped
        pos, query, removed, added, anchored = read["lo"] + 0, 0, 0, 0, False
        for step in range(read["n_cigar"]):
            kind, size = operation_at(buffer, read["cigar"] + 4 * step)
            if kind == DELETE:
                removed += size
            elif kind in (INSERT, SOFT_CLIP):
                added += size
            elif kind == SKIP and size:
                _note(events[count], SPLICE, index, pos + removed, query, size, 0, 0)
                count, pos, query = count + 1, pos + removed + size, query + added
                removed, added, anchored = 0, 0, False
            elif ALIGNED >> kind & 1 and size:
                # Deletions and insertions that touch are one replacement, and need an aligned base on each side.
                if anchored and removed == added:
                    size, removed, added = size + added, 0, 0
                elif anchored:
                    for offset in range(added):
                        pool[pooled + offset] = base_at(buffer, read, query + offset)
                    _note(events[count], INDEL, index, pos, query, removed, added, pooled)
                    settle(events[count], read, pool, reference)
                    count, pooled = count + 1, pooled + added
                elif added and query == 0:
                    _note(events[count], CLIP, index, pos + removed - 1, added - 1, -1, added, 0)
                    count, read["clipped"] = count + 1, added >= notable
                pos, query, removed, added, anchored = pos + removed, query + added, 0, 0, True
                count = _mismatches(read, index, buffer, pos, query, size, reference, packed, events, count)
                pos, query = pos + size, query + size
        if added and anchored:
            _note(events[count], CLIP, index, pos, query, 1, added, 0)
            count, read["clipped"] = count + 1, read["clipped"] or added >= notable
        read["last_event"], read["aligned_events"] = count, count - read["first_event"]
    return count, pooled
