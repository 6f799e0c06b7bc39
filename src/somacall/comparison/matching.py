"""Which truth and query variants are the same change.

Both matchers give each row a `group`: rows of the two sides that share one match each other, and -1 matches
nothing.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.comparison.replay import Placements, Replay, Variant
from somacall.formats.intervals import rows_by_contig
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE

MAX_REPLAYED = 1000  # vcfeval's limit; a longer allele matches only a record written the same way
_NEAR = 30  # records this close are searched together, even if some of them have an identical twin


class Matches(NamedTuple):
    truth: NDArray[np.int64]
    query: NDArray[np.int64]
    crowded: int = 0  # places where the search had to drop paths


def match_alleles(truth: pd.DataFrame, query: pd.DataFrame) -> Matches:
    """Match equal chrom, pos, ref and alt. Neither side may hold an allele twice."""
    group = pd.concat([truth[ALLELE], query[ALLELE]]).groupby(ALLELE, sort=False).ngroup().to_numpy()
    group = np.where(np.bincount(group)[group] > 1, group, -1)
    return Matches(group[: len(truth)], group[len(truth) :])


def match_haplotypes(truth: pd.DataFrame, query: pd.DataFrame, reference: Reference, genotypes: bool) -> Matches:
    """Match records that spell the same haplotypes.

    The tables hold one row per allele, with a `record` number that adjacent rows share, and the allele's
    `copies` in the genotype. All rows of a record get the same group.
    """
    groups, crowded = (np.full(len(truth), -1), np.full(len(query), -1)), 0
    in_truth, in_query = (rows_by_contig(side["chrom"], len(side)) for side in (truth, query))
    for number, contig in enumerate(name for name in in_truth if name in in_query):
        true, called = in_truth[contig], in_query[contig]
        rows = pd.concat([truth.iloc[true].assign(is_query=False), query.iloc[called].assign(is_query=True)])
        search = _ContigSearch(rows, genotypes)
        crowded += search.run(reference, contig)
        found = search.group[search.record_of_row]
        found[found >= 0] += number * 2 * (len(truth) + len(query))
        groups[0][true], groups[1][called] = found[: len(true)], found[len(true) :]
    return Matches(*groups, crowded)


class _ContigSearch:
    """Most records have an identical twin and no other neighbour; only the rest are replayed."""

    def __init__(self, rows: pd.DataFrame, genotypes: bool) -> None:
        self._genotypes = genotypes
        self._ref, self._alt = rows["ref"].to_numpy(object), rows["alt"].to_numpy(object)
        self._copies = rows["copies"].to_numpy()
        begins = np.diff(rows["record"].to_numpy() * 2 + rows["is_query"].to_numpy(), prepend=-1) != 0
        first = np.flatnonzero(begins)
        self.record_of_row = np.cumsum(begins) - 1
        self._bounds = np.append(first, len(rows))
        self._is_query = rows["is_query"].to_numpy()[first]
        self._pos = rows["pos"].to_numpy()[first]
        ref_length, alt_length = rows["ref"].str.len().to_numpy(), rows["alt"].str.len().to_numpy()
        self._replayed = np.maximum.reduceat(np.maximum(ref_length, alt_length), first) <= MAX_REPLAYED
        self._end = self._pos + np.where(self._replayed, ref_length[first], 1)
        hashes = pd.util.hash_pandas_object(rows[["pos", "ref", "alt", *["copies"] * genotypes]], index=False)
        self._signature = pd.factorize(np.add.reduceat(hashes.to_numpy(), first))[0]
        self.group = self._twins()

    def _twins(self) -> NDArray[np.int64]:
        """Pair the first truth and the first query record of each spelling."""
        unique = ~pd.Series(self._signature * 2 + self._is_query).duplicated().to_numpy()
        paired = unique & (np.bincount(self._signature, unique)[self._signature] == 2)
        return np.where(paired, self._signature, -1)

    def run(self, reference: Reference, contig: str) -> int:
        """Replay from each cluster that holds a record without a twin; count the crowded searches."""
        order = np.flatnonzero(self._replayed)
        order = order[np.argsort(self._pos[order], kind="stable")]
        reach = np.maximum.accumulate(self._end[order])
        begins = self._pos[order] > np.append(-_NEAR - 1, reach)[:-1] + _NEAR
        bounds = np.append(np.flatnonzero(begins), len(order))
        starts = np.append(self._pos[order[begins]], reference.lengths[contig] + 1).tolist()
        fetch = partial(reference.fetch, contig)
        crowded = cluster = 0
        for unsettled in np.unique((np.cumsum(begins) - 1)[self.group[order] < 0]).tolist():
            if unsettled < cluster:
                continue
            cluster, replay = unsettled, Replay(fetch, starts[unsettled])
            while cluster == unsettled or (not replay.decided and cluster < len(starts) - 1):
                records = order[bounds[cluster] : bounds[cluster + 1]]
                self.group[records] = -1
                for variant in sorted(map(self._variant, records.tolist())):
                    replay.advance(variant.start)
                    replay.offer(variant)
                cluster += 1
                replay.advance(starts[cluster])
            for variants in replay.groups():
                self.group[[variant.number for variant in variants]] = len(self.group) + variants[0].number
            crowded += replay.crowded
        return crowded

    def _variant(self, record: int) -> Variant:
        rows = range(self._bounds[record], self._bounds[record + 1])
        pos = int(self._pos[record])
        alleles = [Placements.of(pos, self._ref[row].encode(), self._alt[row].encode()) for row in rows]
        copies = int(self._copies[rows[0]]) if self._genotypes else None
        return Variant.of(record, bool(self._is_query[record]), alleles, copies)
