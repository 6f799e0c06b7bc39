import re

import numpy as np
import pandas as pd
import pytest

from somacall.annotation.genes import Genes
from somacall.annotation.variants import name_variants
from somacall.formats.hotspots import builtin_drivers
from somacall.formats.reference import Reference
from tests.annotation.genes import CODING, INTRONS, UTR3, UTR5, Gene

# Where c.1, c.20 and c.34 lie in the gene, and the first base after the stop codon.
C1 = len(UTR5)
C20 = C1 + len(CODING[0] + INTRONS[0])
C34 = C20 + len(CODING[1] + INTRONS[1])
AFTER = C34 + len(CODING[2])
# c.1     4   7   10  13  16  19 20  22  25  28  31   34  37  40  43
#   ATG GCT AAA AAA GGT TCA G|GG  TAC CTG GAT GAG |CCA CGT TGT TAA
#   M1  A2  K3  K4  G5  S6  G7    Y8  L9  D10 E11  P12 R13 C14 *15
CASES = [
    (C1 + 12, 1, "T", "missense_variant", "c.13G>T", "p.Gly5Cys"),
    (C1 + 12, 2, "TT", "missense_variant", "c.13_14delinsTT", "p.Gly5Phe"),
    (C1 + 5, 2, "GG", "missense_variant", "c.6_7delinsGG", "p.Lys3Glu"),
    (C1 + 11, 2, "CT", "missense_variant", "c.12_13delinsCT", "p.Lys4_Gly5delinsAsnCys"),
    (C1 + 5, 1, "C", "synonymous_variant", "c.6T>C", "p.Ala2="),
    (C1 + 6, 1, "T", "stop_gained", "c.7A>T", "p.Lys3Ter"),
    (C1 + 1, 1, "C", "start_lost", "c.2T>C", "p.Met1?"),
    (C1 + 6, 3, "", "inframe_deletion", "c.10_12del", "p.Lys4del"),
    (C1 + 6, 0, "AAA", "inframe_insertion", "c.10_12dup", "p.Lys4dup"),
    (C1 + 6, 0, "CCG", "inframe_insertion", "c.6_7insCCG", "p.Ala2_Lys3insPro"),
    (C1 + 6, 7, "C", "inframe_deletion", "c.7_13delinsC", "p.Lys3_Gly5delinsArg"),
    (C1 + 6, 0, "CCGTAG", "stop_gained", "c.6_7insCCGTAG", "p.Ala2_Lys3insProTer"),
    (C1 + 6, 1, "", "frameshift_variant", "c.12del", "p.Gly5ValfsTer17"),
    (C1 + 6, 0, "A", "frameshift_variant", "c.12dup", "p.Gly5ArgfsTer7"),
    (C1 + 6, 0, "T", "frameshift_variant", "c.6dup", "p.Lys3Ter"),
    (C20, 1, "A", "missense_variant&splice_region_variant", "c.20G>A", "p.Gly7Glu"),
    (C1 + 19, 1, "A", "splice_donor_variant", "c.19+1G>A", None),
    (C20 - 2, 1, "G", "splice_acceptor_variant", "c.20-2A>G", None),
    (C1 + 23, 1, "C", "splice_region_variant&intron_variant", "c.19+5G>C", None),
    (C20 - 4, 7, "", "splice_acceptor_variant&coding_sequence_variant&intron_variant", "c.20-4_22del", "p.?"),
    # The name moves into the intron, but the splice site is whole and the exon is a base short.
    (C1 + 18, 1, "", "frameshift_variant&splice_region_variant", "c.19+1del", "p.Tyr8ThrfsTer14"),
    # A duplication across the donor, as in FLT3.
    (C1 + 15, 0, "TCAGGTAAG", "inframe_insertion&splice_region_variant", "c.18_19+7dup", "p.Gly7_Tyr8insLysSerGly"),
    (AFTER - 3, 1, "C", "stop_lost", "c.43T>C", "p.Ter15GlnextTer4"),
    (AFTER - 1, 1, "G", "stop_retained_variant", "c.45A>G", "p.Ter15="),
    (AFTER - 6, 3, "", "inframe_deletion", "c.41_43del", "p.Cys14del"),
    (AFTER, 1, "T", "3_prime_UTR_variant", "c.*1G>T", None),
    (C1 - 1, 1, "T", "5_prime_UTR_variant", "c.-1C>T", None),
    (C1, 0, "A", "5_prime_UTR_variant", "c.1dup", None),
]


@pytest.fixture(scope="module", params=[False, True], ids=["forward", "reverse"])
def gene(request, tmp_path_factory):
    return Gene(tmp_path_factory.mktemp("gene"), request.param)


def named(gene, variants, text=None):
    table = pd.DataFrame(variants, columns=["pos", "ref", "alt"]).assign(chrom="chr1")
    names = name_variants(table, Genes.load(gene.file(text), Reference(gene.genome.fasta)))
    return names.astype(object).where(names.notna(), None)


def test_each_kind_of_change_has_its_term_and_names(gene):
    names = named(gene, [gene.variant(start, start + length, inserted) for start, length, inserted, *_ in CASES])
    assert list(names[["consequence", "hgvs_c", "hgvs_p"]].itertuples(index=False, name=None)) == [c[3:] for c in CASES]
    assert set(names["gene"]) == {"TOY"} and set(names["transcript"]) == {"NM_900001.2"}
    assert names["exon"][[0, 15, 16, 22]].tolist() == [1, 2, None, 3]


