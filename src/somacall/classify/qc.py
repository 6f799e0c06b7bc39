"""A sample's QC state, from the numbers of its summary."""

from typing import Any

from somacall.classify import thresholds as limit
from somacall.store.evidence import Evidence

STATES = ("pass", "warn", "fail")
_MOST_NAMED = 3


def _too_long(beyond: dict[str, Any]) -> str:
    events = [event for event in (*beyond["alleles"], *beyond["breakpoints"]) if not event["inherited"]]
    named = [
        f"{event['chrom']}:{event['pos']} ("
        + (
            "a breakpoint"
            if "length" not in event
            else f"{abs(event['length'])} bases {'lost' if event['length'] < 0 else 'gained'}"
        )
        + f", {event['alt_count']} fragments)"
        for event in sorted(events, key=lambda event: -event["alt_count"])[:_MOST_NAMED]
    ]
    more = f" and {rest} more in beyond_limit" if (rest := beyond["not_inherited"] - len(named)) else ""
    return f"the reads show changes that are too long to call, at {', '.join(named)}{more}"


def _why_nothing(reads: dict[str, int], rules: dict[str, Any]) -> str:
    fate = max(reads, key=reads.__getitem__)
    if not reads[fate]:
        return "there are no reads on the targets"
    if fate == "used":
        return "no targeted base is deep enough, or the reference is N there"
    cause = (
        f"low mapping quality (under {rules['min_mapq']})" if fate == "low_mapping_quality" else fate.replace("_", " ")
    )
    return f"{reads[fate]} of {sum(reads.values())} reads were left out for this reason: {cause}"


def quality_control(summary: dict[str, Any], evidence: Evidence, has_resource: bool) -> dict[str, Any]:
    """The worst state among the checks, and the reason of each that did not pass."""
    scan, depth, found = evidence.scan, summary["depth"], []
    assay = limit.ASSAY_LIMITS[scan["assay"]]

    def check(warn: bool, fail: bool, reason: str) -> None:
        if warn or fail:
            found.append({"state": STATES[1 + fail], "reason": reason})

    if not summary["callable_bases"]:
        check(True, True, f"nothing was assessed: {_why_nothing(summary['reads'], scan['read_rules'])}")
    else:
        check(depth < assay.warn_depth, depth < assay.fail_depth, f"the median depth is {depth:g}")
        share = summary["callable_bases"] / summary["target_bases"]
        check(
            bool(scan["files"]["intervals"]) and share < limit.CALLABLE_LIMIT,
            False,
            f"only {share:.0%} of the targets is callable",
        )
    if (normal := summary["normal_depth"]) is not None and summary["callable_bases"]:
        warn_depth, fail_depth = limit.NORMAL_DEPTH_LIMITS
        check(normal < warn_depth, normal < fail_depth, f"the normal's median depth is {normal:g}")
    check(summary["maybe_swapped"], False, "the normal looks more like a tumor than the tumor: they may be swapped")
    if (contamination := summary["contamination"]) is not None:
        warn, fail = limit.CONTAMINATION_LIMITS
        check(contamination >= warn, contamination >= fail, f"{contamination:.1%} of the reads are another person's")
    if normal is None and not has_resource:
        check(True, True, "with no normal and no resource, the calls include germline variants")
    elif normal is None and (listed := summary["listed_heterozygous"]) is not None:
        warn, fail = limit.LISTED_LIMITS
        check(listed < warn, listed < fail, f"the resources list only {listed:.0%} of the heterozygous sites")
    check(summary["beyond_limit"]["not_inherited"] > 0, False, _too_long(summary["beyond_limit"]))
    outdated = f"somacall {scan['somacall']} made this evidence and did not rebuild complex or long alleles; scan again"
    check(evidence.outdated, False, outdated)
    return {"state": max((item["state"] for item in found), key=STATES.index, default="pass"), "findings": found}
