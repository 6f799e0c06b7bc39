import pandas as pd
import pytest

from somacall.formats.alleles import normalize
from somacall.formats.driver_rules import RULES, builtin_rules, match_rules
from somacall.formats.hotspots import builtin_drivers
from somacall.formats.reference import Reference


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


# GRCh37 on the plus strand: contig, position of the first base, and bases with exons in upper case.
GENES = {
    "EGFR 19": ("7", 55242382,
        "ccagttaacgtcttccttctctctctgtcatagGGACTCTGGATCCCAGAAGGTGAGAAAGTTAAAATTCCCGTCGCTATCAAGGAATTAAGAGAAGCAACATC"
        "TCCGAAAGCCAACAAGGAAATCCTCGATgtgagtttctgc"),
    "EGFR 20": ("7", 55248957,
        "cacactgacgtgcctctccctccctccagGAAGCCTACGTGATGGCCAGCGTGGACAACCCCCACGTGTGCCGCCTG"),
    "ERBB2": ("17", 37880946, "tcccataccctctcagcgtacccttgtccccagGAAGCATACGTGATGGCTGGTGTGGGCTCCCCATATGTCTCCCGCCTT"),
    "KIT": ("4", 55593545, "attaaaaggtgatctatttttccctttctccccacagAAACCCATGTATGAAGTACAGTGGAAGGTTGTTGAGGAGATAAATGG"),
    "FLT3": ("13", 28608024, reverse_complement(
        "TCTGCAGAACTGCCTATTCCTAACTGACTCATCATTTCATCTCTGAAGCAATTTAGGTATGAAAGCCAGCTACAGATGGTACAGGTGACCGGCTCCTCAGATAAT"
        "GAGTACTTCTACGTTGATTTCAGAGAATATGAATATGATCTCAAATGGGAGTTTCCAAGAGAAAATTTAGAGTTTGGTAAGAATGGAATGTGCCAAATGTTTCTG"
        "CAGCATTTCTTTTCCATTGGAAAATCTTTAAAATGCACGTACTCACCATTTGTCTTTGCAGGGAAGGTACTAGGATCAGGTGCTTTTGGAAAAGTGATGAACGCA"
        "ACAGCTTATGGAATTAGCAAAACAGGAGTCTCAATCCAGGTTGCCGTCAAAATGCTGAAAG")),
    "CALR": ("19", 13054512,
        "gtgctctgcctgcagGCAGCAGAGAAACAAATGAAGGACAAACAGGACGAGGAGCAGAGGCTTAAGGAGGAGGAAGAAGACAAGAAACGCAAAGAGGAGGAGGAGG"
        "CAGAGGACAAGGAGGATGATGAGGACAAAGATGAGGATGAGGAGGATGAGGAGGACAAGGAGGAAGATGAGGAGGAAGATGTCCCCGGC"),
    "NPM1": ("5", 170837506, "cacatttctttttttttttttccagGCTATTCAAGATCTCTGGCAGTGGAGGAAGTCTCTTTAAGAAAATAGTTTAAAC"),
    "MET": ("7", 116411870,
        "tttaacaagctctttctttctctctgttttaagATCTGGGCAGTGAATTAGTTCGCTACGATGCAAGAGTACACACTCCTCATTTGGATAGGCTTGTAAGTGCCCG"
        "AAGTGTAAGCCCAACTACAGAAATGGTTTCAAATGAATCTGTAGACTACCGAGCTACTTTTCCAGAAGgtatatttcagtttattgttctgag"),
}  # fmt: skip
SPLICE = "MET exon 14 splice change"


class Genes(Reference):
    """GRCh37 with N outside `GENES`, without a file of that size."""

    def __init__(self):
        self.assembly = "GRCh37"
        self.lengths = {"4": 191154276, "5": 180915260, "7": 159138663, "13": 115169878, "17": 81195210, "19": 59128983}

    def fetch(self, contig, start, end):
        known = {}
        for chrom, first, bases in GENES.values():
            known |= dict(enumerate(bases.upper(), first - 1)) if chrom == contig else {}
        return "".join(known.get(pos, "N") for pos in range(start, end)).encode()


def bases(gene, first, length):
    return Genes().fetch(GENES[gene][0], first - 1, first - 1 + length).decode()


