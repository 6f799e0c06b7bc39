"""One identity for a variant in VCFs and MAFs, and the lists of known and true mutations."""

import logging
import re
import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.alleles import normalize, pack, packed_keys, split_multibase
from somacall.formats.contigs import plain_name
from somacall.formats.maf import MutationList
from somacall.formats.reference import Reference

_CONTIG_SHIFT = 32
_MIX = np.uint64(0x9E3779B97F4A7C15)


def identify(variants: pd.DataFrame, reference: Reference | None) -> pd.DataFrame:
    """The normalized variants with further columns, none of which depends on an anchor base or on `chr`.

    `place` numbers the first changed base across the genome, and `width` is a substitution's length, else 1.
    `variant` identifies the allele. `match` is what a truth list is asked for: a substitution's first base.
    """
    variants = normalize(variants, reference)
    text, bounds, pos = pack(variants["ref"], variants["alt"], variants["pos"])
    ref_length, alt_length = (bounds[:, 1::2] - bounds[:, ::2]).T
    indel = ref_length != alt_length
    anchored = indel & (np.minimum(ref_length, alt_length) > 0)
    anchored[anchored] = text[bounds[anchored, 0]] == text[bounds[anchored, 2]]
    bounds[:, ::2] += anchored[:, None]
    codes, contigs = variants["chrom"].factorize()
    numbers = np.array([zlib.crc32(plain_name(contig).encode()) >> 2 for contig in contigs], np.int64)
    place = (numbers[codes] << _CONTIG_SHIFT) + pos + anchored
    salt = place.astype(np.uint64) * _MIX
    variant = packed_keys(text, bounds) ^ salt
    bounds[~indel, 1::2] = np.minimum(bounds[~indel, 1::2], bounds[~indel, ::2] + 1)
    width = np.where(indel, 1, np.maximum(ref_length, 1))
    return variants.assign(
        place=place, width=width, indel=indel, variant=variant, match=packed_keys(text, bounds) ^ salt
    )


def _patient(sample: str) -> str:
    """A TCGA barcode is cut to other lengths in other files; its first three parts name the patient."""
    return sample[:12].casefold() if re.match(r"(?i)TCGA-\w\w-\w{4}\b", sample) else sample.casefold()


def without_own(known: MutationList, samples: Sequence[str]) -> pd.DataFrame:
    """The known mutations of other people. The cohort's own would let each call vouch for itself."""
    patients = set(map(_patient, samples))
    listed = known.table["sample"]
    return known.table[~listed.isin([name for name in listed.unique() if _patient(name) in patients])]


def known_places(known: pd.DataFrame, reference: Reference | None) -> NDArray[np.int64]:
    """Sorted, with a far place at each end."""
    places = np.sort(identify(split_multibase(known), reference)["place"].to_numpy())
    return np.r_[-(1 << 62), places, np.iinfo(np.int64).max]


def known_distance(variants: pd.DataFrame, places: NDArray[np.int64]) -> NDArray[np.float64]:
    """Bases from each identified variant to the nearest of `known_places`; infinite if its contig has none."""
    first = variants["place"].to_numpy()
    after = np.searchsorted(places, first)
    gaps = np.minimum(first - places[after - 1], places[after] - (first + variants["width"].to_numpy() - 1))
    return np.where(gaps < 1 << (_CONTIG_SHIFT - 1), np.maximum(gaps, 0), np.inf)


class Truth:
    """The true mutations of those tumors of a cohort that a list names."""

    def __init__(self, truth: MutationList, samples: Sequence[str], reference: Reference | None) -> None:
        table = identify(split_multibase(truth.table), reference)
        listed: dict[str, dict[str, NDArray[np.uint64]]] = {}
        for name, matches in table.groupby("sample")["match"]:
            listed.setdefault(_patient(name), {})[name.casefold()] = matches.to_numpy()
        self.matches: dict[int, NDArray[np.uint64]] = {}
        for number, sample in enumerate(samples):
            own, name = listed.get(_patient(sample), {}), sample.casefold()
            if found := [own[other] for other in own if other.startswith(name) or name.startswith(other)]:
                self.matches[number] = np.concatenate(found)
        if absent := [sample for number, sample in enumerate(samples) if number not in self.matches]:
            cause = f"it lists no mutation for {len(absent)} of {len(samples)} tumors, such as {absent[0]}"
            if not self.matches:
                raise InputError(truth.path, cause, "Make Tumor_Sample_Barcode equal the VCFs' sample names")
            logging.getLogger(__name__).warning("%s: %s. They are not evaluated.", truth.path, cause)

    def label(self, calls: np.ndarray) -> NDArray[np.int8]:
        """1 for a true call, 0 for a false one, -1 in a tumor that the list does not name."""
        labels = np.full(len(calls), -1, np.int8)
        for sample, rows in pd.Series(calls["sample"]).groupby(calls["sample"]).indices.items():
            if sample in self.matches:
                labels[rows] = np.isin(calls["match"][rows], self.matches[sample])
        return labels
