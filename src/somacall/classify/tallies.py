"""What the summary and QC need of all the alleles, as sums that add up over a genome's parts."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from somacall.classify import thresholds as limit
from somacall.classify.filters import BIT, NOT_SOMATIC

Tallies = Counter[Any]


def is_record(calls: pd.DataFrame, genotype_only: bool) -> np.ndarray:
    sought = calls["driver"].notna() | (not genotype_only)
    return ((calls["candidate"] & sought) | calls["genotype"]).to_numpy()


def tally(calls: pd.DataFrame, genotype_only: bool, min_qual: float) -> Tallies:
    """Each record counts under the first filter that it fails. ("homozygous", contig) counts unlisted bases."""
    failed = calls["filters"].to_numpy()[is_record(calls, genotype_only)]
    real = calls["filters"] & ~(NOT_SOMATIC | BIT["VariantCluster"]) == 0
    snv = (calls["substitution"] < 6) & (calls["end"] - calls["start"] == 1)
    heterozygous = real & snv & (calls["alt_count"] / calls["depth"]).between(0.4, 0.6)
    homozygous = calls["candidate"] & (calls["alt_count"] >= limit.HOMOZYGOUS * calls["depth"]) & ~calls["listed"]
    spans = (calls["end"] - calls["start"])[homozygous].clip(1, limit.LONGEST_DIFFERENCE)
    by_contig = spans.groupby(calls["chrom"][homozygous], observed=True).sum()
    counts: dict[Any, Any] = {
        **{name: (failed & (2 * bit - 1) == bit).sum() for name, bit in BIT.items()},
        **{("homozygous", contig): bases for contig, bases in by_contig.items()},
        "heterozygous": heterozygous.sum(),
        "listed_heterozygous": (heterozygous & (calls["listed"] | calls["in_panel"])).sum(),
        "demoted": ((calls["qual"] < min_qual) & (calls["uncalibrated_qual"] >= np.float32(min_qual))).sum(),
    }
    return Counter({name: int(count) for name, count in counts.items()})
