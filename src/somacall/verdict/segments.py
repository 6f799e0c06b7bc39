"""Joint segmentation of depth and allelic imbalance: ASCAT's piecewise constant fit."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from somacall.verdict.depth import Windows
from somacall.verdict.imbalance import SHARES, USUAL_DISPERSION, Imbalance
from somacall.verdict.sites import Floats, Ints, Mask

_SHARPEST = 1.5  # log-likelihood lost one step from a curve's peak; a sharper curve falls between the steps


@dataclass(frozen=True)
class Segments:
    start: Ints
    end: Ints
    copies: Ints  # in the germline
    windows: Ints
    heterozygous: Ints
    ratio: Floats  # depth over the mean of the genome's two-copy part
    ratio_error: Floats
    curves: Floats  # likelihood over SHARES, 1 at its peak
    maybe_homozygous: Floats  # the prior that the germline has no heterozygous site here

    @property
    def weight(self) -> Floats:
        """In averages over the genome, which leave out a male's X and Y."""
        return np.where(self.copies == 2, self.windows, 1e-6)

    @property
    def share(self) -> Floats:
        """The major haplotype's share of the reads; one half unless the sites clearly say otherwise."""
        return np.where(self.curves[:, 0] > 0.05, 0.5, SHARES[self.curves.argmax(axis=1)])

    @property
    def like_homozygous_run(self) -> Mask:
        """Without heterozygous sites, at the usual depth."""
        usual = np.abs(self.ratio - 1) < np.maximum(0.2, 3 * self.ratio_error)
        return (self.maybe_homozygous > 0) & (self.share > 0.98) & usual


def partition(values: Floats, curves: Floats, penalty: float) -> list[int]:
    """The first row of each segment in the most likely partition.

    `values` have unit noise and a mean for each segment; of `curves` each segment takes its best column.
    This is the exact dynamic programme, pruned as in PELT (Killick et al. 2012).
    """
    sums = np.concatenate([[0], np.cumsum(values)])
    totals = np.vstack([np.zeros(curves.shape[1]), np.cumsum(curves, axis=0)]).T.copy()
    best, previous = np.zeros(len(sums)), np.zeros(len(sums), np.int64)
    low = 0
    for end in range(1, len(sums)):
        score = best[low:end] + (sums[end] - sums[low:end]) ** 2 / (2 * np.arange(end - low, 0, -1))
        score += (totals[:, end, None] - totals[:, low:end]).max(axis=0)
        winner = int(score.argmax())
        best[end], previous[end] = score[winner] - penalty, low + winner
        low += int((score >= best[end]).argmax())
    firsts = [len(values)]
    while firsts[-1]:
        firsts.append(int(previous[firsts[-1]]))
    return firsts[:0:-1]


def segment(windows: Windows, imbalance: Imbalance) -> Segments:
    count = len(windows.start)
    curves = imbalance.fold(imbalance.curves(USUAL_DISPERSION), windows.first)[:, ::2]
    values = windows.log_ratio / windows.noise
    penalty = 2 * np.log(max(count, 100)) - 5  # 5.6 for 4 Mb and 15 for a genome, where chance has more tries
    runs = pairwise([*np.flatnonzero(windows.first), count])
    first = np.array([a + cut for a, b in runs for cut in partition(values[a:b], curves[a:b], penalty)])
    size = np.diff(first, append=count)
    number = np.repeat(np.arange(len(first)), size)

    curves = imbalance.fold(imbalance.curves(imbalance.dispersion(number)), np.diff(number, prepend=-1) > 0)
    pooled = np.add.reduceat(curves, first)
    pooled -= pooled.max(axis=1, keepdims=True)
    pooled /= np.maximum(-np.sort(pooled, axis=1)[:, -3:-2] / _SHARPEST, 1)
    ratio = np.add.reduceat(np.exp(windows.log_ratio), first) / size
    copies = windows.copies[first]
    ratio /= np.average(ratio, weights=size * np.where(copies == 2, 1, 1e-6))
    # Bias that does not average out grows with the noise: it is worst in an exome without a normal.
    lasting = np.hypot(0.01 if imbalance.paired else 0.02, 0.2 * windows.noise)
    error = np.maximum(ratio, 0.3) * np.hypot(windows.noise / np.sqrt(size), lasting)
    start, end = windows.start[first], windows.end[first + size - 1]
    homozygous = (0.01 + 0.3 * np.exp((start - end) / 2e6)) * (not imbalance.paired)
    heterozygous = np.add.reduceat(imbalance.heterozygous, first)
    return Segments(start, end, copies, size, heterozygous, ratio, error, np.exp(pooled), homozygous)
