"""genes.tsv and the summary's biomarkers, from reads."""

import gzip
import json

import pandas as pd
import pytest

from somacall.errors import InputError
from tests.calling.conftest import run

ASSAY = [
    "--assay", "exome", "--length", 600_000, "--contigs", 4, "--genes", 24, "--assay-seed", 1, "--errors", "novaseq",
    "--no-copy-number", "--threads", 1,
]  # fmt: skip


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A tumor with its scan, and a panel of its normal and another person's."""
    folder = tmp_path_factory.mktemp("genes")
    changes = ["--purity", 0.7, "--amplifications", 1, "--deletions", 1, "--mutations-per-mb", 150]
    run("simulate", *ASSAY, *changes, "--depth", 120, "--normal-depth", 100, "--seed", 2, "--outdir", folder)
    run("simulate", *ASSAY, "--depth", 100, "--purity", 0, "--seed", 3, "--outdir", folder / "other")
    where = ["--fasta", folder / "reference.fa", "--intervals", folder / "exons.bed", "--assay", "exome"]
    normals = ["--normal", folder / "normal.bam", "--normal", folder / "other/tumor.bam"]
    run("pon", *normals, *where, "--threads", 1, "--outdir", folder)
    where += ["--germline-resource", folder / "resource.vcf.gz"]
    run("scan", "--tumor", folder / "tumor.bam", *where, "--sample", "T", "--threads", 1, "--outdir", folder / "scan")
    return folder


def classify(sample, out, *options):
    run("classify", "--evidence", sample / "scan", "--fasta", sample / "reference.fa", "--outdir", out, *options)
    return pd.read_csv(out / "T.genes.tsv", sep="\t", index_col="gene"), json.loads(
        (out / "T.summary.json").read_text()
    )


def test_a_panel_of_normals_shows_the_changed_genes_and_a_rerun_leaves_nothing_stale(sample, tmp_path):
    truth = pd.read_csv(sample / "genes.tsv", sep="\t", index_col="gene")
    panel = ["--pon", sample / "pon.vcf.gz"]
    genes, summary = classify(sample, tmp_path, *panel, "--annotation", sample / "genes.gtf")
    expected = truth["copy_number"].map({0: "deleted", 2: "neutral", 8: "amplified"})
    assert genes["copy_number_status"].to_dict() == expected.to_dict()
    assert summary["copy_number"]["normalised_by"] == "panel"
    assert summary["copy_number"]["deleted"] == expected.index[expected == "deleted"].tolist()
    exons = pd.read_csv(sample / "exons.bed", sep="\t", names=["chrom", "start", "end", "gene"])
    assert genes["coding_bases"].to_dict() == (exons["end"] - exons["start"]).groupby(exons["gene"]).sum().to_dict()
    assert genes["powered_share"].tolist() == pytest.approx(genes["powered_coding_bases"] / genes["coding_bases"], 1e-3)
    share = genes["powered_share"].groupby(expected).median()
    assert share["amplified"] > share["neutral"] > share["deleted"] == 0
    assert all("GENE" in (tmp_path / name).read_text() for name in ("T.variants.tsv", "T.maf"))

    by_name, summary = classify(sample, tmp_path, *panel)
    assert by_name["copy_number_status"].equals(genes["copy_number_status"]) and by_name["coding_bases"].isna().all()
    assert not any("GENE" in (tmp_path / name).read_text() for name in ("T.variants.tsv", "T.maf"))
    assert summary["annotation"] is None


def test_a_panel_of_other_targets_is_left_out_with_a_note(sample, tmp_path):
    where = ["--fasta", sample / "reference.fa", "--region", "chr1:1-60000", "--assay", "exome"]
    run("pon", "--normal", sample / "normal.bam", *where, "--threads", 1, "--outdir", tmp_path)
    _, summary = classify(sample, tmp_path, "--pon", tmp_path / "pon.vcf.gz")
    found = summary["copy_number"]
    assert found["normalised_by"] is None and "other targets" in found["note"] and not found["deleted"]


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("depths_format=1", "depths_format=2", "newer"), ("depths=UEFS", "depths=", "damaged")]
)
def test_depths_that_cannot_be_read_are_refused(sample, tmp_path, old, new, cause):
    (tmp_path / "pon.vcf").write_text(gzip.decompress((sample / "pon.vcf.gz").read_bytes()).decode().replace(old, new))
    with pytest.raises(InputError, match=cause):
        classify(sample, tmp_path, "--pon", tmp_path / "pon.vcf")


@pytest.mark.real
def test_evidence_of_the_first_release_has_genes_but_no_biomarkers(data, tmp_path):
    released, genes = data / "released/0.1.0", data / "annotation/refGene.hg19.txt.gz"
    inputs = ["--evidence", released / "results/spiked.evidence", "--fasta", data / "reference/GRCh37.20_21.fa.gz"]
    run("classify", *inputs, "--pon", released / "panel/pon.vcf.gz", "--annotation", genes, "--outdir", tmp_path)
    summary = json.loads((tmp_path / "spiked.summary.json").read_text())
    assert summary["msi"]["state"] is None and "scan again" in summary["msi"]["note"]
    assert "scan again" in summary["copy_number"]["note"]
    assert set(pd.read_csv(tmp_path / "spiked.genes.tsv", sep="\t")["copy_number_status"]) == {"unknown"}
