"""Homopolymers and short tandem repeats, where indels and indel errors gather."""

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import kernel

Bases = NDArray[np.uint8]
BASES = np.frombuffer(b"ACGT", np.uint8)
N = ord("N")
CODE = np.zeros(256, np.int64)  # A, C, G, T as 0 to 3, so that 3 - code is the complement
CODE[BASES] = np.arange(4)

LENGTH_EDGES = np.array([4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 27, 36])
FAMILIES = 6  # runs of A, C, G and T; units of two; longer units


@kernel
def find_repeats(bases: Bases) -> NDArray[np.int64]:
    """Rows of (start, unit, length) that do not overlap: runs of 4 or more, and 3 copies or 10 bases of a unit."""
    found = np.empty((len(bases) // 4 + 1, 3), np.int64)
    count = start = 0
    while start < len(bases) - 3:
        best_unit = best = 0
        for unit in range(1, 7):
            end = start + unit
            while end < len(bases) and bases[end] == bases[end - unit]:
                end += 1
            length = end - start
            if length > best and length >= (4 if unit == 1 else max(10, 3 * unit)):
                best_unit, best = unit, length
        if best and bases[start] != N:
            found[count, 0], found[count, 1], found[count, 2] = start, best_unit, best
            count += 1
        start += max(best, 1)
    return found[:count].copy()


def repeat_classes(bases: Bases, repeats: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each repeat's family as the forward and the reverse strand read it, (2, n), and its length bin."""
    start, unit, length = repeats.T
    base = CODE[bases[start]]
    family = np.where(unit == 1, np.stack([base, 3 - base]), np.minimum(unit, 3) + 2)
    return family, np.searchsorted(LENGTH_EDGES, length, side="right") - 1
