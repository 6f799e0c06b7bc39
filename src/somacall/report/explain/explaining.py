"""From a question to its explanation."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from somacall.formats.outputs import staged
from somacall.formats.reference import Reference
from somacall.report.explain import sections
from somacall.report.explain.answer import answer, notes
from somacall.report.explain.attention import attention
from somacall.report.explain.case import Case, gather
from somacall.report.explain.page import Explanation, Section
from somacall.report.explain.question import parse_question
from somacall.report.explain.recorded import open_run, run_alone
from somacall.scan.settings import ScanSettings

_NEIGHBOURHOOD = 10_000  # called on each side when there is no run, for the medians that the forest needs


@dataclass(frozen=True)
class Request:
    position: str
    ref: str | None = None
    alt: str | None = None
    results: Path | None = None
    evidence: Sequence[Path] = ()
    model: Path | None = None
    attribution: bool = True


def _sections(case: Case, attribution: bool) -> Iterator[Section]:
    yield sections.alleles(case)
    for finding in case.chosen:
        if finding.sighting:
            yield sections.fragments(finding.sighting, f"Reads of {finding.allele}")
    if case.position and not any(finding.sighting for finding in case.chosen):
        yield sections.fragments(case.position, f"Reads at {case.question}")
    yield sections.left_out(case)
    for finding in case.chosen:
        if len(finding.table):
            yield sections.scores(case, finding)
        if finding.record:
            yield sections.filters(case, finding, finding.record)
            yield sections.origin(case, finding, finding.record)
        if attribution and case.has_own_model and finding.candidate and finding.sighting:
            yield from attention(case.bundle, finding, finding.sighting)
        if finding["alt_count"]:
            yield sections.features(finding)
    yield sections.power(case)


def explain(request: Request, given: ScanSettings, outdir: Path) -> tuple[Explanation, Path]:
    """Write the explanation as text and as a page; give it and the page's path."""
    reference = Reference(given.fasta)
    question = parse_question(request.position, request.ref, request.alt, reference)
    with tempfile.TemporaryDirectory(prefix="somacall-") as scratch:
        if request.results:
            run = open_run(request.results, given.sample, request.evidence, reference)
        else:
            run = run_alone(replace(given, region=question.around(_NEIGHBOURHOOD)), request.model, Path(scratch))
        case, sample = gather(question, run, given, request.model), run.summary["sample"]
        parts = list(_sections(case, request.attribution))
        explanation = Explanation(f"{sample}, {question}", answer(case), list(notes(case)), parts)
    stem = re.sub(r"[^\w .+@#=-]", "_", f"{sample}.{question}.explain")
    with staged(outdir) as stage:
        (stage / f"{stem}.txt").write_text(explanation.text(), "utf-8")
        (stage / f"{stem}.html").write_text(explanation.html(), "utf-8")
    return explanation, outdir / f"{stem}.html"
