"""Real reads, window by window, for making tumors from them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.alignments import detect_platform, first_reads, open_alignments
from somacall.formats.contigs import match_names
from somacall.formats.intervals import Intervals
from somacall.formats.library import detect_library
from somacall.formats.records import (
    DUPLICATE,
    ON_REFERENCE,
    PAIRED,
    QC_FAIL,
    SECONDARY,
    SUPPLEMENTARY,
    UNMAPPED,
    mix,
    operation_at,
)
from somacall.formats.reference import Reference
from somacall.kernels import kernel
from somacall.simulation.genome import chosen_intervals, windows
from somacall.simulation.records import HEAD_SIZE, BamRecords, Bytes, Indexes, read_group, read_records
from somacall.simulation.settings import Mixture, RealSample

_MIN_MAPQ = 5
FLANK = 1000  # an edited read may move this far, and an edit may look this far beyond it
_SAMPLED_READS, _SAMPLED_LONG_READS = 2000, 200
_WINDOW = 250_000
_MANY_TARGETS = 10_000  # an exome, most of whose windows hold few reads
_NEAR_MATE, _MATE_LENGTH = 2000, 700
_SAMPLED_WINDOWS = 8


@kernel
def _names_and_ends(raw: Bytes, offsets: Indexes, heads: NDArray) -> tuple[Indexes, Indexes]:
    names, ends = np.empty(len(heads), np.int64), np.empty(len(heads), np.int64)
    for row in range(len(heads)):
        cigar, name, span = offsets[row] + HEAD_SIZE + heads[row]["name_length"], np.uint64(0), 0
        for at in range(offsets[row] + HEAD_SIZE, cigar):
            name = mix(name + np.uint64(raw[at]))  # type: ignore[arg-type]
        for at in range(cigar, cigar + 4 * heads[row]["operations"], 4):
            operation, size = operation_at(raw, at)
            span += size * (ON_REFERENCE >> operation & 1)
        names[row], ends[row] = name >> np.uint64(2), heads[row]["pos"] + max(span, 1)
    return names, ends


@dataclass(frozen=True, eq=False)
class ReadWindow:
    """The reads around a stretch. Each read is `due` in just one window, the same as a nearby mate."""

    contig: str
    start: int
    end: int
    records: BamRecords
    names: Indexes  # hashes
    ends: Indexes
    counted: NDArray[np.bool_]  # primary, well mapped and no duplicate
    due: NDArray[np.bool_]
    floor: int  # no read that is due later starts before this

    @property
    def starts(self) -> Indexes:
        return self.records.heads["pos"].astype(np.int64)

    def depth(self) -> Indexes:
        """Counted reads at each place from `start` to `end`."""
        size = self.end - self.start
        edges = ((side[self.counted] - self.start).clip(0, size) for side in (self.starts, self.ends))
        return np.subtract(*(np.bincount(side, minlength=size + 1) for side in edges)).cumsum()[:-1]


class RealReads:
    def __init__(
        self, path: Path, reference: Reference, where: Intervals, keep_duplicates: bool = False,
        platform: str | None = None,
    ) -> None:  # fmt: skip
        self.path, self.reference = path, reference
        self._left_out = UNMAPPED | SECONDARY | QC_FAIL | SUPPLEMENTARY | DUPLICATE * (not keep_duplicates)
        with open_alignments(path, reference) as file:
            self.lengths: dict[str, int] = dict(zip(file.references, file.lengths, strict=True))
            self.platform = platform or detect_platform(file)
            long_reads = self.platform != "illumina"
            first = first_reads(file, _SAMPLED_LONG_READS if long_reads else _SAMPLED_READS)
            self.library = detect_library(str(file.header), [r for r in first if not r.is_unmapped], long_reads)
            self._groups = re.findall(r"^@RG\t.*", str(file.header), re.MULTILINE)
        self.spelled = spelled = match_names(where.spans, self.lengths)
        self.numbers = {contig: list(self.lengths).index(name) for contig, name in spelled.items()}
        self.where = Intervals(
            {contig: where.spans[contig] for contig in sorted(spelled, key=self.numbers.__getitem__)}
        )
        sparse = sum(map(len, self.where.spans.values())) > _MANY_TARGETS
        self.stretches = list(windows(self.where, _WINDOW * (4 if sparse else 1)))
        self._last: tuple[int, ReadWindow] | None = None

    def read_groups(self, sample: str) -> list[str]:
        lines = [re.sub(r"\tSM:[^\t]*", "", line) + f"\tSM:{sample}" for line in self._groups]
        return lines or [read_group(sample, self.platform)]

    def window(self, number: int) -> ReadWindow:
        if self._last and self._last[0] == number:
            return self._last[1]
        contig, start, end = self.stretches[number]
        following = self.stretches[number + 1 : number + 2]
        until = following[0][1] if following and following[0][0] == contig else 1 << 31
        margin = _NEAR_MATE + _MATE_LENGTH
        records = read_records(
            self.path, self.reference, self.spelled.get(contig, contig), max(start - margin, 0), end + _NEAR_MATE
        )
        heads = records.heads
        names, ends = _names_and_ends(records.raw, records.offsets, heads)
        near = (heads["flag"] & PAIRED > 0) & (heads["mate_contig"] == heads["contig"])
        near &= abs(heads["mate_pos"] - heads["pos"]) < _NEAR_MATE
        reach = np.maximum(ends, near * (np.maximum(heads["pos"], heads["mate_pos"]).astype(np.int64) + _MATE_LENGTH))
        counted = (heads["flag"] & self._left_out == 0) & (heads["mapq"] >= _MIN_MAPQ) & (heads["length"] > 0)
        floor = min(int(heads["pos"][reach > until].min(initial=(1 << 31) - 1)), until - margin - _MATE_LENGTH)
        window = ReadWindow(
            contig, start, end, records, names, ends, counted, (reach > start) & (reach <= until), floor
        )
        self._last = number, window
        return window

    def __iter__(self) -> Iterator[ReadWindow]:
        return map(self.window, range(len(self.stretches)))

    @cached_property
    def depth(self) -> float:
        """The mean over the chosen bases that have reads, in a few windows spread over them."""
        found = []
        for number in np.random.default_rng(0).permutation(len(self.stretches)):
            window = self.window(int(number))
            depth = window.depth()[self.where.contains(window.contig, np.arange(window.start, window.end))]
            found += [depth[depth > 0]] if depth.any() else []
            if len(found) == _SAMPLED_WINDOWS:
                break
        if not found:
            raise self.no_reads()
        return float(np.concatenate(found).mean())

    def no_reads(self) -> InputError:
        return InputError(
            self.path, "no well-mapped reads in the chosen part of the genome", "Choose a region with reads"
        )

    def check_outdir(self, outdir: Path) -> None:
        if self.path.resolve() in [outdir.resolve() / name for name in ("tumor.bam", "normal.bam")]:
            raise InputError(self.path, "the results would replace it", "Choose another --outdir")

    def check_depth(self, wanted: float) -> None:
        if wanted > self.depth * 1.02:
            raise InputError(
                self.path, f"its depth is {self.depth:.1f}, but {wanted:g} is needed", "Ask for less depth"
            )


def open_reads(settings: RealSample | Mixture) -> RealReads:
    reference = Reference(settings.fasta)
    where = chosen_intervals(reference, settings.region, settings.intervals)
    return RealReads(settings.reads, reference, where, settings.keep_duplicates)
