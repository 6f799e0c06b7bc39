"""Mutation spectra: weights by (5' base, pyrimidine, 3' base, new base), with A, C, G, T as 0 to 3."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.tables import number_column, read_table

# Sketches, not COSMIC's signatures: shares of (5' bases, change, 3' bases). The rest of each is flat.
_ANY = "ACGT"
BUILT_IN = {
    "flat": {},
    "ageing": {(_ANY, "C>T", "G"): 0.35, (_ANY, "C>T", _ANY): 0.2, (_ANY, "T>C", _ANY): 0.15},
    "uv": {("CT", "C>T", _ANY): 0.95},
    "tobacco": {(_ANY, "C>A", _ANY): 0.6},
    "apobec": {("T", "C>T", "AT"): 0.45, ("T", "C>G", "AT"): 0.35},
    "germline": {(_ANY, "C>T", "G"): 0.1, (_ANY, "C>T", _ANY): 0.15, (_ANY, "T>C", _ANY): 0.26},
}
_FLAT = {(_ANY, change, _ANY): 1 / 6 for change in ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")}

Shares = dict[tuple[str, str, str], float]


def _weights(shares: Shares) -> NDArray[np.float64]:
    weights = np.zeros((4, 4, 4, 4))
    for (before, change, after), share in shares.items():
        codes = ([_ANY.index(base) for base in bases] for bases in (before, change[0], after, change[2]))
        weights[np.ix_(*codes)] += share / len(before) / len(after)
    return weights


def _read_spectrum(path: Path, sample: str | None, rng: np.random.Generator) -> Shares:
    """Rows are `C>A` and `ACA` in two columns, as PCAWG has them, or COSMIC's `A[C>A]A` in one."""
    table = read_table(
        path, {"change": ("mutation type", "type", "channel")}, {"context": ("trinucleotide", "subtype")}, True
    )
    samples = [name for name in table if name not in ("change", "context")]
    if not samples or (sample and sample not in samples):
        raise InputError(path, f"there is no column {sample or 'of weights'}", "Name a column of the table")
    weights = number_column(path, table, sample or samples[rng.integers(len(samples))])
    labels = table["change"].str.upper()
    if "context" in table:
        labels = (table["context"].str[:1] + "[" + labels + "]" + table["context"].str[2:]).str.upper()
    channels = [re.fullmatch(r"([ACGT])\[(C>[AGT]|T>[ACG])\]([ACGT])", label) for label in labels]
    shares = {(c[1], c[2], c[3]): float(w) for c, w in zip(channels, weights, strict=True) if c and w >= 0}
    if len(shares) != 96 or len(table) != 96 or not weights.any():
        raise InputError(path, "not a spectrum", "Give 96 rows such as A[C>A]A, with weights of 0 or more")
    return shares


def load_spectrum(source: str, sample: str | None, rng: np.random.Generator) -> NDArray[np.float64]:
    if source in BUILT_IN:
        return _weights(BUILT_IN[source]) + (1 - sum(BUILT_IN[source].values())) * _weights(_FLAT)
    if not Path(source).is_file():
        raise InputError(source, "no such spectrum", f"Give a table, or one of {', '.join(BUILT_IN)}")
    return _weights(_read_spectrum(Path(source), sample, rng))
