"""Calling a sample as `call` does, as it is or with spike-ins, and reading back what became of them."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from somacall.classify.chain import classify
from somacall.classify.output import write_vcf
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.comparison.callsets import Callset
from somacall.comparison.matching import match_haplotypes
from somacall.evidence.windows import spans_to_read
from somacall.formats.alignments import opened
from somacall.formats.intervals import Intervals
from somacall.formats.vcf import ALLELE, numbers, read_blocks, read_header
from somacall.models.bundle import Bundle
from somacall.presets import ASSAYS
from somacall.scan.plan import Plan
from somacall.scan.run import scan
from somacall.simulation.edited_reads import write_edited
from somacall.simulation.real_reads import RealReads
from somacall.simulation.settings import Synthesis
from somacall.simulation.spiking import Spiker
from somacall.simulation.variants import footprints
from somacall.store.evidence import Evidence

CALLED = "called"
_OWN_VAF = 0.2  # from here on an allele is the sample's own, and no place for a spike-in


class Untouched(NamedTuple):
    summary: dict[str, Any]
    calls: pd.DataFrame  # the PASS ones
    own: Intervals  # its germline variants and its calls


def _records(vcf: Path) -> Iterator[pd.DataFrame]:
    """In blocks, of which there is at least one: a genome's VCF is large."""
    columns = {"chrom": "str", "pos": "int64", "ref": "str", "alt": "str", "filter": "str", "qual": "float64"}
    yield pd.DataFrame(columns=[*columns, "vaf"]).astype(columns | {"vaf": "float64"})
    for block in read_blocks(read_header(vcf)):
        rows = block.alleles(["TVAF"])
        yield rows[list(columns)].astype(columns).assign(vaf=numbers(rows["info_TVAF"]))


@dataclass(frozen=True)
class Caller:
    plan: Plan  # of the untouched reads, whose platform, assay and library the spiked copies keep
    bundle: Bundle
    panels: Panels
    settings: ClassifySettings
    scratch: Path

    def _call(self, plan: Plan, folder: Path, threads: int) -> tuple[dict[str, Any], Iterator[pd.DataFrame]]:
        scan(plan, self.bundle, folder / "evidence", threads)
        evidence = Evidence([folder / "evidence"], threads)
        decisions = classify(evidence, plan.reference, self.bundle, self.panels, self.settings)
        write_vcf(folder / "calls.vcf.gz", decisions, evidence)
        return decisions.summary, _records(folder / "calls.vcf.gz")

    def untouched(self, threads: int) -> Untouched:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            summary, blocks = self._call(self.plan, Path(folder), threads)
            own = pd.concat(rows[(rows["filter"] == "PASS") | (rows["vaf"] >= _OWN_VAF)] for rows in blocks)
        spans = footprints(own.assign(end=own["pos"] + own["ref"].str.len()))
        return Untouched(summary, own[own["filter"] == "PASS"].drop(columns="filter"), spans)

    def _spike(self, variants: pd.DataFrame, seed: int, folder: Path, threads: int) -> tuple[Plan, pd.DataFrame]:
        """The plan for a spiked copy of the reads, and the molecules that each variant got."""
        plan, (tumor, *normal) = self.plan, self.plan.samples
        scanned = Intervals({name: spans_to_read(spans, plan.long_reads) for name, spans in plan.targets.spans.items()})
        scanned = scanned.on(plan.reference.lengths, plan.reference.path)
        reads = RealReads(tumor.path, plan.reference, scanned, ASSAYS[plan.assay].shared_ends, plan.platform)
        settings = Synthesis(tumor.path, plan.reference.path, seed=seed)
        spiker = Spiker(settings, reads, variants)
        counts = spiker.counted(write_edited(folder, reads, spiker, False, settings.compression, threads))
        with opened(folder / "tumor.bam", plan.reference) as file:
            spiked = replace(plan, samples=[replace(tumor, lanes=(file.lane,)), *normal])
        return spiked, counts[[*ALLELE, "alt_count", "depth"]]

    def spiked(
        self, variants: pd.DataFrame, vaf: float, seed: int, threads: int
    ) -> tuple[dict[str, Any], pd.DataFrame]:
        """The call's summary, and the variants with their `alt_count`, `depth`, `qual` and `outcome`."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            plan, counts = self._spike(variants.assign(fraction=vaf), seed, Path(folder), threads)
            summary, blocks = self._call(plan, Path(folder), threads)
            records = pd.concat(rows[(rows["filter"] == "PASS") | rows["pos"].isin(variants["pos"])] for rows in blocks)
        table = variants.merge(counts, "left").merge(records.drop(columns="vaf").drop_duplicates(ALLELE), "left")
        table[["alt_count", "depth"]] = table[["alt_count", "depth"]].fillna(0).astype(int)
        truth, query = (Callset.of(rows[ALLELE]).alleles for rows in (table, records[records["filter"] == "PASS"]))
        outcomes = {
            "no_reads": table["depth"] == 0,
            "no_molecule": table["alt_count"] == 0,
            "no_candidate": table["filter"].isna(),
        }
        missed = np.select(list(outcomes.values()), list(outcomes), table["filter"].to_numpy(object))
        found = match_haplotypes(truth, query, plan.reference, genotypes=False).truth >= 0
        return summary, table.assign(vaf=vaf, outcome=np.where(found, CALLED, missed))
