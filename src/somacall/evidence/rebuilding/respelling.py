"""Spelling a haplotype with the population's alleles.

In a repeat, a database may split an inherited haplotype in another way than an alignment does. Matched change by
change, it would pass for somatic.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.layout import LETTERS
from somacall.evidence.rebuilding.changes import Change, Haplotype, applied, slide
from somacall.formats.alleles import allele_key
from somacall.kernels import kernel

_FLANK = 60
_LONGEST = 100  # bases of an indel that is tried
_MOST_STEPS = 200


@kernel
def _listed_here(old: NDArray[np.uint8], new: NDArray[np.uint8], keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Bases removed and added by each of `keys` that could turn the start of `old` into that of `new`.

    Both start with the letter before the change, where a VCF anchors an indel. Only a hash of an allele is at hand.
    """
    found, count = np.empty((len(keys), 2), np.int64), 0
    for size in range(-min(len(old) - 1, _LONGEST), min(len(new) - 1, _LONGEST) + 1):
        removed, added = max(-size, 0), max(size, 0)
        key = allele_key(old[: removed + 1], new[: added + 1])
        for listed in keys:
            if listed == key:
                found[count, 0], found[count, 1], count = removed, added, count + 1
    return found[:count]


@dataclass(frozen=True)
class Population:
    """Listed alleles, by the local position of their VCF record."""

    pos: NDArray[np.int64]
    key: NDArray[np.uint64]
    frequency: NDArray[np.float32]  # NaN if the list gives none

    def frequency_of(self, reference: bytes, change: Change) -> float | None:
        """None unless the change, which is left-aligned, is listed."""
        pos = change.pos - (not (change.removed and change.bases))
        rows = range(self.pos.searchsorted(pos), self.pos.searchsorted(pos, "right"))
        if not rows:
            return None
        alleles = reference[pos : change.end], reference[pos : change.pos] + change.bases
        key = allele_key(*(LETTERS[np.frombuffer(bases, np.uint8)] for bases in alleles))
        return next((float(self.frequency[row]) for row in rows if int(self.key[row]) == key), None)

    def respelled(self, reference: bytes, haplotype: Haplotype) -> Haplotype:
        """The fewest listed alleles that give the same sequence; or the haplotype as it is, if none do."""
        start = haplotype[0].pos - _FLANK
        end = max(change.end + slide(reference, change) for change in haplotype) + _FLANK
        first, last = np.searchsorted(self.pos, [start, end - 1])
        if first == last or all(self.frequency_of(reference, change) is not None for change in haplotype):
            return haplotype
        target = applied(reference, haplotype, start, end)
        old, new = (LETTERS[np.frombuffer(bases, np.uint8)] for bases in (reference[start:end], target))
        # Each path has turned the reference up to a position into so many bases of the target.
        paths: list[tuple[Haplotype, int, int]] = [((), start, 0)]
        for path, at, done in paths:
            if reference[at:end] == target[done:]:
                return path
            for pos in dict.fromkeys(self.pos[first:last].tolist() if len(paths) < _MOST_STEPS else ()):
                keys, ahead = self.key[first:last][self.pos[first:last] == pos], done + pos - at
                if (
                    pos + 1 < at
                    or ahead + 1 >= len(target)
                    or reference[at:pos] != target[done:ahead][: max(pos - at, 0)]
                ):
                    continue
                here = old[pos - start :]
                if pos >= at and allele_key(here[:1], new[ahead : ahead + 1]) in keys.tolist():
                    paths.append(((*path, Change(pos, 1, target[ahead : ahead + 1])), pos + 1, ahead + 1))
                if pos < at or reference[pos] == target[ahead]:
                    for removed, added in _listed_here(here, np.append(here[:1], new[ahead + 1 :]), keys).tolist():
                        change = Change(pos + 1, removed, target[ahead + 1 : ahead + 1 + added])
                        paths.append(((*path, change), change.end, ahead + 1 + added))
        return haplotype
