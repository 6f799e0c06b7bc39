"""Alleles that a person's germline seldom holds: replacements, long indels, and changes on the same molecules.

Real artifacts often look like these, so without true ones a model would learn to doubt them all.
"""

import numpy as np
import pandas as pd

from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.simulation.variety import between

SPACING = 700
_LONGEST = 200


def _random_bases(count: int, rng: np.random.Generator) -> str:
    return "".join(rng.choice(list("ACGT"), count))


def _other(base: str, rng: np.random.Generator) -> str:
    return str(rng.choice([other for other in "ACGT" if other != base]))


def _allele(bases: str, rng: np.random.Generator) -> tuple[str, str]:
    """REF and ALT at the start of these reference bases."""
    kind, size = rng.random(), int(between(rng, 8, _LONGEST))
    if kind < 0.35:
        ref, added = bases[: int(between(rng, 2, 60))], _random_bases(int(between(rng, 1, 25)) - 1, rng)
        return ref, _other(ref[0], rng) + (added and added[:-1] + _other(ref[-1], rng))
    if kind < 0.65:
        ref = bases[: int(between(rng, 2, _LONGEST))]
        changed = {0, len(ref) - 1, *rng.integers(len(ref), size=rng.choice([0, 0, 1, 3])).tolist()}
        return ref, "".join(_other(base, rng) if place in changed else base for place, base in enumerate(ref))
    if kind < 0.8:
        return bases[:size], bases[0]
    if kind < 0.93:
        return bases[0], bases[0] + bases[1:size] + _random_bases(rng.choice([0, 0, 3, 9]), rng)
    return bases[0], bases[0] + _random_bases(min(size, 40), rng)


def further_deletions(reference: Reference, germline: pd.DataFrame) -> pd.DataFrame:
    """One more base lost where the person has a shorter homopolymer than the reference, as in an unstable tumor."""
    lost = germline["ref"].str.len() - germline["alt"].str.len()
    sites = germline[(lost > 0) & (germline["repeat"] >= np.maximum(lost + 4, 7))]
    sites = sites.sort_values("alt_count", kind="stable").drop_duplicates(["chrom", "pos"], keep="last").sort_index()
    places = sites[["chrom", "pos", "ref"]].itertuples(index=False)
    longer = pd.array([reference.fetch(chrom, pos, pos + len(ref) + 1).decode() for chrom, pos, ref in places], "str")
    return sites.assign(ref=longer)[np.array([len(set(ref[1:])) == 1 for ref in longer], bool)]


def draw_complex(reference: Reference, where: Intervals, germline: Intervals, rng: np.random.Generator) -> pd.DataFrame:
    """One in every SPACING bases, if it is clear of the germline."""
    rows = []
    for contig, spans in where.spans.items():
        for start, end in spans.tolist():
            for pos in range(start + int(rng.integers(SPACING)), end, SPACING):
                bases = reference.fetch(contig, pos, pos + _LONGEST + 1).decode()
                ref, alt = _allele(bases, rng)
                if "N" not in bases and not germline.contains(contig, np.arange(pos - 20, pos + len(ref) + 20)).any():
                    rows.append((contig, pos, ref, alt))
    return pd.DataFrame(rows, columns=["chrom", "pos", "ref", "alt"]).astype(
        {"chrom": "str", "ref": "str", "alt": "str"}
    )
