"""What a run wrote down: its summary, its VCF's records and, where it was kept, its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pysam

from somacall.classify.chain import classify
from somacall.classify.output import write_vcf
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.errors import InputError
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.models.bundle import load_bundle
from somacall.report.found import Output, find_outputs
from somacall.report.records import Allele, Record, index_of, read_records
from somacall.scan.plan import make_plan
from somacall.scan.run import scan
from somacall.scan.settings import ScanSettings
from somacall.store.evidence import Evidence, content_of


@dataclass(frozen=True)
class RecordedRun:
    output: Output
    evidence: Evidence | None
    alone: bool = False  # made just now, of the position's neighbourhood only

    @property
    def summary(self) -> dict[str, Any]:
        return self.output.content

    @property
    def settings(self) -> dict[str, Any]:
        return self.summary["settings"]

    def targets(self) -> Intervals:
        if self.evidence:
            return self.evidence.intervals("targets")
        table = self.output.table("targets.tsv")
        return Intervals.of(table["chrom"], table["start"], table["end"])

    def records(self, chrom: str, start: int, end: int) -> list[Record]:
        return read_records(self.output.beside("vcf.gz"), chrom, start, end)

    def stored(self, allele: Allele) -> pd.DataFrame:
        """The allele's row among the evidence's candidates, or no row."""
        if not self.evidence:
            return pd.DataFrame()
        return self.evidence.candidate(*allele)

    def rows_at(self, table: str, chrom: str, pos: int, first: int) -> pd.DataFrame:
        """The rows of a table of spans that hold a position; `first` is the number of a contig's first base there."""
        rows = self.output.table(table)
        return (
            rows[(rows["chrom"] == chrom) & (rows["start"] - first <= pos) & (pos < rows["end"])] if len(rows) else rows
        )


def open_run(results: Path, sample: str | None, evidence: Sequence[Path], reference: Reference) -> RecordedRun:
    outputs = find_outputs([results])["calls"]
    chosen = [output for output in outputs if sample in (None, output.content["sample"])]
    if len(chosen) != 1:
        held = ", ".join(output.name for output in outputs[:10]) or "no sample"
        remedy = "Give the outdir of one `call` or `classify`, or choose with --sample"
        raise InputError(results, f"it holds the results of {held}", remedy)
    output = chosen[0]
    vcf = output.beside("vcf.gz")
    if not (vcf.is_file() and index_of(vcf) and output.beside("targets.tsv").is_file()):
        raise InputError(output.path.parent, "the VCF, its index or the targets are missing", "Copy the folder whole")
    with pysam.VariantFile(str(vcf)) as file:
        if {name: contig.length for name, contig in file.header.contigs.items()} != reference.lengths:
            raise InputError(reference.path, "not the run's FASTA", f"Give {output.content['files']['fasta']}")
    kept = output.beside("evidence")
    folders = evidence or sorted(kept.glob("shard-*")) or [kept] * kept.is_dir()  # a scattered run keeps its shards
    scanned = Evidence(folders) if folders else None
    if scanned and scanned.sample != output.content["sample"]:
        raise InputError(folders[0], f"the evidence of {scanned.sample}", f"Give that of {output.content['sample']}")
    for role, expected in output.content.get("checksums", {}).items():
        if scanned and content_of(scanned.scan["files"].get(role)) != expected:
            cause = f"scanned from another --{role.replace('_', '-')} than {vcf.name}"
            raise InputError(folders[0], cause, "Give --evidence the folders that were classified")
    return RecordedRun(output, scanned)


def run_alone(settings: ScanSettings, model: Path | None, folder: Path) -> RecordedRun:
    """Scan and classify the settings' region in a scratch folder."""
    plan, deciding = make_plan(settings), ClassifySettings(no_germline_resource=True)
    bundle, name = load_bundle(model, plan.platform), plan.samples[0].name
    scan(plan, bundle, folder / "evidence")
    evidence, panels = Evidence([folder / "evidence"]), Panels(deciding, plan.reference, plan.targets)
    decisions = classify(evidence, plan.reference, bundle, panels, deciding)
    write_vcf(folder / f"{name}.vcf.gz", decisions, evidence)
    return RecordedRun(Output(name, folder / f"{name}.summary.json", decisions.summary), evidence, alone=True)
