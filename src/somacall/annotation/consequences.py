"""A variant's effect on one transcript, in the terms of the Sequence Ontology."""

from functools import cached_property
from typing import NamedTuple

from somacall.annotation.hgvs import Replacement, along, hgvs_coding
from somacall.annotation.proteins import UNKNOWN, Protein, hgvs_protein
from somacall.annotation.transcripts import Transcript

# The severest first, each with Ensembl's impact and the MAF's Variant_Classification.
TERMS = {
    "transcript_ablation": ("HIGH", "Splice_Site"),
    "splice_acceptor_variant": ("HIGH", "Splice_Site"),
    "splice_donor_variant": ("HIGH", "Splice_Site"),
    "stop_gained": ("HIGH", "Nonsense_Mutation"),
    "frameshift_variant": ("HIGH", "Frame_Shift_"),
    "stop_lost": ("HIGH", "Nonstop_Mutation"),
    "start_lost": ("HIGH", "Translation_Start_Site"),
    "inframe_insertion": ("MODERATE", "In_Frame_Ins"),
    "inframe_deletion": ("MODERATE", "In_Frame_Del"),
    "missense_variant": ("MODERATE", "Missense_Mutation"),
    "coding_sequence_variant": ("MODERATE", "Unknown"),  # graded up, so that it is not overlooked
    "synonymous_variant": ("LOW", "Silent"),
    "stop_retained_variant": ("LOW", "Silent"),
    "splice_region_variant": ("LOW", "Splice_Region"),
    "5_prime_UTR_variant": ("MODIFIER", "5'UTR"),
    "3_prime_UTR_variant": ("MODIFIER", "3'UTR"),
    "non_coding_transcript_exon_variant": ("MODIFIER", "RNA"),
    "intron_variant": ("MODIFIER", "Intron"),
    "upstream_gene_variant": ("MODIFIER", "5'Flank"),
    "downstream_gene_variant": ("MODIFIER", "3'Flank"),
    "intergenic_variant": ("MODIFIER", "IGR"),
}
SEVERITY = {term: rank for rank, term in enumerate(TERMS)}
_SPLICE_SITE, _REGION_IN_INTRON, _REGION_IN_EXON = 2, 8, 3  # bases from an exon's edge


class Effect(NamedTuple):
    gene: str
    transcript: str
    consequence: str
    impact: str
    exon: int | None  # from 1
    hgvs_c: str
    hgvs_p: str | None
    protein_change: str | None


def _touches(change: Replacement, start: int, end: int) -> bool:
    """An insertion touches a span only between two of its bases."""
    return change.start < end and start < change.end


class Effects:
    """Of variants on one transcript."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript

    @cached_property
    def _protein(self) -> Protein:
        return Protein(self.transcript)

    def _splicing(self, change: Replacement) -> set[str]:
        exons, terms = self.transcript.exons, set()
        first, last = (self.transcript.exon_before(place) for place in (change.start - _REGION_IN_INTRON, change.end))
        for number in range(first, min(last + 1, len(exons) - 1)):
            start, end = exons[number][1], exons[number + 1][0]
            if _touches(change, start, start + _SPLICE_SITE):
                terms.add("splice_donor_variant")
            if _touches(change, end - _SPLICE_SITE, end):
                terms.add("splice_acceptor_variant")
            if _touches(change, start + _SPLICE_SITE, end - _SPLICE_SITE):
                terms.add("intron_variant")
            regions = (
                (start - _REGION_IN_EXON, start + _REGION_IN_INTRON),
                (end - _REGION_IN_INTRON, end + _REGION_IN_EXON),
            )
            if any(_touches(change, *region) for region in regions):
                terms.add("splice_region_variant")
        return terms - {"splice_region_variant"} if _breaks_splicing(terms) else terms

    def _in_an_exon(self, change: Replacement) -> bool:
        start, end = self.transcript.exons[self.transcript.exon_before(change.start)]
        return start <= change.start and change.end <= end

    def _as_read(self, change: Replacement, slack: int) -> Replacement:
        """In a repeat, an indel has many places. It is taken where it leaves the splice sites and start codon whole.

        An exon goes before an intron, so a duplication across a splice site, as in FLT3, is read as an insertion.
        """
        transcript, offset = self.transcript, self.transcript.offset
        if not slack or offset(change.start - slack - _SPLICE_SITE) == offset(change.end + _SPLICE_SITE):
            return change
        copies_intron = change.inserted and offset(change.start - len(change.inserted)) == offset(change.start)
        if copies_intron and not _breaks_splicing(self._splicing(change)):
            return change

        at_start_codon = offset(change.start) < transcript.coding_start + 3

        def harm(placed: Replacement) -> tuple[bool, bool, bool]:
            coding = at_start_codon and offset(placed.end) > transcript.coding_start
            return not self._in_an_exon(placed), _breaks_splicing(self._splicing(placed)), coding

        return min((change.moved(-steps) for steps in range(slack + 1)), key=harm)

    def of(self, variant: Replacement) -> Effect:
        """`variant` is on the forward strand."""
        transcript = self.transcript
        named, slack = along(transcript, variant)
        change = self._as_read(named, slack)
        terms, protein = self._splicing(change), None
        start, end = transcript.offset(change.start), transcript.offset(change.end)
        exonic = start < end or (self._in_an_exon(change) and 0 < start < transcript.length)
        if change.end <= transcript.start:
            terms.add("upstream_gene_variant")
        elif change.start >= transcript.end:
            terms.add("downstream_gene_variant")
        elif end - start == transcript.length:
            terms = {"transcript_ablation"}
        elif not exonic:
            terms |= set() if _breaks_splicing(terms) else {"intron_variant"}
        elif not transcript.is_coding:
            terms.add("non_coding_transcript_exon_variant")
        elif end <= transcript.coding_start:
            terms.add("5_prime_UTR_variant")
        elif start >= transcript.coding_end:
            terms.add("3_prime_UTR_variant")
        else:
            term, protein = UNKNOWN if _breaks_splicing(terms) else self._protein.change(start, end, change.inserted)
            terms.add(term)
        ordered = sorted(terms, key=SEVERITY.__getitem__)
        exon = transcript.exon_before(transcript.place(start) if start < end else change.start) + 1 if exonic else None
        return Effect(
            transcript.gene, transcript.name, "&".join(ordered), TERMS[ordered[0]][0], exon,
            hgvs_coding(transcript, named), protein and hgvs_protein(protein), protein,
        )  # fmt: skip


def _breaks_splicing(terms: set[str]) -> bool:
    return "splice_donor_variant" in terms or "splice_acceptor_variant" in terms
