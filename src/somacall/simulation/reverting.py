"""Giving a real read the reference back in place of an allele, and keeping its errors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from somacall.formats.records import EQUAL, HARD_CLIP, REVERSE
from somacall.simulation.cigars import UNPLACED, Places, pack, settle_ends, unpack
from somacall.simulation.haplotypes import MIN_QUALITY
from somacall.simulation.records import HEAD_SIZE, BamRecords, Bytes
from somacall.simulation.repeats import Bases, N

SPANNING = 5  # aligned bases on each side of a repeat, in a read that spans it
_COMPARED = 25  # bases past a repeat that tell which haplotype a read's end is from
_CLIPPED_FOR = 5  # an SNV this near the aligned part may be why a read was clipped


class OwnAllele(NamedTuple):
    """Left-aligned, in places of a stretch of reference. `end` lies past any repeat that it opens."""

    pos: int
    end: int
    ref: str
    alt: str

    @property
    def gained(self) -> int:
        return len(self.alt) - len(self.ref)


@dataclass
class Read:
    seq: Bases
    qual: Bytes
    place: Places
    backward: bool

    @classmethod
    def of(cls, records: BamRecords, row: int, origin: int) -> "Read":
        head = records.heads[row]
        size = int(head["length"])
        seq, qual, place = np.empty(size, np.uint8), np.empty(size, np.uint8), np.empty(size, np.int32)
        unpack(records.raw, records.offsets[row], head, origin, seq, qual, place)
        return cls(seq, qual, place, bool(head["flag"] & REVERSE))

    def packed(self, records: BamRecords, row: int, ref: Bases) -> tuple[Bytes, tuple[int, int, int, int]]:
        """The record `row` with these bases, its fixed part unchanged; and (operations, start, end, length)."""
        head, at = records.heads[row], int(records.offsets[row])
        body, count, length = HEAD_SIZE + int(head["name_length"]), int(head["operations"]), int(head["length"])
        record = records.raw[at : at + 4 + int(head["size"])]
        cigar = record[body : body + 4 * count].view("<u4")
        before, after = (int(word >> 4) * int(word & 15 == HARD_CLIP) for word in (cigar[0], cigar[-1]))
        out, gaps = np.empty(10 * len(self.seq) + 64, np.uint8), np.empty((len(self.seq) + 1, 2), np.int64)
        exact = bool((cigar & 15 >= EQUAL).any())
        stop, operations, start, end = pack(self.seq, self.qual, self.place, ref, exact, (before, after), gaps, out, 0)
        tags = record[body + 4 * count + (length + 1) // 2 + length :]
        return np.concatenate([record[:body], out[:stop], tags]), (operations, start, end, len(self.seq))


def _anchors(read: Read, allele: OwnAllele) -> tuple[int | None, int | None]:
    """An aligned base before an indel's repeat and one after it: a little way off, as gaps stray in noisy reads."""
    placed = np.flatnonzero(read.place >= 0)
    places, margin = read.place[placed], 2 + min(abs(allele.gained), 8)
    left = max(int(places.searchsorted(allele.pos - margin, "right")) - 1, 0)
    right = min(int(places.searchsorted(allele.end + margin)), len(places) - 1)
    return (
        int(placed[left]) if places[left] <= allele.pos else None,
        int(placed[right]) if places[right] >= allele.end else None,
    )


def _gained(read: Read, left: int, right: int) -> int:
    return right - left - int(read.place[right] - read.place[left])


def shows(read: Read, allele: OwnAllele) -> bool | None:
    """Whether a read has exactly the allele; None if it has no good base there, or does not span the repeat."""
    if not allele.gained:
        at = np.flatnonzero(read.place == allele.pos)
        return bool(read.seq[at[0]] == ord(allele.alt)) if len(at) and read.qual[at[0]] >= MIN_QUALITY else None
    places, (left, right) = read.place[read.place >= 0], _anchors(read, allele)
    if left is None or right is None or places[0] > allele.pos + 1 - SPANNING or places[-1] < allele.end - 1 + SPANNING:
        return None
    return _gained(read, left, right) == allele.gained


def _settle(read: Read, ref: Bases) -> None:
    placed = np.flatnonzero(read.place >= 0)
    settle_ends(read.seq[placed[0] : placed[-1] + 1], read.place[placed[0] : placed[-1] + 1], ref)


def _revert_snv(read: Read, allele: OwnAllele, ref: Bases, short: bool) -> bool:
    found, edge = np.flatnonzero(read.place == allele.pos), None
    if len(found):
        at = int(found[0])
    else:
        first, last = np.flatnonzero(read.place >= 0)[[0, -1]].tolist()
        if not short or read.place[first] < allele.pos < read.place[last]:
            return False
        edge = first if allele.pos < read.place[first] else last
        at = edge + allele.pos - int(read.place[edge])
    if not 0 <= at < len(read.seq) or read.seq[at] != ord(allele.alt):
        return False
    read.seq[at] = ord(allele.ref)
    if edge is not None and abs(at - edge) <= _CLIPPED_FOR:
        clip = np.arange(edge) if at < edge else np.arange(edge + 1, len(read.seq))
        read.place[clip] = read.place[edge] + clip - edge
        _settle(read, ref)
    return True


def _on_haplotype(allele: OwnAllele, ref: Bases, places: np.ndarray) -> Bases:
    """The bases at places of the reference as it is with the allele."""
    bases = ref.take(np.where(places > allele.pos, places - allele.gained, places), mode="clip")
    inserted = (places > allele.pos) & (places <= allele.pos + allele.gained)
    bases[inserted] = np.frombuffer(allele.alt.encode(), np.uint8)[places[inserted] - allele.pos]
    return bases


