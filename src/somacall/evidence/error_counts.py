"""A sample's errors, counted on all its targeted bases, as sums that add up over windows and shards."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import error_classes as classes
from somacall.evidence import events as ev
from somacall.evidence.context import period
from somacall.evidence.error_classes import COUNT_BIN, DEPTH_BIN, MOST, SLIPS
from somacall.evidence.layout import RANK, N
from somacall.evidence.loci import tally
from somacall.evidence.pile import Pile, depth_at
from somacall.formats.memory import word_at
from somacall.formats.records import ALIGNED, ON_READ, ON_REFERENCE, operation_at
from somacall.kernels import inline, kernel

_EVERY = 32  # right bases are plentiful, so one in so many stands for them
_REPEAT = 5  # bases of a homopolymer; a repeat of any other unit is as much longer
_EDGE = 16  # of a window's reference, where no read lies
_SHAPES = (
    (classes.MOTIFS, classes.BASE_CLASSES),
    (classes.MOTIFS, 4, classes.BASE_CLASSES),
    (classes.MOTIFS, len(classes.DEPTHS)),
    (classes.REPEATS, len(classes.DEPTHS)),
    (classes.STRATA, len(classes.DEPTHS), len(classes.COUNTS)),
)
_EDGES = np.cumsum([0, *(np.prod(shape) for shape in _SHAPES)])
CELLS = int(_EDGES[-1])


class ErrorCounts(NamedTuple):
    """Views of one array of CELLS numbers."""

    bases: NDArray[np.int64]  # by motif and base class
    miscalls: NDArray[np.int64]  # by motif, the base that was read, and base class
    positions: NDArray[np.int64]  # by motif and depth
    repeats: NDArray[np.int64]  # by repeat class and depth
    sites: NDArray[np.int64]  # by stratum, depth and the molecules that show the change, from one up

    @classmethod
    def of(cls, cells: NDArray[np.int64]) -> "ErrorCounts":
        return cls(*(part.reshape(shape) for part, shape in zip(np.split(cells, _EDGES[1:-1]), _SHAPES, strict=True)))


@inline
def _short_runs(bases: NDArray[np.uint8], runs: NDArray[np.uint8]) -> None:
    """From the second base on: the length of the homopolymer that starts there, or _REPEAT if something longer does.

    It has no branch, so the processor takes many positions at a time.
    """
    for at in range(len(runs)):
        repeats = False
        for unit in range(1, classes.LONGEST_UNIT + 1):
            starts = bases[at] != bases[at + unit]
            for offset in range(1, _REPEAT):
                starts &= bases[at + offset] == bases[at + offset + unit]
            repeats |= starts
        going, run = bases[at] != bases[at + 1], np.uint8(0)
        for offset in range(1, _REPEAT):
            run, going = np.uint8(run + going), going & (bases[at + offset] == bases[at + offset + 1])
        runs[at] = _REPEAT if repeats else run


@inline
def _count_repeats(reference: NDArray[np.uint8], pos: int, level: int, repeats: NDArray[np.int64]) -> None:
    """Those that start at this position."""
    word = word_at(reference, pos)
    for unit in range(1, classes.LONGEST_UNIT + 1):
        if unit > 1 and (word ^ word_at(reference, pos + unit)) >> np.uint64(32):
            continue
        if reference[pos - 1] != reference[pos - 1 + unit] and period(reference, pos, unit) == unit:
            tract = unit
            while tract < ev.MAX_TRACT and reference[pos + tract] == reference[pos + tract - unit]:
                tract += 1
            repeat = classes.repeat_class(unit, tract, reference[pos] & 6 != 0)
            repeats[repeat, level] += repeat > 0


@kernel
def slip_of(allele: np.void, pool: NDArray[np.uint8], reference: NDArray[np.uint8]) -> tuple[int, int, bool]:
    """The unit of an insertion or deletion, the reference bases that repeat it, and whether it starts with C or G."""
    bases, start = (reference, allele["pos"]) if allele["removed"] else (pool, allele["bases"])
    unit = period(bases, start, max(allele["removed"], allele["added"]))
    return unit, ev.tract(allele, pool, reference), bases[start] & 6 != 0


@kernel
def _count_positions(
    reference: NDArray[np.uint8], coverage: NDArray[np.int32], spans: NDArray[np.int64], motifs: NDArray[np.int16],
    positions: NDArray[np.int64], repeats: NDArray[np.int64],
) -> None:  # fmt: skip
    """Count the positions and the repeats; and note the motif of each position that counts."""
    runs = np.empty(len(reference), np.uint8)
    for start, end in spans:
        start, end = max(start, _EDGE), min(end, len(reference) - _EDGE)
        _short_runs(reference[start - 1 :], runs[start:end])
        motif = classes.motif_at(reference, start - 1)
        for pos in range(np.uint64(start), np.uint64(max(start, end))):
            motif = (motif << 2 | RANK[reference[pos + np.uint64(2)]] & 3) & classes.MOTIFS - 1
            depth, run = depth_at(coverage, pos), runs[pos]
            if depth <= 0 or reference[pos] == N:
                continue
            level = DEPTH_BIN[min(depth, MOST)]
            motifs[pos] = motif
            positions[motif, level] += 1
            repeats[0, level] += 1
            if run == _REPEAT:
                _count_repeats(reference, np.int64(pos), level, repeats)  # type: ignore[arg-type]
            else:
                repeats[classes.repeat_class(1, run, reference[pos] & 6 != 0), level] += run > 0


@kernel
def _count_sites(pile: Pile, motifs: NDArray[np.int16], counts: ErrorCounts) -> None:
    """Count every difference at the positions that have a motif."""
    reads, events, order, starts, reference = pile.reads, pile.events, pile.order, pile.starts, pile.reference
    seen, kinds = np.zeros((4, 3), np.int64), np.empty(len(events) + 1, np.int64)
    examples, tallies = np.empty(len(events) + 1, np.int32), np.empty(len(events) + 1, np.int32)
    following = 0
    while following < len(order):
        pos = events[order[following]]["pos"]
        motif, following = motifs[pos], starts[pos + 1]
        if motif >= 0:
            depth = depth_at(pile.coverage, pos)
            level = DEPTH_BIN[min(depth, MOST)]
            miscalled = distinct = 0
            for place in range(starts[pos], starts[pos + 1]):
                event = events[order[place]]
                if not ev.supports(event):
                    continue
                if ev.is_snv(event):
                    read, alt = reads[event["read"]], RANK[event["change"]]
                    number = classes.base_class(reads, read, pos, pile.buffer[read["qualities"] + event["query"]])
                    kinds[miscalled], miscalled = 4 * number + alt, miscalled + 1
                    seen[alt, 0] += 1
                    seen[alt, 1] += number % classes.QUALITIES >= classes.GOOD
                    seen[alt, 2] |= 1 << classes.side_of(number)
                elif not (event["removed"] and event["added"]) and not ev.is_long(event):
                    distinct = tally(events, order[place], examples, tallies, distinct)
            for slot in range(miscalled):
                alt = kinds[slot] & 3
                if not classes.looks_real(seen[alt, 0], seen[alt, 1], seen[alt, 2], depth):
                    counts.miscalls[motif, alt, kinds[slot] >> 2] += 1
            for alt in range(4 if miscalled else 0):
                if seen[alt, 1]:
                    stratum = SLIPS + classes.SUBSTITUTIONS[motif, alt]
                    counts.sites[stratum, level, COUNT_BIN[min(seen[alt, 1], MOST)]] += 1
                seen[alt, 0] = seen[alt, 1] = seen[alt, 2] = 0
            for slot in range(distinct):
                event = events[examples[slot]]
                unit, tract, strong = slip_of(event, pile.pool, reference)
                stratum = classes.slip_class(unit, tract, strong, event["added"] - event["removed"])
                counts.sites[stratum, level, COUNT_BIN[min(tallies[slot], MOST)]] += 1


@kernel
def _count_bases(pile: Pile, motifs: NDArray[np.int16], bases: NDArray[np.int64]) -> None:
    reads, buffer = pile.reads, pile.buffer
    for read in reads:
        pos, query, sampled = read["lo"] + 0, 0, int(read["name"] >> np.uint64(20)) % _EVERY
        for step in range(read["n_cigar"]):
            kind, size = operation_at(buffer, read["cigar"] + 4 * step)
            after = query + size * (ON_READ >> kind & 1)
            while sampled < after:
                at = pos + sampled - query
                if ALIGNED >> kind & 1 and at >= read["counted_from"] and motifs[at] >= 0:
                    number = classes.base_class(reads, read, at, buffer[read["qualities"] + sampled])
                    bases[motifs[at], number] += _EVERY
                sampled += _EVERY
            pos, query = pos + size * (ON_REFERENCE >> kind & 1), after


def count_errors(pile: Pile, spans: NDArray[np.int64], cells: NDArray[np.int64]) -> None:
    """Add the errors within `spans` to `cells`."""
    counts, motifs = ErrorCounts.of(cells), np.full(len(pile.reference), -1, np.int16)
    _count_positions(pile.reference, pile.coverage, spans, motifs, counts.positions, counts.repeats)
    _count_sites(pile, motifs, counts)
    _count_bases(pile, motifs, counts.bases)
