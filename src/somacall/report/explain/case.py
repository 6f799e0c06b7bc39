"""Everything that is known of a position: the run's word, joined to what the reads show now."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from somacall.errors import InputError
from somacall.evidence.encoding import FEATURE_NAMES
from somacall.evidence.layout import MAX_INDEL, REACH
from somacall.models.bundle import Bundle, load_bundle
from somacall.models.final import SCORES
from somacall.models.scoring import Scorer
from somacall.report.explain import reads
from somacall.report.explain.question import Allele, Question
from somacall.report.explain.recorded import Record, Run
from somacall.scan.plan import make_plan
from somacall.scan.settings import ScanSettings

_FROM_RUN = ("platform", "assay", "min_depth", "min_alt", "min_fraction", "min_mapq")


@dataclass(frozen=True)
class Finding:
    """One allele."""

    allele: Allele
    sighting: reads.Sighting | None  # None if no read comes near, or it is too long to count
    table: pd.DataFrame  # its row of candidates: the run's own if that was kept; empty if there is none
    record: Record | None  # its own, or the one that it was merged into
    targeted: bool

    def __getitem__(self, column: str) -> Any:
        return self.table[column].iloc[0].item() if column in self.table else 0

    @property
    def merged(self) -> bool:
        return self.record is not None and self.record.allele != self.allele

    @property
    def counts(self) -> tuple[int, int]:
        """Its fragments and the depth."""
        return self.record.counts[0] if self.record and not self.merged else (self["alt_count"], self["depth"])

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        called = self.record is not None and not self.record.filters
        return called, self.record is not None, bool(self["candidate"]), self.counts[0]


@dataclass(frozen=True)
class Case:
    question: Question
    run: Run
    bundle: Bundle
    given: ScanSettings
    findings: list[Finding]  # every allele at the position, the likeliest to be meant first
    chosen: list[Finding]  # those to go into: the parts of the asked allele, or else the first and any with a record
    position: reads.Sighting | None
    targeted: bool
    nearby: list[Record]
    oversized: list[dict[str, int]]  # pos, length, alt_count
    left_out: dict[str, dict[str, Counter[str]]]


def _holds(record: Allele, part: Allele) -> bool:
    """Whether a record may have been merged from this change and its neighbours."""
    if record.kind == "snv":
        return part in record.parts()
    return not record.simple and record.pos - (part.kind == "indel") <= part.pos < record.pos + len(record.ref)


def _record_of(allele: Allele, candidate: bool, records: list[Record]) -> Record | None:
    own = [record for record in records if record.allele == allele]
    merged = [r for r in records if (candidate or r.allele.kind == "snv") and _holds(r.allele, allele)]
    return next(iter(own + merged), None)


def _scored(sighting: reads.Sighting, record: Record | None, scorer: Scorer) -> pd.DataFrame:
    """Score it again, with those networks that the record shows the run to have used."""
    kind, features = sighting.allele.kind, sighting.table[list(FEATURE_NAMES)].to_numpy(np.float32)
    scores = np.full(len(SCORES), np.nan)
    scores[0] = scorer.screen(kind, features)[0]
    if record and "AFF" in record.info:
        scores[1:4] = scorer.pileup(kind, sighting.tensor[None], features)[0]
    if record and "IMG" in record.info and sighting.image is not None:
        scores[4] = scorer.image(kind, sighting.image[None])[0]
    return sighting.table.assign(**dict(zip(SCORES, scores, strict=True)))


def _bundle(run: Run, model: Path | None) -> Bundle:
    bundle, used = load_bundle(model, run.settings["platform"]), run.summary["model"]
    if bundle.checksum != used["checksum"]:
        cause = f"the run used another model ({used['name']}, {used['checksum']}) than {bundle.name}, {bundle.checksum}"
        raise InputError(run.output.path, cause, "Give that bundle with --model, or call the sample again")
    return bundle


def _oversized(run: Run, question: Question, seen: list[dict[str, int]]) -> list[dict[str, int]]:
    """The summary's list adds deletions that begin too far away to be seen from here."""
    listed = run.summary["beyond_limit"]["alleles"]
    alleles = [*seen, *({**row, "pos": row["pos"] - 1} for row in listed if row["chrom"] == question.chrom)]
    here = {(a["pos"], a["length"]): a for a in alleles if 0 <= question.pos - a["pos"] <= max(-a["length"], 1)}
    return sorted(here.values(), key=lambda allele: -allele["alt_count"])


def gather(question: Question, run: Run, given: ScanSettings, model: Path | None) -> Case:
    bundle, targets = _bundle(run, model), run.targets()
    plan = make_plan(replace(given, region=question.around(REACH), **{key: run.settings[key] for key in _FROM_RUN}))
    (start, end), *_ = plan.targets.spans[question.chrom].tolist()
    records = run.records(question.chrom, start, end)
    seen, oversized = reads.discover(plan, question)
    asked = question.allele.parts() if question.allele else []
    written = [part for record in records for part in record.allele.parts()]
    written = [part for part in written if part.pos <= question.pos < part.pos + len(part.ref)]
    alleles = list(dict.fromkeys([*asked, *seen, *written]))
    countable = [allele for allele in alleles if max(len(allele.ref), len(allele.alt)) <= MAX_INDEL + 1]
    sightings = {found.allele: found for found in reads.measure(plan, question, countable, bundle.image_shapes)}
    scorer = Scorer(bundle)

    def finding(allele: Allele) -> Finding:
        sighting, table = sightings.get(allele), run.stored(allele)
        candidate = table["candidate"].any() if len(table) else sighting and sighting.table["candidate"].any()
        record = _record_of(allele, bool(candidate), records)
        if table.empty:
            table = _scored(sighting, record, scorer) if sighting else pd.DataFrame()
        return Finding(allele, sighting, table, record, targets.contains(allele.chrom, np.array([allele.pos]))[0])

    findings = sorted(map(finding, alleles), key=lambda found: found.rank, reverse=True)
    # A record that was merged from several changes is told through them.
    members = [found.record for found in findings if found.merged]
    findings = [found for found in findings if found.merged or found.allele.simple or found.record not in members]
    chosen = [f for f in findings if f.allele in asked or (f.record and f.record.allele == question.allele)]
    chosen = chosen or [found for number, found in enumerate(findings) if number == 0 or found.record]
    return Case(
        question, run, bundle, given, findings, chosen,
        position=sightings.get(Allele(question.chrom, question.pos, question.base, "N")),
        targeted=targets.contains(question.chrom, np.array([question.pos]))[0],
        nearby=records,
        oversized=_oversized(run, question, oversized),
        left_out=reads.left_out(plan, question),
    )  # fmt: skip
