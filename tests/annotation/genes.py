"""A small gene on either strand, and annotation files of it."""

from tests.builders import Genome, random_bases

COMPLEMENT = str.maketrans("ACGT", "TGCA")
#         M  A  K  K  G  S  |  W  Y  L  D  E  |  P  R  C  *
CODING = ("ATGGCTAAAAAAGGTTCAG", "GGTACCTGGATGAG", "CCACGTTGTTAA")
UTR5, UTR3 = "CTCCGCCACC", "GCATTCGGATAGCCTGTAA"
INTRONS = ("GTAAGTCC" + random_bases(24, 1) + "TTTCTCAG", "GTGAGTAA" + random_bases(25, 2) + "CCCTTTAG")


class Gene:
    """`at` gives the genome position of a base of the gene, which counts from the transcript's first."""

    def __init__(self, folder, reverse=False, flank=6000):
        exons = UTR5 + CODING[0], CODING[1], CODING[2] + UTR3
        self.own = exons[0] + INTRONS[0] + exons[1] + INTRONS[1] + exons[2]
        self.forward = random_bases(flank, 3) + self.own + random_bases(flank, 4)
        self.reverse, self.flank = reverse, flank
        self.genome = Genome(folder, self.forward[::-1].translate(COMPLEMENT) if reverse else self.forward)
        second = len(exons[0] + INTRONS[0])
        self.own_exons = [
            (0, len(exons[0])),
            (second, second + len(exons[1])),
            (len(self.own) - len(exons[2]), len(self.own)),
        ]
        self.exons = sorted(self.span(*exon) for exon in self.own_exons)
        self.coding = self.span(len(UTR5), len(self.own) - len(UTR3))
        self.stop = self.span(len(self.own) - len(UTR3) - 3, len(self.own) - len(UTR3))
        self.strand = "-" if reverse else "+"

    def span(self, start, end):
        start, end, size = start + self.flank, end + self.flank, len(self.forward)
        return (size - end, size - start) if self.reverse else (start, end)

    def variant(self, start, end, inserted):
        """The gene's bases from start to end, replaced, as a left-aligned (pos, ref, alt)."""
        first, last = self.span(start, end)
        bases, inserted = self.genome.bases, inserted[::-1].translate(COMPLEMENT) if self.reverse else inserted
        return self.genome.left_aligned((first - 1, bases[first - 1 : last], bases[first - 1] + inserted))

    def ucsc(self, name="NM_900001.2", gene="TOY", exons=None, coding=None):
        exons, coding = exons or self.exons, coding or self.coding
        starts, ends = ("".join(f"{exon[side]}," for exon in exons) for side in (0, 1))
        cells = 585, name, "chr1", self.strand, exons[0][0], exons[-1][1], *coding, len(exons), starts, ends, 0, gene
        return "\t".join(map(str, cells)) + "\tcmpl\tcmpl\t" + "0," * len(exons) + "\n"

    def _line(self, kind, span, attributes):
        return f"chr1\ttest\t{kind}\t{span[0] + 1}\t{span[1]}\t.\t{self.strand}\t0\t{attributes}\n"

    def _parts(self, attributes, coding, exons=True):
        inside = [(max(start, coding[0]), min(end, coding[1])) for start, end in self.exons]
        parts = [("exon", span) for span in self.exons] * exons + [("CDS", span) for span in inside]
        return "".join(self._line(kind, span, attributes) for kind, span in parts)

    def gtf(self, attributes='gene_id "G1"; transcript_id "NM_900001.2"; gene_name "TOY";'):
        coding = (self.stop[1], self.coding[1]) if self.reverse else (self.coding[0], self.stop[0])
        return self._parts(attributes, coding) + self._line("stop_codon", self.stop, attributes)

    def gff3(self, gene, transcript, part, exons=True):
        whole = self.exons[0][0], self.exons[-1][1]
        owners = self._line("gene", whole, gene) + self._line("mRNA", whole, transcript)
        return "##gff-version 3\n" + owners + self._parts(part, self.coding, exons)

    def file(self, text=None, name="genes.txt"):
        (self.genome.folder / name).write_text(self.ucsc() if text is None else text)
        return self.genome.folder / name
