import numpy as np
import pytest
import rasterio.shutil
import xarray as xr
from affine import Affine
from pyproj import CRS

from lsm_cloud.errors import InputError
from tests.inputs.files import (
    DEGREES,
    NORTH,
    ROUGH,
    SECOND,
    TEN_METRES,
    UTM,
    WEST,
    whole,
    write_raster,
)


def test_cells_in_feet_need_the_unit_of_the_heights(bring, tmp_path):
    transform = Affine(30, 0, 6_500_000, 0, -30, 1_900_000)
    path = write_raster(tmp_path / "a.tif", ROUGH, transform, "EPSG:2229")
    with pytest.raises(InputError, match="`units: feet` or `units: metres`"):
        bring(path)
    np.testing.assert_allclose(
        whole(bring({"path": path, "units": "feet"}).ground.dem), ROUGH * 0.3048, 1e-6
    )
    compound = write_raster(tmp_path / "b.tif", ROUGH, transform, "EPSG:2229+6360")
    np.testing.assert_allclose(whole(bring(compound).ground.dem), ROUGH * 1200 / 3937, 1e-6)


@pytest.mark.parametrize("name", ["a.asc", "a.sdat", "a.vrt", "a.nc", "cog.tif", "a.img"])
def test_other_formats_give_the_same_heights(bring, tmp_path, name):
    plain = write_raster(tmp_path / "plain.tif", ROUGH)
    rasterio.shutil.copy(plain, tmp_path / name, driver="COG" if name == "cog.tif" else None)
    ground = bring(str(tmp_path / name), tile=64).ground
    assert ground.grid.transform(ground.grid.extent).almost_equals(TEN_METRES)
    np.testing.assert_allclose(whole(ground.dem), ROUGH, 1e-7)


@pytest.mark.parametrize("version", [2, 3])
def test_a_packed_zarr_variable_is_chosen_by_name(bring, tmp_path, version):
    import rioxarray  # noqa: F401

    heights = ROUGH.copy()
    heights[3, 4] = np.nan
    axes = {"y": NORTH - 5 - 10 * np.arange(90), "x": WEST + 5 + 10 * np.arange(120)}
    variables = {"rain": (("y", "x"), ROUGH * 2), "z": (("x", "y"), heights.T)}
    packing = {"z": {"dtype": "int16", "scale_factor": 0.1, "add_offset": 300, "_FillValue": -1}}
    path = str(tmp_path / "a.zarr")
    dataset = xr.Dataset(variables, axes).rio.write_crs(UTM)
    dataset.to_zarr(path, encoding=packing, zarr_format=version, consolidated=False)
    with pytest.raises(InputError, match=r"2 variables \((rain, z|z, rain)\).*`band`"):
        bring(path)
    np.testing.assert_allclose(
        whole(bring({"path": path, "band": "Z"}).ground.dem), heights, atol=0.051
    )


def test_a_netcdf_variable_in_degrees_needs_no_crs(bring, tmp_path):
    lat = ("lat", 46.3 - SECOND * (np.arange(90)[::-1] + 0.5), {"units": "degrees_north"})
    lon = ("lon", 13.2 + SECOND * (np.arange(120) + 0.5), {"units": "degrees_east"})
    variables = {"z": (("lat", "lon"), ROUGH[::-1]), "rain": (("lat", "lon"), ROUGH)}
    xr.Dataset(variables, {"lat": lat, "lon": lon}).to_netcdf(tmp_path / "a.nc", engine="scipy")
    plain = bring(write_raster(tmp_path / "a.tif", ROUGH, DEGREES, "EPSG:4326")).ground
    found = bring({"path": tmp_path / "a.nc", "band": "z"}).ground
    np.testing.assert_allclose(whole(found.dem), whole(plain.dem), atol=0.01)


def test_a_band_is_chosen_by_name_and_its_scale_and_offset_applied(bring, tmp_path):
    stored = np.stack([ROUGH, ROUGH * 10]).astype("int16")
    edit = {"descriptions": ("error", "height"), "scales": (1, 0.1), "offsets": (0, 50)}
    path = write_raster(tmp_path / "a.tif", stored, edit=edit)
    with pytest.raises(InputError, match=r"2 bands \(error, height\)"):
        bring(path)
    found = whole(bring({"path": path, "band": "Height"}).ground.dem)
    np.testing.assert_allclose(found, stored[1] * 0.1 + 50, 1e-6)


def test_heights_above_all_ground_ask_for_their_unit(bring, tmp_path):
    path = write_raster(tmp_path / "a.tif", ROUGH * 15)
    with pytest.raises(InputError, match=r"above any ground.*`units: feet`"):
        bring(path)
    assert whole(bring({"path": path, "units": "decimetres"}).ground.dem).max() == pytest.approx(
        1350, abs=1
    )


def test_a_dem_without_a_crs_is_refused_until_it_is_given(bring, tmp_path):
    path = write_raster(tmp_path / "a.tif", ROUGH, crs=None)
    with pytest.raises(InputError, match=r"a\.tif has no coordinate system.*`crs`"):
        bring(path)
    with pytest.raises(InputError, match="said to be in degrees"):
        bring({"path": path, "crs": 4326})
    assert CRS(bring({"path": path, "crs": 32633}).ground.grid.crs) == CRS(UTM)


@pytest.mark.parametrize("name", ["a.tif", "a.asc", "a.sdat", "a.nc"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.6])
def test_an_empty_or_cut_file_is_named(bring, tmp_path, name, kept):
    path = tmp_path / name
    rasterio.shutil.copy(write_raster(tmp_path / "plain.tif", ROUGH), path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        bring(str(path))


def test_a_damaged_block_is_an_error_and_no_hole(bring, tmp_path):
    path = tmp_path / "a.tif"
    write_raster(path, ROUGH, compress="deflate")
    stored = path.read_bytes()
    path.write_bytes(stored[:15_000] + b"\xff" * 9000 + stored[24_000:])
    with pytest.raises(InputError, match=r"Cannot read .*a\.tif"):
        bring(str(path))


def test_a_missing_file_is_named(bring, tmp_path):
    with pytest.raises(InputError, match=r"no file .*absent\.tif"):
        bring(str(tmp_path / "absent.tif"))
