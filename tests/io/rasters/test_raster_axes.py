"""NetCDF and Zarr variables lie where their coordinates say."""

from itertools import permutations

import h5py
import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from pyproj import CRS, Transformer

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.io.rasters.attribute_tables import raster_legend
from lsm_cloud.io.rasters.mosaic import Mosaic
from lsm_cloud.io.rasters.raster_file import open_raster

LON, LAT = np.arange(30.25, 45, 0.5), np.arange(35.25, 45, 0.5)
FORMATS = ["classic.nc", "hdf5.nc", "a.zarr"]


def rain(lon=LON, lat=LAT):
    """100 times the longitude from -180 to 180, plus the latitude."""
    values = 100 * ((lon[:, None] + 180) % 360 - 180) + lat
    axes = {
        "time": [0.0],
        "lon": ("lon", lon, {"units": "degrees_east"}),
        "lat": ("lat", lat, {"units": "degrees_north"}),
    }
    return xr.DataArray(values[None].astype("f4"), axes, ("time", "lon", "lat"), "rain")


def save(array, path, group="/"):
    if path.suffix == ".zarr":
        array.to_zarr(path, consolidated=False)
    elif path.stem == "classic":
        array.to_netcdf(path, engine="scipy")
    else:
        with h5py.File(path, "w") as file:
            parent = file.require_group(group)
            variable = parent.create_dataset(array.name, data=array.to_numpy())
            for dimension, name in zip(variable.dims, array.dims, strict=True):
                scale = parent.create_dataset(name, data=array[name].to_numpy())
                scale.make_scale(name)
                scale.attrs.update(
                    {key: np.bytes_(text) for key, text in array[name].attrs.items()}
                )
                dimension.attach_scale(scale)
    return str(path)


def require_true_values(file, lon=38.4, lat=40.1):
    system = CRS(f"+proj=tmerc +lon_0={lon} +lat_0={lat} +datum=WGS84")
    grid = Grid(system.to_wkt(), 10_000, -100_000, 100_000, Window(0, 0, 20, 20), 16)
    x, y = np.meshgrid(*grid.centres(np.arange(20), np.arange(20)))
    lons, lats = Transformer.from_crs(system, 4326, always_xy=True).transform(x, y)
    found = Mosaic.of([file], grid, "linear").read(grid.extent)
    np.testing.assert_allclose(found, 100 * lons + lats, atol=1)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("order", [*permutations(["time", "lon", "lat"]), ("lon", "lat")], ids=str)
def test_axes_may_come_in_any_order_and_run_either_way(tmp_path, name, order):
    for east, north in ((1, 1), (-1, -1)):
        array = rain(LON[::east], LAT[::north])
        array = array if "time" in order else array.squeeze(drop=True)
        (folder := tmp_path / str(east)).mkdir()
        require_true_values(open_raster(save(array.transpose(*order), folder / name)))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("order", [("lon", "lat"), ("lat", "lon")], ids=str)
@pytest.mark.parametrize(
    ("lon", "places"),
    [(np.arange(0, 360, 0.5), (-71.2, 0.1)), (np.arange(-50, 50, 0.5) % 360, (0.1,))],
    ids=["globe", "cut across Greenwich"],
)
def test_longitudes_may_run_from_0_to_360(tmp_path, name, order, lon, places):
    file = open_raster(save(rain(lon).transpose("time", *order), tmp_path / name))
    for place in places:
        require_true_values(file, place)


@pytest.mark.parametrize("name", FORMATS)
def test_axes_are_known_by_their_attributes_or_else_by_their_names(tmp_path, name):
    require_true_values(open_raster(save(rain().rename(lon="j", lat="i"), tmp_path / f"{name}")))
    bare = rain().assign_coords(lon=LON, lat=LAT).rename(lon="Longitude", lat="Latitude")
    (tmp_path / "bare").mkdir()
    require_true_values(open_raster(save(bare, tmp_path / "bare" / name)))


def test_a_variable_may_lie_in_a_group_as_in_imerg(tmp_path):
    path = save(rain(), tmp_path / "imerg.nc4", "Grid")
    require_true_values(open_raster(path))
    with h5py.File(path, "a") as file:
        file["Grid/error"] = np.zeros((3, 4))
    require_true_values(open_raster(path, band="rain"))


def test_one_of_several_steps_is_chosen_as_a_band(tmp_path):
    steps = xr.concat([rain() * 0, rain().assign_coords(time=[1.0])], "time")
    path = save(steps, tmp_path / "classic.nc")
    with pytest.raises(InputError, match=r"2 bands.*`band`"):
        open_raster(path)
    require_true_values(open_raster(path, band=2))


@pytest.mark.parametrize("name", ["classic.nc", "a.zarr"])
@pytest.mark.parametrize("order", ["xy", "yx"])
def test_projected_axes_may_be_in_kilometres(tmp_path, name, order):
    axes = {
        "x": ("x", 500.5 + np.arange(4), {"units": "km", "axis": "X"}),
        "y": ("y", 4999.5 - np.arange(3), {"units": "km", "axis": "Y"}),
    }
    array = xr.DataArray(np.arange(12.0).reshape(3, 4), axes, ("y", "x"), "rain")
    file = open_raster(save(array.rio.write_crs(32633).transpose(*order), tmp_path / name))
    corner = Transformer.from_crs(file.crs, 32633).transform(*(file.transform * (4, 3)))
    assert corner == pytest.approx((504_000, 4_997_000))
    np.testing.assert_array_equal(file.read(file.extent), array)


@pytest.mark.parametrize("name", FORMATS)
def test_uneven_cells_are_refused(tmp_path, name):
    with pytest.raises(InputError, match="unevenly spaced along 'lon'"):
        open_raster(save(rain(np.array([1, 2, 3, 4.5, 5])), tmp_path / name))


def value_at_corner(path):
    file = open_raster(path)
    col, row = ~file.transform @ (LON[3], LAT[5])
    return file.read(Window(int(row), int(col), 1, 1)).item()


@pytest.mark.parametrize("name", ["classic.nc", "a.zarr"])
def test_coordinates_need_not_be_named_as_their_dimensions(tmp_path, name):
    array = rain()[0].drop_vars("time").swap_dims(lon="i", lat="j")
    assert value_at_corner(save(array, tmp_path / name)) == 100 * LON[3] + LAT[5]


def test_the_only_variable_of_an_hdf5_file_lies_at_its_coordinates(tmp_path):
    assert value_at_corner(save(rain(), tmp_path / "a.HDF5", "Grid")) == 100 * LON[3] + LAT[5]


@pytest.mark.parametrize("name", ["classic.nc", "a.zarr"])
def test_a_missing_value_counts_beside_the_fill_value(tmp_path, name):
    array = rain().assign_attrs(missing_value=np.float32(-5.5))
    array[0, 3, 5] = -5.5
    assert np.isnan(value_at_corner(save(array, tmp_path / name)))


def test_cf_flags_name_the_classes_of_a_zarr_variable(tmp_path):
    array = rain().assign_attrs(flag_values=[1, 2], flag_meanings="granite clay")
    file = open_raster(save(array, tmp_path / "a.zarr"))
    assert raster_legend(file, None) == {1: "granite", 2: "clay"}
