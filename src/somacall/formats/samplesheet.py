"""Samplesheets: nf-core/sarek's, with a row per file, or one with a row per case."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from somacall.errors import InputError
from somacall.formats.outputs import check_name
from somacall.formats.tables import MISSING, read_table

_ALIGN_FIRST = "Align them first (minimap2, pbmm2, bwa mem, or nf-core/sarek), then sort and index the BAM"
TRAINING_FILES = ("truth", "germline", "confident")
_REQUIRED = {"sample": ("sample_id", "sample_name", "id")}
COLUMNS = {
    **dict.fromkeys(("bam", "bai", "cram", "crai", "status", "lane", "fastq_2"), ()),
    **dict.fromkeys(("platform", "assay", "cancer_type", *TRAINING_FILES), ()),
    "patient": ("patient_id",),
    "sex": ("gender",),
    "purity": ("tumor_purity", "tumour_purity"),
    "fastq_1": ("fastq", "spring_1"),
    "normal_sample": ("normal_id",),
    "bam_tumor": ("bam_tumour", "tumor_bam", "tumour_bam", "cram_tumor", "tumor_cram", "tumor", "tumour"),
    "bai_tumor": ("bai_tumour", "tumor_bai", "tumour_bai", "crai_tumor", "tumor_crai", "tumor_index"),
    "bam_normal": ("normal_bam", "cram_normal", "normal_cram", "normal"),
    "bai_normal": ("normal_bai", "crai_normal", "normal_crai", "normal_index"),
}
# Each value, with the other words for it.
CHOICES = {
    "sex": {"XX": ("f", "female"), "XY": ("m", "male"), "": ("unknown",)},
    "platform": {"ont": ("nanopore",), "hifi": ("pacbio", "pb"), "illumina": ("ilmn",), "": ()},
    "assay": {"wgs": ("genome",), "exome": ("wes",), "panel": (), "amplicon": (), "": ()},
    "status": {"0": ("0.0", "normal"), "1": ("1.0", "tumor", "tumour")},
}
_ALIGNED = r"(?i)\.(?:bam|cram)$"
_UNALIGNED = re.compile(r"\.(fastq|fq|fasta|fa|pod5|fast5|spring|ora)(\.gz|\.bz2|\.zst)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Reads:
    """A BAM or CRAM, with its path and its index's as they were typed."""

    row: int
    name: str
    path: str
    index: str


@dataclass(frozen=True)
class Case:
    """A tumor to call. Text that the sheet does not give is empty."""

    tumor: Reads
    normal: Reads | None
    patient: str
    sex: str
    platform: str
    assay: str
    purity: float | None
    cancer_type: str
    training: dict[str, str]


@dataclass
class Sheet:
    """The cases, which are fit to run only if there is no mistake. Row 0 stands for the whole sheet."""

    cases: list[Case] = field(default_factory=list)
    mistakes: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)

    def refuse(self, row: int, cause: str, remedy: str) -> None:
        self.mistakes.append((row, f"{cause}. {remedy}."))


@contextmanager
def noted(problems: list[tuple[int, str]], row: int) -> Iterator[None]:
    """Note a mistake and carry on, so that all can be told at once."""
    try:
        yield
    except InputError as error:
        problems.append((row, str(error)))


class _Row:
    def __init__(self, sheet: Sheet, number: int, cells: Mapping[str, str]) -> None:
        self.sheet, self.number, self.cells = sheet, number, cells

    def refuse(self, cause: str, remedy: str) -> None:
        self.sheet.refuse(self.number, cause, remedy)

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return "" if cell.lower() in (*MISSING, "-") else cell

    def name(self, column: str) -> str:
        cell = unicodedata.normalize("NFC", self.cells[column])  # macOS writes accents apart from their letters
        if not cell:
            self.refuse(f"{column} is empty", "Give it a name")
        elif re.fullmatch(r"\d[.,]\d+E\+\d\d", cell):
            self.refuse(f"a spreadsheet has rounded {column} to {cell}", "Format the column as text")
        else:
            with noted(self.sheet.mistakes, self.number):
                check_name(cell, column)
        return cell

    def choice(self, column: str) -> str:
        word = self.text(column).lower()
        for value, others in CHOICES[column].items():
            if word in (value.lower(), *others):
                return value
        allowed = " or ".join(filter(None, CHOICES[column]))
        self.refuse(f"{column} is {self.cells[column]!r}", f"Write {allowed}")
        return ""

    def purity(self) -> float | None:
        text = self.text("purity")
        if found := re.fullmatch(r"(\d*[.,]?\d+(?:[eE][-+]?\d+)?) ?(%?)", text):
            purity = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
            if 0 < purity <= 1:
                return purity
        if text:
            self.refuse(f"purity is {text!r}", "Write a share above 0, such as 0.6 or 60%")
        return None

    def reads(self, name: str, columns: tuple[str, ...], indexes: tuple[str, ...]) -> Reads:
        path, *others = [cell for cell in map(self.text, columns) if cell] or [""]
        if others:
            self.refuse("it names more than one file of reads", f"Fill one of {', '.join(columns)}")
        elif _UNALIGNED.search(path) or (not path and self.text("fastq_1")):
            self.refuse(f"{path or self.text('fastq_1')} holds unaligned reads", _ALIGN_FIRST)
            path = ""
        elif not path:
            self.refuse("it names no reads", "Give a BAM or CRAM under bam_tumor, bam or cram")
        return Reads(self.number, name, path, next(filter(None, map(self.text, indexes)), ""))

    def case(self) -> Case:
        """The row's own sample, as a tumor."""
        tumor = self.reads(self.name("sample"), ("bam_tumor", "bam", "cram"), ("bai_tumor", "bai", "crai"))
        normal = None
        if self.text("bam_normal") or self.text("bai_normal"):
            name = self.text("normal_sample") and self.name("normal_sample")
            normal = self.reads(name, ("bam_normal",), ("bai_normal",))
        return Case(
            tumor=tumor,
            normal=normal,
            patient=self.cells.get("patient", ""),
            sex=self.choice("sex"),
            platform=self.choice("platform"),
            assay=self.choice("assay"),
            purity=self.purity(),
            cancer_type=self.text("cancer_type"),
            training={column: self.text(column) for column in TRAINING_FILES if self.text(column)},
        )


