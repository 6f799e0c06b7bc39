"""Are the reads deep enough, and everywhere that they should be?"""

from typing import Any

import pandas as pd

from somacall.classify import thresholds as limit
from somacall.classify.coverage import Breadth
from somacall.classify.qc.findings import Findings, graded, named
from somacall.formats.contigs import plain_name
from somacall.formats.intervals import Intervals
from somacall.verdict.sites import THIN_NORMAL


def why_nothing(reads: dict[str, int], min_mapq: int) -> str:
    fate = max(reads, key=reads.__getitem__)
    if not reads[fate]:
        return "there are no reads on the targets"
    if fate == "used":
        return "no targeted base is deep enough, or the reference is N there"
    cause = f"low mapping quality (under {min_mapq})" if fate == "low_mapping_quality" else fate.replace("_", " ")
    return f"{reads[fate]} of {sum(reads.values())} reads were left out for this reason: {cause}"


def depths(summary: dict[str, Any]) -> Findings:
    depth, assay = summary["depth"], limit.ASSAY_LIMITS[summary["settings"]["assay"]]
    yield from graded(depth < assay.warn_depth, depth < assay.fail_depth, f"the median depth is {depth:g}")
    if (normal := summary["normal_depth"]) is not None:
        warn, fail = limit.NORMAL_DEPTH_LIMITS
        yield from graded(normal < warn, normal < fail, f"the normal's median depth is {normal:g}")


def too_deep(where: Intervals) -> Findings:
    places = [f"{contig}:{start + 1}-{end}" for contig, spans in where.spans.items() for start, end in spans.tolist()]
    return graded(bool(places), False, f"the reads are over the depth limit at {named(places)}, which is not assessed")


def _lacking(covered: pd.Series, expected: pd.Series, chromosome: pd.Series, warn: float, words: str) -> Findings:
    """One finding for the whole and its chromosomes. Tumors lose Y, and it is hard to map, so it only ever warns."""
    on_y = covered.index.map(plain_name) == "Y"
    whole = float(covered[~on_y].sum() / expected[~on_y].sum()) if expected[~on_y].any() else 1.0
    share = covered / expected
    poor = chromosome & (share < limit.MUCH_MISSING) & (~on_y | (share < limit.ALL_MISSING))
    large = expected >= min(limit.LARGE_CHROMOSOME, limit.ALL_MISSING * expected.sum())
    gone = poor & large & (share < limit.ALL_MISSING) & ~on_y
    reason = words.format(f"{'only ' * (whole < warn)}{whole:.0%}")
    if poor.any() and len(share) > 1:
        reason += "; least of " + named([f"{name} ({value:.0%})" for name, value in share[poor].sort_values().items()])
    return graded(whole < warn or poor.any(), whole < limit.MUCH_MISSING or gone.any(), reason)


def _without_targets(table: pd.DataFrame, assay: str) -> Findings:
    """A capture's targets are not known, but an exome has some on every chromosome."""
    share = (table["callable"] / table["expected"])[table.index.map(plain_name) != "Y"]
    gone = list(share.index[share < limit.ALL_MISSING * share.median()]) if assay == "exome" else []
    yield from graded(False, bool(gone), f"almost nothing of {named(gone)} is callable")
    yield from graded(True, False, "without --intervals, targets that lack reads cannot be told from other bases")


def breadth(coverage: Breadth, summary: dict[str, Any]) -> Findings:
    table, settings = coverage.contigs, summary["settings"]
    table = table[(table.index.map(plain_name) != "Y") | (summary["sex"] == "XY")]
    warn = limit.CALLABLE_LIMIT if coverage.targeted else limit.GENOME_CALLABLE_LIMIT
    named_bases, total = coverage.targeted or settings["genotype_only"], table.sum()
    words = "{} of the " + ("targets" if named_bases else "region" if settings["region"] else "genome") + " is callable"
    if masked := total["masked"] > limit.MUCH_MISSING * (total["expected"] - total["callable"]):
        words += ", as the FASTA has N under the other reads, unlike the one that they were aligned to"
    if settings["assay"] != "wgs" and not (named_bases or masked) and total["callable"] < warn * total["expected"]:
        yield from _without_targets(table, settings["assay"])
    else:
        yield from _lacking(table["callable"], table["expected"], table["chromosome"], warn, words)
    words = f"the normal has {THIN_NORMAL} or more molecules on {{}} of the callable bases"
    yield from _lacking(table["callable"] - table["thin_normal"], table["callable"], table["chromosome"], warn, words)
