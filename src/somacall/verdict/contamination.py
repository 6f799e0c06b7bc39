"""The share of a tumor's reads that come from another person."""

import numpy as np
import pandas as pd

from somacall.verdict.imbalance import beta_binomial, capped
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import Alleles, Floats, SnpSites, contigs_of, spread_out

_LEAST_SITES, _MOST_SITES = 100, 4000
_SHARES = np.concatenate([[0], np.geomspace(0.002, 0.4, 40)])
_ERROR_MULTIPLES = (0.7, 1, 1.5, 2.2, 3.3)  # over a third base's rate: transitions are the commoner errors
_ODD_SITES = 0.01
_USUAL_FREQUENCY = 0.7  # of an allele for which someone is homozygous


def estimate_contamination(sites: pd.DataFrame) -> float | None:
    """From the allele that the patient lacks at homozygous sites; None if there are too few of them.

    Errors show it everywhere. Another person shows it only where they carry it, as its frequency predicts.
    """
    contigs = contigs_of(sites)
    counts = SnpSites.of(sites, contigs)
    if counts.paired:
        germline = counts.normal
        homozygous = (germline.depth >= 15) & (germline.minor_fraction <= 0.04)
    else:
        germline = counts.tumor
        homozygous = counts.among_balanced() & (germline.minor_fraction < 0.3)
    alternative = germline.fraction > 0.5
    # A rare or unlisted allele is in the table only because reads showed it, which would bias the count.
    homozygous &= (counts.frequency >= 0.05) | alternative
    homozygous &= (counts.tumor.depth >= 10) & Karyotype.of(contigs, None).autosomal(counts.place)
    rows = np.flatnonzero(homozygous)
    if len(rows) < _LEAST_SITES:
        return None
    rows = rows[spread_out(len(rows), _MOST_SITES)]
    chosen, alternative = counts[rows], alternative[rows]
    tumor = chosen.tumor
    foreign = Alleles(np.where(alternative, tumor.alt, tumor.ref), np.where(alternative, tumor.ref, tumor.alt))
    frequency = np.where(chosen.frequency >= 0, chosen.frequency, _USUAL_FREQUENCY)
    lacking = np.where(alternative, 1 - frequency, frequency).clip(0.02, 0.98)
    third = max(np.minimum(chosen.other / tumor.depth, 0.1).mean() / 2, 3e-4)
    scores = np.max([_scores(foreign, lacking, third * times) for times in _ERROR_MULTIPLES], axis=0)
    return round(float(_SHARES[scores.argmax()]), 3) if scores.max() > scores[0] + 2 else 0.0


def _scores(foreign: Alleles, frequency: Floats, error: float) -> Floats:
    """The log-likelihood of each share, over the other person's genotypes."""
    alt, depth = capped(foreign)
    odd = _ODD_SITES / (depth[:, None] + 1) + 0.05 * beta_binomial(alt, depth, np.array([0.5]), 0.03)
    genotypes = ((1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2)
    likelihood = odd
    for copies, chance in enumerate(genotypes):
        mean = error + _SHARES * copies / 2
        # Error rates differ between sites by about their own size, and the tumor's copy number by less.
        spread = (1.5 * error**2 + 0.05 * (mean - error) ** 2) / mean
        likelihood = likelihood + chance[:, None] * beta_binomial(alt, depth, mean, spread)
    return np.log(likelihood).sum(axis=0)
