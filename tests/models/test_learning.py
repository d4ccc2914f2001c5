"""What the models make of generated sites whose true odds are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from lsm_cloud.models import create
from lsm_cloud.models.fitting.encoding import Encoding
from lsm_cloud.models.fitting.sites import Sites


def draw(log_odds, rows, columns, seed):
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows, columns)).astype("float32")
    return z, (random.logistic(size=rows) < log_odds(*z.T)).astype(int)


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


def sites_of(values, label, groups=None, categorical=False, circular=False):
    kinds = np.array([categorical]), np.array([circular])
    values = np.array(values, "float32")[:, None]
    return Sites(values, np.array(label), np.ones(len(label)), groups, *kinds)


def test_the_gam_recovers_a_hump_and_the_logarithm_of_a_skewed_factor():
    def truth(a, b):
        return 0.7 - 0.7 * a**2 + b

    z, y = draw(truth, 20_000, 2, seed=0)
    X = np.column_stack([z[:, 0], np.exp(z[:, 1])])
    found = create("gam").fit(X, y).predict_proba(X)[:, 1]
    assert np.abs(found - expit(truth(*z.T))).mean() < 0.02


def test_the_ensemble_finds_an_interaction_that_curves_cannot():
    def truth(a, b, c):
        return a + 3 * np.sign(b) * (c > 0)

    train, test = draw(truth, 4000, 3, seed=0), draw(truth, 4000, 3, seed=1)
    model = create("ensemble", random_state=0).fit(*train)
    assert auc(model, *test) > auc(create("gam").fit(*train), *test) + 0.02


@pytest.mark.parametrize("offset", [0, -6])
def test_the_ensemble_finds_the_true_odds_of_common_and_of_rare_landslides(offset):
    def truth(a, b):
        return offset + 1.5 * a - b

    X, y = draw(truth, 20_000, 2, seed=0)
    found = create("ensemble", max_trees=32).fit(X, y).predict_proba(X)[:, 1]
    chance = expit(truth(*X.T))
    assert np.abs(found - chance).mean() < 0.3 * chance.mean()


def test_no_seed_changes_the_ensemble():
    X, y = draw(lambda a, b: a - b, 400, 2, seed=0)
    first, second = (create("ensemble", max_trees=8, random_state=n).fit(X, y) for n in (0, 1))
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))


@pytest.mark.parametrize("seed", range(4))
def test_a_class_with_more_evidence_of_landslides_never_scores_lower(seed):
    X, _ = draw(lambda a, b: a, 3000, 2, seed)
    random, rock = np.random.default_rng(seed), (X[:, 0] + X[:, 1]).round() % 7
    X[:, 1], y = (
        rock,
        random.logistic(size=3000)
        < X[:, 0] + random.permutation(np.linspace(-2, 2, 7))[rock.astype(int)],
    )
    model = create("ensemble", max_trees=16, categorical_features=[1])
    model.fit(X, y, groups=random.integers(12, size=3000))
    slides, stable = (np.bincount(rock[y == c].astype(int)) / np.sum(y == c) for c in (1, 0))
    rarer = min(y.sum(), (~y).sum())
    rising = np.argsort((rarer * slides + 5) / (rarer * stable + 5))
    scores = [model.predict_proba(np.c_[X[:, 0], np.full(3000, code)])[:, 1] for code in rising]
    assert np.diff(scores, axis=0).min() >= -1e-12
    assert np.mean(scores[-1] - scores[0]) > 0.1


def test_with_forty_landslides_among_idle_factors_the_ensemble_beats_a_forest():
    def truth(a, b, *idle):
        return a + b

    test, gains = draw(truth, 2000, 20, seed=99), []
    for seed in range(6):
        train = draw(truth, 80, 20, seed)
        ours, forest = create("ensemble", random_state=0), RandomForestClassifier(random_state=0)
        gains.append(auc(ours.fit(*train), *test) - auc(forest.fit(*train), *test))
    assert np.mean(gains) > 0.01


@pytest.mark.parametrize("name", ["ensemble", "gradient_boosting"])
def test_a_useless_layer_of_many_categories_does_no_harm(name):
    (X, y), (unseen, truth) = (draw(lambda a, b: a, rows, 2, seed=rows) for rows in (600, 4000))
    for table in X, unseen:
        table[:, 1] = (table[:, 1] * 1e4).round() % 200
    small = {"max_depth": 2, "max_iter": 30} if name == "gradient_boosting" else {}
    model = create(name, categorical_features=[1], random_state=0, **small).fit(X, y)
    assert auc(model, unseen, truth) > roc_auc_score(truth, unseen[:, 0]) - 0.02


def test_a_table_sorted_by_category_is_learnt():
    X = pd.DataFrame({"unit": np.repeat(list("abcdefghijklmnopqrst"), 30)})
    y = np.tile(np.repeat([0, 1], 30), 10)
    assert create("logistic").fit(X, y).score(X, y) == 1


def test_a_category_becomes_its_smoothed_log_odds_and_a_new_one_zero():
    label = [1] * 15 + [0] * 5 + [1] * 5 + [0] * 15
    encoding, _ = Encoding.fit(sites_of([7] * 20 + [2] * 20, label, categorical=True))
    found = encoding.apply(np.array([[7, 2, 2, 5, -1, 8, 7]], "float32"))
    np.testing.assert_allclose(found[0], np.log([2, 0.5, 0.5, 1, 1, 1, 2]), rtol=1e-6)


def test_a_sites_category_has_the_log_odds_of_the_other_blocks():
    label, groups = np.tile([1, 1, 1, 0, 1, 0, 0, 0], 3), np.arange(24) // 8
    sites = sites_of(np.tile([7] * 4 + [2] * 4, 3), label, groups, categorical=True)
    expected = np.log((6 + 5) / (2 + 5)) * np.tile([1] * 4 + [-1] * 4, 3)
    np.testing.assert_allclose(Encoding.fit_by_block(sites)[1][:, 0], expected, rtol=1e-6)


def test_a_direction_becomes_sine_and_cosine_and_flat_ground_zeros():
    _, table = Encoding.fit(sites_of([0, 90, 210, np.nan], [0, 1, 0, 1], circular=True))
    np.testing.assert_allclose(table, [[0, 1], [1, 0], [-0.5, -(0.75**0.5)], [0, 0]], atol=1e-6)


def test_inner_folds_keep_blocks_whole():
    groups = np.arange(120) // 10
    folds = sites_of(groups, np.arange(120) % 2, groups).folds(5)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(120))
    assert [set(groups[train]) & set(groups[test]) for train, test in folds] == [set()] * 5


def test_inner_folds_train_on_both_classes_when_one_block_holds_every_landslide():
    groups = np.arange(120) // 10
    label = (groups == 3).astype(int)
    folds = sites_of(groups, label, groups).folds(5)
    assert [label[train].sum() for train, _ in folds] == [8] * 5
