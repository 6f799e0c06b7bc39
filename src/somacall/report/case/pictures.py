"""Pictures of the reads at a case's leading variants, at a small share of the scan's cost."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from somacall.evidence.windows import Window
from somacall.formats.alleles import allele_keys, split_multibase
from somacall.formats.intervals import Intervals, merge_spans
from somacall.formats.population import Sites, distinct
from somacall.formats.sites import SiteLists
from somacall.formats.vcf import ALLELE
from somacall.report.case.result import Result
from somacall.report.reads.drawing import draw_reads
from somacall.report.reads.reopening import alleles_of, forcing
from somacall.report.reads.stacks import stacks_at
from somacall.report.records import Allele, read_records
from somacall.scan.plan import Plan, Task
from somacall.scan.reader import Reader

MOST_PICTURES = 12
# Reopening costs about what scanning did. So no picture is begun once this many bases were reopened, and this share
# of the run's reads; only the deepest small panels get there before the drivers are drawn.
_BASES, _DRIVER_SHARE, _OTHER_SHARE = 10_000_000, 0.06, 0.03
_MARGIN = 50  # hotspots this near compete for an allele's reads, as they did in the scan


class Picture(NamedTuple):
    svg: str
    alt_count: int  # in the tumor, as counted for the picture


class _ListedInRun(SiteLists):
    """The germline resource, as far as the run's VCF quotes it. `classify` is not given the resource itself.

    Without it, a tumor's allele would be joined with an inherited neighbour, and long reads phased on other sites.
    """

    def __init__(self, vcf: Path) -> None:
        self._vcf = vcf

    def fetch(self, contig: str, spans: ArrayLike) -> Sites:
        records = [record for span in merge_spans(spans).tolist() for record in read_records(self._vcf, contig, *span)]
        rows = [(*r.allele, float(r.info.get("POP_AF", "nan"))) for r in records if "GERMLINE_RESOURCE" in r.info]
        if not rows:
            return distinct([])
        table = split_multibase(pd.DataFrame(rows, columns=[*ALLELE, "frequency"]))
        keys, frequency = allele_keys(table["ref"], table["alt"]), table["frequency"].to_numpy(np.float32)
        somatic, alt_base = np.zeros(len(table), bool), np.zeros(len(table), np.uint8)
        return distinct([Sites(table["pos"].to_numpy(), keys, frequency, somatic, alt_base)])


def _span(allele: Allele) -> tuple[int, int]:
    return max(allele.pos - _MARGIN, 0), allele.pos + len(allele.ref) + _MARGIN


def _reads_held(window: Window) -> tuple[int, int]:
    """The reads of both samples, and their bases."""
    reads = [copies.reads for copies in window.copies]
    return sum(map(len, reads)), sum(int(own["length"].sum()) for own in reads)


def draw_pictures(result: Result, plan: Plan, alleles: Sequence[Allele]) -> dict[Allele, Picture]:
    """For the first of these alleles, of which the drivers lead."""
    summary, alleles, pictures = result.summary, alleles[:MOST_PICTURES], dict[Allele, Picture]()
    if not alleles:
        return pictures
    starts, ends = np.array([_span(allele) for allele in alleles]).T
    resource = _ListedInRun(result.output.beside("vcf.gz")) if summary["files"].get("germline_resource") else None
    targets = Intervals.of(pd.Series([allele.chrom for allele in alleles]), starts, ends)
    scanned = sum(summary[name]["used"] for name in ("reads", "normal_reads") if summary[name])
    spent, drivers = np.zeros(2, np.int64), len(result.drivers)
    with closing(Reader(replace(forcing(plan, alleles), targets=targets, resource=resource))) as reader:
        for number, allele in enumerate(alleles):
            if (spent > (scanned * (_DRIVER_SHARE if number < drivers else _OTHER_SHARE), _BASES)).all():
                break
            for window in reader.windows(Task(allele.chrom, np.array([_span(allele)]), 0)):
                spent += _reads_held(window.alleles.window)
                for batch in window.batches:
                    if allele in (measured := alleles_of(batch)):
                        row = measured.index(allele)
                        svg = draw_reads(stacks_at(batch, row), f"Reads at {allele}")
                        pictures[allele] = Picture(svg, int(batch.counts["alt_count"][row]))
    return pictures
