"""Real clusters of SNVs, as kataegis and a lymphoma's hypermutation leave them.

Other differences on an allele's reads usually mean that the reads are poor or misplaced. Not so where many well
mapped reads share them at high quality. There the features, tensors and images of each allele leave the others out.
"""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.fragments import ALT, Observations
from somacall.evidence.loci import CandidateRule, suggest
from somacall.evidence.pile import LOW_MQ_DEPTH, Pile, depth_at
from somacall.kernels import inline, kernel

_SOLID = CandidateRule(1, 5, 0.02)
_MAPQ, _QUALITY, _LOW_MQ_SHARE = 50, 20, 0.1
_REACH = 300
_NEIGHBOURS = 1.5  # solid SNVs within reach, on an allele's average read


@kernel
def _mark(pile: Pile, snvs: NDArray[np.void]) -> None:
    for snv in snvs:
        here, count, mapq, quality = pile.order[pile.starts[snv["pos"]] : pile.starts[snv["pos"] + 1]], 0, 0, 0
        for index in here:
            event = pile.events[index]
            if event["change"] == snv["change"] and ev.supports(event):
                read = pile.reads[event["read"]]
                count, mapq = count + 1, mapq + min(read["mapq"], 60)
                quality += pile.buffer[read["qualities"] + event["query"]]
        unique = pile.coverage[snv["pos"], LOW_MQ_DEPTH] <= _LOW_MQ_SHARE * depth_at(pile.coverage, snv["pos"])
        for index in here[: len(here) * (unique and mapq >= _MAPQ * count and quality >= _QUALITY * count)]:
            pile.events[index]["solid"] |= pile.events[index]["change"] == snv["change"]


def mark_solid(pile: Pile, first: int, last: int) -> None:
    """Mark the events of substitutions that many well mapped reads show at high quality."""
    shown = suggest(pile, _SOLID, max(first - _REACH, 0), min(last + _REACH, len(pile.reference))).table
    _mark(pile, shown[shown["removed"] == shown["added"]])


@inline
def is_neighbour(event: np.void, locus: np.void) -> bool:
    return event["solid"] and 0 < abs(event["pos"] - locus["pos"]) <= _REACH


@inline
def left_out(event: np.void, locus: np.void) -> bool:
    return locus["in_cluster"] and is_neighbour(event, locus)


@kernel
def find_clustered(pile: Pile, table: NDArray[np.void], seen: Observations) -> None:
    """Set `in_cluster` for the alleles whose many, well mapped reads share other solid SNVs."""
    for number, locus in enumerate(table):
        count = mapq = neighbours = 0
        for row in seen.rows[seen.first[number] : seen.last[number]]:
            if row["allele"] == ALT:
                read = pile.reads[row["read"]]
                count, mapq = count + 1, mapq + min(read["mapq"], 60)
                for step in (1, -1):
                    index = row["event"] + step
                    while read["first_event"] <= index < read["last_event"]:
                        if abs(pile.events[index]["pos"] - locus["pos"]) > _REACH:
                            break
                        neighbours, index = neighbours + is_neighbour(pile.events[index], locus), index + step
        locus["in_cluster"] = count >= _SOLID.min_alt and mapq >= _MAPQ * count and neighbours >= _NEIGHBOURS * count
