"""Windows along the genome, and the tumor's relative depth in each (ASCAT's LogR), corrected for GC."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import CONTIG_SPAN, Floats, Ints, Mask, SnpSites, column, places

_LEAST_POINTS = 20  # bins or sites in a window
_MOST_WINDOWS = 20_000


@dataclass(frozen=True)
class Depths:
    """Depth at points in genome order: the bins, or without them the sites."""

    start: Ints
    end: Ints
    weight: Floats
    tumor: Floats
    normal: Floats
    gc: Floats

    @classmethod
    def of_bins(cls, bins: pd.DataFrame, contigs: pd.Index) -> "Depths":
        start = places(contigs, bins["chrom"], bins["start"])
        end = start + (bins["end"] - bins["start"]).to_numpy()
        values = [column(bins, name, 0, np.float64) for name in ("bases", "tumor_depth", "normal_depth")]
        depths = cls(start, end, *values, column(bins, "gc", 0.41, np.float64))  # type: ignore[call-arg]
        return depths[np.argsort(start, kind="stable")]

    @classmethod
    def of_sites(cls, sites: SnpSites) -> "Depths":
        tumor, normal = sites.tumor.depth.astype(np.float32), sites.normal.depth.astype(np.float32)
        ones = np.broadcast_to(np.float32(1), len(sites))
        return cls(sites.place, sites.place + 1, ones, tumor, normal, np.zeros_like(tumor))

    def __getitem__(self, rows: Mask | Ints) -> "Depths":
        return Depths(*(values[rows] for values in vars(self).values()))

    @property
    def germline(self) -> Floats:
        """The best guide to what is mappable and captured."""
        return self.normal if self.normal.any() else self.tumor

    def y_depth(self, karyotype: Karyotype) -> float:
        """Depth on the better covered part of Y over that of the autosomes."""
        on_y = self.germline[karyotype.on("Y", self.start)]
        usual = self.germline[karyotype.autosomal(self.start)]
        if len(on_y) < 20 or not usual.any():
            return 0.0
        return float(np.quantile(on_y, 0.6) / np.median(usual[usual > 0]))

    def usable(self) -> "Depths":
        """Without gaps and unmappable places, where a ratio of depths is only noise."""
        covered = (self.weight > 0) & (self.germline > 0)
        if not covered.any():
            return self[covered]
        return self[covered & (self.germline >= 0.15 * np.median(self.germline[covered]))]


@dataclass(frozen=True)
class Windows:
    start: Ints
    end: Ints
    copies: Ints  # in the germline
    log_ratio: Floats  # natural log, on one scale for one germline copy and two
    noise: float  # of one window, as it averages out over many

    @property
    def first(self) -> Mask:
        """Where a contig, or its germline copy number, begins: no segment crosses these."""
        return np.diff(self.start // CONTIG_SPAN * 4 + self.copies, prepend=-1) != 0

    def holding(self, place: Ints) -> Ints:
        """The window of each place, or -1 if its contig has none."""
        return nearest_before(self.start, place)


def nearest_before(starts: Ints, place: Ints) -> Ints:
    """The last of `starts` at or before each place, else the first on its contig, else -1."""
    if not len(starts):
        return np.full(len(place), -1)
    contig = starts // CONTIG_SPAN
    edges = np.where(np.diff(contig, prepend=-1) != 0, contig * CONTIG_SPAN, starts)
    found = np.searchsorted(edges, place, "right") - 1
    return np.where(contig[found] == place // CONTIG_SPAN, found, -1)


def make_windows(depths: Depths, karyotype: Karyotype) -> Windows:
    """Windows of equally many points, so that a genome, an exome and a panel are treated alike."""
    depths = depths[karyotype.germline_copies(depths.start) > 0].usable()
    copies = karyotype.germline_copies(depths.start)
    if not len(copies):
        return Windows(depths.start, depths.end, copies, depths.tumor, 1.0)
    size = max(_LEAST_POINTS, len(copies) // _MOST_WINDOWS)
    runs = np.flatnonzero(np.diff(depths.start // CONTIG_SPAN * 4 + copies, prepend=-1, append=-1)).tolist()
    cuts = [np.linspace(a, b, max((b - a) // size, 1), endpoint=False) for a, b in pairwise(runs)]
    first = np.concatenate(cuts).astype(np.int64)

    def mean(values: Floats) -> Floats:
        return np.add.reduceat(values * depths.weight, first) / np.add.reduceat(depths.weight, first)

    expected = mean(depths.normal) * 2 / copies[first] if depths.normal.any() else 1.0
    ratio = mean(depths.tumor) / expected
    log_ratio = np.log(np.maximum(ratio / max(float(np.median(ratio)), 1e-9), 0.02))
    gc = (depths.gc - 0.41) * 10
    local = np.column_stack([mean(gc), mean(gc**2), mean(np.clip(gc, -2, 2) ** 3)])
    log_ratio = _tame(_without_gc(log_ratio, np.column_stack([local, _around(local[:, 0], 5).mean(axis=1)])))
    end = depths.end[np.append(first[1:], len(copies)) - 1]
    return Windows(depths.start[first], end, copies[first], log_ratio, _lasting_noise(log_ratio))


def _around(values: Floats, reach: int) -> Floats:
    return sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)


def _deviation(differences: Floats) -> float:
    return max(1.4826 * float(np.median(np.abs(differences))), 1e-3) if len(differences) else 1.0


def _without_gc(log_ratio: Floats, features: Floats) -> Floats:
    """Regress on differences between nearby windows, which copy number hardly enters.

    A regression on the values themselves would take a gain of a GC-rich arm for bias.
    """
    steps = np.concatenate([features[lag:] - features[:-lag] for lag in (1, 2, 4, 8)])
    changes = np.concatenate([log_ratio[lag:] - log_ratio[:-lag] for lag in (1, 2, 4, 8)])
    slopes = np.zeros(features.shape[1])
    for _ in range(4):
        residual = changes - steps @ slopes
        scale = _deviation(residual)
        weighted = steps * (np.abs(residual) < 3 * scale)[:, None]
        ridge = np.eye(len(slopes)) * (scale / 0.05) ** 2
        slopes = np.linalg.solve(weighted.T @ steps + ridge, weighted.T @ changes)
    return log_ratio - (features - features.mean(axis=0)) @ slopes


def _tame(log_ratio: Floats) -> Floats:
    """Pull outliers in to the running median, as ASCAT does."""
    middle = np.median(_around(log_ratio, 3), axis=1)
    limit = 2.5 * _deviation(np.diff(log_ratio)) / np.sqrt(2)
    return np.clip(log_ratio, middle - limit, middle + limit)


def _lasting_noise(log_ratio: Floats) -> float:
    """Neighbouring windows share long reads, capture and waves, so noise is measured between runs of them."""
    run = int(np.clip(len(log_ratio) // 600, 3, 16))
    sums = np.convolve(log_ratio, np.ones(run), "valid")
    return max(_deviation(sums[run:] - sums[:-run]) / np.sqrt(2 * run), 0.01)
