import numpy as np
import pandas as pd
import pytest

from somacall.models.final import toward_counts
from somacall.models.mutation_rate import CLASSES, REFERENCE_PER_MB, Prior, classes_of

GIVEN_AT = Prior(REFERENCE_PER_MB).given_at
REPEAT_INDEL = {"length": -1, "repeat_copies": 12}


def alleles(count, spacing=1000, **columns):
    plain = {"chrom": "1", "pos": spacing * np.arange(count), "length": 0, "repeat_copies": 0, "fraction": 0.1}
    return pd.DataFrame(plain | columns)


def rates(table, log_odds=20, megabases=10, stands_for=1):
    """Mutations a Mb by class, where a usual tumor has 10 in all."""
    odds = np.full(len(table), log_odds, float)
    factors = Prior(REFERENCE_PER_MB).fitted(table, odds, odds, stands_for, megabases, 10).factors
    return dict(zip(CLASSES, factors * GIVEN_AT, strict=True))


def test_alleles_fall_in_the_classes_that_name_them():
    kinds = {"length": [0, 0, 2, -1, -1], "repeat_copies": [12, 0, 4, 5, 20], "fraction": [0.1, 0.2, 0.1, 0.1, 0.5]}
    named = [CLASSES[number] for number in classes_of(alleles(5, **kinds))]
    assert named == ["snv low", "snv high", "indel low", "repeat indel low", "repeat indel high"]


@pytest.mark.parametrize("real", [100, 400, 2000])
def test_the_rate_is_found_among_errors(real):
    """Log likelihood ratios are normal, and the odds are those of the model's rate in 10 Mb with 20,000 errors."""
    rng = np.random.default_rng(real)
    ratios = np.concatenate([rng.normal(4.5, 3, real), rng.normal(-4.5, 3, 20_000)])
    found = rates(alleles(len(ratios)), ratios + np.log(10 * GIVEN_AT[0] / 20_000))
    assert found["snv low"] == pytest.approx(real / 10, rel=0.3)


def test_a_small_target_keeps_the_usual_rate_and_a_large_quiet_one_has_a_floor():
    assert sum(rates(alleles(0), megabases=0.001).values()) == pytest.approx(10, rel=0.05)
    assert sum(rates(alleles(0), megabases=3000).values()) == pytest.approx(1, rel=0.05)


def test_neither_one_allele_nor_one_cluster_is_evidence_for_itself():
    none = rates(alleles(0), megabases=0.03)
    assert sum(rates(alleles(1), megabases=0.03).values()) == pytest.approx(sum(none.values()), rel=0.01)
    assert rates(alleles(20, spacing=10), megabases=0.03) == pytest.approx(none, rel=0.1)
    assert rates(alleles(20), megabases=0.03)["snv low"] > 20 * none["snv low"]


def test_an_unstable_tumor_raises_its_repeat_indels_most():
    quiet = rates(alleles(50))
    unstable = rates(pd.concat([alleles(50), alleles(500, chrom="2", **REPEAT_INDEL)]))
    gains = {name: unstable[name] / quiet[name] for name in CLASSES}
    assert unstable["repeat indel low"] == pytest.approx(50, rel=0.2)
    assert gains["repeat indel low"] > 50 and gains["snv low"] < 3


@pytest.mark.parametrize(("artifacts", "factor"), [(0, 0.1), (500, 0.5), (1000, 1), (50_000, 1)])
def test_a_library_with_few_artifacts_needs_less_of_the_model(artifacts, factor):
    """The model was trained among 100 artifacts a Mb whose counts would pass."""
    table, prior = alleles(50 + artifacts), Prior(REFERENCE_PER_MB, {"snv": 100, "indel": 100})
    by_model = np.where(np.arange(len(table)) < 50, 20.0, -20.0)
    fitted = prior.fitted(table, by_model, np.full(len(table), 20.0), 1, 10, 10)
    assert fitted.artifact_factors[0] == pytest.approx(factor, rel=0.05)
    assert fitted.model_shift(1.0, 0) == pytest.approx(-np.log(factor), abs=0.05)


def test_a_quiet_tumor_sinks_weak_counts_but_not_a_plain_variant():
    quiet, classes = Prior(REFERENCE_PER_MB), np.array([CLASSES.index("indel high"), CLASSES.index("indel low")])
    by_model, factor = np.full(2, 3.0), np.full(2, 0.002)
    assert (quiet.log_odds(classes, by_model, np.full(2, 40.0), factor) > 0).all()
    assert (quiet.log_odds(classes, by_model, np.full(2, 3.0), factor) < 0).all()


def test_a_quiet_genome_asks_more_of_the_model_than_a_quiet_panel():
    panel, exome, genome = (Prior(REFERENCE_PER_MB, megabases=size).model_shift(0.001, 0) for size in (0.5, 40, 3000))
    assert panel > exome == genome > np.log(0.001)


def test_a_drawn_row_stands_for_those_left_out():
    assert rates(alleles(100), stands_for=8) == pytest.approx(rates(alleles(800)), rel=0.01)


@pytest.mark.parametrize(
    ("molecules", "length", "by_model", "lifted"),
    [(15, 0, 0.2, True), (5, 0, 0.2, False), (15, 0, -1, False), (15, 3, 0.2, False)],
)
def test_many_clean_molecules_count_unless_the_model_sees_a_fault(molecules, length, by_model, lifted):
    table = alleles(1, alt_count=molecules, length=length, end_distance=40, end_z=0)
    odds = toward_counts(table, np.array([by_model], float), np.array([30.0]), shared_ends=False)[0]
    assert odds > 3 if lifted else odds == by_model
