"""A variant as a change along a transcript's strand, and its HGVS c. name."""

from typing import NamedTuple

from somacall.annotation.transcripts import Transcript, reverse_complement, shared_start


class Replacement(NamedTuple):
    """The bases from one place to another, replaced."""

    start: int
    end: int
    deleted: str
    inserted: str

    def moved(self, steps: int) -> "Replacement":
        """The same insertion or deletion, that far along its repeat."""
        deleted, inserted = (_rotated(bases, steps) for bases in (self.deleted, self.inserted))
        return Replacement(self.start + steps, self.end + steps, deleted, inserted)


def _rotated(bases: str, steps: int) -> str:
    return bases[steps % len(bases) :] + bases[: steps % len(bases)] if bases else bases


def trimmed(pos: int, ref: str, alt: str) -> Replacement:
    """A VCF's allele without the bases that it leaves alone, on the forward strand."""
    if len(ref) > 1 or len(alt) > 1:
        after = shared_start(ref[::-1], alt[::-1])
        ref, alt = ref[: len(ref) - after], alt[: len(alt) - after]
        before = shared_start(ref, alt)
        pos, ref, alt = pos + before, ref[before:], alt[before:]
    return Replacement(pos, pos + len(ref), ref, alt)


def _repeats_for(transcript: Transcript, place: int, unit: str, direction: int) -> int:
    """For how many bases the unit goes on repeating from a place, downstream (1) or upstream (-1)."""
    size = 32
    while True:
        bases = transcript.bases(*sorted((place, place + direction * size)))[::direction]
        matched = shared_start(bases, unit[::direction] * (size // len(unit) + 1))
        if matched < size or "N" in unit:
            return matched
        size *= 8


def along(transcript: Transcript, change: Replacement) -> tuple[Replacement, int]:
    """The change on the transcript's strand and as far 3' as it can lie, and how many bases 5' it could move."""
    if transcript.reverse:
        change = Replacement(*transcript.flip(*change[:2]), *map(reverse_complement, change[2:]))
    if change.deleted and change.inserted:
        return change, 0
    unit = change.deleted or change.inserted
    downstream = _repeats_for(transcript, change.end, unit, 1)
    return change.moved(downstream), downstream + _repeats_for(transcript, change.start, unit, -1)


def _position(transcript: Transcript, place: int) -> str:
    exon, beyond = transcript.exon_before(place), 0
    last = transcript.exons[exon][1] - 1
    if last < place < transcript.end:  # an intron's bases count from the nearer exon
        following = transcript.exons[exon + 1][0]
        nearer = last if place - last <= following - place else following
        place, beyond = nearer, place - nearer
    offset = transcript.offset(place) + min(place - transcript.start, 0) + max(place - transcript.end, 0)
    if offset >= transcript.coding_end:
        number = f"*{offset - transcript.coding_end + 1}"
    else:
        number = str(offset - transcript.coding_start + (offset >= transcript.coding_start))
    return f"{number}{beyond:+}" if beyond else number


def hgvs_coding(transcript: Transcript, change: Replacement) -> str:
    """Of a change from `along`. A transcript without a protein gives an n. name."""
    start, end, deleted, inserted = change
    if len(deleted) == len(inserted) == 1:
        edit = f"{deleted}>{inserted}"
    elif deleted:
        edit = f"delins{inserted}" if inserted else "del"
    elif transcript.bases(start - len(inserted), start) == inserted:
        start, edit = start - len(inserted), "dup"
    else:
        start, end, edit = start - 1, end + 1, f"ins{inserted}"
    positions = "_".join(_position(transcript, place) for place in dict.fromkeys((start, end - 1)))
    return f"{'c' if transcript.is_coding else 'n'}.{positions}{edit}"
