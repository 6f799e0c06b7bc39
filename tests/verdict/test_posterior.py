from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact

from benchmarks.purity import f1, judged, profile_of
from benchmarks.tumor_tables import Tables, Tumor
from somacall.verdict.binomial import TAGS, fisher, two_tailed, verdict
from somacall.verdict.hypotheses import CopyNumbers
from somacall.verdict.posterior import judge_origin
from somacall.verdict.profile import estimate_profile


def judge(*alleles, purity=None, platform="illumina", bases=100_000):
    """A few alleles of a sample that is too small to fit."""
    usual = {"chrom": "chr1", "pos": 5000, "ref": "C", "alt": "T", "depth": 60, "population_af": np.nan}
    real = pd.DataFrame([usual | allele for allele in alleles])
    profile = estimate_profile(real[["chrom", "pos"]][:0], purity=purity)
    return judge_origin(real, profile, platform=platform, callable_bases=bases, paired="normal_depth" in real).table


def test_exact_tests_equal_scipy():
    rng = np.random.default_rng(1)
    depth, normal_depth = rng.integers(1, 300, 150), rng.integers(0, 80, 150)
    expected = rng.choice([0, 0.1, 0.3, 0.5, 0.77, 1], 150)
    alt, normal_alt = rng.binomial(depth, expected * 0.8 + 0.1), rng.binomial(normal_depth, rng.random(150))
    assert two_tailed(alt, depth, expected) == pytest.approx(
        [binomtest(*case).pvalue for case in zip(alt, depth, expected, strict=True)], rel=1e-6
    )
    tables = np.array([[alt, depth - alt], [normal_alt, normal_depth - normal_alt]]).transpose(2, 0, 1)
    assert fisher(alt, depth, normal_alt, normal_depth) == pytest.approx(
        [fisher_exact(table, alternative="greater").pvalue for table in tables], rel=1e-6
    )


@pytest.mark.parametrize(
    ("alt", "major", "minor", "purity", "tag"),
    [
        (100, 1, 1, 0.6, "Verdict_Germline"),
        (60, 1, 1, 0.6, "Verdict_Somatic"),
        (20, 1, 1, 0.6, "Verdict_SubclonalSomatic"),
        (80, 1, 1, 0.6, ""),
        (160, 2, 0, 0.6, "Verdict_Germline"),
        (40, 2, 0, 0.6, "Verdict_Germline"),
        (120, 2, 0, 0.6, "Verdict_Somatic"),
        (3, 1, 1, 0.2, ""),
        (100, 1, 1, 1.0, ""),
        (100, -1, -1, 0.6, ""),
    ],
)
def test_verdict_at_200x(alt, major, minor, purity, tag):
    loci = CopyNumbers(*(np.array([value]) for value in (major, minor, 0.5, 2)))
    assert TAGS[verdict(np.array([alt]), np.array([200]), loci, purity)[0]] == tag


@pytest.mark.parametrize(("platform", "least"), [("illumina", 0.83), ("ont", 0.93)])
def test_posterior_beats_the_papers_rule(platform, least):
    calls = pd.concat([judged(Tables(Tumor(platform=platform), seed)) for seed in range(3)], ignore_index=True)
    assert f1(calls) >= least > f1(calls, calls["verdict"] != "Verdict_Germline")
    assert calls["p_somatic"].mean() == pytest.approx(calls["somatic"].mean(), abs=0.05)
    assert calls.loc[calls["somatic"], "ccf"].median() > 0.85


def test_a_tumors_own_spectrum_helps():
    tables = Tables(Tumor(spectrum=(0.9, 0.02, 0.02, 0.02, 0.02, 0.02)), seed=2)
    informed = f1(judged(tables))
    tables.real = tables.real.drop(columns="substitution")
    assert informed > f1(judged(tables)) + 0.03


@pytest.mark.parametrize("platform", ["illumina", "ont"])
def test_a_pure_tumor_keeps_its_variants(platform):
    calls = judged(Tables(Tumor(1.0, platform=platform), seed=2))
    assert (calls.loc[calls["somatic"], "state"] == "germline").mean() < 0.01
    assert (calls["state"] == "undecided").mean() > 0.5