@pytest.mark.parametrize(
    ("gene", "first", "deleted", "inserted", "name"),
    [
        ("EGFR 19", 55242465, 15, "", "EGFR exon 19 in-frame deletion"),
        ("EGFR 19", 55242469, 10, "C", "EGFR exon 19 in-frame deletion"),
        ("EGFR 19", 55242449, 0, "TTCCCGTCGCTATCAAGG", "EGFR exon 19 in-frame insertion"),
        ("EGFR 19", 55242469, 9, "C", None),
        ("EGFR 19", 55242469, 3, "CCC", None),
        ("EGFR 19", 55242400, 6, "", None),
        ("EGFR 19", 55242410, 12, "", None),  # takes the acceptor with it
        ("EGFR 20", 55248981, 0, "TCCAGGAAGCCT", "EGFR exon 20 in-frame insertion"),  # A763_Y764insFQEA
        ("EGFR 20", 55249010, 1, "TGGT", "EGFR exon 20 in-frame insertion"),
        ("EGFR 20", 55249010, 3, "", "EGFR exon 20 in-frame deletion"),
        ("EGFR 20", 55248986, 0, "CTCCAG", None),  # a copy of the intron's end
        ("EGFR 20", 55249010, 0, "GG", None),
        ("ERBB2", 37880982, 0, "GCATACGTGATG", "ERBB2 exon 20 in-frame insertion"),
        ("ERBB2", 37880997, 3, "", "ERBB2 exon 20 in-frame deletion"),
        ("ERBB2", 37880982, 0, "GCATACGTGAT", None),
        ("KIT", 55593603, 6, "", "KIT exon 11 in-frame deletion"),
        ("KIT", 55593582, 6, "", "KIT exon 11 in-frame deletion"),
        ("KIT", 55593603, 0, "CCC", "KIT exon 11 in-frame insertion"),
        ("KIT", 55593577, 30, "", "KIT exon 11 deletion from intron 10"),
        ("KIT", 55593579, 29, "", "KIT exon 11 deletion from intron 10"),
        ("KIT", 55593603, 5, "", None),
        ("KIT", 55593562, 3, "", None),
        ("FLT3", 28608315, 0, bases("FLT3", 28608258, 57), "FLT3 ITD"),
        ("FLT3", 28608347, 0, bases("FLT3", 28608047, 300), "FLT3 ITD"),
        ("FLT3", 28608200, 0, bases("FLT3", 28608200, 70) + "GG", "FLT3 ITD"),  # from intron 14, with untemplated bases
        ("FLT3", 28608200, 0, "GGGG" + bases("FLT3", 28608204, 68), "FLT3 ITD"),  # an imperfect copy
        ("FLT3", 28608260, 2, "GGGGG", "FLT3 ITD"),
        ("FLT3", 28608080, 0, "GGG", "FLT3 ITD"),
        ("FLT3", 28608315, 0, bases("FLT3", 28608258, 56), None),
        ("FLT3", 28608150, 0, bases("FLT3", 28608150, 30), None),
        ("FLT3", 28608260, 6, "", None),
        ("CALR", 13054565, 52, "", "CALR exon 9 frameshift"),
        ("CALR", 13054628, 0, "TTGTC", "CALR exon 9 frameshift"),
        ("CALR", 13054628, 0, "TTGT", None),
        ("CALR", 13054664, 9, "", None),  # in-frame deletions are inherited
        ("NPM1", 170837548, 0, "TCTG", "NPM1 exon 12 frameshift"),
        ("NPM1", 170837552, 5, "CCCTGGCTA", "NPM1 exon 12 frameshift"),
        ("NPM1", 170837548, 0, "TCT", None),
        ("NPM1", 170837520, 1, "", None),
        ("NPM1", 170837572, 1, "", None),
        ("MET", 116411902, 1, "A", SPLICE),
        ("MET", 116412043, 1, "C", SPLICE),
        ("MET", 116412044, 1, "T", SPLICE),
        ("MET", 116412046, 1, "G", SPLICE),
        ("MET", 116412045, 0, "T", SPLICE),
        ("MET", 116412030, 20, "", SPLICE),
        ("MET", 116411885, 12, "", SPLICE),
        ("MET", 116411884, 7, "AAA", SPLICE),
        ("MET", 116411871, 6, "", SPLICE),  # the branch point
        ("MET", 116411890, 165, "", SPLICE),
        ("MET", 116411888, 1, "A", None),
        ("MET", 116411873, 1, "G", None),
        ("MET", 116411897, 1, "", None),
        ("MET", 116411897, 0, "T", None),
        ("MET", 116411884, 4, "", None),
        ("MET", 116412023, 1, "G", None),
        ("MET", 116411950, 9, "", None),
        ("MET", 116411901, 1, "", None),  # one A of AAG leaves an AG
        ("MET", 116412044, 0, "GTAT", None),  # a copy after the donor
        ("MET", 116411896, 10, "CTTTAAGATCAA", None),  # changes on both sides of a whole acceptor
    ],
)
def test_rule(gene, first, deleted, inserted, name):
    allele = {"chrom": GENES[gene][0], "pos": first - 1, "ref": bases(gene, first, deleted), "alt": inserted}
    variants, rules = normalize(pd.DataFrame([allele]), Genes()), builtin_rules(Genes())
    assert match_rules(rules, variants, Genes()).dropna().tolist() == ([name] if name else [])
    if name:
        _, pos, ref, _ = variants.iloc[0]
        assert ((rules["name"] == name) & (rules["start"] <= pos) & (pos + len(ref) <= rules["end"])).any()


