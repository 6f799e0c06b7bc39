"""A change that is asked about by name, as KRAS G12C, and the alleles that give it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from somacall.annotation.genes import Genes
from somacall.annotation.proteins import THREE_LETTERS
from somacall.annotation.transcripts import Transcript, reverse_complement
from somacall.errors import InputError
from somacall.formats.hotspots import builtin_drivers
from somacall.formats.reference import Reference
from somacall.report.explain.question import Question
from somacall.report.found import Output
from somacall.report.records import Allele, allele_of

_ONE_LETTER = {name.upper(): letter for letter, name in THREE_LETTERS.items()}
_RESIDUE = "|".join(_ONE_LETTER)


def _plain(change: str) -> str:
    """One spelling for G12C, p.Gly12Cys and p.(gly12cys). A frameshift is known by its first residue alone."""
    text = re.sub(r"^P\.|[()]", "", " ".join(change.upper().split()))
    if re.match(rf"({_RESIDUE})\d", text):
        text = re.sub(rf"DELINS|DEL|INS|DUP|FS|EXT|{_RESIDUE}", lambda word: _ONE_LETTER.get(word[0], word[0]), text)
    return re.sub(r"^([A-Z]\d+)[A-Z]?FS.*", r"\1FS", re.sub(r"^([A-Z]\d+)X$", r"\1*", text))


@dataclass(frozen=True)
class NamedChange:
    gene: str
    typed: str

    def __str__(self) -> str:
        return f"{self.gene} {_plain(self.typed) if self.substitution else self.typed}"

    @classmethod
    def parse(cls, text: str) -> "NamedChange | None":
        """None for what looks like a position."""
        parts = re.fullmatch(r"([^\s:]+)[\s:]+(.*[A-Za-z].*)", text.strip())
        return cls(parts[1].upper(), parts[2]) if parts and not re.search(r":\s*[\d,]+\b", text) else None

    @property
    def substitution(self) -> tuple[str, int, str] | None:
        """The old residue, its number and the new one."""
        parts = re.fullmatch(r"([A-Z*])(\d+)([A-Z*=])", _plain(self.typed))
        return (parts[1], int(parts[2]), parts[3].replace("=", parts[1])) if parts else None

    def is_named(self, name: str) -> bool:
        """A driver's name may say more, as in EGFR E746_A750del (exon 19) or TERT promoter C228T."""
        gene, _, rest = name.partition(" ")
        spellings = (rest, *re.split(r" \(|^promoter ", rest))
        return gene.upper() == self.gene and _plain(self.typed) in map(_plain, spellings)


@dataclass
class Spellings:
    """The alleles that give a change, each with what says so. One with no REF is a position."""

    alleles: dict[Allele, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, allele: Allele, source: str) -> None:
        if source not in (sources := self.alleles.setdefault(allele, [])):
            sources.append(source)


def question_about(allele: Allele, reference: Reference) -> Question:
    base = reference.fetch(allele.chrom, allele.pos, allele.pos + 1).decode()
    named = allele if allele.ref else None
    return Question(allele.chrom, allele.pos, base, named, named)


def _in_run(change: NamedChange, output: Output) -> Iterator[tuple[Allele, str]]:
    variants, hotspots = output.table("variants.tsv"), output.table("hotspots.tsv")
    if len(variants):
        for row in variants[variants["gene"].str.upper() == change.gene].itertuples():
            if _plain(change.typed) in (_plain(row.protein_change), _plain(row.hgvs_c)):
                yield allele_of(row), f"the run, on {row.transcript}"
    for row in hotspots.itertuples():
        if change.is_named(row.name):
            yield allele_of(row), "the hotspots"


def _codon_changes(transcript: Transcript, places: list[int], new: str) -> Iterator[Allele | None]:
    """For each other codon of the new residue, its allele; None if that would span an intron."""
    old = "".join(transcript.bases(place, place + 1) for place in places)
    for codon in (codon for codon, residue in transcript.code.items() if residue == new and codon != old):
        changed = [at for at in range(3) if codon[at] != old[at]]
        first, last = changed[0], changed[-1]
        if places[last] - places[first] > last - first:
            yield None
            continue
        bases = old[first : last + 1], codon[first : last + 1]
        ref, alt = map(reverse_complement, bases) if transcript.reverse else bases
        yield Allele(transcript.chrom, transcript.flip(places[first], places[last] + 1)[0], ref, alt)


def _add_substitutions(change: NamedChange, genes: Genes | None, found: Spellings) -> str:
    """Gives the reason for finding none."""
    if not change.substitution:
        return "only an amino-acid substitution can be worked out from annotation"
    if not genes:
        return "there is no --annotation to work it out from"
    (old, number, new), reason = change.substitution, f"{genes.path.name} has no coding gene {change.gene}"
    for transcript in (one for one in genes.of_gene(change.gene) if one.is_coding):
        first = transcript.first_codon + 3 * (number - 1)
        if not transcript.coding_start <= first <= transcript.coding_end - 3:
            reason = f"{transcript.name} has no residue {number}"
            continue
        places = [transcript.place(first + at) for at in range(3)]
        residue = transcript.translate("".join(transcript.bases(place, place + 1) for place in places))
        if residue != old:
            reason = f"residue {number} of {transcript.name} is {residue.replace('X', 'N in the FASTA')}, not {old}"
            continue
        alleles = list(_codon_changes(transcript, places, new))
        reason = f"no allele turns residue {number} of {transcript.name} into {new}"
        for allele in filter(None, alleles):
            found.add(allele, f"the annotation, on {transcript.name}")
        if None in alleles:
            found.notes.append("An intron splits this codon. Changes on both sides of it are not looked at together.")
    return reason


def find_spellings(change: NamedChange, reference: Reference, output: Output | None, genes: Genes | None) -> Spellings:
    """From a run's variants and hotspots, the built-in drivers, and the annotation's codons."""
    found = Spellings()
    for allele, source in _in_run(change, output) if output else ():
        found.add(allele, source)
    for row in builtin_drivers(reference).itertuples():
        if change.is_named(row.name):
            found.add(Allele(row.chrom, row.pos, row.ref, row.alt), "the hotspots")
    reason = _add_substitutions(change, genes, found)
    if not found.alleles:
        cause = f"it is no known driver{', no call of this run' * bool(output)}, and {reason}"
        remedy = "Check the name and its transcript, or give its position. This says nothing of the sample"
        raise InputError(str(change), cause, remedy)
    if not any("annotation" in source for sources in found.alleles.values() for source in sources):
        found.notes.append(f"Only listed alleles were looked at, and others may give {change} too: {reason}.")
    return found
