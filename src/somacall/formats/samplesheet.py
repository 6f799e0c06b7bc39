"""Samplesheets: nf-core/sarek's, with a row per file, or one with a row per case. Lanes take a row each."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from somacall.formats.sheet_rows import CALLER_COLUMN, TRAINING_FILES, Case, Reads, Row, Sheet
from somacall.formats.tables import read_table

_REQUIRED = {"sample": ("sample_id", "sample_name", "id")}
COLUMNS = {
    **dict.fromkeys(("bam", "bai", "cram", "crai", "status", "lane", "fastq_2"), ()),
    **dict.fromkeys(("platform", "assay", "cancer_type", *TRAINING_FILES), ()),
    "intervals": ("target_bed",),
    "primers": ("primer_bed",),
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
_OF_A_SAMPLE = ("sex", "platform", "assay", "purity", "cancer_type")
_ALIGNED = r"(?i)\.(?:bam|cram)$"
_BED = r"(?i)\.bed(?:\.gz)?$"


def _joined(reads: Iterable[Reads | None]) -> Reads | None:
    """A row per case repeats the normal beside each lane of the tumor, or the reverse, so a file counts once."""
    lanes: dict[str, Reads] = {}
    for lane in filter(None, reads):
        lanes.setdefault(lane.path, lane)
    distinct = tuple(lanes.values())
    return replace(distinct[0], later_lanes=distinct[1:]) if distinct else None


def _sample_of(lanes: list[tuple[Row, Case]]) -> Case:
    """What one row says of a sample holds for all its lanes."""
    stated: dict[str, tuple[int, object]] = {}
    seen: dict[tuple[str, ...], int] = {}
    for row, case in lanes:
        lane, files = row.text("lane"), (case.tumor.path, case.normal.path if case.normal else "")
        if (first := seen.setdefault((lane,), row.number)) != row.number:
            row.refuse(f"lane {lane} of {case.tumor.name} is also in row {first}", "Give each lane its own name")
        elif (first := seen.setdefault(files, row.number)) != row.number and case.tumor.path:
            row.refuse(f"{case.tumor.path} is also in row {first}", "Give each lane its own file")
        values = {name: getattr(case, name) for name in _OF_A_SAMPLE} | case.assay_files | case.training
        values |= {"status": row.status, "normal_sample": case.normal and case.normal.name}
        for name, value in (values | {f"vcf_{name}": path for name, path in case.callers.items()}).items():
            if value and stated.setdefault(name, (row.number, value))[1] != value:
                first, other = stated[name]
                row.refuse(
                    f"{name} is {value}, but {other} for the same sample in row {first}", "Correct one of the two"
                )
    cases = [case for _, case in lanes]
    merged: dict[str, Any] = {name: stated[name][1] for name in _OF_A_SAMPLE if name in stated}
    for name in ("assay_files", "training", "callers"):
        merged[name] = {column: path for case in cases for column, path in getattr(case, name).items()}
    merged |= {role: _joined(getattr(case, role) for case in cases) for role in ("tumor", "normal")}
    if "normal_sample" in stated:
        merged["normal"] = replace(merged["normal"], name=stated["normal_sample"][1])
    return replace(cases[0], **merged)


def _join_lanes(rows: list[Row]) -> dict[Row, Case]:
    """Each sample by its first row. Rows that name no lane stay apart, so a name that was reused is still refused."""
    samples: dict[object, list[tuple[Row, Case]]] = {}
    for row in rows:
        case = row.case()
        key = (case.patient, case.tumor.name) if row.text("lane") else row.number
        samples.setdefault(key, []).append((row, case))
    return {lanes[0][0]: _sample_of(lanes) for lanes in samples.values()}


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
        sheet.refuse(case.tumor.row, cause, "Give each sample its own name, or name its lanes in a column lane")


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
    for column in normals[0].assay_files if normals else ():
        for case in (case for case in tumors if column not in case.assay_files):
            remedy = f"Give it in this row too, if it holds for {case.tumor.name}"
            sheet.warnings.append((case.tumor.row, f"only the normal's row has {column}, which is not used. {remedy}."))
    normal = normals[0].tumor if normals else None
    return [replace(case, normal=case.normal or normal, sex=sexed.sex) for case in tumors]


def _by_patient(sheet: Sheet, samples: dict[Row, Case]) -> list[Case]:
    patients: dict[str, dict[str, list[Case]]] = {}
    for row, case in samples.items():
        if not case.patient:
            row.refuse("patient is empty", "Name the patient: that is how a tumor finds its normal")
        patient = patients.setdefault(case.patient.casefold() or f"\n{row.number}", {"0": [], "1": []})
        patient[row.status or "1"].append(case)
    paired = (case for members in patients.values() for case in _pair(sheet, members["1"], members["0"]))
    return sorted(paired, key=lambda case: case.tumor.row)


def _check_files(sheet: Sheet) -> None:
    seen: dict[str, Reads] = {}
    for case in sheet.cases:
        normal = {lane.path for lane in case.normal.lanes} if case.normal else set()
        for lane in (lane for lane in case.tumor.lanes if lane.path):
            if lane.path in normal:
                sheet.refuse(lane.row, f"{lane.path} is both tumor and normal", "Give the normal's own file")
            if (first := seen.setdefault(lane.path, lane)) is not lane:
                sheet.warnings.append((lane.row, f"{lane.path} is also the tumor in row {first.row}."))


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
        elif table[column].str.contains(_BED).any():
            sheet.warnings.append(
                (0, f"the column {column} is not used. Name it intervals or primers, to use its BEDs.")
            )
        elif not CALLER_COLUMN.fullmatch(column):
            sheet.warnings.append((0, f"the column {column} is not used."))
    by_case = "bam_tumor" in table or "bam_normal" in table
    by_patient = not by_case and "status" in table and "patient" in table
    samples = _join_lanes([Row(sheet, number, cells, by_patient) for number, cells in table.to_dict("index").items()])
    sheet.cases = list(samples.values())
    _check_names(sheet, sheet.cases)
    if by_patient:
        sheet.cases = _by_patient(sheet, samples)
    elif not by_case and ("status" in table or "patient" in table):
        sheet.refuse(0, "a sheet with a row per file needs both patient and status", "Add the other column")
    if not sheet.cases:
        sheet.refuse(0, "it names no tumor", "Add a row for each tumor; in sarek's layout, with status 1")
    _check_files(sheet)
    return sheet
