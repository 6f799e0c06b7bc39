"""One process's open files, from which it takes the windows of any task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from somacall.evidence import phasing
from somacall.evidence.windows import Window, spans_to_read, walk
from somacall.formats.intervals import overlap
from somacall.formats.population import Sites
from somacall.formats.stream import ReadStream
from somacall.scan.candidates import NO_LOCI, Batch, batches, find_loci
from somacall.scan.forced import AskedLoci
from somacall.scan.plan import Plan, Task
from somacall.scan.snps import survey_snps


@dataclass(frozen=True)
class Survey:
    window: Window
    sites: dict[str, Any]
    oversized: dict[str, Any]
    batches: Iterator[Batch]


class Reader:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._asked = plan, AskedLoci(plan.asked)
        self.streams = [ReadStream(s.path, s.index, plan.reference, plan.read_rules) for s in plan.samples]

    def close(self) -> None:
        for stream in self.streams:
            stream.close()

    def surveys(self, task: Task) -> Iterator[Survey]:
        plan = self.plan
        for sample, stream in zip(plan.samples, self.streams, strict=True):
            stream.seek(sample.contigs.get(task.contig), spans_to_read(task.targets, plan.long_reads), task.tally_from)
        for window in walk(
            self.streams, plan.reference, task.contig, task.targets, plan.long_reads, plan.settings.window_bytes
        ):
            listed = self._listed(window)
            sites, haplotypes = survey_snps(window, listed)
            found, oversized = find_loci(window, plan.rule)
            found = NO_LOCI if plan.settings.genotype_only else found
            asked = self._asked.within(task.contig, window.layout, window.targets)
            yield Survey(window, sites, oversized, batches(window, found, asked, plan.rule, listed, haplotypes))

    def _listed(self, window: Window) -> Sites | None:
        if self.plan.resource is None:
            return None
        # Long reads are phased on sites far beyond the targets.
        wanted = np.array([window.bounds(phasing.REACH)]) if window.long_reads else window.targets
        return self.plan.resource.fetch(window.contig, overlap(window.true_spans(wanted), window.layout.reached))
