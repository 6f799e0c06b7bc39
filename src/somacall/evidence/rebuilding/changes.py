"""Changes to a window's reference, and the haplotypes that they make. Bases are in BAM's codes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.events import LONG_INDEL, MAX_TRACT
from somacall.evidence.layout import REACH, N
from somacall.evidence.loci import Loci, given_loci

_USUAL_TRACT = 40  # is compared first, which is quicker
_UNKNOWN = bytes([N])


class Change(NamedTuple):
    """`removed` reference bases from `pos` on give way to `bases`."""

    pos: int
    removed: int
    bases: bytes

    @property
    def end(self) -> int:
        return self.pos + self.removed

    @property
    def size(self) -> int:
        return max(self.removed, len(self.bases))

    @property
    def is_snv(self) -> bool:
        return self.removed == len(self.bases) == 1

    @property
    def is_replacement(self) -> bool:
        """Several bases changed at once, with or without a change of length."""
        return bool(self.removed and self.bases) and not self.is_snv

    @property
    def is_long(self) -> bool:
        return self.removed >= LONG_INDEL or len(self.bases) >= LONG_INDEL


Haplotype = tuple[Change, ...]  # in order, and not overlapping


def as_array(bases: bytes) -> NDArray[np.uint8]:
    """Writable, since a kernel is compiled anew for an array that is not."""
    return np.frombuffer(bytearray(bases), np.uint8)


def changes_of(loci: Loci) -> list[Change]:
    rows = loci.table[["pos", "removed", "bases", "added"]].tolist()
    return [Change(pos, gone, loci.pool[at : at + new].tobytes()) for pos, gone, at, new in rows]


def loci_of(changes: Sequence[Change], reference: NDArray[np.uint8]) -> Loci:
    return given_loci([c.pos for c in changes], [c.removed for c in changes], [c.bases for c in changes], reference)


def applied(reference: bytes, changes: Iterable[Change], start: int, end: int) -> bytes:
    """The reference from `start` to `end`, with the changes."""
    parts = []
    for pos, removed, bases in changes:
        parts += [reference[start:pos], bases]
        start = pos + removed
    return b"".join([*parts, reference[start:end]])


def shared_start(one: bytes, other: bytes) -> int:
    """How many bases two sequences begin with alike."""
    size = min(len(one), len(other))
    return size - ((int.from_bytes(one[:size]) ^ int.from_bytes(other[:size])).bit_length() + 7) // 8


def slide(reference: bytes, change: Change) -> int:
    """How far to the right an insertion or deletion could also be placed."""
    pos, removed, bases = change
    if removed and bases:
        return 0
    for most in (_USUAL_TRACT, MAX_TRACT):
        known = reference[pos : pos + most].partition(_UNKNOWN)[0]
        if (size := shared_start(known, bases + reference[pos + removed : pos + removed + most])) < most:
            break
    return size


def left_aligned(reference: bytes, change: Change, limit: int = 0) -> Change:
    """Trimmed, and moved as far left as it goes without passing `limit`."""
    pos, removed, bases = change
    limit = max(limit, pos - REACH)
    while removed and bases and reference[pos + removed - 1] == bases[-1]:
        removed, bases = removed - 1, bases[:-1]
    while removed and bases and reference[pos] == bases[0]:
        pos, removed, bases = pos + 1, removed - 1, bases[1:]
    if bool(removed) == bool(bases) or pos <= limit:
        return Change(pos, removed, bases)
    unit = bases or reference[pos : pos + removed]
    for most in (min(_USUAL_TRACT, pos - limit), pos - limit):
        before = reference[pos - most - 1 : pos - 1].rpartition(_UNKNOWN)[2] + reference[pos - 1 : pos]
        if (shift := shared_start(before[:0:-1], (before + unit)[::-1])) < most:
            break
    return Change(pos - shift, removed, (reference[pos - shift : pos] + bases)[: len(bases)])


def as_one(reference: bytes, changes: Haplotype) -> Change:
    """Several changes as one allele, in its normal spelling."""
    start, end = changes[0].pos, changes[-1].end
    return left_aligned(reference, Change(start, end - start, applied(reference, changes, start, end)))
