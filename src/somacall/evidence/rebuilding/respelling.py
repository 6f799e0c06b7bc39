"""Spelling a haplotype with the population's alleles.

In a repeat, a database may split an inherited haplotype in another way than an alignment does. Matched change by
change, it would pass for somatic.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.layout import LETTERS
from somacall.evidence.rebuilding.changes import Change, Haplotype, applied, shared_start, slide
from somacall.formats.alleles import EMPTY_KEY, allele_key, longer_key
from somacall.kernels import kernel

_FLANK = 60
_LONGEST = 100  # bases of an indel that is tried
_MOST_STEPS = 200


@lru_cache(1 << 16)
def _key(ref: bytes, alt: bytes) -> int:
    return int(allele_key(*(LETTERS[np.frombuffer(bases, np.uint8)] for bases in (ref, alt))))


@cache
def _snv_keys() -> frozenset[int]:
    return frozenset(_key(bytes([ref]), bytes([alt])) for ref, alt in permutations((1, 2, 4, 8), 2))


@kernel
def _listed_here(old: NDArray[np.uint8], new: NDArray[np.uint8], listed: int) -> int:
    """The bases gained by the indel with this key, if it could turn the start of `old` into that of `new`; else 0.

    Both start at the place where a VCF anchors an indel. Only a hash of an allele is at hand.
    """
    key = EMPTY_KEY
    for size in range(min(len(old) - 1, _LONGEST) + 1):
        key = longer_key(key, old[size])
        if np.int64(longer_key(longer_key(key, 0), old[0])) == listed:
            return -size
    key = longer_key(longer_key(longer_key(EMPTY_KEY, old[0]), 0), old[0])
    for size in range(1, min(len(new) - 1, _LONGEST) + 1):
        key = longer_key(key, new[size])
        if np.int64(key) == listed:
            return size
    return 0


@dataclass(frozen=True)
class Population:
    """Listed alleles, by the local position of their VCF record."""

    pos: NDArray[np.int64]
    key: NDArray[np.uint64]
    frequency: NDArray[np.float32]  # NaN if the list gives none

    def frequency_of(self, reference: bytes, change: Change) -> float | None:
        """None unless the change, which is left-aligned, is listed."""
        pos = change.pos - (not (change.removed and change.bases))
        rows = range(*self.pos.searchsorted((pos, pos + 1)).tolist())
        if not rows:
            return None
        key = _key(reference[pos : change.end], reference[pos : change.pos] + change.bases)
        return next((float(self.frequency[row]) for row in rows if int(self.key[row]) == key), None)

    def respelled(self, reference: bytes, haplotype: Haplotype) -> Haplotype:
        """The fewest listed alleles that give the same sequence; or the haplotype as it is, if none do."""
        start = haplotype[0].pos - _FLANK
        end = max(change.end + slide(reference, change) for change in haplotype) + _FLANK
        first, last = self.pos.searchsorted((start, end - 1)).tolist()
        if first == last or all(self.frequency_of(reference, change) is not None for change in haplotype):
            return haplotype
        target = applied(reference, haplotype, start, end)
        old, new = (LETTERS[np.frombuffer(bases, np.uint8)] for bases in (reference[start:end], target))
        listed: dict[int, list[int]] = {}
        for pos, key in zip(self.pos[first:last].tolist(), self.key[first:last].tolist(), strict=True):
            listed.setdefault(pos, []).append(key)
        indels = {
            pos: [key - (key >> 63 << 64) for key in keys if key not in _snv_keys()] for pos, keys in listed.items()
        }
        places = [pos for pos, keys in indels.items() if keys]
        # Each path has turned the reference up to a position into so many bases of the target.
        paths: list[tuple[Haplotype, int, int]] = [((), start, 0)]
        for path, at, done in paths:
            if reference[at:end] == target[done:]:
                return path
            if len(paths) >= _MOST_STEPS:
                continue
            parted = at + shared_start(reference[at:end], target[done:])
            last_anchor = min(parted, at - done + len(target) - 1)
            for pos in places[bisect_left(places, at - 1) : bisect_left(places, last_anchor)]:
                ahead = done + pos - at
                for gain in sorted(
                    filter(None, (_listed_here(old[pos - start :], new[ahead:], k) for k in indels[pos]))
                ):
                    change = Change(pos + 1, max(-gain, 0), target[ahead + 1 : ahead + 1 + max(gain, 0)])
                    paths.append(((*path, change), change.end, ahead + 1 + len(change.bases)))
            ahead = done + parted - at
            snv = Change(parted, 1, target[ahead : ahead + 1])
            if ahead + 1 < len(target) and _key(reference[parted : parted + 1], snv.bases) in listed.get(parted, ()):
                paths.append(((*path, snv), parted + 1, ahead + 1))
        return haplotype
