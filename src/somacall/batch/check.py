"""Every mistake in a run's inputs, found before any read is scanned.

A mistake in the sheet or in a file that all samples share stops the run. One in a sample's own files
sets that sample aside.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from somacall.annotation.genes import Genes
from somacall.batch.locations import Locator
from somacall.errors import InputError
from somacall.formats.alignments import detect_platform, opened, sample_name
from somacall.formats.hotspots import read_hotspots
from somacall.formats.intervals import Intervals, parse_region, read_bed
from somacall.formats.reference import Reference
from somacall.formats.sheet_rows import ASSAY_FILES, Case, Reads, Sheet, noted
from somacall.formats.sites import SiteList
from somacall.models.bundle import load_bundle
from somacall.scan.plan import read_primers
from somacall.scan.samples import open_samples
from somacall.scan.settings import ScanSettings

Problems = list[tuple[int, str]]  # each with its row, or with 0 if it concerns the whole run
_WORTH_AN_INDEX = 100 << 20  # bytes of a resource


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
    annotation: Path | None = None
    transcripts: Path | None = None
    load_context_model: Callable[[Reference], object] | None = None  # from `blindspots`, which `batch` may not import
    platform: str | None = None
    training: bool = False
    forest: bool = False  # the training is of a forest alone

    @property
    def resources(self) -> list[Path]:
        return [*self.germline_resource, *self.pon, *self.pon_positions]


def _check_assay_file(role: str, path: Path, reference: Reference) -> None:
    if role == "primers":
        read_primers(path, reference)
    elif not read_bed(path).on(reference.lengths, path).size:
        raise InputError(path, "it holds no interval", "Give the assay's targets")


def _unindexed(resources: list[Path]) -> Problems:
    large = (path for path in resources if path.stat().st_size > _WORTH_AN_INDEX)
    return [
        (0, f"{path.name} has no index, so every task will read it whole. Compress it with bgzip, and run tabix.")
        for path in large
        if not any(Path(f"{path}.{kind}").is_file() for kind in ("tbi", "csi"))
    ]


def _check_shared(settings: CheckSettings, reference: Reference, mistakes: Problems) -> None:
    for path in filter(None, [*settings.resources, settings.genotype]):
        with noted(mistakes, 0):
            SiteList(path, reference, Intervals({}))
    for role in ASSAY_FILES:
        with noted(mistakes, 0):
            if path := getattr(settings, role):
                _check_assay_file(role, path, reference)
    with noted(mistakes, 0):
        if settings.region:
            parse_region(settings.region, reference.lengths)
    with noted(mistakes, 0):
        if settings.hotspots:
            read_hotspots(settings.hotspots, reference)
    with noted(mistakes, 0):
        if settings.model:
            load_bundle(settings.model, None)
    with noted(mistakes, 0):
        if settings.load_context_model:
            settings.load_context_model(reference)
    with noted(mistakes, 0):
        if settings.annotation:
            Genes.load(settings.annotation, reference, settings.transcripts)
        elif settings.transcripts:
            raise InputError("--transcripts", "there are no genes to choose among", "Give --annotation")


def _check_labels(sheet: Sheet, forest: bool, mistakes: Problems) -> None:
    for case in sheet.cases:
        if "truth" not in case.training and len(case.callers) < 2:
            remedy = "Give a VCF of the sample's somatic variants, or two callers' VCFs in columns such as vcf_mutect"
            mistakes.append((case.tumor.row, f"truth is empty. {remedy}."))
    for column in ("artifacts", "confident") if forest else ():
        lacking = [case.tumor.row for case in sheet.cases if column not in case.training]
        if len(lacking) < len(sheet.cases):
            mistakes += [
                (row, f"{column} is empty. A forest takes it for every sample or for none.") for row in lacking
            ]


def _check_purpose(sheet: Sheet, settings: CheckSettings, mistakes: Problems) -> None:
    alone = [case.tumor for case in sheet.cases if not case.normal]
    if settings.training:
        _check_labels(sheet, settings.forest, mistakes)
    elif alone and settings.fasta and not (settings.resources or settings.no_germline_resource):
        cause = f"{alone[0].name} has no normal and the run has no germline resource"
        remedy = "Give a germline resource such as gnomAD, or go ahead with --no-germline-resource"
        mistakes.append((alone[0].row, f"{cause}, so its germline would be called somatic. {remedy}."))


@cache  # several tumors may share a normal
def _platform(path: Path, index: Path, reference: Reference) -> str:
    with opened(path, reference, index) as file:
        sample_name(file)
        return detect_platform(file)


@contextmanager
def _named_by_address(locator: Locator, addresses: list[str]) -> Iterator[None]:
    """In a task a file has a path of its own, which would mean nothing to whoever wrote the sheet."""
    try:
        yield
    except InputError as error:
        by_path = {str(path): address for address in addresses if (path := locator.local(address))}
        paths = re.compile("|".join(map(re.escape, sorted(by_path, key=len, reverse=True))))
        raise InputError(*(paths.sub(lambda found: by_path[found[0]], text) for text in error.args)) from error


def _check_lane(reads: Reads, locator: Locator, reference: Reference | None) -> dict[str, Any]:
    address, index = locator.find_reads(reads)
    found = {"path": address, "index": index, "platform": None}
    path, index_path = locator.local(address), locator.local(index)
    if reference and path and index_path:
        with _named_by_address(locator, [address, index]):
            found["platform"] = _platform(path, index_path, reference)
    return found


def _check_reads(
    reads: Reads, platform: str | None, locator: Locator, reference: Reference | None, problems: Problems
) -> dict[str, Any] | None:
    lanes = []
    for lane in reads.lanes:
        with noted(problems, lane.row):
            lanes += [_check_lane(lane, locator, reference)] if lane.path else []
    if len(lanes) < len(reads.lanes):
        return None
    if reference and lanes[1:] and all(lane["platform"] for lane in lanes):  # all could be opened
        paths, indexes = (
            tuple(filter(None, (locator.local(lane[key]) for lane in lanes))) for key in ("path", "index")
        )
        with noted(problems, reads.row), _named_by_address(locator, [lane["path"] for lane in lanes]):
            open_samples(ScanSettings(paths, reference.path, tumor_index=indexes, platform=platform), reference)
    return {"name": reads.name or None, **lanes[0], "later_lanes": lanes[1:]}


def _check_case(
    case: Case, settings: CheckSettings, locator: Locator, reference: Reference | None
) -> tuple[dict[str, Any], Problems]:
    problems: Problems = []
    platform = case.platform or settings.platform
    found: dict[str, Any] = {
        role: reads and _check_reads(reads, platform, locator, reference, problems)
        for role, reads in (("tumor", case.tumor), ("normal", case.normal))
    }
    found |= {"assay_files": {}, "training": {}, "callers": {}}
    for group in ("assay_files", "training", "callers") if settings.training else ("assay_files",):
        for column, typed in getattr(case, group).items():
            with noted(problems, case.tumor.row):
                found[group][column] = locator.find(typed)
    for role, address in found["assay_files"].items():
        if reference and (path := locator.local(address)):
            with noted(problems, case.tumor.row), _named_by_address(locator, [address]):
                _check_assay_file(role, path, reference)
    if settings.model and found["tumor"] and found["tumor"]["platform"] and (settings.forest or not settings.training):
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
    warnings += _unindexed(settings.resources)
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
