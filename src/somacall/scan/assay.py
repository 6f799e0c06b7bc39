"""Which assay a tumor's reads are of, by their depth and their ends at a few places all over the file.

No region or shard enters into it, so that all agree.
"""

from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.alignments import opened
from somacall.formats.contigs import extra_contigs, plain_name
from somacall.formats.intervals import Intervals
from somacall.formats.places import Place, count_reads, even_places
from somacall.formats.records import DUPLICATE, REVERSE, ReadRules
from somacall.formats.reference import Reference
from somacall.formats.stream import ReadStream
from somacall.scan.samples import Sample

_PLACES, _POINTS = 15, 5
_BYTES, _LONG_READ_BYTES = 4_000_000, 24_000_000  # of reads at each place
_RULES = ReadRules(min_mapq=1, keep_duplicates=True, keep_supplementary=False)
_FLANK = 500  # beyond the fragments that a probe captures
_JITTER, _LONG_READ_JITTER = 8, 64  # of an amplicon's ends
_STACKS = 4  # both ends of two amplicons

_BACKGROUND, _BACKGROUND_SHARE = 5, 0.1  # fragments, and of the upper quartile's: fewer lie off a capture's targets
_STACKED, _AMPLICON_DEPTH, _LONG_AMPLICON_DEPTH = 0.75, 100, 30
_PEAKED = 0.5
_PANEL_DEPTH, _PLAINLY_PANEL_DEPTH, _LARGEST_PANEL = 250, 500, 20_000_000


class Coverage(NamedTuple):
    """At one base, or the medians of several."""

    fragments: float
    unflagged: float  # those not flagged as duplicates
    reads_per_base: float  # reads that start there
    flank: float  # the depth a little way off, on the shallower side, over its own; NaN if that was not read
    stacked: float  # the share of its reads that have one of a few 5' ends


def _coverage(reads: NDArray[np.void], pos: int, frontier: int, long_reads: bool) -> Coverage:
    start, end = reads["start"], reads["end"]
    reverse, flagged = reads["flag"] & REVERSE != 0, reads["flag"] & DUPLICATE != 0
    left, over, right = ((start <= at) & (at < end) for at in (pos - _FLANK, pos, pos + _FLANK))
    ends = np.where(reverse[over], -end[over], start[over]) // (_LONG_READ_JITTER if long_reads else _JITTER)
    stacks = np.sort(np.unique(ends, return_counts=True)[1])[-_STACKS:]
    flank = min(left.sum(), right.sum()) / over.sum() if pos + _FLANK < frontier else np.nan
    density = over.sum() / (end[over] - start[over]).mean()
    fragments, unflagged = (len(np.unique(reads["name"][rows])) for rows in (over, over & ~flagged))
    return Coverage(fragments, unflagged, density, flank, stacks.sum() / over.sum())


def _at_place(stream: ReadStream, place: Place) -> list[tuple[int, Coverage]]:
    """At the middles of a few reads there."""
    (contig, start, end), long_reads = place, stream.library.long_reads
    stream.seek(contig, np.array([[max(start - _FLANK, 0), end + _FLANK]]))
    stream.fill(_LONG_READ_BYTES if long_reads else _BYTES, 0)
    reads = stream.reads[stream.reads["length"] > 0]
    here = reads[(reads["start"] < end) & (start < reads["end"])]
    middles = np.minimum(here["start"] + (here["end"] - here["start"]) // 2, stream.frontier)
    middles = np.sort(middles.astype(np.int64).clip(start, end - 1))
    chosen = middles[((np.arange(_POINTS) + 0.5) / _POINTS * len(middles)).astype(int)] if len(middles) else middles
    return [(pos, _coverage(reads, pos, stream.frontier, long_reads)) for pos in chosen.tolist()]


def typical_coverage(sample: Sample, reference: Reference, targets: Intervals | None) -> tuple[Coverage, float] | None:
    """That of the median read on the targets, and the bases that all reads would cover so deeply."""
    reads, places, largest = 0, Counter[Place](), max(sample.lanes, key=lambda lane: lane.path.stat().st_size)
    for lane in sample.lanes:
        with suppress(OSError, InputError), opened(lane.path, reference, lane.index) as file:
            reads += count_reads(file)
            places.update(even_places(file, _PLACES) if lane is largest else ())
    points: list[tuple[str, int, Coverage]] = []
    with closing(ReadStream(sample.lanes, _RULES, sample.library)) as stream:
        for place, times in places.items():
            with suppress(InputError):  # damage is for the scan to refuse, if it gets there
                points += [(place[0], *point) for point in _at_place(stream, place)] * times
    extra = extra_contigs(reference.lengths)
    points = [point for point in points if point[0] not in extra and plain_name(point[0]) != "MT"] or points
    points = [point for point in points if targets and targets.contains(*point[:2])[0]] or points
    depths = [point[2].fragments for point in points]
    least = max(_BACKGROUND, _BACKGROUND_SHARE * np.quantile(depths or [0], 0.75))
    if not (covered := [point[2] for point in points if point[2].fragments >= least]):
        return None
    columns = (column[~np.isnan(column)] for column in np.array(covered).T)
    typical = Coverage(*(float(np.median(column)) if len(column) else np.nan for column in columns))
    return typical, reads / typical.reads_per_base


def detect_assay(sample: Sample, reference: Reference, targets: Intervals | None) -> str:
    """`targets` are those of the whole assay, if given."""
    if not (found := typical_coverage(sample, reference, targets)):
        return "wgs"
    (typical, footprint), long_reads = found, sample.library.long_reads
    if typical.stacked >= _STACKED and typical.fragments >= (_LONG_AMPLICON_DEPTH if long_reads else _AMPLICON_DEPTH):
        return "amplicon"
    peaked = typical.flank < _PEAKED
    small = max(footprint, targets.size if targets else 0) < _LARGEST_PANEL
    if small and typical.unflagged >= (_PANEL_DEPTH if peaked or targets else _PLAINLY_PANEL_DEPTH):
        return "panel"
    return "exome" if peaked else "wgs"
