"""Everything that is known of a position: what the run recorded, and what the reads show now."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from somacall.errors import InputError
from somacall.evidence.layout import MAX_INDEL, REACH
from somacall.models.bundle import Bundle, load_bundle
from somacall.report.explain import reads
from somacall.report.explain.question import Question
from somacall.report.explain.recorded import RecordedRun
from somacall.report.records import Allele, Record
from somacall.scan.plan import make_plan
from somacall.scan.settings import ScanSettings

SCORE_FIELDS = {"affirmative": "AFF", "negational": "NEG", "image": "IMG"}
_FROM_RUN = ("platform", "assay", "min_depth", "min_alt", "min_fraction", "min_mapq")


@dataclass(frozen=True)
class AlleleFacts:
    """What the run and the reopened reads say of one allele."""

    allele: Allele
    sighting: reads.Sighting | None  # None if no read comes near, or it is too long to count
    table: pd.DataFrame  # its row of candidates: the run's own if that was kept, else without scores; empty if none
    record: Record | None
    targeted: bool

    def __getitem__(self, column: str) -> Any:
        return self.table[column].iloc[0].item() if column in self.table and len(self.table) else 0

    def score(self, name: str) -> float | None:
        """As the run stored it in the evidence or in the record; None if it has none."""
        field = SCORE_FIELDS.get(name)
        if name in self.table and len(self.table):
            return None if np.isnan(self[name]) else self[name]
        return float(self.record.info[field]) if self.record and field in self.record.info else None

    @property
    def candidate(self) -> bool:
        if self.record:
            return not {"RefCall", "PartOfAllele"} & set(self.record.filters)
        return bool(self["candidate"])

    @property
    def counts(self) -> tuple[int, int]:
        """Its molecules and the depth."""
        return self.record.counts[0] if self.record else (self["alt_count"], self["depth"])

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        called = self.record is not None and not self.record.filters
        return called, self.record is not None, self.candidate, self.counts[0]


@dataclass(frozen=True)
class SiteFacts:
    question: Question
    run: RecordedRun
    bundle: Bundle
    given: ScanSettings
    findings: list[AlleleFacts]  # every allele at the position, the likeliest to be meant first
    chosen: list[AlleleFacts]  # those to go into: the allele asked about, or else the first and any with a record
    position: reads.Sighting | None
    targeted: bool
    nearby: list[Record]
    oversized: list[dict[str, int]]  # pos, length, alt_count
    left_out: dict[str, dict[str, Counter[str]]]
    too_deep: bool

    @property
    def has_own_model(self) -> bool:
        return self.bundle.checksum == self.run.summary["model"]["checksum"]


def _bundle(run: RecordedRun, model: Path | None) -> Bundle:
    bundle, used = load_bundle(model, run.settings["platform"]), run.summary["model"]
    retired = not model and used["name"] == bundle.name  # shipped with an earlier release
    if bundle.checksum != used["checksum"] and not retired:
        cause = f"the run used another model ({used['name']}, {used['checksum']}) than {bundle.name}, {bundle.checksum}"
        raise InputError(run.output.path, cause, "Give that bundle with --model, or call the sample again")
    return bundle


def _oversized(run: RecordedRun, question: Question, seen: list[dict[str, int]]) -> list[dict[str, int]]:
    """The summary's list adds deletions that begin too far away to be seen from here."""
    listed, seen = run.summary["beyond_limit"]["alleles"], [allele for allele in seen if allele["length"]]
    alleles = [*seen, *({**row, "pos": row["pos"] - 1} for row in listed if row["chrom"] == question.chrom)]
    here = {(a["pos"], a["length"]): a for a in alleles if 0 <= question.pos - a["pos"] <= max(-a["length"], 1)}
    return sorted(here.values(), key=lambda allele: -allele["alt_count"])


def gather(question: Question, run: RecordedRun, given: ScanSettings, model: Path | None) -> SiteFacts:
    bundle, targets = _bundle(run, model), run.targets()
    plan = make_plan(replace(given, region=question.around(REACH), **{key: run.settings[key] for key in _FROM_RUN}))
    (start, end), *_ = plan.targets.spans[question.chrom].tolist()
    records = run.records(question.chrom, start, end)
    seen, oversized = reads.discover(plan, question)
    written = {record.allele: record for record in records}
    here = [allele for allele in written if allele.pos <= question.pos < allele.pos + len(allele.ref)]
    alleles = list(dict.fromkeys([*filter(None, [question.allele]), *seen, *here]))
    countable = [allele for allele in alleles if max(len(allele.ref), len(allele.alt)) <= MAX_INDEL + 1]
    sightings = {found.allele: found for found in reads.measure(plan, question, countable, bundle.image_shapes)}

    def finding(allele: Allele) -> AlleleFacts:
        sighting, table = sightings.get(allele), run.stored(allele)
        table = sighting.table if table.empty and sighting else table
        targeted = allele in written or targets.contains(allele.chrom, np.array([allele.pos]))[0]
        return AlleleFacts(allele, sighting, table, written.get(allele), targeted)

    findings = sorted(map(finding, alleles), key=lambda found: found.rank, reverse=True)
    chosen = [found for found in findings if found.allele == question.allele]
    chosen = chosen or [found for number, found in enumerate(findings) if number == 0 or found.record]
    position = sightings.get(Allele(question.chrom, question.pos, question.base, "N"))
    return SiteFacts(
        question, run, bundle, given, findings, chosen,
        position=position,
        targeted=targets.contains(question.chrom, np.array([question.pos]))[0],
        too_deep=position is None and reads.is_too_deep(plan, question),
        nearby=records,
        oversized=_oversized(run, question, oversized),
        left_out=reads.left_out(plan, question),
    )  # fmt: skip
