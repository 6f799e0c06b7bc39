"""Fit an error profile to real reads."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.alignments import detect_platform, open_alignments
from somacall.formats.intervals import Intervals
from somacall.formats.records import PROPER
from somacall.formats.reference import Reference
from somacall.simulation.cigars import UNPLACED
from somacall.simulation.genome import chosen_intervals
from somacall.simulation.observation import Observation, covered_stretch, observe
from somacall.simulation.profile import (
    DELETED,
    DIP_QUANTILES,
    DIP_REACH,
    DIPS,
    INSERTED,
    LEVEL_SHARES,
    QUALITIES,
    SIZES,
    SUBSTITUTED,
    TAIL,
    ErrorProfile,
    Table,
)
from somacall.simulation.records import Indexes
from somacall.simulation.recurrence import fit_sites, fit_stutter, reads_at_sites, stutter_of, tally
from somacall.simulation.repeats import CODE
from somacall.simulation.settings import Genome
from somacall.simulation.variants import read_variants


def _regimes(seen: Observation, parts: int, chained: NDArray[np.bool_]) -> tuple[Indexes, Table]:
    """Each base's level and part of the read as one number, and the `chained` bases' steps between qualities."""
    lengths = seen.heads["length"].astype(np.int64)
    starts = lengths.cumsum() - lengths
    stated = (10 ** (-np.arange(QUALITIES) / 10))[seen.qual]
    noise = np.add.reduceat(stated * chained, starts) / (np.add.reduceat(chained, starts, dtype=np.int64) + 1)
    rank = np.argsort(np.argsort(-noise)) / len(noise)
    level = np.searchsorted(LEVEL_SHARES.cumsum(), rank, side="right")[seen.read]
    index, length = np.arange(len(seen.qual)) - starts[seen.read], lengths[seen.read]
    cycle = np.where(seen.strand, length - 1 - index, index)
    previous = np.where(seen.strand, np.roll(seen.qual, -1), np.roll(seen.qual, 1))
    previous[cycle == 0] = QUALITIES
    part = cycle * parts // length
    counts = tally(
        (len(LEVEL_SHARES), parts, QUALITIES + 1, QUALITIES), level, part, previous, seen.qual, weights=chained
    )
    return level * parts + part, counts


def _chain_bases(seen: Observation, platform: str) -> NDArray[np.bool_]:
    """Those that the quality chain is fitted to: in a long read, not its clipped ends."""
    chained = np.full(len(seen.qual), platform == "illumina")
    for first, last in zip(*seen.aligned_ends, strict=True) if platform != "illumina" else ():
        chained[first : last + 1] = True
    return chained


def _fit_random(seen: Observation, errors: pd.DataFrame, random: Table) -> dict[str, Any]:
    bases = seen.aligned[seen.clean[seen.place[seen.aligned]]]
    kind, strand, base, pos = (errors[name].to_numpy() for name in ("kind", "strand", "base", "pos"))
    quality = seen.qual[base - strand * (kind == DELETED)]  # of the base that was read after a deletion
    counts, exposure = (tally((3, QUALITIES), kind, quality, weights=random), tally((QUALITIES,), seen.qual[bases]))
    # Gaps in runs are left to stutter, so the other places carry all the random ones.
    counts[1:] /= 1 - seen.repeats[seen.repeats[:, 1] == 1, 2].sum() / (len(seen.ref) + 1)
    # A rare quality is shrunk to the rate that it states, though no instrument is as good as its best.
    stated = (10 ** (-np.arange(QUALITIES) / 10)).clip(1e-4, 0.3)
    expected = np.outer(counts.sum(axis=1) / (exposure @ stated), stated).clip(1e-12, 0.2)
    true, read = (np.where(strand, 3 - code, code) for code in (CODE[seen.ref[pos]], errors["letter"]))
    gap, single = kind != SUBSTITUTED, (kind == INSERTED) & (errors["size"] == 1)
    sizes = errors["size"].clip(1, SIZES)[gap] - 1
    return {
        "errors": (counts + 0.5) / (exposure + 0.5 / expected),
        "substitutions": (tally((4, 4), true[~gap], read[~gap], weights=random[~gap]) + 1) * (1 - np.eye(4)),
        "gap_sizes": tally((2, SIZES), kind[gap] - 1, sizes, weights=random[gap]) + 0.3 ** np.arange(SIZES),
        "doubled_bases": ((true == read)[single].sum() + 1) / (single.sum() + 2),
    }


def _fit_dips(seen: Observation, at_sites: pd.DataFrame) -> Table:
    """Quantiles of the qualities around `base`, by dip, outcome and strand. Sparse ones are shrunk to a pool."""
    width = 2 * DIP_REACH + 1
    # Errors that recur are the ones that a caller will meet, so they outweigh the many that do not.
    recurs = seen.differences.groupby(["pos", "kind", "size", "letter"])["base"].transform("size") >= 3
    minor = (at_sites["outcome"] > 0) & ~at_sites["base"].isin(seen.differences["base"][recurs])
    at_sites = at_sites.assign(weight=at_sites["weight"] * np.where(minor, 0.1, 1))
    around = seen.qual[
        (at_sites["base"].to_numpy()[:, None] + np.arange(width) - DIP_REACH).clip(0, len(seen.qual) - 1)
    ]
    columns = [np.repeat(at_sites[name].to_numpy(), width) for name in ("dip", "outcome", "strand", "weight")]
    shape = (DIPS, 3, 2, width, QUALITIES)
    counts = tally(shape, *columns[:3], np.tile(np.arange(width), len(at_sites)), around.ravel(), weights=columns[3])
    overall = tally((QUALITIES,), seen.qual)
    counts[:, 0, ..., TAIL] = overall[TAIL] = 0  # tails belong to the chain
    pooled = counts.sum(axis=(1, 2), keepdims=True).repeat(3, axis=1)
    pooled[:, 1:] = counts[:, 1:].sum(axis=(1, 2), keepdims=True)
    pooled += overall / overall.sum()
    below = (counts + 10 * pooled / pooled.sum(axis=-1, keepdims=True)).cumsum(axis=-1)
    points = (np.arange(DIP_QUANTILES) + 0.5) / DIP_QUANTILES
    return ((below / below[..., -1:])[..., None, :] < points[:, None]).sum(axis=-1).astype(float)


def _fit_library(seen: Observation) -> dict[str, Any]:
    heads, lengths = seen.heads, seen.heads["length"].astype(np.int64)
    spans = abs(heads["span"][heads["flag"] & PROPER > 0])
    starts, placed = lengths.cumsum() - lengths, seen.place != UNPLACED
    tails = seen.qual == TAIL
    clips_tails = bool(tails.any() and placed[tails].mean() < 0.3 and lengths.mean() < 1000)
    index = np.arange(len(placed))
    first = np.minimum.reduceat(np.where(placed, index, len(placed)), starts)
    last = np.maximum.reduceat(np.where(placed, index, 0), starts)
    ends = starts + lengths - 1
    clips = np.r_[(first - starts)[~tails[starts]], (ends - last)[~tails[ends]]].clip(0, 100)
    # Reads that overlap a region are longer than the rest, so each counts by the inverse of its reach.
    weights = 1 / (lengths + len(seen.ref))
    mean = np.average(lengths, weights=weights)
    return {
        "read_length": round(mean),
        "read_length_sd": round(np.sqrt(np.average((lengths - mean) ** 2, weights=weights))),
        "insert_size": round(spans.mean()) if len(spans) else 0,
        "insert_sd": round(spans.std()) if len(spans) else 0,
        "junk_ends": (clips >= 5).sum() / max(len(clips), 1),
        "junk_length": (clips[clips >= 5].sum() + 20) / ((clips >= 5).sum() + 1),
        "clips_tails": clips_tails,
        "mapq": tally((61,), heads["mapq"].clip(max=60)),
    }


def fit_profile(seen: Observation, platform: str, credit: str) -> ErrorProfile:
    parts = 5 if platform == "illumina" else 1
    errors = seen.differences[seen.clean[seen.differences["pos"]]]
    errors = errors.assign(
        allele=np.where(errors["kind"] == SUBSTITUTED, errors["letter"], errors["size"].clip(1, 4) - 1)
    )
    repeats, spanning, slips, errors = stutter_of(seen, errors)
    site_tables, systematic, rates = fit_sites(seen, errors)
    regime, transitions = _regimes(seen, parts, _chain_bases(seen, platform))
    random = _fit_random(seen, errors, 1 - systematic)
    regimes = (len(LEVEL_SHARES) * parts,)
    scales = []
    for wrong, weights, exposed in (
        (errors["base"], systematic, seen.aligned),
        (slips["base"], None, spanning["base"]),
    ):
        found, exposure = tally(regimes, regime[wrong], weights=weights), tally(regimes, regime[exposed])
        scales.append((found + 5) / (exposure * found.sum() / max(exposure.sum(), 1) + 5))
    return ErrorProfile(
        platform=platform,
        credit=credit,
        # Long reads differ in length, so their levels do not hold the same shares of the bases.
        level_shares=LEVEL_SHARES if parts > 1 else tally(regimes, regime[seen.aligned]) + 1,
        transitions=transitions,
        regime_scale=np.reshape(scales, (2, -1, parts)),
        dips=_fit_dips(seen, pd.concat([spanning, reads_at_sites(seen, errors, systematic, rates)])),
        stated=np.arange(float(QUALITIES)),
        **_fit_library(seen),
        **site_tables,
        **random,
        **fit_stutter(seen, repeats, spanning, slips),
    )


def profile_of(path: Path, genome: Genome, germline: Path | None, platform: str | None) -> ErrorProfile:
    """Fit to the first well-covered stretch of a lab's own reads, within the genome's region or intervals."""
    assert genome.fasta
    reference = Reference(genome.fasta)
    chosen = chosen_intervals(reference, genome.region, genome.intervals)
    with open_alignments(path, reference) as file:
        platform = platform or detect_platform(file)
        stretch = covered_stretch(file, chosen)
    if not stretch:
        raise InputError(path, "no reads in the chosen part of the genome", "Choose a region with reads")
    known = read_variants(germline, reference, Intervals.of(*stretch)) if germline else None
    seen = observe(path, reference, *stretch, known)
    if seen.clean.sum() < 1000:
        cause = f"under 1,000 bases of {stretch[0]}:{stretch[1] + 1}-{stretch[2]} have 8 reads and no variant"
        raise InputError(path, cause, "Name a well-covered --region")
    return fit_profile(seen, platform, f"{path.name}; {stretch[0]}:{stretch[1] + 1}-{stretch[2]}")
