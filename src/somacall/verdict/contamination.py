"""The share of a tumor's reads that come from another person."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from somacall.verdict.imbalance import beta_binomial, capped
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import AlleleCounts, Floats, Ints, SnpSites, contigs_of, spread_out

_ENOUGH_SITES, _MOST_SITES = 1000, 16_000
_SHARES = np.concatenate([[0], np.geomspace(0.002, 0.4, 40)])
# Over a third base's rate. Transitions are the commoner errors, and misaligned reads lean to the reference.
_ERROR_MULTIPLES = {False: np.geomspace(0.7, 3.3, 13), True: np.geomspace(0.7, 7.5, 13)}  # by whether a site is ALT
_ODD_SITES, _NOISY_SITES = 0.03, 0.03  # with any fraction, as in collapsed repeats, and with a few percent
_HARD_SITES, _MIXED = 0.25, 0.3
_RARITY = 10  # the fall in log prior per unit of share, so that two odd sites do not make a mixture
_COMMON, _USUAL_FREQUENCY = 0.05, 0.7  # the second is that of an allele for which someone is homozygous
_LIKELY, _CLEAR, _RULED_OUT = 2.0, 4.5, 3.0  # in log-likelihood
_HARMFUL = 0.05  # this much must be clear, and "none" is said only if this much is ruled out

# The minor haplotype's share of a block of a tumor, and how common each is. LOH gives the same low one in many blocks.
_MINOR = np.array([0.48, 0.42, 0.35, 0.28, 0.21, 0.15, 0.1, 0.065, 0.04, 0.02, 0.008, 0.002])
_MINOR_PRIOR = np.array([0.5, 0.17, 0.13, 0.09, 0.05, 0.02, 0.01, 0.01, 0.005, 0.005, 0.005, 0.005])
_LOH_SHARES = (0.02, 0.2, 0.6)
_BLOCK_SITES, _BLOCK_GAP = 30, 1_000_000


def estimate_contamination(sites: pd.DataFrame) -> float | None:
    """From the allele that the patient lacks at homozygous sites; None if they neither show it nor rule it out.

    Errors show it everywhere. Another person shows it only where they carry it, as its frequency predicts.
    Without a normal, a site may instead be heterozygous in LOH, and then its neighbours are out of balance too.
    """
    contigs = contigs_of(sites)
    counts = SnpSites.of(sites, contigs)
    paired = counts.paired
    germline = counts.normal if paired else counts.tumor
    # A rare or unlisted allele is in the table only because reads showed it, which would bias the count.
    usable = (counts.frequency >= _COMMON) | (germline.fraction >= 0.35)
    usable &= (counts.tumor.depth >= 10) & Karyotype.of(contigs, None).autosomal(counts.place)
    if paired:
        usable &= (germline.depth >= 15) & (germline.minor_fraction <= 0.04)
    elif np.isnan(counts.frequency[usable & (germline.fraction >= 0.35)]).sum() < 0.5 * usable.sum():
        usable &= ~np.isnan(counts.frequency)  # with a resource, the others are mostly mutations
    if not paired and (balanced := usable & counts.among_balanced()).sum() >= _ENOUGH_SITES:
        usable = balanced  # a genome can do without its LOH
    if not usable.any():
        return None
    counts, block = _some_blocks(counts[usable])
    tumor, alternative = counts.tumor, (counts.normal if paired else counts.tumor).fraction > 0.5
    foreign = AlleleCounts(np.where(alternative, tumor.alt, tumor.ref), np.where(alternative, tumor.ref, tumor.alt))
    frequency = np.where(counts.frequency >= 0, counts.frequency, _USUAL_FREQUENCY)
    lacking = np.where(alternative, 1 - frequency, frequency).clip(0.02, 0.98)
    third = max(np.minimum(counts.other / tumor.depth, 0.1).mean() / 2, 3e-4)
    heterozygous, homozygous = _if_heterozygous(foreign, lacking, third), np.empty((len(counts), len(_SHARES)))
    otherwise = (heterozygous @ _MINOR_PRIOR)[:, None] * (not paired)
    for is_alternative, multiples in _ERROR_MULTIPLES.items():  # each share gets the error rates that suit it best
        rows = alternative == is_alternative
        tried = np.array([_if_homozygous(foreign[rows], lacking[rows], third * times) for times in multiples])
        best = np.log(tried + otherwise[rows]).sum(axis=1).argmax(axis=0)
        homozygous[rows] = np.take_along_axis(tried, best[None, None], axis=0)[0]
    # One more column: no other person, but a hard region, where many sites have any fraction.
    hard = (1 - _HARD_SITES) * homozygous[:, 0] + _HARD_SITES * (1 - lacking) / (_MIXED * capped(tumor)[1] + 1)
    homozygous = np.column_stack([homozygous, hard])
    if paired:
        scores = np.log(homozygous).sum(axis=0)
    else:
        mixed = tumor.minor_fraction >= _MIXED  # these tell of the block's balance alone
        scores = _of_any_genotype(np.where(mixed[:, None], homozygous[:, :1], homozygous), heterozygous, block)
    scores, if_hard = scores[:-1] - _RARITY * _SHARES, scores[-1]
    share = round(float(_SHARES[scores.argmax()]), 3)
    if scores.max() > max(scores[0], if_hard) + (_CLEAR if share >= _HARMFUL else _LIKELY):
        return share
    return 0.0 if scores[_SHARES >= 0.9 * _HARMFUL].max() < scores.max() - _RULED_OUT else None


def _some_blocks(counts: SnpSites) -> tuple[SnpSites, Ints]:
    """Whole blocks of neighbours, evenly spread, and each site's block."""
    number = counts.blocks(_BLOCK_SITES) + np.cumsum(np.diff(counts.place, prepend=counts.place[0]) > _BLOCK_GAP)
    numbers = np.unique(number)
    rows = np.isin(number, numbers[spread_out(len(numbers), 1 + len(numbers) * _MOST_SITES // len(number))])
    return counts[rows], number[rows]


def _if_homozygous(foreign: AlleleCounts, frequency: Floats, error: float) -> Floats:
    """The likelihood by site and share, over the other person's genotypes, times the genotype's prior."""
    alt, depth = capped(foreign)
    likelihood = _ODD_SITES / (depth[:, None] + 1) + _NOISY_SITES * beta_binomial(alt, depth, np.array([0.03]), 0.04)
    genotypes = ((1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2)
    for copies, chance in enumerate(genotypes):
        mean = error + _SHARES * copies / 2
        # Error rates differ between sites by about their own size, and the tumor's copy number by less.
        spread = (1.5 * error**2 + 0.05 * (mean - error) ** 2) / mean
        likelihood = likelihood + chance[:, None] * beta_binomial(alt, depth, mean, spread)
    return (1 - frequency)[:, None] * likelihood


def _if_heterozygous(foreign: AlleleCounts, frequency: Floats, error: float) -> Floats:
    """The same by site and `_MINOR`. Both priors are Hardy and Weinberg's, less their common factor."""
    alt, depth = capped(foreign)
    means, spread = _MINOR + error, 0.02 * _MINOR + error
    either = beta_binomial(alt, depth, means, spread) + beta_binomial(alt, depth, 1 - means, spread)
    return frequency[:, None] * (either + 2 * _ODD_SITES / (depth[:, None] + 1))


def _of_any_genotype(homozygous: Floats, heterozygous: Floats, block: Ints) -> Floats:
    """The log-likelihood of each share, over the patient's genotypes and the tumor's imbalance in each block."""
    by_site = homozygous[:, :, None] + heterozygous[:, None, :]
    by_block = np.add.reduceat(np.log(by_site), np.flatnonzero(np.diff(block, prepend=-1)))
    usual = logsumexp(by_block, axis=2, b=_MINOR_PRIOR, keepdims=True)
    with_loh = [np.logaddexp(np.log(share) + by_block, np.log1p(-share) + usual).sum(axis=0) for share in _LOH_SHARES]
    return logsumexp(with_loh, axis=(0, 2))
