"""Read-backed phasing of long reads.

The genome is cut into fixed tiles. Each is phased from the reads that overlap it and from nothing else, using
all the heterozygous sites that those reads reach, so the result cannot depend on where windows end. No step
assumes that the two haplotypes are equally deep.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.fragments import ALT, FOREIGN, REF, Observations
from somacall.kernels import inline, kernel

TILE = 5000
REACH = 25_000
_MIN_QUALITY = 10
_SEEDS = 3


class Haplotypes(NamedTuple):
    """Read r in tile t has slot r + shifts[t]. Its score is its votes for haplotype 1 less those for 2."""

    shifts: NDArray[np.int64]
    reads: NDArray[np.int64]  # per tile: its first read, and the one after its last
    scores: NDArray[np.int16]
    votes: NDArray[np.int16]
    foreign: NDArray[np.bool_]
    sites: NDArray[np.void]
    sides: NDArray[np.int8]  # per site, in its own tile: 1 if the allele is on haplotype 1, -1 if on 2, else 0
    previous: NDArray[np.int32]  # per site: the phased site before it on the same reads, or -1
    links: NDArray[np.int8]  # 1 if their alleles lie on the same haplotype, -1 if not


@inline
def _vote(row: np.void) -> int:
    if row["quality"] < _MIN_QUALITY:
        return 0
    return 1 if row["allele"] == ALT else -1 if row["allele"] == REF else 0


@kernel
def _side(votes: NDArray[np.int8], scores: NDArray[np.int16], side: int) -> int:
    """Which haplotype, as the other sites define them, carries a site's allele; 0 unless it splits them cleanly."""
    alt_one = alt_two = ref_one = ref_two = 0
    for read in range(len(votes)):
        vote, score = votes[read], scores[read] - side * votes[read]
        alt_one += (vote > 0) & (score > 0)
        alt_two += (vote > 0) & (score < 0)
        ref_one += (vote < 0) & (score > 0)
        ref_two += (vote < 0) & (score < 0)
    total = alt_one + alt_two + ref_one + ref_two
    if total < 4:
        return side
    if alt_one > 2 * ref_one and ref_two > 2 * alt_two and alt_one + ref_two >= 0.85 * total:
        return 1
    if alt_two > 2 * ref_two and ref_one > 2 * alt_one and alt_two + ref_one >= 0.85 * total:
        return -1
    return 0


@kernel
def _grow(
    votes: NDArray[np.int8], usable: NDArray[np.int64], seed: int, sides: NDArray[np.int8], scores: NDArray[np.int16]
) -> int:
    """Phase outwards from one site, then test every site against the rest. Gives the number phased."""
    sides[:], scores[:] = 0, 0
    for turn in range(2 * len(usable)):
        step = turn % len(usable)
        site = seed + step if seed + step < len(usable) else len(usable) - 1 - step
        if usable[site]:
            side = _side(votes[site], scores, sides[site]) if turn else 1
            if side != sides[site]:
                for read in range(len(scores)):
                    scores[read] += (side - sides[site]) * votes[site, read]
                sides[site] = side
    phased = 0
    for side in sides:
        phased += side != 0
    return phased


@kernel
def _solve(
    votes: NDArray[np.int8], min_share: float, scores: NDArray[np.int16], homozygous: NDArray[np.bool_]
) -> NDArray[np.int8]:
    minor, sides = np.zeros(len(votes), np.int64), np.zeros(len(votes), np.int8)
    balanced, usable = np.zeros(len(votes), np.bool_), 0
    for site in range(len(votes)):
        alt = ref = 0
        for vote in votes[site]:
            alt, ref = alt + (vote > 0), ref + (vote < 0)
        homozygous[site], balanced[site] = alt >= 6 and alt >= 2 * ref, min(alt, ref) >= 0.2 * (alt + ref)
        if alt >= 3 and ref >= 2 and min(alt, ref) >= min_share * (alt + ref):
            minor[site], usable = min(alt, ref), usable + 1
    untried, best, most, seed = minor.copy(), -1, 0, -1
    for _ in range(min(_SEEDS, usable)):  # a seed that is an artifact gathers no other site
        seed = int(untried.argmax())
        untried[seed] = 0
        phased = _grow(votes, minor, seed, sides, scores)
        if phased > most and (phased > 1 or balanced[seed]):
            best, most = seed, phased
        if 2 * most > usable:
            break
    if best < 0:
        sides[:], scores[:] = 0, 0
    elif best != seed:
        _grow(votes, minor, best, sides, scores)
    return sides


