"""Small tests between the fragments that show an allele and those that do not."""

import math

import numpy as np
from numpy.typing import NDArray

from somacall.fisher import fisher_exact
from somacall.kernels import kernel

MAX_PHRED = 300.0
_ENOUGH = 30  # z-scores treat larger groups as this large, or at panel depths any trifle would be significant


@kernel
def fisher_phred(a: int, b: int, c: int, d: int) -> float:
    """Fisher's two-sided exact test of [[a, b], [c, d]], Phred-scaled."""
    return abs(10 * math.log10(fisher_exact(a, b, c, d, True, 10 ** (-MAX_PHRED / 10))))


@kernel
def z_score(n: float, total: float, others: float, others_total: float, squares: float, floor: float) -> float:
    """The difference of two means in standard errors. `squares` sums over both; `floor` is the least spread."""
    if n == 0 or others == 0:
        return 0.0
    variance = max(squares / (n + others) - ((total + others_total) / (n + others)) ** 2, 0.0) + floor**2
    return (total / n - others_total / others) / math.sqrt(variance * (1 / min(n, _ENOUGH) + 1 / min(others, _ENOUGH)))


@kernel
def rank_sum(histograms: NDArray[np.int32]) -> float:
    """Mann and Whitney's z, corrected for ties, of the second histogram against the first."""
    others = n = wins = ties = 0.0
    for value in range(histograms.shape[1]):
        theirs, ours = float(histograms[0, value]), float(histograms[1, value])
        wins += ours * (others + theirs / 2)
        ties += (theirs + ours) ** 3 - theirs - ours
        others, n = others + theirs, n + ours
    total = n + others
    variance = n * others / 12 * (total + 1 - ties / (total * (total - 1))) if n * others else 0.0
    return (wins - n * others / 2) / math.sqrt(variance) if variance > 1e-6 else 0.0
