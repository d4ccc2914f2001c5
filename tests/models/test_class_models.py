"""The bivariate and genetic models, against the papers' formulas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from lsm_cloud.errors import InputError
from lsm_cloud.models import create
from lsm_cloud.models.fitting.search import evolve
from tests.models.test_classifiers import KINDS, ground, score

# Three rocks cover 500, 300 and 200 cells, of which 10, 30 and 60 are landslides.
ROCKS = pd.DataFrame({"rock": ["a", "b", "c"]})
CELLS = ROCKS.iloc[[0, 0, 1, 1, 2, 2]], [0, 1] * 3, np.array([490, 10, 270, 30, 140, 60])
RATIOS = np.array([0.2, 1, 3])
SHARES = RATIOS / RATIOS.sum()
INDEX = {
    "frequency_ratio": RATIOS,
    "information_value": np.log(RATIOS),
    "weights_of_evidence": np.log([10 / 490 * 410 / 90, 1, 60 / 140 * 760 / 40]),
    "index_of_entropy": RATIOS * RATIOS.mean() * (1 + SHARES @ np.log(SHARES) / np.log(3)),
}


@pytest.mark.parametrize("name", INDEX)
def test_the_index_is_the_papers_weight_and_the_score_rises_with_it(name):
    model = create(name).fit(*CELLS)
    np.testing.assert_allclose(model.susceptibility_index(ROCKS), INDEX[name], atol=1e-12)
    assert model.weight_table()["class"].tolist() == ["a", "b", "c"]
    assert (np.diff(score(model, ROCKS)) > 0).all()


@pytest.mark.parametrize("name", INDEX)
def test_a_balanced_sample_gives_the_weights_of_all_the_ground(name):
    X, y, weight = CELLS
    model = create(name, prevalence=0.1).fit(X, y, np.where(y, weight, weight / 9))
    np.testing.assert_allclose(model.susceptibility_index(ROCKS), INDEX[name], atol=1e-12)


def test_a_class_that_the_stable_sample_missed_is_not_taken_for_all_landslide():
    X = pd.DataFrame({"rock": ["a"] * 199 + ["b"]})
    model = create("frequency_ratio", prevalence=1e-4).fit(X, np.arange(200) % 2)
    assert model.susceptibility_index(ROCKS[1:2]) == pytest.approx(2, abs=0.02)


def test_factors_add_up_and_take_the_users_edges():
    X, y = ground(2000)
    model = create("frequency_ratio", edges={"slope": [20, 30]}, **KINDS).fit(X, y)
    classes = pd.cut(X.slope, [-np.inf, 20, 30, np.inf]), (X.aspect + 22.5) % 360 // 45, X.rock
    expected = sum(y.groupby(own, observed=True).transform("mean") / y.mean() for own in classes)
    np.testing.assert_allclose(model.susceptibility_index(X), expected)


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"edges": {"slop": [1]}}, "Did you mean 'slope'"),
        ({"edges": {"slope": [2, 1]}}, "rising"),
        ({"breaks": "quantile"}, "Did you mean 'quantiles'"),
        ({"prevalence": 3}, "between 0 and 1"),
        ({"population": 1}, "at least 4"),
        ({"cv": 1}, "2 or more"),
    ],
)
def test_bad_settings_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        create("ga_logistic", **parameters).fit(*ground(100))


def test_evolution_beats_as_many_random_tries():
    def share_right(generation):
        return [np.mean(genes) for genes in generation]

    tried = evolve(share_right, [2] * 40, (0,) * 40, population=12, generations=25, seed=0)
    chance = np.random.default_rng(0).integers(2, size=(len(tried), 40)).mean(axis=1).max()
    assert max(tried.values()) > chance + 0.05


def scaled_information(X, y):
    values = pd.DataFrame({c: np.log(y.groupby(X[c]).transform("mean") / y.mean()) for c in X})
    return (values - values.min()) / (values.max() - values.min())


def classed_ground():
    X, y = ground(1500)
    noise = np.arange(len(X)) % 4
    return pd.DataFrame({"rock": X.rock, "steep": (X.slope > 25) * 1, "noise": noise}), y


def test_ga_logistic_is_a_logistic_regression_on_scaled_information_values():
    X, y = classed_ground()
    model = create("ga_logistic", categorical_features=list(X), random_state=0).fit(X, y)
    assert model.best_score_ == model.cv_results_["mean_test_score"].max()
    assert len(model.cv_results_["params"]) > 8
    table = scaled_information(X, y)
    plain = LogisticRegression(solver="saga", tol=1e-8, max_iter=5000, **model.best_params_)
    np.testing.assert_allclose(score(model, X), score(plain.fit(table, y), table), atol=0.01)


def test_ga_forest_iv_weighs_scaled_information_values_by_importance():
    X, y = classed_ground()
    quick = {"population": 4, "generations": 1, "random_state": 0}
    model = create("ga_forest_iv", categorical_features=list(X), **quick).fit(X, y)
    assert np.argsort(model.feature_importances_).tolist() == [2, 1, 0]
    assert len(model.kept_trees_) == model.best_params_["n_estimators"]
    expected = scaled_information(X, y) @ model.feature_importances_
    np.testing.assert_allclose(model.susceptibility_index(X), expected)


def test_the_search_does_not_learn_information_values_from_its_test_rows():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 150, (600, 5)), np.arange(600) % 2
    model = create("ga_logistic", categorical_features=range(5), generations=1).fit(X, y)
    assert model.best_score_ < 0.6
