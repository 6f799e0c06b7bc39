"""Real reads laid against their reference, with germline variants masked: what profiles are fitted to."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.alignments import open_alignments
from somacall.formats.contigs import match_names, plain_name
from somacall.formats.intervals import Intervals
from somacall.formats.records import DUPLICATE, QC_FAIL, REVERSE, SECONDARY, SUPPLEMENTARY, UNMAPPED
from somacall.formats.reference import Reference
from somacall.kernels import kernel
from somacall.simulation.cigars import Places, unpack
from somacall.simulation.profile import DELETED, INSERTED, QUALITIES, SUBSTITUTED
from somacall.simulation.records import Bytes, Indexes, read_records
from somacall.simulation.repeats import CODE, Bases, N, find_repeats

_EDGE = 20
_MOST_BASES, _LONGEST_STRETCH = 12_000_000, 250_000


@kernel
def _unpack_all(raw: Bytes, offsets: Indexes, heads: NDArray, origin: int) -> tuple[Bases, Bytes, Places]:
    total = heads["length"].sum()
    seq, qual, place = np.empty(total, np.uint8), np.empty(total, np.uint8), np.full(total, -1, np.int32)
    at = 0
    for row in range(len(heads)):
        unpack(raw, offsets[row], heads[row], origin, seq[at:], qual[at:], place[at:])
        at += heads[row]["length"]
    return seq, qual, place


@dataclass(frozen=True, eq=False)
class Observation:
    """`seq`, `qual` and `place` run over the bases of all reads, end to end. Places count from the region."""

    ref: Bases
    heads: NDArray
    seq: Bases
    qual: Bytes
    place: Places
    known: Indexes | None  # places of the person's variants, if they were given

    @cached_property
    def read(self) -> Places:
        return np.repeat(np.arange(len(self.heads), dtype=np.int32), self.heads["length"])

    @cached_property
    def strand(self) -> NDArray[np.int8]:
        return (self.heads["flag"] & REVERSE > 0).astype(np.int8)[self.read]

    @cached_property
    def aligned(self) -> Indexes:
        return np.flatnonzero((self.place >= 0) & (self.place < len(self.ref)))

    @cached_property
    def repeats(self) -> Indexes:
        return find_repeats(self.ref)

    @cached_property
    def aligned_ends(self) -> tuple[Indexes, Indexes]:
        """Each read's first and last base in the region."""
        firsts = np.flatnonzero(np.diff(self.read[self.aligned], prepend=-1))
        return self.aligned[firsts], self.aligned[np.r_[firsts[1:], len(self.aligned)] - 1]

    @cached_property
    def depth(self) -> Indexes:
        """(place, strand), counting the reads that have a deletion there."""
        first, last = self.aligned_ends
        steps = np.zeros((len(self.ref) + 1, 2), np.int64)
        np.add.at(steps, (self.place[first], self.strand[first]), 1)
        np.add.at(steps, (self.place[last] + 1, self.strand[last]), -1)
        return steps.cumsum(axis=0)[:-1]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A row per read and difference. `base` is the read's first base at or after it; `size` is a gap's."""
        at = self.aligned
        wrong = at[(self.seq[at] != self.ref[self.place[at]]) & (self.seq[at] != N)]
        gained = np.diff(at) - np.diff(self.place[at])
        gap = np.flatnonzero((gained != 0) & (np.diff(self.read[at]) == 0))
        base = np.r_[wrong, at[gap] + 1]
        kind = np.r_[np.full(len(wrong), SUBSTITUTED), np.where(gained[gap] < 0, DELETED, INSERTED)]
        size = np.r_[np.zeros_like(wrong), abs(gained[gap])]
        pos = np.r_[self.place[wrong], self.place[at[gap]] + 1].astype(np.int64)
        letter = np.where(kind == DELETED, 0, CODE[self.seq[base]])
        strand = self.strand[base].astype(np.int64)
        return pd.DataFrame({"pos": pos, "kind": kind, "size": size, "letter": letter, "strand": strand, "base": base})

    @cached_property
    def alleles(self) -> pd.DataFrame:
        """The differences counted by allele, with the depth on each strand."""
        rows = self.differences.assign(qual=self.qual[self.differences["base"]])
        counts = rows.groupby(["pos", "kind", "size", "letter"], as_index=False).agg(
            count=("strand", "size"), reverse=("strand", "sum"), qual=("qual", "mean")
        )
        forward_depth, reverse_depth = self.depth[counts["pos"]].T
        return counts.assign(
            forward=counts["count"] - counts["reverse"], forward_depth=forward_depth, reverse_depth=reverse_depth,
            fraction=counts["count"] / (forward_depth + reverse_depth),
        )  # fmt: skip

    @cached_property
    def clean(self) -> NDArray[np.bool_]:
        """Places where a difference is an error: away from what is known, or looks, to be germline."""
        alleles = self.alleles
        weaker = np.minimum(
            (alleles["forward"] + 0.5) / (alleles["forward_depth"] + 1),
            (alleles["reverse"] + 0.5) / (alleles["reverse_depth"] + 1),
        )
        # Errors reach higher fractions in indels, and a list of variants leaves fewer to be guessed.
        limit = np.where(alleles["kind"] == SUBSTITUTED, 0.22, 0.3) + 0.1 * (self.known is not None)
        looks = (alleles["fraction"] >= limit) & (weaker >= limit / 2)
        if self.known is None:  # a thinly read haplotype
            looks |= (alleles["kind"] == SUBSTITUTED) & (alleles["qual"] >= 25) & (weaker >= 0.1)
        looks = alleles[looks & (alleles["count"] >= 3)]
        masked = self.ref == N
        masked[:_EDGE] = masked[-_EDGE:] = True
        known = np.empty(0, np.int64) if self.known is None else self.known
        for pos, size in zip(np.r_[looks["pos"], known], np.r_[looks["size"], 0 * known], strict=True):
            masked[max(pos - 3 - size, 0) : pos + 4 + 2 * size] = True
        before = np.r_[0, masked.cumsum()]
        start, _, length = self.repeats.T
        for first, _, size in self.repeats[before[start + length] > before[start]]:
            masked[max(first - 2, 0) : first + size + 2] = True
        return ~masked & (self.depth.sum(axis=1) >= 8)


def covered_stretch(file: pysam.AlignmentFile, within: Intervals) -> tuple[str, int, int] | None:
    """From the first read in `within`, as much as can be observed in memory."""
    for contig, spelled in match_names(within.spans, file.references).items():
        start, end = within.spans[contig][[0, -1], [0, 1]].tolist()
        bases, first, last = 0, None, start
        for read in file.fetch(spelled, start, end):
            first = max(read.reference_start, start) if first is None else first
            bases, last = bases + read.query_length, max(last, read.reference_end or 0)
            if bases > _MOST_BASES or read.reference_start > first + _LONGEST_STRETCH:
                last = max(read.reference_start, first + 2000)
                break
        if first is not None:
            return contig, first, min(last, end)
    return None


def observe(
    path: Path, reference: Reference, contig: str, start: int, end: int, germline: pd.DataFrame | None = None
) -> Observation:
    """The primary, mapped reads of a region."""
    with open_alignments(path, reference) as file:
        spelled = match_names([contig], file.references).get(contig, contig)
    records = read_records(path, reference, spelled, start, end)
    heads = records.heads
    keep = heads["flag"] & (UNMAPPED | SECONDARY | QC_FAIL | DUPLICATE | SUPPLEMENTARY) == 0
    keep &= (heads["length"] > 0) & (heads["mapq"] >= 5)
    seq, qual, place = _unpack_all(records.raw, records.offsets[keep], heads[keep], start)
    if not len(qual) or qual.min() == 255:
        cause = f"no mapped reads with base qualities in {contig}:{start + 1}-{end}"
        raise InputError(path, cause, "Choose a region with reads")
    known = None
    if germline is not None:
        here = germline["chrom"].map(plain_name) == plain_name(contig)
        pos = germline["pos"][here].to_numpy() - start
        known = pos[(pos >= 0) & (pos < end - start)]
    return Observation(
        reference.array(contig, start, end), heads[keep], seq, qual.clip(max=QUALITIES - 1), place, known
    )
