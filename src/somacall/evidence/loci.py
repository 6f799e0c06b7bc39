"""Loci: the alleles to look at in a window, whether the reads suggest them or a list does."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from somacall.evidence.events import (
    ALLELE_FIELDS,
    LONG_INDEL,
    POOL_START,
    is_snv,
    is_substitution,
    name_change,
    supports,
    tract,
)
from somacall.evidence.layout import LETTERS, MAX_INDEL, N
from somacall.evidence.pile import Pile, depth_at
from somacall.formats.alleles import allele_key
from somacall.kernels import inline, kernel

LOCUS = np.dtype([*ALLELE_FIELDS, ("tract", "i4"), ("support", "i4"), ("in_cluster", "?")], align=True)
_CODES = np.arange(POOL_START, dtype=np.uint8)


class CandidateRule(NamedTuple):
    min_depth: int
    min_alt: int
    min_fraction: float


class Loci(NamedTuple):
    table: NDArray[np.void]  # sorted by position
    pool: NDArray[np.uint8]

    def take(self, rows: NDArray[np.generic] | slice) -> "Loci":
        return Loci(self.table[rows], self.pool)  # type: ignore[index]


@inline
def counted_at(locus: np.void) -> int:
    """Depth is taken at a substitution's first base, and at the base before any other allele."""
    return locus["pos"] - (0 if is_substitution(locus) else 1)


@inline
def tally(
    events: NDArray[np.void], index: int, examples: NDArray[np.int32], tallies: NDArray[np.int32], distinct: int
) -> int:
    """Count an event among the `distinct` changes at its position, each with an example. Gives their new number."""
    slot = 0
    while slot < distinct and events[examples[slot]]["change"] != events[index]["change"]:
        slot += 1
    if slot == distinct:
        examples[slot], tallies[slot] = index, 0
    tallies[slot] += 1
    return max(distinct, slot + 1)


