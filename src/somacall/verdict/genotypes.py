"""Whether a tumor's inherited alleles are its normal's. Two people differ everywhere, a lost haplotype in stretches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import kernel
from somacall.verdict.sites import CONTIG_SPAN, AlleleCounts, Floats, Ints, Mask, SnpSites

LEAST_SHARE = 0.25  # of a sample's fragments, for an allele to be clearly there

# A site is heterozygous in the normal, has an inherited allele in the tumor alone, is homozygous for the alternative
# allele in both, or has an allele in the tumor alone that may as well be a mutation.
_HETEROZYGOUS, _GAINED, _HOMOZYGOUS, _PRIVATE = range(4)
# The chances of the first three in an intact normal, in one that lost a haplotype, and in another person's.
_WITH_FREQUENCIES = np.array([[0.6, 0.01, 0.39], [0.06, 0.58, 0.36], [0.45, 0.37, 0.18]])
_WITHOUT = np.array([[0.6, 0.005, 0.395], [0.08, 0.35, 0.57], [0.6, 0.16, 0.24]])  # only a gained REF is inherited
_PRIVATE_IN_LOSS, _LEAST_PRIVATE = 0.3, 0.03
_POLYMORPHIC = 0.01
_LOSS_COST, _LOSS_LENGTH = 7.0, 30_000_000  # a normal has lost a haplotype of about one chromosome in a thousand
_READ = 150  # sites this close share their reads, and are misplaced together
_LEAST_GAINED, _MARGIN = 3, 100_000  # of a stretch


@dataclass(frozen=True)
class Genotypes:
    sites: int  # with an allele other than the reference's, and not one that may be a mutation
    tumor_only: int  # those with an inherited allele that the normal lacks
    normal_only: int
    log_odds: float  # of two people over one
    losses: NDArray[np.int64]  # (start, end) places where the normal, if it is the patient's, has lost a haplotype


def only_in(sample: AlleleCounts, other: AlleleCounts) -> Mask:
    """Sites where `other` is homozygous and `sample` clearly has the allele that it lacks."""
    lacking = np.where(other.fraction > 0.5, sample.ref, sample.alt)
    return (other.minor_fraction <= 0.04) & (lacking >= 4) & (lacking >= LEAST_SHARE * sample.depth)


@kernel
def _likeliest_losses(gain: NDArray[np.float64], step: NDArray[np.float64]) -> tuple[NDArray[np.bool_], float]:
    """Viterbi's path and its score over that of no loss. `gain` is each site's log odds of a loss, and `step` the cost
    of an edge just before it, which is negative at a contig's first site."""
    came_from_loss, lost = np.zeros((len(gain), 2), np.bool_), np.zeros(len(gain), np.bool_)
    intact, loss = 0.0, -np.inf
    for site in range(len(gain)):
        edge = max(step[site], 0.0)
        leave, enter = loss - edge, intact - edge - _LOSS_COST
        stay = loss - _LOSS_COST * (step[site] < 0)
        came_from_loss[site, 0], came_from_loss[site, 1] = leave > intact, stay > enter
        intact, loss = max(intact, leave), max(stay, enter) + gain[site]
    state = loss > intact
    for site in range(len(gain) - 1, -1, -1):
        lost[site] = state
        state = came_from_loss[site, 1 if state else 0]
    return lost, max(intact, loss)


def _stretches(place: Ints, lost: Mask, first: Mask, gained: Mask) -> NDArray[np.int64]:
    """Each run of lost sites, with what lies between it and the intact sites beside it."""
    starts = np.flatnonzero(lost & (first | ~np.roll(lost, 1)))
    ends = np.flatnonzero(lost & np.roll(first | ~lost, -1))
    padded, before = np.r_[-1, place, np.iinfo(np.int64).max], np.r_[0, np.cumsum(gained)]
    low = np.maximum.reduce([padded[starts] + 1, place[starts] - _MARGIN, place[starts] // CONTIG_SPAN * CONTIG_SPAN])
    high = np.minimum(padded[ends + 2], place[ends] + _MARGIN)
    return np.column_stack([low, high])[before[ends + 1] - before[starts] >= _LEAST_GAINED]


def _private_odds(kind: Ints) -> float:
    """Inherited alleles look like mutations where the normal lost them. Beside its heterozygous sites, none can be."""
    beside = kind[1:][kind[:-1] == _HETEROZYGOUS]
    usual = np.clip((beside == _PRIVATE).sum() / (len(beside) + 1), _LEAST_PRIVATE, _PRIVATE_IN_LOSS)
    return float(np.log(_PRIVATE_IN_LOSS / usual))


def compare_genotypes(counts: SnpSites) -> Genotypes:
    """`counts` are deep enough in both samples. A tumor may lose any allele, so what it lacks says nothing."""
    tumor, normal = counts.tumor, counts.normal
    gained, alternative = only_in(tumor, normal), normal.fraction > 0.5
    polymorphic, carried = counts.frequency >= _POLYMORPHIC, normal.fraction >= LEAST_SHARE
    with_frequencies = bool(2 * polymorphic[carried].sum() > carried.sum()) or not carried.any()
    kinds = {
        _GAINED: gained & (alternative | (polymorphic & with_frequencies)),
        _PRIVATE: gained,
        _HETEROZYGOUS: normal.heterozygous() & normal.shows_both(0.3),
        _HOMOZYGOUS: alternative & (normal.minor_fraction <= 0.04),
    }
    kind = np.select(list(kinds.values()), list(kinds), -1)
    place, kind = counts.place[kind >= 0], kind[kind >= 0]

    chances = np.log(_WITH_FREQUENCIES if with_frequencies else _WITHOUT)
    in_loss = np.append(chances[1] - chances[0], 0 if with_frequencies else _private_odds(kind))
    in_another = np.append(chances[2] - chances[0], 0)
    weight: Floats = (np.searchsorted(place, place + _READ) - np.searchsorted(place, place - _READ)) ** -0.5
    first = np.diff(place // CONTIG_SPAN, prepend=-1) != 0
    step = np.where(first, -1, np.log(_LOSS_LENGTH / np.diff(place, prepend=0).clip(1, _LOSS_LENGTH)))
    lost, _ = _likeliest_losses(weight * in_loss[kind], step)
    # Mutations alone, however many, neither make two people nor hide them.
    _, by_losses = _likeliest_losses(weight * in_loss[kind] * (kind != _PRIVATE), step)
    return Genotypes(
        sites=int((kind != _PRIVATE).sum()),
        tumor_only=int((kind == _GAINED).sum()),
        normal_only=int((only_in(normal, tumor) & carried).sum()),
        log_odds=float(weight @ in_another[kind] - by_losses),
        losses=_stretches(place, lost, first, kind == _GAINED),
    )
