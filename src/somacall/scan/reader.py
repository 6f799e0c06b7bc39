"""One process's open files, from which it takes the windows of any task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from somacall.evidence import phasing
from somacall.evidence.layout import MAX_INDEL
from somacall.evidence.windows import TooDeep, Window, spans_to_read, walk
from somacall.formats.intervals import NO_SPANS, merge_spans, overlap
from somacall.formats.population import Sites
from somacall.formats.stream import ReadStream
from somacall.presets import ASSAYS
from somacall.scan.alleles import Alleles, whole_alleles
from somacall.scan.candidates import Batch, batches
from somacall.scan.forced import ForcedSites
from somacall.scan.oversized import oversized
from somacall.scan.plan import Plan, Task
from somacall.scan.snps import count_snps

_NEIGHBOURS = 200


@dataclass(frozen=True)
class ScannedWindow:
    alleles: Alleles
    sites: dict[str, Any]
    oversized: dict[str, Any]
    batches: Iterator[Batch]


class Reader:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._forced = plan, ForcedSites(plan.forced, plan.reference)
        self.streams = [ReadStream(sample.lanes, plan.read_rules, sample.library) for sample in plan.samples]
        self.too_deep = NO_SPANS  # the last task's targets that were over the depth limit

    def close(self) -> None:
        for stream in self.streams:
            stream.close()

    def windows(self, task: Task) -> Iterator[ScannedWindow]:
        plan, self.too_deep = self.plan, NO_SPANS
        for stream in self.streams:
            stream.seek(task.contig, spans_to_read(task.targets, plan.long_reads), task.tally_from)
        budget, primers = plan.settings.window_bytes, plan.primers.spans.get(task.contig) if plan.primers else None
        for window in walk(self.streams, plan.reference, task.contig, task.targets, plan.long_reads, budget, primers):
            if isinstance(window, TooDeep):
                self.too_deep = merge_spans(np.vstack([self.too_deep, window.spans]))
                continue
            listed, targets, settings = self._listed(window), plan.targets.spans[task.contig], plan.settings
            sites, haplotypes = count_snps(window, listed)  # before any SNP becomes part of a longer allele
            forced = self._forced.within(window)
            alleles = whole_alleles(
                window, plan.platform, plan.rule, forced, listed, targets, not settings.genotype_only
            )
            too_long = oversized(alleles.window, plan.rule, targets, ASSAYS[plan.assay].shared_ends)
            yield ScannedWindow(alleles, sites, too_long, batches(alleles, plan.rule, haplotypes))

    def batches(self, task: Task) -> Iterator[Batch]:
        for scanned in self.windows(task):
            yield from scanned.batches

    def _listed(self, window: Window) -> Sites | None:
        if self.plan.resource is None:
            return None
        # Long reads are phased on sites far beyond the targets.
        wanted = window.true_spans(np.array([window.bounds(phasing.REACH)]) if window.long_reads else window.targets)
        # An allele that touches a target may begin before it, and its neighbours lie on both sides.
        wanted = merge_spans(wanted + np.array([-MAX_INDEL, _NEIGHBOURS]))
        return self.plan.resource.fetch(window.contig, overlap(wanted, window.layout.reached))
