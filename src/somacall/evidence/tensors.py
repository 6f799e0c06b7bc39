"""Pileup tensors: a column per reference position around an allele."""

import math

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.clusters import left_out
from somacall.evidence.encoding import FLANK, PILEUP_CHANNELS, PILEUP_WIDTH
from somacall.evidence.fragments import ALT, REF, Observations
from somacall.evidence.layout import RANK
from somacall.evidence.loci import Loci, counted_at
from somacall.evidence.pile import BACKWARD, DELETED, FORWARD, LOW_MQ_DEPTH, Pile, depth_at
from somacall.formats.records import REVERSE
from somacall.kernels import inline, kernel

CHANNELS = (
    "depth+", "depth-", "A+", "C+", "G+", "T+", "A-", "C-", "G-", "T-", "ins+", "ins-", "del+", "del-",
    "deleted", "poor mismatch", "low MQ", "clip", "mismatch with allele", "ins with allele", "del with allele",
    "allele reads", "allele quality", "other quality",
    "ref A", "ref C", "ref G", "ref T", "alt A", "alt C", "alt G", "alt T",
)  # fmt: skip
_BASES, _INSERTION, _DELETION, _DELETED, _POOR, _LOW_MQ, _CLIP, _LINKED = 2, 10, 12, 14, 15, 16, 17, 18
_ALT_READS, _ALT_QUALITY, _REF_QUALITY, _REF_BASE, _ALT_BASE = 21, 22, 23, 24, 28
_SAMPLED = 12  # reads of each allele whose qualities are averaged
_TOP_QUALITY = 50


@inline
def _share(part: float, whole: float) -> int:
    """On a square-root scale, which keeps 1% apart from 2% in a byte."""
    return int(255 * math.sqrt(min(part / max(whole, 1), 1.0)) + 0.5) if part > 0 else 0


@inline
def _tally_events(
    pile: Pile, locus: np.void, pos: int, carries: NDArray[np.int32], number: int, column: NDArray[np.float32]
) -> None:
    for slot in range(pile.starts[pos], pile.starts[pos + 1]):
        event = pile.events[pile.order[slot]]
        read = pile.reads[event["read"]]
        column[_CLIP] += event["kind"] == ev.CLIP
        if not ev.supports(event) or left_out(event, locus):
            continue
        strand, kind = (
            read["flag"] & REVERSE != 0,
            0 if event["kind"] == ev.SNV else 1 + (event["removed"] > event["added"]),
        )
        if kind == 0:
            column[_BASES + 4 * strand + RANK[pile.pool[event["bases"]]]] += 1
            column[_POOR] += pile.buffer[read["qualities"] + event["query"]] < 15
        else:
            column[(_INSERTION if kind == 1 else _DELETION) + strand] += 1
        column[_LINKED + kind] += carries[read["fragment"]] == number


@kernel
def pileups(pile: Pile, loci: Loci, seen: Observations, counts: NDArray[np.void]) -> NDArray[np.uint8]:
    tensors = np.zeros((len(loci.table), PILEUP_WIDTH, PILEUP_CHANNELS), np.uint8)
    sums, carries = (np.empty((PILEUP_WIDTH, PILEUP_CHANNELS), np.float32), np.full(len(pile.reads), -1, np.int32))
    covered, met, taken = (np.empty((2, PILEUP_WIDTH), np.float32), np.empty(2, np.int64), np.empty(2, np.int64))
    for number, locus in enumerate(loci.table):
        sums[:], covered[:], met[:], taken[:] = 0, 0, 0, 0
        alts = counts[number]["alt_count"]
        for place in range(seen.first[number], seen.last[number]):
            row = seen.rows[place]
            read, allele = pile.reads[row["read"]], row["allele"]
            if allele == ALT:
                carries[read["fragment"]] = number
            if allele > ALT:
                continue
            met[allele] += 1
            if met[allele] * _SAMPLED <= taken[allele] * (alts if allele == ALT else counts[number]["ref_count"]):
                continue
            taken[allele] += 1
            for query in range(max(row["query"] - FLANK, 0), min(row["query"] + FLANK + 1, read["length"])):
                column = query - row["query"] + FLANK
                sums[column, _REF_QUALITY - allele] += min(pile.buffer[read["qualities"] + query], _TOP_QUALITY)
                covered[allele, column] += 1

        centre = max(depth_at(pile.coverage, counted_at(locus)), 1)
        for column in range(PILEUP_WIDTH):
            pos, out, total = locus["pos"] - FLANK + column, tensors[number, column], sums[column]
            _tally_events(pile, locus, pos, carries, number, total)
            depth, ambiguous = depth_at(pile.coverage, pos), pile.coverage[pos, LOW_MQ_DEPTH]
            for strand in (FORWARD, BACKWARD):
                reads = pile.coverage[pos, strand]
                out[strand] = min(170 * reads // centre, 255)
                for channel in range(_BASES + 4 * strand, _BASES + 4 * strand + 4):
                    out[channel] = _share(total[channel], reads)
                out[_INSERTION + strand] = _share(total[_INSERTION + strand], reads)
                out[_DELETION + strand] = _share(total[_DELETION + strand], reads)
            out[_DELETED], out[_LOW_MQ] = (
                _share(pile.coverage[pos, DELETED], depth),
                _share(ambiguous, ambiguous + depth),
            )
            out[_POOR], out[_CLIP] = _share(total[_POOR], depth), _share(total[_CLIP], depth)
            for channel in range(_LINKED, _LINKED + 3):
                out[channel] = _share(total[channel], alts)
            out[_ALT_READS] = 255 * covered[ALT, column] / max(taken[ALT], 1)
            out[_ALT_QUALITY] = 5 * total[_ALT_QUALITY] / max(covered[ALT, column], 1)
            out[_REF_QUALITY] = 5 * total[_REF_QUALITY] / max(covered[REF, column], 1)
            ref, alt = RANK[pile.reference[pos]], RANK[ev.altered_base(locus, loci.pool, pile.reference, pos)]
            if ref < 4:
                out[_REF_BASE + ref] = 255
            if alt < 4:
                out[_ALT_BASE + alt] = 255
    return tensors
