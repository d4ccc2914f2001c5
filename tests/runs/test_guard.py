import json
import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.windows import Window

import lsm_cloud
from lsm_cloud import HeldBackError
from lsm_cloud.config.study import load
from lsm_cloud.runs.check import check


@pytest.fixture
def sheets(small, generated, tmp_path):
    """The small study with its DEM in two sheets, and an inventory that a test may edit."""
    with rasterio.open(generated / "dem.tif") as dem:
        for name, window in ("west", Window(0, 0, 120, 160)), ("east", Window(120, 0, 40, 160)):
            place = {
                "width": window.width,
                "transform": dem.transform @ Affine.translation(window.col_off, 0),
            }
            with rasterio.open(tmp_path / f"dem_{name}.tif", "w", **dem.profile | place) as sheet:
                sheet.write(dem.read(window=window))
    inventory = shutil.copy(generated / "landslides.gpkg", tmp_path)
    inputs = {"dem": str(tmp_path / "dem_*.tif"), "inventory": {"path": inventory}}
    return small | inputs | {"screening": False, "map": {"trust": False}}


def test_a_missing_sheet_is_held_back_until_it_is_accepted(sheets, run, tmp_path):
    run(sheets)
    shown = (tmp_path / "store/zones.tif").read_bytes()
    (tmp_path / "dem_east.tif").unlink()
    fall = "mapped area fell by 25%, from 16.00 km² to 12.00 km²"
    assert any(fall in problem for problem in check(load(sheets)).inputs.problems)
    # A setting that has no bearing on the area is no excuse.
    for name in ("", "renamed"):
        with pytest.raises(HeldBackError, match=fall):
            run(sheets, name=name)
    assert lsm_cloud.open(sheets["store"]).version == 1
    assert (tmp_path / "store/zones.tif").read_bytes() == shown
    assert run(sheets, accept=True).version == 2
    assert run(sheets).version == 2


def test_a_version_too_damaged_to_compare_with_is_replaced_once_accepted(sheets, run, tmp_path):
    run(sheets)
    shutil.rmtree(next(tmp_path.glob("store/artefacts/susceptibility-*")))
    with pytest.raises(HeldBackError, match=r"cannot be compared.*damaged.*--accept"):
        run(sheets, seed=1)
    assert run(sheets, seed=1, accept=True).version == 2


def test_an_area_that_was_narrowed_on_purpose_is_published(sheets, run, tmp_path):
    run(sheets)
    assert run(sheets, dem=str(tmp_path / "dem_west.tif")).version == 2


def test_an_earlier_change_of_settings_excuses_no_later_fall(sheets, run, tmp_path):
    run(sheets)
    sheets["dem"] = str(tmp_path / "dem_*st.tif")
    assert run(sheets).version == 1
    (tmp_path / "dem_east.tif").unlink()
    with pytest.raises(HeldBackError, match="mapped area"):
        run(sheets)


@pytest.mark.parametrize("sampling", [{}, {"max_landslides": 100}])
def test_landslides_may_fall_by_a_tenth_and_no_more(sheets, run, sampling):
    path = sheets["inventory"]["path"]
    landslides = gpd.read_file(path)
    run(sheets, sampling=sampling)
    landslides[:134].to_file(path)
    with pytest.raises(HeldBackError, match="landslides fell by 11%, from 150 to 134"):
        run(sheets, sampling=sampling)
    landslides[:135].to_file(path)
    assert run(sheets, sampling=sampling).version == 2


def test_a_model_with_no_skill_replaces_no_map_that_has_some(sheets, run, lsm, tmp_path):
    sheets["inventory"]["surveyed"] = "all"
    run(sheets)
    anywhere = np.random.default_rng(2).uniform([490e3, 5146e3], [494e3, 5150e3], (150, 2))
    gpd.GeoSeries(shapely.points(anywhere), crs=32633).to_file(sheets["inventory"]["path"])
    (tmp_path / "study.yaml").write_text(json.dumps(sheets))
    code, said = lsm("run", "study.yaml")
    assert code == 2
    assert all(text in said for text in ("shows no skill", '"outcome": "held back"', "--accept"))
    assert "shows no skill" in lsm("check", "study.yaml")[1]
    assert "published version 2" in lsm("run", "study.yaml", "--accept")[1]


def test_radar_that_has_lost_ground_is_held_back(sheets, run, generated, tmp_path):
    with rasterio.open(generated / "dem.tif") as dem:
        profile = dem.profile | {"nodata": np.nan, "dtype": "float32"}
    rates = np.random.default_rng(0).normal(0, 3, (1, 160, 160)).astype("float32")
    track = {"path": str(tmp_path / "velocity.tif"), "format": "velocity", "units": "mm/year"}
    sheets["insar"] = {
        "tracks": {"north": track | {"heading": -12, "incidence": 39, "positive": "toward"}}
    }
    with rasterio.open(track["path"], "w", **profile) as file:
        file.write(rates)
    run(sheets)
    rates[:, :80] = np.nan
    with rasterio.open(track["path"], "w", **profile) as file:
        file.write(rates)
    with pytest.raises(HeldBackError, match="radar track 'north' sees fell by 50%"):
        run(sheets)
