"""Sex, and where it leaves one germline copy."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from somacall.formats.contigs import plain_name
from somacall.verdict.sites import CONTIG_SPAN, Ints, Mask, SnpSites

# The end of the first pseudo-autosomal region of X and the start of the second, by the length of X.
_PSEUDO_AUTOSOMAL = {
    155270560: (2699520, 154931043),  # GRCh37
    156040895: (2781479, 155701382),  # GRCh38
    154259566: (2394410, 153925834),  # T2T-CHM13v2
}
_EITHER_BUILD = (2781479, 154931043)


@dataclass(frozen=True)
class Karyotype:
    contigs: pd.Index
    x_proper: tuple[int, int]  # the part of X that Y lacks
    sex: str | None = None

    @classmethod
    def of(cls, contigs: pd.Index, lengths: dict[str, int] | None) -> "Karyotype":
        """Without lengths the genome is taken to be human; an X of unknown length has no shared ends."""
        if lengths is None:
            return cls(contigs, _EITHER_BUILD)
        length = next((size for name, size in lengths.items() if plain_name(name) == "X"), 0)
        return cls(contigs, _PSEUDO_AUTOSOMAL.get(length, (0, CONTIG_SPAN)))

    def with_contigs(self, more: pd.Index) -> "Karyotype":
        """Those that it has keep their numbers."""
        return replace(self, contigs=self.contigs.union(more, sort=False))

    def on(self, name: str, place: Ints) -> Mask:
        numbers = [number for number, contig in enumerate(self.contigs) if plain_name(contig) == name]
        return np.isin(place // CONTIG_SPAN, numbers)

    def on_x_proper(self, place: Ints) -> Mask:
        pos = place % CONTIG_SPAN
        return self.on("X", place) & (pos >= self.x_proper[0]) & (pos < self.x_proper[1])

    def autosomal(self, place: Ints) -> Mask:
        return ~(self.on_x_proper(place) | self.on("Y", place) | self.on("MT", place))

    def germline_copies(self, place: Ints) -> Ints:
        """2, 1, or 0 where there is no number: mitochondria, and Y without a sign that it is there."""
        copies = np.full(len(place), 2, np.int8)
        copies[self.on_x_proper(place)] = 1 if self.sex == "XY" else 2
        copies[self.on("Y", place)] = self.sex == "XY"
        copies[self.on("MT", place)] = 0
        return copies


def infer_sex(sites: SnpSites, karyotype: Karyotype, y_depth: float) -> str | None:
    """From heterozygosity on X. Tumors often lose Y, so its relative depth only settles doubt."""
    on_x = sites[karyotype.on_x_proper(sites.place)]
    # A low limit for a tumor, whose normal cells still show the second X after it is lost.
    sample, least = (on_x.normal, 0.2) if sites.paired else (on_x.tumor, 0.07)
    both = sample.shows_both(least)
    carried = both | ((sample.fraction > 0.5) & (sample.depth >= 10))
    if carried.sum() < 30:
        return "XY" if y_depth > 0.25 else None
    share = both.sum() / carried.sum()
    return "XY" if share < 0.15 or (share < 0.35 and y_depth > 0.25) else "XX"
