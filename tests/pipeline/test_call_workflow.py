"""The call workflow on the real engine. One lab's three nights share a folder, as scheduled runs do."""

import gzip
import hashlib
import json
import shutil
import zlib
from pathlib import Path

import pysam
import pytest

from somacall.comparison.labels import compare
from somacall.comparison.metrics import summarize
from somacall.store.evidence import Evidence

# The first scan of `lone tumor` is killed, as if for memory; and this installation has no MultiQC.
FLAKY = """import os, pathlib, sys
killed = pathlib.Path(__file__).with_name("killed")
if sys.argv[0].endswith("scan.py") and "--sample=lone tumor" in sys.argv and not killed.exists():
    killed.touch()
    os._exit(137)
sys.modules["multiqc"] = None
"""
HEADER = "\ufeffSample;bam_tumor;bam_normal;lane;intervals"
PAIR = [f"00123;../reads/lane{lane}/tumor.bam;../reads/normal.bam;{lane}" for lane in (1, 2)]
LONE = "lone tumor;../reads/tumor.bam;;;../reads/panel.bed"


def records(vcf):
    with gzip.open(vcf, "rt") as file:
        return [line for line in file if not line.startswith("##")]


def results_of(outdir, sample):
    folder = outdir / "samples" / sample
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def write_lane(merged, lane, path):
    path.parent.mkdir()
    with pysam.AlignmentFile(merged) as source, pysam.AlignmentFile(path, "wb", template=source) as target:
        for read in source:
            if zlib.crc32(read.query_name.encode()) % 2 == lane % 2:
                target.write(read)
    pysam.index(str(path))


@pytest.fixture(scope="module")
def lab(tmp_path_factory, somacall):
    lab = tmp_path_factory.mktemp("lab") / "our lab"
    reads = lab / "reads"
    somacall(
        "simulate", "--length", 120_000, "--contigs", 3, "--normal-depth", 25, "--mutations-per-mb", 200,
        "--outdir", reads,
    )  # fmt: skip
    pysam.tabix_compress(str(reads / "reference.fa"), str(reads / "unindexed.fa.gz"))
    for lane in (1, 2):
        write_lane(reads / "tumor.bam", lane, reads / f"lane{lane}/tumor.bam")
    (reads / "panel.bed").write_text("chr1\t0\t40000\nchr3\t1000\t39000\n")
    start = pysam.FastaFile(str(reads / "reference.fa")).fetch("chr1").upper().index("ATG") + 1
    gene = f'\t{start}\t{start + 35_999}\t.\t+\t0\tgene_id "LONG1"; transcript_id "T1";\n'
    (reads / "genes.gtf").write_text(f"chr1\tlab\texon{gene}chr1\tlab\tCDS{gene}")
    whole = (reads / "tumor.bam").read_bytes()
    damage = len(whole) * 5 // 6  # in the last contig, where only a scan comes upon it
    (reads / "damaged.bam").write_bytes(whole[:damage] + bytes(100) + whole[damage + 100 :])
    shutil.copy(reads / "tumor.bam.bai", reads / "damaged.bam.bai")
    for folder in ("sheets", "tools"):
        (lab / folder).mkdir()
    (lab / "tools/sitecustomize.py").write_text(FLAKY)
    return lab


@pytest.fixture(scope="module")
def nights(lab, pipeline):
    """Each night's run, with its manifest and the files of sample 00123 as they were that morning."""

    def night(rows, *options, fails):
        sheet, text = lab / "sheets/tonight.csv", "\r\n".join([HEADER, *rows])
        if not sheet.exists() or sheet.read_bytes() != text.encode():
            sheet.write_bytes(text.encode())
        inputs = ["--input", "sheets/tonight.csv", "--fasta", "reads/unindexed.fa.gz", "--scatter", 2]
        inputs += ["--annotation", "reads/genes.gtf"]
        run = pipeline(lab, *inputs, "--germline_resource", "reads/resource.vcf.gz", *options, fails=fails)
        return run, run.manifest, results_of(run.outdir, "00123")

    first = night([*PAIR, LONE, "damaged;../reads/damaged.bam;", "absent;../reads/absent.bam;"], fails=True)
    shutil.copytree(lab / "results", lab / "first")
    (lab / "results/samples/00123/00123.left_over.png").touch()
    stricter = ["-resume", "--min_qual", 59, "--save_evidence", "false", "--read_pictures", "false"]
    second = night([*PAIR, "lone tumor;../reads/absent.bam;"], *stricter, fails=True)
    third = night([*PAIR, "lone tumor;../reads/absent.bam;"], *stricter, fails=True)
    return first, second, third


def test_bad_samples_are_named_and_stop_no_other(nights, lab):
    run, manifest, _ = nights[0]
    samples = {sample["sample"]: sample for sample in manifest["samples"]}
    assert {name: sample["state"] for name, sample in samples.items()} == {
        "00123": "done", "lone tumor": "done", "damaged": "failed", "absent": "failed",
    }  # fmt: skip
    assert manifest["state"] == "incomplete"
    assert "shard 2/2" in samples["damaged"]["reason"] and "truncated or damaged" in samples["damaged"]["reason"]
    assert "row 6" in samples["absent"]["reason"] and "no such file" in samples["absent"]["reason"]
    ending = run.output.partition("The run is incomplete")[2]
    assert "damaged: " in ending and "absent: " in ending and "report" not in ending
    assert sorted(path.name for path in (lab / "first/samples").iterdir()) == ["00123", "lone tumor"]


