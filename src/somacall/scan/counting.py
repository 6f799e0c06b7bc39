"""Scan's counts for any list of alleles, with no model."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from somacall.evidence.layout import MAX_INDEL
from somacall.formats.intervals import Intervals
from somacall.formats.vcf import ALLELE
from somacall.scan.plan import Task, make_plan
from somacall.scan.reader import Reader
from somacall.scan.settings import ScanSettings
from somacall.scan.workers import each_task

_COUNTS = ["depth", "alt_count"]


def _count(reader: Reader, task: Task) -> list[pd.DataFrame]:
    """An allele has its own fragments, and those of any whole allele that it is a part of."""
    tables = []
    for batch in reader.batches(task):
        own = pd.DataFrame({name: batch.columns[name] for name in (*ALLELE[1:], *_COUNTS)})
        held = pa.table(batch.parts).to_pandas().merge(own).drop(columns=ALLELE[1:])
        held = held.rename(columns=lambda name: name.removeprefix("part_"))
        tables += [own.assign(chrom=task.contig), held.assign(chrom=task.contig)]
    return tables


def count_alleles(tumor: Path, fasta: Path, assay: str | None, threads: int, variants: pd.DataFrame) -> pd.DataFrame:
    """`depth` and `alt_count` for each normalized chrom, pos, ref and alt; NaN for one too long to count."""
    plan, variants = make_plan(ScanSettings(tumor, fasta, assay=assay)), variants[ALLELE]
    targets = Intervals.of(variants["chrom"], variants["pos"], variants["pos"] + 1).on(plan.reference.lengths, fasta)
    plan = replace(
        plan,
        settings=replace(plan.settings, genotype_only=True),
        targets=targets,
        forced=variants.assign(hotspot=False),
    )
    none = variants[:0].assign(depth=0, alt_count=0)
    found = pd.concat([none, *(table for tables in each_task(plan, _count, threads) for table in tables)])
    counts = variants.merge(
        found.groupby(ALLELE, as_index=False).agg({"depth": "max", "alt_count": "sum"}), "left"
    ).fillna(0)
    too_long = (counts["ref"].str.len() > MAX_INDEL + 1) | (counts["alt"].str.len() > MAX_INDEL + 1)
    return counts[_COUNTS].mask(too_long, axis=0)
