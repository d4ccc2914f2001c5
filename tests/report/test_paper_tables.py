"""The papers' tables of each split, set of factors, model and inventory."""

import geopandas as gpd
import numpy as np
import pytest

from tests.report.test_page import words


def area_under(curve):
    return np.trapezoid(curve["true_positive_rate"], curve["false_positive_rate"])


def test_each_split_set_group_model_and_inventory_has_its_figures(small, run, tmp_path):
    gpd.read_file(small["inventory"])[::2].to_file(half := tmp_path / "half.gpkg")
    groups = {"pair": ["slope", "aspect"], "one": ["aspect"]}
    search = {"rankings": [], "groups": groups, "margin": None}
    study = run(
        small,
        models=["logistic", "naive_bayes"],
        map={"model": "all", "trust": False},
        validation={"folds": 3, "splits": ["70/30"]},
        screening={"rankings": ["kappa"], "search": search},
        compare_inventory=str(half),
    )
    tables = study.tables
    for curves, scores, keys in (
        ("split_roc", "splits", ["model", "split"]),
        ("factor_set_roc", "factor_sets", ["set", "size"]),
    ):
        areas = {key: area_under(curve) for key, curve in tables[curves].groupby(keys)}
        assert areas == pytest.approx(tables[scores].set_index(keys)["auc"].to_dict(), abs=0.005)

    kappa = tables["group_kappa"].set_index(["group", "factor"])
    assert kappa["kappa_without"]["pair", "slope"] == kappa["kappa"]["one", "aspect"]
    assert kappa["kappa_loss"]["pair", "slope"] > kappa["kappa_loss"]["pair", "aspect"]

    for model in ("logistic", "naive_bayes"):
        zones = tables["model_zones"].query("model == @model")
        cells = np.bincount(study.maps[f"zone_{model}"].values.ravel(), minlength=6)
        assert list(zones["cells"]) == list(cells[:0:-1])
    best = tables["model_rates"].groupby("model").get_group(study.contents["model"]["name"])
    np.testing.assert_array_equal(best["prediction_rate"], tables["rates"]["prediction_rate"])

    both = tables["inventory_scores"].set_index("model")
    assert (both["precision_before"] < both["balanced_precision_before"]).all()
    harmonic = 2 / (1 / both["precision_after"] + 1 / both["recall_after"])
    np.testing.assert_allclose(both["f1_after"], harmonic)
    for heading in ("The zones of each model", "Kappa in each group", "Recall before"):
        assert heading in words(study)