def _check_names(sheet: Sheet, cases: list[Case]) -> None:
    """A name is a folder of results, and some file systems ignore case."""
    seen: dict[str, Case] = {}
    for case in cases:
        first = seen.setdefault(case.tumor.name.casefold(), case)
        if first is case or not case.tumor.name:
            continue
        cause = f"sample {case.tumor.name} is also in row {first.tumor.row}"
        if first.patient != case.patient:
            cause += f", under patient {first.patient}"
        sheet.refuse(case.tumor.row, cause, "Give each sample its own name; join lanes with samtools merge")


def _pair(sheet: Sheet, tumors: list[Case], normals: list[Case]) -> list[Case]:
    """One patient's tumors, each with the normal and with the sex that any of the rows gives."""
    first, *others = members = sorted(tumors + normals, key=lambda case: case.tumor.row)
    sexed = next((case for case in members if case.sex), first)
    for case in others:
        if case.patient != first.patient:
            cause = f"patient {case.patient} is spelled {first.patient} in row {first.tumor.row}"
            sheet.refuse(case.tumor.row, cause, "Spell it one way")
        if case.sex and case.sex != sexed.sex:
            cause = f"sex is {case.sex}, but {sexed.sex} for the same patient in row {sexed.tumor.row}"
            sheet.refuse(case.tumor.row, cause, "Correct one of the two")
    for case in normals[1:]:
        if case.tumor.name != normals[0].tumor.name:
            cause = f"patient {case.patient} already has a normal in row {normals[0].tumor.row}"
            sheet.refuse(case.tumor.row, cause, "Keep one, or give the tumor status 1")
    if normals and not tumors:
        sheet.warnings.append((first.tumor.row, f"patient {first.patient} has a normal but no tumor to call."))
    normal = normals[0].tumor if normals else None
    return [replace(case, normal=case.normal or normal, sex=sexed.sex) for case in tumors]


def _by_patient(sheet: Sheet, rows: list[_Row], cases: list[Case]) -> list[Case]:
    patients: dict[str, dict[str, list[Case]]] = {}
    for row, case in zip(rows, cases, strict=True):
        if not case.patient:
            row.refuse("patient is empty", "Name the patient: that is how a tumor finds its normal")
        patient = patients.setdefault(case.patient.casefold() or f"\n{row.number}", {"0": [], "1": []})
        patient[row.choice("status") or "1"].append(case)
    paired = (case for members in patients.values() for case in _pair(sheet, members["1"], members["0"]))
    return sorted(paired, key=lambda case: case.tumor.row)


def _check_files(sheet: Sheet) -> None:
    seen: dict[str, Reads] = {}
    for case in sheet.cases:
        tumor = case.tumor
        if tumor.path and case.normal and case.normal.path == tumor.path:
            sheet.refuse(tumor.row, f"{tumor.path} is both tumor and normal", "Give the normal's own file")
        if tumor.path and (first := seen.setdefault(tumor.path, tumor)) is not tumor:
            sheet.warnings.append((tumor.row, f"{tumor.path} is also the tumor in row {first.row}."))


def _check_comments(sheet: Sheet, comments: Mapping[int, list[str]]) -> None:
    """A row that names reads may have been commented out, or be meant, with a name that starts with `#`."""
    for number, cells in comments.items():
        if not any(re.search(_ALIGNED, cell) for cell in cells[1:]):
            continue
        if re.match(r"#\d", cells[0]):
            remedy = "Remove the # to call it, or put a space after the # to skip it"
            sheet.refuse(number, f"{cells[0]} may be a name or a row that is commented out", remedy)
        else:
            sheet.warnings.append((number, f"{cells[0]} starts with #, so its row is a comment and is not called."))


def read_samplesheet(path: Path) -> Sheet:
    sheet, comments = Sheet(), dict[int, list[str]]()
    table = read_table(path, _REQUIRED, COLUMNS, keep_others=True, comments=comments)
    _check_comments(sheet, comments)
    for column in table.columns.difference([*_REQUIRED, *COLUMNS]):
        # A misspelled bam_normal must not turn a pair into a tumor alone.
        if table[column].str.contains(_ALIGNED).any():
            sheet.refuse(0, f"the column {column} names reads, but is unknown", "Name it bam_tumor or bam_normal")
        else:
            sheet.warnings.append((0, f"the column {column} is not used."))
    rows = [_Row(sheet, number, cells) for number, cells in table.to_dict("index").items()]
    sheet.cases = [row.case() for row in rows]
    _check_names(sheet, sheet.cases)
    by_case = "bam_tumor" in table or "bam_normal" in table
    if not by_case and "status" in table and "patient" in table:
        sheet.cases = _by_patient(sheet, rows, sheet.cases)
    elif not by_case and ("status" in table or "patient" in table):
        sheet.refuse(0, "a sheet with a row per file needs both patient and status", "Add the other column")
    if not sheet.cases:
        sheet.refuse(0, "it names no tumor", "Add a row for each tumor; in sarek's layout, with status 1")
    _check_files(sheet)
    return sheet
