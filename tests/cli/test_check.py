import re

import geopandas as gpd
import pytest
import shapely

from lsm_cloud import InputError
from lsm_cloud.config.study import load
from lsm_cloud.runs import check as checking

FROM_THE_INPUTS = {
    "lines as summaries": ({"summaries": {"wards": "lines.gpkg"}}, "`wards` needs polygons"),
    "summaries far away": ({"summaries": {"wards": "far.gpkg"}}, "outside the study area"),
    "regions without the field": ({"regions": {"path": "box.gpkg", "field": "nom"}}, "nom"),
    "missing exposure": ({"exposure": {"roads": "gone.gpkg"}}, "gone.gpkg"),
    "exposure far away": ({"exposure": {"houses": "far.gpkg"}}, "nothing in"),
    "missing second inventory": ({"compare_inventory": "gone.shp"}, "gone.shp"),
    "no dates": ({"validation": {"splits": "date", "date": 2010}}, "dated before"),
    "wide window": ({"factors": ["tpi_900000m"]}, "radius"),
    "misspelt parameter": ({"models": [{"name": "svm", "parameters": {"gama": 1}}]}, "gamma"),
    "bad parameter": ({"models": [{"name": "chaid", "parameters": {"max_depth": 0}}]}, "max_depth"),
}
FROM_THE_SAMPLES = {
    "no stable ground": ({"sampling": {"buffer": 5000}}, "No stable ground"),
    "one block": ({"validation": {"block": 50_000}}, "cannot be dealt"),
    "wide buffer": ({"validation": {"buffer": 50_000}}, "validation.buffer"),
    "one region": ({"regions": "box.gpkg", "validation": {"splits": "regions"}}, "two regions"),
}


@pytest.mark.parametrize("case", [*FROM_THE_INPUTS, *FROM_THE_SAMPLES])
def test_what_stops_a_run_shows_in_check(case, small, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    box = shapely.box(490_000, 5_146_000, 494_000, 5_150_000)
    shapes = {
        "box": box,
        "far": shapely.box(400_000, 5e6, 401_000, 5.001e6),
        "lines": shapely.LineString(box.exterior.coords[:3]),
    }
    for name, shape in shapes.items():
        gpd.GeoSeries([shape], crs=32633).to_file(f"{name}.gpkg")
    change, cause = (FROM_THE_INPUTS | FROM_THE_SAMPLES)[case]
    if case in FROM_THE_INPUTS:
        # These show in a country too, which is not rehearsed.
        monkeypatch.setattr(checking, "MOST_REHEARSED_CELLS", 0)
    (problem,) = checking.check(load(small | change)).inputs.problems
    assert cause in problem
    assert not (tmp_path / "store").exists()
    with pytest.raises(InputError, match=re.escape(cause)):
        run(small | change)


def test_what_stops_a_pinned_run_shows_in_check(small, run, generated):
    small["layers"]["rain"] = {"path": str(generated / "rainfall.tif"), "units": "mm"}
    run(small, screening=False)
    other_unit = small["layers"] | {"rain": small["layers"]["rain"] | {"units": "inches"}}
    for change, cause in [
        ({"pin": 2}, "no version 2"),
        ({"pin": 1, "grid": {"resolution": 50}}, "cell size"),
        ({"pin": 1, "factors": ["slope"]}, "needs aspect"),
        ({"pin": 1, "layers": other_unit}, "inches"),
    ]:
        (problem,) = checking.check(load(small | change)).inputs.problems
        assert cause in problem
