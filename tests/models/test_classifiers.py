"""What holds for every model, and for a user's own."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from dask.base import tokenize
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

from lsm_cloud.errors import InputError, StoreError
from lsm_cloud.models import NAMES, create, storage
from lsm_cloud.models.classifiers.adjusted import HeldConstant, Regional
from lsm_cloud.models.classifiers.genetic import FOREST
from lsm_cloud.models.classifiers.own import Own

QUICK = {
    "gradient_boosting": {"max_iter": 20, "max_leaf_nodes": 8, "learning_rate": 0.3},
    "random_forest": {"n_estimators": 15},
    **{
        name: {"population": 4, "generations": 1, "cv": 2}
        for name in ("ga_logistic", "ga_forest_iv")
    },
}
# Most of these put directions into classes, and add up categories in the order of their codes.
CLASSED = {*NAMES} - {"logistic", "gam", "gradient_boosting", "random_forest", "svm", "ensemble"}
KINDS = {"categorical_features": ["rock"], "circular_features": ["aspect"]}
every_model = pytest.mark.parametrize("name", [*NAMES, "own"])


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setitem(FOREST, "n_estimators", (6, 3))


def ground(rows, seed=0):
    """Slides favour steep ground, north faces, and the middle one of three rocks."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "slope": random.normal(25, 8, rows),
            "aspect": random.uniform(0, 360, rows),
            "rock": random.choice([3, 20, 700], rows),
        },
        dtype="float32",
    )
    odds = (X.slope - 25) / 8 + 2 * np.cos(np.radians(X.aspect)) + 4 * ((X.rock == 20) - 1 / 3)
    return X, (random.logistic(size=rows) < odds).astype(int)


def unfitted(name, **parameters):
    if name == "own":
        return Own(LogisticRegression(tol=1e-10, max_iter=1000), random_state=0, **parameters)
    return create(name, random_state=0, **QUICK.get(name, {}), **parameters)


@cache
def fitted(name):
    return unfitted(name, **KINDS).fit(*ground(800))


def score(model, X):
    return model.predict_proba(X)[:, 1]


@every_model
def test_scikit_learns_checks_pass(name):
    # scikit-learn's own forest, SGD and SVC fail this one: they draw rows, or stop at a tolerance.
    inherited = {"check_sample_weight_equivalence_on_dense_data": "as the wrapped model"}
    expected = (
        inherited
        if name in ("random_forest", "svm", "sgd", "ga_logistic", "ga_forest_iv")
        else None
    )
    check_estimator(unfitted(name), expected_failed_checks=expected, on_skip=None)


@every_model
def test_a_model_learns_slope_direction_and_category(name):
    X, y = ground(2000, seed=1)
    assert roc_auc_score(y, score(fitted(name), X)) > 0.85


@every_model
def test_category_codes_are_only_names(name):
    X, y = ground(800)
    for rock in (
        X.rock.map({3: 9, 20: -4, 700: 0}).astype("float32"),
        X.rock.map({3: "schist", 20: "marl", 700: "granite"}),
        X.rock.astype("category"),
    ):
        other = X.assign(rock=rock)
        kinds = KINDS if rock.dtype == "float32" else {"circular_features": [1]}
        model = unfitted(name, **kinds).fit(other, y)
        found, slack = score(model, other[::-1])[::-1], 1e-6 * (name in {*CLASSED, "own"})
        np.testing.assert_allclose(found, score(fitted(name), X), rtol=0, atol=slack)


@every_model
def test_an_unseen_category_scores_between_the_weak_and_the_strong(name):
    X, _ = ground(300, seed=1)
    strong, unseen, also_unseen, weak = (
        score(fitted(name), X.assign(rock=np.float32(code))).mean() for code in (3, 19, 9999, 20)
    )
    assert unseen == also_unseen
    slack = 0 if name in CLASSED else 0.05
    assert strong - slack < unseen < weak + slack


@every_model
def test_a_direction_is_the_same_a_turn_later(name):
    X, _ = ground(200, seed=1)
    turned = X.assign(aspect=X.aspect - 360)
    np.testing.assert_allclose(score(fitted(name), turned), score(fitted(name), X), atol=1e-5)


@pytest.mark.parametrize("name", sorted({*NAMES} - CLASSED))
def test_north_is_the_same_from_both_sides(name):
    X, _ = ground(100, seed=1)
    east, west = (score(fitted(name), X.assign(aspect=np.float32(a))) for a in (0.001, 359.999))
    assert np.abs(east - west).mean() < 0.01


@every_model
def test_a_missing_value_gives_nan_but_flat_ground_gets_a_score(name):
    X, _ = ground(6, seed=1)
    whole = score(fitted(name), X)
    X.loc[0, "slope"] = X.loc[1, "rock"] = X.loc[3, "aspect"] = np.nan
    X.loc[2, "slope"] = np.inf
    found = score(fitted(name), X)
    assert np.isnan(found).tolist() == [True] * 3 + [False] * 3
    assert np.isnan(fitted(name).predict(X)).tolist() == [True] * 3 + [False] * 3
    np.testing.assert_array_equal(found[4:], whole[4:])


