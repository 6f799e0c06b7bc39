"""Observations: what each fragment shows at each locus, at full depth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.chimeras import clip_beside, folds_back
from somacall.evidence.loci import Loci, counted_at
from somacall.evidence.pile import OVERHANG, Pile, by_position, depth_at, fragments_of, spans
from somacall.formats.records import DELETE, ON_READ, ON_REFERENCE, REVERSE, SKIP, mix, operation_at
from somacall.kernels import inline, kernel

REF, ALT, OTHER, DISPUTED = range(4)
OBSERVATION = np.dtype(
    [
        ("read", "i4"), ("query", "i4"), ("event", "i4"), ("allele", "u1"), ("quality", "u1"),
        ("flank", "u1"),  # the lowest quality nearby
        ("haplotype", "u1"),  # 1 or 2; 0 for none; FOREIGN for a read that fits neither
    ],
    align=True,
)  # fmt: skip
FOREIGN = 3
_ESTABLISHED = 5  # unclipped reads that show an allele to be real: its clipped ones then lie at a true breakpoint
_SHARED_CLIP = 4  # a clip is the allele's own if its reads have it over this many times as often as the reference's
COUNT_NAMES = (
    "depth", "ref_count", "alt_count", "ref_reverse", "alt_reverse", "spanning", "hap_alt", "hap_depth",
    "other_hap_alt", "other_hap_depth", "foreign", "foreign_alt", "outer_clips",
)  # fmt: skip
COUNTS = np.dtype([(name, "i4") for name in COUNT_NAMES])


class Observations(NamedTuple):
    """Those of locus i are rows[first[i] : last[i]], in the order of the reads."""

    rows: NDArray[np.void]
    first: NDArray[np.int64]
    last: NDArray[np.int64]

    def take(self, loci: NDArray[np.generic]) -> "Observations":
        return Observations(self.rows, self.first[loci], self.last[loci])  # type: ignore[index]


@kernel
def room_for(pile: Pile, table: NDArray[np.void]) -> NDArray[np.int64]:
    """An upper bound on each locus's observations."""
    room = np.empty(len(table), np.int64)
    for index, locus in enumerate(table):
        pos = locus["pos"]
        room[index] = depth_at(pile.coverage, pos)
        if not ev.is_snv(locus):
            room[index] = max(room[index], depth_at(pile.coverage, pos - 1)) + pile.starts[pos + 1] - pile.starts[pos]
    return room


@inline
def _look(row: np.void, read: np.void, buffer: NDArray[np.uint8], locus: np.void, query: int) -> None:
    query = min(max(query, 0), read["length"] - 1)
    at = read["qualities"]
    quality = buffer[np.uint64(at + query)]
    if not ev.is_substitution(locus):
        quality = min(quality, buffer[np.uint64(at + max(query - 1, 0))])
    flank = quality
    for near in range(at + max(query - 3, 0), at + min(query + min(locus["tract"], 16) + 3, read["length"])):
        flank = min(flank, buffer[np.uint64(near)])
    row["query"], row["quality"], row["flank"], row["haplotype"] = query, quality, flank, 0


@kernel
def _cover(pile: Pile, table: NDArray[np.void], seen: Observations, ends: NDArray[np.int64]) -> None:
    """Walk each read's CIGAR past its loci, and note it at each as showing the reference."""
    buffer, rows, last, ahead = pile.buffer, seen.rows, seen.last, 0
    for index, read in enumerate(pile.reads):
        while ahead < len(table) and table[ahead]["pos"] < read["lo"]:
            ahead += 1
        step = kind = size = query = 0
        pos = read["lo"] + 0
        for number in range(ahead, len(table) if read["length"] else 0):
            locus = table[number]
            if locus["pos"] > read["hi"]:
                break
            if not read["counted_from"] <= counted_at(locus) < read["hi"]:
                continue
            target = min(locus["pos"], read["hi"] - 1)
            while pos + size * (ON_REFERENCE >> kind & 1) <= target:
                pos, query = pos + size * (ON_REFERENCE >> kind & 1), query + size * (ON_READ >> kind & 1)
                kind, size = operation_at(buffer, read["cigar"] + 4 * step)
                step += 1
            if kind != SKIP and last[number] < ends[number]:
                row = rows[last[number]]
                last[number] += 1
                row["read"], row["event"], row["allele"] = index, -1, OTHER if kind == DELETE else REF
                _look(row, read, buffer, locus, query if kind == DELETE else query + target - pos)


