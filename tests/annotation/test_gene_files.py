import gzip

import pandas as pd
import pytest

from somacall.annotation.genes import Genes
from somacall.annotation.variants import name_variants
from somacall.errors import InputError
from somacall.formats.reference import Reference
from tests.annotation.genes import UTR5, Gene

HEADER = "#bin name chrom strand txStart txEnd cdsStart cdsEnd exonCount exonStarts exonEnds score name2\n"
FORMS = {
    "refGene": lambda gene: gene.ucsc(),
    "table browser": lambda gene: HEADER.replace(" ", "\t") + gene.ucsc(),
    "genePred": lambda gene: gene.ucsc().partition("\t")[2],
    "refFlat": lambda gene: "\t".join(["TOY", *gene.ucsc().split("\t")[1:11]]) + "\n",
    "GENCODE GTF": lambda gene: "##description: a test\n" + gene.gtf(),
    "Ensembl GTF": lambda gene: gene.gtf(
        'gene_id "G"; gene_version "9"; transcript_id "NM_900001"; transcript_version "2"; gene_name "TOY";'
    ).replace("chr1", "1"),
    "RefSeq GTF": lambda gene: gene.gtf('gene_id "TOY"; transcript_id "NM_900001.2"; gene "TOY"; note "a; b=c";'),
    "GENCODE GFF3": lambda gene: gene.gff3(
        "ID=G;gene_name=TOY", "ID=NM_900001.2;Parent=G;transcript_id=NM_900001.2;gene_name=TOY", "Parent=NM_900001.2"
    ),
    "Ensembl GFF3": lambda gene: gene.gff3(
        "ID=gene:G;Name=TOY;gene_id=G;version=9",
        "ID=transcript:NM_900001;Parent=gene:G;Name=TOY-201;transcript_id=NM_900001;version=2",
        "Parent=transcript:NM_900001;version=1",
    ),
    "RefSeq GFF3": lambda gene: (
        gene.gff3(
            "ID=gene-TOY;Name=TOY;gene=TOY",
            "ID=rna-NM_900001.2;Parent=gene-TOY;gene=TOY",
            "ID=e;Parent=rna-NM_900001.2",
        )
        + "##FASTA\n>chr1\nACGT\n"
    ),
    "shared exons": lambda gene: gene.gff3(
        "ID=G;Name=TOY", "ID=NM_900001.2;Parent=G", "Parent=NM_900001.2,NM_900001.2"
    ),
    "coding parts alone": lambda gene: gene.gff3(
        "ID=G;Name=TOY", "ID=NM_900001.2;Parent=G", "Parent=NM_900001.2", False
    ),
    "Windows": lambda gene: "\ufeff" + gene.gtf().replace("\n", "\r\n"),
}


@pytest.fixture(scope="module", params=[False, True], ids=["forward", "reverse"])
def gene(request, tmp_path_factory):
    return Gene(tmp_path_factory.mktemp("gene"), request.param)


def load(gene, text, listed=None):
    return Genes.load(gene.file(text), Reference(gene.genome.fasta), listed and gene.file(listed, "listed.txt"))


@pytest.mark.parametrize("form", FORMS)
def test_every_makers_file_gives_the_same_names(gene, form):
    genes = load(gene, FORMS[form](gene))
    variant = pd.DataFrame(
        [("chr1", *gene.variant(len(UTR5) + 12, len(UTR5) + 13, "T"))], columns=["chrom", "pos", "ref", "alt"]
    )
    names = name_variants(variant, genes).iloc[0]
    assert names[["gene", "transcript", "hgvs_c", "hgvs_p"]].tolist() == ["TOY", "NM_900001.2", "c.13G>T", "p.Gly5Cys"]
    coding = genes.coding()
    assert (coding["end"] - coding["start"]).sum() == 45


def test_the_labs_transcript_goes_before_mane_and_that_before_the_longest(gene, caplog):
    short = sorted(gene.span(*exon) for exon in (gene.own_exons[0], (gene.own_exons[2][0] + 1, len(gene.own))))
    longest, rna, other = gene.ucsc("NM_9.1"), gene.ucsc("NR_8", coding=(0, 0)), gene.ucsc("NM_7.3", exons=short)
    mane = gene.ucsc("NM_000516.7", exons=short)

    def chosen(text, listed=None):
        return load(gene, text, listed).table["transcript"].tolist()

    assert chosen(rna + other + longest) == ["NM_9.1"]
    assert chosen(longest + mane + other) == ["NM_000516.7"]
    for listed in ("NM_7\n", "nm_7.1", "\ufeffgene,transcript\r\nTOY,NM_7.3\r\n\r\n", "# ours\nNM_7 # checked\n"):
        assert chosen(longest + mane + other, listed) == ["NM_7.3"]
    assert not caplog.text
    assert chosen(longest + mane + other, "NM_9\nNM_7\nNM_404\n") == ["NM_9.1", "NM_7.3"] and "NM_404" in caplog.text
    with pytest.raises(InputError, match="names no transcript"):
        chosen(longest, "ENST00000288602\n")
    tagged = gene.gtf('gene_id "G1"; transcript_id "T2"; tag "MANE_Select";')
    assert chosen(gene.gtf('gene_id "G1"; transcript_id "T1";') + tagged) == ["T2"]


def shifted(gene, by):
    return gene.ucsc(exons=[(a + by, b + by) for a, b in gene.exons], coding=[edge + by for edge in gene.coding])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda gene: shifted(gene, 1000), "another assembly"),
        (lambda gene: shifted(gene, 100_000), "past the end"),
        (lambda gene: "##sequence-region chr1 1 999999\n" + gene.gtf(), "another assembly"),
        (lambda gene: gene.gtf().replace("chr1", "2L"), "none of its contigs"),
        (lambda gene: "chr1\t100\t200\tTOY\t0\t+\n", "not gene annotation"),
        (lambda gene: gene.genome.vcf([gene.genome.snv(5)]).read_text(), "not gene annotation"),
        (lambda gene: "chr1\tx\trepeat\t1\t9\t.\t+\t.\tID=r\n", "no transcripts"),
        (lambda gene: "", "not gene annotation"),
        (lambda gene: gene.gtf() + "chr1\ttest\tex", "line 8 does not have nine"),
        (lambda gene: gene.ucsc() + gene.ucsc()[:-45], "line 2"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(gene, make, cause):
    with pytest.raises(InputError, match=cause):
        load(gene, make(gene))


@pytest.mark.real
def test_published_files_fit_their_own_assembly_alone(data, tmp_path):
    gencode, refgene = data / "annotation/gencode.v38.chr17.gtf.gz", tmp_path / "refGene.txt"
    lines = gzip.decompress((data / "annotation/refGene.hg19.txt.gz").read_bytes()).decode().splitlines(True)
    refgene.write_text("".join(line for line in lines if "\tchr20\t" in line))
    on_37, on_38 = (Reference(data / f"reference/{name}.fa.gz") for name in ("GRCh37.20_21", "GRCh38.sparse"))
    assert [one.name for one in Genes.load(gencode, on_38).of_gene("TP53")] == ["ENST00000269305.9"]
    assert [one.name for one in Genes.load(refgene, on_37).of_gene("gnas")] == ["NM_000516"]
    with pytest.raises(InputError, match="another assembly"):
        Genes.load(refgene, Reference(data / "reference/GRCh38.partial.fa.gz"))
