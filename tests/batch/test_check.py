import json
import shutil

import pysam
import pytest

from somacall.batch.check import CheckSettings, check_run
from somacall.batch.locations import Locator
from somacall.errors import InputError
from somacall.formats.samplesheet import read_samplesheet
from somacall.formats.sheet_rows import Reads


def write_bam(path, length=1000, **header):
    header |= {"SQ": [{"SN": "1", "LN": length}]} if length else {"CO": ["unaligned"]}
    pysam.AlignmentFile(str(path), "wb", header=header).close()
    pysam.index(str(path))


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "ref.fa").write_text(">1\n" + "ACGT" * 250 + "\n")
    for name, length in (("t", 1000), ("n", 1000), ("other", 999), ("unaligned", 0)):
        write_bam(tmp_path / f"{name}.bam", length)
    shutil.copy(tmp_path / "t.bam", tmp_path / "bare.bam")
    return tmp_path


def check(lab, rows, more="", **settings):
    (lab / "sheet.csv").write_text(f"sample,bam_tumor,bam_normal{more}\n{rows}")
    sheet = read_samplesheet(lab / "sheet.csv")
    return check_run("sheet.csv", sheet, CheckSettings(lab / "ref.fa", **settings), Locator([str(lab)]))


def test_every_mistake_is_told_at_once_with_its_row(lab, somacall):
    (lab / "sheet.csv").write_text(
        "sample,bam_tumor,bam_normal,platform\ngood,t.bam,n.bam,\na,gone.bam,other.bam,sanger\n"
        "good,bare.bam,n.bam,\nb,unaligned.bam,n.bam,\nc,a$HOME.bam,n.bam,\n"
    )
    *lines, last = somacall("check", lab / "sheet.csv", "--fasta", lab / "ref.fa", fails=True).stderr.splitlines()
    expected = [
        (3, "platform is 'sanger'"), (3, "gone.bam: no such file"), (3, "other.bam: aligned to another assembly"),
        (4, "also in row 2"), (4, "bare.bam: no index"), (5, "Align the reads first"), (6, "cannot hold '$'"),
    ]  # fmt: skip
    for line, (row, words) in zip(lines, expected, strict=True):
        assert line.startswith(f"sheet.csv, row {row}: ") and words in line
    assert "7 mistakes" in last


def test_a_good_sheet_passes_from_any_folder(lab, somacall):
    (lab / "sheet.csv").write_text("sample,bam_tumor,bam_normal\na,t.bam,n.bam\nb,s3://bucket/b.cram,\n")
    assert "1 paired and 1 tumor-only" in somacall("check", "--input", lab / "sheet.csv", "--outdir", lab).stdout
    tumors = [case["tumor"] for case in json.loads((lab / "check.json").read_text())["cases"]]
    assert [tumor["index"] for tumor in tumors] == [f"{lab}/t.bam.bai", "s3://bucket/b.cram.crai"]


def test_a_bad_normal_sets_its_tumors_aside_and_no_others(lab):
    findings = check(lab, "a,t.bam,n.bam\nb,t.bam,other.bam\nc,n.bam,other.bam\n")
    assert findings["runnable"]
    assert [bool(case["problems"]) for case in findings["cases"]] == [False, True, True]


def test_a_lone_tumor_needs_a_resource_or_the_flag(lab):
    refused = check(lab, "a,t.bam,\n")
    assert not refused["runnable"] and "no germline resource" in refused["mistakes"][0]
    assert check(lab, "a,t.bam,\n", no_germline_resource=True)["mistakes"] == []


