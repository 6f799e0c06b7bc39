import json
import shutil
import socket

import pytest

from somacall.errors import InputError
from somacall.models.bundle import SHIPPED
from somacall.report.found import find_outputs
from tests.builders import Genome
from tests.calling.conftest import Result, run

pytest.importorskip("multiqc")
NAMES = ("00123", "123", "a.sorted.bam", "a")  # MultiQC would by itself clean the third into the fourth


@pytest.fixture(scope="module")
def called(tmp_path_factory):
    folder = tmp_path_factory.mktemp("called")
    genome = Genome(folder)
    tumor = genome.bam(genome.tiling(300, 1500, 40, [([genome.snv(500)], 0.4)]))
    (folder / "hotspots.tsv").write_text("chrom\tpos\tname\nchr1\t501\t<i>hot</i>\nchr1\t4001\tuncovered\n")
    inputs = ["--tumor", tumor, "--fasta", genome.fasta, "--hotspots", folder / "hotspots.tsv", "--min-qual", 0]
    run("call", *inputs, "--no-germline-resource", "--sample", "s", "--threads", 1, "--outdir", folder / "out")
    truth = genome.vcf([genome.snv(500), genome.snv(900)])
    run("compare", "--truth", truth, "--query", folder / "out/s.vcf.gz", "--no-plots", "--outdir", folder / "compared")
    return folder


def copy_sample(called, folder, name, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    for path in (called / "out").glob("s.*.tsv"):
        shutil.copy(path, folder / f"{name}{path.name[1:]}")
    summary = json.loads((called / "out/s.summary.json").read_text())
    (folder / f"{name}.summary.json").write_text(json.dumps(summary | {"sample": name, **changes}))


def report(folder, *samples):
    (folder / "results").mkdir(exist_ok=True)
    manifest = {"format": 1, "state": "incomplete", "versions": {"nextflow": "24.10.0"}, "samples": samples}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    run("report", "--results", folder / "results", "--manifest", folder / "manifest.json", "--outdir", folder / "out")
    header, *lines = (folder / "out/multiqc_report_data/multiqc_general_stats.txt").read_text().splitlines()
    columns = [name.rpartition("-")[2] for name in header.split("\t")]
    table = {line.split("\t")[0]: dict(zip(columns, line.split("\t"), strict=False)) for line in lines}
    return (folder / "out/multiqc_report.html").read_text(), table


def test_a_run_is_reported_offline_with_names_as_typed(called, tmp_path, monkeypatch):
    connections = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: connections.append(address) or [])
    for name in (*NAMES, "stale"):
        copy_sample(called, tmp_path / "results" / name, name, purity=0.6 if name == "a" else None)
    (tmp_path / "results/model").symlink_to(SHIPPED / "illumina")
    (tmp_path / "results/compared").symlink_to(called / "compared")
    failed = {"sample": "stale", "state": "failed", "reason": "<b>truncated</b>"}
    page, table = report(tmp_path, failed, {"sample": "lost", "state": "done"})

    assert not connections
    assert sorted(table) == sorted([*NAMES, "stale", "lost"])
    assert (table["a"]["purity"], table["123"]["purity"], float(table["00123"]["pass"])) == ("0.6", "n/a", 1)
    assert table["stale"]["result"] == table["lost"]["result"] == "no result"
    assert "&lt;b&gt;truncated" in page and "&lt;i&gt;hot" in page and "<b>truncated" not in page
    assert "<td>uncovered</td><td>chr1:4001</td><td>Not assessed</td>" in page
    assert "<td>snv</td><td>1</td><td>0</td><td>1</td>" in page  # the comparison's TP, FP and FN
    assert "<td>24.10.0</td>" in page and "<td>affirmative</td>" in page
    for plot in ("filter_funnel", "allele_fractions", "mutation_spectrum"):
        assert (tmp_path / f"out/multiqc_report_data/somacall_calls_{plot}_plot.txt").is_file()


