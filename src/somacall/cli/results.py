"""A sample's result files: classify's, with detection power chained on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from somacall.blindspots.power import Sample, detection_power, kept_as_somatic
from somacall.blindspots.probes import ContextRecall
from somacall.classify.chain import classify
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.cli.options import settings_from
from somacall.evidence.loci import CandidateRule
from somacall.formats import outputs
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.formats.tsv import write_tsv
from somacall.models.bundle import load_bundle
from somacall.store.tables import Evidence
from somacall.verdict.plots import SUFFIXES, write_profile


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
        name, rule = evidence.sample, CandidateRule(**evidence.scan["candidate_rule"])
        result = classify(evidence, self.reference, self.bundle, self.panels, self.settings, stage / f"{name}.vcf.gz")
        profile, kept = result.profile, kept_as_somatic(result.origins)
        bar = {
            "min_qual": result.summary["settings"]["min_qual"],
            "rate_factors": result.summary["calibration"]["rate_factors"],
        }
        tumor = profile.purity, profile.segments, profile.sex
        sample = Sample(evidence.platform, rule, self.reference.lengths, *tumor, kept, **bar)
        bins, callable_runs = evidence.read("bins"), evidence.intervals("callable")
        power = detection_power(sample, bins, callable_runs, self.targets, result.hotspots, self.context)
        self.summary = {**result.summary, "power": power.summary}
        power.write(stage, name)
        write_profile(profile, stage, name)
        write_tsv(stage / f"{name}.hotspots.tsv", power.hotspots.assign(pos=power.hotspots["pos"] + 1))
        outputs.write_json(stage / f"{name}.summary.json", self.summary)
