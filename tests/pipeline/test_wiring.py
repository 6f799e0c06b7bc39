"""Parameters, profiles, stubs and the other workflows, on the real engine."""

import json
import re
from pathlib import Path

import pytest

from somacall import __version__

ROOT = Path(__file__).parents[2]
PARAMETERS = {
    name: rule
    for group in json.loads((ROOT / "nextflow_schema.json").read_text())["$defs"].values()
    for name, rule in group["properties"].items()
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_every_process_has_its_script_a_stub_a_label_and_versions():
    modules = sorted((ROOT / "modules").glob("*.nf"))
    assert [path.stem for path in modules] == sorted(path.stem for path in (ROOT / "bin").iterdir())
    for path in modules:
        parts = (f"process {path.stem.upper()} ", f" {path.stem}.sh", "stub:", "label 'process_", "emit: versions")
        assert all(part in path.read_text() for part in parts), path
    assert [path.stem for path in modules if "process_gpu" in path.read_text()] == ["fit_model"]


@pytest.mark.parametrize(
    ("profiles", "expected"),
    [
        (
            "awsbatch,docker",
            ["process.executor = 'awsbatch'", "aws.batch.maxSpotAttempts = 5", "docker.enabled = true"],
        ),
        ("podman,googlebatch", ["process.executor = 'google-batch'", "google.batch.maxSpotAttempts = 5"]),
        ("azurebatch,singularity", ["process.executor = 'azurebatch'", "singularity.enabled = true"]),
        ("gpu,slurm,apptainer,python", ["process.executor = 'slurm'", "--gres=gpu:1", "bin/activate", "apptainer."]),
    ],
)
def test_profiles_combine_and_agree_with_the_schema_and_the_package(tmp_path, nextflow, profiles, expected):
    result = nextflow(tmp_path, "config", "-flat", "-profile", profiles, ROOT)
    assert all(line in result.stdout for line in [*expected, "process_gpu'.accelerator"]), result.stdout
    config = dict(line.split(" = ", 1) for line in result.stdout.splitlines() if " = " in line)
    preset = {key[7:]: value.strip("'") for key, value in config.items() if re.fullmatch(r"params\.\w+", key)}
    assert preset.keys() <= PARAMETERS.keys()
    assert {name: value for name, value in preset.items() if value != "null" and name != "genomes"} == {
        name: json.dumps(rule["default"]).strip('"') for name, rule in PARAMETERS.items() if "default" in rule
    }
    assert config["manifest.version"] == f"'{__version__}'"
    assert config["process.ext.images"].endswith(f":{__version__}'")


def test_help_lists_the_parameters(tmp_path, pipeline):
    output = pipeline(tmp_path, "--help").output
    assert all(f"--{name} " in output for name, rule in PARAMETERS.items() if not rule.get("hidden"))


def test_every_wrong_parameter_is_refused_at_once(tmp_path, pipeline):
    wrong = ["--germline_resourse", "x", "--scatter", 0, "--assay", "rna", "--genotype_only", "no", "--fasta", "gone"]
    run = pipeline(tmp_path, *wrong, fails=True)
    for words in (
        "Did you mean --germline_resource?", "--scatter: 0 is not 1 or more", "--assay: rna is not one of",
        "--genotype_only: no is neither", "--fasta: gone does not exist", "--input: the call workflow needs it",
    ):  # fmt: skip
        assert words in run.output
    assert not run.tasks


def test_a_name_under_two_patients_stops_the_run_before_any_scan(tmp_path, pipeline):
    touch(tmp_path, "ref.fa", "a.bam", "a.bai")
    (tmp_path / "sheet.csv").write_text("patient,status,sample,bam\nP,1,S,a.bam\nQ,1,S,gone.bam\n")
    run = pipeline(tmp_path, "-stub", "--input", "sheet.csv", "--fasta", "ref.fa", fails=True)
    assert "row 3: sample S is also in row 2, under patient P" in run.output and "gone.bam: no such file" in run.output
    assert not run.states("SCAN")


def test_a_sarek_cohort_with_a_genomes_resources_loses_no_sample(tmp_path, pipeline):
    rows = [f"P{n},1,T{n},T{n}/reads.cram," for n in range(12)] + [f"P{n},0,N{n},N{n}/reads.cram," for n in (1, 2)]
    touch(
        tmp_path,
        "ref.fa",
        "gnomad.vcf.gz",
        "dbsnp.vcf",
        "own.vcf",
        *(row.split(",")[3] + end for row in rows for end in ("", ".crai")),
    )
    (tmp_path / "sheet.csv").write_text("\n".join(["patient,status,sample,cram,crai", *rows]))
    mirror = {
        "GRCh38": {"germline_resource": ["gnomad.vcf.gz", "dbsnp.vcf"], "pon": ["replaced.vcf"], "pon_positions": []}
    }
    (tmp_path / "params.json").write_text(json.dumps({"genomes": mirror, "genome": "GRCh38", "pon": ["own.vcf"]}))
    run = pipeline(tmp_path, "-stub", "-params-file", "params.json", "--input", "sheet.csv", "--fasta", "ref.fa")
    samples = run.manifest["samples"]
    assert [(sample["sample"], sample["state"]) for sample in samples] == [(f"T{n}", "done") for n in range(12)]
    assert [sample["sample"] for sample in samples if sample["normal"]] == ["T1", "T2"]
    assert len(list(run.outdir.glob("samples/*/*.vcf.gz"))) == 12
    assert [given["name"] for given in run.manifest["inputs"]] == [
        "sheet.csv",
        "ref.fa",
        "gnomad.vcf.gz",
        "dbsnp.vcf",
        "own.vcf",
    ]


def test_a_run_in_which_every_sample_fails_still_accounts_for_them(tmp_path, pipeline):
    touch(tmp_path, "ref.fa")
    (tmp_path / "sheet.csv").write_text("sample,bam_tumor\nS,gone.bam\n")
    run = pipeline(tmp_path, "-stub", "--input", "sheet.csv", "--fasta", "ref.fa", fails=True)
    assert [(sample["sample"], sample["state"]) for sample in run.manifest["samples"]] == [("S", "failed")]
    assert "S: sheet.csv, row 2: " in run.output and (run.outdir / "multiqc/multiqc_report.html").exists()


def test_the_stubs_of_training(tmp_path, pipeline):
    touch(tmp_path, "ref.fa", "a.bam", "a.bai", "truth.vcf")
    (tmp_path / "sheet.csv").write_text("sample,bam_tumor,truth\nA,a.bam,truth.vcf\nB,a.bam,truth.vcf\n")
    run = pipeline(tmp_path, "-stub", "--workflow", "train", "--input", "sheet.csv", "--fasta", "ref.fa")
    assert run.states("TENSORIZE") == ["COMPLETED"] * 2 and (run.outdir / "model/card.json").is_file()


def test_the_stubs_of_blindspots(tmp_path, pipeline):
    touch(tmp_path, "ref.fa", "truth.vcf", "a/calls.vcf", "b/calls.vcf", "good.bed")
    options = ["--truth", "truth.vcf", "--query", "ont=a/calls.vcf,hifi=b/calls.vcf", "--predict", "truth.vcf"]
    run = pipeline(
        tmp_path, "-stub", "--workflow", "blindspots", "--fasta", "ref.fa", "--regions", "good.bed", *options
    )
    published = sorted(
        str(path.relative_to(run.outdir / "blindspots")) for path in run.outdir.glob("blindspots/**/*.*")
    )
    assert published == [
        "comparisons/hifi/summary.json", "comparisons/ont/summary.json", "context_model/model.json",
        "predictions/predictions.tsv",
    ]  # fmt: skip


def test_the_stubs_of_refiltering(tmp_path, pipeline):
    touch(tmp_path, "a/calls.vcf", "b/calls.vcf", "known.maf", "truth.maf")
    options = ["--vcfs", "{a,b}/*.vcf", "--known", "known.maf", "--truth", "truth.maf"]
    run = pipeline(tmp_path, "-stub", "--workflow", "refilter", *options)
    assert (run.outdir / "refilter/training/thresholds.json").is_file() and (run.outdir / "refilter/calls").is_dir()
