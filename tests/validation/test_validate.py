import json

import numpy as np
import pandas as pd
import pytest

from somacall.comparison.metrics import wilson
from somacall.errors import InputError
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.simulation.run import simulate
from somacall.simulation.settings import Genome, Germline, Sequencing, Simulation, Tumor
from somacall.validation.figures import detection_limit, per_mb
from somacall.validation.settings import Series
from somacall.validation.spike_ins import draw_spike_ins
from tests.calling.conftest import run

QUICK = ["--sites", 24, "--mutations-per-mb", 1000, "--seeds", 2, "--vaf", 0.3, "--vaf", 0.01]


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    """Two libraries of a person without a tumor. They have reads on chr1 alone, and chr2 is a target too."""
    folder = tmp_path_factory.mktemp("healthy")
    genome, library = Genome(length=70_000, contigs=2, region="chr1"), Sequencing(depth=70, normal_depth=40)
    simulate(Simulation(genome, Germline(unlisted_per_mb=200), tumor=Tumor(0), library=library), folder)
    (folder / "targets.bed").write_text("chr1\t1000\t37000\nchr2\t1000\t5000\n")
    return folder


def validate(healthy, outdir, *options):
    files = ["--reads", healthy / "tumor.bam", "--fasta", healthy / "reference.fa", "--sample", "s"]
    run("validate", *files, "--intervals", healthy / "targets.bed", "--outdir", outdir, *options)
    return json.loads((outdir / "s.validation.json").read_text())


@pytest.fixture(scope="module")
def paired(healthy, tmp_path_factory):
    outdir = tmp_path_factory.mktemp("paired")
    validate(healthy, outdir, "--normal", healthy / "normal.bam", *QUICK, "--threads", 2)
    return outdir


def test_every_site_counts_by_its_intended_vaf(paired):
    sites = pd.read_csv(paired / "s.spike_ins.tsv", sep="\t")
    assert set(sites.loc[sites["chrom"] == "chr2", "outcome"]) == {"no_reads"}
    low, high = (sites[(sites["vaf"] == vaf) & (sites["chrom"] == "chr1")] for vaf in (0.01, 0.3))
    assert low[["pos", "alt"]].to_numpy().tolist() == high[["pos", "alt"]].to_numpy().tolist()
    assert (low["outcome"] == "no_molecule").mean() > 0.3 and (low["outcome"] == "called").mean() < 0.05
    assert high["alt_count"].sum() / high["depth"].sum() == pytest.approx(0.3, abs=0.04)
    assert (high.loc[high["type"] != "repeat_indel", "outcome"] == "called").mean() > 0.9

    result = json.loads((paired / "s.validation.json").read_text())
    table = pd.read_csv(paired / "s.sensitivity.tsv", sep="\t")
    assert len(table) == 6 and table["sites"].sum() == len(sites)
    for level, row in zip(result["sensitivity"], table.itertuples(), strict=True):
        own = sites[(sites["type"] == level["type"]) & (sites["vaf"] == level["vaf"])]
        assert level["called"] == row.called == (own["outcome"] == "called").sum()
        assert level["sites"] == level["called"] + sum(level["missed"].values()) == len(own)
    assert result["format"] == 1 and result["false_calls"]["all"]["calls"] <= 1
    assert {path.suffix for path in paired.iterdir()} == {".json", ".tsv"}


def test_threads_change_nothing(healthy, paired, tmp_path, capsys):
    validate(healthy, tmp_path, "--normal", healthy / "normal.bam", *QUICK, "--threads", 1)
    assert all(path.read_bytes() == (tmp_path / path.name).read_bytes() for path in paired.iterdir())
    said = capsys.readouterr().out
    assert "LoD" in said and "False calls in 36,000 callable bases" in said


