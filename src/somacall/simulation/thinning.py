"""A tumor with known variants, made by giving most molecules of a heterozygous allele the reference back."""

from bisect import bisect
from collections import defaultdict
from contextlib import ExitStack
from functools import cache, partial
from math import ceil, floor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.intervals import rows_by_contig, write_bed
from somacall.formats.kinds import kinds_of, length_change
from somacall.formats.outputs import staged
from somacall.formats.records import UNMAPPED
from somacall.formats.reference import Reference
from somacall.simulation.counted_germline import count_germline, well_mapped
from somacall.simulation.editing import editable, with_edited
from somacall.simulation.genome import chosen_intervals
from somacall.simulation.molecules import clips, molecules
from somacall.simulation.real_reads import RealReads, Window
from somacall.simulation.records import Bytes, Indexes, SortingWriter
from somacall.simulation.reverting import Allele, Read, revert, shows
from somacall.simulation.settings import Thinning
from somacall.simulation.sites import chances
from somacall.simulation.synthesize import shares
from somacall.simulation.truth import write_variants
from somacall.simulation.variants import by_position, draw_fractions, read_variants

_KEY = ["chrom", "pos", "ref", "alt"]
_FROM_GERMLINE = 15  # nearer alleles are called as one
_LONGEST_INDEL = 50  # aligners split reads at longer ones
_LONG_READ_SNVS = 1 / 3  # of the heterozygous SNVs; the rest phase the reads
_POPULATION_FREQUENCY = 0.5  # for the resource: common enough for any caller
_FLANK = 1000  # a read may move this far, and an edit may look this far beyond it


def _isolated(alleles: pd.DataFrame) -> NDArray[np.bool_]:
    """Which of the sorted alleles have no other near them or their repeat."""
    alone = np.zeros(len(alleles), bool)
    for rows in rows_by_contig(alleles["chrom"], len(alleles)).values():
        pos, end = alleles["pos"].to_numpy()[rows], alleles["end"].to_numpy()[rows]
        clear = pos[1:] - np.maximum.accumulate(end)[:-1] >= _FROM_GERMLINE
        alone[rows] = np.r_[True, clear] & np.r_[pos[1:] - end[:-1] >= _FROM_GERMLINE, True]
    return alone


def _eligible(settings: Thinning, germline: pd.DataFrame, reference: Reference, reads: RealReads) -> pd.DataFrame:
    """The heterozygous alleles that may be thinned."""
    alleles = germline.assign(allowed=germline["heterozygous"])
    if settings.germline:
        listed = read_variants(settings.germline, reference, reads.where.padded(_FLANK))[[*_KEY, "end"]]
        alleles["allowed"] &= pd.MultiIndex.from_frame(alleles[_KEY]).isin(pd.MultiIndex.from_frame(listed[_KEY]))
        alleles = by_position(pd.concat([alleles, listed.assign(allowed=False)]).drop_duplicates(_KEY), reference)
    fits = abs(length_change(alleles)) <= _LONGEST_INDEL
    inside = reads.where.contains(alleles["chrom"], alleles["pos"])
    inside &= reads.where.contains(alleles["chrom"], alleles["pos"] + alleles["ref"].str.len() - 1)
    return alleles[alleles["allowed"] & fits & inside & _isolated(alleles)].astype({"repeat": "int64"})


def _choose(settings: Thinning, eligible: pd.DataFrame, most_snvs: float, rng: np.random.Generator) -> pd.DataFrame:
    """A random choice of them, `spacing` apart."""
    is_indel = kinds_of(eligible)["indel"]
    weights = np.where(
        is_indel, settings.indel_share / max(is_indel.sum(), 1), (1 - settings.indel_share) / max((~is_indel).sum(), 1)
    )
    rows = np.flatnonzero(weights > 0)
    rows = rows[np.argsort(rng.exponential(size=len(rows)) / weights[rows])]
    taken: dict[str, list[int]] = defaultdict(lambda: [-(1 << 40), 1 << 40])
    chosen, snvs = list[int](), 0
    for row, chrom, pos in zip(rows, eligible["chrom"].iloc[rows], eligible["pos"].iloc[rows], strict=True):
        if len(chosen) == settings.count:
            break
        near, at = taken[chrom], bisect(taken[chrom], pos)
        if min(pos - near[at - 1], near[at] - pos) >= settings.spacing and (is_indel[row] or snvs < most_snvs):
            near.insert(at, pos)
            chosen.append(int(row))
            snvs += not is_indel[row]
    return eligible.iloc[sorted(chosen)]


