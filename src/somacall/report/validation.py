"""A validation's figures in words, for the terminal and the MultiQC report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

_TYPES = {"snv": "SNVs", "indel": "Indels", "repeat_indel": "Repeat indels"}


def _vaf(share: float) -> str:
    return f"{100 * share:g}%"


def _sensitivity(level: Mapping[str, Any]) -> str:
    low, high = level["interval"]
    return f"{level['called']}/{level['sites']} ({low:.1%}-{high:.1%})"


def _limit(limit: Mapping[str, Any]) -> str:
    if limit["vaf"] is None:
        return "not reached"
    low, high = limit["interval"]
    bounds = [f"over {_vaf(low)}"] if low else []
    bounds += [f"at most {_vaf(high)}" if high else "no upper bound"]
    return f"{_vaf(limit['vaf'])} ({', '.join(bounds)})"


def sensitivity_rows(result: Mapping[str, Any]) -> list[dict[str, str]]:
    """A row for each VAF, then the limits of detection."""
    rows: dict[float, dict[str, str]] = {}
    for level in result["sensitivity"]:
        rows.setdefault(level["vaf"], {"VAF": _vaf(level["vaf"])})[_TYPES[level["type"]]] = _sensitivity(level)
    spiked = dict.fromkeys(level["type"] for level in result["sensitivity"])
    limits = {_TYPES[kind]: _limit(result["limit_of_detection"][kind]) for kind in spiked}
    return [*rows.values(), {"VAF": "LoD", **limits}]


def false_calls(result: Mapping[str, Any]) -> str:
    def rate(kind: str) -> str:
        return "{calls:,}, or {per_mb:,.1f} per Mb ({interval[0]:,.1f}-{interval[1]:,.1f})".format(**counts[kind])

    counts = result["false_calls"]
    text = f"False calls in {result['callable_bases']:,} callable bases: {rate('all')}."
    return text + f" Without those that may be germline: {rate('other')}." * bool(counts["may_be_germline"]["calls"])


def as_text(result: Mapping[str, Any]) -> str:
    qc, rate = result["qc"], result["mutations_per_mb"]["spiked"]
    lines = [
        f"Spike-ins called, with 95% intervals ({result['series']['seeds']} seeds, {rate:g} spike-ins per Mb):",
        pd.DataFrame(sensitivity_rows(result)).to_string(index=False),
        false_calls(result),
        f"The untouched sample: {result['depth']:,.0f}x, QC {qc['state']}",
        *(f"  {finding['state']}: {finding['reason']}" for finding in qc["findings"]),
    ]
    return "\n".join(lines)
