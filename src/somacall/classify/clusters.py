"""VariantCluster. Tumors have real clusters, so crowding counts only against a call with a sign of being false."""

import numpy as np
import pandas as pd

from somacall.classify import thresholds as limit
from somacall.classify.filters import Failure, flagged
from somacall.classify.tables import SUSPICIONS
from somacall.formats.kinds import slips


def suspicions(table: pd.DataFrame, long_reads: bool) -> pd.DataFrame:
    """SUSPICIONS: for rows of the evidence, the first sign that their reads are misplaced or that they are errors."""
    signs = {
        "low mapping quality": table["alt_mq"] < limit.CLUSTER_MQ,
        "many reads here map elsewhere as well": table["low_mq"] > limit.CLUSTER_LOW_MQ,
        "clipped reads": table["alt_clipped"] - table["ref_clipped"] > limit.CLUSTER_CLIPPED,
        "improper pairs or split reads": table["improper"] > limit.CLUSTER_IMPROPER,
        "reads of neither haplotype": table["foreign_alt"] > limit.CLUSTER_FOREIGN * table["alt_count"],
        # A short read holds little but the cluster itself. A long one from a paralog differs all along.
        "reads that differ all along": long_reads
        & (table["noise_z"] > limit.CLUSTER_NOISE_Z)
        & (table["alt_noise"] > limit.CLUSTER_NOISE),
        "an indel in a repeat": slips(table["length"], table["repeat_copies"]),
        "reads in the normal": table["normal_alt"] > np.maximum(1, limit.CLUSTER_IN_NORMAL * table["normal_depth"]),
        "low base quality": table["bq_z"] < limit.CLUSTER_BQ_Z,
        "one strand": (table["strand_phred"] > limit.CLUSTER_STRAND_PHRED) & (table["weak_strand"] < limit.WEAK_STRAND),
        "one pair orientation": table["pair_phred"] > limit.CLUSTER_PAIR_PHRED,
        "copies of few molecules": table["start_variety"] < limit.CLUSTER_STARTS,
        "few molecules": table["alt_count"] < limit.CLUSTER_FRAGMENTS,
    }
    first = np.select(list(signs.values()), range(len(signs)), -1)
    return SUSPICIONS.of({"cluster_sign": pd.Categorical.from_codes(first, list(signs))}, table.index)


def flag_clusters(calls: pd.DataFrame) -> pd.DataFrame:
    """FLAGS. Only calls that would pass, and are not homozygous, count towards a cluster."""
    rows = np.flatnonzero((calls["filters"] == 0) & (calls["alt_count"] < limit.HOMOZYGOUS * calls["depth"]))
    chrom, pos = calls["chrom"].cat.codes.to_numpy()[rows], calls["pos"].to_numpy()[rows]
    order, step = np.lexsort((pos, chrom)), limit.CLUSTER_SIZE - 1
    chrom, pos = chrom[order], pos[order]
    starts = np.flatnonzero((chrom[step:] == chrom[:-step]) & (pos[step:] - pos[:-step] < limit.CLUSTER_SPAN))
    crowded = np.zeros(len(calls), bool)
    crowded[rows[order][starts[:, None] + np.arange(limit.CLUSTER_SIZE)]] = True
    crowded &= calls["cluster_sign"].notna().to_numpy()
    return flagged(calls, [Failure("VariantCluster", crowded, calls.loc[crowded, "cluster_sign"].tolist())])
