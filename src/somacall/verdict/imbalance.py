"""Allelic imbalance (ASCAT's BAF) as a likelihood over the share of reads from one haplotype.

Without a normal no site is declared heterozygous. Each is a mixture of the three genotypes, so a lost
haplotype shows in a nearly pure tumor too, where its sites would pass for homozygous one by one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from somacall.verdict.depth import Windows
from somacall.verdict.sites import AlleleCounts, Floats, Ints, Mask, SnpSites

# The major haplotype's share. Counting noise shrinks towards 1, and so do the steps.
SHARES = np.sin(np.linspace(np.pi / 4, np.pi / 2, 49)) ** 2
_SIGNED = np.concatenate([1 - SHARES[:0:-1], SHARES])  # the share of haplotype 1
USUAL_DISPERSION = 0.003

_DEEPEST = 400  # beyond this, counts add nothing: differences between sites dominate
_FREQUENCY_CLASSES = (0, 0.02, 0.1, 0.3, 0.6, 0.85, 2)
_WRONG_PHASE, _SWITCH = 0.02, 0.02  # for a site, and for a window
_ODD_SITES = 0.03  # with any fraction, as in collapsed repeats, for each heterozygous one
_ODD_WINDOWS = 0.005
_HOMOZYGOUS_WINDOWS = 0.12  # runs of homozygosity in the germline


def beta_binomial(alt: Ints, depth: Ints, mean: Floats, dispersion: Floats | float) -> Floats:
    """Probabilities with a row for each pair of counts and a column for each mean."""
    size = np.broadcast_to(1 / dispersion, mean.shape)
    counts = np.arange(depth.max(initial=0) + 1)[:, None]

    def rising(start: Floats) -> Floats:
        return gammaln(counts + start) - gammaln(start) - gammaln(counts + 1)

    return np.exp(rising(mean * size)[alt] + rising((1 - mean) * size)[depth - alt] - rising(size)[depth])


def capped(alleles: AlleleCounts) -> tuple[Ints, Ints]:
    """Alternative counts and depths, scaled down where they are very deep."""
    depth = np.minimum(alleles.depth, _DEEPEST)
    return np.rint(alleles.fraction * depth).astype(np.int64), depth.astype(np.int64)


@dataclass(frozen=True)
class SiteModel:
    """What this sample's sites look like where it is balanced."""

    genotypes: Floats  # by frequency class: the shares that are heterozygous, reference and alternative
    error: float  # the other allele's fraction at a homozygous site
    bias: float  # odds of the alternative allele at a heterozygous one

    @classmethod
    def learn(cls, sites: SnpSites) -> "SiteModel":
        calm = sites[sites.among_balanced() & (sites.tumor.depth >= 10)]
        both = calm.tumor.shows_both(0.17)
        genotype = np.where(both, 0, 1 + (calm.tumor.fraction > 0.5))
        seen = np.bincount(_classes(calm) * 3 + genotype, minlength=3 * (len(_FREQUENCY_CLASSES) + 1))
        genotypes = seen.reshape(-1, 3) + np.array([4.0, 3.0, 3.0])
        stray = calm.tumor.minor_fraction[~both].clip(max=0.08)
        if len(stray) < 0.15 * both.sum():  # a table of heterozygous sites alone: these are its odd ones
            stray = stray[:0]
        third = sites.other.sum() / max(sites.tumor.depth.sum(), 1) / 2
        error = (stray.sum() + 20 * max(third, 0.002)) / (len(stray) + 20)
        mean = (calm.tumor.fraction[both].sum() + 0.49 * 200) / (both.sum() + 200)
        return cls(genotypes / genotypes.sum(axis=1, keepdims=True), max(error, 5e-4), mean / (1 - mean))

    def given_normal(self) -> "SiteModel":
        """For sites that the normal shows to be heterozygous."""
        return SiteModel(np.tile([0.99, 0.005, 0.005], (len(self.genotypes), 1)), self.error, self.bias)

    def log_likelihoods(self, kinds: Ints, dispersion: float) -> Floats:
        """A row for each kind of site and a column for each signed share."""
        alt, depth, haplotype, group = np.unravel_index(kinds, _KINDS)
        biased = _SIGNED * self.bias / (_SIGNED * self.bias + 1 - _SIGNED)
        mean = self.error + (1 - 2 * self.error) * biased
        # Error rates differ far more between sites than heterozygous fractions do.
        spread = dispersion + 1.5 * self.error * (self.error / np.minimum(mean, 1 - mean)) ** 2
        on_first = beta_binomial(alt, depth, mean, spread)
        first = np.array([0.5, 1 - _WRONG_PHASE, _WRONG_PHASE])[haplotype, None]
        prior = self.genotypes[group]
        odd = (0.1 + prior[:, 0]) * _ODD_SITES / (depth + 1)
        rest = prior[:, 1] * on_first[:, 0] + prior[:, 2] * on_first[:, -1] + odd
        return np.log(prior[:, :1] * (first * on_first + (1 - first) * on_first[:, ::-1]) + rest[:, None])


_KINDS = (_DEEPEST + 1, _DEEPEST + 1, 3, len(_FREQUENCY_CLASSES) + 1)


