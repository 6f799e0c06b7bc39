"""A sample's QC state, from the numbers of its summary."""

from typing import Any

from somacall.presets import ASSAYS

STATES = ("pass", "warn", "fail")
CONTAMINATION_LIMITS = (0.02, 0.05)  # warn, fail
LISTED_LIMITS = (0.8, 0.5)
CALLABLE_LIMIT = 0.9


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


def quality_control(summary: dict[str, Any], scan: dict[str, Any], has_resource: bool) -> dict[str, Any]:
    """The worst state among the checks, and the reason of each that did not pass."""
    assay, depth, found = ASSAYS[scan["assay"]], summary["depth"], []

    def check(warn: bool, fail: bool, reason: str) -> None:
        if warn or fail:
            found.append({"state": STATES[1 + fail], "reason": reason})

    if not summary["callable_bases"]:
        check(True, True, f"nothing was assessed: {_why_nothing(summary['reads'], scan['read_rules'])}")
    else:
        check(depth < assay.warn_depth, depth < assay.fail_depth, f"the median depth is {depth:g}")
        share = summary["callable_bases"] / summary["target_bases"]
        check(
            bool(scan["files"]["intervals"]) and share < CALLABLE_LIMIT,
            False,
            f"only {share:.0%} of the targets is callable",
        )
    if (normal := summary["normal_depth"]) is not None and summary["callable_bases"]:
        check(normal < 15, normal < 5, f"the normal's median depth is {normal:g}")
    check(summary["maybe_swapped"], False, "the normal looks more like a tumor than the tumor: they may be swapped")
    if (contamination := summary["contamination"]) is not None:
        warn, fail = CONTAMINATION_LIMITS
        check(contamination >= warn, contamination >= fail, f"{contamination:.1%} of the reads are another person's")
    if normal is None and not has_resource:
        check(True, True, "with no normal and no resource, the calls include germline variants")
    elif normal is None and (listed := summary["listed_heterozygous"]) is not None:
        warn, fail = LISTED_LIMITS
        check(listed < warn, listed < fail, f"the resources list only {listed:.0%} of the heterozygous sites")
    return {"state": max((item["state"] for item in found), key=STATES.index, default="pass"), "findings": found}
