import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine

import lsm_cloud
from lsm_cloud.areas.reading import read_exposed
from lsm_cloud.areas.settings import Exposed
from lsm_cloud.areas.zonal import sum_by_area
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.io.vectors import features
from lsm_cloud.models import create
from lsm_cloud.models.classifiers.adjusted import Regional

WEST, NORTH = 490_000, 5_150_000


def saved(path, shapes, **fields):
    gpd.GeoDataFrame(fields, geometry=list(shapes), crs="EPSG:32633").to_file(path)
    return str(path)


def strip(first, last):
    """The generated study's columns from `first` to before `last`."""
    return shapely.box(WEST + 25 * first, NORTH - 4000, WEST + 25 * last, NORTH)


@pytest.fixture
def provinces(tmp_path):
    shapes = [strip(0, 40), strip(40, 110), strip(110, 150), strip(150, 155), strip(900, 910)]
    names = ["West", "Río", "West", "Sliver", "Abroad"]
    return {"path": saved(tmp_path / "provinces.gpkg", shapes, name=names), "field": "name"}


def test_summaries_and_region_tables_are_those_of_the_maps_own_cells(small, run, provinces):
    settings = {"regions": provinces, "summaries": {"districts": provinces}, "grid": {"tile": 64}}
    study = run(small, "maps", **settings, validation={"splits": ["regions"]})
    score, zone = study.maps["susceptibility"].values, study.maps["zone"].values
    table = study.tables["summary_districts"].set_index("name")
    by_region = study.tables["region_zones"].set_index(["region", "zone"])
    for name, cols in {"West": np.r_[0:40, 110:150], "Río": np.r_[40:110]}.items():
        row = table.loc[name]
        assert row["mapped_km2"] == pytest.approx(len(cols) * 0.1)
        assert row["mean_score"] == pytest.approx(score[:, cols].mean(), abs=1e-5)
        assert row["max_score"] == score[:, cols].max()
        assert row["zone_5_share"] == pytest.approx((zone[:, cols] == 5).mean())
        assert by_region.loc[(name, 2), "cells"] == (zone[:, cols] == 2).sum()
    assert table.loc["Abroad", "mapped_km2"] == 0
    assert table.loc["Abroad", ["mean_score", "max_score"]].isna().all()
    scores = study.tables["region_scores"].query("model == 'logistic'").set_index("region")
    assert set(scores.index) == {"West", "Río", "Sliver", "in no region"}
    assert scores["landslides"].sum() == pytest.approx(150, abs=2)
    assert 0.6 < study.tables["scores"]["regions_split_auc"].item() < 0.95


def test_the_sums_by_area_leave_out_cells_without_a_score():
    scores, zones = np.float32([0.5, np.nan, 0.25, 0.75, np.nan]), np.uint8([3, 0, 1, 5, 0])
    totals, highest = sum_by_area(np.array([0, 2, 3, 5]), np.array([1, 0, 1]), scores, zones, 0.25)
    assert totals.tolist() == [[1, 0, 0, 0, 0, 1], [0, 0, 1, 0, 1, 5]]
    assert highest.tolist() == [0.25, 0.75]


def test_separate_regions_are_mapped_by_the_stored_model(small, run, provinces):
    regions = {**provinces, "models": "separate", "min_landslides": 25}
    study = run(small, "maps", regions=regions)
    assert len(study.model.models_) == 2
    assert (study.maps["zone"] > 0).all()
    score = lsm_cloud.predict(study.model, study.factors)
    np.testing.assert_array_equal(score, study.maps["susceptibility"])


def test_a_regions_own_model_follows_the_number_of_its_landslides_not_their_size(
    small, run, tmp_path
):
    rows, cols = np.indices((10, 3)).reshape(2, -1)
    points = shapely.points(WEST + 310 + 500 * cols, NORTH - 210 - 400 * rows)
    large = shapely.buffer(shapely.points(WEST + 2500 + 500 * cols, NORTH - 210 - 400 * rows), 70)
    halves = saved(tmp_path / "halves.gpkg", [strip(0, 80), strip(80, 160)], name=["West", "East"])
    study = run(
        small,
        "models",
        inventory=saved(tmp_path / "slides.gpkg", [*points, *large[:20]]),
        regions={"path": halves, "field": "name", "models": "separate", "min_landslides": 25},
        models=["ensemble"],
        screening=False,
    )
    west = study.tables["samples"].query("col < 80")["region"].iloc[0]
    assert list(study.model.models_) == [west]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_regional_scores_share_one_scale_and_a_thin_region_takes_the_pooled_model(class_weight):
    rng = np.random.default_rng(0)
    region = rng.choice([1, 2, 3], 60_000, p=[0.499, 0.499, 0.002])
    table = pd.DataFrame({"slope": rng.normal(size=60_000), "region": region}, dtype="float32")
    truth = 1 / (1 + np.exp(-np.where(region == 1, 1 + table["slope"], -2 - table["slope"])))
    slid = rng.random(60_000) < truth
    model = Regional(create("logistic", class_weight=class_weight), 100).fit(table, slid)
    score = model.predict_proba(table)[:, 1]
    np.testing.assert_allclose(score[region < 3], truth[region < 3], atol=0.025)
    pooled = create("logistic").fit(table[["slope"]], slid).predict_proba(table[["slope"]])[:, 1]
    np.testing.assert_allclose(score[region == 3], pooled[region == 3], atol=0.01)


