"""Every FILTER, declared once. The VCF header, the docs and `explain` are made from these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somacall.classify import thresholds as limit
from somacall.classify.tables import FLAGS
from somacall.classify.thresholds import PlatformLimits
from somacall.evidence.events import LONG_INDEL
from somacall.presets import ASSAYS, PLATFORMS, Assay, Platform

_COMMA = pa.scalar(",", pa.large_string())


class Check(NamedTuple):
    """One condition of a hard filter, which fires when all of its conditions hold."""

    what: str
    values: Any
    sign: str  # "under" or "over"
    limit: float

    def holds(self) -> NDArray[np.bool_]:
        return np.asarray(self.values < self.limit if self.sign == "under" else self.values > self.limit)


@dataclass(frozen=True)
class Filter:
    name: str
    meaning: str
    # Set for those that scan's features decide. The first condition is the one that a record gives as its reason.
    checks: Callable[[pd.DataFrame, PlatformLimits], list[Check]] | None = None
    applies: Callable[[Platform, Assay], bool] = lambda platform, assay: True


def _long_reads(platform: Platform, _: Assay) -> bool:
    return platform.long_reads


FILTERS = (
    Filter("LowQual", "The allele is too likely an error: QUAL is under the threshold"),
    Filter(
        "LowAltBQ",
        "The bases of an SNV have a low mean quality",
        lambda t, platform: [
            Check("base quality", t["alt_bq"], "under", platform.min_alt_bq),
            Check("indel length", t["length"].abs(), "under", 1),
        ],
    ),
    Filter(
        "LowAltMQ",
        "The allele's reads have a low mean mapping quality",
        lambda t, _: [Check("mapping quality", t["alt_mq"], "under", limit.MIN_ALT_MQ)],
    ),
    Filter(
        "ReadStartEnd",
        "The allele lies near the ends of its reads far more often than the reference base does",
        lambda t, _: [Check("excess share near an end", t["near_end"] - t["ref_near_end"], "over", limit.NEAR_END)],
        lambda _, assay: not assay.shared_ends,
    ),
    Filter(
        "FragmentEnd",
        "The allele is only in soft clips at the outer ends of read pairs, as hairpins and chimeras are",
        lambda t, _: [Check("share in outer clips", t["outer_clips"] / t["alt_count"], "over", limit.OUTER_CLIPS)],
        lambda platform, assay: not platform.long_reads and not assay.shared_ends,
    ),
    Filter(
        "StrandBias",
        "The allele is nearly missing from one strand, beyond chance",
        lambda t, _: [
            Check("Fisher strand score", t["strand_phred"], "over", limit.STRAND_PHRED),
            Check("relative fraction on the poorer strand", t["weak_strand"], "under", limit.WEAK_STRAND),
        ],
    ),
    Filter(
        "Realignment",
        "Most of the allele's reads lose it when they are realigned to a nearby indel",
        lambda t, _: [Check("share realigned", t["realigned"], "over", limit.REALIGNED)],
        lambda platform, _: not platform.long_reads,
    ),
    Filter(
        "LowSeqEntropy",
        "A short indel at a low VAF in sequence of low complexity",
        lambda t, _: [
            Check("entropy", t["entropy"], "under", limit.MIN_ENTROPY),
            Check("fraction", t["fraction"], "under", limit.ENTROPY_FRACTION),
            Check("indel length", t["length"].abs(), "over", 0),
            Check("indel length", t["length"].abs(), "under", LONG_INDEL),
        ],
    ),
    Filter(
        "MultiHap",
        "The allele is about as common on both haplotypes, and not homozygous",
        lambda t, _: [
            Check("relative fraction on the other haplotype", t["stray"], "over", limit.OTHER_HAPLOTYPE_SHARE),
            Check("molecules on the other haplotype", t["other_hap_alt"], "over", limit.OTHER_HAPLOTYPE_READS),
            Check("fraction", t["fraction"], "under", limit.MULTIHAP_FRACTION),
        ],
        _long_reads,
    ),
    Filter(
        "NoAncestry",
        "The allele's reads fit neither germline haplotype, while the other reads do",
        lambda t, _: [
            Check("foreign share of its reads", t["foreign_alt"] / t["alt_count"], "over", limit.FOREIGN_ALT),
            Check(
                "foreign share of the rest",
                (t["foreign"] - t["foreign_alt"]) / (t["depth"] - t["alt_count"]),
                "under",
                limit.FOREIGN_REST,
            ),
        ],
        _long_reads,
    ),
    Filter(
        "VariantCluster",
        f"One of {limit.CLUSTER_SIZE} or more calls within {limit.CLUSTER_SPAN} bases, "
        "with signs of misplacement or error",
    ),
    Filter("NonSomatic", "Listed in the germline resource or a panel of normals"),
    Filter("Germline", "More likely germline than somatic, by the normal or else by the posterior"),
    Filter("NormalArtifact", "In the normal, at more than errors and tumor cells there explain, yet not germline"),
    Filter(
        "ThinNormal",
        "The normal is too thin here to tell and there is no germline resource, or it has lost a haplotype",
    ),
    Filter("RefCall", "A site to genotype whose allele falls short of the candidate rule"),
    Filter("PartOfAllele", "A site to genotype that the reads show only as part of a longer allele"),
)
BIT = {rule.name: np.uint32(1 << number) for number, rule in enumerate(FILTERS)}


def bits(*names: str) -> np.uint32:
    return np.uint32(sum(BIT[name] for name in names))


def names(failed: int, separator: str = ";") -> str:
    return separator.join(name for name, bit in BIT.items() if failed & int(bit))


NOT_SOMATIC = bits("NonSomatic", "Germline", "NormalArtifact", "ThinNormal")


class Failure(NamedTuple):
    """Rows that fail a filter, and why: one reason for all, or one for each."""

    filter: str
    rows: Any  # a mask
    reason: str | Iterable[str]


def flagged(flags: pd.DataFrame, failures: Iterable[Failure]) -> pd.DataFrame:
    """FLAGS: those given, and these failures. A reason is written `Filter:some_words`, as a VCF can hold it."""
    failed, reasons = flags["filters"].to_numpy(), pa.array(flags["reasons"], pa.large_string())
    reasons = reasons.combine_chunks() if isinstance(reasons, pa.ChunkedArray) else reasons
    for name, rows, reason in failures:
        if (rows := np.asarray(rows, bool)).any():
            said = [f"{name}:{text}".replace(" ", "_") for text in ([reason] if isinstance(reason, str) else reason)]
            new = (
                pa.scalar(said[0], pa.large_string()) if isinstance(reason, str) else pa.array(said, pa.large_string())
            )
            both = pc.binary_join_element_wise(reasons.filter(rows), new, _COMMA, null_handling="skip")
            failed, reasons = failed | BIT[name] * rows, pc.replace_with_mask(reasons, pa.array(rows), both)
    return FLAGS.of({"filters": failed, "reasons": pd.array(reasons, dtype="str")}, flags.index)


def unflagged(index: pd.Index) -> pd.DataFrame:
    reasons = pd.array(pa.nulls(len(index), pa.large_string()), dtype="str")
    return FLAGS.of({"filters": np.zeros(len(index), np.uint32), "reasons": reasons}, index)


def hard_filters(table: pd.DataFrame, among: NDArray[np.bool_], platform: str, assay: str) -> list[Failure]:
    failures = []
    for rule in FILTERS:
        if rule.checks and rule.applies(PLATFORMS[platform], ASSAYS[assay]):
            first, *_ = checks = rule.checks(table, limit.PLATFORM_LIMITS[platform])
            rows = np.logical_and.reduce([among, *(check.holds() for check in checks)])
            reasons = [f"{first.what} {value:.3g} {first.sign} {first.limit:g}" for value in first.values[rows]]
            failures.append(Failure(rule.name, rows, reasons))
    return failures
