"""A window's candidates, measured in batches of bounded size. Calling and training both start from these."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import fragments, phasing
from somacall.evidence.encoding import FEATURE_NAMES
from somacall.evidence.features import describe
from somacall.evidence.images import read_images
from somacall.evidence.layout import MAX_INDEL
from somacall.evidence.loci import CandidateRule, Loci, anchors, joined, snv_loci, spell, suggest
from somacall.evidence.normal import surroundings
from somacall.evidence.tensors import pileups
from somacall.evidence.windows import Window
from somacall.formats.intervals import inside
from somacall.formats.population import Sites, in_population
from somacall.scan.snps import frequencies

_OBSERVATIONS_PER_BATCH = 2_000_000
_THINNED_COUNTS = np.array([3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 10, 12])  # weighted as errors are
NO_LOCI = snv_loci(np.empty(0, np.int64), np.empty(0, np.int64))


def listed_in_population(population_af: NDArray[np.floating]) -> NDArray[np.bool_]:
    return ~np.isnan(population_af) & in_population(np.where(population_af < 0, np.nan, population_af), False)


def plainly_in_normal(columns: Any) -> NDArray[np.bool_]:
    """The pre-filter: too much of the allele in the normal for any share of tumor cells there to explain."""
    alt, depth = np.asarray(columns["normal_alt"]), np.asarray(columns["normal_depth"])
    fraction = np.asarray(columns["alt_count"]) / np.maximum(columns["depth"], 1)
    return (alt >= 4) & (alt >= depth * np.maximum(0.25, 0.5 * fraction))


@dataclass(frozen=True)
class Batch:
    window: Window
    loci: Loci
    seen: fragments.Observations
    in_normal: fragments.Observations | None
    counts: NDArray[np.void]
    features: NDArray[np.float32]
    columns: dict[str, Any]  # of the `candidates` table, but for features and scores

    def kinds(self) -> dict[str, NDArray[np.bool_]]:
        indel = self.loci.table["added"] != self.loci.table["removed"]
        return {"snv": ~indel, "indel": indel}

    def feature(self, name: str) -> NDArray[np.float32]:
        return self.features[:, FEATURE_NAMES.index(name)]

    def pileups(self, rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        return pileups(self.window.tumor, self.loci.take(rows), self.seen.take(rows), self.counts[rows])

    def images(self, rows: NDArray[np.int64], shape: tuple[int, int]) -> NDArray[np.uint8]:
        assert self.window.normal is not None and self.in_normal is not None
        return read_images(
            self.window.tumor, self.window.normal, self.loci.take(rows), self.seen.take(rows),
            self.in_normal.take(rows), self.counts[rows], *shape,
        )  # fmt: skip

    def table(self, rows: NDArray[np.int64], **more: NDArray[Any]) -> dict[str, Any]:
        columns = {name: values.take(rows) for name, values in {**self.columns, **more}.items()}
        return columns | dict(zip(FEATURE_NAMES, self.features[rows].T.copy(), strict=True))

    def thinned(self) -> dict[str, Any]:
        """Heterozygous population alleles, thinned to look like rare ones. This spoils the batch: do it last."""
        alt, depth = self.counts["alt_count"], self.counts["depth"]
        plain = (alt >= 6) & (alt >= 0.25 * depth) & (alt <= 0.75 * depth)
        rows = np.flatnonzero(plain & listed_in_population(self.columns["population_af"]))
        loci, seen, pos = self.loci.take(rows), self.seen.take(rows), self.columns["pos"][rows]
        wanted = np.minimum(_THINNED_COUNTS[pos * 2654435761 // 64 % len(_THINNED_COUNTS)], alt[rows] // 2)
        fragments.thin(self.window.tumor, seen, pos, wanted)
        counts = fragments.count(self.window.tumor, loci.table, seen)
        features = describe(self.window.tumor, loci, seen, counts, self.window.long_reads)
        columns = {name: self.columns[name].take(rows) for name in ("pos", "ref", "alt")}
        columns |= {name: counts[name].copy() for name in ("depth", "alt_count")}
        return columns | dict(zip(FEATURE_NAMES, features.T.copy(), strict=True))


def find_loci(window: Window, rule: CandidateRule) -> tuple[Loci, dict[str, Any]]:
    """What the reads suggest on the targets; and apart, the columns of alleles too long to call."""
    first, last = window.bounds()
    loci = suggest(window.tumor, rule, first, min(last + 1, len(window.layout.bases)))
    table = loci.table
    pos = table["pos"] - anchors(table)
    wanted, too_long = inside(window.targets, pos), np.maximum(table["removed"], table["added"]) > MAX_INDEL
    long = wanted & too_long
    oversized = {
        "pos": window.layout.true(pos[long]),
        "length": (table["added"] - table["removed"])[long],
        "alt_count": table["support"][long],
    }
    return loci.take(wanted & ~too_long), oversized


def batches(
    window: Window, found: Loci, asked: Loci | None, rule: CandidateRule, listed: Sites | None,
    haplotypes: phasing.Haplotypes | None,
) -> Iterator[Batch]:  # fmt: skip
    loci, forced = joined(found, asked or NO_LOCI)
    piles = [pile for pile in (window.tumor, window.normal) if pile is not None]
    load = np.cumsum(sum(fragments.room_for(pile, loci.table) for pile in piles)) // _OBSERVATIONS_PER_BATCH
    for rows in np.split(np.arange(len(load)), np.flatnonzero(np.diff(load)) + 1) if len(load) else ():
        yield _measure(window, loci.take(rows), forced[rows], rule, listed, haplotypes)


def _measure(
    window: Window, loci: Loci, forced: NDArray[np.bool_], rule: CandidateRule, listed: Sites | None,
    haplotypes: phasing.Haplotypes | None,
) -> Batch:  # fmt: skip
    table, spelling = loci.table, spell(loci, window.layout.bases)
    seen = fragments.observe(window.tumor, loci)
    if haplotypes is not None:
        phasing.tag(haplotypes, table, spelling.pos, seen)
    counts = fragments.count(window.tumor, table, seen)
    pos, start = window.layout.true(spelling.pos), window.layout.true(table["pos"])
    depth, alt = counts["depth"], counts["alt_count"]
    columns: dict[str, Any] = {
        "pos": pos, "ref": spelling.ref, "alt": spelling.alt, "start": start, "end": start + table["removed"],
        "change": table["change"], "asked": forced, "population_af": frequencies(listed, pos, spelling.key),
        "candidate": (depth >= rule.min_depth) & (alt >= rule.min_alt) & (alt >= rule.min_fraction * depth - 1e-9),
        **{name: counts[name] for name in fragments.COUNTS.names or ()},
    }  # fmt: skip
    in_normal = None
    if window.normal is not None:
        in_normal = fragments.observe(window.normal, loci)
        normal = fragments.count(window.normal, table, in_normal)
        respelled, nearby = surroundings(window.normal, table, window.long_reads).T
        normal_alt = np.minimum(normal["alt_count"] + respelled, normal["depth"])
        columns |= {
            "normal_depth": normal["depth"], "normal_alt": normal_alt, "normal_nearby": nearby,
            "normal_ref": np.minimum(normal["ref_count"], normal["depth"] - normal_alt),
            "normal_spanning": np.maximum(normal["spanning"], normal_alt),
        }  # fmt: skip
    return Batch(
        window, loci, seen, in_normal, counts, describe(window.tumor, loci, seen, counts, window.long_reads), columns
    )
