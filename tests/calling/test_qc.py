"""A fault of the input is a finding, and the same input without it has none."""

import json
import shutil

import pandas as pd
import pysam
import pytest

from somacall.classify.burden import burden
from somacall.classify.qc.damage import call_load, error_load
from somacall.errors import InputError
from tests.calling.conftest import Result, run


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    sizes = ["--length", 90_000, "--contigs", 3, "--depth", 40, "--normal-depth", 30, "--mutations-per-mb", 150]
    run("simulate", *sizes, "--no-copy-number", "--unlisted-per-mb", 0, "--outdir", folder)
    return folder


@pytest.fixture
def called(pair, tmp_path):
    def called(*options, tumor="tumor.bam", normal=None, fasta="reference.fa", resource="resource.vcf.gz"):
        files = {"tumor": tumor, "normal": normal, "fasta": fasta, "germline-resource": resource}
        given = [f"--{role}={pair / path}" for role, path in files.items() if path]
        run("call", *given, "--sample", "s", "--threads", 1, "--outdir", tmp_path / "out", *options)
        return Result(tmp_path / "out")

    return called


def findings(result, state):
    return " | ".join(found["reason"] for found in result.summary["qc"]["findings"] if found["state"] == state)


def unassessed(result, reason):
    table = pd.read_csv(result.folder / "s.unassessed.bed", sep="\t", names=["chrom", "start", "end", "reason"])
    table = table[table["reason"] == reason]
    return (table["end"] - table["start"]).groupby(table["chrom"]).sum().to_dict()


def without_chr3(bam, folder):
    pysam.view("-b", "-o", str(folder / "part.bam"), str(bam), "chr1", "chr2", catch_stdout=False)
    pysam.index(str(folder / "part.bam"))
    return folder / "part.bam"