def test_exposure_counts_points_measures_lines_and_conserves_people(small, run, tmp_path):
    rows, cols = np.random.default_rng(0).integers(160, size=(2, 500))
    houses = shapely.buffer(shapely.points(WEST + 25 * cols + 12, NORTH - 25 * rows - 12), 5)
    road = shapely.LineString([(WEST - 900, NORTH - 262), (WEST + 9000, NORTH - 262)])
    # 10 people a cell of 0.001 degrees, which is 76.7 by 111.2 m at 46.5 degrees north.
    place = Affine(0.001, 0, 14.8, 0, -0.001, 46.6)
    with rasterio.open(
        tmp_path / "people.tif", "w", "GTiff", 200, 200, 1, "EPSG:4326", place, "float32"
    ) as file:
        file.write(np.full((1, 200, 200), 10, "f4"))
    exposure = {
        "houses": saved(tmp_path / "houses.gpkg", houses),
        "roads": saved(tmp_path / "roads.gpkg", [road]),
        "census": {
            "path": saved(tmp_path / "census.gpkg", [strip(120, 200)], n=[800]),
            "field": "n",
        },
        "people": str(tmp_path / "people.tif"),
    }
    study = run(small, "maps", exposure=exposure, grid={"tile": 64})
    zone = study.maps["zone"].values
    amount = study.tables["exposure"].pivot(index="zone", columns="layer", values="amount")

    def cells(zones):
        return np.bincount(zones.ravel(), minlength=6)[1:]

    np.testing.assert_array_equal(amount["houses"], cells(zone[rows, cols]))
    np.testing.assert_allclose(amount["roads"], cells(zone[10]) * 0.025, atol=0.01)
    np.testing.assert_allclose(amount["census"], cells(zone[:, 120:]) * 400 / (160 * 40))
    np.testing.assert_allclose(
        amount["people"], cells(zone) * 625 * 10 / (76.7 * 111.2), rtol=0.003
    )


def test_exposure_agrees_with_look_ups(small, run, tmp_path):
    rng = np.random.default_rng(1)
    corners = rng.uniform((WEST - 200, NORTH - 4200), (WEST + 4200, NORTH + 200), (900, 2))
    layers = {
        "houses": shapely.buffer(shapely.points(corners), 20),
        "fields": shapely.buffer(shapely.points(corners[:40]), 300),
        "roads": shapely.linestrings(corners[:30].reshape(10, 3, 2)),
    }
    exposure = {name: saved(tmp_path / f"{name}.gpkg", own) for name, own in layers.items()}
    study = run(small, "maps", exposure=exposure, grid={"tile": 64})
    amount = study.tables["exposure"].pivot(index="zone", columns="layer", values="amount")
    houses, fields, roads = map(study.query, exposure.values())
    np.testing.assert_array_equal(amount["houses"], houses["zone"].value_counts().sort_index())
    shares = fields.filter(regex=r"^zone_\d").div(fields["area_m2"], axis=0)
    np.testing.assert_allclose(amount["fields"], shares.sum(), 1e-6)
    np.testing.assert_allclose(amount["roads"], roads.filter(regex=r"^zone_\d").sum() / 1000, 1e-5)


def test_exposure_on_cells_without_a_score_is_counted(small, run, tmp_path):
    with rasterio.open(small["dem"]) as file:
        heights, profile = file.read(), file.profile | {"nodata": -9999}
    heights[:, :70, :70] = -9999
    for name, values in {"dem": heights, "people": np.ones_like(heights)}.items():
        with rasterio.open(tmp_path / f"{name}.tif", "w", **profile) as file:
            file.write(values)
    houses = shapely.points(WEST + np.array([100, 200, 3000, 9000]), NORTH - 110)
    exposure = {"houses": saved(tmp_path / "a.gpkg", houses), "people": f"{tmp_path}/people.tif"}
    study = run(small, "maps", dem=f"{tmp_path}/dem.tif", exposure=exposure, grid={"tile": 64})
    found = study.tables["exposure"].groupby("layer").agg({"amount": "sum", "unscored": "first"})
    np.testing.assert_allclose(found, [[1, 2], [160**2 - 70**2, 70**2]])


@pytest.mark.parametrize("at_once", [1, 1000])
def test_exposed_features_keep_their_own_amounts_in_any_batches(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(features, "VERTICES_AT_ONCE", at_once)
    shapes = [None, strip(900, 910), strip(60, 70), shapely.Point(WEST + 30, NORTH - 30)]
    path = saved(tmp_path / "a.gpkg", shapes, people=[1, 2, 800, 7], name=list("abcd"))
    grid = Grid("EPSG:32633", 25.0, WEST, NORTH, Window(0, 0, 160, 160), 64)
    found, totals = read_exposed("towns", Exposed(path=path, field="people"), grid), np.zeros(4)
    for _, pieces in found.tiles:
        owners, _, start, stop = pieces.runs.T
        totals += np.bincount(owners, pieces.amount * (stop - start), 4)
    np.testing.assert_allclose(totals, [0, 0, 800, 7])
    assert found.names["x"].isna().tolist() == [True, True, False, False]
    assert found.names.iloc[3].tolist() == ["d", WEST + 37.5, NORTH - 37.5]


def test_exposure_that_misses_the_study_area_is_refused_at_once(small, run, tmp_path):
    with pytest.raises(InputError, match=r"exposure.towns: nothing in .* lies in the study area"):
        run(small, "inputs", exposure={"towns": saved(tmp_path / "far.gpkg", [strip(900, 910)])})
