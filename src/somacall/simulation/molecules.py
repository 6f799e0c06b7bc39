"""Which real reads are copies of one molecule."""

import numpy as np
from numpy.typing import NDArray

from somacall.formats.copies import is_bottom_strand, umi_of
from somacall.formats.library import NO_UMI, Library
from somacall.formats.records import HARD_CLIP, PAIRED, REVERSE, SECONDARY, SOFT_CLIP, SUPPLEMENTARY, UNMAPPED
from somacall.kernels import kernel
from somacall.simulation.real_reads import ReadWindow
from somacall.simulation.records import HEAD_SIZE, BamRecords, Bytes, Indexes

_KEY_BITS = (1 << 62) - 1
_SPREAD = 0x9E3779B1  # odd, and larger than any position, so that two ends make one key


def clips(records: BamRecords) -> tuple[Indexes, Indexes]:
    """Soft- and hard-clipped bases before and after each alignment."""
    count = records.heads["operations"].astype(np.int64)
    cigar = records.offsets + HEAD_SIZE + records.heads["name_length"]

    def clipped(index: Indexes | int, operations: int) -> Indexes:
        at = np.where(count >= operations, cigar + 4 * index, 0)
        word = records.raw[at[:, None] + np.arange(4)].view("<u4").ravel().astype(np.int64)
        return (word >> 4) * ((count >= operations) & ((word & 15 == SOFT_CLIP) | (word & 15 == HARD_CLIP)))

    # The second operation of 90M10S is a clip too, but the other end's.
    outer = clipped(0, 2), clipped(count - 1, 2)
    return outer[0] + (outer[0] > 0) * clipped(1, 3), outer[1] + (outer[1] > 0) * clipped(count - 2, 3)


def molecules(window: ReadWindow) -> Indexes:
    """A key for each read, shared by its mate and by all fragments with the same unclipped ends."""
    heads, (before, after) = window.records.heads, clips(window.records)
    low, high = window.starts - before, window.ends + after
    five_prime = np.where(heads["flag"] & REVERSE > 0, high, low)
    names, fragment = np.unique(window.names, return_inverse=True)
    rows = np.flatnonzero(heads["flag"] & (UNMAPPED | SECONDARY | SUPPLEMENTARY) == 0)
    rows = rows[np.argsort(fragment[rows], kind="stable")]
    # Without its mate at hand, a read still knows where that starts.
    paired, mate = heads["flag"] & PAIRED > 0, heads["mate_pos"].astype(np.int64)
    ends = np.where(paired, np.sort([window.starts, mate], axis=0), [low, high])
    mates = np.flatnonzero(np.diff(fragment[rows]) == 0)
    both = np.sort([five_prime[rows[mates]], five_prime[rows[mates + 1]]], axis=0)
    ends[:, rows[mates]] = ends[:, rows[mates + 1]] = both
    names[fragment[rows]] = abs(ends[0, rows] * _SPREAD + ends[1, rows])
    return names[fragment]


@kernel
def _umis(raw: Bytes, offsets: Indexes, heads: NDArray, source: int) -> Indexes:
    found = np.empty(len(heads), np.int64)
    for row in range(len(heads)):
        head, flag = heads[row], heads[row]["flag"] + 0
        data = raw[offsets[row] + HEAD_SIZE : offsets[row] + 4 + head["size"]]
        tags = head["name_length"] + 4 * head["operations"] + (head["length"] + 1) // 2 + head["length"]
        found[row] = umi_of(data, head["name_length"] - 1, tags, source, flag & PAIRED != 0 and is_bottom_strand(flag))
    return found


def umi_families(window: ReadWindow, library: Library) -> Indexes:
    """A key for each read, shared by all that vote on one molecule's bases: without UMIs, only by its mate."""
    if library.umi == NO_UMI:
        return window.names
    records = window.records
    return (molecules(window) * _SPREAD + _umis(records.raw, records.offsets, records.heads, library.umi)) & _KEY_BITS
