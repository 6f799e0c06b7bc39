"""A transcript, seen along its own strand."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, product
from os.path import commonprefix

from somacall.formats.contigs import plain_name
from somacall.formats.reference import Reference

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_CODONS = map("".join, product("TCAG", repeat=3))
_CODE = dict(zip(_CODONS, "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG", strict=True))
_MITOCHONDRIAL_CODE = _CODE | {"TGA": "W", "ATA": "M", "AGA": "*", "AGG": "*"}


def reverse_complement(bases: str) -> str:
    return bases.translate(_COMPLEMENT)[::-1]


def shared_start(one: str, other: str) -> int:
    """How many letters two sequences share at their start."""
    return len(commonprefix([one, other]))  # noqa: RUF071


class Transcript:
    """A *place* is a genome position on the forward strand, and -1 less it on the reverse, so places run 5' to 3'.

    An *offset* counts bases of the spliced transcript from 0.
    """

    def __init__(
        self, name: str, gene: str, chrom: str, reverse: bool, exons: Iterable[tuple[int, int]],
        coding: tuple[int, int], phase: int, reference: Reference,
    ) -> None:  # fmt: skip
        self.name, self.gene, self.chrom, self.reverse, self._reference = name, gene, chrom, reverse, reference
        self.exons = sorted(self.flip(*exon) for exon in exons)
        self.start, self.end = self.exons[0][0], self.exons[-1][1]
        self._starts = [start for start, _ in self.exons]
        *self._before, self.length = accumulate((end - start for start, end in self.exons), initial=0)
        self.is_coding = coding[0] < coding[1]
        self.coding_start, self.coding_end = (
            map(self.offset, self.flip(*coding)) if self.is_coding else (0, self.length)
        )
        self.first_codon = self.coding_start - -phase % 3  # earlier, where the annotation begins inside a codon
        self.code = _MITOCHONDRIAL_CODE if plain_name(chrom) == "MT" else _CODE

    def flip(self, start: int, end: int) -> tuple[int, int]:
        """A span of the genome as places, or the other way."""
        return (-end, -start) if self.reverse else (start, end)

    def bases(self, start: int, end: int) -> str:
        """At these places."""
        bases = self._reference.fetch(self.chrom, *self.flip(start, end)).decode()
        return reverse_complement(bases) if self.reverse else bases

    def exon_before(self, place: int) -> int:
        """The last exon that starts at or before the place, from 0; the first for a place upstream."""
        return max(bisect_right(self._starts, place) - 1, 0)

    def offset(self, place: int) -> int:
        """How many of the transcript's bases lie before the place."""
        exon = self.exon_before(place)
        start, end = self.exons[exon]
        return self._before[exon] + min(max(place, start), end) - start

    def place(self, offset: int) -> int:
        exon = max(bisect_right(self._before, offset) - 1, 0)
        return self._starts[exon] + offset - self._before[exon]

    def spliced(self) -> str:
        return "".join(self.bases(*exon) for exon in self.exons)

    def translate(self, bases: str) -> str:
        """A codon with an unknown base gives X."""
        return "".join([self.code.get(bases[at : at + 3], "X") for at in range(0, len(bases) - 2, 3)])