def _carriers_left(settings: Thinning, carriers: int, depth: int, rng: np.random.Generator) -> int | None:
    """How many molecules keep an allele, or None if no number fits the settings."""
    low, high = sorted(settings.fractions)
    most = min(carriers, floor(high * depth + 0.5 * (low == high)))
    fewest = max(settings.min_molecules, ceil(low * depth - 0.5 * (low == high)))
    if fewest > most:
        return None
    return int(np.clip(round(draw_fractions((fewest - 0.5, most + 0.5), 1, rng)[0]), fewest, most))


class _Thinned(NamedTuple):
    contig: str
    allele: Allele  # in the contig's positions
    reverted: Indexes  # names of the fragments that lose it in the tumor


def _from(allele: Allele, origin: int) -> Allele:
    return allele._replace(pos=allele.pos - origin, end=allele.end - origin)


def _touching(extents: tuple[Indexes, Indexes], allele: Allele) -> NDArray[np.bool_]:
    return (extents[0] < allele.end) & (extents[1] > allele.pos)


class _Thinner:
    """Chooses each allele's molecules in its own window, and reverts their reads when those are due."""

    def __init__(self, settings: Thinning, reference: Reference, short: bool, rng: np.random.Generator) -> None:
        self.settings, self.reference, self.short, self.rng = settings, reference, short, rng
        self.pending: list[_Thinned] = []
        self.counts: dict[int, tuple[int, int]] = {}  # carriers and depth, by the allele's index

    def _extents(self, window: Window) -> tuple[Indexes, Indexes]:
        """Where each read may show an allele: a short one does in its clips too."""
        before, after = clips(window.records) if self.short else (0, 0)
        return window.starts - before, window.ends + after

    def plan(self, window: Window, alleles: pd.DataFrame, molecule: Indexes, in_tumor: NDArray[np.bool_]) -> None:
        self.pending = [old for old in self.pending if old.contig == window.contig]
        alleles = alleles[alleles["pos"].between(window.start, window.end - 1)]
        if alleles.empty:
            return
        extents, counted = self._extents(window), well_mapped(window) & in_tumor
        counted &= editable(window.records, window.ends)
        read_at = cache(partial(Read.of, window.records, origin=0))
        for index, *fields in alleles[list(Allele._fields)].itertuples():
            allele = Allele(*fields)
            rows = np.flatnonzero(_touching(extents, allele))
            keys, own = np.unique(molecule[rows], return_inverse=True)
            seen = np.array([shows(read_at(row), allele) if counted[row] else None for row in rows.tolist()], float)
            carriers, depth = np.unique(own[seen == 1]), len(np.unique(own[seen >= 0]))
            if (left := _carriers_left(self.settings, len(carriers), depth, self.rng)) is None:
                continue
            # Every molecule has a rank, so those that show the allele poorly are thinned as much as the rest.
            ranks = self.rng.random(len(keys))
            lost = ranks > np.sort(ranks[carriers])[left - 1]
            self.pending.append(_Thinned(window.contig, allele, window.names[rows[lost[own]]]))
            self.counts[index] = left, depth

    def records(self, window: Window, keep: NDArray[np.bool_], molecule: Indexes, is_normal: bool) -> Bytes:
        """The records `keep`, of which the tumor's have lost some of each allele, and the normal's all of it."""
        if not self.pending or not keep.any():
            return window.records.take(keep)
        records, extents = window.records, self._extents(window)
        usable = keep & editable(records, window.ends) & (records.heads["flag"] & UNMAPPED == 0)
        origin = int(extents[0][keep].min()) - _FLANK
        ref = self.reference.array(window.contig, origin, int(extents[1][keep].max()) + _FLANK)
        edits: dict[int, list[Allele]] = defaultdict(list)
        for _, allele, reverted in self.pending:
            rows = np.flatnonzero(usable & _touching(extents, allele))
            for row in (rows if is_normal else rows[np.isin(window.names[rows], reverted)]).tolist():
                edits[row].append(_from(allele, origin))
        on_tie = chances(molecule, self.settings.seed + 1) < 0.5
        changed, packed, fields = [], [np.empty(0, np.uint8)], []
        for row, alleles in sorted(edits.items()):
            read = Read.of(records, row, origin)
            if sum(revert(read, allele, ref, self.short, bool(on_tie[row])) for allele in alleles):
                record, summary = read.packed(records, row, ref)
                changed.append(row)
                packed.append(record)
                fields.append(summary)
        stops = np.cumsum([len(record) for record in packed])[1:]
        written = np.column_stack([stops, np.array(fields, np.int64).reshape(-1, 4)])
        rows, out = np.array(changed, np.int64), np.concatenate(packed)
        return with_edited(records, window.names, window.ends, np.flatnonzero(keep), rows, out, written, origin)

    def forget_before(self, pos: int) -> None:
        self.pending = [thinned for thinned in self.pending if thinned.allele.end > pos]