def test_false_calls_are_those_of_call_with_rare_germline_named(healthy, tmp_path):
    options = ["--germline-resource", healthy / "resource.vcf.gz", "--threads", 1]
    result = validate(healthy, tmp_path, *options, "--sites", 1, "--seeds", 1, "--vaf", 0.2)
    files = ["--tumor", healthy / "tumor.bam", "--fasta", healthy / "reference.fa", "--sample", "s"]
    run("call", *files, "--intervals", healthy / "targets.bed", *options, "--outdir", tmp_path / "calls")
    calls = pd.read_csv(tmp_path / "calls" / "s.variants.tsv", sep="\t")
    false = pd.read_csv(tmp_path / "s.false_calls.tsv", sep="\t")
    columns = ["pos", "ref", "alt"]
    assert len(false) and false[columns].equals(calls[columns])
    inherited = pd.read_csv(healthy / "germline.vcf.gz", sep="\t", comment="#", header=None)[1]
    assert (false["may_be_germline"] == "yes").tolist() == false["pos"].isin(inherited).tolist()
    assert result["false_calls"]["may_be_germline"]["calls"] == false["pos"].isin(inherited).sum()
    assert result["limit_of_detection"]["snv"]["vaf"] is None  # one site shows nothing


def test_the_report_has_the_series(paired, tmp_path):
    run("report", "--results", paired, "--outdir", tmp_path)
    page = (tmp_path / "multiqc_report.html").read_text()
    assert "Dilution series" in page and "False calls in 36,000 callable bases" in page


def test_what_cannot_be_validated_is_refused(healthy, tmp_path):
    files = ["--reads", healthy / "tumor.bam", "--fasta", healthy / "reference.fa", "--outdir", tmp_path]
    with pytest.raises(InputError, match="no normal and no resource"):
        run("validate", *files)
    with pytest.raises(InputError, match="Give the assay's targets"):
        run("validate", *files, "--no-germline-resource", "--assay", "panel")
    with pytest.raises(InputError, match="no targeted base is callable"):
        run("validate", *files, "--no-germline-resource", "--region", "chr2")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(3))
def test_spike_ins_are_sparse_and_spare_the_samples_own_variants(healthy, seed):
    reference = Reference(healthy / "reference.fa")
    targets, own = Intervals({"chr1": np.array([[0, 40_000]])}), Intervals({"chr1": np.array([[0, 10_000]])})
    by_seed = draw_spike_ins(Series(sites=40, seed=seed), reference, targets, own)
    assert len(by_seed) == 40 and max(map(len, by_seed)) == 3
    sites = pd.concat(by_seed)
    assert sites["type"].value_counts().between(38, 40).all()
    assert sites["pos"].min() >= 10_000 and 0.3 < (sites["pos"] < 25_000).mean() < 0.7
    assert ((sites["ref"].str.len() == sites["alt"].str.len()) == (sites["type"] == "snv")).all()


@pytest.mark.parametrize(
    ("called", "sites", "vaf", "interval"),
    [
        ((50, 96, 100), 100, 0.2, [0.1, 0.3]),
        ((50, 93, 97), 100, 0.3, [0.1, None]),
        ((100, 100, 100), 100, 0.1, [None, 0.1]),
        ((50, 80, 94), 100, None, [0.2, None]),
        ((50, 100, 85), 100, None, [0.3, None]),  # higher VAFs are lost, as germline perhaps
        ((10, 10, 10), 10, None, [None, None]),
    ],
)
def test_the_limit_of_detection(called, sites, vaf, interval):
    levels = [
        {"vaf": level, "sites": sites, "sensitivity": count / sites, "interval": wilson(count, sites)}
        for level, count in zip((0.1, 0.2, 0.3), called, strict=True)
    ]
    assert detection_limit(levels) == {"vaf": vaf, "interval": interval}


def test_no_false_call_is_not_a_rate_of_zero():
    assert per_mb(0, 500_000) == {"calls": 0, "per_mb": 0, "interval": [0, 7.378]}
