import zipfile

import numpy as np
import pandas as pd
import pytest
import shapely
import yaml
from affine import Affine

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs import inventory_files
from lsm_cloud.inputs.inventory import duplicates
from lsm_cloud.io.vectors import features, masks
from lsm_cloud.io.vectors.features import read_features
from tests.inputs.files import cells, centre, dropped, places, whole, write_raster, write_shapes

SLIDES = [cells(10, 20, 3, 5), cells(60, 30, 5, 1), cells(80, 80, 1, 1)]
MIDDLES = [(11, 22), (62, 30), (80, 80)]
ALL = Window(0, 0, 100, 100)


def zipped(path, folder, files):
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, folder + file.name)
            archive.writestr(f"__MACOSX/{folder}._{file.name}", "resource fork")
    return str(path)


@pytest.mark.parametrize(
    ("name", "crs"),
    [("a.shp", None), ("a.gpkg", 3857), ("a.geojson", 4326), ("a.kml", 4326), ("a.parquet", 3035)],
)
def test_every_format_and_crs_gives_the_same_sites(bring, dem, tmp_path, name, crs):
    inputs = bring(dem, inventory=write_shapes(tmp_path / name, SLIDES, to=crs))
    assert places(inputs) == MIDDLES
    assert np.bincount(inputs.inventory.cells(ALL)[0]).tolist() == [15, 5, 1]


@pytest.mark.parametrize(
    ("name", "inner", "folder"),
    [("a.zip", "s.shp", ""), ("a.zip", "s.shp", "x/y z/"), ("a.kmz", "doc.kml", "")],
)
def test_archives_are_read_as_they_are(bring, dem, tmp_path, name, inner, folder):
    write_shapes(tmp_path / inner, SLIDES, to=4326)
    path = zipped(tmp_path / name, folder, list(tmp_path.glob(inner[:-3] + "*")))
    assert places(bring(dem, inventory=path)) == MIDDLES


