"""The tumor's depth on each target, over what it would be without any change, and how far that can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from somacall.store.target_depths import PLACE
from somacall.verdict.sites import Floats, Mask

_OFFSET = 0.25
_FAINT = 0.1  # of the median depth: a target that is captured worse tells nothing
_POORLY_MAPPED = 0.1  # share of a target's reads, from which its depth alone tells nothing
_SHARED_TARGETS = 0.5  # of the tumor's, which a panel must have
_LAGS = (2, 3, 5)  # neighbours share fragments, so noise is measured between targets a little apart
_GC_STEP, _GC_SLOPE = 0.1, 0.3


def level_of(ratio: Floats | float) -> Floats:
    """Like the logarithm near 1, but defined at 0, and about as noisy at every copy number."""
    return (1 + _OFFSET) * np.log((np.maximum(ratio, 0) + _OFFSET) / (1 + _OFFSET))


def ratio_of(level: Floats) -> Floats:
    return np.maximum((1 + _OFFSET) * np.exp(level / (1 + _OFFSET)) - _OFFSET, 0)


@dataclass(frozen=True)
class Ratios:
    """By target. Those that tell nothing have no ratio."""

    ratio: Floats  # about 1 on most targets. Without a matched normal, 0.5 on a man's X.
    variance: Floats  # of its level
    bias: float  # the deviation between libraries that counting does not explain
    normalised_by: str | None

    @property
    def noise(self) -> float:
        """The deviation of the median target's log2 ratio."""
        return float(np.sqrt(np.nanmedian(self.variance)) / np.log(2))


def _matching(targets: pd.DataFrame, panels: Sequence[pd.DataFrame]) -> pd.DataFrame | None:
    """The panel that has most of these targets, row for row."""
    covered = targets["tumor_depth"] > 0
    joined = [targets[PLACE].merge(panel, "left") for panel in panels]
    best = max(joined, key=lambda panel: panel.loc[covered, "depth"].count(), default=None)
    return None if best is None or best.loc[covered, "depth"].count() <= _SHARED_TARGETS * covered.sum() else best


def _steps(values: Floats) -> Floats:
    return np.concatenate([values[lag:] - values[:-lag] for lag in _LAGS])


def _step_variances(variance: Floats) -> Floats:
    return np.concatenate([variance[lag:] + variance[:-lag] for lag in _LAGS])


def _excess_variance(steps: Floats, variances: Floats) -> float:
    """What each target must vary beyond `variances` for half of the steps to be within 0.674 deviations."""
    return max(float(np.median(steps**2 / 0.455 - variances)) / 2, 0)


def _slopes(ratio: Floats, variance: Floats, features: Floats) -> Floats:
    """Of log depth on the features, from the steps between nearby targets, which copy number hardly enters."""
    changes, steps, variances = _steps(np.log(ratio + 0.02)), _steps(features), _step_variances(variance)
    slopes: Floats = np.zeros(features.shape[1])
    for _ in range(4):
        residual = changes - steps @ slopes
        spread = variances + 2 * _excess_variance(residual, variances)
        weighted = steps * ((residual**2 < 9 * spread) / spread)[:, None]
        slopes = np.linalg.solve(weighted.T @ steps + np.eye(len(slopes)), weighted.T @ changes)
    return slopes


def depth_ratios(targets: pd.DataFrame, paired: bool, panels: Sequence[pd.DataFrame], autosomal: Mask) -> Ratios:
    """`targets` is the table of `target_depths`. The matched normal comes first, as it has the inherited CNVs too."""
    tumor, gc, fragments = (targets[name].to_numpy(float) for name in ("tumor_depth", "gc", "fragments"))
    panel = _matching(targets, panels)
    patterns: Floats = np.empty((len(targets), 0))
    unsteady: Floats = np.zeros(len(targets))
    if panel is not None:  # its patterns also tell how a tumor's library differs from its normal's
        patterns, unsteady = np.nan_to_num(panel.filter(like="pattern_")), np.nan_to_num(panel["variance"])
    usual: Floats
    if paired:
        source, usual = "normal", targets["normal_depth"].to_numpy(float)
    elif panel is not None:
        source, usual, gc = "panel", panel["depth"].to_numpy(float), panel["gc"].to_numpy(float)
    else:
        source, usual = None, (targets["low_mapq_depth"] < _POORLY_MAPPED * tumor).to_numpy(float)
    usable = (usual > 0) & ~np.isnan(tumor)
    guide = usable & autosomal & (tumor > 0)
    ratio, variance = np.full(len(targets), np.nan), np.full(len(targets), np.nan)
    if guide.sum() <= max(_LAGS):
        return Ratios(ratio, variance, 0, source)
    usable &= usual >= _FAINT * np.median(usual[guide])
    expected = usual[usable] * np.median(tumor[guide] / usual[guide])
    counting = (1 / expected + bool(source) / usual[usable]) / fragments[usable] + unsteady[usable]
    strong = ((gc[usable] - np.median(gc[usable])) / _GC_STEP).clip(-3, 3)
    features = np.column_stack([_GC_SLOPE * strong**power / power**2 for power in (1, 2, 3)] + [patterns[usable]])
    own = tumor[usable] / expected
    own /= np.exp(features @ _slopes(own, counting, features))
    own /= np.median(own[guide[usable]])
    excess = _excess_variance(_steps(level_of(own)), _step_variances(counting))
    ratio[usable], variance[usable] = own, counting + excess
    return Ratios(ratio, variance, np.sqrt(excess), source)
