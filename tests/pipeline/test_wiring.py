"""Parameters, profiles, stubs and the other workflows, on the real engine."""

import json
import re
from pathlib import Path

from somacall.cli import call, classify, scan
from somacall.formats.samplesheet import COLUMNS

ROOT = Path(__file__).parents[2]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_every_process_has_its_script_a_stub_a_label_and_versions():
    modules = sorted((ROOT / "modules").glob("*.nf"))
    assert [path.stem for path in modules] == sorted(path.stem for path in (ROOT / "bin").glob("*.py"))
    for path in modules:
        parts = (f"process {path.stem.upper()} ", f" {path.stem}.py", "stub:", "label 'process_", "emit: versions")
        assert all(part in path.read_text() for part in parts), path
    assert [path.stem for path in modules if "process_gpu" in path.read_text()] == ["fit_model"]


def options_of(step):
    """Less those that name one case's reads or one task's files."""
    names = {(option.secondary_opts or option.opts)[0][2:].replace("-", "_") for option in step.command.params}
    reads = {"tumor", "tumor_index", "normal", "normal_index", "sample", "normal_sample"}
    return names - reads - {"threads", "outdir", "shard", "evidence", "segmentation"}


def test_every_option_of_call_is_a_parameter_that_reaches_each_step_that_takes_it(parameters):
    assert options_of(call) == options_of(scan) | options_of(classify) <= parameters.keys()
    code = "".join((ROOT / f"workflows/{name}.nf").read_text() for name in ("call", "support/commands"))

    def listed(start):
        return set(re.findall(r"'(\w+)'", code.partition(start)[2].partition("]")[0]))

    # These are also columns of the sheet, so they come with each sample.
    of_scan, of_classify = {"platform", "assay", "intervals", "primers"}, {"sex", "purity", "primers"}
    assert listed("def readingOptions") | listed("scanning =") | of_scan == options_of(scan)
    assert listed("classifying =") | of_classify == options_of(classify)
    for module, names in (("scan", of_scan), ("classify", of_classify)):
        assert all(f" {name}: " in (ROOT / f"modules/{module}.nf").read_text().replace("(", " ") for name in names)


def test_the_sheets_schema_has_every_column():
    columns = json.loads((ROOT / "assets/schema_input.json").read_text())["items"]["properties"]
    assert columns.keys() == {"sample", *COLUMNS} - {"fastq_1", "fastq_2"}


def test_help_lists_the_parameters(tmp_path, pipeline, parameters):
    output = pipeline(tmp_path, "--help").output
    assert all(f"--{name} " in output for name, rule in parameters.items() if not rule.get("hidden"))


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
    rows = [f"P{n},1,T{n},T{n}/reads.cram," for n in range(4)] + [f"P{n},0,N{n},N{n}/reads.cram," for n in (1, 2)]
    touch(
        tmp_path,
        "ref.fa",
        "gnomad.vcf.gz",
        "dbsnp.vcf",
        "own.vcf",
        "genes.gtf",
        *(row.split(",")[3] + end for row in rows for end in ("", ".crai")),
    )
    (tmp_path / "sheet.csv").write_text("\n".join(["patient,status,sample,cram,crai", *rows]))
    # Every address of the genome is replaced, so that nothing is asked of the network.
    mirror = dict.fromkeys(re.findall(r"^ {8}(\w+):", (ROOT / "conf/genomes.config").read_text(), re.MULTILINE), "")
    mirror |= {"germline_resource": ["gnomad.vcf.gz", "dbsnp.vcf"], "pon": ["replaced.vcf"], "annotation": "genes.gtf"}
    given = {"genomes": {"GRCh38": mirror}, "genome": "GRCh38", "pon": ["own.vcf"]}
    (tmp_path / "params.json").write_text(json.dumps(given))
    run = pipeline(tmp_path, "-stub", "-params-file", "params.json", "--input", "sheet.csv", "--fasta", "ref.fa")
    samples = run.manifest["samples"]
    assert [(sample["sample"], sample["state"]) for sample in samples] == [(f"T{n}", "done") for n in range(4)]
    assert [sample["sample"] for sample in samples if sample["normal"]] == ["T1", "T2"]
    assert len(list(run.outdir.glob("samples/*/*.vcf.gz"))) == 4
    assert [given["name"] for given in run.manifest["inputs"]] == [
        "sheet.csv",
        "ref.fa",
        "gnomad.vcf.gz",
        "dbsnp.vcf",
        "own.vcf",
        "genes.gtf",
    ]


def test_a_run_in_which_every_sample_fails_still_accounts_for_them(tmp_path, pipeline):
    touch(tmp_path, "ref.fa")
    (tmp_path / "sheet.csv").write_text("sample,bam_tumor\nS,gone.bam\n")
    run = pipeline(tmp_path, "-stub", "--input", "sheet.csv", "--fasta", "ref.fa", fails=True)
    assert [(sample["sample"], sample["state"]) for sample in run.manifest["samples"]] == [("S", "failed")]
    assert "S: sheet.csv, row 2: " in run.output and (run.outdir / "multiqc/multiqc_report.html").exists()


def test_training_labels_what_has_no_truth_and_insists_on_a_gpu_that_it_asked_for(tmp_path, pipeline):
    touch(tmp_path, "ref.fa", "a.bam", "a.bai", "truth.vcf", "x/calls.vcf", "y/calls.vcf")
    rows = [f"{name},a.bam,{truth},x/calls.vcf,y/calls.vcf" for name, truth in (("A", "truth.vcf"), ("B", ""))]
    (tmp_path / "sheet.csv").write_text("\n".join(["sample,bam_tumor,truth,vcf_x,vcf_y", *rows]))
    options = ["-profile", "gpu", "--workflow", "train", "--input", "sheet.csv", "--fasta", "ref.fa"]
    run = pipeline(tmp_path, "-stub", *options)
    assert (list(run.commands("FIT_ENSEMBLE")), list(run.commands("LABEL"))) == (["A"], ["B"])
    assert [path.name for path in tmp_path.glob("work/*/*/ensemble/*")] == ["ensemble.safetensors"]
    staged = sorted(path.name for path in tmp_path.glob("work/*/*/examples/../*/*.vcf*") if path.is_symlink())
    assert staged == ["hard_negatives.vcf.gz", "labels.vcf.gz", "truth.vcf"]
    assert json.loads((run.outdir / "model/card.json").read_text())["training"]["device"] == "cuda"
    assert (run.outdir / "labels/B/labels.vcf.gz").is_file()


def test_a_forest_is_fitted_to_every_sample_or_not_at_all(tmp_path, pipeline):
    touch(tmp_path, "ref.fa", "a.bam", "a.bai", "truth.vcf")
    (tmp_path / "sheet.csv").write_text("sample,bam_tumor,truth\nA,a.bam,truth.vcf\nB,a.bam,truth.vcf\n")
    options = ["-stub", "--workflow", "train", "--fit", "forest", "--input", "sheet.csv", "--fasta", "ref.fa"]
    failing = "{ task.tag.startsWith('B') ? 'exit 1' : 'true' }"
    (tmp_path / "fault.config").write_text(f"process {{ withName: SCAN {{ beforeScript = {failing} }} }}")
    run = pipeline(tmp_path, *options, "-c", "fault.config", fails=True)
    assert "No forest was fitted.\nB: scan of shard 1/1 failed" in run.output and not run.states("FIT_FOREST")
    run = pipeline(tmp_path, *options, "-resume")
    assert run.states("FIT_FOREST") == ["COMPLETED"] and (run.outdir / "model/card.json").is_file()
    assert not (run.outdir / "samples").exists()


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
