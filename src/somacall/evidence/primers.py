"""Trimming primers off the ends of reads, as if they had been hard-clipped."""

import numpy as np
from numpy.typing import NDArray

from somacall.formats.intervals import Spans
from somacall.formats.memory import copy_bytes
from somacall.formats.records import ALIGNED, ON_READ, ON_REFERENCE, base_at, operation_at, set_base, take_reads
from somacall.kernels import kernel

_OVERSHOOT = 5  # adapter bases beyond a primer may match the reference by chance


@kernel
def _cut(read: np.void, buffer: NDArray[np.uint8], first: int, last: int, trimmed: NDArray[np.uint8]) -> None:
    """Keep the part of a read from its first aligned base at or after `first` to its last before `last`.

    A limit beyond the read leaves that end as it is, with its clip. A read with nothing left gets no operations.
    """
    cut_left, cut_right = first >= read["start"], last <= read["end"]
    pos, start, end = read["start"] + 0, read["start"] + 0, read["end"] + 0
    query = skipped = written = operations = length = 0
    begun = not cut_left
    for step in range(read["n_cigar"]):
        kind, size = operation_at(buffer, read["cigar"] + 4 * step)
        left, right = max(first - pos, 0), min(last - pos, size)
        aligned = ALIGNED >> kind & 1 and left < right
        if aligned and not begun:
            begun, start, skipped = True, pos + left, query + left
        if begun:
            word = (right - left if aligned else size) << 4 | kind
            for byte in range(4):
                trimmed[read["cigar"] + 4 * written + byte] = word >> 8 * byte & 255
            written += 1
        if aligned:
            operations, length, end = written, query + right - skipped, pos + right
        pos, query = pos + size * (ON_REFERENCE >> kind & 1), query + size * (ON_READ >> kind & 1)
    if operations and not cut_right:
        operations, length, end = written, query - skipped, read["end"] + 0
    for offset in range(length):
        set_base(trimmed, read["bases"], offset, base_at(buffer, read, skipped + offset))
    copy_bytes(trimmed, read["qualities"], buffer, read["qualities"] + skipped, length)
    read["start"], read["end"] = start, end if operations else start
    read["n_cigar"], read["length"] = operations, length


@kernel
def _trim(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], firsts: NDArray[np.int64], lasts: NDArray[np.int64],
    trimmed: NDArray[np.uint8],
) -> None:  # fmt: skip
    for index, read in enumerate(reads):
        if not read["length"]:
            read["start"], read["end"] = max(read["start"], firsts[index]), min(read["end"], lasts[index])
        elif firsts[index] >= read["start"] or lasts[index] <= read["end"]:
            _cut(read, buffer, firsts[index], lasts[index], trimmed)
        read["mate_start"] = read["start"]  # the mate may have moved, so it is looked for wherever it starts


def between_primers(reads: NDArray[np.void], primers: Spans) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The limits of what each read keeps. A primer that it only passes over is another amplicon's, and stays."""
    starts, ends = reads["start"], reads["end"]
    left = primers[np.maximum(np.searchsorted(primers[:, 0], starts + _OVERSHOOT, "right") - 1, 0)]
    right = primers[np.minimum(np.searchsorted(primers[:, 1], ends - _OVERSHOOT), len(primers) - 1)]
    firsts = np.where(left[:, 0] <= starts + _OVERSHOOT, left[:, 1], -1)
    lasts = np.where(right[:, 1] >= ends - _OVERSHOOT, right[:, 0], np.iinfo(np.int32).max)
    return firsts, lasts


def trim_primers(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], primers: Spans
) -> tuple[NDArray[np.void], NDArray[np.uint8]]:
    """New reads, sorted again, and their buffer."""
    reads, trimmed = take_reads(reads, np.arange(len(reads))), buffer.copy()
    _trim(reads, buffer, *between_primers(reads, primers), trimmed)
    rows = np.flatnonzero(reads["end"] > reads["start"])
    return take_reads(reads, rows[np.argsort(reads["start"][rows], kind="stable")]), trimmed
