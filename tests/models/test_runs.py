"""The papers' models, a user's own, and learning from every cell, in whole runs."""

from collections import defaultdict

import dask
import dask_ml.wrappers
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import lsm_cloud
from lsm_cloud.config.study import load
from lsm_cloud.engine.runner import Runner
from lsm_cloud.errors import InputError, PassingError, StoreError
from lsm_cloud.models import NAMES, create, every_cell
from lsm_cloud.models.classifiers import svm
from lsm_cloud.models.settings import ModelChoice
from lsm_cloud.models.steps import fits, shuffled
from lsm_cloud.validation.splits import spatial_split
from tests.conftest import PROJECT


@pytest.fixture
def small(small):
    return {**small, "map": {"trust": False}, "validation": {"folds": 2}}


def aucs(study):
    return study.tables["scores"].set_index("model")["auc"]


def test_sgd_learns_through_dask_ml_on_the_runs_own_cluster(small, run, monkeypatch):
    batches, chain = [], dask_ml.wrappers.fit

    def counting(model, X, y, **options):
        assert dask.config.get("scheduler", None) is None
        batches.append(X.npartitions)
        return chain(model, X, y, **options)

    monkeypatch.setattr(dask_ml.wrappers, "fit", counting)
    found = aucs(run(small, "models", models=["sgd", "logistic"]))
    assert sum(batches) >= 4 * every_cell.FEWEST_BATCHES
    assert found["sgd"] == pytest.approx(found["logistic"], abs=0.02)


def test_every_cell_is_learnt_but_for_the_test_ground_and_its_buffer(small, run, monkeypatch):
    monkeypatch.setattr(shuffled, "SQUARE", 64)
    monkeypatch.setattr(shuffled, "BATCH_ROWS", 3000)
    monkeypatch.setattr(shuffled, "PIECE_ROWS", 500)
    batches, learn = defaultdict(list), every_cell._Weighted.partial_fit

    def noting(self, X, y):
        # A fit is known by the scale that it took from its samples.
        learn(self, X, y)
        batches[self.model.scaler_.mean_[0]].append((X, y))
        return self

    monkeypatch.setattr(every_cell._Weighted, "partial_fit", noting)
    settings = {"folds": 2, "buffer": 200}
    study = run(small, "models", models=["sgd"], validation=settings, sampling={"buffer": 0})
    names, table = study.model.feature_names_in_, study.tables["samples"]
    cells = study.factors.to_dataframe().dropna(subset=names).reset_index()
    places = cKDTree(cells[names])

    def places_learnt(train):
        classes = table[train].groupby("label")
        key = np.mean([np.average(own[names[0]], weights=own["weight"]) for _, own in classes])
        X, y = zip(*batches[min(batches, key=lambda mean: abs(mean - key))], strict=True)
        assert max(map(len, X)) < 6000
        assert max(abs(weights.sum()) for weights in y) < 1e-6
        rows = np.concatenate(X)
        return np.unique(places.query(rows[np.isfinite(rows).all(axis=1)])[1])

    assert len(places_learnt(table["train"])) > 0.999 * len(cells)
    for fold in range(2):
        train, test = spatial_split(table, fold, 200)
        distance = cKDTree(table.loc[test, ["x", "y"]]).query(cells[["x", "y"]])[0]
        learnt = places_learnt(train)
        assert distance[learnt].min() > 200
        assert len(learnt) > 0.98 * np.count_nonzero(distance > 200)


@pytest.mark.parametrize("buffer", [0, 1, 5, 12.5])
def test_the_bounds_on_a_cells_distance_give_what_a_search_of_all_test_sites_does(buffer):
    rng = np.random.default_rng(0)
    places, cells = rng.integers(0, 100, (300, 2)), np.indices((100, 100)).reshape(2, -1)
    tested = places[:15]
    nearest = cdist(cells.T, places).argmin(axis=1)
    clearance = cdist(places, tested).min(axis=1)
    around = every_cell._FoldBuffer(cKDTree(tested), buffer, places.T.astype(float), clearance)
    expected = cdist(cells.T, tested).min(axis=1) > buffer
    np.testing.assert_array_equal(around.passes(np.vstack([cells, nearest])), expected)


def test_learning_from_every_cell_does_not_show_the_tiles(small, run, tmp_path, monkeypatch):
    monkeypatch.setattr(shuffled, "SQUARE", 96)
    small["models"] = ["sgd", {"name": "naive_bayes", "train_on": "cells"}]
    small["map"]["model"] = "all"
    first = run(small, "maps", grid={"tile": 64}).maps
    second = run(small, "maps", store=str(tmp_path / "second"), grid={"tile": 256}).maps
    for name in "susceptibility_sgd", "susceptibility_naive_bayes":
        np.testing.assert_array_equal(first[name], second[name])


