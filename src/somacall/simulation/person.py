"""The people behind the reads: a population, the patient's two haplotypes, and the tumor.

A fragment has one source. Each variant names, as bits, the sources that carry it, and the share of their
fragments that do. Fragments are ranked by lineage, so rarer variants lie on fragments with the commoner ones.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from somacall.formats.contigs import plain_name
from somacall.formats.intervals import Intervals, rows_by_contig
from somacall.formats.reference import Reference
from somacall.simulation.instability import draw_slips
from somacall.simulation.settings import Germline, Mutations, Simulation, Tumor
from somacall.simulation.spectra import load_spectrum
from somacall.simulation.variants import (
    apart,
    by_position,
    draw_fractions,
    draw_variants,
    footprints,
    read_variants,
)

NORMAL, TUMOR, CONTAMINANT, PARALOG = 0, 2, 4, 6  # the first three have two haplotypes each

_BESIDE_TARGETS = 200
_RAREST, _COMMON = 0.001, 0.01
_INHERITED = Mutations(indel_share=0.14, doublet_share=0.003, duplication_share=0, max_length=30, repeat_share=0.7)
_STATES = {(1, 1): 50, (1, 0): 18, (2, 1): 17, (2, 0): 6, (3, 1): 4, (2, 2): 3, (3, 0): 2}
_DOUBLED = {(2, 2): 33, (2, 1): 28, (2, 0): 17, (3, 2): 9, (1, 1): 5, (4, 2): 3, (1, 0): 2, (3, 1): 3}


def _normal_copies(contig: str, sex: str | None) -> tuple[int, int]:
    by_sex = {("XY", "X"): (1, 0), ("XY", "Y"): (1, 0), ("XX", "Y"): (0, 0)}
    return by_sex.get((str(sex), plain_name(contig)), (1, 1))


def draw_segments(territory: Intervals, tumor: Tumor, sex: str | None, rng: np.random.Generator) -> pd.DataFrame:
    """Copies of each haplotype in normal and tumor cells. A short genome gets short segments."""
    states = _DOUBLED if tumor.doubled else _STATES
    total = np.clip(territory.size / 400_000, 8, 70) * tumor.copy_number
    # Dealt evenly rather than drawn, so that even a few segments show the states that identify the ploidy.
    shares, turn = np.cumsum(list(states.values())) / 100, rng.random()
    rows = []
    for contig, spans in territory.spans.items():
        first, last = spans[0, 0], spans[-1, 1]
        count = max(1, round(total * np.diff(spans).sum() / territory.size))
        edges = first + np.r_[0, rng.dirichlet(np.full(count, 4)).cumsum()[:-1]] * (last - first)
        normal = _normal_copies(contig, sex)
        for start, end in zip(edges.astype(int), [*edges[1:].astype(int), last], strict=True):
            turn = (turn + 0.618034) % 1
            state = list(states)[np.searchsorted(shares, turn) if tumor.copy_number else 0]
            copies = rng.permutation(state) if all(normal) else np.multiply(state, normal)
            rows.append((contig, start, end, *normal, *copies, np.diff(spans.clip(start, end)).sum()))
    return pd.DataFrame(rows, columns=["chrom", "start", "end", "normal_1", "normal_2", "tumor_1", "tumor_2", "bases"])


def copies_at(segments: pd.DataFrame, chrom: ArrayLike, pos: ArrayLike) -> NDArray[np.float64]:
    """(position, source) for the patient's four sources."""
    places = np.asarray(pos)
    copies = np.zeros((len(places), 4))
    for contig, rows in rows_by_contig(chrom, len(places)).items():
        here = segments[segments["chrom"] == contig]
        segment = np.searchsorted(here["start"].to_numpy()[1:], places[rows], side="right")
        copies[rows] = here[["normal_1", "normal_2", "tumor_1", "tumor_2"]].to_numpy()[segment]
    return copies


def in_cells(copies: NDArray[np.float64], purity: float) -> NDArray[np.float64]:
    """Each source's copies in the average cell of a sample."""
    return copies * np.repeat([1 - purity, purity], 2)


def _given(germline: Germline, reference: Reference, territory: Intervals, rng: np.random.Generator) -> pd.DataFrame:
    """The VCF's variants, with frequencies drawn given their genotypes. Unphased ones get a random phase."""
    assert germline.vcf
    rows = read_variants(germline.vcf, reference, territory, germline.sample)
    # The two alleles of one record go to different haplotypes.
    coin = rng.integers(2, size=rows["record"].to_numpy().max(initial=0) + 1)[rows["record"]]
    first = rows["first"].fillna((coin + rows.groupby("record").cumcount()) % 2) > 0
    both = rows["copies"] == 2
    frequency = np.where(both, rng.beta(2, 1, len(rows)), rng.beta(1, 2, len(rows))).clip(_RAREST, 1)
    return rows[["chrom", "pos", "ref", "alt", "end"]].assign(
        frequency=frequency, on_1=first | both, on_2=~first | both
    )


