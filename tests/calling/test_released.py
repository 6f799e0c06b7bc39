"""What users stored with release 0.1.0 still opens, with no further option."""

import json
import shutil

import pandas as pd
import pytest

from somacall.blindspots.model import ContextModel
from somacall.errors import InputError
from somacall.evidence.encoding import FEATURE_NAMES
from somacall.models.bundle import load_bundle
from somacall.refilter.cutoffs import read_thresholds
from tests.calling.conftest import Result, run

pytestmark = pytest.mark.real
FASTAS = {"COLO829": "reads/colo829/reference.fa.gz", "spiked": "reference/GRCh37.20_21.fa.gz"}
TERT_DOUBLET = (1295227, "GG", "AA")


@pytest.fixture
def released(data):
    return data / "released/0.1.0"


@pytest.fixture
def classify(data, released, tmp_path):
    def classify(sample, *options, evidence=None):
        evidence = evidence or released / f"results/{sample}.evidence"
        run("classify", "--evidence", evidence, "--fasta", data / FASTAS[sample], "--outdir", tmp_path, *options)
        return Result(tmp_path, sample)

    return classify


def agrees(result, earlier):
    """The forest that judged this evidence is no longer shipped, so calls near the threshold may change sides."""
    sure = {allele for allele in earlier.passed if earlier.records[allele].qual >= 10}
    lost, gained = sure - set(result.passed), set(result.passed) - set(earlier.passed)
    return len(lost) <= 0.05 * len(sure) and len(gained) <= max(0.05 * len(sure), 1)


@pytest.mark.parametrize("sample", FASTAS)
def test_evidence_gives_its_calls_and_advises_a_new_scan(released, classify, sample):
    result, earlier = classify(sample), Result(released / "results", sample)
    assert agrees(result, earlier)
    assert "scan again" in result.summary["qc"]["findings"][-1]["reason"]


def test_a_doublet_in_old_evidence_stays_whole_and_takes_its_own_name(classify, tmp_path):
    result = classify("COLO829")
    assert [allele for allele in result.records if abs(allele[0] - TERT_DOUBLET[0]) < 2] == [TERT_DOUBLET]
    status = pd.read_csv(tmp_path / "COLO829.hotspots.tsv", sep="\t").set_index("name")["status"]
    assert (status["TERT promoter CC228-229TT"], status["TERT promoter C228T"]) == ("called", "other_allele")


def test_evidence_of_networks_that_are_no_longer_shipped_keeps_its_stored_scores(released, classify, tmp_path):
    copy = shutil.copytree(released / "results/spiked.evidence", tmp_path / "copy", copy_function=shutil.copyfile)
    description = json.loads((copy / "scan.json").read_text())
    description["scan"]["model"]["scan_checksum"] = "retired"
    (copy / "scan.json").write_text(json.dumps(description))
    assert agrees(classify("spiked", evidence=copy), Result(released / "results", "spiked"))
    with pytest.raises(InputError, match="not this model's"):
        classify("spiked", "--model", released / "bundle", evidence=copy)


def test_the_bundle_panel_and_context_model_serve_a_new_call(data, released, classify, tmp_path):
    assert classify("spiked", "--model", released / "bundle").passed
    inputs = ["--tumor", data / "reads/illumina/NA12878.bam", "--fasta", data / FASTAS["spiked"], "--sample", "s"]
    stored = ["--model", released / "bundle", "--pon", released / "panel/pon.vcf.gz"]
    stored += ["--context-model", released / "context_model"]
    run("call", *inputs, *stored, "--region", "20:10000001-10030000", "--threads", 1, "--outdir", tmp_path)
    result = Result(tmp_path)
    assert sum(record.info["PON"] for record in result.records.values()) > 10
    assert result.summary["model"]["name"] == load_bundle(released / "bundle", None).name
    assert max(record.qual for record in result.records.values()) > 10 and result.summary["errors"]["bases"] > 1e6
    assert result.summary["power"]["context_model"] and ContextModel.load(released / "context_model").metric == "recall"


def test_old_evidence_makes_a_panel_a_forest_and_a_purity(data, released, tmp_path):
    evidence, fasta = ["--evidence", released / "results/spiked.evidence"], ["--fasta", data / FASTAS["spiked"]]
    run("pon", *evidence, *fasta, "--min-normals", 1, "--outdir", tmp_path)
    run("purity", *evidence, "--outdir", tmp_path)
    truth = ["--truth", released / "results/spiked.truth.vcf.gz"]
    run("forest", *evidence, *fasta, *truth, "--model", released / "bundle", "--trees", 10, "--outdir", tmp_path / "b")
    assert (tmp_path / "pon.vcf.gz").is_file() and (tmp_path / "b/card.json").is_file()


def test_examples_and_thresholds_open(released):
    pytest.importorskip("torch")
    from somacall.training.examples import ExampleFolders

    assert ExampleFolders([released / "examples"]).platform == "illumina"
    assert read_thresholds(released / "thresholds.json")


def test_the_examples_train_and_fine_tune(released, tmp_path):
    pytest.importorskip("torch")
    options = ["--examples", released / "examples", "--steps", 10, "--batch-size", 16, "--trees", 10, "--threads", 1]
    run("train", *options, "--validation-share", 0.4, "--outdir", tmp_path / "new")
    run(
        "train", *options, "--validation-share", 0.4, "--fine-tune", released / "bundle", "--outdir", tmp_path / "tuned"
    )
    new, tuned, base = (
        load_bundle(path, "illumina") for path in (tmp_path / "new", tmp_path / "tuned", released / "bundle")
    )
    assert new.features == list(FEATURE_NAMES) and tuned.features == base.features
    assert tuned.card["training"]["fine_tuned_from"]["checksum"] == base.checksum != tuned.checksum


def test_results_are_reported_and_explained(data, released, tmp_path, capsys):
    pytest.importorskip("multiqc")
    run("report", "--results", released / "results", "--manifest", released / "manifest.json", "--outdir", tmp_path)
    assert "COLO829" in next(tmp_path.glob("*.html")).read_text()
    reads = ["--tumor", data / "reads/colo829/tumor.bam", "--fasta", data / FASTAS["COLO829"], "--no-attribution"]
    results = ["--results", released / "results", "--sample", "COLO829"]
    run("explain", "--position", "7:140453136", *reads, *results, "--outdir", tmp_path)
    assert "7:140453136 A>T was called (PASS)" in capsys.readouterr().out


def test_every_option_is_still_taken(released, capsys):
    for line in (released / "options.txt").read_text().splitlines():
        command, options = line.split(":")
        run(*command.split(), "--help")
        words = capsys.readouterr().out.replace(",", " ").split()
        assert set(options.split()) <= set(words), command
