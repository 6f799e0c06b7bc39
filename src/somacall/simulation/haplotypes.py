"""Germline sites and haplotypes of real reads, found apart from the caller so that truth does not lean on it."""

import numpy as np
from numpy.typing import NDArray

from somacall.kernels import kernel
from somacall.simulation.cigars import unpack
from somacall.simulation.records import BamRecords, Bytes, Indexes
from somacall.simulation.repeats import CODE, Bases, N

_GAP = 4
MIN_QUALITY = 10


@kernel
def _walk(
    raw: Bytes, offsets: Indexes, heads: NDArray, origin: int, site_at: Indexes, counts: NDArray, seen: Indexes
) -> int:
    """Count A, C, G, T and gap openings by place, and fill `seen` with rows of (read, site, base)."""
    size = 0
    for head in heads:
        size = max(size, head["length"])
    seq, qual, place = np.empty(size, np.uint8), np.empty(size, np.uint8), np.empty(size, np.int32)
    found = 0
    for row in range(len(heads)):
        unpack(raw, offsets[row], heads[row], origin, seq, qual, place)
        before = -1
        for i in range(heads[row]["length"]):
            pos = place[i]
            if 0 <= pos < len(site_at):
                if before >= 0 and (before != i - 1 or place[before] != pos - 1):
                    counts[place[before], _GAP] += 1
                before = i
                if qual[i] >= MIN_QUALITY and seq[i] != N:
                    counts[pos, CODE[seq[i]]] += 1
                    if site_at[pos] >= 0 and found < len(seen):
                        seen[found, 0], seen[found, 1], seen[found, 2] = row, site_at[pos], CODE[seq[i]]
                        found += 1
    return found


def count_bases(records: BamRecords, rows: Indexes, origin: int, size: int) -> NDArray[np.int32]:
    """How many of the reads `rows` have a good A, C, G and T at each of `size` places from `origin`."""
    counts, nothing = np.zeros((size, 5), np.int32), np.empty((0, 3), np.int64)
    _walk(records.raw, records.offsets[rows], records.heads[rows], origin, np.full(size, -1), counts, nothing)
    return counts[:, :_GAP]


def _phase(fragment: Indexes, site: Indexes, allele: Indexes, fragments: int) -> NDArray[np.float64]:
    """Each fragment's votes for one haplotype less those for the other. Alleles are +1 and -1."""
    order = np.argsort(site, kind="stable")
    votes, phase = np.zeros(fragments), np.zeros(site.max(initial=0) + 1)
    for rows in np.split(order, np.flatnonzero(np.diff(site[order])) + 1) if len(order) else ():
        phase[site[rows[0]]] = np.sign(np.sign(votes[fragment[rows]]) @ allele[rows]) or 1
        votes[fragment[rows]] += phase[site[rows[0]]] * allele[rows]
    for _ in range(2):
        # A site that its reads' other sites contradict is an error, not a variant.
        others = np.sign(votes[fragment] - phase[site] * allele)
        agreement, linked = np.bincount(site, others * allele), np.bincount(site, abs(others))
        phase = np.where(linked < 6, phase, np.sign(agreement) * (abs(agreement) >= 0.5 * linked))
        votes[:] = np.bincount(fragment, phase[site] * allele, fragments)
    return votes


def germline_and_haplotypes(
    records: BamRecords, rows: Indexes, fragment: Indexes, ref: Bases, origin: int, known: Indexes | None
) -> tuple[Indexes, NDArray[np.float64]]:
    """Positions where a quarter of the reads differ, and each fragment's haplotype as a sign, or 0.

    Reads `rows` are used, at the `known` heterozygous positions or else at all that look so.
    """
    reads = (records.raw, records.offsets[rows], records.heads[rows], origin)
    site_at, counts = np.full(len(ref), -1), np.zeros((len(ref), 5), np.int32)
    _walk(*reads, site_at, counts, np.empty((0, 3), np.int64))
    depth, same = counts[:, :_GAP].sum(axis=1), counts[np.arange(len(ref)), CODE[ref]]
    differing = np.maximum(depth - same, counts[:, _GAP])
    variable = np.flatnonzero((differing >= 3) & (differing >= depth / 4) & (ref != N))
    sites = variable if known is None else np.unique(known[(known >= origin) & (known < origin + len(ref))] - origin)
    others = counts[sites, :_GAP] * (CODE[ref[sites]][:, None] != np.arange(4))
    split = np.minimum(others.max(axis=1), same[sites]) >= np.maximum(2, depth[sites] / 6)
    sites, alt = sites[split], others.argmax(axis=1)[split]
    site_at[sites] = np.arange(len(sites))
    seen = np.empty((depth[sites].sum(), 3), np.int64)
    row, site, base = seen[: _walk(*reads, site_at, counts, seen)].T
    allele = (base == alt[site]).astype(np.int64) - (base == CODE[ref[sites]][site])
    # Overlapping mates vote once.
    once = np.unique(fragment[rows[row]] * len(sites) + site, return_index=True)[1]
    return variable + origin, _phase(fragment[rows[row]][once], site[once], allele[once], fragment.max(initial=0) + 1)
