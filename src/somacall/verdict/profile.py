"""A tumor's purity, ploidy and allele-specific copy number."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from somacall.verdict.depth import Windows, nearest_before
from somacall.verdict.fractions import Unlisted
from somacall.verdict.grid import PLOIDIES, PURITIES, Landscape, States, states
from somacall.verdict.hypotheses import CopyNumbers, Purities
from somacall.verdict.segmentation import Segmentation, segment_genome
from somacall.verdict.segments import Segments
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import CONTIG_SPAN, Floats, Ints, SnpSites, contigs_of, places

_PATHOLOGIST_ERROR = 0.1
_MODEL_ERROR = 0.02
_NEAR = 0.105  # purities closer than this are one answer
_TIE = 3.0  # the most, in log-likelihood, that somatic fractions may weigh between two fits
_ANY_PURITY = [(purity, 0.2) for purity in (0.2, 0.4, 0.6, 0.8, 0.97)]
_COLUMNS = ["chrom", "start", "end", "heterozygous_sites", "log2_ratio", "baf", "copy_number", "major", "minor"]


@dataclass(frozen=True)
class PurityFit:
    purity: float | None = None
    ploidy: float | None = None
    method: str | None = None
    note: str | None = None
    purities: Purities = field(default_factory=lambda: _ANY_PURITY)
    states: States | None = None
    landscape: Landscape | None = None


@dataclass(frozen=True)
class Profile:
    karyotype: Karyotype
    windows: Windows
    heterozygous: SnpSites
    pieces: Segments | None
    fit: PurityFit

    @property
    def purity(self) -> float | None:
        return self.fit.purity

    @property
    def ploidy(self) -> float | None:
        return self.fit.ploidy

    @property
    def sex(self) -> str | None:
        return self.karyotype.sex

    @property
    def segments(self) -> pd.DataFrame:
        """One row a segment, 0-based and half-open. Copy numbers are missing if there is no fit."""
        pieces, found = self.pieces, self.fit.states
        if pieces is None:
            return pd.DataFrame(columns=_COLUMNS)
        values = [
            self.karyotype.contigs[pieces.start // CONTIG_SPAN],
            pieces.start % CONTIG_SPAN,
            pieces.end % CONTIG_SPAN,
            pieces.heterozygous,
            np.log2(pieces.ratio).round(3),
            np.where(pieces.copies == 2, pieces.share.round(3), np.nan),
            *((found.total.round(2), found.major, found.minor) if found else [np.nan] * 3),
        ]
        return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))

    def summary(self) -> dict[str, Any]:
        return {
            "purity": self.purity,
            "ploidy": self.ploidy,
            "purity_method": self.fit.method,
            "purity_note": self.fit.note,
            "sex": self.sex,
            "heterozygous_sites": len(self.heterozygous),
            "segments": 0 if self.pieces is None else len(self.pieces.start),
        }

    def copy_numbers(self, variants: pd.DataFrame) -> CopyNumbers:
        """The copy number at each variant."""
        karyotype = self.karyotype.with_contigs(contigs_of(variants))
        place = places(karyotype.contigs, variants["chrom"], variants["pos"])
        return _loci(place, karyotype, self.pieces, self.fit.states)


def _loci(place: Ints, karyotype: Karyotype, pieces: Segments | None, found: States | None) -> CopyNumbers:
    major, minor, share = np.full(len(place), -1), np.full(len(place), -1), np.full(len(place), 0.5)
    if pieces is not None:
        row = nearest_before(pieces.start, place)
        inside, row = row >= 0, row[row >= 0]
        if found:
            major[inside], minor[inside], share[inside] = found.major[row], found.minor[row], found.share[row]
        else:
            share[inside] = np.where(pieces.like_homozygous_run, 0.5, pieces.share)[row]
    return CopyNumbers(major, minor, share, karyotype.germline_copies(place))


def estimate_profile(
    sites: pd.DataFrame,
    bins: pd.DataFrame | None = None,
    real: pd.DataFrame | None = None,
    *,
    lengths: dict[str, int] | None = None,
    sex: str | None = None,
    purity: float | None = None,
) -> Profile:
    """Fit the tables of a scan. Without `bins`, depth is read at the sites; `purity` is a pathologist's."""
    return fit_profile(segment_genome(sites, bins, lengths, sex), real, purity)


def fit_profile(segmentation: Segmentation, real: pd.DataFrame | None, purity: float | None) -> Profile:
    """Choose among the grid's fits, with the help of the `real` alleles' fractions and a pathologist's `purity`."""
    karyotype, pieces = segmentation.karyotype, segmentation.pieces
    if real is not None:
        karyotype = karyotype.with_contigs(contigs_of(real))
    if pieces is None or segmentation.shortage:
        fit = PurityFit(note=segmentation.shortage)
    else:
        unlisted = None if real is None else Unlisted.of(real, karyotype.contigs)
        fit = _Fitter(pieces, karyotype, unlisted).fit(segmentation.landscape, purity)
    fit = fit if purity is None else _given(fit, purity)
    return Profile(karyotype, segmentation.windows, segmentation.heterozygous, pieces, fit)


def _around(purity: float, error: float) -> Purities:
    """Three values with the mean and the variance of a normal distribution."""
    steps = ((-(3**0.5), 1 / 6), (0, 2 / 3), (3**0.5, 1 / 6))
    return [(float(np.clip(purity + step * error, 0.02, 1)), weight) for step, weight in steps]


