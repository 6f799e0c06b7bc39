"""A person's germline by counting reads, with no model, so that truth does not lean on the caller."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.formats.records import ALIGNED, DELETE, INSERT, ON_READ, ON_REFERENCE, REVERSE, operation_at
from somacall.kernels import kernel
from somacall.processes import in_processes
from somacall.simulation.cigars import unpack
from somacall.simulation.haplotypes import count_bases, germline_and_haplotypes
from somacall.simulation.real_reads import ReadWindow, open_reads
from somacall.simulation.records import HEAD_SIZE, Bytes, Indexes
from somacall.simulation.repeats import CODE, Bases, N
from somacall.simulation.reverting import SPANNING, Read
from somacall.simulation.settings import Thinning
from somacall.simulation.variants import by_position

_WELL_MAPPED = 20
_LISTED_SHARE, _LISTED_READS = 0.2, 3
_HETEROZYGOUS, _MIN_DEPTH = (0.35, 0.65), 20
_AROUND = 500  # a caller looks this far beyond its targets
_FLANK = 1000
# From repeats this long, errors can reach a heterozygous allele's share, so an indel must follow a haplotype.
_DOUBTED_REPEAT = {"hifi": 8, "ont": 0}
_BEYOND_ERRORS = 4  # an indel this long needs no phased reads
_STRAND_SHARE = 0.15
_MIN_PHASED = 4  # reads of each haplotype
_COLUMNS = {
    "chrom": "str", "pos": "int64", "ref": "str", "alt": "str", "end": "int64", "repeat": "int64",
    "alt_count": "int64", "depth": "int64", "heterozygous": "bool",
}  # fmt: skip


@kernel
def _find_gaps(raw: Bytes, offsets: Indexes, heads: NDArray, origin: int, ref: Bases, gaps: Indexes) -> int:
    """Fill rows of (left-aligned place, bases gained, hash of them, read, index in it, places moved)."""
    found = 0
    for row in range(len(heads)):
        length, cigar = heads[row]["length"], offsets[row] + HEAD_SIZE + heads[row]["name_length"]
        seq, qual, place = np.empty(length, np.uint8), np.empty(length, np.uint8), np.empty(length, np.int32)
        unpack(raw, offsets[row], heads[row], origin, seq, qual, place)
        i, pos, begun = 0, heads[row]["pos"] - origin, False
        for word in range(cigar, cigar + 4 * heads[row]["operations"], 4):
            operation, size = operation_at(raw, word)
            if operation in (INSERT, DELETE) and begun and size > 0 and 0 < pos < len(ref) - size:
                moved = key = 0
                while pos - moved > 1 and ref[pos - moved - 1] == (
                    seq[i + (size - 1 - moved) % size] if operation == INSERT else ref[pos - moved - 1 + size]
                ):
                    moved += 1
                for j in range(size * (operation == INSERT)):
                    key = (key * 131 + seq[i + (j - moved) % size]) & 0xFFFFFFFFFFFF
                gap = gaps[found]
                gap[0], gap[1], gap[2] = pos - moved, size if operation == INSERT else -size, key
                gap[3], gap[4], gap[5] = row, i, moved
                found += 1
            begun |= ALIGNED >> operation & 1 == 1
            i, pos = i + size * (ON_READ >> operation & 1), pos + size * (ON_REFERENCE >> operation & 1)
    return found


def well_mapped(window: ReadWindow) -> NDArray[np.bool_]:
    return window.counted & (window.records.heads["mapq"] >= _WELL_MAPPED)


def _tract(text: str, start: int, bases: str) -> tuple[int, int]:
    """Where the reference stops repeating an indel's bases from `start`, and the repeat's length if it is one."""
    end = start
    while end < len(text) and text[end] == bases[(end - start) % len(bases)]:
        end += 1
    unit = (bases + bases).index(bases, 1)
    return end, (end - start) * (end - start >= 2 * unit)


def _looks_heterozygous(count: int, depth: int) -> bool:
    return depth >= _MIN_DEPTH and _HETEROZYGOUS[0] <= count / depth <= _HETEROZYGOUS[1]


def _on_both_strands(counts: Sequence[int], depths: Sequence[int]) -> bool:
    """Nanopore can misread a motif on most reads of one strand."""
    return all(count >= max(2, _STRAND_SHARE * depth) for count, depth in zip(counts, depths, strict=True))


def _follows_haplotype(votes: NDArray[np.float64], carries: NDArray[np.bool_]) -> bool | None:
    """Whether the carriers are one haplotype's reads, as errors are not. None if too few reads are phased."""
    sides = [carries[votes > 0], carries[votes < 0]]
    if min(map(len, sides)) < _MIN_PHASED:
        return None
    return bool(abs(sides[0].mean() - sides[1].mean()) >= 0.6)


