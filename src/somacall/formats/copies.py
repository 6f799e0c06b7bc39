"""What the copies of one molecule share, as two numbers a read: its fragment's ends, and its UMI."""

import numpy as np
from numpy.typing import NDArray

from somacall.formats import tags
from somacall.formats.library import NO_UMI, UMI_IN_MI, UMI_IN_RX, Library
from somacall.formats.records import (
    HARD_CLIP,
    LAST,
    MATE_REVERSE,
    MATE_UNMAPPED,
    ON_REFERENCE,
    PAIRED,
    REVERSE,
    SOFT_CLIP,
    mix,
    operation_at,
)
from somacall.kernels import inline, kernel

# `ends` holds, from its highest bits: whether both ends are known, the two strands, the read's own 5' end, and the way
# from there to the far end. Without a far end the own one comes last. So neighbours in order differ least at one end.
FAR_BITS, BOTH_ENDS = 28, 1 << 62
UMI_LETTERS = 21  # of three bits each; further letters are folded over the first
_LONGEST_CLIP = 1 << 24
_ADAPTER = 200  # a long read's clip of up to this length differs from copy to copy
_LETTER = np.array([b"ACGT".find(code) + 1 or 5 for code in range(256)], np.int64)
_OPERATION = np.array([b"MIDNSHP=X".find(code) for code in range(256)], np.int64)
_ZERO, _SLASH, _DASH, _PLUS, _COLON, _UNDERSCORE = b"0/-+:_"


@inline
def is_bottom_strand(flag: int) -> bool:
    """Whether a read is of a F2R1 pair, or a reverse read without a mate."""
    return (flag & REVERSE != 0) != (flag & LAST != 0)


@inline
def _clipped(data: NDArray[np.uint8], at: int, step: int, n_cigar: int) -> int:
    bases = 0
    for index in range(n_cigar):
        kind, size = operation_at(data, at + step * index)
        if kind != SOFT_CLIP and kind != HARD_CLIP:
            break
        bases += size
    return min(bases, _LONGEST_CLIP)


@kernel
def _to_mate_end(data: NDArray[np.uint8], start: int, end: int, reverse: bool) -> int:
    """From a mate's position to its unclipped 5' end, by the text of its CIGAR."""
    size = before = length = 0
    for at in range(start, end):
        kind = _OPERATION[data[at]]
        if kind < 0:
            size = size * 10 + int(data[at]) - _ZERO
            continue
        clip = kind in (SOFT_CLIP, HARD_CLIP)
        if clip and not length:
            before += size
        elif clip or ON_REFERENCE >> kind & 1:
            length += size
        size = 0
    return length if reverse else -before


@kernel
def _packed_umi(data: NDArray[np.uint8], start: int, end: int, swap: bool) -> int:
    """With `swap`, A-B is read as B-A, so that the two strands of a duplex get one number."""
    middle = start
    for at in range(start, end if swap else start):
        if data[at] in (_DASH, _PLUS):
            middle = at
    packed = letters = 0
    for offset in range(end - start):
        at = middle + offset - (end - start) * (middle + offset >= end)
        if data[at] not in (_DASH, _PLUS):
            packed ^= _LETTER[data[at]] << 3 * (letters % UMI_LETTERS)
            letters += 1
    return packed


@kernel
def umi_of(data: NDArray[np.uint8], name_end: int, first_tag: int, source: int, swap: bool) -> int:
    """0 for a read without one."""
    if source == UMI_IN_MI:
        start, end = tags.find_tag(data, first_tag, tags.MI)
        if end - start > 2 and data[start - 1] == tags.TEXT and data[end - 2] == _SLASH:
            end -= 2  # /A and /B are the strands of one molecule
        hashed = np.uint64(0)
        for at in range(start, end):
            hashed = mix(hashed + np.uint64(data[at]) + np.uint64(1))  # type: ignore[arg-type]
        return np.int64(hashed >> np.uint64(1))  # type: ignore[return-value]
    if source == UMI_IN_RX:
        start, end = tags.find_tag(data, first_tag, tags.RX)
    else:
        start = end = name_end
        while start > 0 and data[start - 1] not in (_COLON, _UNDERSCORE):
            start -= 1
    return _packed_umi(data, start, end, swap)


@inline
def _first_tag(record: np.void) -> int:
    return record["name_size"] + 4 * record["n_cigar"] + (record["length"] + 1) // 2 + record["length"]


@inline
def is_duplex_parent(record: np.void, data: NDArray[np.uint8]) -> bool:
    """Whether dx is -1: the read is one strand of a duplex read that the file also holds."""
    start, end = tags.find_tag(data, _first_tag(record), tags.DX)
    return end > start and data[end - 1] == 255


@inline
def identify(record: np.void, data: NDArray[np.uint8], library: Library, read: np.void) -> None:
    """Fill `ends` and `umi` of an admitted read. Ends are unclipped where known: an error may get one copy clipped."""
    flag, cigar, n_cigar = read["flag"] + 0, record["name_size"] + 0, record["n_cigar"] + 0
    left, right = _clipped(data, cigar, 4, n_cigar), _clipped(data, cigar + 4 * n_cigar - 4, -4, n_cigar)
    reverse, mate_reverse = flag & REVERSE != 0, flag & MATE_REVERSE != 0
    own, far, strands = read["end"] + right if reverse else read["start"] - left, read["mate_start"] + 0, 0
    both = flag & (PAIRED | MATE_UNMAPPED) == PAIRED
    if library.long_reads:  # a copy may be read from either end
        own, far, both = read["start"] - left * (left > _ADAPTER), read["end"] + right * (right > _ADAPTER), True
    else:
        strands = 2 * reverse + (both and mate_reverse)
        start, end = tags.find_tag(data, _first_tag(record), tags.MC) if library.umi != NO_UMI else (0, 0)
        if end > start:
            far += _to_mate_end(data, start, end, mate_reverse)
        elif mate_reverse and not reverse and record["insert"]:
            far = read["start"] + record["insert"]
    place = own + _LONGEST_CLIP
    if both:
        place = BOTH_ENDS | place << FAR_BITS | (far - own) & (1 << FAR_BITS) - 1
    read["ends"], read["umi"] = strands << 60 | place, 0
    if library.umi != NO_UMI:
        name_end = cigar - record["name_padding"] - 1
        swap = flag & PAIRED != 0 and is_bottom_strand(flag)
        read["umi"] = umi_of(data, name_end, _first_tag(record), library.umi, swap)
