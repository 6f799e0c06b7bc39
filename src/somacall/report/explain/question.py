"""The position, and perhaps the allele, that a user asks about."""

import re
from dataclasses import dataclass

import pandas as pd

from somacall.errors import InputError
from somacall.formats.alleles import normalize
from somacall.formats.intervals import parse_region
from somacall.formats.reference import Reference
from somacall.report.records import Allele


@dataclass(frozen=True)
class Question:
    chrom: str
    pos: int
    base: str
    allele: Allele | None = None  # trimmed and left-aligned
    typed: Allele | None = None

    def __str__(self) -> str:
        return f"{self.chrom}:{self.pos + 1}"

    def around(self, reach: int) -> str:
        """A region that holds the position, the allele and `reach` bases on both sides."""
        first = min(self.pos, self.allele.pos) if self.allele else self.pos
        last = self.pos + (len(self.typed.ref) if self.typed else 1)
        return f"{self.chrom}:{max(first + 1 - reach, 1)}-{last + reach}"


def _bases(text: str, option: str) -> str:
    if not re.fullmatch(r"[ACGT]+|-", bases := text.strip().upper()):
        raise InputError(option, f"{text!r} is not an allele", "Write the bases as a VCF does, or - as a MAF does")
    return bases.strip("-")


def parse_question(position: str, ref: str | None, alt: str | None, reference: Reference) -> Question:
    place = parse_region(position, reference.lengths)
    if place.size != 1:
        raise InputError("--position", f"{position!r} is not one base of the reference", "Write it as chr7:140453136")
    chrom, spans = next(iter(place.spans.items()))
    pos = int(spans[0, 0])
    base = reference.fetch(chrom, pos, pos + 1).decode()
    if alt is None:
        if ref is not None:
            raise InputError("--ref", "it names no change by itself", "Give --alt too")
        return Question(chrom, pos, base)
    old, new = base if ref is None else _bases(ref, "--ref"), _bases(alt, "--alt")
    if (found := reference.fetch(chrom, pos, pos + len(old)).decode()) != old:
        cause = f"the reference has {found} at {chrom}:{pos + 1}, not {old}"
        raise InputError("--ref", cause, "Check the assembly, and write the forward strand's bases")
    if new == old:
        remedy = "Write the forward strand's base; for a deletion, give --ref too"
        raise InputError("--alt", f"{alt} is what the reference has there", remedy)
    if ref is None and len(new) > 1 and new[0] != base:
        remedy = f"For an insertion write {base}{new}; for a multi-base change give --ref too"
        raise InputError("--alt", f"{alt} could be meant in several ways", remedy)
    typed = Allele(chrom, pos + (not old), old, new)  # a MAF places an insertion at the base before it
    allele = Allele(*next(normalize(pd.DataFrame([typed]), reference).itertuples(index=False)))
    return Question(chrom, pos, base, allele, typed)
