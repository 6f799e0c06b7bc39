"""Reopening the reads at single alleles, with scan's own code, so that a picture shows what was counted."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import pandas as pd

from somacall.formats.vcf import ALLELE
from somacall.report.records import Allele
from somacall.scan.candidates import Batch
from somacall.scan.plan import Plan
from somacall.scan.reader import Reader, ScannedWindow


def forcing(plan: Plan, alleles: Sequence[Allele]) -> Plan:
    """The plan that measures these alleles, and discovers none."""
    forced = pd.concat([plan.forced, pd.DataFrame(alleles).assign(hotspot=False)], ignore_index=True)
    return replace(plan, settings=replace(plan.settings, genotype_only=True), forced=forced)


def windows(plan: Plan) -> Iterator[ScannedWindow]:
    with closing(Reader(plan)) as reader:
        for task in plan.tasks():
            yield from reader.windows(task)


def alleles_of(batch: Batch) -> list[Allele]:
    """Those of its rows."""
    rows = zip(*(batch.columns[name].tolist() for name in ALLELE[1:]), strict=True)
    return [Allele(batch.window.contig, *row) for row in rows]
