"""One sample's molecules at an allele, as scan counted them, and a few of them as rows of cells."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events, fragments
from somacall.evidence.layout import RANK, N
from somacall.evidence.pile import Pile
from somacall.formats.records import REVERSE
from somacall.scan.candidates import Batch

ROLES = ("tumor", "normal")
COLUMNS = 61
# What a cell shows. BASE and FAINT are followed by the other four of A, C, G, T and N.
UNCOVERED, SAME, DELETED, CLIPPED, PADDING, BASE = range(6)
FAINT = BASE + 5
LOW_QUALITY = 15  # a base under this is drawn faint
FRAGMENT = np.dtype([("allele", "u1"), ("haplotype", "u1"), ("reverse", "?"), ("quality", "u1"), ("mapq", "u1")])
_MOST_DRAWN = {fragments.ALT: 20, fragments.DISPUTED: 5, fragments.OTHER: 8, fragments.REF: 20}
_WIDEST = 25  # columns of an allele; the middle of a longer one is left out


class Frame(NamedTuple):
    """The columns of a picture: the allele in the middle, with room for the bases that it inserts."""

    removed: int
    added: int
    junction: int  # the offset that a realigned event's `query` points at: where a long duplication's copy ends
    offsets: NDArray[np.int64]  # of each column from the allele's first, were none left out
    positions: NDArray[np.int64]  # in the window; an inserted base has that of the base after it
    inserted: NDArray[np.bool_]
    reference: NDArray[np.uint8]  # cells: BASE and on, or PADDING
    allele: NDArray[np.uint8]  # cells of a read with the allele and no other difference

    @property
    def own(self) -> NDArray[np.bool_]:
        """The allele's columns."""
        return (self.offsets >= 0) & (self.offsets < max(self.removed, self.added))


@dataclass(frozen=True)
class DrawnReads:
    fragments: NDArray[np.void]  # FRAGMENT, all of them
    drawn: NDArray[np.void]  # an even choice of those, by allele, haplotype, strand and start
    cells: NDArray[np.uint8]  # a row for each of `drawn`
    insertions: NDArray[np.bool_]  # likewise: whether other bases than the allele's are inserted before a cell


class Stacks(NamedTuple):
    frame: Frame
    by_role: dict[str, DrawnReads]


def _frame(locus: np.void, pool: NDArray[np.uint8], reference: NDArray[np.uint8]) -> Frame:
    start, removed, added = (int(locus[name]) for name in ("pos", "removed", "added"))
    width = max(removed, added)
    offsets = np.arange(COLUMNS) - (COLUMNS - min(width, _WIDEST)) // 2
    offsets[COLUMNS // 2 :] += max(width - _WIDEST, 0)
    inserted = (offsets >= removed) & (offsets < width)
    positions = start + offsets - (offsets - removed).clip(0, width - removed)
    old = np.where(inserted, PADDING, BASE + RANK[reference[positions]])
    new = np.where((offsets >= added) & (offsets < width), DELETED, SAME)
    written = (offsets >= 0) & (offsets < added)
    new[written] = BASE + RANK[pool[locus["bases"] + offsets[written]]]
    if added == removed:  # unchanged bases may lie between the changed ones; N stands for no allele at all
        new[(new == old) | (new == BASE + RANK[N])] = SAME
    junction = min(int(locus["tract"]), added) if added >= events.LONG_INDEL and not removed else 0
    return Frame(removed, added, junction, offsets, positions, inserted, old.astype(np.uint8), new.astype(np.uint8))


def _cover(frame: Frame, read: np.void, allele: np.void | None) -> NDArray[np.bool_]:
    """The columns that a read reaches. Bases that the aligner clipped count if scan realigned them to the allele."""
    if allele is None or not allele["rebuilt"]:
        return (frame.positions >= read["lo"] + frame.inserted) & (frame.positions < read["hi"])
    deleted = (frame.offsets - frame.added).clip(0, max(frame.removed - frame.added, 0))
    query = frame.offsets - deleted - frame.junction + allele["query"]
    return (query >= 0) & (query < read["length"])


def _row(frame: Frame, pile: Pile, seen: np.void, cells: NDArray[np.uint8], insertions: NDArray[np.bool_]) -> None:
    read, positions = pile.reads[seen["read"]], frame.positions
    shows = seen["allele"] in (fragments.ALT, fragments.DISPUTED)
    covered = _cover(frame, read, pile.events[seen["event"]] if shows else None)
    cells[covered] = np.where(frame.inserted, PADDING, SAME)[covered]
    own = pile.events[read["first_event"] : read["last_event"]]
    reach = np.where(own["kind"] == events.CLIP, own["added"], np.maximum(own["removed"], 1))
    near = (own["pos"] + reach > positions[0]) & (own["pos"] - reach <= positions[-1])
    for number in np.flatnonzero(near) + read["first_event"]:
        event = pile.events[number]
        if shows and number == seen["event"]:
            continue
        kind, pos, removed, added = (int(event[name]) for name in ("kind", "pos", "removed", "added"))
        steps = (positions - pos) * (removed if kind == events.CLIP else 1)  # a clip has its direction there
        columns = (steps >= 0) & (steps < (added if kind == events.CLIP else removed)) & ~frame.inserted
        if kind == events.CLIP:
            cells[columns] = CLIPPED
        elif kind == events.SPLICE:
            cells[columns] = UNCOVERED
        else:
            cells[columns] = DELETED
            written = columns & (steps < added)
            faint = pile.buffer[read["qualities"] + min(event["query"], read["length"] - 1)] < LOW_QUALITY
            new = RANK[pile.pool[event["bases"] + steps[written]]]
            cells[written] = np.where(BASE + new == frame.reference[written], SAME, (FAINT if faint else BASE) + new)
            insertions |= (added > removed) & (steps == removed) & ~frame.inserted
    if shows:
        faint_bases = (frame.allele >= BASE) & (seen["quality"] < LOW_QUALITY)
        cells[frame.own & covered] = np.where(faint_bases, frame.allele + FAINT - BASE, frame.allele)[
            frame.own & covered
        ]


def _stack(frame: Frame, pile: Pile, seen: NDArray[np.void]) -> DrawnReads:
    every = np.empty(len(seen), FRAGMENT)
    for name in ("allele", "haplotype", "quality"):
        every[name] = seen[name]
    every["reverse"], every["mapq"] = pile.reads["flag"][seen["read"]] & REVERSE != 0, pile.reads["mapq"][seen["read"]]
    order, chosen = np.lexsort((seen["read"], every["reverse"], every["haplotype"])), []
    for allele, most in _MOST_DRAWN.items():
        alike = order[every["allele"][order] == allele]
        count = min(len(alike), most)
        chosen += [alike[(2 * number + 1) * len(alike) // (2 * count)] for number in range(count)]
    cells, insertions = np.zeros((len(chosen), COLUMNS), np.uint8), np.zeros((len(chosen), COLUMNS), bool)
    for row, number in enumerate(chosen):
        _row(frame, pile, seen[number], cells[row], insertions[row])
    return DrawnReads(every, every[chosen], cells, insertions)


def stacks_at(batch: Batch, row: int) -> Stacks:
    """The molecules of the tumor, and of any normal, at one of a batch's alleles."""
    frame = _frame(batch.loci.table[row], batch.loci.pool, batch.window.layout.bases)
    samples = zip(ROLES, batch.window.piles, (batch.seen, batch.in_normal), strict=False)
    by_role = {
        role: _stack(frame, pile, seen.rows[seen.first[row] : seen.last[row]]) for role, pile, seen in samples if seen
    }
    return Stacks(frame, by_role)
