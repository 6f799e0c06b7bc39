"""Which variants are spiked in: drawn evenly over the targets, whatever the reads there, and a few to each seed."""

from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.simulation.settings import Mutations
from somacall.simulation.spectra import load_spectrum
from somacall.simulation.variants import apart, by_position, clear_of, draw_variants
from somacall.validation.settings import Series

_SNVS = Mutations(indel_share=0, doublet_share=0, duplication_share=0, max_length=50)
TYPES = {
    "snv": _SNVS,
    "indel": replace(_SNVS, indel_share=1, repeat_share=0),
    "repeat_indel": replace(_SNVS, indel_share=1, repeat_share=1),
}
_SPACING = 30  # nearer ones could be called as one allele


def _drawn(
    kind: str, count: int, reference: Reference, targets: Intervals, own: Intervals, rng: np.random.Generator
) -> pd.DataFrame:
    """Up to `count` in random order; a target may have no repeats."""
    kinds = replace(TYPES[kind], per_mb=1e6 * (2 * count + 30) / targets.size)
    pool = draw_variants(reference, targets, kinds, load_spectrum("flat", None, rng), rng)
    if kind == "repeat_indel":  # a stretch without repeats gives other indels in their place
        pool = pool[pool["end"] > pool["pos"] + pool["ref"].str.len()]
    pool = pool[clear_of(pool, own)]  # the two would make another allele than the one spiked in
    return pool.sample(min(count, len(pool)), random_state=rng).assign(type=kind)


def draw_spike_ins(series: Series, reference: Reference, targets: Intervals, own: Intervals) -> list[pd.DataFrame]:
    """For each seed, sorted variants with their `type`. None touches the sample's `own` variants."""
    rng = np.random.default_rng(series.seed)
    of_each_type = max(round(series.mutations_per_mb * targets.size / 1e6 / len(TYPES)), 1)
    seeds = max(series.seeds, ceil(series.sites / of_each_type))
    drawn = [_drawn(kind, seeds * of_each_type, reference, targets, own, rng) for kind in TYPES]
    dealt = pd.concat([table.assign(seed=np.arange(len(table)) % seeds + 1) for table in drawn])
    dealt = by_position(dealt.assign(end=dealt["end"] + _SPACING), reference)
    return [(kept := apart(rows)).assign(end=kept["end"] - _SPACING) for _, rows in dealt.groupby("seed")]
