"""Finished velocities: their unit, their masks, and what is left out."""

import h5py
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.insar.readers.units import note_on_assumed_unit, stated_unit
from lsm_cloud.insar.readers.velocity import Masked, open_sheet
from lsm_cloud.insar.settings import Track

TRACK = {"format": "velocity", "positive": "toward", "heading": -12, "incidence": 39}


@pytest.fixture
def mm(site):
    return (site.truth + np.random.default_rng(0).normal(0, 1.5, site.truth.shape)).astype("f4")


def raster(site, *bands, name="v.tif", names=None, **tags):
    grid, path = site.scene.grid, site.folder / name
    placed = grid.crs, grid.transform(grid.extent), bands[0].dtype
    with rasterio.open(path, "w", "GTiff", *bands[0].shape, len(bands), *placed) as file:
        file.write(np.array(bands))
        file.update_tags(**tags)
        file.descriptions = names or [None] * len(bands)
    return TRACK | {"path": str(path)}


def layers(track, band=None, error=None):
    found = open_sheet(
        track["path"], Track(**TRACK | track | {"band": band, "error": error})
    ).layers
    return {name: layer.read(layer.extent) for name, layer in found.items()}


def table(site, values, column="v", **more):
    x, y = site.scene.grid.centres(*np.indices(values.shape).reshape(2, -1))
    columns = {"easting": x, "northing": y, column: values.ravel(), **more}
    pd.DataFrame(columns).to_csv(path := site.folder / "points.csv", index=False)
    keys = {"format": "points", "velocity": column, "crs": 32633, "resolution": 80}
    return TRACK | keys | {"path": str(path)}


def hdf5(site, name, datasets, **attributes):
    grid, path = site.scene.grid, site.folder / name
    placed = {"X_FIRST": grid.west, "Y_FIRST": grid.north, "X_STEP": 80, "Y_STEP": -80}
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(datasets)
        file.attrs.update({k: str(v) for k, v in (placed | {"EPSG": 32633} | attributes).items()})
    return str(path)


@pytest.mark.parametrize("write", [raster, table])
def test_one_wild_value_does_not_pass_metres_off_as_millimetres(site, mm, write):
    metres = mm / 1000
    metres[2, 2] = 1.3
    with pytest.raises(InputError, match=r"spread by 0\.001\d.*`units`"):
        site.study(write(site, metres))


def test_one_sheet_in_metres_is_not_hidden_by_another_in_millimetres(site, mm):
    east = np.indices(mm.shape)[1] >= 40
    raster(site, np.where(east, np.nan, mm), name="v1.tif")
    raster(site, np.where(east, mm / 1000, np.nan), name="v2.tif")
    with pytest.raises(InputError, match=r"v2\.tif states no unit"):
        site.study(TRACK | {"path": str(site.folder / "v?.tif")})


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(0.6, 30), st.lists(st.floats(-1e9, 1e9), max_size=40), st.integers(0, 5000))
def test_outliers_and_zeros_do_not_change_whether_a_spread_fits(noise, wild, zeros):
    rates = np.random.default_rng(0).normal(0, noise, 1000)
    extra = [*wild, *[0] * zeros]
    assert "read as mm/year" in note_on_assumed_unit(np.append(rates, extra), "v")
    for factor in (1e-3, 1e3):
        with pytest.raises(InputError, match="`units`"):
            note_on_assumed_unit(np.append(rates * factor, extra), "v")


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        *[("vel_cm_yr", 10), ("VEL [m/a]", 1000), ("rate (m)", 1000), ("v_m_per_year.tif", 1000)],
        *[("vel_mmyr.tif", 1), ("los_cm", 10), ("Velocity (mm/y)", 1), ("v (m yr-1)", 1000)],
        *[("my_velocity.tif", None), ("vel_100m_a.tif", None), ("mean_velocity", None)],
        *[("vel_m", None), ("gamma_year.tif", None), ("vel_30_m_asc.tif", None)],
    ],
)
def test_a_name_may_state_the_unit(name, factor):
    assert stated_unit([], [name]) == factor


@pytest.mark.parametrize("where", ["tag", "description", "name", "rsc"])
def test_a_rasters_unit_is_taken_from_wherever_it_is_stated(site, mm, where):
    ways = {"tag": {"UNIT": "cm/year"}, "description": {"names": ["velocity (cm/yr)"]}}
    track = raster(site, mm / 10, **(ways | {"name": {"name": "v_cm_yr.tif"}}).get(where, {}))
    if where == "rsc":
        (site.folder / "v.tif.rsc").write_text("WIDTH 48\nUNIT   cm/year\n")
    np.testing.assert_allclose(layers(track)["velocity"], mm, 1e-5)


def test_units_that_disagree_or_are_not_yearly_are_refused():
    with pytest.raises(InputError, match="both m/yr and mm/yr"):
        stated_unit(["m/yr", "mm/yr"], [])
    with pytest.raises(InputError, match="no length per year"):
        stated_unit([], ["v_mm_day"])


@pytest.mark.parametrize("stated", [{"column": "v (m/yr)"}, {"units": "m/year"}])
def test_a_tables_unit_is_taken_from_its_columns(site, mm, stated):
    study = site.study(table(site, mm / 1000, **stated))
    np.testing.assert_allclose(study.deformation["ascending"].velocity, mm, atol=1e-3)
    assert not study.notes