def test_learning_from_every_cell_gives_up_on_a_cluster_that_lost_its_workers(small, monkeypatch):
    def without_workers(*arguments):
        client.sync(client.cluster.workers[0].close)
        return every_cell.learn_every_cell(*arguments)

    monkeypatch.setattr(fits, "learn_every_cell", without_workers)
    monkeypatch.setenv("LSM_WORKER_WAIT", "0")
    with Runner(workers=1) as runner, pytest.raises(PassingError, match="no running worker"):
        client = runner.client
        lsm_cloud.run({**small, "models": ["sgd"]}, client, "models")


def test_predict_on_two_processes_equals_the_stored_map(small, run):
    study = run(small, "maps", grid={"tile": 64})
    lazy = lsm_cloud.predict(study.model, study.factors)
    assert lazy.chunks == study.maps["susceptibility"].chunks
    assert lazy.rio.crs == study.factors.rio.crs
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        xr.testing.assert_equal(lazy.compute(scheduler=client), study.maps["susceptibility"])


def test_predict_takes_any_fitted_classifier_and_leaves_gaps_empty():
    random = np.random.default_rng(0)
    factors = xr.Dataset({name: (("y", "x"), random.normal(size=(7, 9))) for name in "abc"})
    table = factors.to_dataframe()[["c", "a"]]
    model = LogisticRegression().fit(table, table["a"] > table["c"])
    expected = model.predict_proba(table)[:, 1].reshape(7, 9)
    factors["a"][:3, :5] = expected[:3, :5] = np.nan
    for given in factors, factors.chunk(y=3, x=4):
        np.testing.assert_allclose(lsm_cloud.predict(model, given), expected, rtol=1e-6)
    with pytest.raises(InputError, match="factor 'c'"):
        lsm_cloud.predict(model, factors[["a", "b"]])
    with pytest.raises(InputError, match="not fitted"):
        lsm_cloud.predict(LogisticRegression(), factors)


def test_each_trial_of_a_search_is_a_task_that_one_thread_can_run(small, monkeypatch):
    from distributed import default_client
    from distributed.worker import thread_state

    tasks, mean_auc = [], svm.auc
    monkeypatch.setattr(svm, "auc", lambda *a: tasks.append(thread_state.key) or mean_auc(*a))
    grid = {"C": [0.5, 2], "cv": 2, "search_rows": 200, "max_rows": 300}
    study = lsm_cloud.run(
        {**small, "models": {"name": "svm", "parameters": grid}}, None, "models", 1
    )
    assert {name.partition("-")[0] for name, _ in tasks} == {"tuning"}
    assert sorted(study.tables["tuning"]["settings"]) == ["C=0.5", "C=2"]
    assert list(study.tables["tuning"]) == ["model", "settings", "inner_auc"]
    assert "The model svm learns from a seeded sample of 300 rows (`max_rows`)." in study.notes
    with pytest.raises(ValueError, match="No clients"):
        default_client()


def test_a_model_listed_twice_has_rules_under_each_label(small, run):
    stump = {"name": "chaid", "label": "stump", "parameters": {"max_depth": 1}}
    small["map"]["model"] = "all"
    study = run(small, "models", models=["chaid", stump], factors=["slope"])
    rules = study.tables["rules"]
    assert rules.groupby("model")["depth"].max()["stump"] == 1 < rules["depth"].max()
    assert set(aucs(study).index) == {"chaid", "stump"}
    names = study.rasters("factors")["lithology"].attrs["classes"].values()
    assert all(rules["condition"].str.contains(name).any() for name in names)


def test_class_weights_from_the_samples_are_those_of_all_cells(small, run):
    sampling = {"stable_ratio": 40, "buffer": 0}
    study = run(small, "models", models=["frequency_ratio"], sampling=sampling)
    sampled = study.tables["weights"].query("factor == 'lithology'")["weight"]
    cells = study.tables["classes"].query("factor == 'lithology'")["cells"].to_numpy()
    slides = study.tables["samples"].query("label == 1").groupby("lithology")["weight"].sum()
    np.testing.assert_allclose(sampled, slides / slides.sum() / (cells / cells.sum()), rtol=0.08)


def test_a_model_that_finds_nothing_is_not_mapped_as_a_flat_half(small, run):
    constant = {"name": "quest", "parameters": {"alpha_split": 1e-300}}
    with pytest.raises(InputError, match="quest gives every site the same score"):
        run(small, "models", models=[constant])
    notes = run(small, "models", models=[constant, "logistic"]).notes
    assert "The model quest found nothing to learn in a fold, whose AUC is therefore 0.5." in notes
    study = run(small, "maps", models=[constant, "logistic"], map={"model": "all", "trust": False})
    assert set(study.maps) == {"susceptibility", "zone", "susceptibility_logistic", "zone_logistic"}
    assert any(note.startswith("The model quest gives every site") for note in study.notes)


