"""What follows from comparing a tumor with its normal: a refusal, or alleles whose absence there says nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr

from somacall.classify.thresholds import NEAR_GERMLINE, UNDER_A_HAPLOTYPE
from somacall.errors import InputError
from somacall.formats.intervals import Intervals
from somacall.store.evidence import Evidence
from somacall.verdict.genotypes import LEAST_SHARE
from somacall.verdict.identity import DIFFERENT, SWAPPED, Pair, check_pair


def discordance(pair: Pair) -> str:
    return (
        f"of {pair.sites} inherited SNPs, {pair.tumor_only} have an allele in the tumor alone "
        f"and {pair.normal_only} in the normal alone"
    )


def checked_pair(
    evidence: Evidence, sites: pd.DataFrame, bins: pd.DataFrame, real: pd.DataFrame, allow_mismatch: bool
) -> Pair:
    pair = check_pair(sites, real, bins)
    refusals = {
        DIFFERENT: ("are from different people", "Check the samples' labels. After a transplant, go ahead"),
        SWAPPED: ("are swapped, as the normal has a tumor's changes", "Exchange --tumor and --normal, or go ahead"),
    }
    if pair.state in refusals and not allow_mismatch:
        files = " and ".join(evidence.scan["files"][sample]["name"] for sample in ("tumor", "normal"))
        cause, remedy = refusals[pair.state]
        raise InputError(files, f"tumor and normal {cause}: {discordance(pair)}", f"{remedy} with --allow-mismatch")
    return replace(pair, losses=pair.losses.intersect(Intervals.whole(evidence.scan["contigs"])))


def hidden_from_normal(real: pd.DataFrame, pair: Pair) -> NDArray[np.bool_]:
    """The alleles that the normal would lack even if they were inherited.

    Where it has lost a haplotype, those are spared that are too rare in the tumor to lie on every copy of that one.
    """
    absent = (real["normal_alt"] <= NEAR_GERMLINE * real["normal_depth"]).to_numpy()
    if pair.state == DIFFERENT:
        return absent
    if not pair.losses.size:
        return np.zeros(len(real), bool)
    rows = absent & pair.losses.contains(real["chrom"], real["pos"])
    alt, depth = real["alt_count"].to_numpy()[rows], real["depth"].to_numpy()[rows]
    rows[rows] = bdtr(alt, np.maximum(depth, alt), LEAST_SHARE) >= UNDER_A_HAPLOTYPE
    return rows


def without_doubtful_normal(table: pd.DataFrame, column: str, pair: Pair) -> pd.DataFrame:
    """`sites` or `bins`, for purity and contamination, which take the normal for the patient's two haplotypes."""
    if pair.state == DIFFERENT:
        return table.assign(**{name: 0 for name in table if name.startswith("normal_")})
    return table[~pair.losses.contains(table["chrom"], table[column])] if pair.losses.size else table
