"""Edit distances of reads to haplotypes, by Myers's bit-parallel algorithm (1999).

edlib does the same, but a call from Python costs ten times a typical alignment here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import kernel

_ONE = np.uint64(1)


class Sequences(NamedTuple):
    """Sequence i is bases[edges[i] : edges[i + 1]]."""

    bases: NDArray[np.uint8]
    edges: NDArray[np.int64]

    @classmethod
    def of(cls, sequences: list[bytes]) -> "Sequences":
        edges = np.cumsum([0, *map(len, sequences)])
        return cls(np.frombuffer(bytearray().join(sequences), np.uint8), edges)


@kernel
def best_fit(pattern: NDArray[np.uint8], text: NDArray[np.uint8]) -> tuple[int, int]:
    """The fewest edits that make all of `pattern` a part of `text`, and where that part ends."""
    words = (len(pattern) + 63) // 64
    table = np.zeros((18, words), np.uint64)  # the places of each base; then where the column rises, and falls
    for place, base in enumerate(pattern):
        table[base, place // 64] |= _ONE << np.uint64(place % 64)
    table[16] = ~np.uint64(0)
    last, score, best, end = np.uint64((len(pattern) - 1) % 64), len(pattern), len(pattern), 0
    for place, base in enumerate(text):
        rise = fall = np.uint64(0)  # along the row, carried from one word to the next
        for word in range(words):
            rises, falls = table[16, word], table[17, word]
            vertical, equal = table[base, word] | falls, table[base, word] | fall
            horizontal = (((equal & rises) + rises) ^ rises) | equal
            up, down = falls | ~(horizontal | rises), rises & horizontal
            top = last if word == words - 1 else np.uint64(63)
            up, down, rise, fall = up << _ONE | rise, down << _ONE | fall, up >> top & _ONE, down >> top & _ONE
            table[16, word], table[17, word] = down | ~(vertical | up), up & vertical
        score += int(rise) - int(fall)
        if score < best:
            best, end = score, place + 1
    return best, end


@kernel
def distances(reads: Sequences, haplotypes: Sequences) -> NDArray[np.int64]:
    """`best_fit` of each read to each haplotype."""
    found = np.empty((len(reads.edges) - 1, len(haplotypes.edges) - 1), np.int64)
    for row in range(found.shape[0]):
        pattern = reads.bases[reads.edges[row] : reads.edges[row + 1]]
        for column in range(found.shape[1]):
            text = haplotypes.bases[haplotypes.edges[column] : haplotypes.edges[column + 1]]
            found[row, column] = best_fit(pattern, text)[0]
    return found
