"""Places spread evenly over a file's reads, so that they lie where most of the reads do."""

from bisect import bisect
from functools import cache

import numpy as np

from somacall.formats import cram
from somacall.formats.alignments import Alignments

STRETCH = 1 << 14  # what a BAM's index resolves

Place = tuple[str, int, int]  # a contig as the FASTA names it, a start and an end


def count_reads(file: Alignments) -> int:
    if file.is_bam:
        return file.mapped
    placed = file.slices[file.slices["contig"] != cram.UNPLACED]
    if not len(placed):
        return 0
    with file.lane.path.open("rb") as raw:
        last = cram.read_container(raw, int(placed["container"][-1]))
    return last.reads_before + last.reads


def _in_cram(file: Alignments, shares: np.ndarray) -> list[Place]:
    names = {file.get_tid(theirs): ours for ours, theirs in file.lane.contigs.items()}
    slices = file.slices[np.isin(file.slices["contig"], list(names))]
    if not len(slices):
        return []
    _, which, contigs = np.unique(slices["container"] + slices["offset"], return_inverse=True, return_counts=True)
    edges = np.cumsum(slices["size"] / contigs[which])
    chosen = slices[np.searchsorted(edges, shares * edges[-1])].tolist()
    return [(names[contig], max(start, 0), start + max(span, 1)) for contig, start, span, *_ in chosen]


def _in_bam(file: Alignments, shares: np.ndarray) -> list[Place]:
    contigs = file.lane.contigs
    next(file.fetch("*"), None)
    beyond = file.tell()

    @cache
    def offset(contig: str, start: int = 0, end: int | None = None) -> int:
        """Just after the first read that overlaps these bases."""
        return file.tell() if next(file.fetch(contigs[contig], start, end), None) else beyond + 1

    names, places = list(contigs), []
    first = offset(names[0])
    for wanted in (first + shares * (beyond - first)).tolist() if first <= beyond else ():
        contig = names[max(bisect(names, wanted, key=offset) - 1, 0)]
        start, size = 0, max(1 << file.get_reference_length(contigs[contig]).bit_length(), STRETCH)
        while size > STRETCH:
            size //= 2
            start += size * (offset(contig, start + size, start + 2 * size) <= wanted)
        places.append((contig, start, start + STRETCH))
    return places


def even_places(file: Alignments, count: int) -> list[Place]:
    """Where a file has many of its reads, one place comes several times."""
    shares = (np.arange(count) + 0.5) / count
    return (_in_bam if file.is_bam else _in_cram)(file, shares) if file.lane.contigs else []
