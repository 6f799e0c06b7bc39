import json
import shutil
import subprocess
import sys
from functools import partialmethod

import numpy as np
import pyarrow.parquet as pq
import pysam
import pytest

from somacall.classify import fields, filters
from somacall.comparison.labels import compare
from somacall.comparison.metrics import summarize
from somacall.errors import InputError
from somacall.formats.reference import Reference
from somacall.scan.plan import make_plan
from somacall.scan.settings import ScanSettings
from tests.calling.conftest import Result, run

PLATFORMS = ["illumina", "hifi", "ont"]


def inputs(folder, paired=False):
    other = ["--normal", folder / "normal.bam"] if paired else ["--germline-resource", folder / "resource.vcf.gz"]
    return ["--tumor", folder / "tumor.bam", "--fasta", folder / "reference.fa", "--sample", "s", *other]


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_simulated_tumor_is_called_into_a_normalized_vcf(simulated, tmp_path, platform, paired):
    folder = simulated(platform)
    run("call", *inputs(folder, paired), "--threads", 1, "--outdir", tmp_path)
    result, fasta = Result(tmp_path), folder / "reference.fa"
    scores = summarize(compare(folder / "truth.vcf.gz", result.vcf, Reference(fasta)))["snv"]
    assert scores["precision"] > 0.9 and scores["recall"] > 0.7
    assert result.summary["settings"]["platform"] == platform and len(result.header.samples) == 1 + paired
    assert sum(result.summary["funnel"].values()) - result.summary["funnel"]["screened_out"] == len(result.records)
    normalized = tmp_path / "normalized.vcf"
    subprocess.run(["bcftools", "norm", "--check-ref", "e", "-f", fasta, "-o", normalized, result.vcf], check=True)
    assert [str(record) for record in pysam.VariantFile(str(normalized))] == result.lines


@pytest.mark.parametrize(("platform", "paired"), [("illumina", True), ("ont", False)])
def test_records_do_not_depend_on_shards_or_threads(simulated, somacall, tmp_path, platform, paired):
    folder = simulated(platform)
    somacall("call", *inputs(folder, paired), "--threads", 2, "--outdir", tmp_path / "whole")
    shards = []
    for number in (3, 1, 2):
        run(
            "scan",
            *inputs(folder, paired),
            "--shard",
            f"{number}/3",
            "--threads",
            1,
            "--outdir",
            tmp_path / str(number),
        )
        shards += ["--evidence", tmp_path / str(number)]
    classify = ["classify", "--fasta", folder / "reference.fa", "--outdir", tmp_path / "parts"]
    with pytest.raises(InputError, match="shard 2/3 is missing"):
        run(*classify, *shards[:4])
    run(*classify, *shards)
    whole, parts = Result(tmp_path / "whole"), Result(tmp_path / "parts")
    assert len(whole.lines) > 100 and parts.lines == whole.lines and parts.summary == whole.summary
    (tmp_path / "1/candidates.parquet").unlink()
    with pytest.raises(InputError, match="shard 1/3"):
        run(*classify, *shards)
    assert Result(tmp_path / "parts").lines == whole.lines


def test_classify_gives_the_same_in_many_parts_on_many_threads(simulated, monkeypatch, tmp_path):
    folder = simulated("ont")
    options = [*inputs(folder, True), "--pon", folder / "resource.vcf.gz", "--genotype", folder / "truth.vcf.gz"]
    run("call", *options, "--threads", 1, "--outdir", tmp_path / "whole")
    monkeypatch.setattr("somacall.verdict.posterior._CHUNK", 70)
    monkeypatch.setattr("somacall.processes._PARTS_PER_WORKER", 1)
    monkeypatch.setattr(pq.ParquetWriter, "write_table", partialmethod(pq.ParquetWriter.write_table, row_group_size=70))
    run("call", *options, "--threads", 3, "--outdir", tmp_path / "parts")
    whole, parts = Result(tmp_path / "whole"), Result(tmp_path / "parts")
    assert pq.read_metadata(next(tmp_path.glob("parts/*/candidates.parquet"))).num_row_groups > 3
    assert len(whole.lines) > 300 and parts.lines == whole.lines and parts.summary == whole.summary