def _snvs(window: ReadWindow, rows: Indexes, ref: Bases, origin: int, platform: str) -> list[tuple]:
    reverse = window.records.heads["flag"][rows] & REVERSE > 0
    strands = [count_bases(window.records, rows[reverse == side], origin, len(ref)) for side in (False, True)]
    counts = strands[0] + strands[1]
    depth = counts.sum(axis=1)
    listed = (counts >= _LISTED_READS) & (counts >= _LISTED_SHARE * depth[:, None])
    listed &= (CODE[ref][:, None] != np.arange(4)) & (ref != N)[:, None]
    found = []
    for at, base in np.argwhere(listed).tolist():
        heterozygous = _looks_heterozygous(counts[at, base], depth[at])
        if heterozygous and platform == "ont":
            heterozygous = _on_both_strands([side[at, base] for side in strands], [side[at].sum() for side in strands])
        pos = at + origin
        found.append((pos, chr(ref[at]), "ACGT"[base], pos + 1, 0, counts[at, base], depth[at], heterozygous))
    return found


def _indels(window: ReadWindow, rows: Indexes, ref: Bases, origin: int, platform: str) -> list[tuple]:
    records, text = window.records, ref.tobytes().decode()
    gaps = np.empty((int(records.heads["operations"][rows].sum()), 6), np.int64)
    gaps = gaps[: _find_gaps(records.raw, records.offsets[rows], records.heads[rows], origin, ref, gaps)]
    gaps = gaps[np.lexsort(gaps.T[2::-1])]
    edges = np.r_[0, np.flatnonzero(np.diff(gaps[:, :3], axis=0).any(axis=1)) + 1, len(gaps)]
    starts, ends = window.starts[rows] - origin, window.ends[rows] - origin
    reverse = records.heads["flag"][rows] & REVERSE > 0

    @cache
    def votes() -> NDArray[np.float64]:
        fragment = np.unique(window.names, return_inverse=True)[1]
        return germline_and_haplotypes(records, rows, fragment, ref, origin, None)[1][fragment[rows]]

    found = []
    for group in np.flatnonzero(np.diff(edges) >= _LISTED_READS):
        at, gained, _, row, index, moved = gaps[edges[group]].tolist()
        bases = text[at : at - gained]
        if gained > 0:
            bases = np.roll(Read.of(records, rows[row], origin).seq[index : index + gained], moved).tobytes().decode()
        end, repeat = _tract(text, at, bases)
        spanning = np.flatnonzero((starts <= at - SPANNING) & (ends >= end + SPANNING))
        carries = np.isin(spanning, gaps[edges[group] : edges[group + 1], 3])
        count, anchor = int(carries.sum()), text[at - 1]
        if count < max(_LISTED_READS, _LISTED_SHARE * len(spanning)) or (anchor + bases).strip("ACGT"):
            continue
        heterozygous = _looks_heterozygous(count, len(spanning))
        if heterozygous and platform == "ont":
            sides = carries[reverse[spanning]], carries[~reverse[spanning]]
            heterozygous = _on_both_strands([side.sum() for side in sides], [len(side) for side in sides])
        if heterozygous and repeat >= _DOUBTED_REPEAT.get(platform, np.inf):
            follows = _follows_haplotype(votes()[spanning], carries)
            heterozygous = abs(gained) >= _BEYOND_ERRORS if follows is None else follows
        alleles = (anchor, anchor + bases) if gained > 0 else (anchor + bases, anchor)
        found.append((at - 1 + origin, *alleles, end + origin, repeat, count, len(spanning), heterozygous))
    return found


def count_germline(settings: Thinning, threads: int = 1) -> pd.DataFrame:
    """Every left-aligned allele on a fifth of the reads, with `alt_count`, `depth` and whether it is `heterozygous`.

    `end` lies past the allele and any repeat that it opens; `repeat` is that repeat's length. Of the settings, only
    the reads, the reference, the chosen part and `keep_duplicates` matter.
    """
    reads = open_reads(settings)
    reference = reads.reference

    def count(number: int) -> list[tuple]:
        window = reads.window(number)
        rows = np.flatnonzero(well_mapped(window))
        if not len(rows):
            return []
        origin = int(window.starts[rows].min()) - _FLANK
        ref = reference.array(window.contig, origin, int(window.ends[rows].max()) + _FLANK)
        alleles = _snvs(window, rows, ref, origin, reads.platform) + _indels(window, rows, ref, origin, reads.platform)
        return [(window.contig, *row) for row in alleles if window.start - _AROUND <= row[0] < window.end + _AROUND]

    found = [
        row for rows in in_processes(count, len(reads.stretches), threads, "Counting the germline") for row in rows
    ]
    table = pd.DataFrame(found, columns=list(_COLUMNS)).astype(_COLUMNS)
    return by_position(table.drop_duplicates(["chrom", "pos", "ref", "alt"]), reference)
