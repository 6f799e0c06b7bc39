"""How likely a real allele's reads in the tumor are under each origin.

A hypothesis gives three numbers: the share of the reads that come from the allele's own haplotype, the
allele's share of those, and its share of the other haplotype's. A germline allele fills its haplotype; a
somatic one has only the part from the tumor cells that carry it. Unphased reads show the product alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from somacall.verdict.sites import Floats, Ints, Mask, column


class Cause(IntEnum):
    HETEROZYGOUS = 0
    HOMOZYGOUS = 1
    EARLY = 2  # clonal, and copied by later gains of its haplotype
    LATE = 3  # clonal, on one copy
    SMALL_SUBCLONE = 4
    MIDDLE_SUBCLONE = 5
    LARGE_SUBCLONE = 6
    ARTIFACT = 7


GERMLINE, CLONAL, SUBCLONAL, SOMATIC = slice(0, 2), slice(2, 4), slice(4, 7), slice(2, 7)
USUAL_SOMATIC = np.array([0.35, 0.35, 0.12, 0.12, 0.06])

# The share of an allele's reads that show it. It differs between alleles, and is lowest for repeat indels.
EFFICIENCIES = np.array([0.997, 0.96, 0.88, 0.72, 0.5])
USUAL_EFFICIENCY = np.array([0.6, 0.32, 0.06, 0.015, 0.005])
ARTIFACT_FRACTIONS = np.geomspace(0.01, 0.35, 9)
SUBCLONES = np.array([[0.07, 0.2], [0.33, 0.48], [0.63, 0.78]])  # cancer cell fractions, by cause

_WRONG_HAPLOTYPE = 0.01
_ENOUGH = 250  # fragments
_WRONG_STATE, _UNKNOWN_STATE = 0.03, 0.4
_BLOCK = 4096

Purities = list[tuple[float, float]]  # values that the purity may have, with their weights
Row = tuple[Cause, float, float, float, float]  # cause, weight, and the hypothesis's three numbers


def read_counts(real: pd.DataFrame) -> Floats:
    """Fragments with and without the allele: on its haplotype, on the other, and unphased."""
    depth, alt = column(real, "depth"), column(real, "alt_count")
    own, own_alt = column(real, "hap_depth"), column(real, "hap_alt")
    other, other_alt = column(real, "other_hap_depth"), column(real, "other_hap_alt")
    loose, loose_alt = depth - own - other, alt - own_alt - other_alt
    cells = [own_alt, own - own_alt, other_alt, other - other_alt, loose_alt, loose - loose_alt]
    return np.maximum(np.column_stack(cells), 0).astype(np.float32) * read_weight(depth)[:, None]


def read_weight(depth: Ints) -> Floats:
    """Of one fragment. Fractions differ between sites, so very many fragments tell no more than fewer."""
    return (1 / np.hypot(1, depth / _ENOUGH)).astype(np.float32)


@dataclass(frozen=True)
class CopyNumbers:
    """Copy number at each of some alleles. `major` and `minor` are -1 where it is not known."""

    major: Ints
    minor: Ints
    share: Floats
    copies: Ints  # in the germline

    def __getitem__(self, rows: Mask | Ints | slice) -> "CopyNumbers":
        return CopyNumbers(self.major[rows], self.minor[rows], self.share[rows], self.copies[rows])

    def groups(self) -> Iterator[tuple[Ints, tuple[int, int, float, int]]]:
        """The rows that have the same hypotheses, with their locus."""
        key = np.rint(self.share * 100) + 128 * (self.copies + 4 * (self.minor + 1 + 1024.0 * (self.major + 1)))
        order = np.argsort(key, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(key) else ():
            at = rows[0]
            yield rows, (self.major[at], self.minor[at], round(self.share[at] * 100) / 100, self.copies[at])


def _somatic(sides: list[tuple[float, int]], purity: float, weight: float) -> Iterator[Row]:
    alive = [(share, copies) for share, copies in sides if copies] or [(sides[0][0], 1)]
    total = sum(copies for _, copies in alive)
    for share, copies in alive:
        one = purity / (purity * copies + 1 - purity)
        if copies > 2:
            yield Cause.EARLY, 0.4 * weight / len(alive), share, one * ((copies + 1) // 2), 0
        yield Cause.EARLY, (0.6 if copies > 2 else 1) * weight / len(alive), share, one * copies, 0
        yield Cause.LATE, weight * copies / total, share, one, 0
        for cause, fractions in zip(list(Cause)[SUBCLONAL], SUBCLONES.tolist(), strict=True):
            yield from ((cause, weight * copies / total / 2, share, one * cells, 0) for cells in fractions)


def _hypotheses(major: int, minor: int, share: float, copies: int, purities: Purities) -> list[Row]:
    doubt = _WRONG_STATE if major >= 0 else _UNKNOWN_STATE
    if major < 0:
        major = minor = 1
    sides = [(1.0, major)] if copies == 1 else [(share, major), (1 - share, minor)]
    if len(sides) == 2 and major == minor and share == 0.5:
        sides = sides[:1]
    rows: list[Row] = [(Cause.HOMOZYGOUS, 1, sides[0][0], 1, 1)]
    for side, _ in sides:
        rows.append((Cause.HETEROZYGOUS, (1 - doubt) / len(sides), side, 1, 0))
        each = 1 / len(sides) / len(ARTIFACT_FRACTIONS)
        rows += [(Cause.ARTIFACT, each, side, fraction, fraction) for fraction in ARTIFACT_FRACTIONS]
    for purity, weight in purities:
        rows += _somatic(sides, purity, weight * (1 - doubt))
    # A change too short to be seen, such as the loss of a tumor suppressor's other copy, moves the share.
    purity = sum(value * weight for value, weight in purities)
    for side in (1.0,) if copies == 1 else 0.5 + purity * np.array([-0.45, -0.22, 0, 0.22, 0.45]):
        each = doubt / (1 if copies == 1 else 5)
        rows.append((Cause.HETEROZYGOUS, each, side, 1, 0))
        carried = 1 - (1 - purity) / 2 / max(side, 0.5) if copies != 1 else purity
        rows += [(Cause.EARLY, each, side, carried, 0), (Cause.LATE, each, side, purity * 0.75, 0)]
    # The purity itself may be wrong: no fraction rules out a somatic origin.
    for side in (1.0,) if copies == 1 else (0.5, 0.7, 0.85, 0.98):
        rows += [(cause, 0.04 * doubt, side, 0.96, 0) for cause in (Cause.EARLY, Cause.LATE)]
    return rows


def _cell_logs(share: Floats, own: Floats, other: Floats) -> Floats:
    """Log-probabilities of `read_counts`'s six cells, by efficiency and hypothesis."""
    shown = EFFICIENCIES[:, None]
    false = 0.002 + 0.1 * (1 - shown)
    own, other = (false + (shown - false) * carried for carried in (own, other))
    right, wrong = 1 - _WRONG_HAPLOTYPE, _WRONG_HAPLOTYPE
    cells = [
        to_own * share * first + to_other * (1 - share) * second
        for to_own, to_other in ((right, wrong), (wrong, right), (1, 1))
        for first, second in ((own, other), (1 - own, 1 - other))
    ]
    return np.log(cells).reshape(6, -1).astype(np.float32)


