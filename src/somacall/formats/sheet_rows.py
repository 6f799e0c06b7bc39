"""A samplesheet's cases, and how one row's cells are read."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from somacall.errors import InputError
from somacall.formats.outputs import check_name
from somacall.formats.tables import MISSING

_ALIGN_FIRST = "Align them first (minimap2, pbmm2, bwa mem, or nf-core/sarek), then sort and index the BAM"
TRAINING_FILES = ("truth", "germline", "confident", "artifacts")
ASSAY_FILES = ("intervals", "primers")
# Each value, with the other words for it.
CHOICES = {
    "sex": {"XX": ("f", "female"), "XY": ("m", "male"), "": ("unknown",)},
    "platform": {"ont": ("nanopore",), "hifi": ("pacbio", "pb"), "illumina": ("ilmn",), "": ()},
    "assay": {"wgs": ("genome",), "exome": ("wes",), "panel": (), "amplicon": (), "": ()},
    "status": {"0": ("0.0", "normal"), "1": ("1.0", "tumor", "tumour")},
}
CALLER_COLUMN = re.compile(r"vcf[_ -](\w[\w.-]*)", re.IGNORECASE)
_UNALIGNED = re.compile(r"\.(fastq|fq|fasta|fa|pod5|fast5|spring|ora)(\.gz|\.bz2|\.zst)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Reads:
    """A BAM or CRAM, with its path and its index's as they were typed."""

    row: int
    name: str
    path: str
    index: str
    later_lanes: tuple["Reads", ...] = ()

    @property
    def lanes(self) -> tuple["Reads", ...]:
        return (self, *self.later_lanes)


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
    assay_files: dict[str, str]  # paths by column, as are the next two
    training: dict[str, str]
    callers: dict[str, str]  # other callers' VCFs, by the caller's name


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


class Row:
    def __init__(self, sheet: Sheet, number: int, cells: Mapping[str, str], by_patient: bool) -> None:
        self.sheet, self.number, self.cells = sheet, number, cells
        self.status = self.choice("status") if by_patient else ""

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

    def files(self, columns: Iterable[str]) -> dict[str, str]:
        return {column: self.text(column) for column in columns if self.text(column)}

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
            assay_files=self.files(ASSAY_FILES),
            training=self.files(TRAINING_FILES),
            callers={
                found[1]: path
                for name, path in self.files(self.cells).items()
                if (found := CALLER_COLUMN.fullmatch(name))
            },
        )
