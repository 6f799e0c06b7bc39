"""A sample's rate of each substitution error, from coarse classes to fine ones.

Each level multiplies the one before by the errors seen over those expected. A pseudocount holds a class with few
errors to the level before, and the first level is what the qualities state.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.error_classes import GOOD, MOTIFS, PER_STRAND, QUALITIES
from somacall.evidence.error_counts import ErrorCounts
from somacall.kernels import inline

Floats = NDArray[np.float64]
STATED = np.array([0.04, 0.008, 0.0015, 3e-4, 6e-5, 3e-5])  # by quality, for each of the three other bases
REVERSED = np.array([sum((3 - (motif >> 2 * i & 3)) << 2 * (4 - i) for i in range(5)) for motif in range(MOTIFS)])
_PSEUDOCOUNT = 2.0
_LEAST_CONTEXT, _LEAST_MOTIF = 0.3, 0.5  # on a small target, a context's errors come from a site or two
_HIGHEST = 0.4


class SubstitutionRates(NamedTuple):
    """Bases are as the instrument read them. A group is read * 2 + good quality; last come seen and expected."""

    coarse: Floats  # by base, the base that was read, and the base class within a strand
    contexts: Floats  # by trinucleotide, the base that was read, and group
    motifs: Floats  # the same by motif


def in_read_direction(counts: ErrorCounts) -> tuple[Floats, Floats]:
    """Miscalls and bases, by two bases before, the base, two after, the base read, read, near an end and quality."""
    miscalls = counts.miscalls[..., :PER_STRAND] + counts.miscalls[REVERSED, ::-1, PER_STRAND:]
    bases = counts.bases[:, :PER_STRAND] + counts.bases[REVERSED, PER_STRAND:]
    shape = (4, 4, 4, 4, 4, -1, 2, 2, QUALITIES)
    other = 1 - np.eye(4).reshape(4, 1, 1, 4, 1, 1, 1)
    return miscalls.reshape(shape).astype(float), bases.reshape(shape) * other


def fit_substitution_rates(counts: ErrorCounts) -> SubstitutionRates:
    miscalls, bases = in_read_direction(counts)
    seen, exposed = miscalls.sum((0, 1, 3, 4)), bases.sum((0, 1, 3, 4))  # base, alt, read, end, quality
    rates, good = np.broadcast_to(STATED, seen.shape).copy(), np.arange(QUALITIES) >= GOOD
    every = np.ones(QUALITIES, bool)
    levels = (
        ((0, 1, 2, 3, 4), [good, ~good]), ((0, 1, 2, 3), [every]), ((3, 4), [good, ~good]), ((4,), [good, ~good]),
        ((3,), [every]), ((), [every]),
    )  # fmt: skip
    for pooled, groups in levels:
        for group in groups:
            expected = (rates * exposed)[..., group].sum(pooled, keepdims=True)
            rates[..., group] *= (seen[..., group].sum(pooled, keepdims=True) + _PSEUDOCOUNT) / (
                expected + _PSEUDOCOUNT
            )
    both = np.stack([miscalls, bases * rates[:, None, None]], -1).sum(7)
    motifs = np.stack([both[..., ~good, :].sum(-2), both[..., good, :].sum(-2)], -2)
    contexts = motifs.sum((0, 4)).reshape(64, 4, 4, 2)
    return SubstitutionRates(rates.reshape(4, 4, PER_STRAND), contexts, motifs.reshape(MOTIFS, 4, 4, 2))


@inline
def group_of(number: int) -> int:
    return number % PER_STRAND // (2 * QUALITIES) * 2 + (number % QUALITIES >= GOOD)


@inline
def as_read(motif: int, alt: int, number: int) -> tuple[int, int]:
    """The motif and the new base on the strand of a base class."""
    return (REVERSED[motif], 3 - alt) if number >= PER_STRAND else (motif + 0, alt + 0)


@inline
def substitution_rate(
    rates: SubstitutionRates, motif: int, alt: int, number: int, own_seen: float, own_expected: float
) -> float:
    """`motif` and `alt` are as read. A site's own errors are left out, or a real allele would explain itself away."""
    group = group_of(number)
    seen, expected = rates.contexts[motif >> 2 & 63, alt, group, 0], rates.contexts[motif >> 2 & 63, alt, group, 1]
    context = (max(seen - own_seen, 0) + _PSEUDOCOUNT) / (max(expected - own_expected, 0) + _PSEUDOCOUNT)
    context = max(context, _LEAST_CONTEXT)
    seen, expected = rates.motifs[motif, alt, group, 0], rates.motifs[motif, alt, group, 1]
    factor = (max(seen - own_seen, 0) + _PSEUDOCOUNT) / (max(expected - own_expected, 0) + _PSEUDOCOUNT / context)
    return min(rates.coarse[motif >> 4 & 3, alt, number % PER_STRAND] * max(factor, _LEAST_MOTIF * context), _HIGHEST)
