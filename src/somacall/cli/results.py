"""A sample's result files: opening what `classify` needs, and staging what it writes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from somacall.blindspots.probes import ContextRecall
from somacall.classify.chain import classify
from somacall.classify.output import write_results
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.cli.options import settings_from
from somacall.formats import outputs
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.models.bundle import load_bundle
from somacall.store.evidence import Evidence
from somacall.verdict.plots import SUFFIXES


class Results:
    """Opens all that classifying needs, so that a mistake shows before any read is scanned."""

    def __init__(self, reference: Reference, platform: str, targets: Intervals, given: Mapping[str, Any]) -> None:
        self.reference, self.targets, self.settings = reference, targets, settings_from(ClassifySettings, given)
        self.bundle = load_bundle(given["model"], platform)
        self.panels = Panels(self.settings, reference, targets)
        self.context = given["context_model"] and ContextRecall.load(given["context_model"], reference, given["track"])
        self.summary: dict[str, Any] = {}

    @contextmanager
    def staged(self, outdir: Path, sample: str) -> Iterator[Path]:
        optional = [f"{sample}.{suffix}" for suffix in (*SUFFIXES, "vcf.gz.tbi", "vcf.gz.csi")]
        with outputs.staged(outdir, optional) as stage:
            yield stage
        calls, qc = self.summary["calls"], self.summary["qc"]
        click.echo(f"{outdir / sample}.vcf.gz: {calls['pass']} PASS, {calls['undecided']} undecided; QC {qc['state']}")
        for finding in qc["findings"]:
            click.echo(f"  {finding['state']}: {finding['reason']}")

    def write(self, evidence: Evidence, stage: Path) -> None:
        decisions = classify(evidence, self.reference, self.bundle, self.panels, self.settings, self.context)
        write_results(stage, decisions, evidence)
        self.summary = decisions.summary