def test_a_renamed_class_is_renamed_in_the_models_weights(small, run):
    for name in ("shale", "slate"):
        small["layers"]["lithology"]["names"] = {1: name}
        study = run(small, "models", models=["frequency_ratio"])
        assert name in set(study.tables["weights"]["class"])


class Steepness(ClassifierMixin, BaseEstimator):
    def __init__(self, scale=90):
        self.scale = scale

    def fit(self, X, y, sample_weight=None):
        assert list(X) == ["slope", "aspect_sin", "plan_curvature", "lithology", "aspect_cos"]
        self.classes_, self.factor_ = np.unique(y), 1 / self.scale
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X["slope"] * self.factor_, X["slope"] * self.factor_])


def test_a_class_of_the_users_own_is_mapped_but_not_trusted_by_other_readers(small, run):
    study = run(small, models=[Steepness()])
    np.testing.assert_allclose(study.maps["susceptibility"], study.factors["slope"] / 90, 1e-6)
    assert study.model.estimator_.scale == 90
    assert run(small, models=[Steepness()]).version == study.version
    opened = lsm_cloud.open(small["store"])
    with pytest.raises(StoreError, match="Steepness"):
        _ = opened.model
    assert opened.load_model([__name__]).estimator_.scale == 90


def test_other_scikit_learn_classifiers_share_the_folds(small, run):
    own = [
        make_pipeline(StandardScaler(), KNeighborsClassifier(40)),
        ExtraTreesClassifier(10, min_samples_leaf=20),
        GridSearchCV(RidgeClassifier(), {"alpha": [1e-3, 1]}, cv=GroupKFold(2)),
        create("logistic"),
    ]
    small["map"]["model"] = "all"
    found = aucs(run(small, "models", models=[*own, "logistic"]))
    assert found["Logistic"] == found["logistic"]
    assert found.min() > found["logistic"] - 0.1


@pytest.mark.parametrize(
    "model, message",
    [
        (Steepness(0), "Steepness could not be fitted: division by zero"),
        (Steepness(1), "Steepness gave scores that are not numbers from 0 to 1"),
        (make_pipeline(FunctionTransformer(lambda X: X), Steepness()), "cannot be stored"),
        (StandardScaler(), "neither `predict_proba`"),
        (Steepness, "give an instance"),
        ({"name": "svm", "train_on": "cells"}, "only sgd and naive_bayes"),
        ({"name": "svm", "label": "a/b"}, "label 'a/b'"),
    ],
)
def test_a_model_that_cannot_serve_is_named_with_the_cause(small, run, model, message):
    with pytest.raises(InputError, match=message):
        run(small, "models", models=[model])


def test_the_fingerprint_follows_parameters_and_code():
    def key(*steps):
        return ModelChoice.model_validate(make_pipeline(*steps)).estimator.key

    def written(body, step=1):
        scope = {"__name__": "notebook", "STEP": step}
        exec(f"def change(X): return {body}", scope)
        return FunctionTransformer(scope["change"])

    assert key(written("X + 1"), Steepness()) == key(written("X + 1"), Steepness())
    assert key(written("X + 1"), Steepness()) != key(written("X + 2"), Steepness())
    assert key(written("X + 1"), Steepness()) != key(written("X + 1"), Steepness(80))
    assert key(written("X + STEP"), Steepness()) != key(written("X + STEP", 2), Steepness())


def test_the_shipped_studies_are_valid_and_one_lists_every_model():
    studies = {
        name: load(PROJECT / "configs" / f"{name}.yaml")
        for name in ("nancheng", "jumunjin", "factor_groups", "all_models")
    }
    assert {choice.name for choice in studies["all_models"].models} == set(NAMES)


def test_a_model_that_balances_its_classes_is_judged_at_even_odds(small, run):
    own = {"label": "own", "estimator": LogisticRegression(class_weight="balanced")}
    study = run(small, "models", models=["sgd", own, "logistic"], sampling={"stable_ratio": 20})
    recall = study.tables["scores"].set_index("model")["recall"]
    assert list(recall) == pytest.approx([recall["logistic"]] * 3, abs=0.08)


def test_a_model_that_fails_in_the_screening_is_named(small, run):
    settings = {"models": [Steepness(0)], "screening": {"rankings": ["kappa"]}}
    with pytest.raises(InputError, match="Steepness could not be fitted"):
        run(small, "screening", **settings)


def test_a_model_of_survey_bias_alone_has_no_map(small, run):
    layers = {"lithology": {**small["layers"]["lithology"], "bias": True}}
    with pytest.raises(InputError, match="gives every site the same score"):
        run(small, "models", factors=[], layers=layers)