def test_the_velocitys_band_is_named_or_follows_from_the_errors(site, mm):
    sd = np.full_like(mm, 1.5)
    described = raster(site, sd, mm, names=["velocityStd", "velocity"])
    np.testing.assert_array_equal(layers(described)["velocity"], mm)
    bare = raster(site, sd, mm)
    for keys in ({"band": 2}, {"error": "1"}):
        np.testing.assert_array_equal(layers(bare, **keys)["velocity"], mm)
    with pytest.raises(InputError, match=r"2 bands.*`band`"):
        layers(bare)


@pytest.mark.parametrize("mask", ["block", "scattered", "block among rounded"])
def test_masked_zeros_are_not_observable(site, mm, mask):
    rates, masked = mm.round(1) if "rounded" in mask else mm, np.zeros(mm.shape, bool)
    masked[np.s_[::2, :12:2] if mask == "scattered" else np.s_[:, :12]] = True
    study = site.study(raster(site, np.where(masked, 0, rates)))
    velocity = study.deformation["ascending"].velocity
    np.testing.assert_array_equal(velocity, np.where(masked, np.nan, rates))
    assert (study.motion.activity.to_numpy()[masked] == 1).all()
    assert f"{masked.sum():,} pixels of exactly 0" in study.notes[0]
    assert "read as mm/year" in study.notes[1]


def test_a_patch_of_zeros_is_found_whatever_window_is_read(site, mm):
    mm[9:12, 9:12] = 0
    file = open_sheet((track := raster(site, mm))["path"], Track(**track))
    corner = Masked.of(file.layers["velocity"], []).read(Window(11, 11, 2, 2))
    assert np.isnan(corner).tolist() == [[True, False], [False, False]]


@pytest.mark.parametrize(("nodata", "masks"), [(777, [777, 0]), ([], [])])
def test_only_an_empty_nodata_keeps_masked_zeros(site, mm, nodata, masks):
    mm[:5], mm[-5:] = 0, 777
    velocity = site.velocity(raster(site, mm) | {"nodata": nodata})
    np.testing.assert_array_equal(velocity, np.where(np.isin(mm, masks), np.nan, mm))


@pytest.mark.parametrize("write", [raster, table])
def test_a_mask_that_a_new_reference_has_shifted_is_still_one(site, mm, write):
    mm[:, :12] = -1.234
    study = site.study(write(site, mm) | {"units": "mm/year"})
    velocity = study.deformation["ascending"].velocity
    assert velocity.count() == mm[:, 12:].size and "exactly -1.234" in study.notes[0]


def test_an_undeclared_fill_does_not_pass_metres_off_as_millimetres(site, mm):
    metres = mm / 1000
    metres[:10] = 255
    with pytest.raises(InputError, match="may be in metres"):
        site.study(raster(site, metres))


def test_every_point_that_is_left_out_is_counted(site, mm):
    mm[-1], mm[-2, :7], mm[-3:-2] = 0, np.nan, -9999
    track = table(site, mm) | {"units": "mm/year"}
    points = pd.read_csv(track["path"])
    points.loc[:99, "easting"], points.loc[100:129, "easting"] = np.nan, 400_000
    points.to_csv(track["path"], index=False)
    study = site.study(track)
    expected = ["100 of 2,304 points, which have no position", "30 of", "55 of", "48 of"]
    assert all(part in note for part, note in zip(expected, study.notes, strict=True))
    assert study.deformation["ascending"].velocity.count() == 2304 - 233


def test_mintpys_velocity_comes_with_its_error_mask_and_geometry(site, mm):
    rates = {"velocity": mm / 1000, "velocityStd": np.full_like(mm, 0.0015)}
    path = hdf5(site, "velocity.h5", rates, UNIT="m/year", FILE_TYPE="velocity")
    angles = {"azimuthAngle": np.full_like(mm, 102), "incidenceAngle": np.full_like(mm, 39)}
    hdf5(site, "inputs/geometryGeo.h5", angles)
    study = site.study(track := {"path": path, "format": "mintpy"})
    np.testing.assert_allclose(study.deformation["ascending"].velocity, mm, atol=1e-3)
    np.testing.assert_allclose(study.deformation["ascending"].velocity_error, 1.5, 1e-5)
    assert study.tables["tracks"].loc[0, ["heading", "incidence"]].tolist() == [-12, 39]
    assert study.candidates["speed"].tolist() == pytest.approx([60], rel=0.12)
    hdf5(site, "maskTempCoh.h5", {"mask": (reliable := np.indices(mm.shape)[0] > 4)})
    np.testing.assert_array_equal(np.isfinite(site.velocity(track)), reliable)


@pytest.mark.parametrize(
    ("name", "dataset", "message"),
    [("velocityERA5.h5", "velocity", "rate of a delay"), ("ts.h5", "timeseries", "no dataset")],
)
def test_mintpys_other_files_are_no_velocity(site, mm, name, dataset, message):
    with pytest.raises(InputError, match=message):
        layers({"path": hdf5(site, name, {dataset: mm})})
