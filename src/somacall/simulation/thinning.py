"""A tumor with known variants, made by giving most molecules of a heterozygous allele the reference back."""

from bisect import bisect
from collections import defaultdict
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
from somacall.formats.vcf import ALLELE
from somacall.simulation.counted_germline import count_germline, well_mapped
from somacall.simulation.edited_reads import Split, write_edited
from somacall.simulation.editing import editable, with_edited
from somacall.simulation.molecules import clips, molecules
from somacall.simulation.real_reads import FLANK, ReadWindow, RealReads, open_reads
from somacall.simulation.records import Bytes, Indexes
from somacall.simulation.reverting import OwnAllele, Read, revert, shows
from somacall.simulation.settings import Thinning
from somacall.simulation.sites import chances
from somacall.simulation.truth import write_variants
from somacall.simulation.variants import by_position, draw_fractions, read_variants

_FROM_GERMLINE = 15  # nearer alleles are called as one
_LONGEST_INDEL = 50  # aligners split reads at longer ones
_LONG_READ_SNVS = 1 / 3  # of the heterozygous SNVs; the rest phase the reads
_POPULATION_FREQUENCY = 0.5  # for the resource: common enough for any caller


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
        listed = read_variants(settings.germline, reference, reads.where.padded(FLANK))[[*ALLELE, "end"]]
        alleles["allowed"] &= pd.MultiIndex.from_frame(alleles[ALLELE]).isin(pd.MultiIndex.from_frame(listed[ALLELE]))
        alleles = by_position(pd.concat([alleles, listed.assign(allowed=False)]).drop_duplicates(ALLELE), reference)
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
    allele: OwnAllele  # in the contig's positions
    reverted: Indexes  # names of the fragments that lose it in the tumor


def _from(allele: OwnAllele, origin: int) -> OwnAllele:
    return allele._replace(pos=allele.pos - origin, end=allele.end - origin)


def _touching(extents: tuple[Indexes, Indexes], allele: OwnAllele) -> NDArray[np.bool_]:
    return (extents[0] < allele.end) & (extents[1] > allele.pos)


class _Molecules(NamedTuple):
    """The tumor's molecules at an allele, numbered from 0."""

    row: int  # the allele's, in the chosen table
    allele: OwnAllele
    names: Indexes  # of the reads
    molecule: Indexes  # of each of those
    carriers: Indexes
    depth: int


