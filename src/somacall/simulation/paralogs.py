"""Diverged copies of a locus that the reference lacks, whose reads pile onto it."""

import numpy as np
import pandas as pd

from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.simulation.genome import draw_targets
from somacall.simulation.person import PARALOG
from somacall.simulation.profile import ErrorProfile
from somacall.simulation.settings import Mutations
from somacall.simulation.spectra import load_spectrum
from somacall.simulation.variants import draw_variants


def draw_paralogs(
    reference: Reference, where: Intervals, profile: ErrorProfile, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """The loci, with the share of reads that they add and those reads' mapping quality; and their differences."""
    seeds = draw_targets(where, rng.poisson(profile.paralogs_per_mb * where.size / 1e6), rng)
    spectrum, short = load_spectrum("germline", None, rng), profile.platform == "illumina"
    loci, differences = [], []
    for contig, spans in seeds.spans.items():
        for middle in spans[:, 0]:
            half = int(rng.integers(100, 600) if short else rng.integers(1000, 4000))
            start, end = max(middle - half, 0), min(middle + half, reference.lengths[contig])
            loci.append((contig, start, end, np.exp(rng.uniform(np.log(0.04), np.log(0.3))), rng.uniform(5, 55)))
            kinds = Mutations(1e6 * rng.uniform(0.012, 0.05), 0.1, 0.02, 0, max_length=10)
            found = draw_variants(reference, Intervals.of(contig, start, end), kinds, spectrum, rng)
            differences.append(found.assign(sources=1 << PARALOG, share=1.0))
    return pd.DataFrame(loci, columns=["chrom", "start", "end", "share", "mapq"]), differences
