"""The SVM's grid search, and the models that learn batch by batch."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lsm_cloud.errors import InputError
from lsm_cloud.models import create, storage
from tests.models.test_classifiers import KINDS, ground, score


def test_the_grid_search_agrees_with_scikit_learns():
    X, y = (part.to_numpy(float) for part in ground(400))
    grid = {"C": [0.1, 1, 30], "gamma": [0.01, 0.5]}
    ours = create("svm", cv=4, **grid).fit(X, y)
    theirs = GridSearchCV(
        make_pipeline(StandardScaler(), SVC()),
        {f"svc__{key}": values for key, values in grid.items()},
        scoring="roc_auc",
        cv=4,
    ).fit(X, y)
    np.testing.assert_allclose(*(m.cv_results_["mean_test_score"] for m in (ours, theirs)))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert storage.loads(storage.dumps(ours)).best_params_ == ours.best_params_


def test_the_grid_search_holds_out_whole_blocks():
    random = np.random.default_rng(0)
    # Ten near copies of each of 60 sites, whose labels have nothing to do with their values.
    block = np.arange(600) // 10
    X, y = random.normal(size=(60, 3))[block] + random.normal(0, 0.01, (600, 3)), block % 2
    order = random.permutation(600)
    X, y, block = X[order], y[order], block[order]
    assert create("svm", gamma=[0.1, 10]).fit(X, y).best_score_ > 0.95
    assert create("svm", gamma=[0.1, 10]).fit(X, y, groups=block).best_score_ < 0.7


def test_an_svm_on_too_many_rows_learns_from_a_stated_sample():
    X, y = ground(3000)
    model = create("svm", max_rows=400, **KINDS).fit(X, y)
    assert model.svc_.shape_fit_[0] == 400
    assert "sample of 400 rows" in model.notes_[0]
    assert score(model, X).mean() == pytest.approx(y.mean(), abs=0.04)
    assert create("svm", max_rows=400, **KINDS).fit(X[:400], y[:400]).notes_ == []


def test_naive_bayes_multiplies_scikit_learns_gaussian_and_categorical_ones():
    X, y = ground(1000)
    numbers, rock = X[["slope", "aspect"]].astype(float), X[["rock"]].astype(int)
    parts = score(GaussianNB().fit(numbers, y), numbers)
    parts = parts, score(CategoricalNB(alpha=1e-12).fit(rock, y), rock)
    odds = np.prod([p / (1 - p) for p in parts], axis=0) / (y.mean() / (1 - y.mean()))
    model = create("naive_bayes", categorical_features=["rock"]).fit(X, y)
    np.testing.assert_allclose(score(model, X), odds / (1 + odds), atol=1e-6)


def test_naive_bayes_does_not_depend_on_the_factors_units():
    X, y = ground(1000)
    other = X * [1e-4, 1e6, 1]
    first, second = (score(create("naive_bayes").fit(table, y), table) for table in (X, other))
    np.testing.assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize(
    "name, whole, error", [("naive_bayes", None, 1e-6), ("sgd", "logistic", 0.02)]
)
def test_batches_give_what_one_fit_does(name, whole, error):
    X, y = ground(20_000)
    model = create(name, random_state=0, **KINDS)
    for start in range(0, len(X), 2000):
        model.partial_fit(X[start : start + 2000], y[start : start + 2000])
        model = storage.loads(storage.dumps(model))
    expected = score(create(whole or name, **KINDS).fit(X, y), X)
    assert np.abs(score(model, X) - expected).mean() < error


def test_shuffled_rows_are_learnt_in_their_order_as_by_scikit_learn():
    X, y = (part.to_numpy(float) for part in ground(1000))
    y, weight = y.astype(int), np.linspace(0.5, 2, 600)
    ours = create("sgd", random_state=0).partial_fit(X[:400], y[:400])
    ours.learn_shuffled(X[400:], y[400:], weight)
    table = StandardScaler().fit(X[:400]).transform(X)
    settings = {"learning_rate": "constant", "eta0": 0.01, "average": True, "random_state": 0}
    theirs = SGDClassifier("log_loss", **settings).partial_fit(table[:400], y[:400], [0, 1])
    theirs.set_params(shuffle=False).partial_fit(table[400:], y[400:], sample_weight=weight)
    np.testing.assert_allclose(score(ours, X), score(theirs, table), atol=1e-9)
    assert ours.estimator_.shuffle


def test_a_later_batch_may_hold_one_class_or_no_complete_row_but_no_new_label():
    X, y = ground(500)
    model = create("naive_bayes", **KINDS).partial_fit(X, y)
    before = score(model, X)
    np.testing.assert_array_equal(score(model.partial_fit(X * np.nan, y), X), before)
    assert (score(model.partial_fit(X[y == 1], y[y == 1]), X) > before).all()
    with pytest.raises(InputError, match="labels other than"):
        model.partial_fit(X, pd.Series(y) + 1)
