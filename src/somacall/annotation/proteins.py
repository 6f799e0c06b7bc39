"""What a change of a transcript's coding bases does to its protein, and the HGVS name of that."""

import re
from typing import NamedTuple

from somacall.annotation.transcripts import Transcript, shared_start

_NAMES = "Ala Arg Asn Asp Cys Gln Glu Gly His Ile Leu Lys Met Phe Pro Ser Thr Trp Tyr Val Sec Xaa Ter"
THREE_LETTERS = dict(zip("ARNDCQEGHILKMFPSTWYVUX*", _NAMES.split(), strict=True))


class ProteinChange(NamedTuple):
    term: str  # of the Sequence Ontology
    name: str  # in one-letter code, as G12C


UNKNOWN = ProteinChange("coding_sequence_variant", "?")


def hgvs_protein(name: str) -> str:
    """p.Gly12Cys from G12C."""
    return "p." + re.sub(r"[A-Z*]", lambda letter: THREE_LETTERS[letter[0]], name)


def _to_stop(residues: str) -> str:
    return "".join(residues.partition("*")[:2])


class Protein:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript, self._origin = transcript, transcript.first_codon
        # From the first codon to the transcript's end, since a frameshift may read on past the stop codon.
        self._bases = "N" * (transcript.coding_start - self._origin) + transcript.spliced()[transcript.coding_start :]
        size = transcript.coding_end - self._origin
        residues = transcript.translate(self._bases[:size])
        # TGA inside a protein is selenocysteine. Another stop codon there shows that the FASTA and the annotation
        # disagree, so no residue after it can be named; and none at all if the frame is lost somewhere before it.
        marked = re.sub(r"\*(?=.)", lambda stop: "U" if self._codon(stop.start()) == "TGA" else "*", residues)
        self.residues = _to_stop(residues if size % 3 else marked)
        self._is_whole = len(self.residues) == len(residues)
        self._has_frame = self._is_whole or size % 3 == 0

    def _codon(self, number: int) -> str:
        return self._bases[3 * number : 3 * number + 3]

    def _range(self, start: int, end: int) -> str:
        return "_".join(f"{self.residues[at]}{at + 1}" for at in dict.fromkeys((start, end - 1)))

    def change(self, start: int, end: int, inserted: str) -> ProteinChange:
        """Of the bases from one offset to another, replaced."""
        start, end, old = start - self._origin, end - self._origin, self.residues
        if start < 0:
            return (
                ProteinChange("start_lost", f"{old[0]}1?") if self._origin == self._transcript.coding_start else UNKNOWN
            )
        first, last = start // 3, -(-end // 3)
        head, shifted = self._bases[3 * first : start] + inserted, (len(inserted) - (end - start)) % 3 != 0
        if first >= len(old) or not self._has_frame or (not self._is_whole and last >= len(old)):
            return ProteinChange("frameshift_variant", "?") if shifted else UNKNOWN
        codons = self._transcript.translate(head + self._bases[end : 3 * last])
        reads_on = shifted or (last >= len(old) and old[-1] == "*" and not codons.endswith("*"))
        tail = self._transcript.translate(head + self._bases[end:]) if reads_on else codons + old[last:]
        new = _to_stop(old[:first] + tail)
        at = first + shared_start(old[first:], new[first:])
        if not shifted and "X" in old[first:last] + codons:
            return UNKNOWN
        if at == 0 and old[0] == "M":
            return ProteinChange("start_lost", "M1?")
        if new == old:
            if old[-1] == "*" and (shifted or len(inserted) != end - start or last >= len(old)):
                return ProteinChange("stop_retained_variant", f"*{len(old)}=")
            return ProteinChange("synonymous_variant", self._range(first, last) + "=")
        if reads_on and (shifted or new[at:] != "*"):
            return self._read_on(new, at, shifted)
        if "*" in codons and (last < len(old) or "*" in codons[:-1]):
            return self._cut_short(new, at, last)
        return self._in_frame(new, at)

    def _read_on(self, new: str, at: int, shifted: bool) -> ProteinChange:
        """A frameshift, or a lost stop codon."""
        old, term = self.residues, "frameshift_variant" if shifted else "stop_lost"
        if at >= len(old) or "X" in (old[at], new[at : at + 1]):
            return ProteinChange(term, "?")
        ends, residue = new.endswith("*") and "X" not in new[at:], self._range(at, at + 1)
        if old[at] == "*":
            return ProteinChange("stop_lost", f"{residue}{new[at : at + 1]}ext*{len(new) - len(old) if ends else '?'}")
        if new[at:] == "*":
            return ProteinChange(term, f"{residue}*")
        if not shifted:
            return ProteinChange(term, f"{self._range(at, len(old))}delins{new[at:]}" if ends else "?")
        return ProteinChange(term, f"{residue}{new[at : at + 1]}fs*{len(new) - at if ends else '?'}")

    def _cut_short(self, new: str, at: int, last: int) -> ProteinChange:
        """A stop codon among the changed ones, which end before residue `last`."""
        if new[at:] == "*":
            return ProteinChange("stop_gained", f"{self._range(at, at + 1)}*")
        if at >= last:
            return ProteinChange("stop_gained", f"{self._range(at - 1, at + 1)}ins{new[at:]}")
        return ProteinChange("stop_gained", f"{self._range(at, min(last, len(self.residues)))}delins{new[at:]}")

    def _in_frame(self, new: str, at: int) -> ProteinChange:
        """The shared start was taken off first, so the change lies as far towards the C terminus as it can."""
        old = self.residues
        shared = shared_start(old[at:][::-1], new[at:][::-1])
        end, gained = len(old) - shared, new[at : len(new) - shared]
        term = "inframe_deletion" if len(new) < len(old) else "inframe_insertion"
        if at == end and old[:at].endswith(gained):
            return ProteinChange(term, f"{self._range(at - len(gained), at)}dup")
        if at == end:
            return ProteinChange(term, f"{self._range(at - 1, at + 1)}ins{gained}" if 0 < at < len(old) else "?")
        verb = "del" if not gained else "" if len(gained) == end - at == 1 else "delins"
        return ProteinChange("missense_variant" if len(new) == len(old) else term, self._range(at, end) + verb + gained)
