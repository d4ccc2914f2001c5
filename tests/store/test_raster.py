from pathlib import Path

import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.errors import StoreError
from lsm_cloud.geo.grid import Window
from lsm_cloud.store.lazy import dataset
from tests.conftest import ground_of

HEIGHTS = np.random.default_rng(0).normal(size=(37, 53)).astype("float32")


@pytest.fixture(scope="module")
def dem(new_job):
    return ground_of(new_job(), HEIGHTS, tile=16).dem


@given(st.integers(-20, 50), st.integers(-20, 60), st.integers(1, 40), st.integers(1, 40))
def test_any_window_reads_as_a_slice_of_the_array_padded_with_no_data(dem, row, col, height, width):
    padded = np.pad(HEIGHTS, 100, constant_values=np.nan)
    expected = padded[100 + row : 100 + row + height, 100 + col : 100 + col + width]
    np.testing.assert_array_equal(dem.read(Window(row, col, height, width)), expected)


def test_plain_xarray_opens_a_raster_with_its_crs_and_place(dem):
    group = dem.artefact.store.address(dem.artefact.name("data.zarr"))
    opened = xr.open_zarr(group, consolidated=False, decode_coords="all")["dem"]
    np.testing.assert_array_equal(opened.values, HEIGHTS)
    assert opened.rio.crs.to_epsg() == 32633
    assert opened.rio.bounds() == (500_000, 4_999_630, 500_530, 5_000_000)


def test_rioxarray_knows_what_stands_for_no_data(new_job):
    ground = ground_of(new_job(), HEIGHTS, tile=16)
    opened = dataset(ground.grid, {"dem": ground.dem, "area": ground.area})
    assert np.isnan(opened["dem"].rio.nodata)
    assert opened["area"].rio.nodata == 0


def test_part_of_a_tile_cannot_be_written(dem):
    with pytest.raises(ValueError, match="not a tile"):
        dem.write(Window(0, 0, 8, 16), np.zeros((8, 16)))


@pytest.mark.parametrize(
    "harm",
    [
        Path.unlink,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:99]),
    ],
)
def test_a_lost_or_damaged_tile_is_an_error_and_not_no_data(new_job, harm):
    dem = ground_of(new_job(), HEIGHTS, tile=16).dem
    harm(Path(dem.artefact.store.path(dem.artefact.name("data.zarr/dem/c.1.1"))))
    with pytest.raises(StoreError, match=r"c\.1\.1 is missing or damaged"):
        dem.read(dem.grid.extent)
