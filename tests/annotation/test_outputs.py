import json
from types import SimpleNamespace

import pandas as pd
import pytest

from somacall.annotation.burden import coding_burden
from somacall.formats.alleles import normalize
from somacall.formats.intervals import Intervals
from somacall.formats.maf import read_mutations
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, read_vcf
from tests.annotation.genes import UTR5, Gene

C1 = len(UTR5)


def table(path):
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


def test_a_call_names_its_variants_alike_in_every_file(somacall, tmp_path):
    gene = Gene(tmp_path, reverse=True, flank=1500)
    genome, out = gene.genome, tmp_path / "out"
    variants = [genome.insertion(600, "GATTC"), gene.variant(C1 + 6, C1 + 7, ""), genome.snv(2400)]
    inputs = [
        "--tumor", genome.bam(genome.tiling(300, 2800, 80, [(variants, 0.35)]), header=["@RG\tID:t\tSM:=T"]),
        "--normal", genome.bam(genome.tiling(300, 2800, 40, seed=1), "normal.bam"), "--fasta", genome.fasta,
        "--platform", "illumina", "--assay", "wgs", "--sample", "T", "--outdir", out,
    ]  # fmt: skip
    wrong = somacall("call", *inputs, "--annotation", genome.fasta, fails=True)
    assert "not gene annotation" in wrong.stderr and not out.exists()

    somacall("call", *inputs, "--annotation", gene.file(gene.ucsc(gene="=A;B")))
    rows, maf = table(out / "T.variants.tsv"), table(out / "T.maf")
    records = read_vcf(out / "T.vcf.gz", ["GENE", "HGVS_P", "TVAF", "TDP", "NDP", "NVAF"], ["AF", "DP"]).records
    assert rows["hgvs_p"].tolist() == maf["HGVSp"].tolist() == records["info_HGVS_P"].fillna("").tolist()
    assert rows.loc[1, ["gene", "protein_change"]].tolist() == ["'=A;B", "G5Vfs*17"]
    assert records["info_GENE"][1] == "%3DA%3BB"
    assert rows["vaf"].tolist() == records["info_TVAF"].tolist() == records["format_AF"].tolist()
    assert rows["depth"].tolist() == records["info_TDP"].tolist() == maf["t_depth"].tolist()
    assert rows["normal_depth"].tolist() == records["info_NDP"].tolist() and set(records["info_NVAF"]) == {"0"}
    assert maf["Variant_Classification"].tolist() == ["3'Flank", "Frame_Shift_Del", "5'Flank"]
    assert maf["Variant_Type"].tolist() == ["INS", "DEL", "SNP"]
    assert (maf["End_Position"].astype(int) - maf["Start_Position"].astype(int)).tolist() == [1, 0, 0]
    read_back = normalize(read_mutations(out / "T.maf").table, Reference(genome.fasta))
    assert read_back[ALLELE].to_numpy().tolist() == records[ALLELE].to_numpy().tolist()
    summary = json.loads((out / "T.summary.json").read_text())
    assert summary["coding_tmb"] is None and (summary["coding_tmb_mutations"], summary["coding_tmb_bases"]) == (1, 45)

    somacall("classify", "--evidence", out / "T.evidence", "--fasta", genome.fasta, "--outdir", out)
    bare = table(out / "T.variants.tsv")
    assert bare["pos"].equals(rows["pos"]) and set(bare["gene"]) == {""}
    assert "--annotation" in json.loads((out / "T.summary.json").read_text())["coding_tmb_note"]


def test_annotate_gives_every_passing_allele_of_any_vcf_a_row(somacall, tmp_path):
    gene = Gene(tmp_path)
    pos, ref, _ = gene.variant(C1 + 12, C1 + 13, "T")
    plain = [gene.genome.snv(at) for at in range(10, 19)]
    vcf = gene.genome.vcf([*plain, (pos, ref, "T,a"), (pos + 1, "G", "<DEL>"), (pos + 2, "C", "A")], contig="1")
    vcf.write_text(vcf.read_text().replace("PASS", "weak", 1) + "GL000220.1\t5\t.\tA\tC\t.\t.\t.\n")
    options = ["--vcf", vcf, "--fasta", gene.genome.fasta, "--annotation", gene.file(), "--outdir", tmp_path]
    done, rows = somacall("annotate", *options), table(tmp_path / "variants.tsv")
    assert rows["protein_change"].tolist()[8:] == ["G5C", "G5S", "", "", ""]
    assert rows["consequence"].tolist()[:8] == ["intergenic_variant"] * 8 and set(rows["consequence"][10:]) == {""}
    assert "3 alleles" in done.stderr and "1 filtered" in done.stdout
    gene.genome.vcf([])
    somacall("annotate", *options)
    assert table(tmp_path / "variants.tsv").empty


@pytest.mark.parametrize(("coding_bases", "tmb"), [(1_100_000, 2.5), (590_000, None)])
def test_coding_burden_counts_what_labs_count(coding_bases, tmb):
    rows = [
        ("missense_variant", 5, None, "somatic", 200_000),
        ("frameshift_variant&splice_region_variant", 30, None, "somatic", 200_000),
        ("stop_gained", 30, None, "undecided", 200_000),
        ("missense_variant", 4, None, "somatic", 200_000),
        ("missense_variant", 30, "KRAS G12C", "somatic", 200_000),
        ("synonymous_variant", 30, None, "somatic", 200_000),
        ("splice_donor_variant", 30, None, "somatic", 200_000),
        ("missense_variant", 30, None, "somatic", 50),  # the normal is too thin there
    ]
    variants = pd.DataFrame(rows, columns=["consequence", "alt_count", "driver", "state", "start"])
    gaps = pd.DataFrame({"chrom": ["1"], "start": 0, "end": 100_000, "reason": "thin_normal"})
    decisions = SimpleNamespace(power=SimpleNamespace(unassessed=gaps), summary={"qc": {"state": "pass"}})
    scan = {"candidate_rule": {"min_fraction": 0.01}, "genotype_only": False}
    evidence = SimpleNamespace(scan=scan, intervals=lambda _: Intervals.of("1", 0, 5_000_000))
    genes = SimpleNamespace(coding=lambda: pd.DataFrame({"chrom": ["1", "2"], "start": 0, "end": coding_bases}))
    found = coding_burden(variants.assign(chrom="1", depth=100, p_somatic=0.5), decisions, evidence, genes)
    assert (found["coding_tmb"], found["coding_tmb_mutations"]) == (tmb, 3)
    assert found["coding_tmb_interval"] == (tmb and pytest.approx([0.242, 8.767]))
