"""Library preparation: which stretches of which haplotype are read, and from which end."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.formats.intervals import Intervals, Spans, merge_spans, overlapping
from somacall.formats.records import DUPLICATE, FIRST, LAST, MATE_REVERSE, PAIRED, PROPER, REVERSE
from somacall.formats.reference import Reference
from somacall.simulation.person import CONTAMINANT, PARALOG, copies_at, in_cells
from somacall.simulation.profile import LEVEL_SHARES, ErrorProfile
from somacall.simulation.records import Indexes
from somacall.simulation.settings import Sequencing
from somacall.simulation.sites import chances, normals

SHORTEST, LONGEST = 30, 200_000

# A fragment, or one read of it. `molecule` and `key` seed what mates and duplicates share, and what they do not.
READ = np.dtype(
    [("start", "i8"), ("end", "i8"), ("limit", "i8"), ("first_site", "i8"), ("name", "i8"), ("molecule", "i8"),
     ("key", "i8"), ("lineage", "f4"), ("flag", "i2"), ("source", "i1"), ("orientation", "i1"), ("level", "i1"),
     ("mapq", "i1")],
    align=True,
)  # fmt: skip


@dataclass(frozen=True)
class SimulationPlan:
    """What the samples of one simulation share."""

    reference: Reference
    targets: Intervals
    territory: Intervals  # the targets and their surroundings; fragments are cut at its edges
    library: Sequencing
    profile: ErrorProfile
    segments: pd.DataFrame
    paralogs: pd.DataFrame
    variants: pd.DataFrame
    seed: int

    @property
    def assay_seed(self) -> int:
        return self.seed if self.library.assay_seed is None else self.library.assay_seed

    @property
    def fragment_size(self) -> tuple[int, int]:
        """Mean and standard deviation."""
        profile = self.profile
        if profile.insert_size:
            return profile.insert_size, profile.insert_sd
        return profile.read_length, profile.read_length_sd

    @property
    def longest(self) -> int:
        mean, sd = self.fragment_size
        return max(min(mean + 6 * sd, LONGEST), SHORTEST)


@dataclass(frozen=True)
class Specimen:
    name: str
    depth: float
    purity: float
    contamination: float
    gc_optimum: float


def _efficiency(plan: SimulationPlan, sample: Specimen, starts: Indexes) -> NDArray[np.float64]:
    """How well each target is captured or amplified: mostly by the assay, a little by the library and its batch."""
    of_assay, library = starts + (plan.assay_seed << 32), int(sample.name == "normal")
    batch = normals(np.array([plan.seed]), library) * normals(of_assay, 1)
    own = normals(starts + (plan.seed << 32), 2 + library)
    return np.exp(0.45 * normals(of_assay, 0) - 0.1 + plan.library.capture_noise * (own + batch))


def _sheared(
    plan: SimulationPlan, sample: Specimen, contig: str, start: int, end: int, depth: float, rng: np.random.Generator
) -> Spans:
    """Fragments whose middle lies in the window."""
    mean, sd = plan.fragment_size
    spans, density = np.array([[start, end]]), np.ones(1)
    if plan.library.assay != "wgs":
        baits = merge_spans(plan.targets.spans[contig] + np.array([-mean // 2, mean // 2]))
        spans, density = baits.clip(start, end), _efficiency(plan, sample, baits[:, 0])
    bases_read = min(plan.profile.read_length, mean) * (2 if plan.profile.insert_size else 1)
    spans = spans.repeat(rng.poisson(density * (spans[:, 1] - spans[:, 0]) * depth / bases_read), axis=0)
    sizes = rng.gamma((mean / max(sd, 0.1)) ** 2, max(sd, 0.1) ** 2 / mean, len(spans))
    sizes = sizes.round().astype(np.int64).clip(SHORTEST, plan.longest)
    starts = rng.integers(spans[:, 0], spans[:, 1]) - sizes // 2
    return np.column_stack([starts, starts + sizes])


def _amplified(
    plan: SimulationPlan, sample: Specimen, contig: str, start: int, end: int, depth: float, rng: np.random.Generator
) -> Spans:
    """Copies of the amplicons that tile the targets and start in the window. Their primers are trimmed."""
    profile, (first, last) = plan.profile, plan.targets.spans[contig].T
    size = min(plan.fragment_size[0], 2 * profile.read_length - 20 if profile.insert_size else LONGEST)
    counts = -((first - last) // max(size - 10, SHORTEST))
    target = np.repeat(np.arange(len(counts)), counts)
    tile = np.arange(len(target)) - (counts.cumsum() - counts)[target]
    edges = [first[target] + (last - first)[target] * step // counts[target] for step in (tile, tile + 1)]
    margin = np.maximum(5, (SHORTEST + 1 - edges[1] + edges[0]) // 2)
    tiles = np.column_stack([edges[0] - margin, edges[1] + margin])[(edges[0] >= start) & (edges[0] < end)]
    return tiles.repeat(rng.poisson(depth * _efficiency(plan, sample, tiles[:, 0])), axis=0)


def _gc_yield(plan: SimulationPlan, sample: Specimen, contig: str, spans: Spans) -> NDArray[np.float64]:
    """At most `exp(gc_bias / 4)`, and about 1 on average."""
    origin = spans.min()
    bases = plan.reference.array(contig, origin, spans.max())
    below = np.r_[0, np.cumsum((bases == ord("G")) | (bases == ord("C")))][spans - origin]
    z = (np.diff(below) / np.diff(spans) - sample.gc_optimum)[:, 0] / 0.1
    typical = 0.25 if plan.fragment_size[0] < 2000 else 0.1
    return np.exp(plan.library.gc_bias * (typical - z**2 / 2))


def _mapping_qualities(plan: SimulationPlan, fragments: NDArray, rng: np.random.Generator) -> Indexes:
    mapq = rng.choice(61, len(fragments), p=plan.profile.mapq / plan.profile.mapq.sum())
    if plan.profile.platform != "illumina":
        return mapq
    # One stretch in fifty is hard to map to, for every read alike.
    block = (fragments["start"] + fragments["end"]) // 1600 + (plan.profile.site_seed << 32)
    ceiling = 15 + 2250 * chances(block, 30) + rng.normal(0, 8, len(block))
    return np.minimum(mapq, ceiling.clip(0)).astype(np.int64)


def _from_paralogs(plan: SimulationPlan, contig: str, fragments: NDArray, rng: np.random.Generator) -> list[NDArray]:
    loci = plan.paralogs
    near = (
        (loci["chrom"] == contig) & (loci["start"] < fragments["end"].max()) & (loci["end"] > fragments["start"].min())
    )
    found = []
    for locus in loci[near].itertuples():
        spans = np.column_stack([fragments["start"], fragments["end"]]).clip(locus.start, locus.end)
        chosen = (np.diff(spans)[:, 0] >= 2 * SHORTEST) & (rng.random(len(spans)) < locus.share)
        extra = fragments[chosen]
        (extra["start"], extra["end"]), extra["source"] = spans[chosen].T, PARALOG
        if plan.library.assay != "amplicon":
            extra["start"] += rng.integers(15, size=len(extra))
            extra["end"] -= rng.integers(15, size=len(extra))
        extra["mapq"] = rng.normal(locus.mapq, 12, len(extra)).clip(0, 60)
        found.append(extra)
    return found


def _with_duplicates(plan: SimulationPlan, fragments: NDArray, rng: np.random.Generator) -> NDArray:
    share = plan.library.duplicates * (plan.profile.platform == "illumina")
    if plan.library.assay == "amplicon":
        if share:  # as a tool that marks duplicates would leave them
            fragments["flag"] = DUPLICATE
            fragments["flag"][np.unique(2 * fragments["start"] + fragments["orientation"], return_index=True)[1]] = 0
        return fragments
    copies = fragments.repeat(rng.poisson(share / (1 - share), len(fragments)))
    copies["flag"] = DUPLICATE
    return np.concatenate([fragments, copies], dtype=READ)


def draw_fragments(
    plan: SimulationPlan, sample: Specimen, contig: str, start: int, end: int, rng: np.random.Generator
) -> NDArray:
    """A window's fragments by start. None starts more than `plan.longest // 2` before the window."""
    segments, territory = plan.segments, plan.territory.spans[contig]
    cells = in_cells(copies_at(segments, segments["chrom"], segments["start"]), sample.purity).sum(axis=1)
    most = cells.max() * np.exp(plan.library.gc_bias / 4)
    draw = _amplified if plan.library.assay == "amplicon" else _sheared
    usual = np.average(cells, weights=segments["bases"] * (cells > 0))
    spans = draw(plan, sample, contig, start, end, sample.depth * most / usual, rng)
    rows, piece = overlapping(territory, spans[:, 0], spans[:, 1])
    spans = spans[rows].clip(territory[piece, :1], territory[piece, 1:])
    spans = spans[spans[:, 1] - spans[:, 0] >= SHORTEST]
    if not len(spans):
        return np.zeros(0, READ)
    copies = copies_at(segments, contig, spans.sum(axis=1) // 2)
    own = in_cells(copies, sample.purity) * (1 - sample.contamination)
    weights = np.column_stack([own, copies[:, :2] * usual / 2 * sample.contamination]).cumsum(axis=1)
    source = (weights < (most * rng.random(len(spans)) / _gc_yield(plan, sample, contig, spans))[:, None]).sum(axis=1)
    kept = source < CONTAMINANT + 2
    fragments = np.zeros(kept.sum(), READ)
    if not len(fragments):
        return fragments
    (fragments["start"], fragments["end"]), fragments["source"] = spans[kept].T, source[kept]
    fragments["mapq"] = _mapping_qualities(plan, fragments, rng)
    fragments = np.concatenate([fragments, *_from_paralogs(plan, contig, fragments, rng)], dtype=READ)
    fragments["molecule"] = rng.integers(1 << 62, size=len(fragments))
    fragments["lineage"] = rng.random(len(fragments), np.float32)
    fragments["orientation"] = rng.integers(2, size=len(fragments))
    fragments = _with_duplicates(plan, fragments, rng)
    return fragments[np.lexsort((rng.random(len(fragments)), fragments["start"]))]


def reads_of(fragments: NDArray, profile: ErrorProfile, rng: np.random.Generator) -> NDArray:
    """One read for each fragment, or two side by side: the forward one, then its mate."""
    if profile.insert_size:
        reads = fragments.repeat(2)
        backward = np.arange(len(reads)) % 2
        order = np.where(backward == reads["orientation"], FIRST, LAST)
        reads["flag"] |= PAIRED | PROPER | order | np.where(backward, REVERSE, MATE_REVERSE)
    else:
        reads = fragments.copy()
        reads["flag"] |= reads["orientation"] * REVERSE
    reads["limit"] = profile.read_length if profile.platform == "illumina" else LONGEST
    reads["key"] = rng.integers(1 << 62, size=len(reads))
    reads["level"] = rng.choice(len(LEVEL_SHARES), len(reads), p=profile.level_shares / profile.level_shares.sum())
    return reads
