"""Edit distances of reads to haplotypes, by Myers's bit-parallel algorithm (1999).

edlib does the same, but a call from Python costs ten times a typical alignment here.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import inline, kernel
from somacall.vectors import WIDTH, lesser, load, store

# The rows of a state: the last row's distance; its least so far, with its place in the lower half; and for each word
# of 64 read bases, where the distance rises down the column and where it falls.
_SCORE, _BEST, _RISES, _FALLS = range(4)
_CODES = 16


class Sequences(NamedTuple):
    """Sequence i is bases[edges[i] : edges[i + 1]]."""

    bases: NDArray[np.uint8]
    edges: NDArray[np.int64]

    @classmethod
    def of(cls, sequences: list[bytes]) -> "Sequences":
        edges = np.array([0, *accumulate(map(len, sequences))])
        return cls(np.frombuffer(bytearray().join(sequences), np.uint8), edges)


@inline
def _encode(reads: Sequences, first: int, words: int, work: NDArray[np.int64], state: int) -> None:
    """For WIDTH reads: the places of each base, in the first rows of `work`, and the state before any haplotype base.

    A read is led in by places that match any base.
    """
    bases, edges = reads
    work[: WIDTH * (state + _RISES + 2 * words)] = 0
    for slot in range(min(WIDTH, len(edges) - 1 - first)):
        start, end = edges[first + slot], edges[first + slot + 1]
        work[WIDTH * (state + _SCORE) + slot], work[WIDTH * (state + _BEST) + slot] = end - start, end - start << 32
        for at in range(start, end):
            place = 64 * words - end + at
            work[np.uint64(WIDTH * (bases[np.uint64(at)] * words + (place >> 6)) + slot)] |= 1 << (place & 63)
    for word in range(words):
        own = load(work, word)
        for base in range(1, _CODES):
            own = own | load(work, base * words + word)
        store(work, state + _RISES + 2 * word, own)
        for base in range(_CODES):
            store(work, base * words + word, load(work, base * words + word) | ~own)


@inline
def _advance(work: NDArray[np.int64], state: int, words: int, text: NDArray[np.uint8], done: int) -> None:
    """Carry a state over these bases of a haplotype, which follow `done` others."""
    score, best = load(work, state + _SCORE), load(work, state + _BEST)
    for place, base in enumerate(text):
        rise = fall = score ^ score  # how the distance changes along the row above a word
        for word in range(words):
            equal, rises = load(work, base * words + word), load(work, state + _RISES + 2 * word)
            falls = load(work, state + _FALLS + 2 * word)
            vertical, equal = equal | falls, equal | fall
            horizontal = (((equal & rises) + rises) ^ rises) | equal
            up, down = falls | ~(horizontal | rises), rises & horizontal
            shifted_up, shifted_down = up << 1 | rise, down << 1 | fall
            store(work, state + _RISES + 2 * word, shifted_down | ~(vertical | shifted_up))
            store(work, state + _FALLS + 2 * word, shifted_up & vertical)
            rise, fall = up >> 63, down >> 63
        score = score + rise - fall
        best = lesser(best, score << 32 | done + place + 1)
    store(work, state + _SCORE, score)
    store(work, state + _BEST, best)


@kernel
def distances(reads: Sequences, haplotypes: Sequences) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The fewest edits that make all of each read a part of each haplotype, and where in the haplotype it then ends.

    Reads go WIDTH at a time. Each haplotype branches off the first one where they begin to differ.
    """
    text, edges = haplotypes
    count, columns, words = len(reads.edges) - 1, len(edges) - 1, 0
    for row in range(count):
        words = max(words, (reads.edges[row + 1] - reads.edges[row] + 63) // 64)
    forks, order = np.empty(columns, np.int64), np.empty(columns, np.int64)
    for column in range(columns):
        fork, most, rank = 0, min(edges[1], edges[column + 1] - edges[column]), column
        while fork < most and text[edges[column] + fork] == text[fork]:
            fork += 1
        while rank and forks[order[rank - 1]] > fork:
            order[rank], rank = order[rank - 1], rank - 1
        forks[column], order[rank] = fork, column
    trunk, branch = _CODES * words, (_CODES + 2) * words + _RISES
    work = np.empty(WIDTH * (2 * branch - trunk + 1), np.int64)
    work = work[-(np.int64(work.ctypes.data) >> 3) % WIDTH :]  # so that no row lies across two cache lines
    edits, ends = np.empty((count, columns), np.int64), np.empty((count, columns), np.int64)
    for first in range(0, count, WIDTH):
        filled, words, done = min(WIDTH, count - first), 0, 0
        for row in range(first, first + filled):
            words = max(words, (reads.edges[row + 1] - reads.edges[row] + 63) // 64)
        _encode(reads, first, words, work, trunk)
        for rank in range(columns):
            column = int(order[rank])
            _advance(work, trunk, words, text[done : forks[column]], done)
            done = int(forks[column])
            for row in range(_RISES + 2 * words):
                store(work, branch + row, load(work, trunk + row))
            _advance(work, branch, words, text[edges[column] + done : edges[column + 1]], done)
            for slot in range(filled):
                best = work[WIDTH * (branch + _BEST) + slot]
                edits[first + slot, column], ends[first + slot, column] = best >> 32, best & 0xFFFFFFFF
    return edits, ends


def best_fits(patterns: Sequences, text: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The fewest edits that make each pattern a part of one text."""
    return distances(patterns, Sequences(text, np.array([0, len(text)])))[0][:, 0]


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
