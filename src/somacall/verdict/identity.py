"""Whether a tumor and its normal are two samples of one person, and the right way round."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtr

from somacall.formats.intervals import NO_SPANS, Intervals, inside
from somacall.verdict.fractions import tumor_only_snvs
from somacall.verdict.genotypes import compare_genotypes
from somacall.verdict.sites import CONTIG_SPAN, AlleleCounts, Floats, Ints, SnpSites, contigs_of

MATCHED, UNCHECKED = "matched", "unchecked"
DIFFERENT, MAYBE_DIFFERENT = "different people", "maybe different people"
SWAPPED, MAYBE_SWAPPED = "swapped", "maybe swapped"
SAME_READS, BOTH_TUMOR = "same reads", "both tumor"

_LEAST_DEPTH = 12
_SUSPECT = 0.35
_BLOCK = 30  # sites with the alternative allele: about 25 kb of a genome
_CLEAR, _LIKELY, _LEAST_GAINED = 9.0, 3.0, 4  # log odds of two people, and the sites that it takes to say so
_USUAL_LOSSES = 3  # chromosomes of a normal; HCC1395's has lost parts of three


@dataclass(frozen=True)
class Pair:
    state: str
    sites: int  # see Genotypes
    tumor_only: int
    normal_only: int
    losses: Intervals  # where the normal has lost a haplotype


def check_pair(sites: pd.DataFrame, real: pd.DataFrame | None = None, bins: pd.DataFrame | None = None) -> Pair:
    """`real`, the tumor's real candidates, lets a swap be seen in a genome without copy-number changes.

    `bins` lets a copy be seen without any SNP.
    """
    contigs = contigs_of(sites)
    counts = SnpSites.of(sites, contigs)
    counts = counts[(counts.tumor.depth >= _LEAST_DEPTH) & (counts.normal.depth >= _LEAST_DEPTH)]
    found = compare_genotypes(counts)
    losses = found.losses
    if found.log_odds >= _CLEAR and found.tumor_only >= _LEAST_GAINED:
        state, losses = DIFFERENT, NO_SPANS
    elif _same_depths(bins) or _share_reads(counts):
        state = SAME_READS
    else:
        intact = counts[~inside(losses, counts.place)]
        in_normal, in_both = _imbalances(intact)
        swap = in_normal + _many_losses(losses, found.tumor_only, found.normal_only)  # each is 1 if clear alone
        swap += _mutations_in_normal(intact, real) if real is not None and len(intact) else 0
        states = {
            SWAPPED: swap >= 1,
            BOTH_TUMOR: in_both >= 1,
            MAYBE_DIFFERENT: found.log_odds >= _LIKELY and found.tumor_only > 1,
            MAYBE_SWAPPED: swap >= _SUSPECT,
            MATCHED: found.log_odds <= -_LIKELY,
        }
        state = next((name for name, holds in states.items() if holds), UNCHECKED)
    starts, ends = (losses % CONTIG_SPAN).T
    stretches = Intervals.of(np.asarray(contigs)[losses[:, 0] // CONTIG_SPAN], starts, ends)
    return Pair(state, found.sites, found.tumor_only, found.normal_only, stretches)


def _same_depths(bins: pd.DataFrame | None) -> bool:
    """Part of a file may be missing from its copy."""
    if bins is None:
        return False
    both = bins[(bins["normal_depth"] >= _LEAST_DEPTH) & (bins["tumor_depth"] % 1 > 0)]
    return len(both) > 0 and bool((both["tumor_depth"] == both["normal_depth"]).mean() > 0.9)


def _share_reads(counts: SnpSites) -> bool:
    """Whether fractions agree better than two draws of molecules can, as when one file is a part of the other."""
    apart = 20_000 if (counts.phase_set >= 0).any() else 500
    mixed = counts[counts.tumor.shows_both(0.15) | counts.normal.shows_both(0.15)]
    mixed = mixed[np.diff(mixed.place // apart, prepend=-1) != 0]
    tumor, normal = mixed.tumor, mixed.normal
    pooled = (tumor.alt + normal.alt) / (tumor.depth + normal.depth)
    variance = pooled * (1 - pooled) * (1 / tumor.depth + 1 / normal.depth)
    chi_square = ((tumor.fraction - normal.fraction) ** 2 / variance).sum()
    return len(mixed) >= 5 and bool(chi_square < 0.7 * len(mixed) and chdtr(len(mixed), chi_square) < 1e-5)


def _many_losses(losses: NDArray[np.int64], tumor_only: int, normal_only: int) -> float:
    """The evidence of more LOH than a normal has, where the tumor has little."""
    chromosomes = len(np.unique(losses[:, 0] // CONTIG_SPAN))
    return max(chromosomes / _USUAL_LOSSES - 1, 0) * (tumor_only > 2 * normal_only)


def _imbalance(sample: AlleleCounts, block: Ints) -> Floats:
    """Each block's mean squared distance from one half, less what counting explains."""
    fraction = sample.fraction
    excess = (fraction - 0.5) ** 2 - fraction * (1 - fraction) / (sample.depth - 1)
    return np.bincount(block, excess) / np.bincount(block)


def _imbalances(counts: SnpSites) -> tuple[float, float]:
    """The evidence of stretches that are imbalanced in the normal alone, where hardly any are in the tumor alone;
    and that of stretches that are as imbalanced in both."""
    either = counts.normal.shows_both(0.25) | counts.tumor.shows_both(0.25)
    # A mutation is in one sample only, and would pass for imbalance in the other.
    shared = np.minimum(counts.tumor.fraction, counts.normal.fraction) >= 0.1
    either &= shared | (counts.frequency >= 0.05)
    # A stretch must be far longer than the reads, whose chance imbalance would pass for real.
    stretches = either.sum() // (200 if (counts.phase_set >= 0).any() else 60)
    if stretches < 4:
        return 0.0, 0.0
    stretch = np.arange(either.sum()) * stretches // either.sum()
    of_normal = _imbalance(counts.normal[either], stretch)
    excess = of_normal - _imbalance(counts.tumor[either], stretch)
    noise = np.mean(1 / counts.normal.depth[either] + 1 / counts.tumor.depth[either]) / 4
    clear = max(0.008, 0.8 * noise)
    # A normal made from few molecules is noisier everywhere, not in stretches.
    in_normal = (excess > clear + max(np.quantile(excess, 0.15), 0)).sum()
    in_tumor = (excess < -clear / 2).sum()
    in_both = (
        (of_normal > 2 * clear + max(float(np.quantile(of_normal, 0.15)), 0)) & (abs(excess) < of_normal / 2)
    ).sum()
    swapped = in_normal / max(4, 0.05 * stretches, 8 * in_tumor)
    return float(swapped), float(in_both / max(8, 0.1 * stretches, in_normal + in_tumor))


def _mutations_in_normal(counts: SnpSites, real: pd.DataFrame) -> float:
    """The evidence of unlisted alleles that are in the normal alone, where the tumor has lost no haplotype."""
    tumor, normal, block = counts.tumor, counts.normal, counts.blocks(_BLOCK)
    private = np.isnan(counts.frequency) & (tumor.alt == 0) & (tumor.depth >= 20) & (normal.alt >= 5)
    heterozygous = normal.shows_both(0.25)
    kept = np.bincount(block, heterozygous & tumor.shows_both(0.3))
    intact = (kept >= 6) & (kept >= 0.65 * np.bincount(block, heterozygous))
    found = (private & (normal.fraction >= 0.2) & intact[block]).sum()
    return float(found / max(25, 0.001 * heterozygous.sum(), 5 * tumor_only_snvs(real).sum()))
