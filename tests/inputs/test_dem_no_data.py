import numpy as np
import pytest
import rasterio.shutil
from scipy.ndimage import binary_erosion

from tests.inputs.files import (
    DEGREES,
    gradient,
    whole,
    write_raster,
)


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("float32", fill) for fill in (-9999, -32768, -999, -3.4028235e38, np.nan, np.inf, 9999, 0)]
    + [("int16", -32768), ("int16", 32767), ("uint16", 65535), ("float64", -1.79e308)],
)
def test_an_undeclared_fill_value_is_a_hole_and_no_cliff(bring, tmp_path, dtype, fill):
    heights = np.full((40, 40), 700, dtype)
    heights[10:20, 15:18] = heights[30, 30] = heights[:, 0] = fill
    ground = bring(write_raster(tmp_path / "a.tif", heights), tile=16).ground
    np.testing.assert_array_equal(whole(ground.dem), np.where(heights == 700, 700, np.nan))
    assert bring.job.tables["inputs"].read_table("inputs")["cells_lost"][0] == 71
    warped = bring(write_raster(tmp_path / "b.tif", heights, DEGREES, "EPSG:4326")).ground
    assert np.nanmax(gradient(warped)) < 1e-5


def test_an_unusual_fill_leaves_no_cliff_either(bring, tmp_path):
    heights = np.full((40, 40), 700, "float32")
    heights[10:20, 15:25] = -1234
    assert np.nanmax(gradient(bring(write_raster(tmp_path / "a.tif", heights)).ground)) == 0


def test_the_sea_is_no_ground_unless_the_user_says_so(bring, tmp_path):
    heights = np.tile(np.arange(-20, 20, dtype="float32").clip(0), (30, 1))
    heights[5, 22] = 0
    path = write_raster(tmp_path / "a.tif", heights)
    assert np.isnan(whole(bring(path).ground.dem)).sum() == 21 * 30
    np.testing.assert_array_equal(whole(bring({"path": path, "nodata": []}).ground.dem), heights)


@pytest.mark.parametrize("tile", [32, 512])
def test_inland_ground_at_sea_level_is_kept_and_a_void_of_zeros_is_not(bring, tmp_path, tile):
    rows, cols = np.indices((120, 200))
    heights = (np.hypot(rows - 60, cols - 60) - 45).clip(0).astype("float32")
    heights[50:70, 150:180] = 0
    expected = heights.copy()
    expected[50:70, 150:180] = np.nan
    path = write_raster(tmp_path / "a.tif", heights)
    np.testing.assert_array_equal(whole(bring(path, tile=tile).ground.dem), expected)


@pytest.mark.parametrize(("length", "lost"), [(500, 0), (501, 5 * 501)])
def test_only_a_vast_sea_is_lost_where_no_data_is_declared(bring, tmp_path, length, lost):
    heights = np.tile(np.arange(-4, 6, dtype="float32").clip(0), (length, 1))
    path = write_raster(tmp_path / "a.tif", heights, nodata=-32768)
    assert np.isnan(whole(bring(path, tile=128).ground.dem)).sum() == lost


def test_a_plain_at_sea_level_is_ground(bring, tmp_path):
    path = write_raster(tmp_path / "a.tif", np.zeros((20, 30), "float32"))
    assert (whole(bring(path).ground.dem) == 0).all()


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("bigtujunga", 0),
        ("zion_degrees", 0),
        ("exploradores_voids", 8908),
        ("texas_flats", 0),
        ("eno/enogeo", 0),
    ],
)
def test_real_dems_keep_their_heights(bring, data, name, lost):
    path = data / "dems" / f"{name}.tif"
    found = whole(bring(path).ground.dem)
    with rasterio.open(path) as file:
        stored = file.read(1, masked=True)
    assert np.nanmean(found) == pytest.approx(stored.mean(), rel=0.001)
    # On the rim the slope carries on, which may pass the file's range.
    inner = found[binary_erosion(np.isfinite(found))]
    assert stored.min() <= inner.min() < inner.max() <= stored.max()
    assert bring.job.tables["inputs"].read_table("inputs")["cells_lost"][0] == lost


def test_olinda_keeps_its_land_and_loses_its_sea(bring, data):
    with rasterio.open(data / "dems" / "olinda_coast.tif") as file:
        stored = file.read(1)
    missing = np.isnan(whole(bring(data / "dems" / "olinda_coast.tif").ground.dem))
    assert not missing[stored != 0].any()
    assert missing[stored == 0].mean() > 0.95
