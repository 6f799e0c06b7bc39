"""Fitting and predicting on a made-up genome: one pipeline misses SNVs in a track, the other nowhere much."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from somacall.blindspots.boosting import Boosting, weighted_rows
from somacall.blindspots.context import Context
from somacall.blindspots.fitting import FitSettings, fit
from somacall.blindspots.model import ContextModel
from somacall.blindspots.prediction import PredictSettings, predict
from somacall.blindspots.probes import ContextRecall
from somacall.errors import InputError
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from tests.builders import Genome

LENGTH, HARD = 120_000, 30_000
BASES = "".join(np.random.default_rng(1).choice(list("ACGT"), LENGTH))
QUICK = FitSettings(boosting=Boosting(bags=2, max_rounds=40, learning_rate=0.2))


def snv(pos, info=".", depth=30):
    return f"1\t{pos + 1}\t.\t{BASES[pos]}\t{'CA'[BASES[pos] == 'C']}\t9\t.\t{info}\tGT:DP\t0/1:{depth}\n"


def vcf(path, lines):
    path.write_text("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n" + "".join(lines))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("blindspots"), np.random.default_rng(2)
    (folder / "ref.fa").write_text(f">1\n{BASES}\n")
    (folder / "hard.bed").write_text(f"1\t0\t{HARD}\tGENE=LEFT;ID=1\n")
    places = np.arange(10, LENGTH - 100, 40)
    deletion = [f"1\t{LENGTH - 49}\t.\t{BASES[-50:-48]}\t{BASES[-50]}\t9\t.\t.\tGT\t0/1\n"]
    vcf(folder / "truth.vcf", [*map(snv, places), *deletion])
    for name, recall in (("weak", np.where(places < HARD, 0.4, 0.97)), ("strong", 0.97)):
        false = [snv(pos + 20, depth=5) for pos in places[::10]]
        vcf(folder / f"{name}.vcf", [*map(snv, places[rng.random(len(places)) < recall]), *false, *deletion])
    return folder


def fitted(folder, outdir, queries, settings=QUICK, end=LENGTH):
    context = Context.read(Reference(folder / "ref.fa"), {"hard": folder / "hard.bed"})
    queries = {name: folder / f"{name}.vcf" for name in queries}
    metrics = fit(folder / "truth.vcf", queries, context, Intervals.of("1", 0, end), settings, outdir)
    return ContextModel.load(outdir), context, metrics


@pytest.fixture(scope="module")
def both(folder):
    return fitted(folder, folder / "both", ["weak", "strong"])


@pytest.fixture
def no_plots(monkeypatch):
    for name in ("plot_terms", "plot_held_out"):
        monkeypatch.setattr(f"somacall.blindspots.fitting.{name}", lambda *_: None)


def test_each_pipelines_blind_spot_is_learned_and_the_shares_add_up(folder, both, tmp_path):
    model, context, metrics = both
    table = predict(model, context, folder / "truth.vcf", PredictSettings(genes=folder / "hard.bed"), tmp_path)
    means = table.groupby(["query", table["pos"] < HARD])["recall"].mean()
    assert means.tolist() == pytest.approx([0.97, 0.97, 0.97, 0.4], abs=0.06)
    assert expit(table.loc[:, "intercept":].sum(axis=1)).to_numpy() == pytest.approx(table["recall"], abs=1e-5)
    assert metrics["snv"]["held_out"]["auroc"] > 0.7
    assert model.machines["indel"].terms == []  # one deletion is only a rate
    genes = pd.read_csv(tmp_path / "genes.tsv", sep="\t")
    low = len(table.query(f"query == 'weak' and pos <= {HARD} and recall < 0.9"))
    assert genes.iloc[0][["gene", "query", "variants", "likely_missed"]].tolist() == ["LEFT", "weak", 750, low]


def test_the_command_reads_clinvars_fields(folder, both, somacall, tmp_path):
    lines = [
        snv(100, "CLNSIG=Pathogenic/Likely_pathogenic;GENEINFO=A1:1|A1-AS:2"),
        snv(200, "CLNSIG=Conflicting_interpretations_of_pathogenicity;GENEINFO=A1:1"),
        "MT\t5\t.\tA\tC\t.\t.\tCLNSIG=Pathogenic;GENEINFO=MT-TF:3\tGT\t1\n",
    ]
    result = somacall(
        "blindspots", "predict", "--model", folder / "both", "--vcf", vcf(tmp_path / "clinvar.vcf", lines),
        "--fasta", folder / "ref.fa", "--track", f"hard={folder}/hard.bed", "--pathogenic", "--outdir", tmp_path,
    )  # fmt: skip
    table = pd.read_csv(tmp_path / "predictions.tsv", sep="\t")
    assert list(table)[:5] == ["chrom", "pos", "ref", "alt", "recall"]
    assert table["pos"].tolist() == [101, 101, 5, 5] and "no prediction" in result.stderr
    genes = pd.read_csv(tmp_path / "genes.tsv", sep="\t").query("query == 'weak'").set_index("gene")
    assert genes["likely_missed"].to_dict() == {"A1": 1, "A1-AS": 1, "MT-TF": 0}
    assert genes.loc["MT-TF", "not_predicted"] == 1


def test_precision_uses_the_calls_depth_and_the_jaccard_index_does_not(folder, tmp_path, no_plots):
    model, context, metrics = fitted(folder, tmp_path, ["strong"], replace(QUICK, metric="precision"))
    assert metrics["snv"]["errors"] == 300
    asked = vcf(tmp_path / "asked.vcf", [snv(500), snv(900, depth=5)])
    assert predict(model, context, asked, PredictSettings(), tmp_path)["precision"].tolist() == pytest.approx(
        [1, 0], abs=0.15
    )
    model, _, metrics = fitted(folder, tmp_path, ["strong"], replace(QUICK, metric="jaccard"))
    assert metrics["snv"]["variants"] == 2998 + 300 and not model.uses_reads


def test_targets_and_bare_hotspots_get_the_models_recall(folder, both, tmp_path, no_plots):
    _, context, _ = fitted(folder, tmp_path, ["weak"])
    tracks = {"hard": folder / "hard.bed"}
    recall = ContextRecall.load(tmp_path, context.reference, tracks)
    targets = pd.DataFrame({"chrom": "1", "start": [0, 50_000], "end": [2000, 52_000]})
    assert recall.of_targets(targets, "snv") == pytest.approx([0.4, 0.97], abs=0.08)
    assert recall.of_targets(targets, "indel") == pytest.approx(0.75)
    found = recall.of_variants(pd.DataFrame({"chrom": ["1", "9"], "pos": 50_000, "ref": "", "alt": ""}))
    assert found[0] > 0.9 and np.isnan(found[1])
    with pytest.raises(InputError, match="one --query"):
        ContextRecall.load(folder / "both", context.reference, tracks)


def test_too_few_errors_are_refused(folder, tmp_path):
    with pytest.raises(InputError, match="too few errors"):
        fitted(folder, tmp_path, ["strong"], end=4000)
    assert not list(tmp_path.iterdir())


def test_a_model_that_does_not_fit_is_refused(folder, both, tmp_path):
    with pytest.raises(InputError, match="hard"):
        both[0].context(both[1].reference, {})
    content = json.loads((folder / "both/model.json").read_text())
    content["machines"]["snv"]["terms"][0]["scores"].pop()
    for changed, message in ((content, "damaged"), (content | {"format": 99}, "newer")):
        (tmp_path / "model.json").write_text(json.dumps(changed))
        with pytest.raises(InputError, match=message):
            ContextModel.load(tmp_path)


@pytest.mark.parametrize(("limit", "tolerance"), [(10**6, 0), (4000, 0.05)])
def test_weights_stand_in_for_the_variants(limit, tolerance):
    rng = np.random.default_rng(3)
    bins = {str(name): rng.geometric(0.8, 50_000).astype(np.uint8) for name in range(6)}
    bins |= {f"wide{name}": np.where(bins["0"] > 1, 250, 1).astype(np.uint8) for name in range(9)}
    success, fold = rng.random(50_000) < 0.9, rng.integers(8, size=50_000)
    rows, weight = weighted_rows(bins, success, fold, limit, rng)
    assert len(rows) < min(limit * 1.05, 10_000)
    for mask in (success, ~success, bins["1"] == 2, fold == 3):
        assert weight[mask[rows]].sum() == pytest.approx(mask.sum(), rel=tolerance)


def test_a_call_takes_its_detection_power_from_the_model(folder, somacall, tmp_path):
    fitted(folder, tmp_path / "model", ["weak"])
    genome = Genome(tmp_path, BASES)
    (tmp_path / "hard.bed").write_text(f"1\t0\t{HARD}\n")
    (tmp_path / "targets.bed").write_text(f"1\t{HARD - 1500}\t{HARD - 500}\n1\t{HARD + 500}\t{HARD + 1500}\n")
    reads = [
        "--tumor",
        genome.bam(genome.tiling(HARD - 2000, HARD + 2000, 80)),
        "--fasta",
        genome.fasta,
        "--no-germline-resource",
    ]
    context = ["--context-model", tmp_path / "model", "--track", f"hard={tmp_path / 'hard.bed'}"]
    targets = ["--intervals", tmp_path / "targets.bed", "--purity", 0.8]
    somacall("call", *reads, *context, *targets, "--sample", "s", "--outdir", tmp_path)
    hard, easy = pd.read_csv(tmp_path / "s.targets.tsv", sep="\t")["snv_power"]
    assert (hard, easy) == (pytest.approx(0.4, abs=0.12), pytest.approx(0.97, abs=0.05))
