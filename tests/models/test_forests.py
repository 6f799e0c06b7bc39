import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from benchmarks.made_up_examples import made_up_table
from somacall.evidence.encoding import FEATURE_NAMES
from somacall.models.final import SCORES, forest_inputs, input_names, sample_medians
from somacall.models.forests import ForestSettings, Labelled, fit_boosted, fit_forest, information_gain
from somacall.models.logistic import fit_logistic
from somacall.models.odds import expit, logit
from somacall.models.prior import KNOTS, fit_prior, posterior
from somacall.models.trees import Trees, filled

INPUTS = input_names(FEATURE_NAMES)


def awkward_matrix(seed, count):
    """Ties, neighbouring floats and missing values."""
    random = np.random.default_rng(seed)
    matrix = random.standard_normal((count, 5), np.float32)
    matrix[:, 1] = matrix[:, 1].round()
    matrix[:, 2] = 1024 + random.integers(0, 8, count) * np.spacing(np.float32(1024))
    label = matrix[:, 0] + matrix[:, 1] + (matrix[:, 2] - 1024) * 4000 + random.normal(size=count) > 2
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    return matrix, label


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_agrees_with_scikit_learn(seed):
    (matrix, label), (unseen, _) = awkward_matrix(seed, 500), awkward_matrix(seed + 10, 201)
    columns = np.array([4, 2, 0, 1])
    forest = RandomForestClassifier(5, random_state=seed).fit(filled(matrix[:, columns]), label)
    expected = forest.predict_proba(filled(unseen[:, columns]))[:, 1]
    assert Trees.from_forest(forest, columns).score(unseen) == pytest.approx(expected, abs=1e-6)
    boosted = HistGradientBoostingClassifier(max_iter=8).fit(filled(matrix), label)
    stored = Trees.from_arrays(Trees.from_boosting(boosted).arrays())
    assert stored.score(unseen) == pytest.approx(boosted.decision_function(filled(unseen)), abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_bounded_regression_finds_scipys_optimum(seed):
    random = np.random.default_rng(seed)
    terms = np.column_stack([random.normal(size=(400, 6)) + 3 * random.normal(size=(400, 1)), np.ones(400)])
    label, weight = random.random(400) < expit(terms @ random.normal(size=7)), random.uniform(0.1, 3, 400)

    def loss(slopes):
        log_odds = terms @ slopes
        return weight @ (np.logaddexp(0, log_odds) - label * log_odds) + slopes**2 @ ([2] * 6 + [0.01]) / 2

    slopes = fit_logistic(terms, label, weight, ridge=2, offsets=1)
    assert (slopes[:6] >= 0).all()
    assert loss(slopes) <= minimize(loss, np.zeros(7), bounds=[(0, None)] * 6 + [(None, None)]).fun + 0.01


def test_the_posterior_is_equation_1():
    prior = np.full((len(KNOTS), len(KNOTS)), logit(0.2))
    expected = 0.9 * 0.7 * 0.2 / (0.9 * 0.7 * 0.2 + 0.1 * 0.3 * 0.8)
    assert posterior(prior, np.array([0.9]), np.array([0.3])) == pytest.approx([expected])


def test_the_prior_follows_the_weighted_share_and_never_falls():
    random = np.random.default_rng(1)
    score = random.normal(0, 3, 20_000)
    real = random.random(len(score)) < expit(score)
    affirmative, negational = expit(score + random.normal(0, 0.3, len(score))), expit(-score)
    prior = fit_prior(affirmative, negational, real, np.where(real, 1, 4))
    assert expit(prior[10, 10]) == pytest.approx(0.2, abs=0.03)
    assert np.diff(prior, axis=0).min() >= 0 and np.diff(prior, axis=1).min() >= 0


def test_information_gain_is_in_bits_about_balanced_classes():
    random = np.random.default_rng(2)
    label = random.random(4000) < 0.2
    matrix = np.column_stack([label, label ^ (random.random(4000) < 0.11), random.random(4000)])
    assert information_gain(Labelled(matrix, label, np.ones(4000), label, "abc")) == pytest.approx(
        [1, 0.5, 0], abs=0.04
    )


def test_the_screen_cuts_between_the_right_values_and_is_calibrated_to_the_weights():
    random, column = np.random.default_rng(7), FEATURE_NAMES.index("homopolymer")
    matrix = np.zeros((6000, len(FEATURE_NAMES)), np.float32)
    matrix[:, column] = random.choice([np.nan, 1, 2, 30], len(matrix))
    label = random.random(len(matrix)) < np.select(
        [matrix[:, column] == 2, np.isnan(matrix[:, column])], [0.9, 0.5], 0.1
    )
    trees = fit_boosted(Labelled(matrix, label, np.where(label, 1.0, 3.0), label, FEATURE_NAMES), ForestSettings())
    matrix[:4, column] = np.nan, 1, 2, 30
    assert expit(trees.score(matrix[:4])) == pytest.approx([0.25, 0.036, 0.75, 0.036], abs=0.03)


def scored(count, seed):
    """The networks' scores are honest: they see what the features do not."""
    table, random = made_up_table(count, seed, real_share=0.1), np.random.default_rng(seed)
    seen = [expit(2 * (random.normal(size=count) + 2 * table["real"] - 1)) for _ in SCORES]
    table = table.assign(**dict(zip(SCORES, seen, strict=True)))
    table["negational"] = 1 - table["negational"]
    table.loc[random.random(count) < 0.5, "image"] = np.nan
    return table, forest_inputs(table, sample_medians(table), FEATURE_NAMES)


def test_the_forest_is_calibrated_to_the_weights_and_beats_the_networks():
    table, inputs = scored(12_000, 3)
    examples = Labelled(inputs, table["real"].to_numpy(), np.ones(len(table)), table["group"].to_numpy(), INPUTS)
    # The cap drops artifacts, and only their weights tell of it.
    fit = fit_forest(examples, ForestSettings(trees=15, folds=3, max_examples=4000))
    assert len(fit.examples.label) < 4300
    table, inputs = scored(20_000, 4)
    for hidden in (False, True):
        inputs[:, INPUTS.index("image")] += np.nan if hidden else 0
        probability = expit(fit.forest.log_odds(inputs))
        middle = (probability > 0.05) & (probability < 0.95)
        assert probability[middle].mean() == pytest.approx(table["real"][middle].mean(), abs=0.07)
        assert probability.max() > 0.9999
    losses = {name: found["log_loss"] for name, found in fit.metrics["cross_validated"].items()}
    assert losses["final"] == min(losses.values())
    assert fit.metrics["image_ablation"]["with"]["log_loss"] < fit.metrics["image_ablation"]["without"]["log_loss"]


def test_the_cost_of_a_miss_moves_the_trees_and_not_only_the_blend():
    table, inputs = scored(1500, 3)
    examples = Labelled(inputs, table["real"].to_numpy(), np.ones(len(table)), table["group"].to_numpy(), INPUTS)
    unseen = scored(1000, 4)[1]
    lax, usual, eager = (
        fit_forest(examples, ForestSettings(trees=10, folds=2, miss_cost=cost)).forest.trees.score(unseen).mean()
        for cost in (0.05, 1, 20)
    )
    assert 1.1 * lax < usual < eager / 1.1


def test_folds_never_split_a_group():
    """A label that is a property of the group can be learned only by leaking."""
    table, inputs = scored(2000, 5)
    group = np.arange(2000) // 20
    label = (np.random.default_rng(5).random(100) < 0.5)[group]
    inputs[:, :20] = np.random.default_rng(6).normal(size=(100, 20))[group]
    fit = fit_forest(Labelled(inputs, label, np.ones(len(table)), group, INPUTS), ForestSettings(trees=20, folds=3))
    assert fit.metrics["out_of_bag_error"] < 0.02
    assert fit.metrics["cross_validated"]["votes"]["roc_auc"] < 0.7


def test_medians_work_for_one_candidate_or_none_and_ignore_repeats():
    table = pd.DataFrame(
        {"log_depth": [4, 2, 2.0], "ref_bq": [30, 9, 9.0], "mq": [60, 5, 5.0], "fraction": 0.2, "length": [0, -1, 2]}
    )
    assert sample_medians(table) == sample_medians(table[:1]) == {"log_depth": 4, "ref_bq": 30, "mq": 60}
    assert sample_medians(table[2:])["ref_bq"] == 9
    assert sample_medians(table[:0]) == {"log_depth": 0, "ref_bq": 0, "mq": 0}
