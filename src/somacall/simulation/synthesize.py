"""A tumor with known variants, made by writing them into real reads."""

import logging
from bisect import bisect
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.intervals import Intervals, write_bed
from somacall.formats.outputs import staged
from somacall.formats.records import UNMAPPED
from somacall.formats.reference import Reference
from somacall.formats.vcf import numbers
from somacall.simulation.aligner import check_aligner, realign
from somacall.simulation.editing import editable, write_in
from somacall.simulation.genome import chosen_intervals
from somacall.simulation.haplotypes import germline_and_haplotypes
from somacall.simulation.real_reads import RealReads, Window
from somacall.simulation.records import Bytes, Indexes, SortingWriter
from somacall.simulation.settings import Synthesis, Thinning
from somacall.simulation.sites import variant_sites
from somacall.simulation.spectra import load_spectrum
from somacall.simulation.truth import write_variants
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
_FLANK = 1000  # a read may move this far, and an edit may look this far beyond it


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
    """Fragments of one haplotype; above one half, all of it and some of the other, as after its loss."""
    own = haplotype == (rng.random() < 0.5)
    wanted, ranks = fraction * len(own), rng.random(len(own))
    if fraction > 0.5:
        return np.where(own, ranks * own.sum() < wanted, ranks * (~own).sum() < wanted - own.sum())
    return own & (ranks * own.sum() < wanted)


class _Tumor:
    """Chooses variants and their fragments window by window, and writes them in when each read is due."""

    def __init__(self, settings: Synthesis, reference: Reference, reads: RealReads) -> None:
        self.settings, self.reference, self.reads = settings, reference, reads
        self.rng = np.random.default_rng(settings.seed)
        self.spectrum = load_spectrum(settings.mutations.spectrum, settings.mutations.spectrum_sample, self.rng)
        around = reads.where.padded(_PHASING_REACH)
        self.germline = read_variants(settings.germline, reference, around) if settings.germline else None
        self.given = read_variants(settings.variants, reference, reads.where) if settings.variants else None
        self.spacing = reads.where.size / max(settings.count, 1) if settings.count is not None else settings.spacing
        self.owed = 0.0
        self.variants = no_variants().assign(depth=0)
        self.pending = pd.DataFrame({"name": [], "variant": []}, dtype=np.int64)
        self.shown = [self.pending]

    def _drawn(self, window: Window, variable: Indexes, germline: pd.DataFrame) -> pd.DataFrame:
        here = Intervals({window.contig: self.reads.where.spans[window.contig].clip(window.start, window.end)})
        self.owed += here.size / self.spacing * (self.settings.count != 0)
        edges = window.start + np.flatnonzero(np.diff(window.depth() >= _MIN_DEPTH, prepend=False, append=False))
        covered = here.intersect(Intervals({window.contig: edges}))
        kinds = replace(self.settings.mutations, per_mb=1e6 * min((4 * self.owed + 30) / max(covered.size, 1), 0.2))
        taken = Intervals.of(window.contig, np.r_[variable, germline["pos"]], np.r_[variable + 1, germline["end"]])
        candidates = apart(
            draw_variants(self.reference, covered, kinds, self.spectrum, self.rng), taken.padded(_FROM_GERMLINE)
        )
        earlier = self.variants["end"][self.variants["chrom"] == window.contig].to_numpy().max(initial=-_FLANK)
        chosen = _spaced(
            candidates, round(self.owed), min(self.spacing / 2.5, _FROM_EACH_OTHER), int(earlier), self.rng
        )
        self.owed -= len(chosen)
        return chosen.assign(fraction=np.nan)

    def _listed(self, window: Window) -> pd.DataFrame:
        assert self.given is not None
        rows = self.given[
            self.given["chrom"].eq(window.contig) & self.given["pos"].between(window.start, window.end - 1)
        ]
        index = rows["allele"].to_numpy() - 1
        fraction = pd.Series(numbers(rows["format_AF"], index)).fillna(pd.Series(numbers(rows["info_AF"], index)))
        if not fraction.dropna().between(0, 1).all():
            raise InputError(self.settings.variants, "an AF lies outside 0 to 1", "Give fractions, not percentages")
        return apart(rows.assign(fraction=fraction.to_numpy()), footprints(self.variants.tail(1)))

    def plan(self, window: Window, in_tumor: NDArray[np.bool_]) -> None:
        """Choose this window's variants, and the fragments that will carry them."""
        names, fragment = np.unique(window.names, return_inverse=True)
        origin = window.start - _PHASING_REACH
        ref = self.reference.array(window.contig, origin, window.end + _PHASING_REACH)
        germline, known = no_variants(), None
        if self.germline is not None:
            germline = self.germline[self.germline["pos"].between(origin, origin + len(ref))]
            germline = germline[germline["chrom"] == window.contig]
            known = germline["pos"][germline["copies"] == 1].to_numpy()
        variable, votes = germline_and_haplotypes(
            window.records, np.flatnonzero(window.counted), fragment, ref, origin, known
        )
        haplotype = votes + self.rng.uniform(-0.5, 0.5, len(votes)) > 0
        new = self._listed(window) if self.given is not None else self._drawn(window, variable, germline)
        drawn = draw_fractions(self.settings.fractions, len(new), self.rng)
        starts, ends, counted = window.starts[in_tumor], window.ends[in_tumor], window.counted[in_tumor]
        fragment, reach = fragment[in_tumor], np.maximum.accumulate(ends)
        depths, pending = [], [self.pending]
        for number, (pos, end, fraction) in enumerate(
            zip(new["pos"], new["end"], np.where(new["fraction"].isna(), drawn, new["fraction"]), strict=True)
        ):
            rows = np.arange(np.searchsorted(reach, pos, side="right"), np.searchsorted(starts, end))
            rows = rows[ends[rows] > pos]
            touching = np.unique(fragment[rows])
            carriers = names[touching[_carriers(haplotype[touching], fraction, self.rng)]]
            pending.append(np.column_stack([carriers, np.full(len(carriers), len(self.variants) + number)]))
            depths.append(len(np.unique(fragment[rows[counted[rows] & (starts[rows] <= pos)]])))
        self.pending = pd.DataFrame(np.concatenate(pending), columns=self.pending.columns)
        self.variants = pd.concat(
            [self.variants, new.assign(depth=np.array(depths, np.int64))], join="inner", ignore_index=True
        )

    def records(self, window: Window, keep: Indexes) -> Bytes:
        """The records `keep`, with their variants."""
        usable = keep[(editable(window.records, window.ends) & (window.records.heads["flag"] & UNMAPPED == 0))[keep]]
        edits = (
            pd.DataFrame({"name": window.names[usable], "row": usable})
            .merge(self.pending)
            .sort_values(["row", "variant"])
        )
        pos, end = (self.variants[side].to_numpy()[edits["variant"]] for side in ("pos", "end"))
        edits = edits[(window.starts[edits["row"]] < end) & (window.ends[edits["row"]] > pos)]
        rows = edits["row"].to_numpy()
        origin = int(window.starts[rows].min(initial=window.start)) - _FLANK
        ref = self.reference.array(window.contig, origin, int(window.ends[rows].max(initial=window.start)) + _FLANK)
        used, which = np.unique(edits["variant"], return_inverse=True)
        sites, text = variant_sites(self.variants.iloc[used].assign(sources=0, share=1), origin, 0)
        reach = self.variants["end"].to_numpy()[used] - origin
        short = self.reads.platform == "illumina"
        raw, shown = write_in(
            window.records, window.names, window.ends, keep, rows, sites[which], reach[which], text, ref, origin, short
        )
        self.shown.append(edits.loc[shown & window.counted[rows], ["name", "variant"]].drop_duplicates())
        self.pending = self.pending[self.variants["end"].to_numpy()[self.pending["variant"]] > window.floor]
        return raw

    def truth(self) -> pd.DataFrame:
        counts = np.bincount(pd.concat(self.shown).drop_duplicates()["variant"], minlength=len(self.variants))
        depth = np.maximum(self.variants["depth"], counts)
        truth = self.variants.assign(alt_count=counts, depth=depth, fraction=counts / depth)[counts > 0]
        if self.given is not None and len(truth) < len(self.given):
            text = "%s: %d variants were not written in: they overlap another, or no fragment was drawn for them."
            logging.getLogger(__name__).warning(text, self.settings.variants, len(self.given) - len(truth))
        return truth.drop(columns="end").reset_index(drop=True)


