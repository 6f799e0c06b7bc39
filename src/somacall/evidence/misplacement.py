"""Features that tell reads of another place from a real allele's: what else they share, and copies of the sequence."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.clusters import left_out
from somacall.evidence.fragments import ALT, REF, Observations
from somacall.evidence.loci import Loci
from somacall.evidence.pile import LOW_MQ_DEPTH, Pile, by_position, depth_at, fragments_of
from somacall.formats.memory import word_at
from somacall.kernels import inline, kernel

_SAMPLED_READS, _LINKED_REACH = 4, 400
_LONG_GAP = 8
_MINOR_REACH, _MINOR_QUALITY = 100, 20
_MINOR_FROM, _MINOR_TO = 0.04, 0.3
_REMEMBERED = 256
_SHORTEST_PERIOD, _LONGEST_PERIOD, _COPY_FLANK = 7, 300, 16


@inline
def _exclusive(
    pile: Pile, locus: np.void, rows: NDArray[np.void], fragments: NDArray[np.int32], marks: NDArray[np.int32],
    mark: int, alts: int,
) -> float:  # fmt: skip
    """`marks` has `mark` plus the allele for each fragment of the locus."""
    reads, events, sampled, found = pile.reads, pile.events, 0, 0
    for row in rows:
        if sampled == _SAMPLED_READS:
            break
        if row["allele"] != ALT:
            continue
        read, sampled = reads[row["read"]], sampled + 1
        for step in (1, -1):
            index = row["event"] + step
            while read["first_event"] <= index < read["last_event"]:
                event, index = events[index], index + step
                if abs(event["pos"] - locus["pos"]) > _LINKED_REACH:
                    break
                if event["kind"] != ev.SNV or left_out(event, locus):
                    continue
                ours = theirs = 0
                for place in range(pile.starts[event["pos"]], pile.starts[event["pos"] + 1]):
                    other = events[pile.order[place]]
                    if other["change"] == event["change"] and ev.supports(other):
                        shown = marks[fragments[other["read"]]] - mark
                        ours, theirs = ours + (shown == ALT), theirs + (shown == REF)
                        if 8 * theirs > 2 * alts:  # too many, even if both mates of every fragment showed it
                            break
                found += ours >= 2 and 8 * theirs <= ours
    return found / max(sampled, 1)


@inline
def _has_minor_allele(pile: Pile, pos: int, locus: np.void) -> bool:
    good, depth = 0, depth_at(pile.coverage, pos)
    if pile.starts[pos + 1] - pile.starts[pos] < _MINOR_FROM * depth:
        return False
    for place in range(pile.starts[pos], pile.starts[pos + 1]):
        event = pile.events[pile.order[place]]
        if event["kind"] == ev.SNV and ev.supports(event) and not left_out(event, locus):
            good += pile.buffer[pile.reads[event["read"]]["qualities"] + event["query"]] >= _MINOR_QUALITY
    return max(3, _MINOR_FROM * depth) <= good <= _MINOR_TO * depth


@inline
def _minor_alleles(pile: Pile, locus: np.void, known: NDArray[np.int32]) -> int:
    """`known` keeps the last positions' answers, each with its position, for loci in and outside a cluster."""
    found, kind = 0, int(locus["in_cluster"])
    for pos in range(locus["pos"] - _MINOR_REACH, locus["pos"] + _MINOR_REACH + 1):
        if pile.starts[pos + 1] - pile.starts[pos] >= 3 and pos != locus["pos"]:
            if known[pos % _REMEMBERED, kind] >> 1 != pos:
                known[pos % _REMEMBERED, kind] = 2 * pos + _has_minor_allele(pile, pos, locus)
            found += known[pos % _REMEMBERED, kind] & 1
    return found


