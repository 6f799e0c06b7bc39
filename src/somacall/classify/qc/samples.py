"""Are the reads the patient's, and the normal's a normal's?"""

from typing import Any

from somacall.classify import thresholds as limit
from somacall.classify.pairing import discordance
from somacall.classify.qc.findings import Findings, graded, named
from somacall.verdict import identity


def pairing(pair: identity.Pair) -> Findings:
    lost = "so somatic variants are taken for germline"
    failures = {
        identity.DIFFERENT: f"tumor and normal are from different people: {discordance(pair)}",
        identity.SWAPPED: "tumor and normal are swapped, as the normal has a tumor's changes",
        identity.SAME_READS: f"the normal is a copy of the tumor or shares its reads, {lost}",
        identity.BOTH_TUMOR: f"the normal has the tumor's copy-number changes, {lost}",
    }
    warnings = {
        identity.MAYBE_DIFFERENT: f"tumor and normal may be from different people: {discordance(pair)}",
        identity.MAYBE_SWAPPED: "the normal looks more like a tumor than the tumor: they may be swapped",
        identity.UNCHECKED: f"identity could not be checked, as too few SNPs tell: {discordance(pair)}",
    }
    yield from graded(pair.state in warnings, pair.state in failures, (failures | warnings).get(pair.state, ""))
    stretches = [f"{name}:{start + 1}-{end}" for name, spans in pair.losses.spans.items() for start, end in spans]
    reason = f"the normal has lost a haplotype at {named(stretches)}, so it cannot tell somatic from inherited there"
    yield from graded(bool(stretches), False, reason)


def contamination(summary: dict[str, Any]) -> Findings:
    if (share := summary["contamination"]) is None:
        return graded(True, False, "contamination could not be checked, as too few common SNPs are covered and listed")
    warn, fail = limit.CONTAMINATION_LIMITS
    return graded(share >= warn, share >= fail, f"{share:.1%} of the reads are another person's")
