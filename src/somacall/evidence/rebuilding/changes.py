"""Changes to a window's reference, and the haplotypes that they make. Bases are in BAM's codes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.events import LONG_INDEL, MAX_TRACT
from somacall.evidence.layout import REACH, N
from somacall.evidence.loci import Loci, given_loci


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
        return self.size >= LONG_INDEL


Haplotype = tuple[Change, ...]  # in order, and not overlapping


def changes_of(loci: Loci) -> list[Change]:
    columns = (loci.table[name].tolist() for name in ("pos", "removed", "bases", "added"))
    return [Change(pos, gone, loci.pool[at : at + new].tobytes()) for pos, gone, at, new in zip(*columns, strict=True)]


def loci_of(changes: Sequence[Change], reference: NDArray[np.uint8]) -> Loci:
    return given_loci([c.pos for c in changes], [c.removed for c in changes], [c.bases for c in changes], reference)


def applied(reference: bytes, changes: Iterable[Change], start: int, end: int) -> bytes:
    """The reference from `start` to `end`, with the changes."""
    parts = []
    for pos, removed, bases in changes:
        parts += [reference[start:pos], bases]
        start = pos + removed
    return b"".join([*parts, reference[start:end]])


def slide(reference: bytes, change: Change) -> int:
    """How far to the right an insertion or deletion could also be placed."""
    if change.removed and change.bases:
        return 0
    altered = change.bases + reference[change.end : change.end + MAX_TRACT]
    return next((n for n in range(MAX_TRACT) if not altered[n] == reference[change.pos + n] != N), MAX_TRACT)


def left_aligned(reference: bytes, change: Change, limit: int = 0) -> Change:
    """Trimmed, and moved as far left as it goes without passing `limit`."""
    pos, removed, bases = change
    limit = max(limit, pos - REACH)
    while removed and bases and reference[pos + removed - 1] == bases[-1]:
        removed, bases = removed - 1, bases[:-1]
    while removed and bases and reference[pos] == bases[0]:
        pos, removed, bases = pos + 1, removed - 1, bases[1:]
    while bool(removed) != bool(bases) and pos > limit and reference[pos - 2] != N:
        if reference[pos - 1] != (bases[-1] if bases else reference[pos + removed - 1]):
            break
        pos, bases = pos - 1, bases[-1:] + bases[:-1]
    return Change(pos, removed, bases)


def as_one(reference: bytes, changes: Haplotype) -> Change:
    """Several changes as one allele, in its normal spelling."""
    start, end = changes[0].pos, changes[-1].end
    return left_aligned(reference, Change(start, end - start, applied(reference, changes, start, end)))
