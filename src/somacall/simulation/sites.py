"""Sites: the places where a read may differ from the reference for a reason other than chance."""

import zlib

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from somacall.formats.records import mix
from somacall.kernels import inline, kernel
from somacall.simulation.profile import (
    DELETED,
    REPEAT_DIPS,
    SITE_RATES,
    SUBSTITUTED,
    TWO_SIDED,
    ErrorProfile,
    Table,
)
from somacall.simulation.records import Indexes
from somacall.simulation.repeats import BASES, CODE, Bases, N, find_repeats, repeat_classes
from somacall.simulation.settings import Artifacts

VARIANT, STUTTER, SYSTEMATIC, DAMAGE = range(4)
NO_DIP = -1

SITE = np.dtype(
    [
        ("pos", "i4"),
        ("removed", "i4"),  # reference bases that go; for stutter, the repeat's length
        ("added", "i4"),  # bases that come; for stutter, the unit's length
        ("text", "i4"),  # where those bases are in the text; for stutter, the row of the size table
        ("cause", "i1"),
        ("dip", "i1"),
        ("sources", "i2"),  # a variant's: one bit for each source of fragments that may carry it
        ("share", "f4"),  # a variant's: of those sources' fragments; an error's: how far its qualities lean
        ("rate", "f4", (2,)),  # by strand; for damage, by pair orientation
        ("gain", "f4", (2,)),  # stutter's rate of insertions; `rate` is that of deletions
    ],
    align=True,
)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def bits(key: int, counter: int) -> int:
    """63 random bits by SplitMix64, which keeps no state: the same key and counter give them again."""
    return np.int64(mix(np.uint64(key) + np.uint64(counter) * _GOLDEN) >> np.uint64(1))  # type: ignore[return-value, arg-type]


@inline
def chance(key: int, counter: int) -> float:
    return bits(key, counter) * 2.0**-63


@kernel
def chances(keys: Indexes, counter: int) -> Table:
    out = np.empty(len(keys))
    for i in range(len(keys)):
        out[i] = chance(bits(keys[i], 1), counter)
    return out


def normals(keys: Indexes, counter: int) -> Table:
    """Standard normal values that depend on the keys alone (Box-Muller)."""
    return np.sqrt(-2 * np.log(chances(keys, 2 * counter))) * np.cos(2 * np.pi * chances(keys, 2 * counter + 1))


