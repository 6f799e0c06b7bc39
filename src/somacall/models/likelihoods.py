"""How likely an allele's counts are by errors, and as a real allele.

An error has its class's rate, times a factor of the site that both strands may share or not; it ignores haplotypes,
and may be in the normal too. A real allele has any fraction, on one haplotype.
"""

import math

import numpy as np

from somacall.evidence import error_classes as classes
from somacall.evidence.error_classes import BASE_CLASSES
from somacall.kernels import inline, kernel
from somacall.models.substitution_rates import Floats

_FRACTION_RANGE = math.log(100)  # real fractions are log-uniform over two powers of ten
_OWN_QUALITIES, _ALIKE = 0.1, 4.0  # the share of alleles that have them, and the Dirichlet weight of the usual
_OWN_STUTTER = 0.15  # the chance that a repeat's factor is not the normal's too
_PHASING_SLIPS, _UNPHASEABLE, _HOMOZYGOUS = 0.01, 0.005, 0.7


@kernel
def _by_errors(cells: Floats, first: int, last: int, centre: float, spread: float) -> float:
    """The log likelihood of rows of (molecules, those with the allele, odds of an error) that share a site factor.

    The factor is log-normal, and is integrated out by Laplace's method.
    """
    shown = expected = 0.0
    for row in range(first, last):
        shown, expected = shown + cells[row, 1], expected + cells[row, 0] * cells[row, 2]
    precision = curvature = 1 / spread**2
    shift = max(math.log((shown + 0.5) / (expected + 0.5)), centre)
    for _ in range(30):
        factor, slope, curvature = math.exp(shift), shown - (shift - centre) * precision, precision
        for row in range(first, last):
            chance = factor * cells[row, 2] / (1 + factor * cells[row, 2])
            slope, curvature = slope - cells[row, 0] * chance, curvature + cells[row, 0] * chance * (1 - chance)
        shift += min(max(slope / curvature, -1.5), 1.5)
        if slope * slope < 1e-3 * curvature:
            break
    total, factor = -((shift - centre) ** 2) * precision / 2 + math.log(precision / curvature) / 2, math.exp(shift)
    for row in range(first, last):
        odds = factor * cells[row, 2]
        total += (cells[row, 1] * math.log(odds) if cells[row, 1] else 0) - cells[row, 0] * math.log1p(odds)
    return total


@kernel
def _by_allele(cells: Floats, last: int, factor: float) -> float:
    """The same for a real allele at any fraction, on top of errors at `factor` times their odds."""
    depth = fraction = 0.0
    for row in range(last):
        depth, fraction = depth + cells[row, 0], fraction + cells[row, 1]
    fraction, real = max(fraction, 0.5) / (depth + 0.5), 0.0
    for _ in range(12):
        real, before = 0.0, fraction
        for row in range(last):
            error = factor * cells[row, 2] / (1 + factor * cells[row, 2])
            real += cells[row, 1] * fraction / (fraction + (1 - fraction) * error)
        fraction = max(real, 0.5) / (depth + 0.5)
        if before - fraction < 0.002 * fraction:
            break
    total = math.log(2 * math.pi * (1 - fraction + 1 / (depth + 1)) / max(real, 1)) / 2 - math.log(_FRACTION_RANGE)
    for row in range(last):
        right = (1 - fraction) / (1 + factor * cells[row, 2])
        total += cells[row, 1] * math.log1p(-right) + (cells[row, 0] - cells[row, 1]) * math.log(right)
    return total


@inline
def _rising(start: float, count: float) -> float:
    return math.lgamma(start + count) - math.lgamma(start) if count else 0.0


@inline
def _either(one: float, other: float) -> float:
    return np.logaddexp(one, other) - math.log(2)


@kernel
def own_qualities(shares: Floats, molecules: Floats) -> float:
    """What a real allele gains in log likelihood if its good bases may have other qualities than the reference's.

    Qualities depend on the base that was read, above all once they are recalibrated.
    """
    gain = refs = alts = total = 0.0
    for quality in range(classes.GOOD, classes.QUALITIES):
        both = alt = 0.0
        usual = _ALIKE / (classes.QUALITIES - classes.GOOD) / 2
        for number in range(quality, BASE_CLASSES, classes.QUALITIES):
            both, alt = both + molecules[number, 0], alt + molecules[number, 1]
            usual += _ALIKE * shares[number] / 2
        gain += _rising(usual, alt) + _rising(usual, both - alt) - _rising(usual, both)
        refs, alts, total = refs + both - alt, alts + alt, total + usual
    gain += _rising(total, refs + alts) - _rising(total, refs) - _rising(total, alts)
    return np.logaddexp(math.log1p(-_OWN_QUALITIES), math.log(_OWN_QUALITIES) + gain)


@inline
def _haplotype_odds(site: np.void, fraction: float, error: float) -> float:
    """How the allele's molecules fall on the two haplotypes, given their number."""
    own, other, depth, other_depth = site["hap_alt"], site["other_hap_alt"], site["hap_depth"], site["other_hap_depth"]
    if not (depth and other_depth and own + other) or fraction >= _HOMOZYGOUS:
        return 0.0
    share = depth / (depth + other_depth)
    stray = min(_PHASING_SLIPS + error * other_depth / (own + other), 1 - share)
    on_own = math.log(share) + own * math.log((1 - stray) / share) + other * math.log(stray / (1 - share))
    stray = min(_PHASING_SLIPS + error * depth / (own + other), share)
    on_other = math.log(1 - share) + own * math.log(stray / share) + other * math.log((1 - stray) / (1 - share))
    return np.logaddexp(np.logaddexp(on_own, on_other), math.log(_UNPHASEABLE))


@kernel
def log_likelihood_ratio(site: np.void, cells: Floats, forward: int, last: int, centre: float, spread: float) -> float:
    """The first `forward` rows are that strand's, and row `last` is the normal's."""
    shown = depth = expected = 0.0
    for row in range(last):
        depth, shown = depth + cells[row, 0], shown + cells[row, 1]
        expected += cells[row, 0] * cells[row, 2] / (1 + cells[row, 2])
    apart = _by_errors(cells, 0, forward, centre, spread) + _by_errors(cells, forward, last, centre, spread)
    error, real = _either(_by_errors(cells, 0, last, centre, spread), apart), _by_allele(cells, last, 1.0)
    if site["normal_depth"]:
        alone, alt, ref = (
            _by_errors(cells, last, last + 1, centre, spread),
            cells[last, 1],
            cells[last, 0] - cells[last, 1],
        )
        own = _OWN_STUTTER if site["length"] else 0.5
        shared = _by_errors(cells, 0, last + 1, centre, spread)
        error = np.logaddexp(math.log(own) + error + alone, math.log1p(-own) + shared)
        real += _either(alone, math.lgamma(alt + 1) + math.lgamma(ref + 1) - math.lgamma(alt + ref + 2))
    return real - error + _haplotype_odds(site, shown / max(depth, 1), expected / max(depth, 1))
