"""Which changes of a haplotype are one allele: those close together, on the same molecules and of the same origin."""

from collections.abc import Callable, Mapping
from enum import Enum
from itertools import combinations

from somacall.evidence.rebuilding.changes import Change, Haplotype, slide

SNV_REACH, INDEL_REACH = 1, 15  # unchanged bases between two SNVs, and between an indel and any change
MOST_SLIDE = 30  # an indel in a repeat counts as lying anywhere in it, up to this far from its leftmost place
NESTED_SHARE = 0.15  # of a somatic change's reads, for a subclone's further SNV to make a new allele with it
_FEWEST_NESTED = 5
_SHARED = 0.75  # of the commoner change's reads
_REPLACEMENT = 4  # so many SNVs in a row are no run of point mutations, and reach as far as an indel


class Origin(Enum):
    GERMLINE = "germline"
    LISTED = "listed"  # in the population, with no normal to say more
    SOMATIC = "somatic"
    UNKNOWN = "unknown"


INHERITED = (Origin.GERMLINE, Origin.LISTED)


def near_pairs(reference: bytes, haplotype: Haplotype) -> list[tuple[int, int]]:
    """The pairs of changes, by number, that are close enough to be one allele."""
    runs = [0] * len(haplotype)
    for number in range(1, len(haplotype)):
        runs[number] = runs[number - 1] + (haplotype[number].pos - haplotype[number - 1].end > SNV_REACH)
    wide = [not change.is_snv or runs.count(run) >= _REPLACEMENT for change, run in zip(haplotype, runs, strict=True)]
    ends = [change.end + min(slide(reference, change), MOST_SLIDE) for change in haplotype]
    return [
        (one, other)
        for one, other in combinations(range(len(haplotype)), 2)
        if haplotype[other].pos - ends[one] <= (INDEL_REACH if wide[one] or wide[other] else SNV_REACH)
    ]


def join(
    reference: bytes, haplotype: Haplotype, support: Mapping[Haplotype, int], origin_of: Callable[[Change], Origin]
) -> list[Haplotype]:
    """The haplotype's changes, grouped into alleles. `support` has the tumor's reads for every haplotype."""
    held: dict[Change, set[int]] = {change: set() for change in haplotype}
    counts = [count for count in support.values() if count]
    for number, supported in enumerate(filter(support.get, support)):
        for change in held.keys() & supported:
            held[change].add(number)
    holders = [held[change] for change in haplotype]
    reads = [sum(counts[other] for other in own) for own in holders]
    origins = [origin_of(change) for change in haplotype]
    # Among the many pieces of a replacement, one may be listed by chance. An inherited one occurs elsewhere too.
    for number, count in enumerate(reads if len(haplotype) >= _REPLACEMENT else ()):
        if origins[number] is Origin.LISTED and count == min(reads) and origins.count(Origin.LISTED) * 2 < len(origins):
            origins[number] = Origin.UNKNOWN
    inherited = [origin in INHERITED for origin in origins]

    def belong(one: int, other: int) -> bool:
        rarer, commoner = sorted((one, other), key=reads.__getitem__)
        together = sum(counts[both] for both in holders[one] & holders[other])
        nested = (
            origins[commoner] is Origin.SOMATIC
            and haplotype[rarer].is_snv
            and together >= max(_FEWEST_NESTED, NESTED_SHARE * reads[commoner])
        )
        return inherited[one] == inherited[other] and (together >= _SHARED * reads[commoner] or nested)

    group = list(range(len(haplotype)))
    for one, other in near_pairs(reference, haplotype):
        if group[one] != group[other] and belong(one, other):
            joined = {group[between] for between in range(one + 1, other + 1) if belong(one, between)}
            group = [group[one] if number in joined else number for number in group]
    return [tuple(c for c, number in zip(haplotype, group, strict=True) if number == own) for own in sorted(set(group))]
