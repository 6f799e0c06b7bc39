"""Checking every input of a scan, and cutting its targets into tasks, before any read is scanned."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pysam

from somacall.errors import InputError
from somacall.evidence.loci import CandidateRule
from somacall.evidence.windows import grid_of, spans_to_read
from somacall.formats.alignments import detect_platform, find_index, open_alignments, sample_name, unreadable
from somacall.formats.contigs import match_names
from somacall.formats.intervals import Intervals, Spans, parse_region, read_bed
from somacall.formats.library import Library, detect_library
from somacall.formats.outputs import check_name
from somacall.formats.records import ReadRules
from somacall.formats.reference import Reference
from somacall.formats.sites import SiteList
from somacall.presets import ASSAYS, PLATFORMS
from somacall.scan.forced import forced_sites
from somacall.scan.settings import ScanSettings

_TASK_REACH = 16_000_000  # sparse targets are gathered over at most this much of the genome
# A small or deep input is still cut into enough tasks for many cores, each with enough reads to repay its start.
_ENOUGH_TASKS, _TASK_BYTES = 128, 16_000_000
_PHASING_REACH = 32_000
_LONGEST_PRIMER = 70  # or two that touch


@dataclass(frozen=True)
class Sample:
    name: str
    path: Path
    index: Path
    contigs: dict[str, str]  # the FASTA's name to the file's, for contigs that may hold reads
    unread: dict[str, int]  # reads on contigs that the FASTA lacks
    library: Library


@dataclass(frozen=True)
class Task:
    contig: str
    targets: Spans
    tally_from: int  # reads that start earlier were counted by the task before

    def __str__(self) -> str:
        return f"{self.contig}:{self.targets[0, 0] + 1}-{self.targets[-1, 1]}"


@dataclass(frozen=True)
class Plan:
    settings: ScanSettings
    reference: Reference
    samples: list[Sample]  # the tumor, then any normal
    platform: str
    targets: Intervals
    resource: SiteList | None
    forced: pd.DataFrame
    primers: Intervals | None = None

    @property
    def long_reads(self) -> bool:
        return PLATFORMS[self.platform].long_reads

    @property
    def rule(self) -> CandidateRule:
        settings = self.settings
        fraction = ASSAYS[settings.assay].min_fraction if settings.min_fraction is None else settings.min_fraction
        return CandidateRule(settings.min_depth, settings.min_alt, float(fraction))

    @property
    def read_rules(self) -> ReadRules:
        # A short read's supplementary part repeats bases that its primary holds as a soft clip.
        return ReadRules(self.settings.min_mapq, ASSAYS[self.settings.assay].shared_ends, self.long_reads)

    def _task_bases(self) -> int:
        """The same whatever the threads, so that all shards agree on it."""
        grid, settings = grid_of(self.long_reads), self.settings
        least, most = (1_000_000, 2 * settings.task_bases) if self.long_reads else (10_000, settings.task_bases)
        wanted = min(self.samples[0].path.stat().st_size // _TASK_BYTES + 1, _ENOUGH_TASKS)
        return -(-min(max(self.targets.size // wanted, least), most) // grid) * grid

    def tasks(self) -> list[Task]:
        """This shard's share of the work, in the order of the reference."""
        size = self._task_bases()
        tasks = []
        for contig, spans in self.targets.spans.items():
            tally_from = 0
            for part in _cut(spans, size) if contig in self.samples[0].contigs else ():
                tasks.append(Task(contig, part, tally_from))
                tally_from = int(spans_to_read(part, self.long_reads)[-1, 1])
        number, shards = self.settings.shard
        return tasks[len(tasks) * (number - 1) // shards : len(tasks) * number // shards]


def _cut(spans: Spans, size: int) -> list[Spans]:
    """Group spans into parts of about `size` bases, cut only at multiples of it."""
    edges = np.arange(spans[0, 0] // size + 1, (spans[-1, 1] - 1) // size + 1) * size
    edges = edges[np.searchsorted(spans.ravel(), edges, "right") % 2 == 1]
    pieces = np.sort(np.concatenate([spans.ravel(), edges, edges])).reshape(-1, 2)
    pieces = pieces[pieces[:, 1] > pieces[:, 0]]
    cells = pieces[:, 0] // size
    before = np.concatenate([[0], np.cumsum(pieces[:, 1] - pieces[:, 0])])[np.searchsorted(cells, cells)]
    return np.split(pieces, np.flatnonzero(np.diff(-(-before // size)) + np.diff(cells * size // _TASK_REACH)) + 1)


def _sample(
    file: pysam.AlignmentFile, path: Path, index: Path | None, name: str, reference: Reference, platform: str
) -> Sample:
    names = match_names(file.references, reference.lengths)
    counts = {row.contig: row.mapped for row in file.get_index_statistics()} if file.is_bam else {}
    contigs = {ours: theirs for theirs, ours in names.items() if counts.get(theirs, 1) or not any(counts.values())}
    unread = {contig: count for contig, count in counts.items() if count and contig not in names}
    return Sample(
        name, path, index or find_index(path), contigs, unread, detect_library(file, PLATFORMS[platform].long_reads)
    )


def _name(given: str | None, option: str, file: pysam.AlignmentFile, path: Path) -> str:
    if given is not None:
        return check_name(given, option)
    return re.sub(r"[^\w.+-]", "_", sample_name(file) or path.stem).lstrip(".+-")[:150] or "sample"


@contextmanager
def _opened(path: Path, reference: Reference, index: Path | None) -> Iterator[pysam.AlignmentFile]:
    file = open_alignments(path, reference, index)
    try:
        yield file
    finally:
        try:
            file.close()
        except OSError as error:  # pysam may stop quietly at a damaged block, and only fail here
            raise unreadable(path, "near its start") from error


def _samples(settings: ScanSettings, reference: Reference) -> tuple[list[Sample], str]:
    with _opened(settings.tumor, reference, settings.tumor_index) as file:
        name = _name(settings.sample, "--sample", file, settings.tumor)
        platform = settings.platform or detect_platform(file)
        samples = [_sample(file, settings.tumor, settings.tumor_index, name, reference, platform)]
    if settings.normal:
        if settings.normal.samefile(settings.tumor):
            raise InputError(settings.normal, "given as both tumor and normal", "Give the matched normal's own file")
        with _opened(settings.normal, reference, settings.normal_index) as file:
            other = _name(settings.normal_sample, "--normal-sample", file, settings.normal)
            other = other if other != name else f"{name}_normal"
            samples.append(_sample(file, settings.normal, settings.normal_index, other, reference, platform))
            if not settings.platform and PLATFORMS[detect_platform(file)].long_reads != PLATFORMS[platform].long_reads:
                cause = f"its reads are of another platform than the tumor's ({platform})"
                raise InputError(settings.normal, cause, "Sequence both alike, or state --platform to go ahead")
    return samples, platform


def _targets(settings: ScanSettings, reference: Reference) -> Intervals:
    targets = Intervals.whole(reference.lengths)
    if settings.intervals:
        targets = read_bed(settings.intervals).on(reference.lengths, settings.intervals)
        if not targets.size:
            raise InputError(settings.intervals, "it holds no interval", "Give the assay's targets, or leave it out")
    if settings.region:
        targets = targets.intersect(parse_region(settings.region, reference.lengths))
        if not targets.size:
            raise InputError(settings.intervals, f"no interval lies in {settings.region}", "Widen or drop --region")
    return targets


def _primers(path: Path, reference: Reference) -> Intervals:
    primers = read_bed(path).on(reference.lengths, path)
    if not primers.size:
        raise InputError(path, "it holds no interval", "Give the assay's primers, or leave out --primers")
    if np.median(np.concatenate([spans[:, 1] - spans[:, 0] for spans in primers.spans.values()])) > _LONGEST_PRIMER:
        cause = f"most of its intervals are over {_LONGEST_PRIMER} bases long, so they are not primers"
        raise InputError(path, cause, "Give one line for each primer; amplicons and targets go to --intervals")
    return primers


def make_plan(settings: ScanSettings) -> Plan:
    if settings.genotype_only and not settings.genotype:
        raise InputError("--genotype-only", "there are no sites to genotype", "Give them with --genotype")
    reference = Reference(settings.fasta)
    samples, platform = _samples(settings, reference)
    targets = _targets(settings, reference)
    forced = forced_sites(settings, reference, targets)
    if settings.genotype_only:
        given = forced[forced["genotype"]]
        targets = targets.intersect(Intervals.of(given["chrom"], given["pos"], given["pos"] + 1))
    if samples[0].unread and not (settings.intervals or settings.region):
        unread = samples[0].unread
        logging.getLogger(__name__).warning(
            "%s: %d reads lie on contigs that the FASTA lacks, such as %s, and are not assessed.",
            settings.tumor, sum(unread.values()), max(unread, key=unread.__getitem__),
        )  # fmt: skip
    resource = None
    if settings.germline_resource:
        resource = SiteList(settings.germline_resource, reference, targets.padded(_PHASING_REACH))
    primers = _primers(settings.primers, reference) if settings.primers else None
    return Plan(settings, reference, samples, platform, targets, resource, forced, primers)
