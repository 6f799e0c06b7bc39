"""The steps after `classify`, and the files that they write."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from somacall.annotation.burden import coding_burden
from somacall.annotation.gene_table import gene_table
from somacall.annotation.genes import CHOICES, Genes
from somacall.annotation.maf import maf_table
from somacall.annotation.microsatellites import instability
from somacall.annotation.variants import name_variants, write_variants
from somacall.classify.chain import Decisions
from somacall.classify.output import write_results
from somacall.classify.panels import Panels
from somacall.formats.reference import Reference
from somacall.formats.tsv import write_tsv
from somacall.store.evidence import Evidence


def _measures(passed: pd.DataFrame, paired: bool) -> dict[str, Any]:
    """The columns of variants.tsv that follow the names."""
    normal = {
        "normal_vaf": (passed["normal_alt"] / passed["normal_depth"]).round(4),
        "normal_alt_count": passed["normal_alt"],
        "normal_depth": passed["normal_depth"],
    }
    return {
        "driver": passed["driver"],
        "qual": passed["qual"],
        "vaf": (passed["alt_count"] / passed["depth"]).round(4),
        "alt_count": passed["alt_count"],
        "depth": passed["depth"],
        **(normal if paired else dict.fromkeys(normal)),
        "state": passed["state"],
        "p_somatic": passed["p_somatic"].round(4),
        "phase_set": passed["phase_set"],
    }


def _source(genes: Genes) -> dict[str, Any]:
    counts = genes.table["choice"].value_counts()
    return {"file": genes.path.name, "transcripts": {name: int(counts.get(n, 0)) for n, name in enumerate(CHOICES)}}


def write_annotated(
    folder: Path, decisions: Decisions, evidence: Evidence, reference: Reference, genes: Genes | None, panels: Panels
) -> dict[str, Any]:
    """Write a sample's results into a folder that the caller stages. Gives the summary."""
    calls, rows, sample = decisions.calls, decisions.records, evidence.sample
    passed = calls.iloc[rows[calls["filters"].to_numpy()[rows] == 0]]
    names = name_variants(passed, genes)
    variants, measures = passed.join(names), _measures(passed, evidence.paired)
    write_variants(folder / f"{sample}.variants.tsv", variants.assign(**measures), list(measures))
    write_tsv(folder / f"{sample}.maf", maf_table(variants, evidence.scan["samples"], reference))
    by_gene, copy_number = gene_table(decisions, evidence, genes, panels.depths)
    write_tsv(folder / f"{sample}.genes.tsv", by_gene)
    summary = {
        **decisions.summary,
        "annotation": genes and _source(genes),
        **coding_burden(variants, decisions, evidence, genes),
        "msi": instability(evidence, decisions.summary),
        "copy_number": copy_number,
    }
    write_results(folder, replace(decisions, summary=summary), evidence, names if genes else None)
    return summary