def thin(settings: Thinning, outdir: Path, germline: pd.DataFrame | None = None) -> pd.DataFrame:
    """Write the reads, their truth and their resource, and return the thinned alleles.

    Those have `alt_count` and `depth` in molecules, `fraction` and `repeat`. `germline` is what `count_germline`
    gave for these reads, and saves counting again.
    """
    reference = Reference(settings.fasta)
    where = chosen_intervals(reference, settings.region, settings.intervals)
    reads = RealReads(settings.reads, reference, where, settings.keep_duplicates)
    reads.check_outdir(outdir)
    if settings.germline and settings.germline.resolve() == outdir.resolve() / "germline.vcf.gz":
        raise InputError(settings.germline, "the results would replace it", "Choose another --outdir")
    tumor_share, normal_share = shares(settings, reads)
    germline = count_germline(settings) if germline is None else germline
    rng, short = np.random.default_rng(settings.seed), reads.platform == "illumina"
    eligible = _eligible(settings, germline, reference, reads)
    most_snvs = np.inf if short else _LONG_READ_SNVS * kinds_of(eligible)["snv"].sum()
    chosen = _choose(settings, eligible[eligible["alt_count"] * tumor_share >= settings.min_molecules], most_snvs, rng)
    by_contig = {contig: chosen.iloc[rows] for contig, rows in rows_by_contig(chosen["chrom"], len(chosen)).items()}
    thinner, any_reads = _Thinner(settings, reference, short, rng), False
    with staged(outdir, ["normal.bam", "normal.bam.bai"]) as stage:
        with ExitStack() as stack:
            writers = [
                stack.enter_context(
                    SortingWriter(stage / f"{name}.bam", reads.lengths, reads.read_groups(name), settings.compression)
                )
                for name in (["tumor", "normal"] if normal_share else ["tumor"])
            ]
            for window in filter(lambda window: len(window.records), reads):
                molecule = window.names if settings.keep_duplicates else molecules(window)
                ranks, any_reads = chances(molecule, settings.seed), any_reads or bool(window.counted.any())
                samples = ranks < tumor_share, (ranks >= tumor_share) & (ranks < tumor_share + normal_share)
                thinner.plan(window, by_contig.get(window.contig, chosen[:0]), molecule, samples[0])
                for writer, sample, is_normal in zip(writers, samples, (False, True), strict=False):
                    batch = thinner.records(window, window.due & sample, molecule, is_normal)
                    writer.add(batch, reads.numbers[window.contig], window.floor - _FLANK)
                thinner.forget_before(window.floor - _FLANK)
        if not any_reads:
            raise reads.no_reads()
        counts = np.array(list(thinner.counts.values()), np.int64).reshape(-1, 2).T
        truth = chosen.loc[list(thinner.counts), [*_KEY, "repeat"]]
        truth = truth.assign(alt_count=counts[0], depth=counts[1], fraction=counts[0] / counts[1])
        truth = by_position(truth, reference)
        resource = germline[~pd.MultiIndex.from_frame(germline[_KEY]).isin(pd.MultiIndex.from_frame(truth[_KEY]))]
        resource = resource.assign(frequency=_POPULATION_FREQUENCY)
        write_variants(stage / "truth.vcf.gz", truth, reference.lengths, ["fraction", "alt_count", "depth", "repeat"])
        write_variants(stage / "germline.vcf.gz", resource, reference.lengths, ["frequency"])
        write_bed(stage / "regions.bed", reads.where)
    return truth