def _shifted(read: Read, allele: OwnAllele) -> Places:
    """Places on the allele's haplotype, right for the bases outside its repeat."""
    return np.where(read.place > allele.pos, read.place + allele.gained, read.place).astype(np.int32)


def _across(read: Read, allele: OwnAllele, ref: Bases, left: int, right: int) -> Places:
    """A spanning read's places on the allele's haplotype, with one gap for its stutter where that fits best."""
    place, seq = _shifted(read, allele), read.seq[left + 1 : right]
    extra = max(_gained(read, left, right) - allele.gained, 0)
    steps = np.arange(len(seq) - extra)
    from_left, from_right = place[left] + 1 + steps, place[right] - len(steps) + steps
    wrong_before = np.r_[0, np.cumsum(seq[: len(steps)] != _on_haplotype(allele, ref, from_left))]
    wrong_after = np.r_[np.cumsum((seq[extra:] != _on_haplotype(allele, ref, from_right))[::-1])[::-1], 0]
    # The last of equal places, so that the gap stays clear of the allele at the repeat's start.
    gap = len(steps) - int((wrong_before + wrong_after)[::-1].argmin())
    place[left + 1 : right] = np.r_[from_left[:gap], np.full(extra, UNPLACED), from_right[gap:]]
    return place


def _from_one_side(read: Read, allele: OwnAllele, ref: Bases, anchor: int, step: int) -> Places | None:
    """The places on the allele's haplotype of a read whose end shows it as a clip or as mismatches."""
    end = np.arange(anchor + 1, len(read.seq)) if step > 0 else np.arange(anchor)[::-1]
    far = allele.end if step > 0 else allele.pos
    near = end[: abs(far - int(read.place[anchor])) + max(allele.gained, 0) + _COMPARED]
    place = _shifted(read, allele)
    place[end] = place[anchor] + end - anchor
    wrong = (read.seq[near] != _on_haplotype(allele, ref, place[near])).sum()
    wrong_without = (read.seq[near] != ref.take(read.place[anchor] + near - anchor, mode="clip")).sum()
    return place if wrong < wrong_without and wrong <= 0.15 * len(near) else None


def _carried(read: Read, allele: OwnAllele, ref: Bases, short: bool, on_tie: bool) -> Places | None:
    """A read's places on the haplotype of an indel, if it is nearer to that than to the reference."""
    left, right = _anchors(read, allele)
    if left is not None and right is not None:
        gained = _gained(read, left, right)
        if abs(gained - allele.gained) < abs(gained) + on_tie:
            return _across(read, allele, ref, left, right)
    if not short:
        return None
    first, last = read.place[read.place >= 0][[0, -1]].tolist()
    reach = _COMPARED + abs(allele.gained)
    for anchor, step, ends_near in ((left, 1, last < allele.end + reach), (right, -1, first > allele.pos - reach)):
        if anchor is not None and ends_near and (place := _from_one_side(read, allele, ref, anchor, step)) is not None:
            return place
    return None


def _undo(read: Read, allele: OwnAllele, ref: Bases, place: Places) -> None:
    """Take an indel out of a read that has `place` on its haplotype."""
    kept = (place <= allele.pos) | (place > allele.pos + allele.gained)
    seq, qual, place = read.seq[kept], read.qual[kept], place[kept]
    after = place > allele.pos
    place = np.where(after, place - allele.gained, place).astype(np.int32)
    if allele.gained < 0 and after.any() and (place[: after.argmax()] >= 0).any():
        at, back = int(after.argmax()), allele.pos + 1 + np.arange(-allele.gained)
        # New bases borrow the qualities of their neighbours on the longer side.
        borrowed = np.resize(qual[at:] if 2 * at < len(qual) else qual[:at][::-1], len(back))
        seq, qual, place = np.insert(seq, at, ref[back]), np.insert(qual, at, borrowed), np.insert(place, at, back)
    read.seq, read.qual, read.place = seq, qual, place


def _restore_length(read: Read, ref: Bases, length: int) -> None:
    """A short read has as many cycles as before: its 3' end is cut, or goes on along the reference."""
    step = -1 if read.backward else 1
    seq, qual, place = read.seq[::step][:length], read.qual[::step][:length], read.place[::step][:length]
    if (missing := length - len(seq)) > 0:
        onward = place[-1] + step * np.arange(1, missing + 1)
        bases = ref.take(onward, mode="clip")
        placed = np.logical_and.accumulate((bases != N) & (place[-1] >= 0))
        seq = np.r_[seq, np.where(placed, bases, np.resize(seq[::-1], missing))]
        qual = np.r_[qual, np.resize(qual[::-1], missing)]
        place = np.r_[place, np.where(placed, onward, UNPLACED)].astype(np.int32)
    if (place >= 0).any():
        read.seq, read.qual, read.place = seq[::step].copy(), qual[::step].copy(), place[::step].copy()


def revert(read: Read, allele: OwnAllele, ref: Bases, short: bool, on_tie: bool) -> bool:
    """Give a read the reference in place of the allele, and say whether it had that.

    `on_tie` decides for a read whose repeat is halfway between the two lengths.
    """
    if not allele.gained:
        return _revert_snv(read, allele, ref, short)
    place, length = _carried(read, allele, ref, short, on_tie), len(read.seq)
    if place is None:
        return False
    _undo(read, allele, ref, place)
    if short:
        _restore_length(read, ref, length)
        _settle(read, ref)
    return True