def shares(settings: Synthesis | Thinning, reads: RealReads) -> tuple[float, float]:
    """Of the fragments, for the tumor and the normal."""
    wanted, split = (settings.depth, settings.normal_depth), settings.split or bool(settings.normal_depth)
    if not any(wanted):
        return (0.5, 0.5) if split else (1, 0)
    reads.check_depth(sum(depth or 0 for depth in wanted) * (1 if all(wanted) or not split else 1.05))
    tumor, normal = (depth / reads.depth if depth else 0 for depth in wanted)
    return tumor or 1 - normal, (normal or 1 - tumor) * split


def synthesize(settings: Synthesis, outdir: Path, threads: int = 1) -> pd.DataFrame:
    """Write the reads and their truth, and return the variants with `alt_count`, `depth` and `fraction`."""
    reference = Reference(settings.fasta)
    where = chosen_intervals(reference, settings.region, settings.intervals)
    reads = RealReads(settings.reads, reference, where, settings.keep_duplicates)
    check_aligner(settings.aligner, reads.platform)
    reads.check_outdir(outdir)
    tumor_share, normal_share = shares(settings, reads)
    tumor, any_reads = _Tumor(settings, reference, reads), False
    with staged(outdir, ["normal.bam", "normal.bam.bai"]) as stage:
        with ExitStack() as stack:
            writers = [
                stack.enter_context(
                    SortingWriter(stage / f"{name}.bam", reads.lengths, reads.read_groups(name), settings.compression)
                )
                for name in (["tumor", "normal"] if normal_share else ["tumor"])
            ]
            for window in filter(lambda window: len(window.records), reads):
                ranks, any_reads = window.random_ranks(settings.seed), any_reads or bool(window.counted.any())
                in_tumor, in_normal = ranks < tumor_share, (ranks >= tumor_share) & (ranks < tumor_share + normal_share)
                tumor.plan(window, in_tumor)
                batches = [
                    tumor.records(window, np.flatnonzero(window.due & in_tumor)),
                    window.records.take(window.due & in_normal),
                ]
                for writer, batch in zip(writers, batches, strict=False):
                    writer.add(batch, reads.numbers[window.contig], window.floor - _FLANK)
        if not any_reads:
            raise reads.no_reads()
        if settings.aligner:
            around = reads.where.padded(4000 if reads.platform == "illumina" else 150_000).on(
                reference.lengths, reference.path
            )
            realign(
                sorted(stage.glob("*.bam")),
                reference,
                around,
                settings.aligner,
                reads.platform,
                settings.compression,
                threads,
            )
        truth = tumor.truth()
        write_variants(stage / "truth.vcf.gz", truth, reference.lengths, ["fraction", "alt_count", "depth"])
        write_bed(stage / "regions.bed", reads.where)
    return truth
