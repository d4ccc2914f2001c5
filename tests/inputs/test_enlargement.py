"""A DEM that was enlarged by nearest neighbour is noticed, and no other."""

import re
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.enlargement import BLOCK, enlargement
from lsm_cloud.io.rasters.raster_file import open_raster
from tests.inputs.files import TEN_METRES, gradient, write_raster

HILLS = 900 + 3000 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(256, 256)), 6)
DATA = Path(__file__).parents[2] / "data"
seeded = settings(max_examples=30, deadline=None, derandomize=True, database=None)


@seeded
@given(st.floats(1.05, 12), st.booleans())
def test_the_ratio_is_found_whether_or_not_it_is_whole(ratio, rounded):
    cells = (np.arange(BLOCK) / ratio).astype(int)
    heights = HILLS[np.ix_(cells, cells)]
    assert enlargement(np.rint(heights) if rounded else heights) == pytest.approx(ratio, rel=0.1)


def test_it_is_found_after_a_turn_as_in_reprojection():
    turned = ndimage.affine_transform(HILLS, [[0.33, 0.03], [-0.03, 0.33]], (0, 20), order=0)
    assert enlargement(turned) == pytest.approx(3, rel=0.1)


@seeded
@given(st.floats(0, 5), st.floats(0, 5), st.floats(0, 1))
def test_whole_metres_lakes_and_voids_raise_no_alarm(east, south, relief):
    rows, cols = np.indices(HILLS.shape)
    for heights in (east * cols + south * rows, relief * HILLS.clip(900)):
        heights = np.rint(heights)
        heights[40:90, 100:130] = np.nan
        assert enlargement(heights) == 1


@pytest.mark.skipif(not (DATA / "dems").exists(), reason="needs the public data")
def test_real_dems_raise_no_alarm():
    for path in [*DATA.glob("dems/*.tif"), *DATA.glob("*/dem.tif")]:
        file = open_raster(str(path), "EPSG:3857")
        for row, col in np.ndindex(-(-file.height // BLOCK), -(-file.width // BLOCK)):
            block = Window(row * BLOCK, col * BLOCK, BLOCK, BLOCK).clip(file.extent)
            assert enlargement(file.read(block)) == 1, path


def test_the_note_names_cells_that_give_the_true_slope(bring, tmp_path):
    steps = (500 + np.indices((60, 60))[1] // 3 * 12).astype("int16")
    dem = write_raster(tmp_path / "a.tif", steps)
    bring(dem)
    (note,) = bring.job.notes
    size = re.search(r"3 times by nearest neighbour.*`grid.resolution: (\d+)`", note)[1]
    np.testing.assert_allclose(gradient(bring(dem, resolution=size).ground), 0.4, 1e-3)
    assert not bring.job.notes


def test_one_enlarged_tile_among_many_is_named(bring, tmp_path):
    for row, col in np.ndindex(8, 8):
        tile = HILLS[32 * row : 32 * row + 32, 32 * col : 32 * col + 32].astype("float32")
        if (row, col) == (7, 0):
            tile = tile[::2, ::2].repeat(2, 0).repeat(2, 1)
        place = TEN_METRES @ Affine.translation(32 * col, 32 * row)
        write_raster(tmp_path / f"{row}_{col}.tif", tile, place)
    bring(str(tmp_path / "*.tif"))
    (note,) = bring.job.notes
    assert "7_0.tif is made of repeated cells" in note