@dataclass(frozen=True)
class Likelihoods:
    values: Floats  # by allele, efficiency and cause, over exp(scale)
    scale: Floats

    def given(self, efficiency: Floats) -> Floats:
        """By allele and cause, for these weights of the efficiencies."""
        return efficiency @ self.values


def likelihoods(counts: Floats, copy_numbers: CopyNumbers, purities: Purities) -> Likelihoods:
    values = np.empty((len(counts), len(EFFICIENCIES), len(Cause)), np.float32)
    scale = np.empty(len(counts))
    for rows, locus in copy_numbers.groups():
        cause, weight, *numbers = np.array(_hypotheses(*locus, purities)).T
        logs = _cell_logs(*numbers)
        weights = (weight[:, None] * (cause[:, None] == np.arange(len(Cause)))).astype(np.float32)
        for block in np.array_split(rows, len(rows) // _BLOCK + 1):
            fit = counts[block] @ logs
            scale[block] = top = fit.max(axis=1)
            fit -= top[:, None]
            np.exp(np.maximum(fit, -60, out=fit), out=fit)
            values[block] = (fit.reshape(-1, len(weights)) @ weights).reshape(len(block), -1, len(Cause))
    return Likelihoods(values, scale)


def mixture(likelihood: Floats, prior: Floats, rounds: int = 60) -> Floats:
    """The columns' shares among the rows, by EM, with `prior` as rows seen beforehand."""
    likelihood = likelihood.astype(np.float64)
    shares = prior / prior.sum()
    for _ in range(rounds):
        shares = shares * (1 / (likelihood @ shares) @ likelihood) + prior
        shares /= shares.sum()
    return shares
