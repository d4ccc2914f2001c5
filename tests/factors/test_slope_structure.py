import numpy as np
import pytest
import rasterio
from affine import Affine
from numpy.testing import assert_array_equal
from pydantic import TypeAdapter

from lsm_cloud.errors import InputError
from lsm_cloud.factors.settings import Bedding, Factors
from lsm_cloud.factors.steps.bedding import inspect
from lsm_cloud.factors.steps.derive import derive
from tests.conftest import ground_of

FACTORS = TypeAdapter(Factors).validate_python(["slope_structure"])
X, Y = np.meshgrid(np.arange(-20, 21) * 10.0, np.arange(20, -21, -1) * 10.0)
CONE = -np.hypot(X, Y)
# On the cone, clockwise from its north side to its south side.
CELLS = ([5, 10, 20, 30, 35], [20, 30, 35, 30, 20])
NORTHWARD = ["over-dip", "dip-oblique", "transverse", "anaclinal-oblique", "anaclinal"]


def structure(job, tile=64, **bedding):
    """The codes and the names at `CELLS`. The notes are left in the job."""
    factors = derive(ground_of(job, CONE, tile), FACTORS, Bedding(**bedding))
    raster, job.notes = job.need(factors)["slope_structure"], job.findings(factors).notes
    codes = raster.read(raster.grid.extent)
    return codes, [raster.attrs["classes"].get(f"{code:g}") for code in codes[CELLS]]


def raster(path, values, west=500_000):
    """Four cells of 250 m over the cone."""
    transform = Affine(250, 0, west, 0, -250, 5_000_000)
    with rasterio.open(path, "w", "GTiff", 2, 2, 1, "EPSG:32633", transform, "float32") as file:
        file.write(np.broadcast_to(values, (1, 2, 2)))
    return str(path)


def readings(path, text, **keys):
    path.write_text(text)
    return {"path": str(path), "crs": "EPSG:32633", **keys}


def test_rasters_of_dip_direction_are_not_averaged_across_north(new_job, tmp_path):
    dip, direction = raster(tmp_path / "a.tif", 30), raster(tmp_path / "b.tif", [359, 1])
    codes, names = structure(new_job(), dip=dip, dip_direction=direction)
    assert names == NORTHWARD
    assert_array_equal(codes[0, 12:29], 1)


def test_limits_are_settings(new_job, tmp_path):
    rasters = {
        "dip": raster(tmp_path / "a.tif", 60),
        "dip_direction": raster(tmp_path / "b.tif", 0),
    }
    job = new_job()
    assert structure(job, **rasters)[1][:2] == ["under-dip", "dip-oblique"]
    assert structure(job, **rasters, limits=(50, 60, 120, 130))[1][1] == "under-dip"


def test_ground_without_bedding_stays_missing_and_is_counted(new_job, tmp_path):
    job, dip = new_job(), raster(tmp_path / "a.tif", [30, np.nan])
    codes, _ = structure(job, dip=dip, dip_direction=raster(tmp_path / "b.tif", 0))
    assert np.isnan(codes[:, 25:]).all() and np.isfinite(codes[:, :25]).all()
    assert job.notes == ["The bedding is missing on 656 cells, 39.0% of the area."]


def test_field_readings_give_the_same_map_by_strike_or_dip_direction_in_any_tiles(
    new_job, tmp_path
):
    text = "x;y;DIP;Dip direction;strike\n500050;4999900;30,5;355;265\n500350;4999700;25;5;275\n"
    job, points = new_job(), readings(tmp_path / "beds.csv", text + "500100;4999800;;;\n")
    codes, names = structure(job, points=points)
    assert names == NORTHWARD
    assert job.notes == ["Bedding readings left out for want of a place or an angle: 1."]
    assert_array_equal(structure(new_job(), 19, points=points | {"strike": "strike"})[0], codes)


@pytest.mark.parametrize(
    ("dip", "direction", "west", "message"),
    [
        (200, 30, 500_000, "a.tif and .* has a dip of 200"),
        (30, 999, 500_000, "bearing of 999"),
        (0.5, 3.1, 500_000, "radians"),
        (30, 90, 600_000, "no dip and dip direction for the study area"),
    ],
)
def test_rasters_that_cannot_be_bedding_are_refused(
    new_job, tmp_path, dip, direction, west, message
):
    dip, direction = raster(tmp_path / "a.tif", dip, west), raster(tmp_path / "b.tif", direction)
    with pytest.raises(InputError, match=message):
        structure(new_job(), dip=dip, dip_direction=direction)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("500050,4999900,135,40", "dip of 135"),
        ("600050,4999900,35,40", "within 10 km"),
        ("500050,4999900,35,NE", "'NE'"),
        ("500050,4999900,,40", "no dip and dip direction"),
    ],
)
def test_readings_that_cannot_be_used_are_refused(new_job, tmp_path, row, message):
    points = readings(tmp_path / "beds.csv", f"x,y,dip,dip_direction\n{row}\n")
    with pytest.raises(InputError, match=message):
        structure(new_job(), points=points)


def test_inspection_names_each_file_that_cannot_be_used(new_job, tmp_path):
    grid, dip = ground_of(new_job(), CONE, 64).grid, raster(tmp_path / "a.tif", 30)
    assert inspect(Bedding(dip=dip, dip_direction=dip), grid) == []
    (problem,) = inspect(Bedding(dip=dip, dip_direction=tmp_path / "absent.tif"), grid)
    assert "absent.tif" in problem
    points = readings(tmp_path / "beds.csv", "x,y,dip,azimuth\n500050,4999900,35,40\n")
    (problem,) = inspect(Bedding(points=points), grid)
    assert "no field 'dip_direction'" in problem
