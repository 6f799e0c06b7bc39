"""Spike-ins: choosing variants and the molecules that carry them, and writing them into those reads."""

from bisect import bisect
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.formats.intervals import Intervals
from somacall.formats.records import UNMAPPED
from somacall.simulation.edited_reads import Split
from somacall.simulation.editing import editable, write_in
from somacall.simulation.haplotypes import germline_and_haplotypes
from somacall.simulation.molecules import umi_families
from somacall.simulation.real_reads import FLANK, ReadWindow, RealReads
from somacall.simulation.records import Bytes, Indexes
from somacall.simulation.settings import Synthesis
from somacall.simulation.sites import variant_sites
from somacall.simulation.spectra import load_spectrum
from somacall.simulation.variants import (
    apart,
    draw_fractions,
    draw_variants,
    footprints,
    no_variants,
    read_variants,
)

_FROM_GERMLINE, _FROM_EACH_OTHER = 20, 250
_MIN_DEPTH = 4
_PHASING_REACH = 20_000


def _spaced(
    candidates: pd.DataFrame, count: int, distance: float, before: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Up to `count` of them at random, `distance` from each other and from position `before`."""
    taken, rows = [before, 1 << 40], list[int]()
    order = rng.permutation(len(candidates))
    for row, pos in zip(order, candidates["pos"].to_numpy()[order].tolist(), strict=True):
        at = bisect(taken, pos)
        if len(rows) < count and min(pos - taken[at - 1], taken[at] - pos) >= distance:
            taken.insert(at, pos)
            rows.append(row)
    return candidates.iloc[sorted(rows)]


def _carriers(haplotype: NDArray[np.bool_], fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Molecules of one haplotype; above one half, all of it and some of the other, as after its loss."""
    own = haplotype == (rng.random() < 0.5)
    wanted, ranks = fraction * len(own), rng.random(len(own))
    if fraction > 0.5:
        return np.where(own, ranks * own.sum() < wanted, ranks * (~own).sum() < wanted - own.sum())
    return own & (ranks * own.sum() < wanted)


class _Seen(NamedTuple):
    """What choosing needs of a window."""

    contig: str
    start: int
    end: int
    floor: int
    covered: Intervals  # deep enough for a drawn variant
    variable: Intervals  # the person's own variants
    votes: NDArray[np.float64]  # by molecule; the sign is its haplotype
    reads: pd.DataFrame  # the tumor's: name, molecule, start, end and counted


class _Choice(NamedTuple):
    variants: pd.DataFrame
    carriers: pd.DataFrame  # a read's name, and the row of its variant


class Spiker:
    """An `Editor`. `listed` are sorted variants with a `fraction`, or NaN to draw one; without them, some are drawn."""

    def __init__(self, settings: Synthesis, reads: RealReads, listed: pd.DataFrame | None) -> None:
        self.settings, self.reads, self.listed, self.split = settings, reads, listed, Split(settings, reads)
        self.rng = np.random.default_rng(settings.seed)
        self.spectrum = load_spectrum(settings.mutations.spectrum, settings.mutations.spectrum_sample, self.rng)
        around = reads.where.padded(_PHASING_REACH)
        self.germline = read_variants(settings.germline, reads.reference, around) if settings.germline else None
        self.spacing = reads.where.size / max(settings.count, 1) if settings.count is not None else settings.spacing
        self.to_draw = 0.0  # what a window has no room for is left to the next
        self.variants = no_variants().assign(depth=0)
        self.carriers = pd.DataFrame({"name": [], "variant": []}, dtype=np.int64)

    def look(self, window: ReadWindow) -> _Seen:
        keys = umi_families(window, self.reads.library)
        molecule = np.unique(keys, return_inverse=True)[1]
        origin = window.start - _PHASING_REACH
        ref = self.reads.reference.array(window.contig, origin, window.end + _PHASING_REACH)
        germline, known = no_variants(), None
        if self.germline is not None:
            germline = self.germline[self.germline["pos"].between(origin, origin + len(ref))]
            germline = germline[germline["chrom"] == window.contig]
            known = germline["pos"][germline["copies"] == 1].to_numpy()
        differing, votes = germline_and_haplotypes(
            window.records, np.flatnonzero(window.counted), molecule, ref, origin, known
        )
        variable = Intervals.of(window.contig, np.r_[differing, germline["pos"]], np.r_[differing + 1, germline["end"]])
        edges = window.start + np.flatnonzero(np.diff(window.depth() >= _MIN_DEPTH, prepend=False, append=False))
        columns = {"name": window.names, "molecule": molecule, "start": window.starts, "end": window.ends}
        reads = pd.DataFrame({**columns, "counted": window.counted})[self.split.of(keys)[0]]
        covered = Intervals({window.contig: edges})
        return _Seen(window.contig, window.start, window.end, window.floor, covered, variable, votes, reads)

    def _drawn(self, seen: _Seen) -> pd.DataFrame:
        here = Intervals({seen.contig: self.reads.where.spans[seen.contig].clip(seen.start, seen.end)})
        self.to_draw += here.size / self.spacing * (self.settings.count != 0)
        covered = here.intersect(seen.covered)
        kinds = replace(self.settings.mutations, per_mb=1e6 * min((4 * self.to_draw + 30) / max(covered.size, 1), 0.2))
        candidates = draw_variants(self.reads.reference, covered, kinds, self.spectrum, self.rng)
        candidates = apart(candidates, seen.variable.padded(_FROM_GERMLINE))
        earlier = self.variants["end"][self.variants["chrom"] == seen.contig].to_numpy().max(initial=-FLANK)
        distance = min(self.spacing / 2.5, _FROM_EACH_OTHER)
        chosen = _spaced(candidates, round(self.to_draw), distance, int(earlier), self.rng)
        self.to_draw -= len(chosen)
        return chosen.assign(fraction=np.nan)

    def _new_variants(self, seen: _Seen) -> pd.DataFrame:
        if self.listed is None:
            return self._drawn(seen)
        here = self.listed["chrom"].eq(seen.contig) & self.listed["pos"].between(seen.start, seen.end - 1)
        return apart(self.listed[here], footprints(self.variants.tail(1)))

    def choose(self, seen: _Seen) -> _Choice:
        """This window's variants, and the molecules that will carry them."""
        haplotype = seen.votes + self.rng.uniform(-0.5, 0.5, len(seen.votes)) > 0
        new = self._new_variants(seen)
        drawn = draw_fractions(self.settings.fractions, len(new), self.rng)
        names, molecule, starts, ends, counted = (column.to_numpy() for _, column in seen.reads.items())
        reach, depths, carriers = np.maximum.accumulate(ends), [], [self.carriers]
        for number, (pos, end, fraction) in enumerate(
            zip(new["pos"], new["end"], np.where(new["fraction"].isna(), drawn, new["fraction"]), strict=True)
        ):
            rows = np.arange(np.searchsorted(reach, pos, side="right"), np.searchsorted(starts, end))
            rows = rows[ends[rows] > pos]
            touching, own = np.unique(molecule[rows], return_inverse=True)
            chosen = np.unique(names[rows[_carriers(haplotype[touching], fraction, self.rng)[own]]])
            carriers.append(np.column_stack([chosen, np.full(len(chosen), len(self.variants) + number)]))
            depths.append(len(np.unique(molecule[rows[counted[rows] & (starts[rows] <= pos)]])))
        new = new.assign(depth=np.array(depths, np.int64))
        self.variants = pd.concat([self.variants, new], join="inner", ignore_index=True)
        table = pd.DataFrame(np.concatenate(carriers), columns=self.carriers.columns)
        self.carriers = table[self.variants["end"].to_numpy()[table["variant"]] > seen.floor]
        return _Choice(self.variants.iloc[np.unique(table["variant"])], table)

    def edit(self, window: ReadWindow, choice: _Choice) -> tuple[tuple[Bytes, Bytes], pd.DataFrame]:
        """Also gives each molecule that now shows a variant, with that variant's row."""
        keys = umi_families(window, self.reads.library)
        in_tumor, in_normal = self.split.of(keys)
        keep: Indexes = np.flatnonzero(window.due & in_tumor)
        usable = keep[(editable(window.records, window.ends) & (window.records.heads["flag"] & UNMAPPED == 0))[keep]]
        edits = pd.DataFrame({"name": window.names[usable], "molecule": keys[usable], "row": usable})
        edits = edits.merge(choice.carriers).sort_values(["row", "variant"])
        pos, end = (choice.variants[side].loc[edits["variant"]].to_numpy() for side in ("pos", "end"))
        edits = edits[(window.starts[edits["row"]] < end) & (window.ends[edits["row"]] > pos)]
        rows = edits["row"].to_numpy()
        origin = int(window.starts[rows].min(initial=window.start)) - FLANK
        stop = int(window.ends[rows].max(initial=window.start)) + FLANK
        ref = self.reads.reference.array(window.contig, origin, stop)
        used, which = np.unique(edits["variant"], return_inverse=True)
        variants = choice.variants.loc[used]
        sites, text = variant_sites(variants.assign(sources=0, share=1), origin, 0)
        reach, short = variants["end"].to_numpy() - origin, self.reads.platform == "illumina"
        raw, shown = write_in(
            window.records, window.names, window.ends, keep, rows, sites[which], reach[which], text, ref, origin, short
        )
        showing = edits.loc[shown & window.counted[rows], ["molecule", "variant"]].drop_duplicates()
        return (raw, window.records.take(window.due & in_normal)), showing

    def counted(self, showing: list[pd.DataFrame]) -> pd.DataFrame:
        """The variants with their `alt_count` and `depth` in molecules, given what `edit` gave."""
        counts = np.bincount(pd.concat(showing).drop_duplicates()["variant"], minlength=len(self.variants))
        return self.variants.assign(alt_count=counts, depth=np.maximum(self.variants["depth"], counts))