@pytest.mark.parametrize("at_once", [1, 6, 11, 100])
def test_the_size_of_a_batch_never_shows(bring, dem, tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(features, "VERTICES_AT_ONCE", at_once)
    monkeypatch.setattr(inventory_files, "BLOCK", at_once)
    pins = shapely.MultiPoint([centre(5, 5), centre(95, 5)])
    far, filtered, early = cells(500, 500, 2, 2), cells(30, 30, 2, 2), cells(40, 40, 2, 2)
    shapes = [None, far, SLIDES[0], filtered, pins, early, SLIDES[1], SLIDES[0]]
    dates = ["2001-05-01" if shape is early else "2020-05-01" for shape in shapes]
    kinds = ["fall" if shape is filtered else "slide" for shape in shapes]
    first = write_shapes(tmp_path / "a.gpkg", shapes, day=dates, kind=kinds)
    second = write_shapes(tmp_path / "b.gpkg", [centre(61, 30), SLIDES[2]])
    keys = {"date": "day", "since": "2010-01-01", "where": {"kind": "slide"}}
    inputs = bring(dem, inventory=[{"path": first, **keys}, second])
    assert places(inputs) == [(5, 5), *MIDDLES, (95, 5)]
    assert np.bincount(inputs.inventory.cells(ALL)[0]).tolist() == [1, 15, 5, 1, 1]
    assert dropped(bring.job) == {
        "left out by `where`": 1,
        "no position": 1,
        "outside the study area": 1,
        "not dated within `since` and `until`": 1,
        "duplicate of another": 2,
    }


def test_a_raster_mask_gives_a_landslide_a_patch_across_its_blocks(
    bring, dem, tmp_path, monkeypatch
):
    monkeypatch.setattr(masks, "BLOCK", 21)
    mask = np.zeros((100, 100), "uint8")
    mask[10:13, 20:25] = mask[60:65, 30] = mask[80, 80] = mask[65, 31] = 1
    mask[90:] = 255
    inputs = bring(dem, inventory=write_raster(tmp_path / "mask.tif", mask, nodata=255))
    sites, rows, cols = inputs.inventory.cells(ALL)
    assert np.bincount(sites).tolist() == [15, 6, 1]
    assert mask[rows, cols].tolist() == [1] * 22


def test_a_polygon_smaller_than_a_cell_has_its_cell(bring, dem, tmp_path):
    inputs = bring(dem, inventory=write_shapes(tmp_path / "a.gpkg", [cells(7.1, 9.7, 0.1, 0.2)]))
    assert [part.tolist() for part in inputs.inventory.cells(ALL)] == [[0], [7], [9]]


def test_row_order_and_tile_size_change_nothing(bring, dem, tmp_path):
    rng = np.random.default_rng(0)
    shapes = [centre(*rng.uniform(0, 99, 2)).buffer(size) for size in rng.uniform(1, 60, 80)]
    one = bring(dem, inventory=write_shapes(tmp_path / "a.gpkg", shapes)).inventory
    two = bring(dem, inventory=write_shapes(tmp_path / "a.gpkg", shapes[::-1])).inventory
    cut = bring(dem, inventory=str(tmp_path / "a.gpkg"), tile=17).inventory
    assert one.key == two.key
    assert one.sites().equals(two.sites()) and one.sites().equals(cut.sites())
    window = Window(-5, 13, 70, 200)
    found = [sorted(zip(*inventory.cells(window), strict=True)) for inventory in (one, cut)]
    assert found[0] == found[1] and window.holds(*one.cells(window)[1:]).all()


@pytest.mark.parametrize(
    ("position", "cell", "learnt"),
    [("body", (11, 22), 15), ("centre", (11, 22), 1), ("top", (12, 24), 1)],
)
def test_position_chooses_the_cells_to_learn_from(bring, dem, tmp_path, position, cell, learnt):
    given = {"path": write_shapes(tmp_path / "a.gpkg", SLIDES[:1]), "position": position}
    inputs = bring(dem, inventory=given, tile=22)
    assert places(inputs) == [cell]
    assert [len(read(ALL)[0]) for read in (inputs.inventory.cells, inputs.inventory.bodies)] == [
        learnt,
        15,
    ]


def test_parts_are_one_landslide_unless_they_are_points_or_far_apart(bring, dem, tmp_path):
    shapes = [
        shapely.MultiPolygon([cells(10, 10, 2, 2), cells(14, 10, 3, 3)]),
        shapely.MultiPolygon([cells(1, 1, 1, 1), cells(98, 98, 1, 1)]),
        shapely.MultiPoint([centre(50, 50), centre(50, 52)]),
        shapely.GeometryCollection([centre(30, 90), cells(70, 10, 1, 3)]),
        shapely.LineString([centre(90, 10), centre(90, 14)]),
    ]
    inputs = bring(dem, inventory=write_shapes(tmp_path / "a.gpkg", shapes))
    assert np.bincount(inputs.inventory.cells(ALL)[0]).tolist() == [1, 13, 1, 1, 3, 5, 1]


def test_a_bow_tie_keeps_both_its_wings(bring, dem, tmp_path):
    knot = shapely.Polygon([centre(*corner) for corner in ((10, 10), (30, 50), (10, 50), (30, 10))])
    _, _, cols = bring(dem, inventory=write_shapes(tmp_path / "a.gpkg", [knot])).inventory.cells(
        ALL
    )
    assert [(cols < 30).sum(), (cols > 30).sum()] == pytest.approx([200, 200], abs=21)


def test_several_files_are_one_inventory_with_sources_and_no_duplicates(bring, dem, tmp_path):
    first = write_shapes(tmp_path / "survey.shp", [*SLIDES, SLIDES[0]])
    again = [cells(10, 20, 3, 4), centre(64, 30), centre(40, 40)]
    second = {"path": write_shapes(tmp_path / "b.geojson", again, to=4326), "source": "Roads"}
    sites = bring(dem, inventory=[first, second]).inventory.sites()
    assert sites["source"].tolist() == ["survey.shp", "Roads", "survey.shp", "survey.shp"]
    assert dropped(bring.job) == {"duplicate of another": 3}
    assert bring(dem, inventory=[second, first]).inventory.sites().equals(sites)


def test_files_repeat_each_other_across_blocks_and_beyond_the_grid(
    bring, dem, tmp_path, monkeypatch
):
    monkeypatch.setattr(inventory_files, "BLOCK", 16)
    first = [cells(10, 10, 30, 30), cells(-50, 60, 52, 10), cells(70, 70, 10, 10)]
    second = [centre(39, 39), cells(-49, 60, 50, 10), cells(70, 74, 10, 10)]
    files = [write_shapes(tmp_path / f"{n}.gpkg", own) for n, own in enumerate((first, second))]
    sites = bring(dem, inventory=files).inventory.sites()
    assert sites["source"].tolist() == ["0.gpkg", "0.gpkg", "0.gpkg", "1.gpkg"]
    assert dropped(bring.job) == {"duplicate of another": 2}


def test_every_dropped_landslide_is_counted_with_its_reason(bring, tmp_path):
    heights = np.full((100, 100), 300, "float32")
    heights[20:30, 20:30] = np.nan
    shapes = [
        centre(5, 5),
        cells(18, 25, 9, 1),
        None,
        centre(5, 500),
        centre(95, 5),
        centre(25, 25),
    ]
    shapes += [centre(5, 70), centre(6, 6), centre(7, 7)]
    kinds, years = ["Slide"] * 7 + ["rock fall", "slide "], [2010] * 8 + [1990]
    given = {
        "path": write_shapes(tmp_path / "a.gpkg", shapes, Type=kinds, Year=years),
        "where": {"type": ["slide", "flow"]},
        "date": "year",
        "since": 2000,
        "surveyed": write_shapes(tmp_path / "s.gpkg", [cells(0, 0, 100, 50)]),
    }
    boundary = write_shapes(tmp_path / "b.gpkg", [cells(0, 0, 100, 100) - cells(90, 0, 10, 10)])
    inputs = bring(write_raster(tmp_path / "dem.tif", heights), inventory=given, boundary=boundary)
    assert places(inputs) == [(5, 5), (19, 25)]
    assert inputs.inventory.sites()["date"].dt.year.tolist() == [2010, 2010]
    assert whole(inputs.inventory.surveyed).sum() == 5000 - 200
    assert dropped(bring.job) == {
        "left out by `where`": 1,
        "no position": 1,
        "outside the study area": 2,
        "on cells where the DEM has no height": 1,
        "outside the surveyed area": 1,
        "not dated within `since` and `until`": 1,
    }


def test_a_site_beside_a_reprojected_dem_is_outside_and_in_no_void(bring, tmp_path):
    transform = Affine(0.001, 0, 17.5, 0, -0.001, 60)
    dem = write_raster(tmp_path / "dem.tif", np.ones((100, 200), "float32"), transform, "EPSG:4326")
    points = shapely.points([17.6, 17.503], [59.95, 60.002])
    bring(dem, inventory=write_shapes(tmp_path / "a.gpkg", points, "EPSG:4326"))
    assert dropped(bring.job) == {"outside the study area": 1}


def test_a_filter_takes_a_range_and_says_when_nothing_passes(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", SLIDES, area=[1500, 500, 100], kind=["a", "b", "b"])
    assert (
        places(bring(dem, inventory={"path": path, "where": {"area": {"min": 500}}})) == MIDDLES[:2]
    )
    with pytest.raises(InputError, match="whose values are: b, a"):
        bring(dem, inventory={"path": path, "where": {"kind": "c"}})
    with pytest.raises(InputError, match=r"no field 'knd'. Did you mean 'kind'"):
        bring(dem, inventory={"path": path, "where": {"knd": "a"}})


@pytest.mark.parametrize(
    "labels",
    [[1, 0, 1], [True, False, True], ["YES", "no", "Yes"], ["Landslide", "Non-landslide", "1.0"]],
)
def test_a_label_tells_landslides_from_stable_sites(bring, dem, tmp_path, labels):
    path = write_shapes(tmp_path / "a.gpkg", SLIDES, slide=labels)
    with pytest.raises(InputError, match="`label: slide`"):
        bring(dem, inventory=path)
    inventory = bring(dem, inventory={"path": path, "label": "slide", "surveyed": "all"}).inventory
    assert inventory.sites()["label"].tolist() == [1, 0, 1]
    assert (inventory.labelled, inventory.surveyed) == (True, "all")
    assert set(inventory.cells(ALL)[0]) == {0, 2}


def test_other_labels_need_their_meaning(bring, dem, tmp_path):
    given = {"path": write_shapes(tmp_path / "a.gpkg", SLIDES, state=[1, 2, 2]), "label": "state"}
    with pytest.raises(InputError, match=r"values 2, 1.*`landslide_values`"):
        bring(dem, inventory=given)
    sites = bring(dem, inventory={**given, "landslide_values": 2}).inventory.sites()
    assert sites["label"].tolist() == [0, 1, 1]


def test_a_file_of_stable_sites_loses_those_on_a_landslide(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", SLIDES, layer="slides")
    write_shapes(path, [centre(10, 20), centre(50, 50)], layer="stable")
    with pytest.raises(InputError, match=r"2 layers \(slides, stable\).*`layer`"):
        bring(dem, inventory=path)
    files = [{"path": path, "layer": "slides"}, {"path": path, "layer": "stable", "stable": True}]
    assert bring(dem, inventory=files).inventory.sites()["label"].tolist() == [1, 0, 1, 1]
    assert dropped(bring.job) == {"listed as stable, but in a landslide's cell": 1}


def test_swapped_coordinates_are_named_and_can_be_mended(bring, dem, tmp_path):
    right = read_features(write_shapes(tmp_path / "a.gpkg", SLIDES, to=4326))
    path = write_shapes(tmp_path / "b.geojson", right.swapped().shapes, 4326)
    with pytest.raises(InputError, match=r"latitude and longitude.*swapped.*`swap_xy: true`"):
        bring(dem, inventory=path)
    assert places(bring(dem, inventory={"path": path, "swap_xy": True})) == MIDDLES


def test_an_inventory_off_the_dem_says_where_both_lie(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", SLIDES, "EPSG:32634")
    with pytest.raises(
        InputError, match=r"outside the study area: 3.*EPSG:32634.*EPSG:32633.*`crs`"
    ):
        bring(dem, inventory=path)
    assert places(bring(dem, inventory={"path": path, "crs": 32633})) == MIDDLES


@pytest.mark.parametrize(
    "part", ["a.shp", "a.shx", "a.dbf", "a.gpkg", "a.geojson", "a.kml", "a.parquet"]
)
@pytest.mark.parametrize("kept", [0, 0.7])
def test_an_empty_or_cut_file_is_named(bring, dem, tmp_path, part, kept):
    main = part.replace("shx", "shp").replace("dbf", "shp")
    path, cut = write_shapes(tmp_path / main, SLIDES * 20, to=4326), tmp_path / part
    cut.write_bytes(cut.read_bytes()[: int(kept * cut.stat().st_size)])
    with pytest.raises(InputError, match=f"(Cannot read|The file) .*{part}"):
        bring(dem, inventory=path)


@pytest.mark.parametrize(
    ("name", "keys", "placed", "unplaced"),
    [
        ("nasa_catalog.csv", {}, 1692, 1),
        ("jinsha.kml", {}, 87, 0),
        ("colombia_one_bad_point.geojson", {}, 178, 1),
        ("two_layers_no_prj.zip", {"layer": "landslide", "crs": "EPSG:32636"}, 47, 0),
    ],
)
def test_real_inventories_are_read(data, name, keys, placed, unplaced):
    dimensions = read_features(str(data / "inventories" / name), **keys).dimensions
    assert [(dimensions >= 0).sum(), (dimensions < 0).sum()] == [placed, unplaced]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two_layers_no_prj.zip", "landslide, non-landslide.*`layer`.*no coordinate system.*`crs`"),
        ("turkey_semicolons.csv", "X, X_1, X_12.*`x` and `y`.*no coordinate system.*`crs`"),
    ],
)
def test_real_inventories_that_are_unclear_say_all_that_is(data, name, message):
    with pytest.raises(InputError, match=message):
        read_features(str(data / "inventories" / name))


@pytest.mark.parametrize(
    "field", [{"has_landslide": [1, 0]}, {"LS presence": [1, 0]}, {"type": ["slide", "no slide"]}]
)
def test_a_forgotten_label_does_not_turn_stable_sites_into_landslides(bring, dem, tmp_path, field):
    path = write_shapes(tmp_path / "a.gpkg", [centre(5, 5), centre(9, 9)], status=[0, 1], **field)
    with pytest.raises(InputError, match=f"`label: {next(iter(field))}`"):
        bring(dem, inventory=path)


def test_an_inventory_whose_stable_sites_are_all_dropped_says_so(bring, dem, tmp_path):
    path = write_shapes(tmp_path / "a.gpkg", [centre(5, 5), centre(5, 500)], slid=[1, 0])
    assert not bring(dem, inventory={"path": path, "label": "slid"}).inventory.labelled
    assert "No listed stable site is left" in bring.job.notes[-1]


@pytest.mark.parametrize("values", [[1, 0, 0], ["yes", "no", "no"], [True, False, False]])
def test_a_field_that_asks_whether_a_site_is_stable_is_never_read_backward(
    bring, dem, tmp_path, values
):
    path = write_shapes(tmp_path / "a.gpkg", [centre(k, k) for k in (1, 2, 3)], is_stable=values)
    for keys in ({}, {"label": "is_stable"}):
        with pytest.raises(InputError, match="`landslide_values: ") as refusal:
            bring(dem, inventory={"path": path, **keys})
    mend = yaml.safe_load(str(refusal.value).split("`")[-2])
    inventory = bring(dem, inventory={"path": path, "label": "is_stable", **mend}).inventory
    assert inventory.sites()["label"].tolist() == [0, 1, 1]


def test_a_point_repeats_any_earlier_one_within_half_a_metre():
    places = np.random.default_rng(0).integers(-60, 60, (400, 2)) / 4
    sites = pd.DataFrame(places, columns=["x", "y"]).assign(size=0.0, label=1, file=0)
    close = np.abs(places[:, None] - places).max(axis=2) <= 0.5
    np.testing.assert_array_equal(duplicates(sites), np.tril(close, -1).any(axis=1))