@kernel
def _assign(pile: Pile, table: NDArray[np.void], seen: Observations) -> None:
    """Let the events at each locus overrule that."""
    reads, events, order, starts, buffer, rows = (
        pile.reads,
        pile.events,
        pile.order,
        pile.starts,
        pile.buffer,
        seen.rows,
    )
    place_of, fragments = np.full(len(reads), -1, np.int32), fragments_of(reads)
    for number, locus in enumerate(table):
        first, substitution = seen.first[number], ev.is_substitution(locus)
        for place in range(first, seen.last[number]):
            place_of[fragments[rows[place]["read"]]] = place
        for slot in range(starts[locus["pos"]], starts[locus["pos"] + 1]):
            event = events[order[slot]]
            if event["kind"] > ev.UNKNOWN or event["state"] in (ev.ECHO, ev.UNANCHORED):
                continue
            if ev.is_substitution(event) != substitution:
                continue
            read = reads[event["read"]]
            same = event["change"] == locus["change"] and event["kind"] != ev.UNKNOWN
            place = place_of[fragments[event["read"]]]
            if place < first:
                if not (same and (event["rebuilt"] or (ev.is_long(event) and not substitution))):
                    continue
                place = place_of[read["fragment"]] = seen.last[number]  # it shows the allele from beside it
                seen.last[number] += 1
                rows[place]["allele"] = REF
            row = rows[place]
            if same and row["allele"] != ALT:
                row["allele"] = DISPUTED if event["state"] == ev.DISPUTED else ALT
                row["read"], row["event"] = event["read"], order[slot]
                _look(row, read, buffer, locus, event["query"])
            elif row["allele"] in (REF, OTHER):
                row["allele"], row["event"] = OTHER, order[slot]


@kernel
def _whole_alleles(events: NDArray[np.void]) -> NDArray[np.int32]:
    """The rebuilt events that change or remove reference bases."""
    found, count = np.empty(len(events), np.int32), 0
    for index, event in enumerate(events):
        if event["rebuilt"] and event["removed"] and ev.supports(event):
            found[count], count = index, count + 1
    return found[:count]


@kernel
def _inside_whole_alleles(pile: Pile, table: NDArray[np.void], seen: Observations, whole: NDArray[np.int32]) -> None:
    """A read does not show the reference at a base that a whole allele of its own changes."""
    reads, events, pool, reference, rows = pile.reads, pile.events, pile.pool, pile.reference, seen.rows
    changed_at, first = np.full(len(reads), -1, np.int32), 0
    for number, locus in enumerate(table):
        pos, any_changed = locus["pos"], False
        while first < len(whole) and events[whole[first]]["pos"] + events[whole[first]]["removed"] <= pos:
            first += 1
        for slot in range(first, len(whole)):
            event = events[whole[slot]]
            if event["pos"] > pos:
                break
            if pos < event["pos"] + event["removed"] and not (
                ev.is_substitution(event) and ev.altered_base(event, pool, reference, pos) == reference[pos]
            ):
                changed_at[reads[event["read"]]["fragment"]], any_changed = number, True
        for place in range(seen.first[number], seen.last[number] if any_changed else 0):
            if rows[place]["allele"] == REF and changed_at[reads[rows[place]["read"]]["fragment"]] == number:
                rows[place]["allele"] = OTHER


@kernel
def _dispute_false_ends(pile: Pile, table: NDArray[np.void], seen: Observations) -> None:
    """Fold-back and chimeric ends give no support. A clip that reference reads share is a primer or an adapter."""
    reads, events, buffer, reference, rows = pile.reads, pile.events, pile.buffer, pile.reference, seen.rows
    for number, locus in enumerate(table):
        alts = clipped_alts = refs = clipped_refs = 0
        for place in range(seen.first[number], seen.last[number]):
            row = rows[place]
            if row["allele"] != ALT:
                continue
            read, event = reads[row["read"]], events[row["event"]]
            if folds_back(buffer, reference, read, event):
                row["allele"] = DISPUTED
            else:
                alts += 1
                clipped_alts += not event["rebuilt"] and clip_beside(events, read, locus, True)
        if not clipped_alts or alts - clipped_alts >= max(clipped_alts, _ESTABLISHED):
            continue
        for place in range(seen.first[number], seen.last[number]):
            if rows[place]["allele"] == REF:
                read = reads[rows[place]["read"]]
                refs += 1
                clipped_refs += clip_beside(events, read, locus, False) or (
                    read["mate"] >= 0 and clip_beside(events, reads[read["mate"]], locus, False)
                )
        if clipped_alts * refs > _SHARED_CLIP * clipped_refs * alts:
            for place in range(seen.first[number], seen.last[number]):
                row = rows[place]
                as_aligned = row["allele"] == ALT and not events[row["event"]]["rebuilt"]
                if as_aligned and clip_beside(events, reads[row["read"]], locus, True):
                    row["allele"] = DISPUTED


def observe(pile: Pile, loci: Loci) -> Observations:
    room = room_for(pile, loci.table)
    ends = np.cumsum(room)
    seen = Observations(np.empty(room.sum(), OBSERVATION), ends - room, ends - room)
    _cover(pile, loci.table, seen, ends)
    _assign(pile, loci.table, seen)
    _inside_whole_alleles(pile, loci.table, seen, by_position(pile, _whole_alleles(pile.events)))
    _dispute_false_ends(pile, loci.table, seen)
    return seen


