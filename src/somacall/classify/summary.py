"""What a sample's summary says of its calls."""

from typing import Any

import numpy as np
import pandas as pd

from somacall.classify.filters import BIT, NOT_SOMATIC
from somacall.evidence.layout import MAX_INDEL
from somacall.store.tables import Evidence

FORMAT_VERSION = 1
_FEWEST_HETEROZYGOUS = 30
_MOST_OVERSIZED = 1000
_SUBSTITUTIONS = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
CHANNELS = [f"{before}[{change}]{after}" for change in _SUBSTITUTIONS for before in "ACGT" for after in "ACGT"]


def median_depth(bins: pd.DataFrame, column: str) -> float:
    """Over the targeted bases in bins that have reads."""
    if bins.empty:
        return 0.0
    return round(float(np.quantile(bins[column], 0.5, weights=bins["bases"], method="inverted_cdf")), 1)


def listed_share(calls: pd.DataFrame) -> float | None:
    """Of the real SNVs that look heterozygous, the share that any resource lists."""
    fraction = calls["alt_count"] / calls["depth"]
    real = (calls["filters"] & ~(NOT_SOMATIC | BIT["VariantCluster"]) == 0) & (calls["substitution"] < 6)
    heterozygous = real & fraction.between(0.4, 0.6)
    listed = calls["population_af"].notna() | calls["in_panel"]
    return round(float(listed[heterozygous].mean()), 4) if heterozygous.sum() >= _FEWEST_HETEROZYGOUS else None


def count_calls(calls: pd.DataFrame, rows: np.ndarray, evidence: Evidence, callable_bases: int) -> dict[str, Any]:
    failed = calls["filters"].to_numpy()[rows]
    passed = calls.iloc[rows[failed == 0]]
    ref, alt = passed["ref"].str.len(), passed["alt"].str.len()
    snv, undecided = passed[(ref == 1) & (alt == 1)], int((passed["state"] == "undecided").sum())
    channels = (16 * snv["substitution"] + 4 * snv["base_before"] + snv["base_after"]).astype(int)
    fractions = np.histogram(passed["alt_count"] / passed["depth"], 50, (0, 1))[0]
    oversized = evidence.read("oversized")

    def per_mb(count: int) -> float | None:
        return round(1e6 * count / callable_bases, 3) if callable_bases else None

    return {
        "result": "not_assessed" if not callable_bases else "variants_found" if len(passed) else "none_found",
        "calls": {
            "pass": len(passed), "snv": len(snv), "multi_base": int(((ref == alt) & (ref > 1)).sum()),
            "indel": int((ref != alt).sum()), "undecided": undecided, "rescued": int((passed["rescued"] > 0).sum()),
        },
        "tmb": per_mb(len(passed) - undecided),
        "tmb_with_undecided": per_mb(len(passed)),
        # Each record counts under the first filter that it fails.
        "funnel": {
            "screened_out": evidence.screened_out,
            **{name: int((failed & (2 * bit - 1) == bit).sum()) for name, bit in BIT.items()},
            "PASS": len(passed),
        },
        "beyond_limit": {
            "max_indel": MAX_INDEL,
            "count": len(oversized),
            "alleles": oversized.assign(pos=oversized["pos"] + 1).head(_MOST_OVERSIZED).to_dict("records"),
        },
        "spectrum": dict(zip(CHANNELS, np.bincount(channels, minlength=len(CHANNELS)), strict=True)),
        "allele_fractions": fractions,
    }  # fmt: skip
