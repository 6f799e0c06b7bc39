"""Checking every input of a scan, and cutting its targets into tasks, before any read is scanned."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.evidence.loci import CandidateRule
from somacall.evidence.windows import grid_of, spans_to_read
from somacall.formats.chemistry import Finding
from somacall.formats.contigs import extra_contigs, match_names
from somacall.formats.intervals import (
    Intervals,
    Spans,
    cut_at,
    parse_region,
    read_bed,
    read_bed_rows,
    rows_by_contig,
    rows_within,
)
from somacall.formats.records import ReadRules
from somacall.formats.reference import Reference
from somacall.formats.sites import SiteLists
from somacall.presets import ASSAYS, PLATFORMS
from somacall.scan.assay import detect_assay
from somacall.scan.forced import forced_sites
from somacall.scan.samples import Sample, open_samples
from somacall.scan.settings import ScanSettings, each_file

_TASK_REACH = 16_000_000  # sparse targets are gathered over at most this much of the genome
# A small or deep input is still cut into enough tasks for many cores, each with enough reads to repay its start.
_ENOUGH_TASKS, _TASK_BYTES = 128, 16_000_000
_PHASING_REACH = 32_000
_LONGEST_PRIMER = 70  # or two that touch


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
    assay: str
    targets: Intervals
    resource: SiteLists | None
    forced: pd.DataFrame
    primers: Intervals | None = None
    skipped_contigs: dict[str, int] = field(default_factory=dict)  # with their lengths
    bed: pd.DataFrame | None = None  # its rows, as the user wrote them

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The targets, as the BED names and divides them."""
        return self.targets.rows() if self.bed is None else rows_within(self.bed, self.targets)

    @cached_property
    def row_ends(self) -> dict[str, NDArray[np.int64]]:
        ends, by_contig = self.rows[["start", "end"]].to_numpy(), rows_by_contig(self.rows["chrom"], len(self.rows))
        return {contig: np.unique(ends[rows]) for contig, rows in by_contig.items()}

    @cached_property
    def target_bases(self) -> int:
        return self.targets.size

    @property
    def findings(self) -> list[Finding]:
        """For QC: the ways in which the reads are not what the models know."""
        return [finding for sample in self.samples for finding in sample.findings]

    @property
    def long_reads(self) -> bool:
        return PLATFORMS[self.platform].long_reads

    @property
    def rule(self) -> CandidateRule:
        settings = self.settings
        fraction = ASSAYS[self.assay].min_fraction if settings.min_fraction is None else settings.min_fraction
        return CandidateRule(settings.min_depth, settings.min_alt, float(fraction))

    @property
    def read_rules(self) -> ReadRules:
        # A short read's supplementary part repeats bases that its primary holds as a soft clip.
        return ReadRules(self.settings.min_mapq, ASSAYS[self.assay].shared_ends, self.long_reads)

    def _task_bases(self) -> int:
        """The same whatever the threads, so that all shards agree on it."""
        grid, settings = grid_of(self.long_reads), self.settings
        least, most = (1_000_000, 2 * settings.task_bases) if self.long_reads else (10_000, settings.task_bases)
        wanted = min(self.samples[0].size // _TASK_BYTES + 1, _ENOUGH_TASKS)
        return -(-min(max(self.targets.size // wanted, least), most) // grid) * grid

    def tasks(self) -> list[Task]:
        """This shard's share of the work, in the order of the reference."""
        size, with_reads = self._task_bases(), self.samples[0].contigs
        tasks = []
        for contig, spans in self.targets.spans.items():
            tally_from = 0
            for part in _cut(spans, size) if contig in with_reads else ():
                tasks.append(Task(contig, part, tally_from))
                tally_from = int(spans_to_read(part, self.long_reads)[-1, 1])
        number, shards = self.settings.shard
        return tasks[len(tasks) * (number - 1) // shards : len(tasks) * number // shards]


def _cut(spans: Spans, size: int) -> list[Spans]:
    """Group spans into parts of about `size` bases, cut only at multiples of it."""
    edges = np.arange(spans[0, 0] // size + 1, (spans[-1, 1] - 1) // size + 1) * size
    pieces = cut_at(spans, edges)
    cells = pieces[:, 0] // size
    before = np.concatenate([[0], np.cumsum(pieces[:, 1] - pieces[:, 0])])[np.searchsorted(cells, cells)]
    return np.split(pieces, np.flatnonzero(np.diff(-(-before // size)) + np.diff(cells * size // _TASK_REACH)) + 1)


def _read_targets(path: Path, reference: Reference) -> tuple[Intervals, pd.DataFrame]:
    rows = read_bed_rows(path)
    targets = Intervals.of(rows["chrom"], rows["start"], rows["end"]).on(reference.lengths, path)
    if not targets.size:
        raise InputError(path, "it holds no interval", "Give the assay's targets, or leave it out")
    return targets, rows.assign(chrom=rows["chrom"].map(match_names(rows["chrom"].unique(), reference.lengths)))


def _in_region(settings: ScanSettings, reference: Reference, targets: Intervals) -> Intervals:
    if settings.region:
        targets = targets.intersect(parse_region(settings.region, reference.lengths))
        if not targets.size:
            raise InputError(settings.intervals, f"no interval lies in {settings.region}", "Widen or drop --region")
    return targets


def read_primers(path: Path, reference: Reference) -> Intervals:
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
    samples, platform = open_samples(settings, reference)
    bed, rows = _read_targets(settings.intervals, reference) if settings.intervals else (None, None)
    targets = _in_region(settings, reference, bed or Intervals.whole(reference.lengths))
    forced = forced_sites(settings, reference, targets)
    given = forced[forced["genotype"]]
    sites, skipped = Intervals.of(given["chrom"], given["pos"], given["pos"] + 1), {}
    if settings.genotype_only:
        targets = targets.intersect(sites)
    elif not (bed or settings.region):  # no resource covers these contigs, so their germline would pass
        extra = extra_contigs(reference.lengths)
        skipped = {contig: length for contig, length in reference.lengths.items() if contig in extra}
        targets = targets.subtract(Intervals.whole(skipped).subtract(sites))
    if (unread := samples[0].unread) and not (bed or settings.region):
        logging.getLogger(__name__).warning(
            "%s: %d reads lie on contigs that the FASTA lacks, such as %s, and are not assessed.",
            samples[0].path, sum(unread.values()), max(unread, key=unread.__getitem__),
        )  # fmt: skip
    resource = None
    if settings.germline_resource:
        resource = SiteLists(each_file(settings.germline_resource), reference, targets.padded(_PHASING_REACH))
    primers = read_primers(settings.primers, reference) if settings.primers else None
    assay = settings.assay or ("amplicon" if primers else detect_assay(samples[0], reference, bed))
    settings = replace(settings, assay=assay)
    return Plan(settings, reference, samples, platform, assay, targets, resource, forced, primers, skipped, rows)
