"""VarNet's read images: a row per read, the tumor's beside the normal's, with insertions in place."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.clusters import left_out
from somacall.evidence.encoding import IMAGE_CHANNELS
from somacall.evidence.fragments import ALT, Observations, random_rank
from somacall.evidence.layout import RANK
from somacall.evidence.loci import Loci
from somacall.evidence.pile import Pile
from somacall.formats.records import REVERSE
from somacall.kernels import inline, kernel

CHANNELS = ("base", "base quality", "mapping quality", "strand", "reference")
_SHADES = np.array([100, 150, 200, 250, 25], np.uint8)  # A, C, G, T, N
_GAP = 50
_REPEATS = 5  # of an SNV's column
_FEWEST_ALT_ROWS = 6


@kernel
def _choose(pile: Pile, rows: NDArray[np.void], height: int, boost: float) -> NDArray[np.void]:
    """At most `height` fragments at random, those with the allele first and `boost` times their due."""
    ranks, alts = np.empty(len(rows), np.uint64), 0
    for place, row in enumerate(rows):
        ranks[place], alts = random_rank(pile.reads[row["read"]], 0), alts + (row["allele"] == ALT)
    chosen = np.empty(min(len(rows), height), rows.dtype)
    due = int(alts * len(chosen) / max(len(rows), 1) * boost + 0.5)
    due = max(min(due, alts, len(chosen)), len(chosen) - (len(rows) - alts))
    for slot in range(len(chosen)):
        best = -1
        for place, row in enumerate(rows):
            if ranks[place] and (row["allele"] == ALT) == (slot < due) and (best < 0 or ranks[place] < ranks[best]):
                best = place
        chosen[slot], ranks[best] = rows[best], 0
    return chosen


@inline
def _drawn(event: np.void) -> bool:
    return event["kind"] <= ev.UNKNOWN and event["state"] != ev.UNANCHORED


@kernel
def _widen(pile: Pile, chosen: NDArray[np.void], first: int, inserted: NDArray[np.int64]) -> None:
    """Make room before each position for the longest insertion that a chosen read has there."""
    for pos in range(first, first + len(inserted)):
        for slot in range(pile.starts[pos], pile.starts[pos + 1]):
            event = pile.events[pile.order[slot]]
            if _drawn(event) and event["added"] - event["removed"] > inserted[pos - first]:
                for row in chosen:
                    if row["read"] == event["read"]:
                        inserted[pos - first] = event["added"] - event["removed"]


@inline
def _paint(line: NDArray[np.uint8], column: int, shade: int, quality: int, read: np.void, reference: int) -> None:
    if 0 <= column < len(line):
        line[column, 0], line[column, 1], line[column, 2] = (shade, 5 * min(quality, 50), 4 * min(read["mapq"], 60))
        line[column, 3], line[column, 4] = 250 if read["flag"] & REVERSE else 125, reference


@kernel
def _draw(
    pile: Pile, row: np.void, locus: np.void, first: int, columns: NDArray[np.int64], line: NDArray[np.uint8]
) -> None:
    """One read. `columns[i]` is where position `first + i` goes; insertions fill the columns before it."""
    read, size = pile.reads[row["read"]], len(columns)
    shades, gains = np.empty(size, np.uint8), np.zeros(size, np.int64)
    extra = np.zeros(size, np.int64)  # where a position's inserted bases are in the pool
    for offset in range(size):
        shades[offset] = _SHADES[RANK[pile.reference[first + offset]]]
    lo, hi, query = read["lo"] + 0, read["hi"] + 0, row["query"] - (locus["pos"] - first)
    for event in pile.events[read["first_event"] : read["last_event"]]:
        start, removed, added = event["pos"] - first, event["removed"], event["added"]
        if start + removed < 0 or start >= size or not _drawn(event) or left_out(event, locus):
            continue
        if ev.is_long(event):  # it may have come from a clip, which the read's span leaves out
            lo, hi = min(lo, event["pos"] - ev.LONG_INDEL), max(hi, event["pos"] + removed + ev.LONG_INDEL)
        for offset in range(max(start, 0), min(start + removed, size)):
            shades[offset] = (
                _SHADES[RANK[pile.pool[event["bases"] + offset - start]]] if offset - start < added else _GAP
            )
        if added > removed and start >= 0:
            gains[start], extra[start] = added - removed, event["bases"] + removed
    for offset in range(locus["pos"] - first):
        query -= gains[offset] - (shades[offset] == _GAP)
    for offset in range(1, size):
        pos, query = first + offset, query + (shades[offset - 1] != _GAP)
        repeats = _REPEATS if pos == locus["pos"] and ev.is_substitution(locus) else 1
        for column in range(columns[offset - 1] + 1, columns[offset] + 1 if lo <= pos < hi else columns[offset - 1]):
            into = column - columns[offset - 1] - 1
            quality = pile.buffer[read["qualities"] + min(max(query + min(into, gains[offset]), 0), read["length"] - 1)]
            if column > columns[offset] - repeats:
                _paint(line, column, shades[offset], quality, read, _SHADES[RANK[pile.reference[pos]]])
            else:
                shade = _SHADES[RANK[pile.pool[extra[offset] + into]]] if into < gains[offset] else _GAP
                _paint(line, column, shade, quality, read, _GAP)
        query += gains[offset]


@kernel
def read_images(
    tumor: Pile, normal: Pile, loci: Loci, in_tumor: Observations, in_normal: Observations, counts: NDArray[np.void],
    height: int, width: int,
) -> NDArray[np.uint8]:  # fmt: skip
    """Above `height` fragments they are sampled by name; a rare allele is enriched alike in both samples."""
    images, half = np.zeros((len(loci.table), height, width, IMAGE_CHANNELS), np.uint8), width // 2
    for number, locus in enumerate(loci.table):
        snv, total = ev.is_substitution(locus), counts[number]
        due = total["alt_count"] * min(height / max(total["depth"], 1), 1.0)
        boost = max(min(_FEWEST_ALT_ROWS, total["alt_count"]) / max(due, 1e-9), 1.0)
        chosen = (
            _choose(tumor, in_tumor.rows[in_tumor.first[number] : in_tumor.last[number]], height, boost),
            _choose(normal, in_normal.rows[in_normal.first[number] : in_normal.last[number]], height, boost),
        )
        left = (half - _REPEATS) // 2 if snv else half // 4  # an indel's repeat lies to its right
        first, inserted = locus["pos"] - left - 1, np.zeros(half + 1, np.int64)
        _widen(tumor, chosen[0], first, inserted)
        _widen(normal, chosen[1], first, inserted)
        columns = np.zeros(half + 1, np.int64)
        for offset in range(1, half + 1):
            repeats = _REPEATS if snv and offset == left + 1 else 1
            columns[offset] = columns[offset - 1] + min(inserted[offset], half // 2) + repeats
        shift = columns[left + 1] - _REPEATS + 1 - left if snv else columns[left] + 1 - left
        for offset in range(half + 1):
            columns[offset] -= shift
        for sample in range(2):
            for slot, row in enumerate(chosen[sample]):
                line = images[number, slot, sample * half : (sample + 1) * half]
                _draw(normal if sample else tumor, row, locus, first, columns, line)
    return images
