import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import xarray as xr

from lsm_cloud.export.cog import write_cog, write_plain_cog
from lsm_cloud.geo.grid import Window
from lsm_cloud.report.style import palette_of
from lsm_cloud.store import Artefact, Raster
from tests.conftest import ground_of, stored
from tests.export.test_bundle import gdalinfo, values


@pytest.mark.parametrize("write", [write_cog, write_plain_cog])
def test_a_large_raster_is_a_cog_with_overviews_and_is_never_held_whole(new_job, tmp_path, write):
    job = new_job()
    scores = np.tile(np.float32([0.25, 0.75]), (4000, 2000))
    scores[:600] = np.nan
    raster = stored(job, "susceptibility", scores, ground_of(job, scores, 256).grid)
    tracemalloc.start()
    write(raster, tmp_path / "score.tif", palette_of(raster))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.nbytes / 2
    info = gdalinfo(tmp_path / "score.tif")
    assert info["metadata"]["IMAGE_STRUCTURE"]["LAYOUT"] == "COG"
    assert [level["size"] for level in info["bands"][0]["overviews"]] == [
        [2000] * 2,
        [1000] * 2,
        [500] * 2,
    ]
    np.testing.assert_array_equal(values(tmp_path / "score.tif"), scores)
    with rasterio.open(tmp_path / "score.tif", overview_level=1) as coarse:
        np.testing.assert_array_equal(coarse.read(1)[[0, -1], 0], [np.nan, 0.5])


@pytest.mark.parametrize("write", [write_cog, write_plain_cog])
@pytest.mark.parametrize("name", ["susceptibility", "applicability"])
def test_a_window_with_absent_tiles_has_its_cells_at_every_level_and_the_same_bytes_twice(
    new_job, tmp_path, name, write
):
    job, window = new_job(), Window(7, 100, 1296, 2104)
    cells = np.random.default_rng(0).choice(np.float32([0, 1, np.nan]), (1400, 2300))
    cells[:, :1200] = np.nan
    whole = stored(job, name, cells, ground_of(job, cells, 300).grid)
    kept = [tile for tile in whole.tiles if tile.col >= 1200]
    raster = Raster.plan(whole.artefact, name, whole.grid, kept)
    for path in (tmp_path / "again.tif", tmp_path / "a.tif"):
        write(raster, path, palette_of(raster), window)
    assert path.read_bytes() == (tmp_path / "again.tif").read_bytes()
    assert gdalinfo(path)["geoTransform"] == [501_000, 10, 0, 4_999_930, 0, -10]
    expected = xr.DataArray(cells[window.within(whole.grid.extent)], dims=("y", "x"))
    for level in (None, 0, 1, 2):
        np.testing.assert_allclose(values(path, overview_level=level), expected, rtol=1e-6)
        means = expected.coarsen(y=2, x=2, boundary="trim").mean()
        expected = means if name == "susceptibility" else expected[::2, ::2]


def test_one_tile_in_a_large_box_makes_a_small_file(new_job, tmp_path):
    job, box = new_job(), np.broadcast_to(np.float32(0.5), (512, 512))
    grid = replace(ground_of(job, box, 512).grid, extent=Window(0, 0, 8192, 8192))
    raster = Raster.plan(Artefact.of(job.store, "island"), "susceptibility", grid, grid.tiles()[:1])
    raster.write(raster.tiles[0], box)
    write_plain_cog(raster, path := tmp_path / "a.tif", palette_of(raster))
    # One block of 1 MiB at full size, and one in each of four overviews.
    assert path.stat().st_size < 5.1 * 2**20
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(file.read(1, window=((0, 1), (511, 513))), [[0.5, np.nan]])