@inline
def _copies(reference: NDArray[np.uint8], pool: NDArray[np.uint8], locus: np.void) -> tuple[float, float]:
    """The best identity of the flanks to a copy nearby; and the same among copies that have the allele's base."""
    pos, best, with_allele = locus["pos"], 0, 0
    left, right = word_at(reference, pos - 8), word_at(reference, pos + 1)
    for at in range(pos - _LONGEST_PERIOD, pos + _LONGEST_PERIOD + 1):
        if (word_at(reference, at - 8) == left or word_at(reference, at + 1) == right) and (
            abs(at - pos) >= _SHORTEST_PERIOD
        ):
            same = 0
            for step in range(1, _COPY_FLANK + 1):
                same += (reference[at - step] == reference[pos - step]) + (
                    reference[at + step] == reference[pos + step]
                )
            best = max(best, same)
            if ev.is_substitution(locus) and reference[at] == pool[locus["bases"]]:
                with_allele = max(with_allele, same)
    return best / (2 * _COPY_FLANK), with_allele / (2 * _COPY_FLANK)


@kernel
def _long_gaps(events: NDArray[np.void]) -> NDArray[np.int32]:
    """The long indels and clips."""
    found, count = np.empty(len(events), np.int32), 0
    for index, event in enumerate(events):
        if max(event["removed"], event["added"]) >= _LONG_GAP and event["kind"] in (ev.INDEL, ev.CLIP):
            found[count], count = index, count + 1
    return found[:count]


@kernel
def _describe(pile: Pile, loci: Loci, seen: Observations, gaps: NDArray[np.int32], features: NDArray[np.void]) -> None:
    marks, gapped = np.full(len(pile.reads), -1, np.int32), np.full(len(pile.reads), -1, np.int32)
    first_gap, fragments, known = 0, fragments_of(pile.reads), np.zeros((_REMEMBERED, 2), np.int32)
    for number, locus in enumerate(loci.table):
        out, rows, pos = features[number], seen.rows[seen.first[number] : seen.last[number]], locus["pos"]
        # A tandem repeat's other length, or a paralog's end, is aligned in many ways, and each leaves false alleles.
        while first_gap < len(gaps) and pile.events[gaps[first_gap]]["pos"] < pos - _LINKED_REACH:
            first_gap += 1
        for index in gaps[first_gap:]:
            gap = pile.events[index]
            if gap["pos"] > pos + _LINKED_REACH:
                break
            if gap["pos"] != pos or gap["change"] != locus["change"]:
                gapped[gap["read"]] = number
        farthest = alts = refs = alts_gapped = refs_gapped = 0
        for row in rows:
            marks[fragments[row["read"]]] = 4 * number + row["allele"]
            if row["allele"] == REF:
                refs, refs_gapped = refs + 1, refs_gapped + (gapped[row["read"]] == number)
            elif row["allele"] == ALT:
                alts, alts_gapped = alts + 1, alts_gapped + (gapped[row["read"]] == number)
                read = pile.reads[row["read"]]
                after = read["length"] - row["query"] if ev.is_long(locus) else read["hi"] - pos - locus["tract"]
                farthest = max(farthest, min(row["query"] if ev.is_long(locus) else pos - read["lo"], after, 40))
        out["farthest"] = farthest
        out["alt_gapped"], out["ref_gapped"] = alts_gapped / max(alts, 1), refs_gapped / max(refs, 1)
        out["exclusive"] = _exclusive(pile, locus, rows, fragments, marks, 4 * number, alts)
        out["minor_alleles"] = _minor_alleles(pile, locus, known)
        out["copy_identity"], out["allele_in_copy"] = _copies(pile.reference, loci.pool, locus)
        ambiguous = placed = 0
        for near in range(pos - 300, pos + 301, 100):
            ambiguous, placed = ambiguous + pile.coverage[near, LOW_MQ_DEPTH], placed + depth_at(pile.coverage, near)
        out["low_mq_nearby"] = ambiguous / max(ambiguous + placed, 1)


def describe_misplacement(pile: Pile, loci: Loci, seen: Observations, features: NDArray[np.void]) -> None:
    _describe(pile, loci, seen, by_position(pile, _long_gaps(pile.events)), features)
