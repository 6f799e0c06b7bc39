"""The kinds of variant that have models of their own, and the lengths at which a repeat matters."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

KINDS = ("snv", "indel")  # replacements of unequal length count as indels

# Copies of an indel's unit in the reference
SLIPPAGE_FROM = 3  # it is "in a repeat": slippage is a likely cause of a false one
STUTTER_FROM = 5  # stutter is common, and real ones have a mutation rate of their own
UNSTABLE_FROM = 9  # stutter differs much between libraries, and an unstable tumor mutates the repeat


def length_change(variants: pd.DataFrame) -> NDArray[np.int64]:
    """The bases that each allele adds; negative for a deletion. The feature `length` is the same number."""
    return (variants["alt"].str.len() - variants["ref"].str.len()).to_numpy(np.int64)


def kinds_by(length: ArrayLike) -> dict[str, NDArray[np.bool_]]:
    """By the change in length: which go to the SNV model, as multi-base substitutions do, and which to the other."""
    indel = np.asarray(length) != 0
    return {"snv": ~indel, "indel": indel}


def kinds_of(variants: pd.DataFrame) -> dict[str, NDArray[np.bool_]]:
    return kinds_by(length_change(variants))


def slips(length: ArrayLike, copies: ArrayLike, from_copies: int = SLIPPAGE_FROM) -> NDArray[np.bool_]:
    """Which are indels in a repeat."""
    return kinds_by(length)["indel"] & (np.asarray(copies) >= from_copies)


def stutter_classes(length: ArrayLike, copies: ArrayLike) -> NDArray[np.int16]:
    """0 for a substitution, 1 for an indel, and 2 for an indel in a repeat that stutters."""
    return kinds_by(length)["indel"].astype(np.int16) + slips(length, copies, STUTTER_FROM)
