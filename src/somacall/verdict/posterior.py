"""Germline or somatic: the posterior for each real allele, and the decision that follows from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from somacall.formats.kinds import length_change, stutter_classes
from somacall.formats.population import MIN_POPULATION_FREQUENCY
from somacall.formats.spill import joined
from somacall.processes import in_parts
from somacall.verdict.binomial import TAGS, fisher, verdict
from somacall.verdict.grid import amount
from somacall.verdict.hypotheses import (
    CLONAL,
    GERMLINE,
    SOMATIC,
    USUAL_EFFICIENCY,
    USUAL_SOMATIC,
    Cause,
    CopyNumbers,
    likelihoods,
    mixture,
    read_counts,
)
from somacall.verdict.normal import NormalReads
from somacall.verdict.profile import Profile
from somacall.verdict.sites import THIN_NORMAL, Floats, Ints, Mask, column, spread_out
from somacall.verdict.spectrum import channels, somatic_excess

STATES = ("somatic", "germline", "undecided", "artifact")

NEARLY_PURE = 0.9
_SURE = 0.95
_UNKNOWN_IMBALANCE = 0.1
_UNLISTED = 0.015  # unlisted germline alleles for each listed one
_GERMLINE_PER_BASE, _LEAST_RATE = 1e-3, 1e-6
_MUTABLE = 10  # alleles that arose in the population arise this much more often in tumors too
# Weights of the efficiencies before any known allele is seen: SNVs, indels, and indels in repeats.
_EFFICIENCY = np.array([USUAL_EFFICIENCY, [0.3, 0.3, 0.25, 0.1, 0.05], [0.1, 0.2, 0.3, 0.25, 0.15]])
_ARTIFACTS = np.array([0.02, 0.05, 0.3])  # for each somatic allele of those kinds
_SAMPLE = 20_000
_CHUNK = 100_000


@dataclass(frozen=True)
class Posteriors:
    table: pd.DataFrame
    tumor_in_normal: float | None  # the share of tumor cells; without a purity, relative to the tumor sample


@dataclass(frozen=True)
class _Rates:
    """The sample's own mutation rates."""

    numbers: Floats  # of unlisted alleles, by kind and cause
    excess: Floats  # of somatic over germline ones, by channel
    bases: int