def test_each_case_has_its_headline_and_a_link_to_its_page(called, tmp_path):
    folder, header = tmp_path / "results/P #1", "gene\tcopy_number_status\n"
    found = {
        "annotation": {"file": "genes.gtf"}, "coding_tmb": 12.34, "msi": {"state": "unstable"},
        "copy_number": {"amplified": ["<b>ERBB2"], "deleted": [], "note": None},
    }  # fmt: skip
    copy_sample(called, folder, "P #1", **found)
    (folder / "P #1.genes.tsv").write_text(f"{header}<b>ERBB2\tamplified\nKRAS\tneutral\n")
    (folder / "P #1.case.html").touch()
    copy_sample(called, tmp_path / "results", "plain")
    page, table = report(tmp_path)
    cells = ["&lt;i&gt;hot&lt;/i&gt;", "12.3", "unstable", "&lt;b&gt;ERBB2", "none found"]
    assert "</td><td>".join([*cells, '<a href="../results/P%20%231/P%20%231.case.html">']) in page
    assert "</td><td>".join([cells[0], *["not assessed"] * 4, "none"]) in page
    assert (table["P #1"]["coding_tmb"], table["P #1"]["msi"], table["plain"]["msi"]) == ("12.34", "unstable", "n/a")
    run("report", "--results", folder, "--sample-folders", "../samples", "--outdir", tmp_path / "out")
    assert 'href="../samples/P%20%231/P%20%231.case.html"' in (tmp_path / "out/multiqc_report.html").read_text()


def test_the_errors_that_were_found_are_reported(tmp_path):
    sample = ["--length", 30_000, "--contigs", 1, "--depth", 100, "--formalin", 0.01, "--motif-error", 0.1]
    run("simulate", *sample, "--threads", 1, "--outdir", tmp_path)
    inputs = ["--tumor", tmp_path / "tumor.bam", "--fasta", tmp_path / "reference.fa", "--no-germline-resource"]
    run("call", *inputs, "--sample", "s", "--threads", 1, "--outdir", tmp_path / "results")
    page, errors = report(tmp_path)[0], Result(tmp_path / "results").summary["errors"]
    assert "<td>formalin, motif errors</td>" in page and f"<td>{errors['formalin']:.3%}</td>" in page
    assert "GACTC as " in page


def test_a_run_in_which_every_sample_failed(tmp_path):
    page, table = report(tmp_path, {"sample": "only", "state": "failed", "reason": "no index"})
    assert list(table) == ["only"] and table["only"]["qc"] == "fail" and "<td>no index</td>" in page


def test_refiltering_and_blind_spots_have_their_sections(tmp_path):
    folder = tmp_path / "results"
    folder.mkdir()
    scores = {"method": "refilter", "kind": "all", "allele_fraction": "all", "tp": 4321, "mcc": None}
    cutoffs = {"cutoffs": {"snv": {"QD": 2.5}}, "metrics": [scores]}
    fit = {"metric": "recall", "pipelines": ["ont"], "indel": {"variants": 9, "errors": 3, "held_out": {"auroc": 0.87}}}
    tumors = {"<u>t</u>": {"calls": 7, "passed": 5, "failed": {"QD": 2}}}
    files = {"refilter_training": cutoffs, "refilter_summary": cutoffs | {"samples": tumors}, "metrics": fit}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "predictions.tsv").touch()
    (folder / "genes.tsv").write_text("gene\tlikely_missed\nNA\t12\n")
    run("report", "--results", folder, "--outdir", tmp_path)
    page = (tmp_path / "multiqc_report.html").read_text()
    assert page.count("<td>4,321</td>") == 2 and "<td>0.87</td>" in page
    assert "<td>NA</td><td>12</td>" in page and "<td>&lt;u&gt;t&lt;/u&gt;</td><td>7</td><td>5</td>" in page


def test_each_finished_result_is_found_once(called, tmp_path):
    for place in ("monday", "tuesday", "monday/.partial-x1", "superseded/s"):
        copy_sample(called, tmp_path / place, "s")
    (tmp_path / "pipeline_info").mkdir()
    (tmp_path / "monday/loop").symlink_to(tmp_path)
    (tmp_path / "summary.json").write_text('{"by": "another program"}')
    found = find_outputs([tmp_path, tmp_path / "monday"])
    assert [output.name for output in found["calls"]] == [f"s ({tmp_path / day})" for day in ("monday", "tuesday")]
    assert not found["comparison"]


def test_what_cannot_be_reported_is_refused(called, tmp_path):
    with pytest.raises(InputError, match="no output of somacall"):
        run("report", "--results", tmp_path, "--outdir", tmp_path / "out")
    copy_sample(called, tmp_path, "s", format=2)
    with pytest.raises(InputError, match="newer"):
        find_outputs([tmp_path])
    (tmp_path / "s.summary.json").write_text('{"sample": ')
    with pytest.raises(InputError, match="not complete JSON"):
        find_outputs([tmp_path])