@every_model
def test_incomplete_rows_are_left_out_of_the_fit(name):
    X, y = ground(800)
    gaps = pd.concat([X[:50].assign(slope=np.float32("nan")), X])
    model = unfitted(name, **KINDS).fit(gaps, np.append(y[:50], y))
    np.testing.assert_array_equal(score(model, X), score(fitted(name), X))


@pytest.mark.parametrize("name", NAMES)
def test_a_rows_score_does_not_depend_on_its_batch(name):
    X, _ = ground(9000, seed=1)
    whole = score(fitted(name), X)
    for start, size in [(0, 1), (8999, 1), (5, 7), (1021, 37), (3, 1025), (100, 8200)]:
        rows = slice(start, start + size)
        np.testing.assert_array_equal(score(fitted(name), X[rows]), whole[rows])


@every_model
def test_fits_repeat_on_any_number_of_threads(name):
    X, y = ground(800)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        scores = list(pool.map(lambda _: score(clone(fitted(name)).fit(X, y), X), range(3)))
        assert threadpool_info() == before
    for each in scores:
        np.testing.assert_array_equal(each, score(fitted(name), X))


@every_model
def test_a_model_survives_the_store_and_the_trip_to_a_worker(name):
    X, y = ground(300)
    X["rock"] = X.rock.astype(str)
    model = unfitted(name, circular_features=["aspect"]).fit(X, y, groups=np.arange(300) // 30)
    for copy in storage.loads(storage.dumps(model)), cloudpickle.loads(cloudpickle.dumps(model)):
        np.testing.assert_array_equal(score(copy, X), score(model, X))
        assert repr(copy.get_params()) == repr(model.get_params())


def test_loading_refuses_other_types_and_other_files():
    with pytest.raises(StoreError, match="InputError"):
        storage.loads(storage.dumps(InputError))
    with pytest.raises(StoreError, match="Fit it again"):
        storage.loads(b"not a model")


def test_a_misspelt_name_suggests_the_nearest():
    with pytest.raises(InputError, match="'random_forest'"):
        create("random_forrest")
    with pytest.raises(InputError, match="'n_estimators'"):
        create("random_forest", n_estimator=3)
    with pytest.raises(InputError, match=r"categorical_features.*'rock'"):
        create("gam", categorical_features=["rocks"]).fit(*ground(50))


def test_a_table_that_cannot_be_learnt_is_refused():
    X, y = ground(50)
    with pytest.raises(InputError, match="both landslides and stable sites"):
        create("gam").fit(X.assign(slope=X.slope.where(y == 0)), y)
    with pytest.raises(InputError, match="both categorical and circular"):
        create("gam", categorical_features=[1], circular_features=["aspect"]).fit(X, y)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, lsm_cloud.models; print({'sklearn', 'numba', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "name, published", [("random_forest", 0.98), ("svm", 0.97), ("logistic", 0.96)]
)
def test_vejle_gives_the_published_auc(data, name, published):
    from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score

    X = pd.read_csv(data / "vejle" / "samples.csv")
    y = X.pop("class")
    categories = ["soil", "geomorphology", "underground", "prequaternary"]
    model = create(name, categorical_features=categories, random_state=0)
    splits = StratifiedShuffleSplit(5, test_size=0.3, random_state=0)
    found = cross_val_score(model, X, y, cv=splits, scoring="roc_auc").mean()
    assert found == pytest.approx(published, abs=0.02)


@pytest.mark.parametrize("name", ["gam", "chaid", "frequency_ratio"])
def test_dask_tells_two_fits_of_one_model_apart(name):
    X, y = ground(200)
    assert tokenize(create(name).fit(X, y)) != tokenize(create(name).fit(X, 1 - y))


def test_any_classifier_can_hold_a_bias_constant_which_a_table_may_then_lack():
    X = pd.DataFrame({"road": [9.0, 7, 2, 2], "slope": [5.0, 10, 30, 35]})
    model = HeldConstant(LogisticRegression(), ["road"]).fit(X, [0, 0, 1, 1])
    expected = LogisticRegression().fit(X, [0, 0, 1, 1]).predict_proba(X.assign(road=2.0))
    for table in (X, X[["slope"]]):
        np.testing.assert_allclose(model.predict_proba(table), expected)


@pytest.mark.parametrize("regional", [False, True])
def test_a_model_that_holds_a_bias_constant_gives_no_score_or_class_where_a_factor_is_missing(
    regional,
):
    (X, y), model = ground(400), create("logistic", **KINDS)
    if regional:
        X, model = X.assign(region=1.0), Regional(model, 10)
    model = HeldConstant(model, ["rock", "aspect"], ["rock"]).fit(X, y)
    rows = X[:4].copy()
    rows.loc[0, "slope"] = rows.loc[1, "rock"] = rows.loc[2, "aspect"] = np.nan
    assert np.isnan(score(model, rows)).tolist() == [True, True, False, False]
    assert np.isnan(model.predict(rows)).tolist() == [True, True, False, False]
    np.testing.assert_array_equal(score(model, rows)[2:], score(model, X[2:4]))
