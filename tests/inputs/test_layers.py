import shutil
import weakref

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
import xarray as xr
from affine import Affine

from lsm_cloud.errors import InputError
from lsm_cloud.inputs import content
from lsm_cloud.io.contents import holds_features, rasters_at
from lsm_cloud.io.vectors import features
from lsm_cloud.io.vectors import gis_files as vectors
from lsm_cloud.store import Artefact
from lsm_cloud.store.runs import StoredRuns
from tests.inputs.files import NORTH, WEST, cells, centre, whole, write_raster, write_shapes

COARSE = Affine(70, 0, WEST - 203, 0, -70, NORTH + 198)
HALVES = [cells(0, 0, 100, 50), cells(0, 50, 100, 50)]


def row_of(bring, name):
    return bring.job.tables["inputs"].read_table("inputs").set_index("input").loc[name]


def test_a_continuous_layer_is_interpolated_and_a_categorical_one_never(bring, dem, tmp_path):
    path = write_raster(
        tmp_path / "a.tif", np.tile(np.arange(20, dtype="uint8") * 7, (20, 1)), COARSE
    )
    layers = {kind: {"path": path, "kind": kind} for kind in ("continuous", "categorical")}
    found = bring(dem, layers, tile=32).layers
    east = 10 * np.arange(100) + 5 + 203
    np.testing.assert_allclose(whole(found["continuous"])[40], (east - 35) / 10, 1e-6)
    np.testing.assert_array_equal(whole(found["categorical"])[40], east // 70 * 7)
    assert found["categorical"].attrs["classes"] == {str(n): str(n) for n in range(14, 120, 7)}


def test_a_global_layer_from_0_to_360_degrees_is_found_west_of_greenwich(bring, tmp_path):
    dem = write_raster(tmp_path / "dem.tif", np.ones((9, 9), "float32"), crs="EPSG:32617")
    longitudes = np.tile(np.arange(360, dtype="float32") + 0.5, (180, 1))
    path = write_raster(tmp_path / "a.tif", longitudes, Affine(1, 0, 0, 0, -1, 90), "EPSG:4326")
    np.testing.assert_allclose(whole(bring(dem, {"a": path}).layers["a"]), 360 - 81, atol=0.002)


def test_polygons_give_classes_with_their_names_into_the_zarr(bring, dem, tmp_path):
    shapes = [cells(10, 10, 5, 5), *HALVES]
    path = write_shapes(tmp_path / "a.shp", shapes, to=4326, Unit=["Löss", " granite", "页岩"])
    raster = bring(dem, {"rock": {"path": path, "field": "unit"}}, tile=32).layers["rock"]
    assert raster.attrs["classes"] == {"1": "Löss", "2": "granite", "3": "页岩"}
    assert np.bincount(whole(raster).astype(int).ravel()).tolist() == [0, 25, 4975, 5000]
    group = raster.artefact.store.address(raster.artefact.name("data.zarr"))
    assert xr.open_zarr(group, consolidated=False)["rock"].attrs["classes"]["3"] == "页岩"


def test_a_shapefile_of_unknown_encoding_is_never_garbled(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.shp", HALVES, unit=["Lö", "页"])
    (tmp_path / "a.cpg").unlink()
    layer, table = {"path": path, "field": "unit"}, tmp_path / "a.dbf"
    assert bring(dem, {"a": layer}).layers["a"].attrs["classes"] == {"1": "Lö", "2": "页"}
    table.write_bytes(
        table.read_bytes().replace("页".encode(), "岩 ".encode("gbk")).replace("ö".encode(), b"oe")
    )
    with pytest.raises(InputError, match="`encoding`"):
        bring(dem, {"a": layer})
    assert bring(dem, {"a": {**layer, "encoding": "gbk"}}).layers["a"].attrs["classes"]["2"] == "岩"


def test_coded_polygons_take_names_from_a_field_or_the_config(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", HALVES, code=[0, 311], text=["water", "forest"])
    layer = {"path": path, "field": "code", "kind": "categorical"}
    found = bring(
        dem, {"a": {**layer, "names": "text"}, "b": {**layer, "names": {0: "sea"}}}
    ).layers
    assert found["a"].attrs["classes"] == {"0": "water", "311": "forest"}
    assert found["b"].attrs["classes"] == {"0": "sea", "311": "311"}


def test_polygons_give_a_number(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", HALVES, cohesion=["-12,5", "0"])
    values = whole(bring(dem, {"a": {"path": path, "field": "cohesion"}}).layers["a"])
    assert values[7, 48:52].tolist() == [-12.5, -12.5, 0, 0]


def test_a_task_reads_only_the_polygons_of_its_tile(bring, dem, tmp_path):
    shapes = [cells(row, col, 5, 5) for row in range(0, 100, 5) for col in range(0, 100, 5)]
    path = write_shapes(tmp_path / "a.gpkg", shapes, value=np.arange(400) + 0.5)
    grid = bring(dem, {"a": {"path": path, "field": "value"}}, tile=20).ground.grid
    store = bring.job.store
    (key,) = [name for name in store.names("artefacts") if name.startswith("layer_content")]
    runs = StoredRuns.open(Artefact(store, key), "runs", grid).read(grid.tiles()[7])
    assert len(set(runs[:, 0])) == 16
    assert len(store.read(f"artefacts/{key}/runs/20_40.int32")) == runs.nbytes


def test_lines_beyond_the_dem_still_give_a_distance_and_its_buffers(run, dem, tmp_path):
    fault = shapely.LineString([centre(-500, -20), centre(500, -20)])
    path = write_shapes(tmp_path / "a.geojson", [fault], to=4326)
    layers = {"far": path, "near": {"path": path, "buffers": [255, 505]}}
    study = {"store": tmp_path / "store", "dem": dem, "layers": layers, "factors": ["elevation"]}
    found = run(study, "factors").factors
    np.testing.assert_allclose(found["far"][50], 200 + 10 * np.arange(100), atol=0.1)
    assert np.unique(found["near"][50], return_counts=True)[1].tolist() == [6, 25, 69]


def test_layers_with_different_holes_each_state_their_loss(bring, dem, tmp_path):
    values = np.full((2, 100, 100), 1.5, "float32")
    values[0, :2], values[1, :, :5] = np.nan, -9999
    layers = {
        name: write_raster(tmp_path / f"{name}.tif", band)
        for name, band in zip("ab", values, strict=True)
    }
    slides = write_shapes(tmp_path / "s.gpkg", [centre(row, 50) for row in range(0, 100, 5)])
    found = bring(dem, layers, slides).layers
    assert np.isnan(whole(found["b"])).sum() == 500
    columns = ["coverage", "cells_lost", "landslides_lost"]
    assert row_of(bring, "a")[columns].tolist() == [0.98, 200, 1]
    assert row_of(bring, "b")[columns].tolist() == [0.95, 500, 0]
    assert "'a' has no value on 2.0% of the cells and 1 of 20 landslides" in bring.job.notes[0]


def test_a_large_hole_stops_the_run_until_it_is_filled_or_accepted(bring, dem, tmp_path):
    layer = {"path": write_shapes(tmp_path / "a.gpkg", HALVES[:1], unit=["shale"]), "field": "unit"}
    with pytest.raises(
        InputError, match=r"'a' has no value on 50.0% .*`fill: unmapped`.*`max_loss`"
    ):
        bring(dem, {"a": layer})
    found = bring(dem, {"a": {**layer, "fill": "unmapped"}, "b": {**layer, "max_loss": 0.6}}).layers
    names = found["a"].attrs["classes"]
    assert [names[str(int(code))] for code in whole(found["a"])[0, 49:51]] == ["shale", "unmapped"]
    assert np.isnan(whole(found["b"])).sum() == 5000


def test_a_named_fill_is_refused_for_numbers_that_are_stored_already(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", HALVES[:1], value=[0.5])
    layer = {"path": path, "field": "value"}
    bring(dem, {"a": {**layer, "fill": 0}})
    with pytest.raises(InputError, match="its `fill` must be a number"):
        bring(dem, {"a": {**layer, "fill": "none"}}, job=bring.job)


def test_only_one_layers_shapes_are_held_at_a_time(bring, dem, tmp_path, monkeypatch):
    read, alive, counts = content.vector_content, weakref.WeakValueDictionary(), []

    def counted(name, *arguments):
        found = read(name, *arguments)
        alive[name] = found.runs
        counts.append(len(alive))
        return found

    monkeypatch.setattr(content, "vector_content", counted)
    paths = [write_shapes(tmp_path / f"{n}.gpkg", HALVES, v=[n, 0.5]) for n in range(6)]
    bring(dem, {f"a{n}": {"path": path, "field": "v"} for n, path in enumerate(paths)})
    assert len(counts) == 6 and max(counts) == 1


def test_a_small_hole_over_many_landslides_stops_the_run(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", [cells(1, 0, 99, 100)], value=[0.5])
    slides = write_shapes(tmp_path / "s.gpkg", [centre(0, 1), centre(0, 9), centre(9, 9)])
    with pytest.raises(InputError, match=r"2 of 3 landslides.*`fill`"):
        bring(dem, {"a": {"path": path, "field": "value"}}, slides)


@pytest.mark.parametrize(
    ("values", "keys", "message"),
    [
        (np.arange(10_000, dtype="int32"), {"kind": "categorical"}, "different values.*1,000"),
        (np.full(10_000, 0.5), {"kind": "categorical"}, "whole numbers"),
        (np.ones(10_000, "uint8"), {}, "`kind: categorical` or `kind: continuous`"),
        (np.full(10_000, np.nan), {"kind": "continuous", "fill": 0}, "no value anywhere"),
        (np.full(10_000, 0.5), {"fill": "none"}, "must be a number"),
    ],
)
def test_a_raster_layer_that_cannot_be_meant_is_refused(
    bring, dem, tmp_path, values, keys, message
):
    path = write_raster(tmp_path / "a.tif", values.reshape(100, 100))
    with pytest.raises(InputError, match=message):
        bring(dem, {"a": {"path": path, **keys}})


@pytest.mark.parametrize(
    ("shapes", "keys", "message"),
    [
        (HALVES, {}, "Name the `field` to map, one of unit"),
        (HALVES, {"field": "unit", "kind": "continuous"}, "should hold numbers, but has 'a'"),
        ([centre(1, 1)] * 2, {"field": "unit", "kind": "categorical"}, "no polygons"),
        ([centre(90_000, 1)] * 2, {}, "no feature within 300 km"),
        ([cells(900, 0, 5, 5)] * 2, {"field": "unit"}, "no value anywhere"),
    ],
)
def test_a_vector_layer_that_cannot_be_meant_is_refused(
    bring, dem, tmp_path, shapes, keys, message
):
    path = write_shapes(tmp_path / "a.gpkg", shapes, unit=["a", "b"])
    with pytest.raises(InputError, match=message):
        bring(dem, {"a": {"path": path, **keys}})


@pytest.mark.parametrize(("name", "field"), [("Geology", "unit"), ("Landcover", "final_la_1")])
def test_kaghan_has_the_same_classes_from_polygons_as_from_rasters(bring, data, name, field):
    stem = data / "kaghan" / name
    layers = {
        "cells": f"{stem}.tif",
        "shapes": {"path": f"{stem}.shp", "field": field, "kind": "categorical"},
    }
    found = bring(data / "kaghan" / "AW3D30.tif", layers).layers
    assert (whole(found["cells"]) == whole(found["shapes"])).mean() >= 0.97
    assert {"Murree", "Forest"} & set(found["cells"].attrs["classes"].values())


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.fgb"])
def test_a_layer_read_in_batches_is_judged_as_a_whole(bring, dem, tmp_path, monkeypatch, name):
    """One batch lies far off, one would fit the DEM if swapped, and one all fails `where`."""
    monkeypatch.setattr(vectors, "BATCH", 1)
    wells = [(5, 5), (50, 70), (90, 20)]
    swapped = shapely.Point(NORTH - 100, WEST + 100)
    shapes = [centre(90_000, 1), swapped, centre(30, 30), *(centre(*well) for well in wells)]
    path = write_shapes(tmp_path / name, shapes, dry=[0, 0, 1, 0, 0, 0])
    found = bring(dem, {"a": {"path": path, "kind": "distance", "where": {"dry": 0}}}).layers
    rows, cols = np.indices((100, 100))
    expected = 10 * np.min([np.hypot(rows - row, cols - col) for row, col in wells], axis=0)
    np.testing.assert_array_equal(whole(found["a"]), expected.astype("float32"))
    assert row_of(bring, "a")["resolution"] == "5 points"


@pytest.mark.parametrize("keys", [{}, {"kind": "categorical"}])
def test_polygons_in_batches_are_stacked_and_named_as_a_whole(
    bring, dem, tmp_path, monkeypatch, keys
):
    monkeypatch.setattr(features, "VERTICES_AT_ONCE", 1)
    shapes = [centre(3, 3), None, cells(10, 10, 5, 5), cells(900, 0, 5, 5), *HALVES]
    shapes += [cells(20, 20, 9, 9), cells(40, 45, 2, 10).exterior]
    units = ["well", "lost", "tuff", "abroad", "shale", "granite", None, "dyke"]
    path = write_shapes(tmp_path / "a.gpkg", shapes, unit=units)
    raster = bring(dem, {"a": {"path": path, "field": "unit", **keys}}, tile=32).layers["a"]
    assert raster.attrs["classes"] == {"1": "dyke", "2": "granite", "3": "shale", "4": "tuff"}
    expected = np.tile(np.repeat([3, 2], 50), (100, 1))
    expected[10:15, 10:15], expected[40:42, 45:55] = 4, 1
    np.testing.assert_array_equal(whole(raster), expected)
    assert row_of(bring, "a")["resolution"] == "1 point, 1 line, 5 polygons"
    assert any(note.endswith("a polygon or a closed line: 2.") for note in bring.job.notes)


def test_large_shapes_are_read_fewer_at_a_time(tmp_path, monkeypatch):
    """A box takes 93 bytes of WKB, so 110 fit a batch, and three even ones hold them all."""
    monkeypatch.setattr(vectors, "BATCH_BYTES", 93 * 110)
    path = write_shapes(tmp_path / "a.gpkg", [cells(n, 0, 1, 1) for n in range(300)], n=range(300))
    batches = [batch.table["n"].tolist() for batch in features.read_batches(path, ["n"])]
    assert batches == np.arange(300).reshape(3, 100).tolist()


@pytest.mark.parametrize("deleted", [[3, 50, 51, 199, 299], range(90, 210), range(200, 300)])
def test_a_shapefile_with_deleted_records_gives_each_other_once(tmp_path, monkeypatch, deleted):
    monkeypatch.setattr(vectors, "BATCH_BYTES", 93 * 110)
    days, boxes = (
        np.datetime64("2020-01-01") + np.arange(300),
        [cells(n, 0, 1, 1) for n in range(300)],
    )
    layout = {"geometry_type": "Polygon", "crs": "EPSG:32633"}
    path = str(tmp_path / "a.shp")
    pyogrio.raw.write(path, shapely.to_wkb(boxes), [np.arange(300), days], ["n", "day"], **layout)
    table = bytearray((tmp_path / "a.dbf").read_bytes())
    header, record = (int.from_bytes(table[at : at + 2], "little") for at in (8, 10))
    for n in deleted:
        table[header + n * record] = ord("*")
    (tmp_path / "a.dbf").write_bytes(table)
    batches = [batch.table for batch in features.read_batches(path, ["n", "day"])]
    found, kept = pd.concat(batches), np.setdiff1d(range(300), deleted)
    assert len(batches) > 1 and found["n"].tolist() == kept.tolist()
    np.testing.assert_array_equal(pd.to_datetime(found["day"]), days[kept])


@pytest.mark.parametrize("header", ["", "x y z\n"])
def test_a_zipped_grid_of_x_y_and_z_is_a_raster(tmp_path, header):
    rows = (
        f"{WEST + 10 * col} {NORTH - 10 * row} {row}.5\n" for row in range(4) for col in range(4)
    )
    (tmp_path / "a.txt").write_text(header + "".join(rows))
    path = shutil.make_archive(tmp_path / "b", "zip", tmp_path, "a.txt")
    assert rasters_at(path) == [f"{path}!/a.txt"]
    assert holds_features(path, False) == bool(header)