def test_a_resource_of_another_assembly_stops_the_run(lab):
    (lab / "pon.vcf").write_text(
        "##fileformat=VCFv4.2\n##contig=<ID=1,length=5000>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    )
    findings = check(lab, "a,t.bam,\n", pon=(lab / "pon.vcf",))
    assert not findings["runnable"] and "another assembly" in findings["mistakes"][0]


def test_a_relative_path_may_start_in_either_folder_but_not_in_both(lab):
    (lab / "sheets").mkdir()
    locator = Locator([f"{lab}/sheets", str(lab)])
    assert locator.find("t.bam") == f"{lab}/t.bam"
    shutil.copy(lab / "n.bam", lab / "sheets/t.bam")
    with pytest.raises(InputError, match="may mean"):
        locator.find("t.bam")


def test_in_a_task_only_what_the_pipeline_found_exists(lab):
    (lab / "sheet.csv").write_text("sample,bam_tumor\na,t.bam\n")
    asked = Locator(["gs://lab/run"]).addresses(read_samplesheet(lab / "sheet.csv"))
    assert asked[:3] == ["gs://lab/run/t.bam", "gs://lab/run/t.bam.bai", "gs://lab/run/t.bai"]
    locator = Locator(["gs://lab/run"], {asked[0]: None, asked[2]: None})
    assert locator.find_reads(Reads(2, "a", "t.bam", "")) == (asked[0], asked[2])
    with pytest.raises(InputError, match="no such file"):
        locator.find(f"{lab}/t.bam")


def test_primers_and_every_resource_are_checked(lab):
    (lab / "amplicons.bed").write_text("chr1\t100\t400\n")
    (lab / "not.vcf").write_text("text\n")
    (lab / "good.vcf").write_text("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
    resources = (lab / "good.vcf", lab / "not.vcf")
    mistakes = check(lab, "a,t.bam,\n", primers=lab / "amplicons.bed", germline_resource=resources)["mistakes"]
    assert len(mistakes) == 2 and "not.vcf" in mistakes[0] and "not primers" in mistakes[1]


def test_a_samples_own_bed_sets_it_aside_and_no_other(lab):
    (lab / "panel.bed").write_text("1\t100\t400\n")
    rows = "a,t.bam,n.bam,panel.bed,\nb,t.bam,n.bam,gone.bed,\nc,t.bam,n.bam,panel.bed,panel.bed\n"
    findings = check(lab, rows, ",intervals,primers")
    good, missing, wrong = findings["cases"]
    assert findings["runnable"] and good["assay_files"] == {"intervals": f"{lab}/panel.bed"} and not good["problems"]
    assert "gone.bed: no such file" in missing["problems"][0] and "not primers" in wrong["problems"][0]


def test_lanes_of_two_samples_are_named_as_the_sheet_names_them(lab):
    for name in "xy":
        write_bam(lab / f"{name}.bam", RG=[{"ID": name, "SM": name}])
    (lab / "sheet.csv").write_text("sample,lane,bam_tumor\na,1,/lims/x.bam\na,2,/lims/y.bam\n")
    staged = {f"/lims/{name}": f"{lab}/{name}" for name in ("x.bam", "x.bam.bai", "y.bam", "y.bam.bai")}
    settings = CheckSettings(lab / "ref.fa", no_germline_resource=True)
    [mistake] = check_run("s", read_samplesheet(lab / "sheet.csv"), settings, Locator(["/"], staged))["mistakes"]
    assert mistake.startswith("s, row 2: /lims/y.bam: its sample is y, but that of /lims/x.bam is x")


def test_training_needs_a_truth_or_two_callers(lab):
    (lab / "v.vcf").touch()
    rows = "a,t.bam,,v.vcf,v.vcf,,\nb,t.bam,,,,v.vcf,v.vcf\nc,t.bam,,,,v.vcf,\n"
    columns = ",truth,artifacts,vcf_one,vcf_two"
    [mistake] = check(lab, rows, columns, training=True)["mistakes"]
    assert "row 4: truth is empty" in mistake
    assert "row 3: artifacts is empty" in check(lab, rows, columns, training=True, forest=True)["mistakes"][0]


def test_wrong_annotation_stops_the_run_and_a_large_resource_should_have_an_index(lab, monkeypatch):
    monkeypatch.setattr("somacall.batch.check._WORTH_AN_INDEX", 10)
    (lab / "good.vcf").write_text("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
    findings = check(lab, "a,t.bam,\n", germline_resource=(lab / "good.vcf",), annotation=lab / "ref.fa")
    assert not findings["runnable"] and findings["mistakes"][0].startswith(f"{lab}/ref.fa: ")
    assert "good.vcf has no index" in findings["warnings"][0]


def test_a_wrong_context_model_is_found_before_any_scan(lab, somacall):
    (lab / "sheet.csv").write_text("sample,bam_tumor,bam_normal\na,t.bam,n.bam\n")
    (lab / "model").mkdir()
    given = ["--fasta", lab / "ref.fa", "--context-model", lab / "model", "--outdir", lab]
    somacall("check", lab / "sheet.csv", *given, fails=True)
    findings = json.loads((lab / "check.json").read_text())
    assert not findings["runnable"] and findings["mistakes"][0].startswith(f"{lab}/model")
