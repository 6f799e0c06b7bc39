"""Edit distances of reads to haplotypes, by Myers's bit-parallel algorithm (1999).

edlib does the same, but a call from Python costs ten times a typical alignment here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import inline, kernel

Word = np.uint64
_ONE, _TOP = np.uint64(1), np.uint64(63)
_RISES, _FALLS = 16, 17  # rows of a table, after those of the bases
_LANES = 8


class Sequences(NamedTuple):
    """Sequence i is bases[edges[i] : edges[i + 1]]."""

    bases: NDArray[np.uint8]
    edges: NDArray[np.int64]

    @classmethod
    def of(cls, sequences: list[bytes]) -> "Sequences":
        edges = np.cumsum([0, *map(len, sequences)])
        return cls(np.frombuffer(bytearray().join(sequences), np.uint8), edges)


@inline
def _advance(equal: Word, rises: Word, falls: Word, rise: Word, fall: Word) -> tuple[Word, Word, Word, Word]:
    """One base of the text against 64 of the pattern, of which those in `equal` match it.

    `rises` and `falls` mark where the distance changes down the column. `rise` and `fall` say how it changes along the
    row above these 64; the result says so for the last of them.
    """
    vertical, equal = equal | falls, equal | fall
    horizontal = (((equal & rises) + rises) ^ rises) | equal
    up, down = falls | ~(horizontal | rises), rises & horizontal
    shifted_up, shifted_down = up << _ONE | rise, down << _ONE | fall
    return shifted_down | ~(vertical | shifted_up), shifted_up & vertical, up >> _TOP, down >> _TOP


@kernel
def _encode(pattern: NDArray[np.uint8], table: NDArray[np.uint64], lane: int) -> None:
    """Set the places of each base, and the first column. The pattern is led in by places that match any base."""
    lead = 64 * table.shape[1] - len(pattern)
    for place, base in enumerate(pattern):
        word, bit = (lead + place) >> 6, _ONE << np.uint64((lead + place) & 63)
        table[base, word, lane] |= bit
        table[_RISES, word, lane] |= bit
    for word in range(table.shape[1]):
        for base in range(_RISES):
            table[base, word, lane] |= ~table[_RISES, word, lane]


@kernel
def best_fit(pattern: NDArray[np.uint8], text: NDArray[np.uint8]) -> int:
    """The fewest edits that make all of `pattern` a part of `text`."""
    table, score = np.zeros((_FALLS + 1, (len(pattern) + 63) // 64, 1), np.uint64), len(pattern)
    _encode(pattern, table, 0)
    best = score
    for base in text:
        rise = fall = np.uint64(0)
        for word in range(table.shape[1]):
            state = _advance(table[base, word, 0], table[_RISES, word, 0], table[_FALLS, word, 0], rise, fall)
            table[_RISES, word, 0], table[_FALLS, word, 0], rise, fall = state
        score += int(rise) - int(fall)
        best = min(best, score)
    return best


@kernel
def distances(reads: Sequences, haplotypes: Sequences) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """`best_fit` of each read to each haplotype, and where in the haplotype it ends.

    The reads are the innermost loop, so that the processor takes several at a time.
    """
    count, longest = len(reads.edges) - 1, 0
    lanes = (count + _LANES - 1) // _LANES * _LANES
    lengths = np.zeros(lanes, np.int64)
    for row in range(count):
        lengths[row] = reads.edges[row + 1] - reads.edges[row]
        longest = max(longest, lengths[row])
    table = np.zeros((_FALLS + 1, (longest + 63) // 64, lanes), np.uint64)
    for row in range(count):
        _encode(reads.bases[reads.edges[row] : reads.edges[row + 1]], table, row)
    edits = np.empty((count, len(haplotypes.edges) - 1), np.int64)
    ends = np.empty_like(edits)
    for column in range(edits.shape[1]):
        rises, falls, scores = table[_RISES].copy(), table[_FALLS].copy(), lengths.copy()
        rise, fall = np.zeros(lanes, np.uint64), np.zeros(lanes, np.uint64)
        best = lengths << 32  # and the end in the lower half
        for place, base in enumerate(haplotypes.bases[haplotypes.edges[column] : haplotypes.edges[column + 1]]):
            for word in range(len(rises)):
                for lane in range(lanes):
                    state = _advance(
                        table[base, word, lane], rises[word, lane], falls[word, lane], rise[lane], fall[lane]
                    )
                    rises[word, lane], falls[word, lane], rise[lane], fall[lane] = state
            for lane in range(lanes):
                scores[lane] += np.int64(rise[lane]) - np.int64(fall[lane])
                best[lane] = min(best[lane], scores[lane] << 32 | place + 1)
                rise[lane] = fall[lane] = 0
        for row in range(count):
            edits[row, column], ends[row, column] = best[row] >> 32, best[row] & 0xFFFFFFFF
    return edits, ends


@kernel
def twins(haplotypes: Sequences, longest_run: int) -> NDArray[np.int64]:
    """For each, the first haplotype that is the same once every homopolymer is cut to `longest_run`."""
    hashes, first = np.zeros(len(haplotypes.edges) - 1, np.int64), np.zeros(len(haplotypes.edges) - 1, np.int64)
    for number in range(len(hashes)):
        run = last = 0
        for base in haplotypes.bases[haplotypes.edges[number] : haplotypes.edges[number + 1]]:
            run, last = run + 1 if base == last else 1, base + 0
            hashes[number] = hashes[number] * 1_000_003 + base if run <= longest_run else hashes[number]
        while hashes[first[number]] != hashes[number]:
            first[number] += 1
    return first
