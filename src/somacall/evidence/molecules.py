"""Molecules, not reads: one sample's reads in one window, with the copies of each molecule reduced to one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.duplicates import distinct_by_ends
from somacall.evidence.umis import vote_families
from somacall.formats.intervals import Spans, inside
from somacall.formats.library import NO_UMI
from somacall.formats.records import DUPLICATE, LAST, PAIRED, PROPER, SUPPLEMENTARY, take_reads
from somacall.formats.stream import ReadStream
from somacall.kernels import kernel


class Copies(NamedTuple):
    reads: NDArray[np.void]  # as the file has them
    buffer: NDArray[np.uint8]
    kept: NDArray[np.bool_]  # those that stand for a molecule


def collapse(stream: ReadStream) -> tuple[NDArray[np.void], NDArray[np.uint8], Copies]:
    """A read for each molecule, and their buffer. The stream's own stay as they are, for the next window."""
    reads, buffer, library, amplicons = stream.reads, stream.buffer, stream.library, stream.rules.keep_duplicates
    if library.umi != NO_UMI:
        kept, names, buffer = vote_families(reads, buffer, amplicons)
        molecules = take_reads(reads, np.flatnonzero(kept))
        # The two reads of a family may come from different pairs, so each must look for the other wherever it starts.
        molecules["name"], molecules["mate_start"] = names[kept], molecules["start"]
        return molecules, buffer, Copies(reads, stream.buffer, kept)
    if amplicons or library.consensus or not len(reads):
        kept = (reads["flag"] & DUPLICATE == 0) | amplicons
    else:
        kept = distinct_by_ends(reads, library.long_reads)
    return reads if kept.all() else take_reads(reads, np.flatnonzero(kept)), buffer, Copies(reads, buffer, kept)


@kernel
def _first_targeted(reads: NDArray[np.void], targets: Spans) -> NDArray[np.int64]:
    """For one read of each fragment that touches the targets, its first base in them; -1 for the other reads."""
    found, ahead = np.full(len(reads), -1, np.int64), 0
    for index, read in enumerate(reads):
        start, mate, flag = read["start"], read["mate_start"], read["flag"]
        while ahead < len(targets) and targets[ahead, 1] <= start:
            ahead += 1
        if ahead == len(targets) or targets[ahead, 0] >= read["end"] or not read["length"] or flag & SUPPLEMENTARY:
            continue
        if flag & PAIRED and flag & PROPER:
            if mate < start or (mate == start and flag & LAST):
                behind = ahead
                while behind and targets[behind - 1, 1] > mate:
                    behind -= 1
                if targets[behind, 0] < mate + read["end"] - start:  # its mate is taken to be as long
                    continue
        elif flag & PAIRED and flag & LAST:
            continue
        found[index] = max(start, targets[ahead, 0])
    return found


def count_fragments(copies: Copies, own: Spans, targets: Spans) -> tuple[int, int]:
    """Molecules and dropped copies on the contig's `targets` that begin to touch them within `own`."""
    counted = inside(own, _first_targeted(copies.reads, targets))
    molecules = int((counted & copies.kept).sum())
    return molecules, int(counted.sum()) - molecules
