"""Tumor mutational burden."""

from typing import Any

import pandas as pd
from scipy.special import gammaincinv

from somacall.classify.thresholds import LEAST_TMB_BASES

_TAIL = 0.025


def burden(passed: pd.DataFrame, bases: int, genotype_only: bool, qc_state: str) -> dict[str, Any]:
    """The summary's keys, from the PASS records and the bases on which a mutation could have passed.

    The undecided calls of a sample tend to be wrong together, so the interval spans from none of them to all.
    """
    obstacles = {
        "--genotype-only seeks no mutations": genotype_only,
        f"{bases / 1e6:.3g} Mb were assessed, and it takes {LEAST_TMB_BASES / 1e6:g}": bases < LEAST_TMB_BASES,
        "QC failed": qc_state == "fail",
    }
    if note := next((reason for reason, holds in obstacles.items() if holds), None):
        return {"tmb": None, "tmb_interval": None, "tmb_with_undecided": None, "tmb_note": note}
    undecided = passed.loc[passed["state"] == "undecided", "p_somatic"]
    decided = len(passed) - len(undecided)
    limits = gammaincinv(decided, _TAIL) if decided else 0, gammaincinv(len(passed) + 1, 1 - _TAIL)

    def per_mb(count: float) -> float:
        return round(1e6 * float(count) / bases, 3)

    return {
        "tmb": per_mb(decided + undecided.sum()),
        "tmb_interval": list(map(per_mb, limits)),
        "tmb_with_undecided": per_mb(len(passed)),
        "tmb_note": None,
    }