@kernel
def count_bases(pile: Pile, seen: Observations) -> NDArray[np.int32]:
    """Per SNV: fragments with the reference base, with the allele, and with a third base."""
    counts = np.zeros((len(seen.first), 3), np.int32)
    for number in range(len(counts)):
        for row in seen.rows[seen.first[number] : seen.last[number]]:
            third = row["allele"] == OTHER and row["event"] >= 0 and ev.supports(pile.events[row["event"]])
            if row["allele"] <= ALT or third:
                counts[number, row["allele"]] += 1
    return counts


@kernel
def count(pile: Pile, table: NDArray[np.void], seen: Observations) -> NDArray[np.void]:
    """Fragment counts. `spanning` leaves out those too short to have shown an indel."""
    counts, reads, rows = np.zeros(len(table), COUNTS), pile.reads, seen.rows
    tally = np.empty((4, 4), np.int32)  # haplotype by allele
    for number, locus in enumerate(table):
        total, in_copy, crossed = counts[number], 0, locus["tract"] + 0
        overhang = 0 if ev.is_substitution(locus) else OVERHANG
        if ev.is_long(locus):  # its junction is enough
            crossed = max(crossed - max(locus["removed"], locus["added"]), 0) if crossed >= locus["added"] else 0
        tally[:] = 0
        for place in range(seen.first[number], seen.last[number]):
            row = rows[place]
            read = reads[row["read"]]
            reverse = read["flag"] & REVERSE != 0
            tally[row["haplotype"], row["allele"]] += 1
            if row["allele"] == ALT:
                total["alt_reverse"] += reverse
                total["spanning"] += 1
                total["outer_clips"] += pile.events[row["event"]]["outer_clip"]
                in_copy += pile.events[row["event"]]["in_copy"]
            else:
                total["ref_reverse"] += reverse and row["allele"] == REF
                total["spanning"] += spans(read, locus["pos"], crossed, overhang)
        one, two, foreign = _sum(tally[1]), _sum(tally[2]), _sum(tally[FOREIGN])
        own = 1 if (tally[1, ALT], -one) >= (tally[2, ALT], -two) else 2
        total["depth"] = seen.last[number] - seen.first[number]
        total["ref_count"], total["alt_count"] = _sum(tally[:, REF]), _sum(tally[:, ALT])
        # For each read that starts in a duplication and shows its junction, one ends there and passes for reference.
        passing = min(in_copy, total["ref_count"])
        total["ref_reverse"] -= total["ref_reverse"] * passing // max(total["ref_count"], 1)
        total["depth"], total["ref_count"] = total["depth"] - passing, total["ref_count"] - passing
        total["spanning"] = max(total["spanning"] - passing, total["alt_count"])
        total["hap_alt"], total["hap_depth"] = tally[own, ALT], one if own == 1 else two
        total["other_hap_alt"], total["other_hap_depth"] = tally[3 - own, ALT], two if own == 1 else one
        total["foreign_alt"], total["foreign"] = tally[FOREIGN, ALT], foreign
    return counts


@inline
def _sum(four: NDArray[np.int32]) -> int:
    return four[0] + four[1] + four[2] + four[3]


@inline
def random_rank(read: np.void, salt: int) -> np.uint64:
    """A fragment's place in a random order that depends on nothing but its name, its start and `salt`."""
    return mix(read["name"] + np.uint64(salt) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(read["start"]))


@kernel
def carriers(pile: Pile, seen: Observations, most: int) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    """Hashes of the names of up to `most` fragments with each allele, and where each allele's hashes start."""
    edges, names = np.zeros(len(seen.first) + 1, np.int32), np.empty((seen.last - seen.first).sum(), np.uint32)
    for number in range(len(seen.first)):
        count = edges[number] + 0
        for row in seen.rows[seen.first[number] : seen.last[number]]:
            if row["allele"] == ALT and count - edges[number] < most:
                names[count], count = pile.reads[row["read"]]["name"] >> np.uint64(32), count + 1
        edges[number + 1] = count
    return edges, names[: edges[-1]]


@kernel
def thin(pile: Pile, seen: Observations, salts: NDArray[np.int64], wanted: NDArray[np.int64]) -> None:
    """Drop fragments with the allele until `wanted` are left, and disputed ones at the same rate."""
    reads, rows = pile.reads, seen.rows
    for number in range(len(wanted)):
        first, last, salt = seen.first[number], seen.last[number], salts[number]
        limit = np.uint64(0)
        for _ in range(wanted[number]):
            lowest = ~np.uint64(0)
            for place in range(first, last):
                if rows[place]["allele"] == ALT and limit < random_rank(reads[rows[place]["read"]], salt) < lowest:
                    lowest = random_rank(reads[rows[place]["read"]], salt)
            limit = lowest
        kept = first
        for place in range(first, last):
            if rows[place]["allele"] in (REF, OTHER) or random_rank(reads[rows[place]["read"]], salt) <= limit:
                rows[kept] = rows[place]
                kept += 1
        seen.last[number] = kept
