"""Sensitivity, the limit of detection and false calls per Mb, each with its 95% interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from scipy.special import gammaincinv

from somacall.comparison.metrics import wilson
from somacall.validation.calling import CALLED
from somacall.validation.spike_ins import TYPES

DETECTED = 0.95  # the sensitivity that defines the limit of detection
FEWEST_SITES = 20  # with fewer, even one miss is over 5%, and none says little
GERMLINE_VAF = 0.3  # a heterozygous allele seldom falls below this


def sensitivity(spike_ins: pd.DataFrame) -> list[dict[str, Any]]:
    """By type and intended VAF. A site counts whether or not it drew a molecule."""
    rows = []
    for kind in TYPES:
        for vaf, own in spike_ins[spike_ins["type"] == kind].groupby("vaf"):
            missed = own.loc[own["outcome"] != CALLED, "outcome"].str.split(";").str[0]
            called = len(own) - len(missed)
            rows.append({
                "type": kind, "vaf": vaf, "sites": len(own), "called": called, "sensitivity": called / len(own),
                "interval": wilson(called, len(own)), "missed": missed.value_counts().to_dict(),
            })  # fmt: skip
    return rows


def detection_limit(levels: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The lowest VAF of one type's series from which all reach 95%, or None.

    The interval runs from the highest VAF that surely falls short to the lowest above it that surely does not.
    """
    reached: list[Mapping[str, Any]] = []
    for level in sorted(levels, key=lambda level: -level["vaf"]):
        if level["sensitivity"] < DETECTED or level["sites"] < FEWEST_SITES:
            break
        reached.append(level)
    low = max((level["vaf"] for level in levels if level["interval"][1] < DETECTED), default=None)
    high = min((level["vaf"] for level in reached if level["interval"][0] >= DETECTED), default=None)
    return {"vaf": reached[-1]["vaf"] if reached else None, "interval": [low, high]}


def may_be_germline(calls: pd.DataFrame, paired: bool) -> pd.Series:
    """Without a normal, the person's rare variants are among the calls."""
    return (calls["vaf"] >= GERMLINE_VAF) & (not paired)


def per_mb(calls: int, bases: int) -> dict[str, Any]:
    """With the exact Poisson interval."""
    limits = gammaincinv(calls, 0.025) if calls else 0, gammaincinv(calls + 1, 0.975)
    rate, *interval = (round(1e6 * float(count) / bases, 3) for count in (calls, *limits))
    return {"calls": calls, "per_mb": rate, "interval": interval}
