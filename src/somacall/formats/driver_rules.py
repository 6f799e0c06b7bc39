"""Drivers that are a class of alleles, such as in-frame deletions of EGFR exon 19."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from somacall.formats.hotspots import on_human_chromosomes
from somacall.formats.reference import Reference
from somacall.formats.tables import number_column, read_table

RULES = Path(__file__).with_name("driver_rules.tsv")
_COPIED_BASES = 15  # an insertion that holds this much of an exon duplicates it
_LOST_PYRIMIDINES = 6  # more than a slip of the tract's repeats, whose longest unit is four bases

Span = tuple[int, int]


class BareAllele(NamedTuple):
    """An allele without its anchor base. A plain indel in a repeat can stand at any of `starts`."""

    starts: range
    ref: str
    alt: str

    @property
    def gain(self) -> int:
        return len(self.alt) - len(self.ref)

    @property
    def spans(self) -> list[Span]:
        return [(start, start + len(self.ref)) for start in self.starts]


class Exon(NamedTuple):
    start: int
    end: int
    chrom: str
    reference: Reference

    def bases(self, start: int, end: int) -> str:
        return self.reference.fetch(self.chrom, start, end).decode()


def _inside(change: BareAllele, exon: Exon) -> bool:
    """Whether it can be placed in the exon. A copy of the intron's end, which only reaches the border, cannot."""
    within = [exon.start <= start and end <= exon.end for start, end in change.spans]
    return any(within) if change.ref else all(within) or any(exon.start < start < exon.end for start in change.starts)


def _inframe_deletion(change: BareAllele, exon: Exon) -> bool:
    return change.gain < 0 and change.gain % 3 == 0 and _inside(change, exon)


def _inframe_insertion(change: BareAllele, exon: Exon) -> bool:
    return change.gain > 0 and change.gain % 3 == 0 and _inside(change, exon)


def _duplication(change: BareAllele, exon: Exon) -> bool:
    """An imperfect copy cannot slide from the intron into the exon, so it is told by its bases."""
    if change.gain < _COPIED_BASES or change.gain % 3:
        return _inframe_insertion(change, exon)
    bases = exon.bases(exon.start, exon.end)
    words = (bases[i : i + _COPIED_BASES] for i in range(len(bases) - _COPIED_BASES + 1))
    return _inside(change, exon) or any(change.alt.count(word) > change.ref.count(word) for word in words)


def _frameshift(change: BareAllele, exon: Exon) -> bool:
    return change.gain % 3 != 0 and _inside(change, exon)


def _plus_one_frameshift(change: BareAllele, exon: Exon) -> bool:
    """The frame of CALR's 52-base deletion and 5-base insertion; the other one makes no oncogenic tail."""
    return change.gain % 3 == 2 and _inside(change, exon)


def _acceptor_deletion(change: BareAllele, exon: Exon) -> bool:
    """Of any length, since the frame is set by the new acceptor. For genes on the plus strand."""
    return change.gain < 0 and all(start < exon.start < end <= exon.end for start, end in change.spans)


def _destroys(change: BareAllele, exon: Exon, site_start: int, site_end: int) -> bool:
    """Whether no placement leaves the site whole, nor does a replacement that spans it put it back."""
    in_context = exon.bases(site_start - 2, site_end + 2)
    restored = in_context in change.ref and in_context in change.alt
    return not restored and all(start < site_end and site_start < end for start, end in change.spans)


def _pyrimidines(bases: str) -> int:
    return bases.count("C") + bases.count("T")


def _exon_skipping(change: BareAllele, exon: Exon) -> bool:
    """The sites are those of MET exon 14: ...TTAACAAGCTCTTTCTTTCTCTCTGTTTTAAG|ATC...AAG|GTATATT..."""
    acceptor, donor = (exon.start - 2, exon.start), (exon.end - 1, exon.end + 3)
    branch, tract = (exon.start - 30, exon.start - 28), (exon.start - 24, exon.start - 2)
    if _destroys(change, exon, *acceptor) or _destroys(change, exon, *donor):
        return True
    if change.gain <= -2 and _destroys(change, exon, *branch):
        return True
    lost = min(_pyrimidines(exon.bases(max(start, tract[0]), min(end, tract[1]))) for start, end in change.spans)
    return lost - _pyrimidines(change.alt) >= _LOST_PYRIMIDINES


class Event(NamedTuple):
    matches: Callable[[BareAllele, Exon], bool]
    flank: int  # how far from the exon a left-aligned allele may reach


_EVENTS = {
    "inframe_deletion": Event(_inframe_deletion, 60),
    "inframe_insertion": Event(_inframe_insertion, 60),
    "acceptor_deletion": Event(_acceptor_deletion, 60),
    "frameshift": Event(_frameshift, 60),
    "plus_one_frameshift": Event(_plus_one_frameshift, 60),
    "duplication": Event(_duplication, 500),
    "exon_skipping": Event(_exon_skipping, 600),
}


def builtin_rules(reference: Reference) -> pd.DataFrame:
    """chrom, start, end, event and name, on those chromosomes of GRCh37 or GRCh38 that the FASTA holds.

    A row is an exon with its event's flanks: every allele that it matches lies wholly inside it.
    """
    assembly = reference.assembly or "GRCh38"
    columns = {"chrom": (), "event": (), "name": (), "pos": (f"{assembly}_first",), "last": (f"{assembly}_last",)}
    rows = read_table(RULES, columns)
    first, last = (number_column(RULES, rows, name, whole=True) for name in ("pos", "last"))
    flank = rows["event"].map({name: event.flank for name, event in _EVENTS.items()})
    rules = on_human_chromosomes(rows.assign(pos=first, start=first - 1 - flank, end=last + flank), reference)
    return rules[["chrom", "start", "end", "event", "name"]].reset_index(drop=True)


def match_rules(rules: pd.DataFrame, variants: pd.DataFrame, reference: Reference) -> pd.Series:
    """The name of the first rule that each whole, normalized allele meets, or NaN."""
    names: dict[int, str] = {}
    alleles, pos = variants[["chrom", "pos", "ref", "alt"]], variants["pos"].to_numpy()
    for chrom, start, end, event, name in rules[["chrom", "start", "end", "event", "name"]].itertuples(index=False):
        matches, flank = _EVENTS[event]
        exon = Exon(start + flank, end - flank, chrom, reference)
        rows = np.flatnonzero((pos >= start) & (pos < end))
        near = alleles.iloc[rows]
        for row, (contig, at, ref, alt) in zip(rows.tolist(), near.itertuples(index=False), strict=True):
            spelled_out = contig == chrom and ref != alt and ref.isalpha() and alt.isalpha()
            if spelled_out and at + len(ref) <= end and matches(_change(at, ref, alt, exon), exon):
                names.setdefault(row, name)
    found = pd.Series(names, dtype="str").reindex(pd.RangeIndex(len(variants)))
    return found.set_axis(variants.index)


def _change(pos: int, ref: str, alt: str, exon: Exon) -> BareAllele:
    if ref[0] == alt[0]:
        pos, ref, alt = pos + 1, ref[1:], alt[1:]
    slide = 0
    if not (ref and alt):
        # Each step right needs the base after the indel to equal the first one in it.
        after = exon.bases(pos + len(ref), max(exon.end, pos + len(ref)) + len(ref + alt) + 100)
        moving = ref + alt + after
        while slide < len(after) and after[slide] == moving[slide] != "N":
            slide += 1
    return BareAllele(range(pos, pos + slide + 1), ref, alt)