@kernel
def _suggest(pile: Pile, rule: CandidateRule, first: int, last: int, only_snvs: bool) -> NDArray[np.void]:
    events, order, starts, coverage, reference = (pile.events, pile.order, pile.starts, pile.coverage, pile.reference)
    found = np.empty((starts[last] - starts[first]) // rule.min_alt + 1, LOCUS)
    examples, tallies = np.empty(len(events), np.int32), np.empty(len(events), np.int32)
    crowded, places, count = np.empty(len(found), np.int32), 0, 0
    for pos in range(np.uint64(first), np.uint64(last)):
        crowded[places] = pos
        places += starts[pos + np.uint64(1)] - starts[pos] >= rule.min_alt
    for pos in crowded[:places]:
        distinct, shallower = 0, min(depth_at(coverage, pos), depth_at(coverage, pos - 1))
        if starts[pos + 1] - starts[pos] < rule.min_fraction * shallower - 1e-9:
            continue
        for place in range(starts[pos], starts[pos + 1]):
            event = events[order[place]]
            if supports(event) and (is_snv(event) or not only_snvs):
                distinct = tally(events, order[place], examples, tallies, distinct)
        for slot in range(distinct):
            event, locus = events[examples[slot]], found[count]
            at = counted_at(event)
            if tallies[slot] < max(rule.min_alt, rule.min_fraction * depth_at(coverage, at) - 1e-9):
                continue
            known = True
            for offset in range(at, pos + min(event["removed"], MAX_INDEL)):
                known &= reference[offset] != N
            if known:
                locus["pos"], locus["removed"], locus["added"] = pos, event["removed"], event["added"]
                locus["bases"], locus["change"], locus["support"] = (event["bases"], event["change"], tallies[slot])
                locus["tract"], locus["in_cluster"] = tract(locus, pile.pool, reference), False
                count += 1
    return found[:count]


def suggest(pile: Pile, rule: CandidateRule, first: int, last: int, only_snvs: bool = False) -> Loci:
    """The alleles from `first` to `last` with enough reads. Exact counts may still fall short of the rule."""
    return Loci(_suggest(pile, rule, first, last, only_snvs), pile.pool)


def snv_loci(positions: NDArray[np.int64], codes: NDArray[np.int64]) -> Loci:
    table = np.zeros(len(positions), LOCUS)
    table["pos"], table["change"], table["bases"] = positions, codes, codes
    table["removed"] = table["added"] = table["tract"] = 1
    return Loci(table, _CODES)


def given_loci(positions: list[int], removed: list[int], added: list[bytes], reference: NDArray[np.uint8]) -> Loci:
    """Loci for trimmed, left-aligned changes: `removed` bases from each position on give way to the codes `added`."""
    sizes = [len(bases) for bases in added]
    columns = zip(positions, removed, sizes, accumulate(sizes, initial=0), strict=False)
    table = np.array([(0, *row, 0, 0, False) for row in columns], LOCUS)
    pool = np.frombuffer(bytearray().join(added), np.uint8)
    _describe(table, pool, reference)
    return Loci(table, pool)


def joined(one: Loci, other: Loci) -> tuple[Loci, NDArray[np.bool_]]:
    """Both, each allele once and in an order that depends on the alleles alone; and which of them are in `other`."""
    table = np.concatenate([one.table, other.table], dtype=LOCUS)
    table["bases"][len(one.table) :] += len(one.pool)
    order = np.lexsort((table["change"], table["pos"]))
    table = table[order]
    last = np.ones(len(table), bool)
    last[:-1] = (table["pos"][1:] != table["pos"][:-1]) | (table["change"][1:] != table["change"][:-1])
    return Loci(table[last], np.concatenate([one.pool, other.pool])), order[last] >= len(one.table)


@kernel
def _describe(table: NDArray[np.void], pool: NDArray[np.uint8], reference: NDArray[np.uint8]) -> None:
    for locus in table:
        name_change(locus, pool)
        locus["tract"] = tract(locus, pool, reference)


@kernel
def _spell(
    loci: Loci, reference: NDArray[np.uint8], offsets: NDArray[np.int32], letters: NDArray[np.uint8],
    keys: NDArray[np.uint64],
) -> None:  # fmt: skip
    for index, locus in enumerate(loci.table):
        ref = letters[0, offsets[0, index] : offsets[0, index + 1]]
        alt = letters[1, offsets[1, index] : offsets[1, index + 1]]
        anchor = len(ref) - locus["removed"]
        for offset in range(len(ref)):
            ref[offset] = LETTERS[reference[locus["pos"] - anchor + offset]]
        for offset in range(len(alt)):
            alt[offset] = ref[0] if offset < anchor else LETTERS[loci.pool[locus["bases"] + offset - anchor]]
        keys[index] = allele_key(ref, alt)


class Spelling(NamedTuple):
    pos: NDArray[np.int32]  # local position of the VCF's POS
    ref: pa.Array
    alt: pa.Array
    key: NDArray[np.uint64]


def anchors(table: NDArray[np.void]) -> NDArray[np.bool_]:
    """A VCF writes the base before a plain insertion or deletion."""
    return (table["removed"] == 0) | (table["added"] == 0)


def touched(table: NDArray[np.void]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """From each allele's position in a VCF to the end of what it removes or, if long, duplicates."""
    length = np.where(table["added"] >= LONG_INDEL, table["tract"], table["removed"])
    return table["pos"].astype(np.int64) - anchors(table), table["pos"].astype(np.int64) + length


def spell(loci: Loci, reference: NDArray[np.uint8]) -> Spelling:
    """The alleles as a VCF writes them."""
    table, anchor = loci.table, anchors(loci.table)
    offsets = np.zeros((2, len(table) + 1), np.int32)
    np.cumsum([table["removed"] + anchor, table["added"] + anchor], axis=1, out=offsets[:, 1:])
    letters, keys = np.empty((2, offsets[:, -1].max()), np.uint8), np.empty(len(table), np.uint64)
    _spell(loci, reference, offsets, letters, keys)
    ref, alt = (
        pa.StringArray.from_buffers(len(table), pa.py_buffer(offsets[row]), pa.py_buffer(letters[row]))
        for row in (0, 1)
    )
    return Spelling(table["pos"] - anchor, ref, alt, keys)
