"""The slips that a tumor without mismatch repair gathers in its repeats.

This is a sketch of what is commonly described, fitted to no tumor: the longer a run, the more often it slips and the
more bases it loses, and few runs grow.
"""

import numpy as np
import pandas as pd

from somacall.formats.intervals import Intervals, inside
from somacall.formats.reference import Reference
from somacall.simulation.genome import windows
from somacall.simulation.repeats import N, find_repeats
from somacall.simulation.variants import no_variants

_HAZARD_LENGTHS, _HAZARDS = (6, 8, 10, 12, 16), (0.005, 0.12, 0.5, 1, 2)  # relative to a run of 12 bases
_LONGER_UNITS = 0.25  # the hazard of as many copies of a longer unit
_GROWING = 0.1
_ONE_BASE_UP_TO, _MORE_PER_BASE = 10, 0.35
_FLANK = 200


def draw_slips(reference: Reference, where: Intervals, share: float, rng: np.random.Generator) -> pd.DataFrame:
    """Variants as `draw_variants` gives them, in `share` of the runs of 12 bases."""
    rows = []
    for contig, start, end in windows(where):
        origin = start - _FLANK
        bases = reference.array(contig, origin, end + _FLANK)
        repeats = find_repeats(bases)
        first, unit, length = repeats.T
        hazard = np.interp(length // unit, _HAZARD_LENGTHS, _HAZARDS, left=0) * np.where(unit > 1, _LONGER_UNITS, 1)
        here = inside(where.spans[contig].clip(start, end), origin + first) & (bases[first - 1] != N)
        for pos, size, tract in repeats[here & (rng.random(len(first)) > (1 - share) ** hazard)].tolist():
            copies, grows = tract // size, rng.random() < _GROWING
            units = 1 if grows else min(1 + rng.poisson(_MORE_PER_BASE * max(copies - _ONE_BASE_UP_TO, 0)), copies // 2)
            longer = bases[pos - 1 : pos + size * units].tobytes().decode()
            alleles = (longer[0], longer) if grows else (longer, longer[0])
            rows.append((contig, origin + pos - 1, *alleles, origin + pos + tract))
    return pd.DataFrame(rows, columns=["chrom", "pos", "ref", "alt", "end"]).astype(no_variants().dtypes)
