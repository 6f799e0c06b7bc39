"""Where no call was possible, for want of the tumor's reads, the normal's or the reference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from somacall.formats.contigs import plain_name
from somacall.formats.intervals import NO_SPANS, Intervals
from somacall.formats.reference import Reference
from somacall.store.evidence import Evidence
from somacall.verdict.sites import THIN_NORMAL

_PROBES = 2000
_ALL_BUT_MISSING = 0.05  # of the tumor's depth
_LARGE = 0.1  # of the longest contig


def chromosomes(lengths: dict[str, int]) -> list[str]:
    """The numbered ones, X and Y; in a FASTA that has none so named, the large contigs."""
    named = [name for name in lengths if plain_name(name).isdigit() or plain_name(name) in ("X", "Y")]
    longest = max(lengths.values())
    return named or [name for name, length in lengths.items() if length >= _LARGE * longest]


def thin_normal(evidence: Evidence, bins: pd.DataFrame, callable_: Intervals) -> Intervals:
    """The callable bases that the normal does not cover. Evidence that has no such table gives whole bins."""
    if evidence.has("thin_normal") or not evidence.paired:
        return evidence.intervals("thin_normal")
    thin = bins[bins["normal_depth"] < np.minimum(THIN_NORMAL, _ALL_BUT_MISSING * bins["tumor_depth"])]
    return callable_.intersect(Intervals.of(thin["chrom"], thin["start"], thin["end"]))


def _sizes(intervals: Intervals, contigs: list[str]) -> list[int]:
    return [int(np.diff(intervals.spans.get(contig, NO_SPANS)).sum()) for contig in contigs]


def _known_bases(intervals: Intervals, reference: Reference, contigs: list[str]) -> list[int]:
    """How many are not N, by probes: reading a genome's gaps whole would take seconds."""
    known, step = [], max(intervals.size // _PROBES, 1)
    for contig, size in zip(contigs, _sizes(intervals, contigs), strict=True):
        spans = intervals.spans.get(contig, NO_SPANS)
        count, edges = min(size, size // step + 8), np.cumsum(np.diff(spans))
        offsets = (2 * np.arange(count) + 1) * size // max(2 * count, 1)
        which = np.searchsorted(edges, offsets, "right")
        probes = (spans[which, 1] - edges[which] + offsets).tolist()
        known.append(sum(reference.fetch(contig, pos, pos + 1) != b"N" for pos in probes) * size // max(count, 1))
    return known


@dataclass(frozen=True)
class Breadth:
    contigs: pd.DataFrame  # by contig, in bases: expected, callable, and of those thin_normal; masked; is chromosome
    targeted: bool  # whether the user named the bases that should be covered

    @classmethod
    def of(
        cls, evidence: Evidence, reference: Reference, targets: Intervals, callable_: Intervals, thin: Intervals
    ) -> "Breadth":
        """Every named target is expected. Of a genome, its chromosomes are, less the gaps that have no reads."""
        targeted, main = bool(evidence.scan["files"]["intervals"]), set(chromosomes(reference.lengths))
        contigs = [name for name in targets.spans if targeted or name in main] or list(targets.spans)
        masked = evidence.intervals("masked")
        parts = {"expected": targets, "callable": callable_, "thin_normal": thin, "masked": masked}
        table = pd.DataFrame({name: _sizes(part, contigs) for name, part in parts.items()}, contigs, dtype=np.int64)
        if not targeted:
            unread = targets.subtract(callable_).subtract(masked)
            table["expected"] = table["callable"] + table["masked"] + _known_bases(unread, reference, contigs)
        return cls(table.assign(chromosome=table.index.isin(main)), targeted)