def test_the_result_keeps_the_index_and_ignores_other_contigs_and_symbols():
    variants = pd.DataFrame(
        {"chrom": ["4", "7", "7"], "pos": 55242468, "ref": "TTAAGAGAAG", "alt": ["C", "C", "*"]}, index=[9, 2, 2]
    )
    names = match_rules(builtin_rules(Genes()), variants, Genes())
    assert names.index.tolist() == [9, 2, 2] and names.notna().tolist() == [False, True, False]
    assert names.dtype == match_rules(builtin_rules(Genes()), variants[:0], Genes()).dtype == "str"


def test_no_rule_is_placed_on_an_unknown_assembly(tmp_path):
    (fasta := tmp_path / "a.fa").write_text(">chr7\nGATTTTCAGCAT\n")
    rules = builtin_rules(Reference(fasta))
    assert rules.empty and list(rules) == ["chrom", "start", "end", "event", "name"]
    variants = pd.DataFrame({"chrom": ["chr7"], "pos": 1, "ref": "ATTT", "alt": "A"})
    assert match_rules(rules, variants, Reference(fasta)).isna().all()


@pytest.mark.parametrize("assembly", ["GRCh37", "GRCh38"])
def test_listed_indels_meet_the_rule_of_their_exon(data, assembly):
    reference = Reference(data / f"reference/{assembly}.sparse.fa.gz")
    drivers = builtin_drivers(reference)
    names = match_rules(builtin_rules(reference), drivers, reference)
    in_a_class = drivers["name"].str.contains(r"exon (?:11|19|20)|^CALR|^NPM1|^MET D1010")
    assert names.notna().equals(in_a_class)
    assert (names.dropna().str.split().str[0] == drivers.loc[in_a_class, "name"].str.split().str[0]).all()


def test_exons_are_those_of_the_annotation(data):
    refgene = pd.read_csv(data / "annotation/refGene.hg19.txt.gz", sep="\t", header=None, index_col=1)
    ensembl = pd.read_csv(data / "annotation/Ensembl99.GRCh38.one_transcript.tsv.gz", sep="\t", dtype=str)
    mane = pd.read_csv(data / "annotation/MANE.GRCh38.v1.5.summary.txt.gz", sep="\t", index_col="symbol")
    transcripts = {"EGFR": "NM_005228", "ERBB2": "NM_004448", "KIT": "NM_000222", "FLT3": "NM_004119",
                   "CALR": "NM_004343", "NPM1": "NM_002520", "MET": "NM_000245"}  # fmt: skip

    def spans(starts, ends):
        return [(int(a) + 1, int(b)) for a, b in zip(starts.split(","), ends.split(","), strict=True) if a]

    for rule in pd.read_csv(RULES, sep="\t", comment="#", dtype={"chrom": str}).itertuples():
        gene, _, number, *_ = [*rule.name.split(), ""]
        model = refgene.loc[transcripts[gene]]
        exons = spans(model[9], model[10])[:: 1 if model[3] == "+" else -1]
        if gene in ("CALR", "NPM1"):
            expected = [(exons[-1][0], model[7] - 3)]
        else:
            expected = exons[13:15] if gene == "FLT3" else [exons[int(number) - 1]]
        assert model[2] == f"chr{rule.chrom}" and (rule.GRCh37_first, rule.GRCh37_last) in expected
        if gene == "CALR":  # Ensembl's transcript lacks the exon; MANE's ends with the gene
            shift = mane.loc[gene, "chr_end"] - model[5]
            assert abs(rule.GRCh38_first - rule.GRCh37_first - shift) <= 1
            assert rule.GRCh38_last - rule.GRCh38_first == rule.GRCh37_last - rule.GRCh37_first
        else:
            coding = ensembl.set_index("gene_name").loc[gene, ["CDS_spos", "CDS_epos"]]
            assert (rule.GRCh38_first, rule.GRCh38_last) in spans(*coding)