def _classes(sites: SnpSites) -> Ints:
    return np.digitize(sites.frequency, _FREQUENCY_CLASSES)


class Imbalance:
    """The sites of each window, ready to give likelihood curves."""

    def __init__(self, sites: SnpSites, windows: Windows) -> None:
        self.paired = sites.paired
        model = SiteModel.learn(sites)
        self.model = model.given_normal() if self.paired else model
        window = windows.holding(sites.place)
        keep = (window >= 0) & (sites.tumor.depth > 0)
        keep[keep] = windows.copies[window[keep]] == 2
        if self.paired:
            keep &= sites.normal.heterozygous()
        sites, window, count = sites[keep], window[keep], len(windows.start)
        mixed = np.ones(len(sites), bool) if self.paired else sites.tumor.shows_both(0.05)
        self.mixed, self.mixed_window = sites[mixed], window[mixed]
        self.heterozygous = np.bincount(self.mixed_window, minlength=count)

        # A window keeps the phase of one set; sites of any other count as unphased.
        self.phase_set = np.full(count, -1)
        phased = (sites.haplotype > 0) & (sites.phase_set >= 0)
        self.phase_set[window[phased]] = sites.phase_set[phased]
        haplotype = np.where(phased & (sites.phase_set == self.phase_set[window]), sites.haplotype, 0)
        kind = np.ravel_multi_index((*capped(sites.tumor), haplotype, _classes(sites)), _KINDS)
        present = np.bincount(kind) > 0
        self._kinds = np.flatnonzero(present)
        entries = (np.ones(len(kind)), (window, (np.cumsum(present) - 1)[kind]))
        self._tally = csr_array(entries, shape=(count, len(self._kinds)))

        self.read_length = _read_length(sites[phased])
        density = self.heterozygous / (windows.end - windows.start)
        usual = np.quantile(density, 0.6) if count else 0
        # Sites on the same long reads repeat each other's evidence.
        self._independent = 1 / (1 + self.read_length * np.maximum(density, usual))

    def curves(self, dispersion: float) -> Floats:
        """Likelihoods with a row for each window and a column for each signed share."""
        curves = self._tally @ self.model.log_likelihoods(self._kinds, dispersion)
        curves *= self._independent[:, None]
        likelihood = np.exp(curves - curves.max(axis=1, keepdims=True))
        rest = _ODD_WINDOWS * likelihood.mean(axis=1)
        if not self.paired:
            rest += _HOMOZYGOUS_WINDOWS * (likelihood[:, 0] + likelihood[:, -1]) / 2
        return likelihood + rest[:, None]

    def dispersion(self, segment: Ints) -> float:
        """The variance between sites, from the most balanced segments: in others it is imbalance."""
        both = self.mixed.tumor.shows_both(0.15)
        alleles, group = self.mixed.tumor[both], segment[self.mixed_window[both]]
        count = np.bincount(group)
        if self.read_length or count.max(initial=0) < 100:
            return USUAL_DISPERSION
        centre = self.model.bias / (1 + self.model.bias)
        excess = np.bincount(group, 4 * (alleles.fraction - centre) ** 2 - 1 / alleles.depth)
        large = count >= 100
        lowest = np.quantile(excess[large] / count[large], 0.2, weights=count[large], method="inverted_cdf")
        return float(np.clip(lowest, 0.001, 0.015)) if lowest < 0.02 else USUAL_DISPERSION

    def fold(self, curves: Floats, fresh: Mask) -> Floats:
        """From signed shares to `SHARES`: either haplotype may be the major one.

        Along a phase set it tends to stay the same one, so each window is judged given those before it,
        back to the last that is `fresh`. This is the forward pass of a two-state hidden Markov model.
        """
        middle = len(SHARES) - 1
        first, second = curves[:, middle:], curves[:, middle::-1]
        chance = np.full(first.shape, 0.5)
        linked = (self.phase_set >= 0) & (np.diff(self.phase_set, prepend=-2) == 0) & ~fresh
        for row in np.flatnonzero(linked):
            one, two = chance[row - 1] * first[row - 1], (1 - chance[row - 1]) * second[row - 1]
            chance[row] = _SWITCH + (1 - 2 * _SWITCH) * one / (one + two)
        return np.log(chance * first + (1 - chance) * second)


def _read_length(phased: SnpSites) -> float:
    """How far two sites share their reads, from how fast the haplotypes' shares drift; 0 for short reads."""
    if len(phased) < 20:
        return 0.0
    share = np.where(phased.haplotype == 1, phased.tumor.fraction, 1 - phased.tumor.fraction)
    partner = np.minimum(np.searchsorted(phased.place, phased.place + 4000), len(phased) - 1)
    distance = phased.place[partner] - phased.place
    near = (phased.phase_set[partner] == phased.phase_set) & (distance >= 4000) & (distance < 8000)
    if near.sum() < 100:
        return 15_000.0
    drift = np.minimum((share - share[partner])[near] ** 2, 0.1).mean()
    unrelated = 2 * (share * (1 - share) / phased.tumor.depth)[near].mean()
    return float(1.3 * distance[near].mean() * np.clip(unrelated / max(drift, 1e-9), 1, 15))