def test_a_low_mutation_rate_does_not_hide_clonal_variants():
    calls = judged(Tables(Tumor(0.75, somatic=60, unlisted_germline=3000, subclonal=0), seed=2))
    assert (calls.loc[calls["somatic"], "state"] != "germline").mean() > 0.65


def test_without_purity_only_a_listing_makes_germline():
    frequencies = [{"alt_count": 30, "population_af": af} for af in (5e-4, 0.2, -1)]
    found = judge({"alt_count": 30}, {"alt_count": 60}, {"alt_count": 5}, *frequencies, bases=10**7)
    assert found["state"].tolist() == ["undecided", "undecided", "somatic"] + ["germline"] * 3
    assert found["ccf"].isna().all()


def test_haplotypes_tell_equal_fractions_apart():
    counts = {"alt_count": 22, "other_hap_alt": 0, "hap_alt": 22}
    whole, part = (counts | {"hap_depth": 22, "other_hap_depth": 38}, counts | {"hap_depth": 34, "other_hap_depth": 26})
    assert judge(whole, part, purity=0.6, platform="hifi")["state"].tolist() == ["germline", "somatic"]


@pytest.mark.parametrize(
    ("alt", "state"), [(200, "somatic"), (5000, "somatic"), (9500, "germline"), (19990, "germline")]
)
def test_deep_panel(alt, state):
    assert judge({"depth": 20_000, "alt_count": alt}, purity=0.5)["state"][0] == state


@pytest.mark.parametrize("platform", ["illumina", "ont"])
def test_clonal_variants_with_a_normal(platform):
    assert f1(judged(Tables(Tumor(0.8, 25, 25, platform, subclonal=0)))) >= 0.98


@pytest.mark.parametrize("share", [0, 0.1, 0.25])
def test_tumor_in_the_normal_is_estimated(share):
    tables = Tables(Tumor(0.8, 50, 30, tumor_in_normal=share), seed=2)
    origin = judge_origin(tables.real, profile_of(tables), platform="illumina", callable_bases=tables.size, paired=True)
    assert origin.tumor_in_normal == pytest.approx(share, abs=0.04)
    assert f1(tables.real.join(origin.table)) > 0.95


@pytest.mark.parametrize("bases", [10**5, 10**8])
@pytest.mark.parametrize(
    ("alt", "normal_alt", "state"),
    [(25, 0, "somatic"), (60, 0, "somatic"), (4, 0, "somatic"), (12, 1, "somatic"), (25, 2, "somatic"),
     (30, 13, "germline"), (57, 15, "germline"), (60, 30, "germline")],
)  # fmt: skip
def test_a_lone_variant_against_a_normal(alt, normal_alt, state, bases):
    found = judge({"alt_count": alt, "normal_alt": normal_alt, "normal_depth": 30}, bases=bases)["state"][0]
    assert found == state or (bases > 10**5 and (state, found) == ("somatic", "undecided"))


def test_errors_in_both_samples():
    repeat = {"ref": "CA", "alt": "C", "repeat_copies": 12, "normal_depth": 60}
    shared, real = repeat | {"alt_count": 8, "normal_alt": 5}, repeat | {"alt_count": 25, "normal_alt": 4}
    assert judge(shared, real)["state"][0] == "artifact"
    assert judge(shared, real, platform="ont")["state"][1] == "somatic"
    assert judge(real | {"normal_alt": 7, "normal_error": 0.12})["state"][0] == "somatic"


def test_a_thin_normal_leaves_it_to_the_tumor():
    tables = Tables(Tumor(0.4, normal_depth=30), seed=2)
    tables.real = tables.real.assign(normal_depth=0, normal_alt=0)
    calls = judged(tables)
    assert calls["thin_normal"].all() and f1(calls) > 0.9
    tables.tumor = replace(tables.tumor, normal_depth=0)
    assert (judged(tables)["state"] == calls["state"]).mean() > 0.95
