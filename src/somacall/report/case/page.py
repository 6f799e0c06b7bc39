"""ID.case.html: one patient's result on one page, which needs no network and prints."""

from pathlib import Path

import pandas as pd

from somacall.errors import InputError
from somacall.report import markup
from somacall.report.case import gaps, sample, variants
from somacall.report.case.pictures import MOST_PICTURES, draw_pictures
from somacall.report.case.result import PAGE, Result
from somacall.report.found import KINDS, Output, read_output
from somacall.report.reads import drawing
from somacall.report.records import allele_of
from somacall.scan.plan import Plan

_STYLE = Path(__file__).with_name("page.css")


def _running_head(name: str) -> str:
    """Every printed sheet names its sample. As CSS escapes, a name can be nothing but text."""
    text = "".join(f"\\{ord(letter):06x}" for letter in name)
    return f'@page {{ @bottom-left {{ content: "{text}"; font: 8pt sans-serif; }} }}'


def write_case_page(folder: Path, name: str, reads: Plan | None) -> Result:
    """Write the page beside a sample's result files. `reads` is the plan of their scan, for the pictures."""
    path = folder / f"{name}.summary.json"
    if (summary := read_output(path, KINDS["calls"][1])) is None:
        raise InputError(path, "not the summary of a sample", "Give the outdir of `call` or `classify`")
    result = Result(Output(name, path, summary))
    leading = pd.concat([result.drivers, result.others]).head(MOST_PICTURES)
    pictures = draw_pictures(result, reads, list(map(allele_of, leading.itertuples()))) if reads else None
    sections = [
        sample.heading(result),
        sample.qc(result),
        sample.glance(result),
        variants.drivers(result),
        variants.others(result),
        variants.reads(result, pictures),
        sample.copy_number(result),
        sample.burden(result),
        gaps.not_excluded(result),
        sample.provenance(result),
    ]
    page = markup.page(f"{name}: somatic variants", sections, [drawing.STYLE, _STYLE], _running_head(name))
    result.output.beside(PAGE).write_text(page, "utf-8")
    return result
