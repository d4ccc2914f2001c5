"""The kernels predict what scikit-learn does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from lsm_cloud.models import create
from lsm_cloud.models.kernels.tree_sums import LargeTrees, SmallTrees

both_types = pytest.mark.parametrize("dtype", ["float32", "float64"])


def table(rows, dtype="float32", seed=0, columns=5):
    """Columns of unlike scales, the last with few distinct values."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(rows, columns))
    y = random.logistic(size=rows) < 2 * z[:, 0] + z[:, 1] * z[:, -1]
    z[:, -1] = z[:, -1].round()
    return ((z + 3) * np.geomspace(1e-3, 1e3, columns)).astype(dtype), y


def assert_same(ours, theirs, X, tolerance):
    """On the training rows, where thresholds lie; on their nearest numbers; and far outside."""
    rows = np.vstack([X, np.nextafter(X, np.inf), np.nextafter(X, -np.inf), X[:50] * -100])
    expected = theirs.predict_proba(rows.astype(float))
    np.testing.assert_allclose(ours.predict_proba(rows), expected, rtol=0, atol=tolerance)


@both_types
@pytest.mark.parametrize(
    ("parameters", "form"),
    [
        ({"max_iter": 30}, SmallTrees),
        ({"max_iter": 6, "max_leaf_nodes": 256, "min_samples_leaf": 1}, SmallTrees),
        ({"max_iter": 3, "max_leaf_nodes": None, "min_samples_leaf": 1}, LargeTrees),
        ({"max_iter": 2, "min_samples_leaf": 5000}, SmallTrees),
    ],
)
def test_boosting_is_scikit_learns(parameters, form, dtype):
    X, y = table(3000, dtype)
    ours = create("gradient_boosting", **parameters).fit(X, y)
    assert isinstance(ours.trees_, form)
    assert_same(ours, HistGradientBoostingClassifier(**parameters).fit(X, y), X, 1e-12)


@given(
    rows=st.integers(20, 2500),
    columns=st.integers(2, 9),
    trees=st.integers(1, 6),
    depth=st.sampled_from([1, 4, 8, None]),
    dtype=st.sampled_from(["float32", "float64"]),
)
def test_any_forest_is_scikit_learns(rows, columns, trees, depth, dtype):
    X, y = table(rows, dtype, columns=columns)
    weight = np.linspace(0.5, 2, rows)
    parameters = {"n_estimators": trees, "max_depth": depth, "random_state": rows}
    ours = create("random_forest", **parameters).fit(X, y, weight)
    assert_same(ours, RandomForestClassifier(**parameters).fit(X, y, weight), X, 1e-12)


@both_types
def test_logistic_is_scikit_learns_on_standardised_columns(dtype):
    X, y = table(500, dtype)
    labels, parameters = np.where(y, "slide", "rock"), {"class_weight": {"slide": 3}}
    theirs = make_pipeline(StandardScaler(), LogisticRegression(**parameters))
    ours = create("logistic", **parameters).fit(X, labels)
    assert_same(ours, theirs.fit(X.astype(float), labels), X, 1e-9)


@both_types
@pytest.mark.parametrize("n_knots", [2, 5, 12])
def test_the_gams_pieces_are_its_splines(n_knots, dtype):
    X, y = table(500, dtype)
    X[:, 2], X[:, 3] = 7, np.arange(500) < 4
    model = create("gam", n_knots=n_knots).fit(X, y)
    assert_same(model, model.estimator_, X, 1e-9)


@pytest.mark.parametrize(
    ("parameters", "columns", "by_kernel"),
    [
        ({}, 5, True),
        ({"C": 10, "gamma": 0.1}, 8, True),
        ({"C": 10, "gamma": 5}, 2, True),
        ({"C": 3000, "gamma": 0.3}, 2, False),
        ({"kernel": "linear"}, 3, False),
    ],
)
def test_the_svm_is_scikit_learns_on_standardised_columns(parameters, columns, by_kernel):
    X, y = table(301, columns=columns)
    ours = create("svm", **parameters).fit(X, y)
    assert (ours.bells_ is not None) == by_kernel
    calibrated = CalibratedClassifierCV(SVC(**parameters), ensemble=False)
    assert_same(ours, make_pipeline(StandardScaler(), calibrated).fit(X.astype(float), y), X, 1e-3)
    plain = make_pipeline(StandardScaler(), SVC(**parameters)).fit(X.astype(float), y)
    margin = plain.decision_function(X.astype(float))
    np.testing.assert_allclose(ours.decision_function(X), margin, rtol=0, atol=1e-3)


def test_far_from_every_vector_the_margin_is_the_intercept():
    X, y = table(100)
    model = create("svm").fit(X, y)
    far = np.full((2, 5), [[3e38], [-1e9]], "float32")
    np.testing.assert_allclose(model.decision_function(far), model.svc_.intercept_[0], atol=1e-9)
