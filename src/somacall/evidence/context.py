"""Features of the reference around an allele."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.encoding import FLANK, PILEUP_WIDTH
from somacall.evidence.events import is_substitution
from somacall.evidence.layout import RANK
from somacall.evidence.loci import Loci
from somacall.kernels import inline, kernel

_K = 5
_KMERS = PILEUP_WIDTH - _K + 1
_LONGEST_RUN, _NEARBY = 50, 8
# What the n-th copy of a k-mer takes off the entropy, on a scale where all k-mers distinct give 1.
_COPIES = np.arange(_KMERS + 1.0)
_ENTROPY_LOSS = np.diff(_COPIES * np.log(np.maximum(_COPIES, 1))) / (_KMERS * np.log(_KMERS))


@inline
def first_base(locus: np.void, pool: NDArray[np.uint8], reference: NDArray[np.uint8]) -> int:
    """The first base that an allele replaces or, failing that, inserts."""
    return reference[locus["pos"]] if locus["removed"] else pool[locus["bases"]]


@inline
def is_purine(code: int) -> bool:
    return code == 1 or code == 4


@inline
def _longest(reference: NDArray[np.uint8]) -> int:
    """_LONGEST_RUN, but not as a constant, or the compiler spends seconds on writing every loop out in full."""
    return min(_LONGEST_RUN, len(reference))


@inline
def _run(reference: NDArray[np.uint8], start: int, step: int, base: int) -> int:
    size = 0
    while size < _longest(reference) and reference[start + step * size] == base:
        size += 1
    return size


@inline
def period(bases: NDArray[np.uint8], start: int, size: int) -> int:
    for period in range(1, size // 2 + 1):
        matched = period if size % period == 0 else 0
        while 0 < matched < size and bases[start + matched] == bases[start + matched - period]:
            matched += 1
        if matched == size:
            return period
    return size


@inline
def _repeat_beside(reference: NDArray[np.uint8], pos: int) -> tuple[int, float]:
    """The unit, of 1 to 4 bases, with the most copies directly beside a position."""
    best, most, longest = 1, 1.0, _longest(reference)
    for unit in range(1, 5):
        for step in (1, -1):
            size, first = 0, pos + step
            while size < longest and reference[first + step * size] == reference[first + step * (size + unit)]:
                size += 1
            if size / unit + 1 > most:
                best, most = unit, size / unit + 1
    return best, most


@inline
def _repeat_nearby(reference: NDArray[np.uint8], start: int, end: int) -> float:
    most = 1.0
    for unit in range(1, 5):
        pos, size = start - _NEARBY, 0
        while size < _longest(reference) and reference[pos - size - 1] == reference[pos - size - 1 + unit]:
            size += 1
        while pos < end + _NEARBY or 0 < size < _LONGEST_RUN:
            size = (size + 1) * (reference[pos] == reference[pos + unit])
            most, pos = max(most, size / unit + 1), pos + 1
    return most


@kernel
def describe_context(loci: Loci, reference: NDArray[np.uint8], features: NDArray[np.void]) -> None:
    pool, copies, kmers = loci.pool, np.zeros(4**_K, np.uint8), np.empty(PILEUP_WIDTH, np.int64)
    for number, locus in enumerate(loci.table):
        row, pos, removed, added = features[number], locus["pos"], locus["removed"], locus["added"]
        base = first_base(locus, pool, reference)
        flip = is_purine(base)
        rank = 3 - RANK[base] if flip else RANK[base] + 0  # now C (1) or T (3)
        before, after = RANK[reference[pos - 1]] & 3, RANK[reference[pos + max(locus["tract"], removed)]] & 3
        row["base_before"], row["base_after"] = (3 - after, 3 - before) if flip else (before + 0, after + 0)
        row["length"], row["repeat_nearby"] = added - removed, _repeat_nearby(reference, pos, pos + min(removed, 20))
        if is_substitution(locus):
            new = pool[locus["bases"]]
            other = 3 - RANK[new] if flip else RANK[new] + 0
            row["substitution"] = (0 if rank == 1 else 3) + other - (other > rank)
            row["homopolymer"] = 1 + max(
                _run(reference, pos - 1, -1, base) + _run(reference, pos + 1, 1, base),
                _run(reference, pos - 1, -1, new) + _run(reference, pos + 1, 1, new),
            )
            row["repeat_unit"], row["repeat_copies"] = _repeat_beside(reference, pos)
        else:
            unit = period(reference, pos, removed) if removed else period(pool, locus["bases"], added)
            row["substitution"] = 6 + (rank == 3) + 2 * (added > removed)
            row["homopolymer"] = max(
                _run(reference, pos - 1, -1, reference[pos - 1]),
                _run(reference, pos, 1, reference[pos]),
                _run(reference, pos + removed, 1, reference[pos + removed]),
            )
            row["repeat_unit"], row["repeat_copies"] = unit, locus["tract"] / unit

        entropy, kmer, strong = 1.0, 0, 0
        for column in range(PILEUP_WIDTH):
            code = reference[pos - FLANK + column]
            kmer = kmers[column] = (kmer << 2 | RANK[code] & 3) & (4**_K - 1)
            strong += code == 2 or code == 4
            if column >= _K - 1:
                entropy -= _ENTROPY_LOSS[copies[kmer]]
                copies[kmer] += 1
        for seen in kmers:
            copies[seen] = 0
        row["entropy"], row["gc"] = entropy, strong / PILEUP_WIDTH
