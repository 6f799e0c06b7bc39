"""Coding TMB as labs report it: non-synonymous mutations from a VAF of 5%, less known drivers, per coding Mb."""

from typing import Any

import pandas as pd

from somacall.annotation.genes import Genes
from somacall.classify.burden import burden
from somacall.classify.chain import Decisions
from somacall.formats.intervals import Intervals
from somacall.store.evidence import Evidence

LEAST_VAF = 0.05
_NON_SYNONYMOUS = "missense_variant|stop_gained|stop_lost|start_lost|frameshift_variant|inframe_"


def _assessed(decisions: Decisions, evidence: Evidence) -> Intervals:
    gaps = decisions.power.unassessed
    gaps = gaps[gaps["reason"].isin(["thin_normal", "normal_loss"])]
    return evidence.intervals("callable").subtract(Intervals.of(gaps["chrom"], gaps["start"], gaps["end"]))


def coding_burden(
    variants: pd.DataFrame, decisions: Decisions, evidence: Evidence, genes: Genes | None
) -> dict[str, Any]:
    """The summary's keys, from the PASS calls with their names."""
    keys: dict[str, Any] = dict.fromkeys(("tmb", "tmb_interval", "tmb_mutations", "tmb_bases"))
    if genes is None:
        keys["tmb_note"] = "it needs --annotation"
    elif evidence.scan["candidate_rule"]["min_fraction"] > LEAST_VAF:
        keys["tmb_note"] = f"--min-fraction is over {LEAST_VAF:g}"
    else:
        exons, assessed = genes.coding(), _assessed(decisions, evidence)
        bases = assessed.intersect(Intervals.of(exons["chrom"], exons["start"], exons["end"])).size
        counted = variants[
            variants["consequence"].str.contains(_NON_SYNONYMOUS)
            & (variants["alt_count"] >= LEAST_VAF * variants["depth"] - 1e-9)
            & variants["driver"].isna()
            & assessed.padded(1).contains(variants["chrom"], variants["start"])
        ]
        found = burden(counted, bases, evidence.scan["genotype_only"], decisions.summary["qc"]["state"])
        keys = {**found, "tmb_mutations": len(counted), "tmb_bases": bases}
    return {f"coding_{name}": value for name, value in keys.items() if name != "tmb_with_undecided"}
