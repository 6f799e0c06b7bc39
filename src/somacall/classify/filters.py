"""Every FILTER, declared once. The VCF header, the docs and `explain` are made from these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.evidence.events import LONG_INDEL
from somacall.presets import Assay, Platform

CLUSTER_SIZE, CLUSTER_SPAN = 3, 200
_CLEAN_READS, _CLEAN_Z = 15, 1.5


class Check(NamedTuple):
    """One condition of a hard filter, which fires when all of its conditions hold."""

    what: str
    values: Any
    sign: str  # "<" or ">"
    limit: float

    def holds(self) -> NDArray[np.bool_]:
        return np.asarray(self.values < self.limit if self.sign == "<" else self.values > self.limit)


@dataclass(frozen=True)
class Filter:
    name: str
    meaning: str
    checks: Callable[[pd.DataFrame, Platform], list[Check]] | None = None  # set for those that scan's features decide
    applies: Callable[[Platform, Assay], bool] = lambda platform, assay: True


def _long_reads(platform: Platform, _: Assay) -> bool:
    return platform.long_reads


FILTERS = (
    Filter("LowQual", "The allele is too likely an error: QUAL is under the threshold"),
    Filter(
        "LowAltBQ",
        "The bases of an SNV have a low mean quality",
        lambda t, p: [
            Check("alt_bq", t["alt_bq"], "<", p.min_alt_bq),
            Check("indel length", t["length"].abs(), "<", 1),
        ],
    ),
    Filter(
        "LowAltMQ",
        "The allele's reads have a low mean mapping quality",
        lambda t, p: [Check("alt_mq", t["alt_mq"], "<", p.min_alt_mq)],
    ),
    Filter(
        "ReadStartEnd",
        "The allele lies near the ends of its reads far more often than the reference base does",
        lambda t, p: [Check("near_end - ref_near_end", t["near_end"] - t["ref_near_end"], ">", p.near_end)],
        lambda _, assay: not assay.shared_ends,
    ),
    Filter(
        "StrandBias",
        "The allele is nearly missing from one strand, beyond chance",
        lambda t, p: [
            Check("strand_phred", t["strand_phred"], ">", p.strand_phred),
            Check("weak_strand", t["weak_strand"], "<", p.weak_strand),
        ],
    ),
    Filter(
        "Realignment",
        "Most of the allele's reads lose it when they are realigned to a nearby indel",
        lambda t, p: [Check("realigned", t["realigned"], ">", p.realigned)],
        lambda platform, _: not platform.long_reads,
    ),
    Filter(
        "LowSeqEntropy",
        "A short indel at a low fraction in sequence of low complexity",
        lambda t, p: [
            Check("entropy", t["entropy"], "<", p.min_entropy),
            Check("fraction", t["fraction"], "<", p.entropy_fraction),
            Check("indel length", t["length"].abs(), ">", 0),
            Check("indel length", t["length"].abs(), "<", LONG_INDEL),
        ],
    ),
    Filter(
        "MultiHap",
        "The allele is about as common on both haplotypes, and not homozygous",
        lambda t, _: [
            Check("other_hap_alt", t["other_hap_alt"], ">", 2),
            Check("stray", t["stray"], ">", 0.6),
            Check("fraction", t["fraction"], "<", 0.5),
        ],
        _long_reads,
    ),
    Filter(
        "NoAncestry",
        "The allele's reads fit neither germline haplotype, while the other reads do",
        lambda t, _: [
            Check("foreign share of the allele's reads", t["foreign_alt"] / t["alt_count"], ">", 0.6),
            Check(
                "foreign share of the rest", (t["foreign"] - t["foreign_alt"]) / (t["depth"] - t["alt_count"]), "<", 0.2
            ),
        ],
        _long_reads,
    ),
    Filter("VariantCluster", f"One of {CLUSTER_SIZE} or more calls within {CLUSTER_SPAN} bases"),
    Filter("NonSomatic", "Listed in the germline resource or a panel of normals"),
    Filter("Germline", "More likely germline than somatic, by the normal or else by the posterior"),
    Filter("NormalArtifact", "At a like low fraction in tumor and normal"),
    Filter("ThinNormal", "The normal is too thin here to tell, and there is no germline resource"),
    Filter("RefCall", "A site to genotype whose allele falls short of the candidate rule"),
)
BIT = {rule.name: np.uint32(1 << number) for number, rule in enumerate(FILTERS)}


def bits(*names: str) -> np.uint32:
    return np.uint32(sum(BIT[name] for name in names))


NOT_SOMATIC = bits("NonSomatic", "Germline", "NormalArtifact", "ThinNormal")


def hard_filters(table: pd.DataFrame, platform: Platform, assay: Assay) -> NDArray[np.uint32]:
    failed = np.zeros(len(table), np.uint32)
    for rule in FILTERS:
        if rule.checks and rule.applies(platform, assay):
            failed |= BIT[rule.name] * np.logical_and.reduce([check.holds() for check in rule.checks(table, platform)])
    return failed


def on_clean_reads(table: pd.DataFrame, platform: Platform) -> NDArray[np.bool_]:
    """Alleles whose short reads are many, and differ from the reference no more often than the others do.

    The calls of a false cluster share their reads, so these are no part of one.
    """
    clean = (table["alt_count"] >= _CLEAN_READS) & (table["noise_z"] < _CLEAN_Z)
    return clean.to_numpy() & (not platform.long_reads)


def clustered(chrom: NDArray[np.integer], pos: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which of these sorted calls lie in a cluster."""
    found, step = np.zeros(len(pos), bool), CLUSTER_SIZE - 1
    starts = np.flatnonzero((chrom[step:] == chrom[:-step]) & (pos[step:] - pos[:-step] < CLUSTER_SPAN))
    found[starts[:, None] + np.arange(CLUSTER_SIZE)] = True
    return found


def names(failed: int, separator: str = ";") -> str:
    return separator.join(name for name, bit in BIT.items() if failed & int(bit))
