"""Listed alleles, and the rule for which of them count as the population's."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_POPULATION_FREQUENCY = np.float32(0.001)
SITE = np.dtype([("pos", "i8"), ("key", "u8"), ("frequency", "f4"), ("somatic", "?"), ("alt_base", "u1")], align=True)
SAO_SOMATIC, SAO_BOTH = 2, 3


def marked_somatic(origin: NDArray[np.uint8], frequency: NDArray[np.float32]) -> NDArray[np.bool_]:
    """By dbSNP's SAO. Drivers and polymorphisms alike may have both origins; a frequency tells them apart."""
    return (origin == SAO_SOMATIC) | ((origin == SAO_BOTH) & ~(frequency >= MIN_POPULATION_FREQUENCY))


def in_population(frequency: ArrayLike, somatic: ArrayLike) -> NDArray[np.bool_]:
    """A listed allele counts from a frequency of 0.001, or with none (NaN), unless it is marked somatic."""
    return ~(np.asarray(frequency, np.float32) < MIN_POPULATION_FREQUENCY) & ~np.asarray(somatic, bool)


def listed_in_population(population_af: NDArray[np.floating]) -> NDArray[np.bool_]:
    """The same for the evidence tables' column, which is NaN if unlisted and -1 if listed with no frequency."""
    return ~np.isnan(population_af) & in_population(np.where(population_af < 0, np.nan, population_af), False)


class Sites(NamedTuple):
    """Normalized alleles. Those that `distinct` returns are sorted by position, as `find` needs."""

    pos: NDArray[np.int64]
    key: NDArray[np.uint64]
    frequency: NDArray[np.float32]  # NaN if the file gives none
    somatic: NDArray[np.bool_]
    alt_base: NDArray[np.uint8]  # ASCII for an SNV, else 0

    @property
    def population(self) -> NDArray[np.bool_]:
        return in_population(self.frequency, self.somatic)

    def take(self, rows: np.ndarray) -> "Sites":
        return Sites(*(column[rows] for column in self))

    def find(self, pos: NDArray[np.int64], key: NDArray[np.uint64] | None = None) -> NDArray[np.int64]:
        """The row of each allele, or -1. Without `key`, the position's likeliest germline allele."""
        first, last = np.searchsorted(self.pos, pos), np.searchsorted(self.pos, pos, side="right")
        rank = 2 * self.population + np.nan_to_num(self.frequency) if key is None else self.frequency
        found, pending = np.full(len(pos), -1), np.flatnonzero(first < last)
        while pending.size:
            row = first[pending]
            hit = (
                (found[pending] < 0) | (rank[row] > rank[found[pending]])
                if key is None
                else self.key[row] == key[pending]
            )
            found[pending[hit]] = row[hit]
            first[pending] += 1
            pending = pending[first[pending] < last[pending]]
        return found


def distinct(parts: Iterable[Sites]) -> Sites:
    """Join and sort. Of an allele's several records the most frequent stands; failing that, one marked somatic."""
    nothing = (np.empty(0, SITE[name]) for name in Sites._fields)
    sites = Sites(*map(np.concatenate, zip(nothing, *parts, strict=True)))
    identity = sites.pos.astype(np.uint64) << np.uint64(31) | sites.key >> np.uint64(33)
    order = np.argsort(identity, kind="stable")
    repeated = np.diff(identity[order]) == 0
    if repeated.any():
        places = np.flatnonzero(np.r_[repeated, False] | np.r_[False, repeated])
        twins = sites.take(order[places])
        order[places] = order[places][np.lexsort((~twins.somatic, -twins.frequency, twins.key, twins.pos))]
        order = order[np.r_[True, ~repeated | (np.diff(sites.key[order]) != 0)]]
    return sites.take(order)