def draw_population(
    settings: Simulation, reference: Reference, territory: Intervals, segments: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Alleles with their `frequency` (NaN if unlisted), and `on_1` and `on_2` for the patient's haplotypes."""
    germline, spectrum = settings.germline, load_spectrum("germline", None, rng)
    # In a neutral population the density of frequencies is theta / f, and theta sites are heterozygous.
    listed = replace(_INHERITED, per_mb=germline.heterozygous_per_mb * -np.log(_RAREST))
    pool = draw_variants(reference, territory, listed, spectrum, rng).drop_duplicates(["chrom", "pos"])
    pool["frequency"] = _RAREST ** rng.random(len(pool))
    pool["on_1"], pool["on_2"] = rng.random((2, len(pool))) < pool["frequency"].to_numpy()
    carried = pool["on_1"] | pool["on_2"]
    own = _given(germline, reference, territory, rng) if germline.vcf else apart(pool[carried])
    private = draw_variants(reference, territory, replace(_INHERITED, per_mb=germline.unlisted_per_mb), spectrum, rng)
    private = apart(private, footprints(own))
    first = rng.random(len(private)) < 0.5
    own = pd.concat([own, private.assign(frequency=np.nan, on_1=first, on_2=~first)])
    others = apart(pool[~carried & (pool["frequency"] >= _COMMON)], footprints(own))
    alleles = by_position(pd.concat([own, others]), reference)
    present = copies_at(segments, alleles["chrom"], alleles["pos"])[:, :2] > 0
    alleles[["on_1", "on_2"]] = alleles[["on_1", "on_2"]].to_numpy(bool) & present
    contaminant = rng.random((len(alleles), 2)) < alleles[["frequency"]].to_numpy(float)
    patient = alleles["on_1"].to_numpy() + 2 * alleles["on_2"].to_numpy()
    sources = patient << NORMAL | patient << TUMOR | contaminant @ [1, 2] << CONTAMINANT
    return alleles.assign(sources=sources, share=1.0, haploid=~present[:, 1])


def draw_somatic(
    settings: Simulation, reference: Reference, where: Intervals, segments: pd.DataFrame, inherited: pd.DataFrame,
    rng: np.random.Generator,
) -> pd.DataFrame:  # fmt: skip
    kinds, tumor = settings.mutations, settings.tumor
    spectrum = load_spectrum(kinds.spectrum, kinds.spectrum_sample, rng)
    variants = draw_variants(reference, where, kinds, spectrum, rng)
    if tumor.msi:  # also beside the targets, where most of their long runs are
        around = where.padded(_BESIDE_TARGETS).on(reference.lengths, reference.path)
        variants = by_position(pd.concat([variants, draw_slips(reference, around, tumor.msi, rng)]), reference)
    variants = apart(variants, footprints(inherited))
    copies = copies_at(segments, variants["chrom"], variants["pos"])
    present = copies[:, TUMOR:].sum(axis=1) * tumor.purity > 0
    variants, copies, count = variants[present], copies[present], present.sum()
    haplotype = (rng.random(count) * copies[:, TUMOR:].sum(axis=1) >= copies[:, TUMOR]).astype(int)
    own = copies[np.arange(count), TUMOR + haplotype]
    ceiling = own * tumor.purity / in_cells(copies, tumor.purity).sum(axis=1) * (1 - settings.library.contamination)
    if tumor.fractions:
        share = np.minimum(draw_fractions(tumor.fractions, count, rng) / ceiling, 1)
        multiplicity = np.ceil(share * own)
        ccf = share * own / multiplicity
    else:
        subclones = rng.uniform([0.25, 0.45], [0.45, 0.7])
        ccf = np.where(rng.random(count) < tumor.subclonal_share, rng.choice(subclones, count), 1)
        multiplicity = np.where((ccf == 1) & (rng.random(count) < 0.5), own, 1)  # half precede the gains
        share = ccf * multiplicity / own
    return variants.assign(
        sources=1 << TUMOR + haplotype, share=share, fraction=share * ceiling, ccf=ccf,
        multiplicity=multiplicity.astype(int), haplotype=haplotype + 1,
    )  # fmt: skip
