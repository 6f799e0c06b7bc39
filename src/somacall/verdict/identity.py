"""Whether a tumor and its normal are one person's, and the right way round."""

import numpy as np
import pandas as pd

from somacall.verdict.fractions import tumor_only_snvs
from somacall.verdict.sites import Alleles, Floats, Ints, Mask, SnpSites, contigs_of

DIFFERENT, SWAPPED, MAYBE_SWAPPED = "different people", "swapped", "maybe swapped"

_LEAST_DEPTH = 12
_SUSPECT = 0.35
_BLOCK = 30  # sites with the alternative allele: about 25 kb of a genome


def check_pair(sites: pd.DataFrame, real: pd.DataFrame | None = None) -> str | None:
    """`DIFFERENT` or `SWAPPED` where the evidence is clear, `MAYBE_SWAPPED` where it falls short, else None.

    A tumor can lose an inherited allele but not gain one. `real`, the tumor's real candidates, lets a swap
    be seen in a genome without copy-number changes.
    """
    counts = SnpSites.of(sites, contigs_of(sites))
    counts = counts[(counts.tumor.depth >= _LEAST_DEPTH) & (counts.normal.depth >= _LEAST_DEPTH)]
    if not len(counts):
        return None
    tumor, normal, block = counts.tumor, counts.normal, counts.blocks(_BLOCK)
    # An unlisted allele that only the tumor shows is what a somatic mutation looks like.
    inherited = ~np.isnan(counts.frequency) | (normal.fraction > 0.5)
    gained, lost = _only_in(tumor, normal) & inherited, _only_in(normal, tumor)
    carried = (normal.fraction >= 0.25) | gained
    if gained.sum() >= max(8, 0.04 * carried.sum()):
        # A pure tumor given as the normal also lacks alleles, but only where it has no heterozygous site.
        beside = np.bincount(block, normal.shows_both(0.3))[block] >= 3
        if (gained & beside).sum() >= max(6, 0.3 * gained.sum()) and lost.sum() >= 0.2 * gained.sum():
            return DIFFERENT
        if (lost & _both_listed(counts)).sum() >= max(4, 0.2 * gained.sum()):
            return DIFFERENT
    # Each is 1 where it would be clear alone.
    swap = _imbalance_in_normal(counts) + (0 if real is None else _mutations_in_normal(counts, block, real))
    return SWAPPED if swap >= 1 else MAYBE_SWAPPED if swap >= _SUSPECT else None


def _only_in(sample: Alleles, other: Alleles) -> Mask:
    """Sites where `other` is homozygous and `sample` clearly has the allele that it lacks."""
    lacking = np.where(other.fraction > 0.5, sample.ref, sample.alt)
    return (other.minor_fraction <= 0.04) & (lacking >= 4) & (lacking >= 0.25 * sample.depth)


def _both_listed(counts: SnpSites) -> Mask:
    """Sites that cannot be mutations of a tumor that was given as the normal."""
    return ~np.isnan(counts.frequency) | (counts.tumor.fraction > 0.5)


def _imbalance(sample: Alleles, block: Ints) -> Floats:
    """Each block's mean squared distance from one half, less what counting explains."""
    fraction = sample.fraction
    excess = (fraction - 0.5) ** 2 - fraction * (1 - fraction) / (sample.depth - 1)
    return np.bincount(block, excess) / np.bincount(block)


def _imbalance_in_normal(counts: SnpSites) -> float:
    """The evidence of stretches that are imbalanced in the normal alone, where hardly any are in the tumor alone."""
    either = counts.normal.shows_both(0.25) | counts.tumor.shows_both(0.25)
    # A mutation is in one sample only, and would pass for imbalance in the other.
    shared = np.minimum(counts.tumor.fraction, counts.normal.fraction) >= 0.1
    either &= shared | (counts.frequency >= 0.05)
    # A stretch must be far longer than the reads, whose chance imbalance would pass for real.
    stretches = either.sum() // (200 if (counts.phase_set >= 0).any() else 60)
    if stretches < 4:
        return 0.0
    stretch = np.arange(either.sum()) * stretches // either.sum()
    excess = _imbalance(counts.normal[either], stretch) - _imbalance(counts.tumor[either], stretch)
    noise = np.mean(1 / counts.normal.depth[either] + 1 / counts.tumor.depth[either]) / 4
    clear = max(0.008, 0.8 * noise)
    # A normal made from few molecules is noisier everywhere, not in stretches.
    in_normal = (excess > clear + max(np.quantile(excess, 0.15), 0)).sum()
    return float(in_normal / max(4, 0.05 * stretches, 8 * (excess < -clear / 2).sum()))


def _mutations_in_normal(counts: SnpSites, block: Ints, real: pd.DataFrame) -> float:
    """The evidence of unlisted alleles that are in the normal alone, where the tumor has lost no haplotype."""
    tumor, normal = counts.tumor, counts.normal
    private = np.isnan(counts.frequency) & (tumor.alt == 0) & (tumor.depth >= 20) & (normal.alt >= 5)
    heterozygous = normal.shows_both(0.25)
    kept = np.bincount(block, heterozygous & tumor.shows_both(0.3))
    intact = (kept >= 6) & (kept >= 0.65 * np.bincount(block, heterozygous))
    found = (private & (normal.fraction >= 0.2) & intact[block]).sum()
    return float(found / max(25, 0.001 * heterozygous.sum(), 5 * tumor_only_snvs(real).sum()))
