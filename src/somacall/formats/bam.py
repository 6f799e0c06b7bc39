"""BAM records straight from the file's blocks.

pysam's htslib inflates with zlib, which alone would take half of a call's time. So it only says where a region's
records lie; libdeflate inflates them, and `next_record` stands in for its decoder.
"""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from somacall.formats import bgzf
from somacall.formats.memory import copy_bytes
from somacall.formats.records import ON_REFERENCE, SKIP, SOFT_CLIP, operation_at
from somacall.kernels import inline, kernel

FOUND, FINISHED, BROKEN, HUNGRY = 0, -1, -2, -100  # the first three are htslib's
CURSOR = np.dtype([(name, "i8") for name in ("at", "contig", "span")])
_FIXED = 36  # bytes before a record's name
_PIECE = 1 << 18


def pieces(file: BinaryIO, chunks: NDArray[np.uint64]) -> Iterator[list[bytearray]]:
    """The bytes between pairs of virtual offsets, a few blocks at a time."""
    if not len(chunks):
        return
    chunks = chunks[np.argsort(chunks[:, 0])]
    ends = np.maximum.accumulate(chunks[:, 1])
    apart = chunks[1:, 0] >> np.uint64(16) > ends[:-1] >> np.uint64(16)
    blocks, size = [], 0
    for start, end in zip(chunks[np.r_[True, apart], 0].tolist(), ends[np.r_[apart, True]].tolist(), strict=True):
        for block in bgzf.inflated(file, start, end):
            blocks.append(block)
            size += len(block)
            if size >= _PIECE:
                yield blocks
                blocks, size = [], 0
    yield blocks


@inline
def _number(raw: NDArray[np.uint8], at: int, size: int) -> int:
    value = 0
    for offset in range(size):
        value |= int(raw[np.uint64(at + offset)]) << 8 * offset
    return value


@inline
def _signed(raw: NDArray[np.uint8], at: int) -> int:
    return (_number(raw, at, 4) ^ 1 << 31) - (1 << 31)


@kernel
def _restore_cigar(data: NDArray[np.uint8], record: np.void) -> None:
    """Over 65,535 operations are kept in the CG tag, behind a stand-in of two. Move them to their place."""
    cigar, bases = record["name_size"] + 0, (record["length"] + 1) // 2 + record["length"]
    for tag in range(cigar + 8 + bases, len(data) - 8):
        size = 4 * _number(data, tag + 4, 4)
        if _number(data, tag, 4) == 0x49424743 and 8 <= size <= len(data) - tag - 8:  # "CGBI"
            operations = data[tag + 8 : tag + 8 + size].copy()
            copy_bytes(data, cigar + size, data, cigar + 8, tag - cigar - 8)
            copy_bytes(data, tag + size - 8, data, tag + size + 8, len(data) - tag - size - 8)
            copy_bytes(data, cigar, operations, 0, size)
            record["n_cigar"], record["size"] = size // 4, len(data) - 16
            return


@inline
def next_record(raw: NDArray[np.uint8], cursor: np.void, spans: NDArray[np.int64], record: np.void) -> int:
    """Describe in `record` the next record that overlaps `spans`."""
    while True:
        at = cursor["at"]
        if at + _FIXED > len(raw):
            return HUNGRY
        size, start, contig = _signed(raw, at) + 4 - _FIXED, _signed(raw, at + 8), _signed(raw, at + 4)
        name_size, n_cigar, length = _number(raw, at + 12, 1), _number(raw, at + 16, 2), _signed(raw, at + 20)
        if contig != cursor["contig"] or length < 0 or name_size + 4 * n_cigar + length > size:
            return BROKEN
        while start >= spans[cursor["span"], 1]:
            if cursor["span"] == len(spans) - 1:
                return FINISHED
            cursor["span"] += 1
        if at + _FIXED + size > len(raw):
            return HUNGRY
        cursor["at"], cigar, end = at + _FIXED + size, at + _FIXED + name_size, start
        for index in range(n_cigar if start < spans[cursor["span"], 0] else 0):
            kind, bases = operation_at(raw, cigar + 4 * index)
            end += bases * (ON_REFERENCE >> kind & 1)
        if max(end, start + 1) <= spans[cursor["span"], 0]:
            continue
        record["start"], record["mapq"], record["flag"] = start, raw[at + 13], _number(raw, at + 18, 2)
        record["name_size"], record["name_padding"], record["n_cigar"] = name_size, 0, n_cigar
        record["length"], record["mate_start"], record["insert"] = length, _signed(raw, at + 28), _signed(raw, at + 32)
        record["data"], record["size"] = raw.ctypes.data + at + _FIXED, size
        if n_cigar == 2 and operation_at(raw, cigar) == (SOFT_CLIP, length) and raw[cigar + 4] & 15 == SKIP:
            _restore_cigar(raw[at + _FIXED : cursor["at"]], record)
        return FOUND
