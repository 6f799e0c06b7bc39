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
from somacall.report.explain.change import NamedChange, Spellings, find_spellings, question_about
from somacall.report.explain.facts import SiteFacts, gather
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


def _sections(site: SiteFacts, attribution: bool) -> Iterator[Section]:
    yield sections.alleles(site)
    for finding in site.chosen:
        if finding.sighting:
            yield sections.molecules(finding.sighting, f"Reads of {finding.allele}")
    if site.position and not any(finding.sighting for finding in site.chosen):
        yield sections.molecules(site.position, f"Reads at {site.question}")
    yield sections.left_out(site)
    for finding in site.chosen:
        if len(finding.table):
            yield sections.scores(site, finding)
        if finding.record:
            yield sections.filters(site, finding, finding.record)
            yield sections.origin(site, finding, finding.record)
        if attribution and site.has_own_model and finding.candidate and finding.sighting:
            yield from attention(site.bundle, finding, finding.sighting)
        if finding["alt_count"]:
            yield sections.features(finding)
    yield sections.power(site)


def _sites(
    questions: Sequence[Question], run: RecordedRun | None, request: Request, given: ScanSettings, scratch: Path
) -> Iterator[SiteFacts]:
    alone: dict[tuple[str, int], RecordedRun] = {}
    for question in questions:
        near = question.chrom, question.pos // _SHARED
        if not run and near not in alone:
            (folder := scratch / str(len(alone))).mkdir()
            alone[near] = run_alone(replace(given, region=question.around(_NEIGHBOURHOOD)), request.model, folder)
        yield gather(question, run or alone[near], given, request.model)


def _of_change(change: NamedChange, spellings: Spellings, sites: list[SiteFacts], attribution: bool) -> Explanation:
    """Every allele gets its outcome. The best supported one is gone into, and any other that has a record."""
    ranked = sorted(zip(sites, spellings.alleles.items(), strict=True), key=lambda pair: _rank(pair[0]), reverse=True)
    sites = [site for site, _ in ranked]
    detailed = [site for site in sites if site is sites[0] or any(finding.record for finding in site.chosen)]
    rows = [{"Outcome": sentence(site), "Known from": "; ".join(sources)} for site, (_, sources) in ranked]
    several = f"{len(sites)} alleles give {change}. Each was looked at; the answer is that of the best supported."
    called = _rank(sites[0])[0]
    unexplored = [] if called else spellings.notes
    said = [*[several] * (len(sites) > 1), *unexplored, *(note for site in detailed for note in notes(site))]
    parts = [Section(f"Alleles that give {change}", rows=rows)]
    parts += [section for site in detailed for section in _sections(site, attribution)]
    in_longer = any(
        record.allele.holds(site.question.allele) and not record.filters
        for site in sites
        if site.question.allele
        for record in site.nearby
    )
    verdict = "was called" if called else "has no call" + " of its own" * in_longer
    title = f"{sites[0].run.summary['sample']}, {change}"
    return Explanation(title, f"{change} {verdict}. {answer(sites[0])}", list(dict.fromkeys(said)), parts)


def _rank(site: SiteFacts) -> tuple[int, ...]:
    """Of alleles that no read shows, the shortest is the likeliest to be meant."""
    return (*site.chosen[0].rank, -len(site.chosen[0].allele.ref)) if site.chosen else (False,)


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
        site, *more = _sites(questions, run, request, given, Path(scratch))
        sample = site.run.summary["sample"]
        if change:
            explanation = _of_change(change, spellings, [site, *more], request.attribution)
        else:
            parts = list(_sections(site, request.attribution))
            explanation = Explanation(f"{sample}, {site.question}", answer(site), list(notes(site)), parts)
    subject = str(change or site.question).replace(" ", "_")[:60]
    stem = re.sub(r"[^\w .+@#=-]", "_", f"{sample}.{subject}.explain")
    with staged(outdir) as stage:
        (stage / f"{stem}.txt").write_text(explanation.text(), "utf-8")
        (stage / f"{stem}.html").write_text(explanation.html(), "utf-8")
    return explanation, outdir / f"{stem}.html"