def _given(fit: PurityFit, purity: float) -> PurityFit:
    """Report the pathologist's value, and let the reads' own estimate share in the decisions."""
    purities = _around(purity, _PATHOLOGIST_ERROR)
    if fit.purity is None:
        return replace(fit, purity=purity, method="given", note=None, purities=purities)
    both = [(value, 0.3 * weight) for value, weight in purities]
    both += [(value, 0.7 * weight) for value, weight in fit.purities]
    return replace(fit, purity=purity, method="given", note=f"the reads suggest {fit.purity:.2f}", purities=both)


@dataclass(frozen=True)
class _Fitter:
    pieces: Segments
    karyotype: Karyotype
    unlisted: Unlisted | None

    def fit(self, grid: Landscape | None, given: float | None) -> PurityFit:
        if grid is None:
            return self._from_fractions(given, "the genome shows too little allelic imbalance")
        if given is not None:
            grid = replace(grid, score=grid.score - 0.5 * ((PURITIES[:, None] - given) / _PATHOLOGIST_ERROR) ** 2)
        return self._from_grid(grid, given)

    def _states(self, grid: Landscape, row: int, col: int) -> States:
        return states(self.pieces, PURITIES[row], PLOIDIES[col], grid.doubled[row, col])

    def _from_grid(self, grid: Landscape, given: float | None) -> PurityFit:
        peaks = grid.peaks(within=_TIE + 4, most=5)
        rows, cols = np.array(peaks).T
        row_gap, col_gap = np.arange(len(PURITIES))[:, None] - rows, np.arange(len(PLOIDIES))[:, None] - cols
        basin = np.argmin(row_gap[:, None] ** 2 + col_gap[None] ** 2, axis=2)
        posterior = np.exp(grid.score - grid.score.max() + self._somatic_support(grid, peaks, basin))
        posterior /= posterior.sum()
        marginal = posterior.sum(axis=1)
        close = np.abs(PURITIES[:, None] - PURITIES) < _NEAR
        likeliest = close[np.argmax(close @ marginal)]
        row, col = np.unravel_index(np.argmax(posterior * likeliest[:, None]), posterior.shape)
        near = marginal * close[row]
        if given is None and (near.sum() < 0.6 or row == 0):
            reason = "no one purity fits the copy numbers (see the landscape)"
            return replace(self._from_fractions(None, reason), landscape=grid)
        purity, found = float(PURITIES[row]), self._states(grid, int(row), int(col))
        error = np.sqrt(np.average((PURITIES - purity) ** 2, weights=near) + _MODEL_ERROR**2)
        purities = [(value, weight * near.sum()) for value, weight in _around(purity, error)]
        # Too low a purity would turn clonal variants into germline ones, so purer rivals keep their say.
        purer = marginal * (purity + _NEAR < PURITIES)
        if purer.sum() > 0.01:
            purities.append((float(np.average(PURITIES, weights=purer)), purer.sum()))
        total = sum(weight for _, weight in purities)
        purities = [(value, weight / total) for value, weight in purities]
        sure = posterior[near > 0][:, np.abs(PLOIDIES / PLOIDIES[col] - 1) < 0.15].sum() > 0.9
        note = None if sure else "another purity and ploidy fit nearly as well; see the landscape"
        return PurityFit(purity, self._ploidy(found), "copy number", note, purities, found, grid)

    def _ploidy(self, found: States) -> float:
        return round(float(np.average(found.major + found.minor, weights=self.pieces.weight)), 2)

    def _somatic_support(self, grid: Landscape, peaks: list[tuple[int, int]], basin: Ints) -> Floats:
        """What the somatic fractions add to each cell's score, judged with the states of the nearest peak."""
        if self.unlisted is None or len(self.unlisted.place) < 20:
            return np.zeros_like(grid.score)
        curves = np.empty((len(PURITIES), len(peaks)))
        for number, (row, col) in enumerate(peaks):
            copy_numbers = _loci(self.unlisted.place, self.karyotype, self.pieces, self._states(grid, row, col))
            tried = np.unique(np.clip(PURITIES[row] + np.array([-0.09, -0.06, -0.03, 0, 0.03, 0.06, 0.09]), 0.05, 1))
            curves[:, number] = np.interp(
                PURITIES, tried, [self.unlisted.score(copy_numbers, purity) for purity in tried]
            )
        # Fractions place a purity well, but subclones never follow the model: between fits they only break ties.
        best = curves.max(axis=0)
        behind = np.minimum(0.5 * (best - curves), _TIE) + np.clip(0.3 * (best.max() - best) - 1, 0, _TIE)
        return -np.take_along_axis(behind, basin, axis=1)

    def _from_fractions(self, given: float | None, reason: str) -> PurityFit:
        """Take the genome's usual state to be diploid, which is all that a flat one can show."""
        pieces = self.pieces
        if given is not None:
            found = self._diploid(given)
            return PurityFit(ploidy=self._ploidy(found), states=found)
        peak = None
        if self.unlisted is not None:
            copies = pieces.copies.astype(np.int64)
            plain = States(np.ones_like(copies), copies - 1, copies.astype(float), 1 / copies)
            peak = self.unlisted.flat_purity(_loci(self.unlisted.place, self.karyotype, pieces, plain))
        if peak is None:
            return PurityFit(note=f"{reason}, and there is no clear peak of clonal variants")
        purity, found = round(peak[0], 2), self._diploid(peak[0])
        purities = _around(purity, float(np.hypot(peak[1], 2 * _MODEL_ERROR)))
        return PurityFit(purity, self._ploidy(found), "somatic fractions", reason, purities, found)

    def _diploid(self, purity: float) -> States:
        usual = np.quantile(self.pieces.ratio, 0.5, weights=self.pieces.weight, method="inverted_cdf")
        return states(self.pieces, purity, (2 / float(usual) - 2 * (1 - purity)) / purity, doubled=0)