def test_flanks_whole_genes_and_rna(gene):
    def snv(at):
        return gene.genome.snv(gene.span(at, at + 1)[0])

    names = named(gene, [snv(-114), snv(len(gene.own) + 9), snv(-5500), gene.variant(-3, len(gene.own) + 3, "")])
    terms = ["upstream_gene_variant", "downstream_gene_variant", "intergenic_variant", "transcript_ablation"]
    assert names["consequence"].tolist() == terms
    assert names["hgvs_c"][0].startswith("c.-124") and names["hgvs_c"][1].startswith(f"c.*{len(UTR3) + 10}")
    rna = named(gene, [gene.variant(C1 + 12, C1 + 13, "T")], gene.ucsc("NR_1", coding=(0, 0))).iloc[0]
    assert (rna["consequence"], rna["hgvs_c"], rna["hgvs_p"]) == ("non_coding_transcript_exon_variant", "n.23G>T", None)


def test_of_two_genes_the_changed_protein_is_reported(gene):
    outer = gene.ucsc("NR_2", "AROUND", [(100, 200), (11_000, 11_100)], (0, 0))
    twin = gene.ucsc("NM_3", "TWIN")
    row = named(gene, [gene.variant(C1 + 12, C1 + 13, "T")], outer + gene.ucsc("NM_000546", "TOY") + twin).iloc[0]
    assert (row["gene"], row["other_effects"]) == ("TOY", "TWIN NM_3:c.13G>T p.Gly5Cys")


def test_a_transcript_that_the_fasta_breaks_names_no_residue(gene):
    exons = sorted(gene.span(start, end - 2 * (start == 0)) for start, end in gene.own_exons)
    row = named(gene, [gene.variant(C1 + 12, C1 + 13, "T")], gene.ucsc(exons=exons)).iloc[0]
    assert (row["consequence"], row["hgvs_c"], row["hgvs_p"]) == ("coding_sequence_variant", "c.13G>T", "p.?")


def place_of(gene, position):
    """Of a c. position, in the gene."""
    star, number, beyond = re.fullmatch(r"(\*?)(-?\d+)([-+]\d+)?", position).groups()
    spliced = [at for start, end in gene.own_exons for at in range(start, end)]
    offset = len(spliced) - len(UTR3) + int(number) - 1 if star else C1 + int(number) - (int(number) > 0)
    inside = min(max(offset, 0), len(spliced) - 1)
    return spliced[inside] + offset - inside + int(beyond or 0)


def test_a_coding_name_rebuilds_its_allele_and_cannot_move_further(gene):
    rng, changes = np.random.default_rng(1), []
    for start, length, added in rng.integers([-5, 0, 0], [len(gene.own) + 5, 5, 5], (1500, 3)).tolist():
        at = gene.flank + start
        inserted = gene.forward[at : at + added] if rng.random() < 0.3 else "".join(rng.choice(list("ACGT"), added))
        if inserted != gene.forward[at : at + length]:
            changes.append((start, start + length, inserted))
    bases = gene.forward
    for (start, end, inserted), name in zip(
        changes, named(gene, [gene.variant(*c) for c in changes])["hgvs_c"], strict=True
    ):
        first, last, verb, new = re.fullmatch(
            r"c\.([-+*\d]+)(?:_([-+*\d]+))?(delins|del|dup|ins|.>)(\w*)", name
        ).groups()
        low, high = gene.flank + place_of(gene, first), gene.flank + place_of(gene, last or first) + 1
        new = {"dup": 2 * bases[low:high], "ins": bases[low] + new + bases[high - 1]}.get(verb, new)
        assert bases[:low] + new + bases[high:] == bases[: gene.flank + start] + inserted + bases[gene.flank + end :]
        assert verb not in ("del", "dup") or bases[low] != bases[high], name


@pytest.mark.real
def test_each_driver_is_named_as_its_default_transcript_says(data, monkeypatch):
    """The longest transcript would make GNAS R201H an R844H. Where the references have N, the number must agree."""
    reference = Reference(data / "reference/GRCh37.sparse.fa.gz")
    others = [Reference(data / "reference/GRCh37.20_21.fa.gz"), Reference(data / "reads/colo829/reference.fa.gz")]
    sparse, drivers = reference.fetch, builtin_drivers(reference)
    genes = Genes.load(data / "annotation/refGene.hg19.txt.gz", reference)

    def fetch(contig, start, end):
        found = [
            sparse(contig, start, end),
            *(one.fetch(contig, start, end) for one in others if contig in one.lengths),
        ]
        return bytes(next((base for base in bases if base != ord("N")), ord("N")) for bases in zip(*found, strict=True))

    monkeypatch.setattr(reference, "fetch", fetch)
    drivers, exact = drivers.join(name_variants(drivers, genes)), 0
    for row in drivers[~drivers["name"].str.startswith("TERT")].itertuples():
        gene, change = row.name.replace("H3-3A", "H3F3A").replace("H3C2", "HIST1H3B").split()[:2]
        if change in (row.protein_change, row.hgvs_c):
            exact += 1
            continue
        assert pd.isna(row.protein_change) or "?" in row.protein_change, row
        transcript = genes.of_gene(gene)[0]
        codon = (
            transcript.offset(transcript.flip(row.pos, row.pos + len(row.ref))[0]) - transcript.coding_start
        ) // 3 + 1
        slide = (len(row.ref) > 1) if len(row.ref) == len(row.alt) else max(len(row.ref), len(row.alt)) // 3 + 4
        assert abs(codon - int(re.search(r"\d+", change)[0])) <= slide, row
    assert exact > 220 and "GNAS R201H" in (drivers["gene"] + " " + drivers["protein_change"]).tolist()
