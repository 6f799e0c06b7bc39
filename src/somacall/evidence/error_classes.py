"""The classes within which errors are counted. The evidence stores their numbers, so they never change."""

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.layout import RANK
from somacall.formats.records import LAST, REVERSE
from somacall.kernels import inline

# A base's class is ((strand * 2 + read) * 2 + near an end) * QUALITIES + quality.
QUALITY_NAMES = ("under 13", "13-19", "20-27", "28-35", "36 and over", "read by both mates")
QUALITIES, GOOD, BOTH_MATES = len(QUALITY_NAMES), 2, 5
PER_STRAND = 4 * QUALITIES
BASE_CLASSES = 2 * PER_STRAND
NEAR_END = 10
QUALITY_BIN = np.searchsorted([13, 20, 28, 36], np.arange(256), "right").astype(np.uint8)

MOTIFS = 4**5  # a base with two on each side, each as its place in ACGT

# A repeat's class is family * LENGTHS + the bin of its copies, and a slip's is repeat * CHANGES + change.
FAMILY_NAMES = ("no repeat", "A or T", "C or G", "two bases", "three to six bases")
LONGEST_UNIT = 6
COPIES = np.array([*range(1, 15), 16, 18, 21, 25, 30, 40])  # the fewest of each bin
LENGTHS, REPEATS = len(COPIES), len(FAMILY_NAMES) * len(COPIES)
STEPS = np.array([-3, -2, -1, 1, 2, 3])  # units gained; the outer two stand for more as well
CHANGES = len(STEPS)
_LENGTH = np.maximum(np.searchsorted(COPIES, np.arange(COPIES[-1] + 1), "right") - 1, 0)

# Sites are also counted by the molecules that show one change. Their strata are the slips, then these.
SUBSTITUTION_NAMES = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G", "C>T at CpG")
AT_CPG = 6
SLIPS = REPEATS * CHANGES
STRATA = SLIPS + len(SUBSTITUTION_NAMES)
MOST = 65_535
DEPTHS = 2 ** (np.arange(33) / 2)
COUNTS = np.concatenate([np.arange(8), 8 * 2 ** (np.arange(40) / 3)])
DEPTH_BIN = np.searchsorted(np.sqrt(DEPTHS[1:] * DEPTHS[:-1]), np.arange(MOST + 1)).astype(np.uint8)
COUNT_BIN = np.searchsorted((COUNTS[1:] + COUNTS[:-1]) / 2, np.arange(MOST + 1)).astype(np.uint8)


@inline
def base_class(reads: NDArray[np.void], read: np.void, pos: int, quality: int) -> int:
    level = QUALITY_BIN[quality] + 0
    if read["mate"] >= 0 and reads[read["mate"]]["lo"] <= pos < reads[read["mate"]]["hi"]:
        level = BOTH_MATES
    near_end = pos - read["lo"] < NEAR_END or read["hi"] - pos <= NEAR_END
    return (4 * (read["flag"] & REVERSE != 0) + 2 * (read["flag"] & LAST != 0) + near_end) * QUALITIES + level


@inline
def side_of(number: int) -> int:
    """A base class's strand and read, from 0 to 3."""
    return number // (2 * QUALITIES)


@inline
def motif_at(reference: NDArray[np.uint8], pos: int) -> int:
    motif = 0
    for at in range(pos - 2, pos + 3):
        motif = motif << 2 | RANK[reference[at]] & 3
    return motif


def _substitution(motif: int, alt: int) -> int:
    ref, after = motif >> 4 & 3, motif >> 2 & 3
    if ref == 0 or ref == 2:
        ref, alt, after = 3 - ref, 3 - alt, 3 - (motif >> 6 & 3)
    if ref == 1 and alt == 3 and after == 2:
        return AT_CPG
    return (0 if ref == 1 else 3) + alt - (alt > ref)


# By motif and new base, the place in SUBSTITUTION_NAMES.
SUBSTITUTIONS = np.array([[_substitution(motif, alt) for alt in range(4)] for motif in range(MOTIFS)])


@inline
def repeat_class(unit: int, tract: int, strong: bool) -> int:
    """Of `tract` reference bases that repeat a unit. `strong` says that a unit of one base is C or G."""
    if tract < (1 if unit == 1 else max(unit + 4, 2 * unit)) or unit > LONGEST_UNIT:
        return 0
    family = 1 + strong if unit == 1 else 3 if unit == 2 else 4
    return family * LENGTHS + _LENGTH[min(tract // unit, COPIES[-1])]


@inline
def slip_class(unit: int, tract: int, strong: bool, gained: int) -> int:
    """Of an indel that gains so many bases. Outside repeats, each base is a step."""
    repeat = repeat_class(unit, tract, strong)
    steps = min(max(gained // unit if repeat else gained, -3), 3)
    return repeat * CHANGES + steps + (3 if steps < 0 else 2)


@inline
def looks_real(count: int, good: int, sides: int, depth: int) -> bool:
    """Whether a substitution is kept out of the error rates. `sides` has a bit for each strand and read that show it.

    Damage shows in one pair orientation and a basecaller's error on one strand, so these stay in for longer.
    """
    one_sided = not (sides & 0b0011 and sides & 0b1100 and sides != 0b1001 and sides != 0b0110)
    return count >= 3 and (count >= 0.25 * depth or (good >= max(3, 0.03 * depth) and (good > 30 or not one_sided)))
