"""What depth and germline SNPs tell before any variant is called: segments, and the grid of purity and ploidy."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from somacall.verdict.depth import Depths, Windows, make_windows
from somacall.verdict.grid import Landscape, landscape
from somacall.verdict.imbalance import Imbalance
from somacall.verdict.segments import Segments, segment
from somacall.verdict.sex import Karyotype, infer_sex
from somacall.verdict.sites import SnpSites, contigs_of

_LEAST_SITES = 300  # heterozygous ones
_LEAST_WINDOWS = 40
_LEAST_CHANGED = 0.02  # of the genome; germline duplications and mapping faults alone stay below it


@dataclass(frozen=True)
class Segmentation:
    karyotype: Karyotype
    windows: Windows
    heterozygous: SnpSites
    pieces: Segments | None
    landscape: Landscape | None = None  # None if there is too little data, or too little allelic imbalance

    @property
    def shortage(self) -> str | None:
        """Why no purity can be fitted, if the data are too few."""
        sites, windows = len(self.heterozygous), (self.windows.copies == 2).sum()
        if sites >= _LEAST_SITES and windows >= _LEAST_WINDOWS:
            return None
        found = f"{sites} heterozygous sites in {windows} windows"
        return f"too little data: {found}, where {_LEAST_SITES} in {_LEAST_WINDOWS} are needed"


def segment_genome(
    sites: pd.DataFrame, bins: pd.DataFrame | None, lengths: dict[str, int] | None, sex: str | None
) -> Segmentation:
    """Of the tables of a scan. Without `bins`, depth is read at the sites."""
    contigs = contigs_of(*(table for table in (bins, sites) if table is not None))
    counts = SnpSites.of(sites, contigs)
    depths = Depths.of_sites(counts) if bins is None else Depths.of_bins(bins, contigs)
    karyotype = Karyotype.of(contigs, lengths)
    karyotype = replace(karyotype, sex=sex or infer_sex(counts, karyotype, depths.y_depth(karyotype)))
    windows = make_windows(depths, karyotype)
    imbalance = Imbalance(counts, windows)
    pieces = segment(windows, imbalance) if len(windows.start) else None
    found = Segmentation(karyotype, windows, imbalance.mixed, pieces)
    if pieces is None or found.shortage:
        return found
    changed = (pieces.curves[:, 0] < 1e-3) & (pieces.share > 0.53) & ~pieces.like_homozygous_run
    if np.average(changed, weights=pieces.weight) < _LEAST_CHANGED:
        return found
    return replace(found, landscape=landscape(pieces))
