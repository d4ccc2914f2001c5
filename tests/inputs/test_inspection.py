import numpy as np
import pandas as pd
import pytest

from lsm_cloud.inputs import inspection
from lsm_cloud.inputs.inspection import inspect, suggest
from tests.inputs.conftest import settings
from tests.inputs.files import cells, centre, write_raster, write_shapes


@pytest.fixture
def study(tmp_path):
    heights = np.full((100, 100), 300, "float32")
    heights[20:40, 20:70] = np.nan
    rock = write_shapes(tmp_path / "rock.gpkg", [cells(5, 0, 95, 100)], unit=["shale"])
    slides = [centre(row, 50) for row in range(1, 120, 4)]
    surveyed = write_shapes(tmp_path / "surveyed.gpkg", [cells(0, 0, 80, 100)])
    return {
        "dem": write_raster(tmp_path / "dem.tif", heights),
        "layers": {"rock": {"path": rock, "field": "unit"}},
        "inventory": {"path": write_shapes(tmp_path / "a.gpkg", slides), "surveyed": surveyed},
        "tile": 32,
    }


def test_inspection_foretells_what_a_run_keeps_and_loses(bring, study):
    found, inputs = inspect(*settings(**study)), bring(**study)
    assert (found.problems, found.grid, found.cells) == ([], inputs.ground.grid, 9000)
    assert found.landslides == len(inputs.inventory.sites()) == 15
    for name in ("inputs", "dropped"):
        pd.testing.assert_frame_equal(getattr(found, name), bring.job.tables[name].read_table(name))


def test_a_large_grid_is_only_sampled(study, monkeypatch):
    monkeypatch.setattr(inspection, "READ_WHOLE", 1000)
    found = inspect(*settings(**study))
    assert not found.exact and found.cells == pytest.approx(9000, rel=0.05)


def test_every_problem_is_listed_at_once(study, tmp_path):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "no_crs.csv").write_text("x,y\n1,2\n")
    study["inventory"] = [tmp_path / "empty.csv", tmp_path / "no_crs.csv"]
    study["layers"]["rock"]["field"] = "units"
    study["layers"]["rain"] = tmp_path / "absent.tif"
    causes = ["is empty", "no coordinate system", "no field 'units'", "absent.tif"]
    for dem, first in ((study["dem"], []), (tmp_path / "lost.tif", ["lost.tif"])):
        problems = inspect(*settings(**{**study, "dem": dem})).problems
        assert all(cause in text for cause, text in zip(first + causes, problems, strict=True))


@pytest.mark.parametrize(("corner", "fill"), [(0.5, None), (1, 1.5)])
def test_a_fraction_among_classes_is_found_wherever_it_is(tmp_path, corner, fill):
    codes = np.ones((300, 300), "float32")
    dem = write_raster(tmp_path / "dem.tif", codes)
    codes[0, 0] = corner
    layer = {"path": write_raster(tmp_path / "a.tif", codes), "kind": "categorical", "fill": fill}
    (problem,) = inspect(*settings(dem, {"a": layer})).problems
    assert "whole numbers" in problem


def test_a_new_config_is_offered_the_dems_crs_only_where_the_points_fall_on_it(dem, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,y,slide\n500105,4999795,1\n500205,4999795,0\n")
    assert suggest(dem, str(path)) == {"crs": "EPSG:32633", "label": "slide"}
    path.write_text("x,y\n15,45\n")
    assert suggest(dem, str(path)) == {}
