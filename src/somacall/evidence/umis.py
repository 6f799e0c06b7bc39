"""UMI families: the reads that share their ends and their UMI, each voted into one read."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.duplicates import rank, run_edges
from somacall.evidence.layout import N
from somacall.formats.copies import UMI_LETTERS, is_bottom_strand
from somacall.formats.records import (
    ALIGNED,
    DELETE,
    DUPLICATE,
    INSERT,
    ON_READ,
    ON_REFERENCE,
    PAIRED,
    base_at,
    mix,
    operation_at,
    set_base,
)
from somacall.kernels import inline, kernel

MAX_QUALITY = 60  # an error of the first PCR cycle is in every copy
_MARGIN = 10  # of summed qualities, by which a base must win
_CODES = np.array([1, 2, 4, 8, 0], np.uint8)  # the bases that can win; 0 is BAM's `=`
_COLUMN = np.array([{1: 0, 2: 1, 4: 2, 8: 3, 0: 4}.get(code, -1) for code in range(16)])


@inline
def _search(values: NDArray[np.int64], first: int, last: int, value: int) -> int:
    while first < last:
        middle = (first + last) >> 1
        first, last = (middle + 1, last) if values[middle] < value else (first, middle)
    return first


@kernel
def _parents(umis: NDArray[np.int64], sizes: NDArray[np.int64], stacks: NDArray[np.int64]) -> NDArray[np.int64]:
    """Of each UMI in a stack, the commonest that is one letter away and has twice its reads; else itself."""
    parents = np.empty(len(umis), np.int64)
    for stack in range(len(stacks) - 1):
        first, last, largest = stacks[stack], stacks[stack + 1], 0
        for own in range(first, last):
            parents[own], largest = own, max(largest, sizes[own])
        for own in range(first, last):
            for shift in range(0, 3 * UMI_LETTERS if 2 * sizes[own] <= largest else 0, 3):
                for change in range(1, 8 if umis[own] >> shift else 0):
                    neighbour = umis[own] ^ change << shift
                    other = _search(umis, first, last, neighbour)
                    if other < last and umis[other] == neighbour:
                        larger = sizes[other] >= max(2 * sizes[own], sizes[parents[own]] + 1)
                        parents[own] = other if larger else parents[own]
    return parents


@kernel
def _indels(buffer: NDArray[np.uint8], read: np.void) -> tuple[int, int]:
    """A hash of a read's indels, and their number."""
    pos, signature, count = read["start"] + 0, 0, 0
    for step in range(read["n_cigar"]):
        kind, size = operation_at(buffer, read["cigar"] + 4 * step)
        if kind in (INSERT, DELETE):
            signature, count = np.int64(mix(signature ^ (pos << 32 | size << 4 | kind))), count + 1  # type: ignore[assignment]
        pos += size * (ON_REFERENCE >> kind & 1)
    return signature, count


@inline
def _strand(read: np.void) -> int:
    return 1 if read["flag"] & PAIRED and is_bottom_strand(read["flag"]) else 0


@kernel
def _representative(reads: NDArray[np.void], buffer: NDArray[np.uint8], members: NDArray[np.int64]) -> int:
    """A read with the commonest indels. In a tie, or if the strands of a duplex disagree, one with the fewest."""
    kinds = np.zeros((len(members), 5), np.int64)  # reads of either strand, signature, indels, best read
    distinct = strands = 0
    for index in members:
        read, kind = reads[index], 0
        if not read["length"]:
            continue
        signature, count = _indels(buffer, read)
        while kind < distinct and kinds[kind, 2] != signature:
            kind += 1
        if kind == distinct or rank(read) < rank(reads[kinds[kind, 4]]):
            kinds[kind, 2], kinds[kind, 3], kinds[kind, 4] = signature, count, index
        kinds[kind, _strand(read)] += 1
        distinct, strands = max(distinct, kind + 1), strands | 1 << _strand(read)
    chosen, best = members[0], (-1, 0, 0)
    for kind in range(distinct):
        top, bottom = kinds[kind, 0], kinds[kind, 1]
        votes = top + bottom if strands < 3 or (top and bottom) else 0
        score = votes, -kinds[kind, 3], -rank(reads[kinds[kind, 4]])
        if score > best:
            chosen, best = kinds[kind, 4], score
    return chosen