def test_a_small_deep_input_is_shared_among_the_cores(simulated, monkeypatch):
    folder = simulated("illumina")
    plan = make_plan(ScanSettings(folder / "tumor.bam", folder / "reference.fa"))
    monkeypatch.setattr("somacall.scan.plan._TASK_BYTES", plan.samples[0].path.stat().st_size // 16)
    sizes = [np.diff(task.targets).sum() for task in plan.tasks()]
    assert len(sizes) >= 16 and sum(sizes) == plan.targets.size


def test_a_lone_tumor_with_no_resource_is_refused(simulated, somacall, tmp_path):
    error = somacall("call", *inputs(simulated("illumina"))[:4], "--outdir", tmp_path / "out", fails=True).stderr
    assert error.count("\n") == 1 and "--germline-resource" in error and "--no-germline-resource" in error
    assert not (tmp_path / "out").exists()


def test_another_persons_normal_stops_the_run(simulated, tmp_path):
    folder = simulated("illumina")
    run("simulate", "--fasta", folder / "reference.fa", "--depth", 25, "--seed", 99, "--outdir", tmp_path / "other")
    with pytest.raises(InputError, match="different people"):
        run(
            "call",
            *inputs(folder)[:6],
            "--normal",
            tmp_path / "other/tumor.bam",
            "--threads",
            1,
            "--outdir",
            tmp_path / "out",
        )
    assert not list(tmp_path.glob("out/*"))


def test_the_normal_decides_and_a_few_tumor_reads_in_it_lose_nothing(genome, call):
    somatic, leaked, germline, thin = (genome.snv(pos) for pos in (1000, 2000, 3000, 5000))
    tumor = genome.tiling(500, 5500, 60, [([somatic, leaked, germline, thin], 0.45)])
    normal = genome.tiling(500, 4000, 40, [([leaked], 0.04), ([germline], 0.5)], seed=1)
    paired = ["--normal", genome.bam(normal, "normal.bam")]
    result = call(genome, tumor, *paired)
    assert result.passed == [somatic, leaked] and result.counts(leaked, 1)[2] > 0
    assert (result.filters(germline), result.filters(thin)) == ({"Germline"}, {"ThinNormal"})
    assert result.records[germline].info["NEAR_GERMLINE"] and result.records[somatic].info["FISHER_P"] < 1e-3
    listed = call(genome, tumor, *paired, "--germline-resource", genome.vcf([somatic]))
    assert listed.passed == [somatic, leaked, thin]


def test_population_alleles_count_from_one_in_a_thousand(genome, call):
    common, rare, bare, marked, elsewhere = (genome.snv(pos) for pos in (1000, 2000, 3000, 4000, 5000))
    reads = genome.tiling(500, 5500, 60, [([common, rare, bare, marked, elsewhere], 0.25)])
    other_allele = (5000, elsewhere[1], next(base for base in "ACGT" if base not in elsewhere))
    sites = genome.vcf([(*common, "AF=0.001"), (*rare, "AF=0.00001"), bare, (*marked, "SAO=2"), other_allele])
    for option in ("--germline-resource", "--pon"):
        assert call(genome, reads, option, sites).passed == [rare, marked, elsewhere]
    assert call(genome, reads, "--pon-positions", sites).passed == [rare, marked]


def test_sites_to_genotype_are_reported_whatever_they_show(genome, call):
    found, asked, absent, uncovered = (
        genome.snv(2900),
        genome.snv(3200),
        genome.left_aligned(genome.deletion(3050, 2)),
        genome.snv(100),
    )
    reads = genome.tiling(2800, 3300, 60, [([found, asked], 0.3)])
    sites = ["--genotype", genome.vcf([asked, absent, uncovered])]
    hybrid, alone = call(genome, reads, *sites), call(genome, reads, *sites, "--genotype-only")
    assert list(hybrid.records) == [uncovered, found, absent, asked] and hybrid.passed == [found, asked]
    assert list(alone.records) == [uncovered, absent, asked] and alone.counts(asked) == hybrid.counts(asked)
    assert (
        alone.filters(absent) == {"RefCall"} and alone.counts(absent)[0] > 40 and alone.counts(uncovered) == (0, 0, 0)
    )


def test_a_panel_holds_what_recurs_in_normals(genome, call, tmp_path):
    recurrent, once = genome.snv(2900), genome.snv(3200)
    normals = [
        genome.bam(genome.tiling(2800, 3300, 50, [(alleles, 0.2)]), f"n{len(alleles)}.bam")
        for alleles in ([recurrent], [recurrent, once])
    ]
    run("pon", "--normal", normals[0], "--normal", normals[1], "--fasta", genome.fasta, "--outdir", tmp_path)
    result = call(genome, genome.tiling(2800, 3300, 60, [([recurrent, once], 0.3)]), "--pon", tmp_path / "pon.vcf.gz")
    assert result.passed == [once] and result.filters(recurrent) == {"NonSomatic"}
    with pytest.raises(InputError, match="given twice"):
        run("pon", "--normal", normals[0], "--normal", normals[0], "--fasta", genome.fasta, "--outdir", tmp_path)


def test_a_resource_that_lists_few_heterozygous_sites_fails_qc(simulated, tmp_path):
    folder = simulated("illumina")
    run(
        "call",
        *inputs(folder)[:6],
        "--germline-resource",
        folder / "truth.vcf.gz",
        "--threads",
        1,
        "--outdir",
        tmp_path,
    )
    result = Result(tmp_path)
    assert result.summary["qc"]["state"] == "fail" and "##somacall_qc=fail" in str(result.header)


def test_evidence_of_a_newer_format_is_refused(simulated, tmp_path):
    folder = simulated("illumina")
    run("scan", *inputs(folder), "--threads", 1, "--outdir", tmp_path)
    description = json.loads((tmp_path / "scan.json").read_text())
    (tmp_path / "scan.json").write_text(json.dumps(description | {"format": 99}))
    with pytest.raises(InputError, match="newer"):
        run("classify", "--evidence", tmp_path, "--fasta", folder / "reference.fa", "--outdir", tmp_path / "out")


def test_paths_with_spaces_and_an_unindexed_fasta_work(simulated, tmp_path):
    folder = shutil.copytree(simulated("illumina"), tmp_path / "my data")
    (folder / "reference.fa.fai").unlink()
    run("call", *inputs(folder), "--threads", 2, "--outdir", tmp_path / "my results")
    assert Result(tmp_path / "my results").passed and not (folder / "reference.fa.fai").exists()


@pytest.mark.parametrize("name", ["../escape", "a/b", "tab\there", "", "-rf"])
def test_a_name_cannot_leave_the_outdir(genome, call, name):
    with pytest.raises(InputError, match="cannot be a sample's name"):
        call(genome, [], sample=name)


def test_calling_imports_no_torch(simulated, tmp_path):
    words = ["call", *map(str, inputs(simulated("illumina"), True)), "--threads", "1", "--outdir", str(tmp_path)]
    code = f"import sys; from somacall.cli.main import somacall as s; s.main({words}, standalone_mode=False)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def test_the_docs_list_every_filter_and_field(pytestconfig):
    page = (pytestconfig.rootpath / "docs/output.md").read_text()
    for declared in (*filters.FILTERS, *fields.ANNOTATION, *fields.INFO, *fields.FORMAT, fields.PHASE_SET):
        assert f"| `{declared.name}` | {declared.meaning} |" in page


@pytest.mark.parametrize("sex", ["XX", "XY"])
def test_sex_chromosomes_are_called_and_the_sex_is_inferred(tmp_path, sex):
    sizes = ["--length", 1_500_000, "--contigs", 2, "--depth", 25, "--mutations-per-mb", 100, "--no-copy-number"]
    run("simulate", "--sex", sex, *sizes, "--compression", 0, "--outdir", tmp_path)
    run("call", *inputs(tmp_path), "--purity", 0.6, "--threads", 1, "--outdir", tmp_path)
    result = Result(tmp_path)
    assert result.summary["sex"] == sex
    passing = {result.records[allele].contig.removeprefix("chr") for allele in result.passed}
    assert "X" in passing and ("Y" in passing) == (sex == "XY")


def call_swapped(folder, *tumor):
    run(
        "simulate", "--depth", 30, "--normal-depth", 30, "--purity", 0.8, "--compression", 0, *tumor, "--outdir", folder
    )
    swapped = ["--tumor", folder / "normal.bam", "--normal", folder / "tumor.bam", "--sample", "s"]
    run("call", *swapped, "--fasta", folder / "reference.fa", "--threads", 1, "--outdir", folder)
    return Result(folder)


@pytest.mark.parametrize(
    "tumor", [("--length", 400_000, "--mutations-per-mb", 300, "--no-copy-number"), ("--length", 1_500_000)]
)
def test_a_swapped_pair_stops_the_run(tmp_path, tumor):
    with pytest.raises(InputError, match="swapped"):
        call_swapped(tmp_path, *tumor)


def test_a_swap_that_is_not_clear_is_a_warning(tmp_path):
    qc = call_swapped(tmp_path, "--length", 400_000, "--mutations-per-mb", 60, "--no-copy-number").summary["qc"]
    assert qc["state"] == "warn" and "may be swapped" in qc["findings"][0]["reason"]


@pytest.mark.parametrize("paired", [False, True])
def test_colo829s_seven_variants_pass(data, tmp_path, paired):
    reads = data / "reads/colo829"
    fasta, other = (
        reads / "reference.fa.gz",
        ["--normal", reads / "normal.bam"] if paired else ["--no-germline-resource"],
    )
    run("call", "--tumor", reads / "tumor.bam", *other, "--fasta", fasta, "--sample", "s", "--outdir", tmp_path)
    assert compare(reads / "truth.vcf", tmp_path / "s.vcf.gz", Reference(fasta)).truth["label"].tolist() == ["TP"] * 7
    assert "BRAF" in Result(tmp_path).records[140453135, "A", "T"].info["HOTSPOT"]


def test_a_germline_allele_that_lost_its_partner_is_not_somatic(genome, call):
    germline = genome.snv(3000)
    normal = genome.bam(genome.tiling(2800, 3300, 30, [([germline], 0.35)], seed=1), "normal.bam")
    result = call(genome, genome.tiling(2800, 3300, 80, [([germline], 1)]), "--normal", normal)
    assert result.filters(germline) == {"Germline"}


def test_homozygous_neighbours_make_no_cluster(genome, call):
    somatic, homozygous = genome.snv(3000), [genome.snv(2950), genome.snv(3060)]
    assert somatic in call(genome, genome.tiling(2800, 3300, 60, [(homozygous, 1), ([somatic], 0.4)])).passed
