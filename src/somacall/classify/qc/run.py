"""A sample's QC state: the worst among the findings of every check."""

from typing import Any

import pandas as pd

from somacall.classify.coverage import Breadth
from somacall.classify.origin import SampleTraits
from somacall.classify.qc import damage, reads, references, samples
from somacall.classify.qc.findings import STATES, Findings, graded
from somacall.classify.tallies import Tallies
from somacall.store.evidence import Evidence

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
        + f", {event['alt_count']} molecules)"
        for event in sorted(events, key=lambda event: -event["alt_count"])[:_MOST_NAMED]
    ]
    more = f" and {rest} more in beyond_limit" if (rest := beyond["not_inherited"] - len(named)) else ""
    return f"the reads show changes that are too long to call, at {', '.join(named)}{more}"


def _of_reads(
    summary: dict[str, Any], passed: pd.DataFrame, tallies: Tallies, traits: SampleTraits, coverage: Breadth
) -> Findings:
    platform = summary["settings"]["platform"]
    yield from reads.depths(summary)
    yield from reads.breadth(coverage, summary)
    other_fasta = list(references.fasta(tallies, coverage, summary["files"]["fasta"]))
    if any(finding["state"] == "fail" for finding in other_fasta):  # its differences pass for SNPs that all agree on
        for check in ["identity"] * bool(traits.pair) + ["contamination"]:
            yield from graded(True, False, f"{check} could not be checked against this FASTA")
    else:
        yield from samples.pairing(traits.pair) if traits.pair else ()
        yield from samples.contamination(summary)
    yield from other_fasta
    yield from references.unlisted_contigs(traits.unlisted_contigs, passed, coverage)
    yield from damage.error_load(summary["errors"], platform, is_normal=False)
    yield from damage.error_load(summary["normal_errors"], platform, is_normal=True)
    if (traits.pair or traits.has_resource) and not summary["settings"]["genotype_only"]:
        yield from damage.call_load(passed, summary["callable_bases"], summary["errors"])


def quality_control(
    summary: dict[str, Any],
    evidence: Evidence,
    passed: pd.DataFrame,
    tallies: Tallies,
    traits: SampleTraits,
    coverage: Breadth,
) -> dict[str, Any]:
    """The state, and the reason of each check that did not pass, failures first."""
    scan = evidence.scan
    found = list(scan.get("findings", ()))
    if summary["callable_bases"]:
        found += _of_reads(summary, passed, tallies, traits, coverage)
    else:
        cause = reads.why_nothing(summary["reads"], summary["settings"]["min_mapq"])
        found += graded(True, True, f"nothing was assessed: {cause}")
    found += reads.too_deep(evidence.intervals("too_deep"))
    found += references.resources(summary, traits.has_resource)
    found += graded(summary["beyond_limit"]["not_inherited"] > 0, False, _too_long(summary["beyond_limit"]))
    outdated = f"somacall {scan['somacall']} made this evidence and did not rebuild complex or long alleles; scan again"
    found += graded(evidence.outdated, False, outdated)
    found.sort(key=lambda finding: -STATES.index(finding["state"]))
    return {"state": found[0]["state"] if found else "pass", "findings": found}
