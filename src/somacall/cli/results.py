"""A sample's result files: opening what `classify` needs, and staging what it writes."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import click

from somacall.annotation.genes import Genes
from somacall.annotation.run import write_annotated
from somacall.blindspots.probes import ContextRecall
from somacall.classify.chain import classify
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.cli.options import settings_from
from somacall.formats import outputs
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.models.bundle import load_bundle
from somacall.report.case.page import write_case_page
from somacall.report.case.result import PAGE
from somacall.scan.plan import Plan
from somacall.store.evidence import Evidence
from somacall.verdict.plots import SUFFIXES

_MOST_DRIVERS = 20


def _tumor_of(summary: dict[str, Any]) -> str:
    return summary.get("checksums", {}).get("tumor") or summary["files"]["tumor"]


class Results:
    """Opens all that classifying needs, so that a mistake shows before any read is scanned."""

    def __init__(self, reference: Reference, platform: str, targets: Intervals, given: Mapping[str, Any]) -> None:
        self.reference, self.targets, self.settings = reference, targets, settings_from(ClassifySettings, given)
        self.bundle = load_bundle(given["model"], platform)
        self.panels = Panels(self.settings, reference, targets)
        self.context = given["context_model"] and ContextRecall.load(given["context_model"], reference, given["track"])
        if given["transcripts"] and not given["annotation"]:
            raise click.UsageError("--transcripts needs --annotation.")
        self.genes = given["annotation"] and Genes.load(given["annotation"], reference, given["transcripts"])
        self.summary: dict[str, Any] = {}
        self._folders: list[Path] = []
        self._drivers = ""
        self._kept: outputs.Kept | None = None

    def _keep(self, outdir: Path, sample: str) -> outputs.Kept | None:
        """Read groups often give every patient one name, so a result is only lost to one of the same tumor reads."""
        if not (outdir / f"{sample}.vcf.gz").exists():
            return None
        try:
            if _tumor_of(json.loads((outdir / f"{sample}.summary.json").read_bytes())) == _tumor_of(self.summary):
                return None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass  # nothing says whose it is
        folders = (outdir / "superseded" / (f"{sample}.{number}" if number > 1 else sample) for number in count(1))
        evidence = outdir / f"{sample}.evidence"
        in_use = any(folder.resolve().is_relative_to(evidence.resolve()) for folder in self._folders)
        self._kept = outputs.Kept(next(one for one in folders if not one.exists()), [] if in_use else [evidence.name])
        return self._kept

    @contextmanager
    def staged(self, outdir: Path, sample: str) -> Iterator[Path]:
        optional = [f"{sample}.{suffix}" for suffix in (*SUFFIXES, "vcf.gz.tbi", "vcf.gz.csi")]
        with outputs.staged(outdir, optional, lambda: self._keep(outdir, sample)) as stage:
            yield stage
        if self._kept:
            logging.getLogger(__name__).warning(
                "%s held a result named %s that is not known to come from these tumor reads. It is now in %s. "
                "If they are two samples, give each its own --sample or --outdir.", outdir, sample, self._kept.folder,
            )  # fmt: skip
        calls, qc = self.summary["calls"], self.summary["qc"]
        click.echo(f"{outdir / sample}.vcf.gz: {calls['pass']} PASS, {calls['undecided']} undecided; QC {qc['state']}")
        for finding in qc["findings"]:
            click.echo(f"  {finding['state']}: {finding['reason']}")
        click.echo(f"Known drivers: {self._drivers}\nOpen {outdir / sample}.{PAGE}")

    def write(self, evidence: Evidence, stage: Path, reads: Plan | None) -> None:
        """`reads` serve the case page's pictures, and nothing else."""
        decisions = classify(evidence, self.reference, self.bundle, self.panels, self.settings, self.context)
        self.summary = write_annotated(stage, decisions, evidence, self.reference, self.genes, self.panels)
        self._folders = evidence.folders
        self._drivers = write_case_page(stage, evidence.sample, reads).headline(_MOST_DRIVERS)["drivers"]