class _Alleles:
    """The real alleles, with what the sample as a whole teaches about them."""

    def __init__(self, real: pd.DataFrame, profile: Profile, platform: str, paired: bool) -> None:
        self.profile, self.platform, self.paired = profile, platform, paired
        wanted = ["depth", "alt_count", "normal_depth", "normal_alt", "repeat_copies", "normal_error"]
        self.table = real.filter(items=[*wanted, "hap_alt", "hap_depth", "other_hap_alt", "other_hap_depth"])
        self.places = real[["chrom", "pos"]]
        self.alt, self.normal_alt = column(real, "alt_count"), column(real, "normal_alt")
        self.depth = np.maximum(column(real, "depth"), self.alt)
        self.normal_depth = np.maximum(column(real, "normal_depth"), self.normal_alt)
        self.frequency = column(real, "population_af", np.nan, np.float32)
        self.unlisted = np.isnan(self.frequency)
        self.known = (self.frequency >= MIN_POPULATION_FREQUENCY) | (self.frequency < 0)
        self.kind = stutter_classes(length_change(real), column(real, "repeat_copies", 0, np.float32))
        self.channel = channels(real, self.kind)
        self.efficiency = np.array([self._learn_efficiency(kind) for kind in range(len(_EFFICIENCY))])

    def copy_numbers(self, rows: Ints) -> CopyNumbers:
        return self.profile.copy_numbers(self.places.iloc[rows])

    def _learn_efficiency(self, kind: int) -> Floats:
        """How fully reads show an allele that is there, from the known heterozygous ones."""
        rows = _some(self.known & (self.kind == kind) & (self.alt < 0.85 * self.depth), 2000)
        found = likelihoods(read_counts(self.table.iloc[rows]), self.copy_numbers(rows), self.profile.fit.purities)
        return mixture(found.values[:, :, GERMLINE] @ np.array([0.95, 0.05]), 30 * _EFFICIENCY[kind])

    def _tumor(self, rows: Ints) -> Floats:
        found = likelihoods(read_counts(self.table.iloc[rows]), self.copy_numbers(rows), self.profile.fit.purities)
        values = found.values * self.efficiency[self.kind[rows], :, None]
        values[..., Cause.ARTIFACT] *= self.paired  # without a normal, only QUAL says whether it is real
        if self.paired:  # the normal must be able to decide, so allow for a loss or gain that the fit does not know
            inherited = _UNKNOWN_IMBALANCE * values[..., : Cause.ARTIFACT].max(axis=2)
            high = (self.alt[rows] > 0.5 * self.depth[rows])[:, None]
            values[..., Cause.HETEROZYGOUS] += inherited * np.where(high, 1, _UNKNOWN_IMBALANCE)
        return values

    def _normal(self, rows: Ints) -> NormalReads:
        return NormalReads.of(self.table.iloc[rows], self.kind[rows], self.platform)

    def joint(self, rows: Ints, tumor_in_normal: float) -> Floats:
        """The likelihood of all the reads, by allele and cause."""
        tumor = self._tumor(rows)
        return (
            self._normal(rows).joint(tumor, self.copy_numbers(rows).copies, tumor_in_normal)
            if self.paired
            else tumor.sum(axis=1)
        )

    def prior_rows(self) -> Floats:
        """The causes of ten unlisted alleles, as a pseudocount. Listed ones say how many germline ones to expect."""
        listed = (~self.unlisted).sum()
        germline = np.clip(_UNLISTED * listed / max(self.unlisted.sum(), 1), 0.2, 0.8) if listed else 0.8
        somatic = (1 - germline) * np.append(USUAL_SOMATIC, _ARTIFACTS[0] if self.paired else 1e-9)
        return 10 * np.array([0.95 * germline, 0.05 * germline, *somatic])

    def learn_tumor_in_normal(self) -> float:
        rows = _some(self.unlisted & (self.kind == 0) & (self.normal_alt < 0.4 * self.normal_depth), 3000)
        return self._normal(rows).tumor_in_normal(self._tumor(rows), self.copy_numbers(rows).copies, self.prior_rows())

    def learn_rates(self, tumor_in_normal: float, bases: int) -> _Rates:
        rows = _some(self.unlisted, _SAMPLE)
        joint = self.joint(rows, tumor_in_normal)
        shares = np.tile(mixture(joint, self.prior_rows()), (len(_ARTIFACTS), 1))
        for kind, usual in enumerate(_ARTIFACTS if self.paired else ()):
            part, true = joint[self.kind[rows] == kind], shares[kind, : Cause.ARTIFACT]
            causes = np.column_stack([part[:, : Cause.ARTIFACT] @ true / true.sum(), part[:, Cause.ARTIFACT]])
            expected = usual * true[SOMATIC].sum() / true.sum()
            rest, artifacts = mixture(causes, 20 * np.array([1, expected]))
            shares[kind, Cause.ARTIFACT] = true.sum() * artifacts / rest
        numbers = shares * max(self.unlisted.sum(), 1)
        if self.paired:
            # Alleles that are plain in the normal may have been dropped before they reached this table.
            expected = _GERMLINE_PER_BASE * bases * (1 if self.unlisted.all() else _UNLISTED)
            numbers[:, GERMLINE] = np.maximum(numbers[:, GERMLINE], expected * np.array([0.95, 0.05]))
            numbers[:, Cause.EARLY :] *= max(1, (2 + _LEAST_RATE * bases) / numbers[0, SOMATIC].sum())
        mass = joint * numbers[self.kind[rows]]
        germline, somatic = mass[:, GERMLINE].sum(axis=1), mass[:, SOMATIC].sum(axis=1)
        return _Rates(numbers, somatic_excess(self.channel, self.channel[rows], germline, somatic), bases)

    def prior(self, rows: Ints, rates: _Rates) -> Floats:
        """For a listed allele, its chance to be inherited against its chance to arise in this tumor."""
        prior = rates.numbers[self.kind[rows]]
        prior[:, SOMATIC] *= rates.excess[self.channel[rows], None]
        listed = ~self.unlisted[rows]
        frequency = np.where(self.frequency[rows] < 0, 0.01, self.frequency[rows])[listed].clip(1e-6, 0.99)
        inherited = np.column_stack([2 * frequency * (1 - frequency), frequency * (frequency + 0.01)])
        # Being listed never makes an allele less likely to be germline.
        prior[listed, GERMLINE] = np.maximum(inherited * 3 * rates.bases / _MUTABLE, prior[listed, GERMLINE])
        return prior


def _some(mask: Mask, most: int) -> Ints:
    rows = np.flatnonzero(mask)
    return rows[spread_out(len(rows), most)]