def test_a_killed_task_is_retried_and_a_bad_input_is_not(nights):
    failed = sorted((task["exit"], task["name"]) for task in nights[0][0].tasks if task["status"] == "FAILED")
    scans = [(status, name.partition("(")[2][:7]) for status, name in failed if "SCAN" in name]
    assert scans[0] == ("1", "damaged") and set(scans[1:]) == {("137", "lone tu")}


@pytest.mark.parametrize("sample", ["00123", "lone tumor"])
def test_records_of_lanes_and_shards_equal_the_commands(nights, lab, somacall, sample):
    reads = lab / "reads"
    pair = [
        "--tumor",
        reads / "lane1/tumor.bam",
        "--tumor",
        reads / "lane2/tumor.bam",
        "--normal",
        reads / "normal.bam",
    ]
    lone = ["--tumor", reads / "tumor.bam", "--intervals", reads / "panel.bed"]
    somacall(
        "call", *(pair if sample == "00123" else lone), "--annotation", reads / "genes.gtf",
        "--fasta", reads / "reference.fa", "--germline-resource", reads / "resource.vcf.gz", "--sample", sample,
        "--threads", 1, "--outdir", lab / "direct",
    )  # fmt: skip
    published = records(lab / f"first/samples/{sample}/{sample}.vcf.gz")
    assert published == records(lab / f"direct/{sample}.vcf.gz")
    assert published[0].rstrip("\n").split("\t")[9] == sample
    assert sum("\tPASS\t" in line for line in published) >= 10
    folder = lab / "first/samples" / sample
    assert "LONG1" in (folder / f"{sample}.variants.tsv").read_text()
    for table in ("variants.tsv", "genes.tsv", "hotspots.tsv", "maf"):
        assert (folder / f"{sample}.{table}").read_text() == (lab / f"direct/{sample}.{table}").read_text()
    assert Evidence(sorted(folder.glob(f"{sample}.evidence/shard-*"))).sample == sample  # it verifies every table


def test_the_manifest_holds_what_lies_behind_a_result(nights, lab):
    _, manifest, files = nights[0]
    sample = manifest["samples"][0]
    assert sample["results"] == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert sample["normal_index_sha256"] == hashlib.sha256((lab / "reads/normal.bam.bai").read_bytes()).hexdigest()
    indexes = b"".join(Path(f"{lane}.bai").read_bytes() for lane in sample["lanes"]["tumor"])
    assert len(sample["lanes"]["tumor"]) == 2 and sample["tumor_index_sha256"] == hashlib.sha256(indexes).hexdigest()
    targets = (lab / "reads/panel.bed").read_bytes()
    assert manifest["samples"][1]["intervals_sha256"] == hashlib.sha256(targets).hexdigest()
    assert sample["model"] == json.loads(files["00123.summary.json"])["model"]
    checksums = {given["role"]: given["sha256"] for given in manifest["inputs"]}
    assert checksums["fasta"] == hashlib.sha256((lab / "reads/unindexed.fa.gz").read_bytes()).hexdigest()
    assert manifest["settings"]["scatter"] == 2
    assert manifest["versions"]["scan"] == f"somacall {manifest['versions']['pipeline']}"


def test_a_new_threshold_reruns_no_scan(nights):
    (_, _, before), (run, _, after), _ = nights
    assert run.states("SCAN") == ["CACHED"] * 2 and run.states("PURITY") == ["CACHED"]
    assert run.states("CLASSIFY") == ["COMPLETED"]
    low = [gzip.decompress(files["00123.vcf.gz"]).count(b"\tPASS\t") for files in (before, after)]
    assert low[1] < low[0]


def test_the_case_page_has_read_pictures_unless_they_are_turned_off(nights):
    (_, _, first), (run, _, second), _ = nights
    assert b"</figcaption><svg" in first["00123.case.html"] and b"</figcaption><svg" not in second["00123.case.html"]
    assert "--tumor=" not in run.commands("CLASSIFY")["00123"]


def test_old_and_new_files_never_mix(nights, lab):
    assert "00123.left_over.png" not in nights[1][2]
    assert not (lab / "results/samples/00123/00123.evidence").exists()  # false is false
    assert [path.name for path in (lab / "results/samples").iterdir()] == ["00123"]
    kept = lab / "results/superseded/lone tumor/lone tumor.vcf.gz.old"
    assert kept.read_bytes() == (lab / "first/samples/lone tumor/lone tumor.vcf.gz").read_bytes()


def test_resume_reruns_nothing_that_is_done(nights):
    _, (_, _, before), (run, _, after) = nights
    assert {task["status"] for task in run.tasks if "REPORT" not in task["name"]} == {"CACHED"}
    assert after == before


def test_the_test_profile_finds_its_truth_and_reports(tmp_path, pipeline):
    run = pipeline(tmp_path, "-profile", "test")
    assert run.manifest["state"] == "complete"
    data = Path(run.manifest["settings"]["input"]).parent
    for sample, truth in (("paired", data / "truth.vcf.gz"), ("tumor_only", data / "ont/truth.vcf.gz")):
        assert summarize(compare(truth, run.outdir / f"samples/{sample}/{sample}.vcf.gz"))["snv"]["f1"] > 0.7
        link = f"../samples/{sample}/{sample}.case.html"
        assert link in (run.outdir / "multiqc/multiqc_report.html").read_text()
        assert (run.outdir / "multiqc" / link).is_file()
