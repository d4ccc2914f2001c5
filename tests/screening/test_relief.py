import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

import lsm_cloud
from lsm_cloud import InputError
from lsm_cloud.screening.relief import ReliefF


def interaction(rows, columns=9, seed=0):
    """Only the product of the first two columns decides the label."""
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


def by_definition(gaps, y, k):
    """Kononenko's weights from the differences (row, row, factor) of every pair."""
    weights = np.zeros(gaps.shape[2])
    for i, own in enumerate(y):
        order = np.argsort(gaps[i].sum(axis=1), kind="stable")
        for label in np.unique(y):
            nearest = order[(y[order] == label) & (order != i)][:k]
            share = -1 if label == own else np.mean(y == label) / np.mean(y != own)
            weights += share * gaps[i, nearest].sum(axis=0) / max(len(nearest), 1)
    return weights / len(y)


def test_it_passes_scikit_learns_checks():
    check_estimator(lsm_cloud.screening.ReliefF(n_neighbors=10), on_skip=None)


@pytest.mark.parametrize("tails", [np.asarray, lambda X: np.exp(4 * X)])
def test_weights_are_skrebates(tails):
    skrebate = pytest.importorskip("skrebate")
    X, y = interaction(560, 6)
    expected = skrebate.ReliefF(n_neighbors=10).fit(tails(X), y).feature_importances_
    np.testing.assert_allclose(
        ReliefF().fit(tails(X), y).feature_importances_, expected, atol=1e-12
    )


@given(st.integers(0, 10**6), st.integers(6, 90), st.integers(1, 12), st.integers(2, 3))
def test_mixed_factors_follow_the_definition(seed, rows, k, classes):
    rng = np.random.default_rng(seed)
    aspect = np.where(rng.random(rows) < 0.2, np.nan, rng.uniform(0, 360, rows))
    rock, (a, b) = rng.choice(["granite", "slate", "tuff"], rows), rng.normal(size=(2, rows))
    y = rng.permutation(rows) % classes
    turn = np.abs(aspect[:, None] - aspect)
    flat = np.isnan(aspect)
    gaps = [
        np.where(np.isnan(turn), flat[:, None] != flat, np.minimum(turn, 360 - turn) / 180),
        np.abs(a[:, None] - a) / np.ptp(a),
        rock[:, None] != rock,
        np.abs(b[:, None] - b) / np.ptp(b),
    ]
    X = pd.DataFrame({"aspect": aspect, "a": a, "rock": rock, "b": b})
    found = ReliefF(k, circular_features=["aspect"]).fit(X, y).feature_importances_
    np.testing.assert_allclose(found, by_definition(np.dstack(gaps), y, k), atol=1e-12)


def test_a_constant_has_no_weight_and_the_table_is_left_alone():
    X, y = interaction(300)
    X[:, 5] = 8000
    before = X.copy()
    weights = ReliefF().fit(X, y).feature_importances_
    assert weights[5] == 0
    assert set(np.argsort(weights)[-2:]) == {0, 1}
    np.testing.assert_array_equal(X, before)


def test_a_seeded_sample_of_queries_estimates_the_weights_of_all():
    X, y = interaction(6000)
    every = ReliefF().fit(X, y)
    first, again, other = (ReliefF(max_queries=1500, random_state=s).fit(X, y) for s in (1, 1, 2))
    assert (every.n_queries_, first.n_queries_) == (6000, 1500)
    np.testing.assert_array_equal(first.feature_importances_, again.feature_importances_)
    assert (first.feature_importances_ != other.feature_importances_).all()
    np.testing.assert_allclose(first.feature_importances_, every.feature_importances_, atol=0.003)


def test_workers_change_no_digit(runner):
    X, y = interaction(5000)
    with get_task_stream(runner.client) as tasks:
        shared = ReliefF().fit(X, y, client=runner.client).feature_importances_
    assert len(tasks.data) > 1
    np.testing.assert_array_equal(shared, ReliefF().fit(X, y).feature_importances_)


def test_bad_input_is_named():
    X, y = interaction(30)
    with pytest.raises(InputError, match="only one class"):
        ReliefF().fit(X, np.ones(30))
    with pytest.raises(InputError, match="Did you mean 'rock'"):
        ReliefF(categorical_features=["rocks"]).fit(pd.DataFrame({"rock": y}), y)
