"""Counts at germline sites, laid along one axis, and what can be read off them without a model."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]

CONTIG_SPAN = 1 << 36  # a place is the contig's number times this, plus the position
THIN_NORMAL = 8  # fewer fragments than this can all miss a heterozygous allele


def contigs_of(*tables: pd.DataFrame) -> pd.Index:
    """The contigs of the tables, in order of appearance."""
    return pd.Index(list(dict.fromkeys(name for table in tables for name in table["chrom"].unique())))


def places(contigs: pd.Index, chrom: pd.Series, pos: Iterable[int]) -> Ints:
    """Positions on one axis for the whole genome; negative on other contigs."""
    codes, names = pd.factorize(chrom)
    numbers = contigs.get_indexer(list(names)).astype(np.int64)
    return numbers[codes] * CONTIG_SPAN + np.asarray(pos, np.int64)


def column(table: pd.DataFrame, name: str, absent: float = 0, dtype: type = np.int32) -> NDArray:
    """An optional column, with `absent` where it has no value."""
    if name not in table:
        return np.full(len(table), absent, dtype)
    return table[name].fillna(absent).to_numpy(dtype)


def spread_out(count: int, most: int) -> Ints:
    """At most `most` row numbers, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)


@dataclass(frozen=True)
class AlleleCounts:
    """One sample's fragments for the two alleles of each site."""

    ref: Ints
    alt: Ints

    def __getitem__(self, rows: Mask | Ints) -> "AlleleCounts":
        return AlleleCounts(self.ref[rows], self.alt[rows])

    @property
    def depth(self) -> Ints:
        return self.ref + self.alt

    @property
    def fraction(self) -> Floats:
        return np.divide(self.alt, np.maximum(self.depth, 1), dtype=np.float32)

    @property
    def minor_fraction(self) -> Floats:
        return np.minimum(self.fraction, 1 - self.fraction)

    def shows_both(self, least: float) -> Mask:
        return (self.minor_fraction >= least) & (np.minimum(self.ref, self.alt) >= 3)

    def heterozygous(self) -> Mask:
        """In a normal: near one half, which leaves out the skewed sites of collapsed repeats."""
        limit = 1.5 * np.sqrt(1 / np.maximum(self.depth, 1) + 0.005)
        return (self.depth >= THIN_NORMAL) & self.shows_both(0.2) & (np.abs(self.fraction - 0.5) <= limit)


@dataclass(frozen=True)
class SnpSites:
    """The `sites` table in genome order."""

    place: Ints
    tumor: AlleleCounts
    normal: AlleleCounts
    other: Ints  # the tumor's fragments with a third base
    frequency: Floats  # NaN if unlisted, negative if listed without one
    phase_set: Ints
    haplotype: Ints

    @classmethod
    def of(cls, table: pd.DataFrame, contigs: pd.Index) -> "SnpSites":
        place = places(contigs, table["chrom"], table["pos"])
        sites = cls(
            place,
            AlleleCounts(column(table, "tumor_ref"), column(table, "tumor_alt")),
            AlleleCounts(column(table, "normal_ref"), column(table, "normal_alt")),
            column(table, "tumor_other"),
            column(table, "population_af", np.nan, np.float32),
            column(table, "phase_set", -1, np.int64),
            column(table, "alt_haplotype", 0, np.int8),
        )
        return sites if (place[1:] >= place[:-1]).all() else sites[np.argsort(place, kind="stable")]

    def __getitem__(self, rows: Mask | Ints) -> "SnpSites":
        return SnpSites(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.place)

    @property
    def paired(self) -> bool:
        """Whether a normal is there, and deep enough to give genotypes."""
        return len(self) > 0 and bool(np.mean(self.normal.depth >= THIN_NORMAL) > 0.3)

    def blocks(self, size: int) -> Ints:
        """Number the runs of sites that hold `size` with the alternative allele in either sample."""
        carried = (self.tumor.fraction >= 0.1) | (self.normal.fraction >= 0.2)
        number = np.cumsum(carried) // size + self.place // CONTIG_SPAN
        return number - number[:1]

    def among_balanced(self) -> Mask:
        """Sites whose neighbours show both haplotypes of the tumor in like amounts.

        Only there is a site with few reads of one allele sure to be homozygous, rather than in LOH.
        """
        block = self.blocks(30)
        central = np.bincount(block, self.tumor.shows_both(0.33))
        mixed = np.bincount(block, self.tumor.shows_both(0.22))
        return ((central >= 6) & (central >= 0.65 * mixed))[block]