@kernel
def _positions(buffer: NDArray[np.uint8], read: np.void) -> NDArray[np.int64]:
    """Where each base is aligned; -1 for inserted and clipped ones."""
    positions, pos, query = np.empty(read["length"], np.int64), read["start"] + 0, 0
    for step in range(read["n_cigar"]):
        kind, size = operation_at(buffer, read["cigar"] + 4 * step)
        for offset in range(size * (ON_READ >> kind & 1)):
            positions[query + offset] = pos + offset if ALIGNED >> kind & 1 else -1
        pos, query = pos + size * (ON_REFERENCE >> kind & 1), query + size * (ON_READ >> kind & 1)
    return positions


@inline
def _winner(scores: NDArray[np.int32], query: int, top: int, bottom: int) -> tuple[int, int]:
    """The column with the highest sum of qualities on the strands of weight 1, and its lead over all the rest."""
    winner = highest = total = 0
    for column in range(len(_CODES)):
        score = top * scores[query, 0, column] + bottom * scores[query, 1, column]
        total += score
        if score > highest:
            winner, highest = column, score
    return winner, 2 * highest - total


@kernel
def _vote(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], members: NDArray[np.int64], chosen: int,
    voted: NDArray[np.uint8],
) -> None:  # fmt: skip
    """Write the family's aligned bases and their qualities over those of the chosen read, in `voted`."""
    own = reads[chosen]
    positions, scores = _positions(buffer, own), np.zeros((own["length"], 2, len(_CODES)), np.int32)
    for index in members:
        read, query = reads[index], 0
        strand = _strand(read)
        for place, pos in enumerate(_positions(buffer, read)):
            while query < len(positions) and positions[query] < pos:
                query += 1
            column = _COLUMN[base_at(buffer, read, place)]
            if pos >= 0 and column >= 0 and query < len(positions) and positions[query] == pos:
                scores[query, strand, column] += buffer[read["qualities"] + place]
    for query, pos in enumerate(positions):
        if pos < 0:
            continue
        winner, lead = _winner(scores, query, 1, 1)
        (top, top_lead), (bottom, bottom_lead) = _winner(scores, query, 1, 0), _winner(scores, query, 0, 1)
        contested = lead < scores[query, 0, winner] + scores[query, 1, winner]
        if not lead or (contested and lead < _MARGIN) or (top != bottom and min(top_lead, bottom_lead) >= _MARGIN):
            set_base(voted, own["bases"], query, N)
            voted[own["qualities"] + query] = 2
        else:
            set_base(voted, own["bases"], query, _CODES[winner])
            voted[own["qualities"] + query] = min(lead, MAX_QUALITY)


@kernel
def _collapse(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], order: NDArray[np.int64], edges: NDArray[np.int64],
    voted: NDArray[np.uint8], kept: NDArray[np.bool_], names: NDArray[np.uint64],
) -> None:  # fmt: skip
    for family in range(len(edges) - 1):
        members = order[edges[family] : edges[family + 1]]
        chosen = members[0]
        if len(members) > 1:
            chosen = _representative(reads, buffer, members)
            _vote(reads, buffer, members, chosen, voted)
        kept[chosen] = True
        for index in members:
            names[chosen] = min(names[chosen], reads[index]["name"])


def vote_families(
    reads: NDArray[np.void], buffer: NDArray[np.uint8], ignore_flags: bool
) -> tuple[NDArray[np.bool_], NDArray[np.uint64], NDArray[np.uint8]]:
    """Which reads stand for a family; the names to give them, on which mates agree; and a buffer with the votes."""
    unflagged = (reads["flag"] & DUPLICATE == 0) | ignore_flags
    kept, names = unflagged & (reads["umi"] == 0), reads["name"].copy()
    order = np.flatnonzero(reads["umi"])
    if not len(order):
        return kept, names, buffer
    order = order[np.lexsort((reads["umi"][order], reads["ends"][order]))]
    ends, umis = reads["ends"][order], reads["umi"][order]
    runs = run_edges((ends[1:] != ends[:-1]) | (umis[1:] != umis[:-1]))
    sizes, stacks = np.diff(runs), run_edges(np.diff(ends[runs[:-1]]) != 0)
    parents = _parents(umis[runs[:-1]], sizes, stacks)
    while (parents[parents] != parents).any():
        parents = parents[parents]
    # A flag may only mean that another UMI has the same ends. If all are flagged, their original is clipped otherwise.
    original = np.logical_or.reduceat(unflagged[order], runs[stacks[:-1]]).repeat(np.diff(runs[stacks]))
    order, families = order[original], parents.repeat(sizes)[original]
    if not len(order):
        return kept, names, buffer
    by_family, voted = np.argsort(families, kind="stable"), buffer.copy()
    _collapse(reads, buffer, order[by_family], run_edges(np.diff(families[by_family]) != 0), voted, kept, names)
    return kept, names, voted
