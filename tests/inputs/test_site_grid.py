"""A site grid with no datum can be mapped, and a missing datum shift is noted."""

import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import CRS, Transformer

from lsm_cloud.errors import InputError
from lsm_cloud.geo.datums import datum_notes
from lsm_cloud.geo.grid import Grid, Window
from tests.inputs.files import DEGREES, UTM, gradient, places, whole, write_raster, write_shapes

SITE = 'LOCAL_CS["Quarry grid",UNIT["metre",1]]'
FEET = 'LOCAL_CS["Quarry grid",UNIT["foot",0.3048]]'
ON_SITE = Affine(10, 0, 1000, 0, -10, 5000)
RAMP = (500 + 4 * np.indices((40, 40))[1]).astype("float32")


@pytest.fixture
def quarry(tmp_path):
    return write_raster(tmp_path / "quarry.tif", RAMP, ON_SITE, SITE)


def test_every_kind_of_input_may_be_on_the_site_grid(bring, quarry, tmp_path):
    (tmp_path / "slips.csv").write_text("x,y\n1105,4895\n1205,4795\n")
    edge = write_shapes(tmp_path / "edge.shp", [shapely.box(1050, 4700, 1300, 4950)], SITE)
    in_feet = write_raster(tmp_path / "a.tif", RAMP, Affine.scale(1 / 0.3048) * ON_SITE, FEET)
    slips = {"path": tmp_path / "slips.csv", "crs": "local"}
    found = bring(quarry, {"a": {"path": in_feet, "kind": "continuous"}}, slips, boundary=edge)
    assert found.ground.grid.bounds(found.ground.grid.extent) == (1050, 4700, 1300, 4950)
    assert places(found) == [(5, 5), (15, 15)]
    np.testing.assert_array_equal(whole(found.layers["a"]), RAMP[5:30, 5:30])


@pytest.mark.parametrize(
    ("crs", "keys"), [(SITE, {}), (None, {"crs": "local"}), (FEET, {"units": "feet"})]
)
def test_a_ramp_on_a_site_grid_keeps_its_slope(bring, tmp_path, crs, keys):
    path = write_raster(tmp_path / "a.tif", RAMP, ON_SITE, crs)
    np.testing.assert_allclose(gradient(bring({"path": path, **keys}).ground), 0.4, 1e-4)


@pytest.mark.parametrize("other", [UTM, 'LOCAL_CS["Mine grid",UNIT["metre",1]]'])
def test_nothing_ties_a_site_grid_to_another_system(bring, quarry, tmp_path, other):
    slips = write_shapes(tmp_path / "slips.gpkg", [shapely.Point(1105, 4895)], other)
    with pytest.raises(InputError, match="is a site grid, which nothing ties to"):
        bring(quarry, inventory=slips)


def test_degrees_and_feet_are_not_taken_for_a_site_grid_in_metres(bring, tmp_path):
    with pytest.raises(InputError, match="look like degrees"):
        bring(write_raster(tmp_path / "a.tif", RAMP, DEGREES, SITE))
    with pytest.raises(InputError, match="`units: feet`"):
        bring(write_raster(tmp_path / "b.tif", RAMP, ON_SITE, FEET))


@pytest.mark.parametrize(
    ("system", "zone", "lon", "lat", "noted"),
    [
        ("EPSG:21459", 32649, 110.5, 31, True),
        # EPSG has a shift for Beijing 1954 in the Ordos basin.
        ("EPSG:4214", 32649, 109, 37, False),
        ("+proj=longlat +ellps=krass +towgs84=15.8,-154.4,-82.3", 32649, 110.5, 31, False),
        ("EPSG:4326", 32649, 110.5, 31, False),
        ("EPSG:25832", 32632, 9, 50, False),
        ("EPSG:4214", 21459, 110.5, 31, False),
    ],
)
def test_a_datum_shift_is_missed_only_where_proj_has_none(system, zone, lon, lat, noted):
    x, y = Transformer.from_crs(4326, zone, always_xy=True).transform(lon, lat)
    grid = Grid(CRS(zone).to_wkt(), 30, x, y, Window(0, 0, 99, 99), 512)
    assert len(datum_notes("roads", [CRS(system).to_wkt()], grid)) == noted


def test_each_input_without_a_datum_shift_is_named_in_every_run(bring, tmp_path):
    gorges, old = Affine(10, 0, 452_000, 0, -10, 3_430_000), 21459
    dem = write_raster(tmp_path / "dem.tif", RAMP, gorges, 32649)
    box = shapely.box(452_000, 3_429_600, 452_400, 3_430_000)
    shapes = write_shapes(tmp_path / "slips.gpkg", [box.centroid], 32649, old)
    edge = write_shapes(tmp_path / "edge.gpkg", [box], 32649, old)
    rain = write_raster(tmp_path / "rain.tif", RAMP / 7, Affine(0.1, 0, 109, 0, -0.1, 33), 4214)
    job = None
    for _ in range(2):
        bring(dem, {"rain": rain, "roads": shapes}, shapes, job=job, boundary=edge)
        job = bring.job
        named = [note.split("'")[1] for note in job.notes if "no datum shift" in note]
        assert named == ["grid.boundary", "rain", "roads", "slips.gpkg"]
        job.notes.clear()
