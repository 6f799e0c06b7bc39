"""A generated genome, and the part of any genome that gets reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pysam
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.intervals import Intervals, Spans, parse_region, read_bed
from somacall.formats.reference import Reference
from somacall.simulation.repeats import BASES, Bases, N
from somacall.simulation.settings import Genome

WINDOW = 1_000_000
_A, _C, _G, _T = BASES
_LINE = 80


def generate_bases(length: int, rng: np.random.Generator) -> Bases:
    """Sequence with the human genome's GC variation, lack of CpG, runs and short tandem repeats."""
    gc = np.full(length, 0.45)
    for scale, spread in ((100_000, 0.04), (3_000, 0.04), (300, 0.05)):
        knots = rng.normal(0, spread, length // scale + 2)
        gc += np.interp(np.arange(length) / scale, np.arange(len(knots)), knots)
    strong, heads = rng.random(length) < gc, rng.random(length) < 0.5
    bases = np.where(strong, np.where(heads, _C, _G), np.where(heads, _A, _T))
    bases = bases[np.maximum.accumulate(np.arange(length) * (rng.random(length) > 0.06))]
    cpg = np.flatnonzero((bases[:-1] == _C) & (bases[1:] == _G) & (rng.random(length - 1) < 0.78))
    side = rng.integers(2, size=len(cpg))
    bases[cpg + side] = np.where(side, _A, _T)
    for start in rng.integers(length, size=rng.poisson(length * 1100e-6)):
        size = rng.choice(6, p=[0.6, 0.15, 0.07, 0.12, 0.04, 0.02]) + 1
        unit = rng.choice(BASES, size, p=[0.48, 0.02, 0.02, 0.48] if size == 1 else [0.33, 0.17, 0.17, 0.33])
        tract = bases[start : start + max(7, 3 * size + 3) + int(rng.exponential(5.5 if size == 1 else 9))]
        tract[:] = np.resize(unit, len(tract))
    return bases


def write_genome(path: Path, genome: Genome, rng: np.random.Generator) -> None:
    shares = {f"chr{i + 1}": 2 - i / genome.contigs for i in range(genome.contigs)}
    if genome.sex:
        shares |= {"chrX": 1.2, "chrY": 0.4}
    edges = np.round(np.cumsum([0, *shares.values()]) / sum(shares.values()) * genome.length).astype(int)
    if np.diff(edges).min() < 1000:
        raise InputError("--length", "a contig would be under 1,000 bases", "Ask for more bases or fewer contigs")
    with path.open("wb") as file:
        for name, length in zip(shares, np.diff(edges), strict=True):
            file.write(f">{name}\n".encode())
            for start in range(0, length, WINDOW):
                bases = generate_bases(min(WINDOW, length - start), rng)
                file.write(np.insert(bases, np.arange(_LINE, len(bases), _LINE), 10).tobytes() + b"\n")
    pysam.faidx(str(path.absolute()))


def overwrite_bases(path: Path, changes: Iterable[tuple[str, int, bytes]]) -> None:
    """Put bases at (contig, position) of a genome that `write_genome` wrote."""
    index = (line.split("\t") for line in Path(f"{path}.fai").read_text("utf-8").splitlines())
    offsets = {contig: int(offset) for contig, _, offset, *_ in index}
    text = np.memmap(path, np.uint8)
    for contig, start, bases in changes:
        places = start + np.arange(len(bases))
        text[offsets[contig] + places + places // _LINE] = np.frombuffer(bases, np.uint8)
    text.flush()


def windows(intervals: Intervals, size: int = WINDOW) -> Iterator[tuple[str, int, int]]:
    """Stretches of at most `size` bases that together hold the intervals, and start and end inside them."""
    for contig, spans in intervals.spans.items():
        start, row = spans[0, 0], 0
        while row < len(spans):
            start = max(start, spans[row, 0])
            end = min(start + size, spans[np.searchsorted(spans[:, 0], start + size) - 1, 1])
            yield contig, int(start), int(end)
            start, row = end, int(np.searchsorted(spans[:, 1], end, side="right"))


def covered(spans: Spans, start: int, end: int) -> NDArray[np.bool_]:
    """Which places from `start` to `end` lie in the spans."""
    sizes = np.diff(spans.ravel().clip(start, end), prepend=start, append=end)
    return (np.arange(len(sizes)) % 2 == 1).repeat(sizes)


def chosen_intervals(reference: Reference, region: str | None, bed: Path | None) -> Intervals:
    chosen = parse_region(region, reference.lengths) if region else Intervals.whole(reference.lengths)
    return chosen.intersect(read_bed(bed).on(reference.lengths, bed)) if bed else chosen


def without_gaps(intervals: Intervals, reference: Reference) -> Intervals:
    """The intervals less the reference's runs of N."""
    gaps: dict[str, list] = {}
    for contig, start, end in windows(intervals):
        unknown = reference.array(contig, start, end) == N
        gaps.setdefault(contig, []).append(start + np.flatnonzero(np.diff(unknown, prepend=False, append=False)))
    known = intervals.subtract(Intervals({contig: np.concatenate(edges) for contig, edges in gaps.items()}))
    if not known.size:
        raise InputError(reference.path, "the chosen part is empty or all N", "Choose another region")
    return known


def draw_targets(within: Intervals, count: int, rng: np.random.Generator) -> Intervals:
    """Exon-sized targets."""
    names = np.repeat(list(within.spans), [len(spans) for spans in within.spans.values()])
    spans = np.concatenate(list(within.spans.values()))
    sizes = spans[:, 1] - spans[:, 0]
    rows = rng.choice(len(spans), count, p=sizes / sizes.sum())
    starts = spans[rows, 0] + rng.integers(sizes[rows])
    return within.intersect(Intervals.of(names[rows], starts, starts + rng.integers(100, 300, count)))
