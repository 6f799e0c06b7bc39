"""The share of a call's CPU time that goes to names, MSI, copy number by gene and the case page.

python -m benchmarks.case_cost [--keep FOLDER]
"""

import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.copy_number import ASSAYS, FIRST_SEED, inputs, simulated
from benchmarks.harness import call, row, sections
from somacall.annotation import run as annotation
from somacall.annotation.genes import Genes
from somacall.cli import results
from somacall.scan import run as scanning

STEPS = {
    "Names and TMB": [
        (Genes, "load"),
        *((annotation, name) for name in ("name_variants", "write_variants", "maf_table", "coding_burden")),
    ],
    "MSI": [(scanning, "repeat_lengths"), (annotation, "instability")],
    "Copy number": [(scanning, "target_depths"), (annotation, "gene_table")],
    "Case page": [(results, "write_case_page")],
}


def _timed(function, step: str, spent: Counter):
    def timed(*arguments):
        started, result = time.process_time(), function(*arguments)
        spent[step] += time.process_time() - started
        return result

    return timed


def _call(folder: Path, assay: str) -> tuple[float, Counter]:
    spent = Counter()
    for step, functions in STEPS.items():
        for owner, name in functions:
            setattr(owner, name, _timed(getattr(owner, name), step, spent))
    call(folder / "timed", "illumina", **inputs(folder, True), assay=assay)
    return time.process_time(), spent


def shares(scratch: Path) -> None:
    """Each call has a process of its own, whose start counts. The faster of two is given, as the first may compile."""
    row("Pair", "Call, CPU s", *STEPS, "Added")
    for assay in ("panel", "wgs"):
        folder = simulated(scratch, assay, FIRST_SEED)
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            total, spent = min(pool.map(_call, [folder] * 2, [assay] * 2))
        added = spent.total() / (total - spent.total())
        row(ASSAYS[assay][0], f"{total:.1f}", *(f"{spent[step]:.2f}" for step in STEPS), f"{added:.1%}")


if __name__ == "__main__":
    sections(shares)