def judge_origin(
    real: pd.DataFrame, profile: Profile, *, platform: str, callable_bases: int, paired: bool, threads: int = 1
) -> Posteriors:
    """Judge every real allele of a sample at once, the listed ones included, since they teach the priors."""
    alleles = _Alleles(real, profile, platform, paired)
    tumor_in_normal = alleles.learn_tumor_in_normal() if paired else 0.0
    rates = alleles.learn_rates(tumor_in_normal, callable_bases)

    def part(number: int) -> pd.DataFrame:
        return _judged(
            alleles, np.arange(number * _CHUNK, min((number + 1) * _CHUNK, len(real))), tumor_in_normal, rates
        )

    table = joined(in_parts(part, len(real) // _CHUNK + 1, threads, "Telling germline from somatic"), len(real))
    return Posteriors(table.set_axis(real.index), _tumor_cells(tumor_in_normal, profile) if paired else None)


def _judged(alleles: _Alleles, rows: Ints, tumor_in_normal: float, rates: _Rates) -> pd.DataFrame:
    alt, depth, normal_alt, normal_depth = (
        counts[rows] for counts in (alleles.alt, alleles.depth, alleles.normal_alt, alleles.normal_depth)
    )
    plain = alleles.known[rows] & ((normal_alt >= 0.3 * normal_depth) | (not alleles.paired))
    p_somatic, state = np.zeros(len(rows)), np.full(len(rows), STATES.index("germline"), np.int8)
    rest = rows[~plain]
    p_somatic[~plain], state[~plain] = _decide(
        alleles, rest, alleles.joint(rest, tumor_in_normal), alleles.prior(rest, rates)
    )

    copy_numbers, purity = alleles.copy_numbers(rows), alleles.profile.purity
    tags = verdict(alt, depth, copy_numbers, purity) if purity else np.zeros(len(rows), np.int8)
    columns = {
        "p_somatic": p_somatic,
        "ccf": _cell_fraction(alt / np.maximum(depth, 1), copy_numbers, purity),
        "state": pd.Categorical.from_codes(state, STATES),
        "verdict": pd.Categorical.from_codes(tags, TAGS),
    }
    if alleles.paired:
        columns |= {"fisher_p": fisher(alt, depth, normal_alt, normal_depth), "thin_normal": normal_depth < THIN_NORMAL}
    return pd.DataFrame(columns)


def _tumor_cells(tumor_in_normal: float, profile: Profile) -> float:
    """From the ratio of allele fractions, which weighs each cell by its DNA, to the share of cells."""
    purity, ploidy = profile.purity or 1.0, profile.ploidy or 2.0
    dna = tumor_in_normal * purity / float(amount(purity, ploidy))
    return round(2 * dna / (1 - dna * (ploidy - 2)), 3)


def _decide(alleles: _Alleles, rows: Ints, joint: Floats, prior: Floats) -> tuple[Floats, Ints]:
    """The probability of somatic, and the place in `STATES`.

    Priors alone never make an unlisted allele germline. In a tumor with few mutations they would do so to
    every clonal driver, so the reads themselves must favour germline over clonal.
    """
    mass = joint * prior
    somatic, germline = mass[:, SOMATIC].sum(axis=1), mass[:, GERMLINE].sum(axis=1)
    p_somatic = somatic / mass.sum(axis=1)
    for_germline = germline / prior[:, GERMLINE].sum(axis=1)
    purity, copy_numbers = alleles.profile.purity, alleles.copy_numbers(rows)
    weak = (copy_numbers.copies == 0) | (purity is None)
    nearly_pure = purity is not None and purity >= NEARLY_PURE
    if nearly_pure:
        reads_favour_germline = (for_germline > 3 * joint[:, CLONAL].max(axis=1)) & (copy_numbers.major >= 0)
        # A short LOH looks like a homozygous run.
        reads_favour_germline &= alleles.alt[rows] < 0.85 * alleles.depth[rows]
    else:
        reads_favour_germline = for_germline > mass[:, CLONAL].sum(axis=1) / prior[:, CLONAL].sum(axis=1)
    reads_favour_germline &= ~weak
    weak |= nearly_pure
    if alleles.paired:
        # A stray read or two in a deep normal is no inheritance, whatever the priors say.
        shown = alleles.normal_alt[rows] > 0.1 * alleles.normal_depth[rows]
        reads_favour_germline = shown | (reads_favour_germline & (alleles.normal_depth[rows] < 1.5 * THIN_NORMAL))
        weak &= alleles.normal_depth[rows] < THIN_NORMAL
    reads_favour_germline |= ~alleles.unlisted[rows] & (p_somatic < 1 - _SURE)
    refused = p_somatic < 0.5
    error = mass[:, Cause.ARTIFACT]
    artifact = refused & (alleles.normal_alt[rows] > 0) & (error > np.where(reads_favour_germline, germline, somatic))
    rules = {
        "artifact": artifact,
        "germline": refused & reads_favour_germline & (germline > error),
        "somatic": p_somatic >= np.where(weak, _SURE, 0.5),
    }
    return p_somatic, np.select(list(rules.values()), list(map(STATES.index, rules)), STATES.index("undecided"))


def _cell_fraction(fraction: Floats, copy_numbers: CopyNumbers, purity: float | None) -> Floats:
    """The share of tumor cells that carry each allele, were it somatic, at its nearest number of copies."""
    if purity is None:
        return np.full(len(fraction), np.nan)
    total = np.where(copy_numbers.major >= 0, copy_numbers.major + copy_numbers.minor, copy_numbers.copies)
    carried = fraction * amount(purity, total, copy_numbers.copies) / purity
    cells = np.minimum(carried / np.clip(np.rint(carried), 1, np.maximum(copy_numbers.major, 1)), 1)
    return np.where(copy_numbers.copies > 0, cells, np.nan)
