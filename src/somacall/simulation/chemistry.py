"""A profile as the lookup tables that the sequencer's kernels use."""

from typing import NamedTuple

import numpy as np

from somacall.simulation.profile import QUALITIES, TAIL, ErrorProfile, Table
from somacall.simulation.records import Bytes, Indexes

ERROR_BITS = 40
_CACHE = 150_000  # bytes of the quality chain that are in use at a time


class Chemistry(NamedTuple):
    """A profile as lookup tables. Distributions are cumulative."""

    chain: Bytes  # (regime, previous quality, random slot): the next quality
    thresholds: Indexes  # (quality, kind)
    substitutions: Table
    gap_sizes: Table
    stutter_sizes: Table
    regime_scale: Table
    dips: Bytes
    ranks: Table  # (level, or last all levels; quality): share of bases below it
    stated: Bytes
    parts: int
    doubled_bases: float
    junk_ends: float
    junk_length: float
    clips_tails: bool
    exact: bool


def _cumulative(weights: Table) -> Table:
    return weights.cumsum(axis=-1) / weights.sum(axis=-1, keepdims=True)


def _chain(counts: Table) -> Bytes:
    overall = counts.sum(axis=(0, 1, 2))
    # A step that was never seen in one regime is taken as in the others.
    pooled = counts.sum(axis=(0, 1)) + 1e-3 * overall / overall.sum()
    steps = _cumulative(counts + pooled / pooled.sum(axis=1, keepdims=True)).reshape(-1, QUALITIES)
    # The more rows are in use, the coarser each can be: rounding each at another point keeps rare steps
    # right on average.
    use = counts.sum(axis=-1) / counts.sum()
    slots = 1 << int(np.log2(_CACHE * (use**2).sum()).clip(8, 12))
    dither = np.arange(len(steps))[:, None] * 0.618034 % 1 * 0.99 + 0.005
    taken = np.diff((steps * slots + dither).astype(int), prepend=0)
    return (
        np.tile(np.arange(QUALITIES, dtype=np.uint8), len(steps))
        .repeat(taken.ravel())
        .reshape(-1, QUALITIES + 1, slots)
    )


def prepare(profile: ErrorProfile, inflation: int) -> Chemistry:
    by_level = profile.transitions.sum(axis=(1, 2)) + 1e-9
    overall = profile.level_shares @ (by_level / by_level.sum(axis=1, keepdims=True))
    stated = np.minimum(profile.stated + inflation, profile.stated[by_level.sum(axis=0) > 0.5].max())
    scale = profile.regime_scale.reshape(2, -1).copy()
    if profile.insert_size:
        scale[1] = 1  # copying slips before the mates are read, so both show it
    ranked = np.vstack([by_level, overall]) * (np.arange(QUALITIES) != TAIL)  # dips leave tails alone
    return Chemistry(
        _chain(profile.transitions),
        np.ascontiguousarray(profile.errors.cumsum(axis=0).T * (1 << ERROR_BITS), np.int64),
        _cumulative(profile.substitutions),
        _cumulative(profile.gap_sizes),
        _cumulative(profile.stutter_sizes).reshape(2, -1, profile.stutter_sizes.shape[-1]),
        scale,
        profile.dips.astype(np.uint8),
        np.pad(_cumulative(ranked), ((0, 0), (1, 0))),
        stated.astype(np.uint8),
        profile.regime_scale.shape[2],
        float(profile.doubled_bases),
        float(profile.junk_ends),
        float(profile.junk_length),
        bool(profile.clips_tails),
        profile.platform == "hifi",
    )
