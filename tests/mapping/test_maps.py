"""On generated ground whose probability of a landslide is known."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import lsm_cloud
from lsm_cloud.demo.study import write_raster
from lsm_cloud.demo.terrain import smooth_noise
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.mapping.steps.score import Score

SIZE = 400
GRID = Grid("EPSG:32633", 25.0, 490_000.0, 5_150_000.0, Window(0, 0, SIZE, SIZE), 256)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Landslides follow `cause` and are mapped more often near roads. The east is unsurveyed."""
    folder, rng = tmp_path_factory.mktemp("world"), np.random.default_rng(0)
    layers = {
        name: smooth_noise((SIZE, SIZE), 2, rng) for name in ("dem", "cause", "idle", "roads")
    }
    layers["rock"] = 1.0 + (smooth_noise((SIZE, SIZE), 8, rng) > 0)
    layers["rock"][:50, 350:] = 3
    layers["cause"][350:, 350:] += 20
    for name, values in layers.items():
        write_raster(folder / f"{name}.tif", values.astype("float32"), GRID)
    chance = expit(-5 + 1.2 * layers["cause"] - 0.6 * layers["roads"])
    rows, cols = np.nonzero((rng.random(chance.shape) < chance)[:, :300])
    year = pd.to_datetime(rng.integers(2000, 2020, len(rows)).astype(str))
    points = shapely.points(*GRID.centres(rows, cols))
    gpd.GeoDataFrame({"when": year}, geometry=points, crs=GRID.crs).to_file(folder / "slides.gpkg")
    west = shapely.box(*GRID.bounds(Window(0, 0, SIZE, 300)))
    gpd.GeoSeries([west], crs=GRID.crs).to_file(folder / "west.gpkg")
    kinds = {
        "cause": "continuous",
        "idle": "continuous",
        "roads": "continuous",
        "rock": "categorical",
    }
    settings = {
        "store": str(folder / "store"),
        "dem": str(folder / "dem.tif"),
        "inventory": {
            "path": str(folder / "slides.gpkg"),
            "surveyed": str(folder / "west.gpkg"),
            "date": "when",
        },
        "layers": {
            n: {"path": str(folder / f"{n}.tif"), "kind": kind} for n, kind in kinds.items()
        },
        "factors": [],
        "models": ["logistic"],
        "sampling": {"buffer": 0},
        "map": {"probability": True, "main_factor": True},
        "validation": {"splits": ["kmeans", "date", "70/30"], "date": 2015},
    }
    slid = np.zeros(chance.shape, bool)
    slid[rows, cols] = True
    return settings, layers, chance, slid


@pytest.fixture(scope="module")
def study(world, runner):
    return lsm_cloud.run(world[0], client=runner.client, until="maps")


def test_calibration_recovers_the_known_probability(world, study):
    found, chance = study.maps["probability"].values[:, :300], world[2][:, :300]
    assert found.sum() == pytest.approx(world[3].sum(), rel=0.05)
    assert np.median(np.abs(np.log(found / chance))) < 0.1
    curve = study.tables["reliability"]
    np.testing.assert_allclose(curve["observed"], curve["predicted"], rtol=0.25)


def test_every_split_finds_the_auc_of_the_known_probability(world, study):
    _, _, chance, slid = world
    truth = roc_auc_score(slid[:, :300].ravel(), chance[:, :300].ravel())
    splits = study.tables["splits"].set_index("split")
    assert list(splits.index) == ["blocks", "random", "kmeans", "date", "70/30"]
    np.testing.assert_allclose(splits["auc"], truth, atol=0.025)
    assert splits.loc["blocks", "auc_low"] < truth < splits.loc["blocks", "auc_high"]
    assert study.tables["differences"]["low"].item() > 0.2


def test_rate_curves_are_those_of_sorting_every_surveyed_cell(world, study):
    order = np.argsort(-study.maps["susceptibility"].values[:, :300].ravel())
    caught = np.cumsum(world[3][:, :300].ravel()[order]) / world[3].sum()
    rates = study.tables["rates"]
    expected = np.interp(rates["area_share"], np.linspace(0, 1, len(caught)), caught)
    np.testing.assert_allclose(rates["success_rate"], expected, atol=0.003)
    np.testing.assert_allclose(rates["prediction_rate"], expected, atol=0.02)


def test_an_unseen_rock_and_an_unseen_range_are_flagged_but_still_scored(study):
    inside = study.maps["applicability"].values
    assert not inside[:50, 350:].any()
    assert not inside[350:, 350:].any()
    assert inside[50:350].mean() > 0.9
    assert np.isfinite(study.maps["susceptibility"]).all()