@kernel
def _phase(
    reads: NDArray[np.void], seen: Observations, min_share: float, tiles: NDArray[np.int64], result: Haplotypes
) -> None:
    rows = seen.rows
    for tile, first_read, last_read, first_site, last_site in tiles:
        votes = np.zeros((last_site - first_site, last_read - first_read), np.int8)
        for site in range(first_site, last_site):
            for place in range(seen.first[site], seen.last[site]):
                read = rows[place]["read"]
                if first_read <= read < last_read and reads[read]["hi"] > tile * TILE:
                    votes[site - first_site, read - first_read] = _vote(rows[place])
        slots = slice(first_read + result.shifts[tile], last_read + result.shifts[tile])
        scores, cast, homozygous = result.scores[slots], result.votes[slots], np.empty(len(votes), np.bool_)
        sides = _solve(votes, min_share, scores, homozygous)
        shared, lacking = np.zeros(len(scores), np.int16), np.zeros(len(scores), np.int16)
        before = -1
        for site in range(len(votes)):
            for read in range(len(scores) if sides[site] or homozygous[site] else 0):
                cast[read] += sides[site] * votes[site, read] != 0
                shared[read] += sides[site] == 0 and votes[site, read] != 0
                lacking[read] += sides[site] == 0 and votes[site, read] < 0
            if sides[site] and result.sites[first_site + site]["pos"] // TILE == tile:
                result.sides[first_site + site] = sides[site]
                if before >= 0:
                    result.previous[first_site + site] = first_site + before
                    result.links[first_site + site] = sides[site] * sides[before]
            before = site if sides[site] else before
        for read in range(len(scores)):
            conflicts = lacking[read] + (cast[read] - abs(scores[read])) // 2
            result.foreign[slots.start + read] = conflicts >= max(2, 0.25 * (cast[read] + shared[read]))


def phase(
    reads: NDArray[np.void], sites: NDArray[np.void], seen: Observations, first: int, last: int, min_share: float
) -> Haplotypes:
    """Phase the tiles from `first` to `last` on those `sites` whose rarer allele has `min_share` of the reads."""
    tile = np.arange(first // TILE, -(-last // TILE))
    first_read = np.searchsorted(np.maximum.accumulate(reads["hi"]), tile * TILE, "right")
    last_read = np.maximum(np.searchsorted(reads["lo"], (tile + 1) * TILE), first_read)
    site_range = np.searchsorted(sites["pos"], [tile * TILE - REACH, (tile + 1) * TILE + REACH])
    ends = np.cumsum(last_read - first_read)
    shifts, ranges = np.zeros(-(-last // TILE), np.int64), np.zeros((-(-last // TILE), 2), np.int64)
    shifts[tile], ranges[tile] = ends - last_read, np.column_stack([first_read, last_read])
    slots, n = int(ends[-1]) if len(ends) else 0, len(sites)
    result = Haplotypes(
        shifts, ranges, np.zeros(slots, np.int16), np.zeros(slots, np.int16), np.zeros(slots, bool),
        sites, np.zeros(n, np.int8), np.full(n, -1, np.int32), np.zeros(n, np.int8),
    )  # fmt: skip
    _phase(reads, seen, min_share, np.column_stack([tile, first_read, last_read, *site_range]), result)
    return result


@kernel
def tag(haplotypes: Haplotypes, table: NDArray[np.void], at: NDArray[np.int64], seen: Observations) -> None:
    """Give each observation its read's haplotype in the tile of `at`, leaving out the locus's own vote."""
    sites, site = haplotypes.sites, 0
    for number, locus in enumerate(table):
        while site < len(sites) and sites[site]["pos"] < locus["pos"]:
            site += 1
        side = 0
        for other in range(site, min(site + 3, len(sites))):
            if sites[other]["pos"] == locus["pos"] and sites[other]["change"] == locus["change"]:
                side = haplotypes.sides[other]
        shift, (first_read, last_read) = haplotypes.shifts[at[number] // TILE], haplotypes.reads[at[number] // TILE]
        for place in range(seen.first[number], seen.last[number]):
            row = seen.rows[place]
            if not first_read <= row["read"] < last_read:
                continue
            slot, own = row["read"] + shift, side * _vote(row)
            score, votes = haplotypes.scores[slot] - own, haplotypes.votes[slot] - abs(own)
            if haplotypes.foreign[slot]:
                row["haplotype"] = FOREIGN
            elif 3 * abs(score) > votes:
                row["haplotype"] = 1 if score > 0 else 2


@kernel
def chain(
    phased: NDArray[np.bool_], previous: NDArray[np.int64], links: NDArray[np.int8]
) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    """Join sites, each linked to an earlier row or to -1, into phase sets named by their first row."""
    sets, haplotypes = np.full(len(phased), -1, np.int64), np.zeros(len(phased), np.int8)
    for site in range(len(phased)):
        before = previous[site]
        if phased[site] and before >= 0 and phased[before]:
            sets[site] = sets[before]
            haplotypes[site] = haplotypes[before] if links[site] > 0 else 3 - haplotypes[before]
        elif phased[site]:
            sets[site], haplotypes[site] = site, 1
    return sets, haplotypes
