"""What a panel's normals say of each target: its usual depth, and the ways in which that varies between libraries."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from somacall.store.evidence import Evidence
from somacall.store.target_depths import PLACE, target_depths
from somacall.verdict.sex import Karyotype, infer_sex
from somacall.verdict.sites import Floats, SnpSites, places

_NORMALS_PER_PATTERN, _MOST_PATTERNS = 4, 5
_CLIPPED = 1.4  # one normal's own duplication or deletion counts no further than this from the median
_TELLING_X = 30  # targets, over which capture bias averages out enough to tell one X from two
_OFFSET = 0.05  # of the usual depth, so that a target without reads has a logarithm


@dataclass(frozen=True)
class _Normal:
    depth: Floats  # over its median
    median: float
    sex: str | None  # by its heterozygous sites


def _left_out(name: str, cause: str) -> None:
    logging.getLogger(__name__).warning("%s %s, so the panel has its alleles but not its depths.", name, cause)


class UsualDepths:
    """Gathers the normals that share the targets of the first."""

    def __init__(self, lengths: dict[str, int]) -> None:
        self._karyotype = Karyotype.of(pd.Index(lengths), lengths)
        self._normals: list[_Normal] = []
        self._targets = pd.DataFrame()

    def add_scan(self, evidence: Evidence) -> None:
        name = evidence.scan["files"]["tumor"]["name"]
        if not evidence.has("depths"):
            return _left_out(name, "was scanned by an older somacall")
        sites = SnpSites.of(evidence.read("sites"), self._karyotype.contigs)
        self.add(name, target_depths(evidence), infer_sex(sites, self._karyotype, y_depth=0))

    def add(self, name: str, table: pd.DataFrame, sex: str | None) -> None:
        """`table` is that of `target_depths`."""
        if self._normals and not table[PLACE].equals(self._targets[PLACE]):
            return _left_out(name, "was scanned on other targets than the first normal")
        place, depth = places(self._karyotype.contigs, table["chrom"], table["start"]), table["tumor_depth"].fillna(0)
        covered = depth[self._karyotype.autosomal(place) & (depth > 0)]
        if covered.empty:
            return _left_out(name, "has no reads on the autosomes' targets")
        if not self._normals:
            self._targets, self._place = table, place
        self._targets = self._targets.fillna({"gc": table["gc"]})
        self._normals.append(_Normal((depth / covered.median()).to_numpy(np.float32), covered.median(), sex))

    def _males(self, depths: Floats) -> np.ndarray | None:
        """By depth on X, against that of normals whose sex is known. None if nothing says what two copies give."""
        on_x = self._karyotype.on_x_proper(self._place) & (depths.min(axis=0) > 0)
        known = np.array([{"XX": 2, "XY": 1}.get(str(normal.sex), 0) for normal in self._normals])
        if not on_x.any():
            return known == 1
        level = np.log2(depths[:, on_x]).mean(axis=1)
        if known.any():
            two_copies = np.median((level + 2 - known)[known > 0])
        elif np.ptp(level) > 0.7:
            two_copies = level.max()
        elif on_x.sum() >= _TELLING_X:
            two_copies = 0
        else:
            return None
        return level < two_copies - 0.5

    def table(self) -> pd.DataFrame | None:
        """By target: the `depth` of all normals together on two copies, and `gc`; `pattern_1`..., the main ways in
        which log depths differ between them; and `variance`, what a target varies beyond that and beyond the others.
        """
        if not self._normals:
            return None
        depths = np.array([normal.depth for normal in self._normals])
        males = self._males(depths)
        for number, depth in enumerate(depths):
            sex = "XY" if males is not None and males[number] else "XX"
            copies = replace(self._karyotype, sex=sex).germline_copies(self._place)
            depth *= np.where(copies > 0, 2 / np.maximum(copies, 1), np.nan)
        kept = ~np.isnan(depths).all(axis=0) & ~(self._karyotype.on_x_proper(self._place) & (males is None))
        depths, medians = depths[:, kept], np.array([[normal.median] for normal in self._normals], np.float32)
        middle, present = np.nanmedian(depths, axis=0), ~np.isnan(depths)
        total = np.nansum(depths.clip(middle / _CLIPPED, middle * _CLIPPED) * medians, axis=0)
        usual, targets = total / (medians * present).sum(axis=0), self._targets[kept]
        counting = np.mean(1 / medians) / ((usual + _OFFSET) * targets["fragments"].to_numpy())
        patterns, variance = _variation(np.nan_to_num(np.log((depths + _OFFSET) / (usual + _OFFSET))), counting)
        # Only the men have Y, so its depth is scaled up to all the normals, and is that much less sure.
        whole = usual * medians.sum()
        variance += (1 / total.clip(1) - 1 / whole.clip(1)) / targets["fragments"].to_numpy()
        columns = {"depth": whole, "gc": targets["gc"].to_numpy(), "variance": variance}
        columns |= {f"pattern_{number}": pattern for number, pattern in enumerate(patterns, 1)}
        return targets[PLACE].assign(**{name: values.astype(np.float32) for name, values in columns.items()})[total > 0]


def _variation(deviations: Floats, counting: Floats) -> tuple[Floats, Floats]:
    """The principal components of the normals' log depths, and each target's excess of variance after them."""
    count = len(deviations)
    deviations = deviations - np.median(deviations, axis=1, keepdims=True)
    tamed = deviations.clip(-np.log(_CLIPPED), np.log(_CLIPPED))
    weighted = tamed / np.sqrt(counting + np.median(counting)).astype(np.float32)
    directions = np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1]
    directions = directions[:, : min(count // _NORMALS_PER_PATTERN, _MOST_PATTERNS)]
    patterns = directions.T @ tamed
    freedom = max(count - 1 - len(patterns), 1)
    variance = ((deviations - directions @ patterns) ** 2).sum(axis=0) / freedom
    by_chance = (counting + max(np.median(variance - counting), 0)) * (1 + 2 * np.sqrt(2 / freedom))
    return patterns / np.sqrt(count), np.maximum(variance - by_chance, 0)