class _Thinner:
    """An `Editor`. It chooses each allele's molecules in its own window, and reverts their reads when those are due."""

    def __init__(
        self, settings: Thinning, reads: RealReads, split: Split, chosen: pd.DataFrame, rng: np.random.Generator
    ) -> None:
        self.settings, self.reference, self.split, self.chosen, self.rng = settings, reads.reference, split, chosen, rng
        self.short, self.rows = reads.platform == "illumina", rows_by_contig(chosen["chrom"], len(chosen))
        self.pending: list[_Thinned] = []
        self.counts: dict[int, tuple[int, int]] = {}  # carriers and depth, by the allele's row

    def _extents(self, window: ReadWindow) -> tuple[Indexes, Indexes]:
        """Where each read may show an allele: a short one does in its clips too."""
        before, after = clips(window.records) if self.short else (0, 0)
        return window.starts - before, window.ends + after

    def _molecules(self, window: ReadWindow) -> Indexes:
        return window.names if self.settings.keep_duplicates else molecules(window)

    def look(self, window: ReadWindow) -> tuple[str, int, list[_Molecules]]:
        alleles = self.chosen.iloc[self.rows.get(window.contig, [])]
        alleles, found = alleles[alleles["pos"].between(window.start, window.end - 1)], list[_Molecules]()
        if alleles.empty:
            return window.contig, window.floor, found
        molecule, extents = self._molecules(window), self._extents(window)
        counted = well_mapped(window) & self.split.of(molecule)[0] & editable(window.records, window.ends)
        read_at = cache(partial(Read.of, window.records, origin=0))
        for index, *fields in alleles[list(OwnAllele._fields)].itertuples():
            allele = OwnAllele(*fields)
            rows = np.flatnonzero(_touching(extents, allele))
            own = np.unique(molecule[rows], return_inverse=True)[1]
            seen = np.array([shows(read_at(row), allele) if counted[row] else None for row in rows.tolist()], float)
            carriers, depth = np.unique(own[seen == 1]), len(np.unique(own[seen >= 0]))
            found.append(_Molecules(index, allele, window.names[rows], own, carriers, depth))
        return window.contig, window.floor, found

    def choose(self, seen: tuple[str, int, list[_Molecules]]) -> list[_Thinned]:
        contig, floor, alleles = seen
        thinned = [old for old in self.pending if old.contig == contig]
        for row, allele, names, molecule, carriers, depth in alleles:
            if (left := _carriers_left(self.settings, len(carriers), depth, self.rng)) is None:
                continue
            # Every molecule has a rank, so those that show the allele poorly are thinned as much as the rest.
            ranks = self.rng.random(molecule.max() + 1)
            lost = ranks > np.sort(ranks[carriers])[left - 1]
            thinned.append(_Thinned(contig, allele, names[lost[molecule]]))
            self.counts[row] = left, depth
        self.pending = [one for one in thinned if one.allele.end > floor - FLANK]
        return thinned

    def edit(self, window: ReadWindow, choice: list[_Thinned]) -> tuple[tuple[Bytes, Bytes], None]:
        molecule = self._molecules(window)
        in_tumor, in_normal = self.split.of(molecule)
        reverted = partial(self._reverted, window, choice, molecule)
        return (
            reverted(window.due & in_tumor, is_normal=False),
            reverted(window.due & in_normal, is_normal=True),
        ), None

    def _reverted(
        self, window: ReadWindow, thinned: list[_Thinned], molecule: Indexes, keep: NDArray[np.bool_], is_normal: bool
    ) -> Bytes:
        """The records `keep`, of which the tumor's have lost some of each allele, and the normal's all of it."""
        if not thinned or not keep.any():
            return window.records.take(keep)
        records, extents = window.records, self._extents(window)
        usable = keep & editable(records, window.ends) & (records.heads["flag"] & UNMAPPED == 0)
        origin = int(extents[0][keep].min()) - FLANK
        ref = self.reference.array(window.contig, origin, int(extents[1][keep].max()) + FLANK)
        edits: dict[int, list[OwnAllele]] = defaultdict(list)
        for _, allele, reverted in thinned:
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


def thin(settings: Thinning, outdir: Path, germline: pd.DataFrame | None = None, threads: int = 1) -> pd.DataFrame:
    """Write the reads, their truth and their resource, and return the thinned alleles.

    Those have `alt_count` and `depth` in molecules, `fraction` and `repeat`. `germline` is what `count_germline`
    gave for these reads, and saves counting again.
    """
    reads = open_reads(settings)
    reference = reads.reference
    reads.check_outdir(outdir)
    if settings.germline and settings.germline.resolve() == outdir.resolve() / "germline.vcf.gz":
        raise InputError(settings.germline, "the results would replace it", "Choose another --outdir")
    split = Split(settings, reads)
    germline = count_germline(settings, threads) if germline is None else germline
    rng, short = np.random.default_rng(settings.seed), reads.platform == "illumina"
    eligible = _eligible(settings, germline, reference, reads)
    most_snvs = np.inf if short else _LONG_READ_SNVS * kinds_of(eligible)["snv"].sum()
    deep_enough = eligible["alt_count"] * split.tumor_share >= settings.min_molecules
    chosen = _choose(settings, eligible[deep_enough], most_snvs, rng)
    thinner = _Thinner(settings, reads, split, chosen, rng)
    with staged(outdir, ["normal.bam", "normal.bam.bai"]) as stage:
        write_edited(stage, reads, thinner, split.normal_share > 0, settings.compression, threads)
        counts = np.array(list(thinner.counts.values()), np.int64).reshape(-1, 2).T
        truth = chosen.loc[list(thinner.counts), [*ALLELE, "repeat"]]
        truth = truth.assign(alt_count=counts[0], depth=counts[1], fraction=counts[0] / counts[1])
        truth = by_position(truth, reference)
        resource = germline[~pd.MultiIndex.from_frame(germline[ALLELE]).isin(pd.MultiIndex.from_frame(truth[ALLELE]))]
        resource = resource.assign(frequency=_POPULATION_FREQUENCY)
        write_variants(stage / "truth.vcf.gz", truth, reference.lengths, ["fraction", "alt_count", "depth", "repeat"])
        write_variants(stage / "germline.vcf.gz", resource, reference.lengths, ["frequency"])
        write_bed(stage / "regions.bed", reads.where)
    return truth
