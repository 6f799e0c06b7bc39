"""Duplicates without UMIs: reads with the same ends are one molecule, except as often as ends coincide by chance."""

import numpy as np
from numpy.typing import NDArray

from somacall.formats.copies import BOTH_ENDS, FAR_BITS
from somacall.formats.records import DUPLICATE, REVERSE, mix
from somacall.kernels import inline, kernel

_SHIFT = 4  # fragments that differ by up to this much at one end are as common as chance coincidences
_NEARBY = 100  # far within REACH, so that every window sees the same neighbours
_POISSON_TAIL = 0.01
_AMPLICON, _SMALL_AMPLICON, _AMPLICON_SHARE = 100, 10, 3  # reads; or fewer that are a third of the depth
_SHORT_READ_SPAN = 600


@inline
def rank(read: np.void) -> int:
    """Copies are preferred in this order: well mapped, not flagged, then by name, on which mates agree."""
    return (read["length"] == 0) << 62 | (read["flag"] & DUPLICATE != 0) << 61 | np.int64(read["name"] >> np.uint64(3))


@kernel
def _coincidences(keys: NDArray[np.int64], edges: NDArray[np.int64]) -> NDArray[np.int64]:
    """Running sums over the stacks: ordered pairs of reads with the same ends, and with one end shifted."""
    sums = np.zeros((len(keys) + 1, 2), np.int64)
    first = last = 0
    for stack, key in enumerate(keys):
        while keys[first] < key - _SHIFT:
            first += 1
        while last < len(keys) and keys[last] <= key + _SHIFT:
            last += 1
        size = edges[stack + 1] - edges[stack]
        sums[stack + 1, 0] = sums[stack, 0] + size * (size - 1)
        sums[stack + 1, 1] = sums[stack, 1] + size * (edges[last] - edges[first] - size)
    return sums


@kernel
def _molecules_among(size: int, density: float, chance: float, beside: float, draw: float) -> int:
    """Draw from the posterior the number of molecules in a stack of `size` reads.

    Molecules with given ends are Poisson, and each one's copies geometric. That is fixed by `density`, the reads
    expected with given ends, and by `chance`, the share of coinciding pairs that are different molecules. Jackpots are
    commoner than geometric, so the number is capped by the Poisson alone, at the density `beside` the stack if higher.
    """
    copies_odds = density * max(1 / chance - 1, 1e-9) / 2
    mean = max(density, beside) / (1 + copies_odds)
    most, mass = 1, mean * np.exp(-mean) / -np.expm1(-mean)
    tail = 1 - mass
    while most < size and tail >= _POISSON_TAIL:
        most += 1
        mass *= mean / most
        tail -= mass
    if most == 1:
        return 1
    ratio, weights = density / (1 + copies_odds) / copies_odds, np.zeros(most)
    top = total = 0.0
    for count in range(1, most):
        weights[count] = weights[count - 1] + np.log(ratio * (size - count) / (count * (count + 1)))
        top = max(top, weights[count])
    for count in range(most):
        total += np.exp(weights[count] - top)
        weights[count] = total
    count = 1
    while weights[count - 1] < draw * total:
        count += 1
    return count


@kernel
def _is_amplicon(reads: NDArray[np.void], index: int, size: int, long_reads: bool) -> bool:
    """Depth is of the reads that any window with this one holds too: on its strand at its middle, or all along it."""
    read, depth = reads[index], 0
    middle = (read["start"] + read["end"]) // 2
    first, last = (read["start"] + 0, read["end"] + 0) if long_reads else (middle, middle + 1)
    while index + 1 < len(reads) and reads[index + 1]["start"] <= first:
        index += 1
    while index >= 0 and depth <= _AMPLICON_SHARE * size:
        other = reads[index]
        if not long_reads and other["start"] < first - _SHORT_READ_SPAN:
            break
        depth += other["end"] >= last and (long_reads or not (other["flag"] ^ read["flag"]) & REVERSE)
        index -= 1
    return depth <= _AMPLICON_SHARE * size


@kernel
def _choose(
    reads: NDArray[np.void], order: NDArray[np.int64], keys: NDArray[np.int64], edges: NDArray[np.int64],
    long_reads: bool, kept: NDArray[np.bool_],
) -> None:  # fmt: skip
    """`kept` comes with the reads that are not flagged."""
    sums, ranks = _coincidences(keys, edges), np.empty(_AMPLICON, np.int64)
    first = last = 0
    for stack, key in enumerate(keys):
        start, size = edges[stack], edges[stack + 1] - edges[stack]
        if size == 1 or size >= _AMPLICON:
            continue
        best, unflagged = 0, False
        for place in range(size):
            ranks[place], unflagged = rank(reads[order[start + place]]), unflagged or kept[order[start + place]]
            best = place if ranks[place] < ranks[best] else best
        if not unflagged:  # their original is clipped otherwise
            continue
        if size >= _SMALL_AMPLICON and _is_amplicon(reads, order[start + best], size, long_reads):
            continue
        reach = _NEARBY << FAR_BITS if key & BOTH_ENDS else _NEARBY
        while keys[first] < key - reach:
            first += 1
        while last < len(keys) and keys[last] <= key + reach:
            last += 1
        molecules, shifted = 1, (sums[last, 1] - sums[first, 1]) / (2 * _SHIFT)
        if shifted and not long_reads:  # long reads have too many lengths to coincide
            same = sums[last, 0] - sums[first, 0] - size * (size - 1)
            beside = (sums[stack + 1, 1] - sums[stack, 1]) / (2 * _SHIFT * size)
            draw = (mix(reads[order[start + best]]["name"]) >> np.uint64(11)) / 2.0**53
            density = shifted / (edges[last] - edges[first])
            molecules = _molecules_among(size, density, shifted / max(same, shifted), beside, draw)
        for place in range(size):
            ahead = 0
            for other in range(size):
                ahead += ranks[other] < ranks[place]
            kept[order[start + place]] = ahead < molecules


def run_edges(changes: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Where runs start, and the last one ends, given whether each item differs from the one before."""
    return np.flatnonzero(np.concatenate([[True], changes, [True]]))


def distinct_by_ends(reads: NDArray[np.void], long_reads: bool) -> NDArray[np.bool_]:
    """Which reads stand for a molecule. A stack that is plainly an amplicon loses only its flagged reads."""
    keys, kept = reads["ends"].copy(), reads["flag"] & DUPLICATE == 0
    order = np.argsort(keys)
    keys = keys[order]
    edges = run_edges(keys[1:] != keys[:-1])
    _choose(reads, order, keys[edges[:-1]], edges, long_reads, kept)
    return kept
