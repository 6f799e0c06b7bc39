import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.refilter_cohort import Simulator
from somacall.errors import InputError
from somacall.refilter.apply import apply
from somacall.refilter.cohort import Inputs
from somacall.refilter.cutoffs import GATK, read_thresholds
from somacall.refilter.swarm import Problem, search
from somacall.refilter.training import ALPHAS, SwarmSettings, choose_alpha, train

QUICK = SwarmSettings(particles=200, generations=30, folds=3, repeats=2)


@pytest.mark.parametrize("seed", range(12))
def test_the_swarm_finds_the_optimum_that_enumeration_finds(seed):
    rng = np.random.default_rng(seed)
    levels = np.array([9, 8, 7, 8, 6, 5][: 4 + seed % 3])
    true = (rng.beta(6, 1, (70, len(levels))) * levels).astype(int)
    false = (rng.beta(2, 1, (300, len(levels))) * levels).astype(int)
    gain, loss = np.array([1 - (alpha := rng.uniform(0.3, 0.8)), alpha]) / (70, 300)
    fitness = np.zeros(levels)
    for reaches, weight in ((true, gain), (false, -loss)):
        for reach in reaches:
            fitness[tuple(slice(level + 1) for level in reach)] += weight
    cell = search(Problem.of(true, false, levels), gain, loss, 4000, 100, rng)
    assert fitness[tuple(cell)] == pytest.approx(fitness.max())


def test_alpha_is_the_best_that_is_as_sensitive_as_the_hard_filters():
    scores = [{"tpr": 1 - alpha / 2, "mcc": alpha} for alpha in ALPHAS]
    assert [ALPHAS[choose_alpha(scores, tpr)] for tpr in (0.1, 0.84, 1)] == [1, 0.3, 0]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """16 tumors of 40 SNVs each, and their MAF."""
    folder, rng = tmp_path_factory.mktemp("cohort"), np.random.default_rng(1)
    mutations = pd.DataFrame(
        {"sample": np.repeat([f"T{i}" for i in range(16)], 40), "chrom": "1", "ref": "A", "alt": "C"}
    )
    mutations = mutations.assign(pos=rng.integers(1000, 10**8, 640), ref_reads=60, alt_reads=rng.integers(10, 50, 640))
    mutations.assign(pos=mutations["pos"] + 1).to_csv(maf := folder / "all.maf", sep="\t", index=False)
    return Inputs(Simulator(mutations, 120).write(folder, mutations), maf, maf)


def test_trained_cutoffs_beat_the_hard_filters_on_other_tumors(cohort, tmp_path, caplog):
    report = train(replace(cohort, vcfs=cohort.vcfs[:8]), tmp_path, QUICK)
    assert len(report["snv"]["alphas"]) == 11 and len(report["snv"]["repeats"]) == 2
    cutoffs = read_thresholds(tmp_path / "thresholds.json")
    assert cutoffs.values["indel"] == GATK.values["indel"] and "indel cut-offs stay" in caplog.text
    ours, _, theirs = apply(replace(cohort, vcfs=cohort.vcfs[8:]), tmp_path, cutoffs)["metrics"][:3]
    assert ours["fp"] < theirs["fp"] / 2 and ours["tpr"] > theirs["tpr"] - 0.05


def test_the_truth_as_known_list_gives_what_the_other_tumors_alone_give(cohort, tmp_path):
    maf = pd.read_csv(cohort.known, sep="\t")
    maf[160:].to_csv(others := tmp_path / "others.maf", sep="\t", index=False)
    four = replace(cohort, vcfs=cohort.vcfs[:4])
    settings = replace(QUICK, fail_near_known=True)
    circular, clean = train(four, tmp_path, settings, 1), train(replace(four, known=others), tmp_path, settings, 2)
    assert circular.pop("known_mutations") == {"used": 480, "dropped_as_the_cohorts_own": 160}
    assert clean.pop("known_mutations")["dropped_as_the_cohorts_own"] == 0
    assert circular == clean


def test_a_distance_that_does_not_help_fails_nothing(cohort, tmp_path):
    maf = pd.read_csv(cohort.known, sep="\t")
    maf.assign(sample="other", pos=maf["pos"] + 3).to_csv(beside := tmp_path / "beside.maf", sep="\t", index=False)
    report = train(replace(cohort, vcfs=cohort.vcfs[:4], known=beside), tmp_path, replace(QUICK, fail_near_known=True))
    assert report["cutoffs"]["snv"]["KnownDistance"] <= 3 and report["metrics"][0]["tpr"] > 0.8


def test_one_tumor_cannot_be_cross_validated(cohort, tmp_path):
    with pytest.raises(InputError, match="two or more tumors"):
        train(replace(cohort, vcfs=cohort.vcfs[:1]), tmp_path, QUICK)
    assert not list(tmp_path.iterdir())


def test_by_command(cohort, somacall, tmp_path):
    files = (*(f"--vcf={vcf}" for vcf in cohort.vcfs[:3]), "--known", cohort.known, "--outdir", tmp_path)
    result = somacall("refilter", "train", *files, "--truth", cohort.truth, "--particles=50", "--generations=9")
    assert "gatk_hard_filters" in result.stdout
    assert "GATK" not in somacall("refilter", "apply", *files, "--thresholds", tmp_path / "thresholds.json").stderr
    assert json.loads((tmp_path / "refilter_summary.json").read_text())["cutoffs_from"] == "thresholds.json"