def test_importance_response_and_main_factor_name_the_true_cause(world, study):
    loss = study.tables["importance"].set_index("factor")["auc_loss"]
    assert list(loss.index[:2]) == ["cause", "roads"]
    assert abs(loss["idle"]) < 0.005
    response = study.tables["response"].groupby("factor")["score"]
    assert response.get_group("cause").is_monotonic_increasing
    assert response.get_group("roads").is_monotonic_decreasing
    main, layers = study.maps["main_factor"], world[1]
    by_roads = main.values[(layers["roads"] < -1) & (layers["cause"] < 0)]
    names = study.rasters("maps")["main_factor"].attrs["classes"]
    assert {names[str(int(code))] for code in by_roads} == {"roads"}


def test_a_survey_bias_is_fitted_but_leaves_no_trace_in_the_map(world, run):
    settings, layers, _, _ = world
    marked = {**settings["layers"], "roads": {**settings["layers"]["roads"], "bias": True}}
    score = run(settings, "maps", layers=marked, map={}, validation={}).maps["susceptibility"]
    log_odds = logit(score.values[:, :300]).ravel()
    terms = np.column_stack([layers[name][:, :300].ravel() for name in ("cause", "roads")])
    fitted = np.linalg.lstsq(np.c_[terms, np.ones(len(terms))], log_odds)[0]
    assert fitted[:2] == pytest.approx([1.2, 0], abs=0.08)


@pytest.mark.parametrize("method", ["quantiles", "equal_intervals", "natural_breaks"])
def test_zones_by_the_scores_of_all_cells(world, run, method):
    study = run(world[0], "maps", zones=method, map={"trust": False})
    score, table = study.maps["susceptibility"].values.ravel(), study.tables["zones"][::-1]
    if method == "quantiles":
        expected = np.quantile(score, [0.2, 0.4, 0.6, 0.8])
    elif method == "equal_intervals":
        expected = np.linspace(score.min(), score.max(), 6)[1:-1]
    else:
        # At the optimum of Jenks, each edge lies midway between the means of its two classes.
        means = pd.Series(score).groupby(study.maps["zone"].values.ravel()).mean().to_numpy()
        expected = (means[1:] + means[:-1]) / 2
    np.testing.assert_allclose(table["score_from"][1:], expected, atol=0.003)
    assert table["relative_density"].is_monotonic_increasing


def test_all_models_can_be_mapped_at_given_edges(small, run):
    edges = [0.1, 0.3, 0.5, 0.7]
    settings = {"models": ["gam", "logistic"], "map": {"model": "all"}, "zones": {"edges": edges}}
    study = run(small, "maps", **settings)
    maps = study.maps
    assert maps["susceptibility"].equals(
        maps[f"susceptibility_{study.tables['scores']['model'][0]}"]
    )
    for name in ("gam", "logistic"):
        expected = np.digitize(maps[f"susceptibility_{name}"], np.float32(edges)) + 1
        np.testing.assert_array_equal(maps[f"zone_{name}"], expected)


@pytest.mark.parametrize("method", ["landslides", "quantiles", "equal_intervals", "natural_breaks"])
def test_a_model_of_two_scores_has_a_top_zone_and_a_low_one(world, run, method):
    stump = {"name": "chaid", "parameters": {"max_depth": 1, "n_classes": 2}}
    study = run(world[0], "maps", models=[stump], zones=method, map={"trust": False}, validation={})
    table, zone = study.tables["zones"].set_index("zone"), study.maps["zone"].values
    # The lower half holds a fifth of the landslides, which by their shares is moderate.
    assert list(np.unique(zone)) == [3 if method == "landslides" else 1, 5]
    assert not table["landslides"][table["cells"] == 0].any()
    assert table.loc[5, "landslide_share"] == pytest.approx((zone[world[3]] == 5).mean(), abs=0.03)


def test_a_score_shares_its_pass_with_its_diagnostics_and_outlasts_them(small, run, monkeypatch):
    passes, make_all = [], Score.make_all

    def noted(job, steps):
        passes.append({step.label for step in steps.values()})
        return make_all(job, steps)

    monkeypatch.setattr(Score, "make_all", noted)
    small["screening"] = False
    full, plain = (run(small, "maps", map={"trust": on}).rasters("maps") for on in (True, False))
    assert passes == [{"susceptibility", "uncertainty", "applicability"}]
    assert plain["zone"].key == full["zone"].key
