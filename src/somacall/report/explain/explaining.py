"""From a question to its explanation."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from somacall.annotation.genes import Genes
from somacall.errors import InputError
from somacall.formats.outputs import staged
from somacall.formats.reference import Reference
from somacall.report.explain import sections
from somacall.report.explain.answer import answer, notes, sentence
from somacall.report.explain.attention import attention
from somacall.report.explain.case import SiteFacts, gather
from somacall.report.explain.change import NamedChange, Spellings, find_spellings, question_about
from somacall.report.explain.page import Explanation, Section
from somacall.report.explain.question import Question, parse_question
from somacall.report.explain.recorded import RecordedRun, open_run, run_alone
from somacall.scan.settings import ScanSettings

_NEIGHBOURHOOD = 10_000  # called on each side when there is no run, for the medians that the forest needs
_SHARED = 1000  # alleles in one such stretch share that call


@dataclass(frozen=True)
class Request:
    position: str  # or a change, as KRAS G12C
    ref: str | None = None
    alt: str | None = None
    results: Path | None = None
    evidence: Sequence[Path] = ()
    model: Path | None = None
    attribution: bool = True
    annotation: Path | None = None
    transcripts: Path | None = None


def _sections(case: SiteFacts, attribution: bool) -> Iterator[Section]:
    yield sections.alleles(case)
    for finding in case.chosen:
        if finding.sighting:
            yield sections.molecules(finding.sighting, f"Reads of {finding.allele}")
    if case.position and not any(finding.sighting for finding in case.chosen):
        yield sections.molecules(case.position, f"Reads at {case.question}")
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


def _cases(
    questions: Sequence[Question], run: RecordedRun | None, request: Request, given: ScanSettings, scratch: Path
) -> Iterator[SiteFacts]:
    alone: dict[tuple[str, int], RecordedRun] = {}
    for question in questions:
        near = question.chrom, question.pos // _SHARED
        if not run and near not in alone:
            (folder := scratch / str(len(alone))).mkdir()
            alone[near] = run_alone(replace(given, region=question.around(_NEIGHBOURHOOD)), request.model, folder)
        yield gather(question, run or alone[near], given, request.model)


def _of_change(change: NamedChange, spellings: Spellings, cases: list[SiteFacts], attribution: bool) -> Explanation:
    """Every allele gets its outcome. The best supported one is gone into, and any other that has a record."""
    ranked = sorted(zip(cases, spellings.alleles.items(), strict=True), key=lambda pair: _rank(pair[0]), reverse=True)
    cases = [case for case, _ in ranked]
    detailed = [case for case in cases if case is cases[0] or any(finding.record for finding in case.chosen)]
    rows = [{"Outcome": sentence(case), "Known from": "; ".join(sources)} for case, (_, sources) in ranked]
    several = f"{len(cases)} alleles give {change}. Each was looked at; the answer is that of the best supported."
    called = _rank(cases[0])[0]
    unexplored = [] if called else spellings.notes
    said = [*[several] * (len(cases) > 1), *unexplored, *(note for case in detailed for note in notes(case))]
    parts = [Section(f"Alleles that give {change}", rows=rows)]
    parts += [section for case in detailed for section in _sections(case, attribution)]
    in_longer = any(
        record.allele.holds(case.question.allele) and not record.filters
        for case in cases
        if case.question.allele
        for record in case.nearby
    )
    verdict = "was called" if called else "has no call" + " of its own" * in_longer
    title = f"{cases[0].run.summary['sample']}, {change}"
    return Explanation(title, f"{change} {verdict}. {answer(cases[0])}", list(dict.fromkeys(said)), parts)


def _rank(case: SiteFacts) -> tuple[int, ...]:
    """Of alleles that no read shows, the shortest is the likeliest to be meant."""
    return (*case.chosen[0].rank, -len(case.chosen[0].allele.ref)) if case.chosen else (False,)


def explain(request: Request, given: ScanSettings, outdir: Path) -> tuple[Explanation, Path]:
    """Write the explanation as text and as a page; give it and the page's path."""
    reference, change = Reference(given.fasta), NamedChange.parse(request.position)
    if change and (request.ref or request.alt):
        raise InputError("--alt", f"{change} names its alleles itself", "Leave out --ref and --alt, or give a position")
    run = open_run(request.results, given.sample, request.evidence, reference) if request.results else None
    if change:
        genes = Genes.load(request.annotation, reference, request.transcripts) if request.annotation else None
        spellings = find_spellings(change, reference, run.output if run else None, genes)
        questions = [question_about(allele, reference) for allele in spellings.alleles]
    else:
        questions = [parse_question(request.position, request.ref, request.alt, reference)]
    with tempfile.TemporaryDirectory(prefix="somacall-") as scratch:
        case, *more = _cases(questions, run, request, given, Path(scratch))
        sample = case.run.summary["sample"]
        if change:
            explanation = _of_change(change, spellings, [case, *more], request.attribution)
        else:
            parts = list(_sections(case, request.attribution))
            explanation = Explanation(f"{sample}, {case.question}", answer(case), list(notes(case)), parts)
    subject = str(change or case.question).replace(" ", "_")[:60]
    stem = re.sub(r"[^\w .+@#=-]", "_", f"{sample}.{subject}.explain")
    with staged(outdir) as stage:
        (stage / f"{stem}.txt").write_text(explanation.text(), "utf-8")
        (stage / f"{stem}.html").write_text(explanation.html(), "utf-8")
    return explanation, outdir / f"{stem}.html"