@kernel
def surroundings(ref: Bases) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Each place's trinucleotide, and by (place, kind, allele) how far the allele extends what is beside it.

    That is 8 * left + right, each at most 7: the run of the new base, or the period of the gap's size.
    A substitution's allele is its base; a gap's is its size less one.
    """
    context, runs = np.zeros(len(ref), np.uint8), np.zeros((len(ref), 3, 4), np.uint8)
    for pos in range(1, len(ref) - 1):
        context[pos] = 16 * CODE[ref[pos - 1]] + 4 * CODE[ref[pos]] + CODE[ref[pos + 1]]
    for allele in range(4):
        same = period = 0
        for pos in range(len(ref) - 6, -1, -1):
            same = min(same + 1, 7) * (ref[pos + 1] == BASES[allele])
            period = min(period + 1, 7) * (ref[pos] == ref[pos + allele + 1])
            runs[pos, 0, allele], runs[pos, 1, allele], runs[pos, 2, allele] = same, period, period
        same = period = 0
        for pos in range(1, len(ref) - 6):
            same = min(same + 1, 7) * (ref[pos - 1] == BASES[allele])
            period = min(period + 1, 7) * (ref[pos - 1] == ref[pos + allele])
            runs[pos, 0, allele] += 8 * same
            runs[pos, 1, allele] += 8 * period
            runs[pos, 2, allele] += 8 * period
    return context, runs


@kernel
def _prone_alleles(ref: Bases, key: int, contexts: Table, by_runs: Table) -> tuple[Indexes, Table]:
    """Codes of (place, kind, worse strand, allele), at most one for each place and kind.

    Where a context calls for more than one, the second array holds the factor that makes up for it.
    """
    context, runs = surroundings(ref)
    found, excess, below, count = np.empty(3 * len(ref), np.int64), np.empty(3 * len(ref)), np.empty(8), 0
    for pos in range(8, len(ref) - 8):
        for kind in range(3 * (ref[pos] != N)):
            total = 0.0
            for choice in range(8):
                strand, allele = choice >> 2, choice & 3
                factor = by_runs[kind, strand, runs[pos, kind, allele]]
                total += contexts[kind, strand, context[pos], allele] * factor
                below[choice] = total
            draw, choice = chance(bits(key + pos, 0), kind) * max(total, 1), 0
            if draw < total:
                while below[choice] <= draw:
                    choice += 1
                found[count], excess[count] = (pos * 3 + kind) * 8 + choice, max(total, 1)
                count += 1
    return found[:count], excess[:count]


def new_sites(count: int, **columns: object) -> NDArray:
    sites = np.zeros(count, SITE)
    sites["dip"] = NO_DIP
    for name, values in columns.items():
        sites[name] = values
    return sites


def repeat_dips(repeats: Indexes) -> Indexes:
    return np.where(repeats[:, 1] == 1, np.digitize(repeats[:, 2], [5, 7, 11]), REPEAT_DIPS - 1)


def systematic_dips(kind: ArrayLike, rates: Table) -> Indexes:
    """`rates` are by strand, on the last axis. What errs on both is mostly misaligned, at good qualities."""
    return REPEAT_DIPS + 2 * np.asarray(kind) + (rates.min(axis=-1) >= TWO_SIDED)


def _stutter_sites(ref: Bases, key: int, profile: ErrorProfile) -> NDArray:
    repeats = find_repeats(ref)
    family, size = repeat_classes(ref, repeats)
    start, unit, length = repeats.T
    shared, by_strand = profile.stutter_spread[:, size]
    rates = []
    for gap in range(2):
        both = shared * (normals(key + start, 10) + 2 * normals(key + start, 11 + gap)) / np.sqrt(5)
        own = by_strand * np.stack([normals(key + start, 13 + 2 * gap + strand) for strand in range(2)])
        effect = np.exp(both + own - (shared**2 + by_strand**2) / 2)
        rates.append((profile.stutter[gap, family, size] * effect).T)
    return new_sites(
        len(start), pos=start, removed=length, added=unit, cause=STUTTER, dip=repeat_dips(repeats), share=1,
        text=(unit > 1) * profile.stutter.shape[2] + size, rate=rates[0].clip(max=0.6), gain=rates[1].clip(max=0.4),
    )  # fmt: skip


def _systematic_sites(ref: Bases, key: int, profile: ErrorProfile) -> NDArray:
    weights = profile.site_weights.reshape(3, -1)
    contexts = profile.site_contexts * weights.sum(axis=1)[:, None, None, None]
    codes, excess = _prone_alleles(ref, key, contexts, profile.site_runs)
    pos, kind, strand, allele = np.unravel_index(codes, (len(ref), 3, 2, 4))
    keys = (key + pos) * 3 + kind
    bounds = weights.cumsum(axis=1)[kind]
    cell = (bounds < chances(keys, 1)[:, None] * bounds[:, -1:]).sum(axis=1)
    rate = SITE_RATES[np.column_stack(np.divmod(cell, len(SITE_RATES)))]
    rate = (rate * (excess * np.exp(0.2 * normals(keys, 1) - 0.02))[:, None]).clip(max=0.85)
    # Most insertions repeat the bases that follow them; the others borrow bases from a little way off.
    inserted = 4 + np.where(chances(keys, 4) < profile.doubled_bases, pos, pos - 7)
    gap = kind != SUBSTITUTED
    return new_sites(
        len(pos), pos=pos, cause=SYSTEMATIC, dip=systematic_dips(kind, rate), share=np.exp(0.7 * normals(keys, 3)),
        removed=np.where(gap, (kind == DELETED) * (allele + 1), 1), text=np.where(gap, inserted, allele),
        added=np.where(gap, (kind != DELETED) * (allele + 1), 1),
        rate=np.where(strand[:, None], rate[:, ::-1], rate),
    )  # fmt: skip


def _substitutions(pos: Indexes, base: int, cause: int, side: int, rate: object) -> NDArray:
    sites = new_sites(len(pos), pos=pos, removed=1, added=1, text=base, cause=cause)
    sites["rate"][:, side] = rate
    return sites


def _artifact_sites(ref: Bases, key: int, artifacts: Artifacts) -> list[NDArray]:
    found = []
    for side in range(2):
        # The codes of the strand that was sequenced first, so that one rule serves both.
        codes = np.where(ref == N, -1, 3 - CODE[ref] if side else CODE[ref])
        step, thymine = (-1, 0) if side else (1, 3)
        for level, base in ((artifacts.oxidation, 2), (artifacts.formalin, 1)):
            if level:
                pos = np.flatnonzero(codes == base)
                before_g = np.roll(codes, -step)[pos] == 2  # both lesions favour a G on their 3' side
                rate = level * np.where(before_g, 2, 0.75) * np.exp(0.6 * normals(key + pos, 20 + base) - 0.18)
                found.append(_substitutions(pos, thymine, DAMAGE, side, rate))
        if artifacts.motif_error:
            motif = CODE[np.frombuffer(artifacts.motif.upper().encode(), np.uint8)]
            middle = len(motif) // 2
            matches = [np.roll(codes, step * (middle - i)) == code for i, code in enumerate(motif)]
            pos, wrong = np.flatnonzero(np.all(matches, axis=0)), motif[middle] ^ 2
            rate = artifacts.motif_error * np.exp(0.4 * normals(key + pos, 23) - 0.08)
            found.append(_substitutions(pos, 3 - wrong if side else wrong, SYSTEMATIC, side, rate))
    return found


def variant_sites(variants: pd.DataFrame, origin: int, text_start: int) -> tuple[NDArray, Bases]:
    ref, alt = variants["ref"].str, variants["alt"].str
    anchored = (ref[0] == alt[0]).to_numpy(bool)
    lengths = alt.len().to_numpy(np.int64)
    sites = new_sites(
        len(variants), pos=variants["pos"] - origin + anchored, removed=ref.len() - anchored,
        added=lengths - anchored, text=text_start + lengths.cumsum() - lengths + anchored, cause=VARIANT,
        sources=variants["sources"], share=variants["share"],
    )  # fmt: skip
    return sites, np.frombuffer(bytearray("".join(variants["alt"]).encode()), np.uint8)


def window_sites(
    ref: Bases, contig: str, origin: int, variants: pd.DataFrame, profile: ErrorProfile, artifacts: Artifacts
) -> tuple[NDArray, Bases]:
    """The sorted sites of a stretch of reference that starts at `origin`, and the text they point into.

    Errors depend on the contig, the position and the profile alone, so all windows and samples agree on them.
    """
    key = (zlib.crc32(f"{profile.site_seed} {contig}".encode()) << 28) + origin
    carried, alleles = variant_sites(variants, origin, 4 + len(ref))
    errors = [_stutter_sites(ref, key, profile), _systematic_sites(ref, key, profile)]
    sites = np.concatenate([carried, *errors, *_artifact_sites(ref, key, artifacts)], dtype=SITE)
    return sites[np.argsort(sites["pos"], kind="stable")], np.concatenate([BASES, ref, alleles])
