"""Verdict as in ClairS-TO's equations 2 to 5, and Fisher's test of a tumor against its normal."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, gammaln, xlog1py, xlogy

from somacall.fisher import fisher_exact
from somacall.kernels import kernel
from somacall.verdict.grid import amount
from somacall.verdict.hypotheses import CopyNumbers
from somacall.verdict.sites import Floats, Ints

TAGS = ("", "Verdict_Germline", "Verdict_Somatic", "Verdict_SubclonalSomatic")
_ALPHA = 0.001
_GAMMA = 1.5
_LEAST_PURITY = 0.2  # for the subclonal tag


def _log_choose(n: Ints, k: Ints) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def two_tailed(alt: Ints, depth: Ints, expected: Floats) -> Floats:
    """The exact binomial test: the probability of every count that is no likelier than `alt`."""
    above = alt > depth * expected
    count, rate = np.where(above, depth - alt, alt), np.where(above, 1 - expected, expected)

    def log_mass(k: Ints) -> Floats:
        return _log_choose(depth, k) + xlogy(k, rate) + xlog1py(depth - k, -rate)

    # Bisect for the first count of the far tail.
    limit = log_mass(count) + 1e-7
    low, high = np.ceil(depth * rate).astype(np.int64), depth + 1
    while (low < high).any():
        middle = (low + high) // 2
        rare = (log_mass(np.minimum(middle, depth)) <= limit) | (low >= high)
        low, high = np.where(rare, low, middle + 1), np.where(rare, middle, high)
    return np.minimum(bdtr(count, depth, rate) + bdtrc(low - 1, depth, rate), 1)


def verdict(alt: Ints, depth: Ints, copy_numbers: CopyNumbers, purity: float) -> NDArray[np.int8]:
    """The place in `TAGS` of each allele's tag.

    The allele's copies V may be the major or the minor number, and the better fit counts, as in SGZ.
    A male's X and Y have one copy in the normal cells where the equations have two.
    """
    tags = np.zeros(len(alt), np.int8)
    known = np.flatnonzero((copy_numbers.major > 0) & (depth > 0))
    cases = np.column_stack([alt, depth, copy_numbers.major, copy_numbers.minor, copy_numbers.copies])[known].astype(
        np.int64
    )
    # A genome has millions of alleles but few distinct cases.
    keys = np.ravel_multi_index(tuple(cases.T), tuple(cases.max(axis=0, initial=0) + 1))
    _, first, case = np.unique(keys, return_index=True, return_inverse=True)
    alt, depth, major, minor, copies = cases[first].T
    total = amount(purity, major + minor, copies)
    somatic = [purity * v / total for v in (major, np.where(minor > 0, minor, major))]  # equation 3
    germline = [amount(purity, v, 1) / total for v in (major, np.where(copies == 2, minor, major))]  # 5
    p_somatic, p_germline = (  # equations 2 and 4
        np.maximum(*(two_tailed(alt, depth, np.minimum(each, 1)) for each in expected))
        for expected in (somatic, germline)
    )
    low = (purity > _LEAST_PURITY) & (alt / depth < somatic[1] / _GAMMA)
    rules = [
        (p_somatic < _ALPHA) & (p_germline > _ALPHA),
        (p_somatic > _ALPHA) & (p_germline < _ALPHA),
        (p_somatic < _ALPHA) & (p_germline < _ALPHA) & low,
    ]
    tags[known] = np.select(rules, [1, 2, 3])[case]
    return tags


@kernel
def fisher(alt: Ints, depth: Ints, normal_alt: Ints, normal_depth: Ints) -> Floats:
    """Fisher's exact test, one-sided: the chance of so few of the allele's fragments in the normal."""
    p = np.empty(len(alt))
    for i in range(len(alt)):
        p[i] = fisher_exact(alt[i], depth[i] - alt[i], normal_alt[i], normal_depth[i] - normal_alt[i], False, 1e-290)
    return p