def with_chr3(change, pair, folder):
    with pysam.FastaFile(str(pair / "reference.fa")) as fasta:
        contigs = {name: fasta.fetch(name) for name in fasta.references}
    contigs["chr3"] = change(contigs["chr3"])
    (folder / "other.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in contigs.items()))
    return folder / "other.fa"


@pytest.mark.parametrize("normal", [None, "normal.bam"])
def test_a_sound_sample_passes(called, normal):
    summary = called(normal=normal).summary
    assert summary["qc"] == {"state": "pass", "findings": []} and summary["contamination"] == 0
    assert summary["tmb"] is None and "Mb were assessed" in summary["tmb_note"]


def test_a_chromosome_missing_from_an_exome_without_its_targets(called, pair, tmp_path):
    result = called("--assay", "exome", tumor=without_chr3(pair / "tumor.bam", tmp_path))
    assert "nothing of chr3" in findings(result, "fail") and "without --intervals" in findings(result, "warn")


@pytest.mark.parametrize("targeted", [False, True])
def test_a_chromosome_missing_from_the_tumor(called, pair, tmp_path, targeted):
    (tmp_path / "t.bed").write_text("".join(f"chr{number}\t5000\t20000\n" for number in (1, 2, 3)))
    result = called(*["--intervals", tmp_path / "t.bed"] * targeted, tumor=without_chr3(pair / "tumor.bam", tmp_path))
    assert "chr3 (0%)" in findings(result, "fail")


@pytest.mark.parametrize("resource", [None, "resource.vcf.gz"])
def test_a_chromosome_missing_from_the_normal(called, pair, tmp_path, resource):
    result = called(normal=without_chr3(pair / "normal.bam", tmp_path), resource=resource)
    assert "the normal" in findings(result, "fail") and "chr3 (0%)" in findings(result, "fail")
    assert unassessed(result, "thin_normal")["chr3"] > 20_000
    power = pd.read_csv(result.folder / "s.targets.tsv", sep="\t", index_col="chrom")["snv_power"]
    passing = {result.records[allele].contig for allele in result.passed}
    assert power["chr1"] > 0 and (power["chr3"] > 0) == ("chr3" in passing) == bool(resource)


def test_a_chromosome_masked_in_the_fasta(called, pair, tmp_path):
    fasta = with_chr3(lambda bases: "N" * len(bases), pair, tmp_path)
    assert "the FASTA has N" in findings(called(fasta=fasta), "fail")
    assert not findings(called(fasta=fasta, tumor=without_chr3(pair / "tumor.bam", tmp_path)), "fail")  # only a gap


def test_a_fasta_shifted_by_one_base(called, pair, tmp_path):
    fasta = with_chr3(lambda bases: bases[1:] + "A", pair, tmp_path)
    result = called("--region", "chr3:5000-7000", normal="normal.bam", fasta=fasta, resource=None)
    assert "other.fa is not what the reads were aligned to" in findings(result, "fail")
    assert "identity could not be checked" in findings(result, "warn")


def test_a_resource_without_a_chromosome(called, pair, tmp_path):
    with pysam.VariantFile(str(pair / "resource.vcf.gz")) as file:
        (tmp_path / "r.vcf").write_text(str(file.header) + "".join(str(r) for r in file if r.contig != "chr3"))
    assert "has a record on chr3" in findings(called(resource=tmp_path / "r.vcf"), "fail")
    paired = called(normal="normal.bam", resource=tmp_path / "r.vcf")
    assert "has a record on chr3" in findings(paired, "warn") and not findings(paired, "fail")


def test_a_copy_of_the_tumor_as_its_normal(called, pair, tmp_path):
    assert "copy of the tumor" in findings(called(normal=without_chr3(pair / "tumor.bam", tmp_path)), "fail")


def test_checks_that_could_not_run(called):
    warned = findings(called("--region", "chr1:10000-10200", normal="normal.bam"), "warn")
    assert "identity could not be checked" in warned and "contamination could not be checked" in warned


def test_another_persons_normal_is_refused_with_counts_or_fails_qc(called, pair, tmp_path):
    own = called(normal="normal.bam")
    run("simulate", "--fasta", pair / "reference.fa", "--depth", 25, "--seed", 99, "--outdir", tmp_path / "donor")
    with pytest.raises(InputError, match=r"different people: of \d+ inherited SNPs, \d+ .* --allow-mismatch"):
        called(normal=tmp_path / "donor/tumor.bam")
    result = called("--allow-mismatch", normal=tmp_path / "donor/tumor.bam")
    assert "different people" in findings(result, "fail") and result.summary["contamination"] == 0
    assert len(set(result.passed) ^ set(own.passed)) <= 2 < len(own.passed)


def test_what_scan_found_and_skipped_is_reported(called, pair, tmp_path):
    description = called("--region", "chr1").folder / "s.evidence/scan.json"
    content = json.loads(description.read_text())
    content["scan"] |= {"findings": [{"state": "fail", "reason": "RNA"}], "skipped_contigs": {"chr3": 5000}}
    description.write_text(json.dumps(content))
    run("classify", "--evidence", description.parent, "--fasta", pair / "reference.fa", "--outdir", tmp_path)
    result = Result(tmp_path)
    assert findings(result, "fail") == "RNA"
    assert result.summary["skipped_contigs"] == unassessed(result, "skipped_contig") == {"chr3": 5000}


def test_a_clean_normal_outranks_dbsnp_but_not_a_panel_of_artifacts(called, pair, tmp_path, caplog):
    somatic = set(called(normal="normal.bam", resource=None).passed)
    with pysam.VariantFile(str(pair / "truth.vcf.gz")) as file:
        rows = "".join(f"{r.contig}\t{r.pos}\t.\t{r.ref}\t{r.alts[0]}\t.\t.\t.\n" for r in file)
    for name, source in (("a.vcf", "dbSNP"), ("b.vcf", "Mutect2")):
        columns = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
        (tmp_path / name).write_text(f"##fileformat=VCFv4.2\n##source={source}\n{columns}\n{rows}")
    left = called("--pon", tmp_path / "b.vcf", normal="normal.bam", resource=None).passed
    assert not [pos for pos, _, _ in left if f"\t{pos + 1}\t" in rows] and not caplog.text
    assert set(called("--pon", tmp_path / "a.vcf", normal="normal.bam", resource=None).passed) == somatic != set()
    assert "a.vcf is dbSNP" in caplog.text and "--germline-resource" in caplog.text
    assert not (somatic - set(left)) & set(called("--pon", tmp_path / "a.vcf").passed)


@pytest.mark.real
def test_colo829s_listed_mutations_pass_with_its_normal(data, called):
    reads = data / "reads/colo829"
    files = {"tumor": reads / "tumor.bam", "normal": reads / "normal.bam", "fasta": reads / "reference.fa.gz"}
    plain, listed = called(**files, resource=None), called(**files, resource=reads / "truth.vcf")
    assert set(listed.passed) >= set(plain.passed) and len(plain.passed) >= 6 and not findings(plain, "fail")


@pytest.mark.real
def test_hcc1395_is_called_without_what_its_normal_lost(data, called):
    reads, fasta = data / "libraries/hcc1395-6p", data / "reference/GRCh38.sparse.fa.gz"
    options = ["--assay", "exome", "--intervals", reads / "regions.bed"]
    result = called(*options, tumor=reads / "tumor.bam", normal=reads / "normal.bam", fasta=fasta, resource=None)
    (stretch,) = result.summary["identity"]["normal_losses"]
    assert stretch["chrom"] == "chr6" and stretch["start"] < 5_000_000 and stretch["end"] > 32_000_000
    assert "lost a haplotype at chr6" in findings(result, "warn") and not findings(result, "fail")
    assert all(result.records[allele].samples[0]["AF"][0] < 0.15 for allele in result.passed)
    assert unassessed(result, "normal_loss")["chr6"] > 2000


def test_another_patient_under_the_same_name_does_not_replace_a_result(called, pair, tmp_path, caplog):
    first = called().vcf.read_bytes()
    for name in ("tumor.bam", "tumor.bam.bai"):
        shutil.copy(pair / name, tmp_path / f"renamed.{name}")
    second = called("--min-qual", 30, tumor=tmp_path / "renamed.tumor.bam").vcf.read_bytes()
    assert first != second and not (tmp_path / "out/superseded").exists()
    third = called(tumor="normal.bam").vcf.read_bytes()
    called()
    kept = [(tmp_path / f"out/superseded/{name}/s.vcf.gz.old").read_bytes() for name in ("s", "s.2")]
    assert kept == [second, third] and "superseded/s.2" in caplog.text


@pytest.mark.parametrize(("rate", "states"), [(0.001, []), (0.005, ["warn"]), (0.05, ["fail"])])
def test_damage_is_named_and_graded(rate, states):
    errors = {"formalin": rate, "oxidation": 0.0, "substitution_rate": 0.001, "found": ["formalin"]}
    found = list(error_load(errors, "illumina", is_normal=False))
    assert [one["state"] for one in found] == states and all("FFPE" in one["reason"] for one in found)


@pytest.mark.parametrize(
    ("count", "alt_count", "substitution", "expected"),
    [
        (300, 30, 2, None),
        (300, 4, 0, "warn.*oxidation"),
        (900, 4, 2, "fail.*formalin"),
        (2000, 50, 1, "fail.*germline"),
    ],
)
def test_calls_in_a_megabase(count, alt_count, substitution, expected):
    columns = {"ref": "C", "alt": "N", "depth": 100, "repeat_copies": 0, "listed": False}
    passed = pd.DataFrame({**columns, "alt_count": alt_count, "substitution": substitution}, range(count))
    said = pd.Series([" ".join(found.values()) for found in call_load(passed, 10**6, None)], dtype="str")
    assert said.str.match(expected).tolist() == [True] if expected else said.empty


def test_tmb_weighs_the_undecided_calls():
    passed = pd.DataFrame({"state": ["somatic"] * 10 + ["undecided"] * 40, "p_somatic": [0.97] * 10 + [0.6] * 40})
    found = burden(passed, 2_000_000, False, "warn")
    assert (found["tmb"], found["tmb_with_undecided"], found["tmb_note"]) == (17, 25, None)
    assert found["tmb_interval"] == pytest.approx([4.795 / 2, 65.92 / 2], rel=0.001)  # from a table of Poisson limits
    assert burden(passed[:0], 10**6, False, "pass")["tmb_interval"] == [0, 3.689]
    for obstacle in ((499_999, False, "pass"), (10**6, True, "pass"), (10**6, False, "fail")):
        found = burden(passed, *obstacle)
        assert found["tmb"] is found["tmb_interval"] is None and found["tmb_note"]
