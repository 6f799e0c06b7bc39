"""A window's candidates, measured in batches of bounded size. Calling and training both start from these."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from somacall.evidence import fragments, phasing
from somacall.evidence.clusters import find_clustered
from somacall.evidence.encoding import FEATURE_NAMES
from somacall.evidence.features import describe
from somacall.evidence.images import read_images
from somacall.evidence.loci import CandidateRule, Loci, spell
from somacall.evidence.normal import commonest_nearby
from somacall.evidence.support import support_columns
from somacall.evidence.tensors import pileups
from somacall.evidence.windows import Window
from somacall.formats.kinds import kinds_by
from somacall.scan.alleles import Alleles

_OBSERVATIONS_PER_BATCH = 2_000_000
_MOST_CARRIERS = 2000


def plainly_in_normal(columns: Any) -> NDArray[np.bool_]:
    """The pre-filter: too much of the allele in the normal for any share of tumor cells there to explain."""
    alt, depth = np.asarray(columns["normal_alt"]), np.asarray(columns["normal_depth"])
    fraction = np.asarray(columns["alt_count"]) / np.maximum(columns["depth"], 1)
    return (alt >= 4) & (alt >= depth * np.maximum(0.25, 0.5 * fraction))


def fit_for_image(columns: Any) -> NDArray[np.bool_]:
    """The image network says whether an allele is somatic, so of one that may be germline it would only mislead."""
    return np.asarray(columns["normal_alt"]) < 0.2 * np.maximum(columns["normal_depth"], 1)


@dataclass(frozen=True)
class Batch:
    window: Window
    loci: Loci
    seen: fragments.Observations
    in_normal: fragments.Observations | None
    counts: NDArray[np.void]
    features: NDArray[np.float32]
    columns: dict[str, Any]  # of the `candidates` table, but for features and scores
    parts: dict[str, Any]  # the window's columns of the `parts` table

    def kinds(self) -> dict[str, NDArray[np.bool_]]:
        return kinds_by(self.loci.table["added"] - self.loci.table["removed"])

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

    def carriers(self, rows: NDArray[np.int64]) -> dict[str, Any]:
        """The columns of the `carriers` table."""
        molecules = pa.ListArray.from_arrays(
            *fragments.carriers(self.window.tumor, self.seen.take(rows), _MOST_CARRIERS)
        )
        return {name: self.columns[name].take(rows) for name in ("pos", "ref", "alt")} | {"molecules": molecules}


def batches(alleles: Alleles, rule: CandidateRule, haplotypes: phasing.Haplotypes | None) -> Iterator[Batch]:
    room = sum(fragments.room_for(pile, alleles.loci.table) for pile in alleles.window.piles)
    load = np.cumsum(room) // _OBSERVATIONS_PER_BATCH
    for rows in np.split(np.arange(len(load)), np.flatnonzero(np.diff(load)) + 1) if len(load) else ():
        yield _measure(alleles, rows, rule, haplotypes)


def _measure(
    alleles: Alleles, rows: NDArray[np.int64], rule: CandidateRule, haplotypes: phasing.Haplotypes | None
) -> Batch:
    window, loci = alleles.window, alleles.loci.take(rows)
    table, spelling = loci.table, spell(loci, window.layout.bases)
    seen = fragments.observe(window.tumor, loci)
    find_clustered(window.tumor, table, seen)
    if haplotypes is not None:
        phasing.tag(haplotypes, table, alleles.owned_at[rows], seen)
    counts = fragments.count(window.tumor, table, seen)
    pos, start = window.layout.true(spelling.pos), window.layout.true(table["pos"])
    depth, alt = counts["depth"], counts["alt_count"]
    columns: dict[str, Any] = {
        "pos": pos, "ref": spelling.ref, "alt": spelling.alt, "start": start, "end": start + table["removed"],
        "forced": alleles.forced[rows], "population_af": alleles.population_af[rows],
        "candidate": (depth >= rule.min_depth) & (alt >= rule.min_alt) & (alt >= rule.min_fraction * depth - 1e-9),
        **{name: counts[name] for name in fragments.COUNTS.names or ()}, **support_columns(window.tumor, loci, seen),
    }  # fmt: skip
    in_normal = None
    if window.normal is not None:
        in_normal = fragments.observe(window.normal, loci)
        normal = fragments.count(window.normal, table, in_normal)
        columns |= {
            "normal_depth": normal["depth"], "normal_ref": normal["ref_count"], "normal_alt": normal["alt_count"],
            "normal_spanning": normal["spanning"], "normal_nearby": commonest_nearby(window.normal, table),
        }  # fmt: skip
    features = describe(window.tumor, loci, seen, counts, window.long_reads)
    return Batch(window, loci, seen, in_normal, counts, features, columns, alleles.parts)
