"""Every mistake in a run's inputs, found before any read is scanned.

A mistake in the sheet or in a file that all samples share stops the run. One in a sample's own files
sets that sample aside.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from somacall.batch.locations import Locator
from somacall.errors import InputError
from somacall.formats.alignments import detect_platform, opened, sample_name
from somacall.formats.hotspots import read_hotspots
from somacall.formats.intervals import Intervals, parse_region, read_bed
from somacall.formats.reference import Reference
from somacall.formats.samplesheet import Case, Reads, Sheet, noted
from somacall.formats.sites import SiteList
from somacall.models.bundle import load_bundle
from somacall.scan.plan import read_primers

Problems = list[tuple[int, str]]  # each with its row, or with 0 if it concerns the whole run


@dataclass(frozen=True)
class CheckSettings:
    """What the run will be given besides the sheet. Without a FASTA, no file is opened."""

    fasta: Path | None = None
    intervals: Path | None = None
    primers: Path | None = None
    region: str | None = None
    germline_resource: tuple[Path, ...] = ()
    pon: tuple[Path, ...] = ()
    pon_positions: tuple[Path, ...] = ()
    no_germline_resource: bool = False
    hotspots: Path | None = None
    genotype: Path | None = None
    model: Path | None = None
    platform: str | None = None
    training: bool = False

    @property
    def resources(self) -> list[Path]:
        return [*self.germline_resource, *self.pon, *self.pon_positions]


def _check_shared(settings: CheckSettings, reference: Reference, mistakes: Problems) -> None:
    for path in filter(None, [*settings.resources, settings.genotype]):
        with noted(mistakes, 0):
            SiteList(path, reference, Intervals({}))
    with noted(mistakes, 0):
        if settings.intervals and not read_bed(settings.intervals).on(reference.lengths, settings.intervals).size:
            raise InputError(settings.intervals, "it holds no interval", "Give the assay's targets")
    with noted(mistakes, 0):
        if settings.primers:
            read_primers(settings.primers, reference)
    with noted(mistakes, 0):
        if settings.region:
            parse_region(settings.region, reference.lengths)
    with noted(mistakes, 0):
        if settings.hotspots:
            read_hotspots(settings.hotspots, reference)
    with noted(mistakes, 0):
        if settings.model:
            load_bundle(settings.model, None)


def _check_purpose(sheet: Sheet, settings: CheckSettings, mistakes: Problems) -> None:
    alone = [case.tumor for case in sheet.cases if not case.normal]
    if settings.training:
        lacking = (case.tumor.row for case in sheet.cases if "truth" not in case.training)
        mistakes += [(row, "truth is empty. Give a VCF of the sample's somatic variants.") for row in lacking]
    elif alone and settings.fasta and not (settings.resources or settings.no_germline_resource):
        cause = f"{alone[0].name} has no normal and the run has no germline resource"
        remedy = "Give a germline resource such as gnomAD, or go ahead with --no-germline-resource"
        mistakes.append((alone[0].row, f"{cause}, so its germline would be called somatic. {remedy}."))


@cache  # several tumors may share a normal
def _platform(path: Path, index: Path, reference: Reference) -> str:
    with opened(path, reference, index) as file:
        sample_name(file)
        return detect_platform(file)


def _check_reads(reads: Reads, locator: Locator, reference: Reference | None) -> dict[str, Any]:
    address, index = locator.find_reads(reads)
    found = {"name": reads.name or None, "path": address, "index": index, "platform": None}
    path, index_path = locator.local(address), locator.local(index)
    if reference and path and index_path:
        try:
            found["platform"] = _platform(path, index_path, reference)
        except InputError as error:
            source, cause, remedy = error.args
            raise InputError(index if source == str(index_path) else address, cause, remedy) from error
    return found


def _check_case(
    case: Case, settings: CheckSettings, locator: Locator, reference: Reference | None
) -> tuple[dict[str, Any], Problems]:
    problems: Problems = []
    found: dict[str, Any] = {"tumor": None, "normal": None, "training": {}}
    for role, reads in (("tumor", case.tumor), ("normal", case.normal)):
        if reads and reads.path:
            with noted(problems, reads.row):
                found[role] = _check_reads(reads, locator, reference)
    for column, typed in case.training.items() if settings.training else ():
        with noted(problems, case.tumor.row):
            found["training"][column] = locator.find(typed)
    platform = case.platform or settings.platform
    if settings.model and found["tumor"] and found["tumor"]["platform"] and not settings.training:
        with noted(problems, case.tumor.row):
            load_bundle(settings.model, platform or found["tumor"]["platform"])
    stated = {name: getattr(case, name) or None for name in ("patient", "sex", "assay", "purity", "cancer_type")}
    return {"sample": case.tumor.name, "row": case.tumor.row, "platform": platform, **stated, **found}, problems


def _lines(name: str, problems: Problems) -> list[str]:
    ordered = sorted(dict.fromkeys(problems), key=lambda problem: problem[0])
    return [f"{name}, row {row}: {text}" if row else text for row, text in ordered]


def check_run(name: str, sheet: Sheet, settings: CheckSettings, locator: Locator) -> dict[str, Any]:
    """The `cases`, each with its files' addresses and its `problems`; all `mistakes`; and `warnings`.

    `runnable` is false if any mistake is more than one sample's own.
    """
    general, warnings = (
        [(row, text if row else f"{name}: {text}") for row, text in notes] for notes in (sheet.mistakes, sheet.warnings)
    )
    _check_purpose(sheet, settings, general)
    reference = None
    with noted(general, 0):
        reference = Reference(settings.fasta) if settings.fasta else None
    if reference:
        _check_shared(settings, reference, general)
    checked = [_check_case(case, settings, locator, reference) for case in sheet.cases]
    for case, _ in checked:
        seen = case["tumor"] and case["tumor"]["platform"]
        if seen and case["platform"] not in (None, seen):
            warnings.append((case["row"], f"platform is {case['platform']}, but the reads look like {seen}."))
    return {
        "runnable": not general,
        "mistakes": _lines(name, general + [problem for _, problems in checked for problem in problems]),
        "warnings": _lines(name, warnings),
        "cases": [{**case, "problems": _lines(name, problems)} for case, problems in checked],
    }
