import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy import ndimage

from lsm_cloud.distance import steps as distance
from lsm_cloud.distance.transform import within_reach
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window
from lsm_cloud.store import Artefact
from tests.conftest import ground_of

SHAPE = (50, 61)
CORNER = np.array([500_000.0, 5_000_000.0])


def placed(geometries):
    """From columns and rows to the grid's CRS."""
    return shapely.transform(np.array(geometries, object), lambda xy: CORNER + xy * (10, -10))


@pytest.fixture(scope="module")
def measure(new_job):
    def measure(geometries, tile=32, heights=None):
        job = new_job()
        area = ground_of(job, np.zeros(SHAPE) if heights is None else heights, tile).area
        batches = np.array_split(placed(geometries), 2)
        stored = Artefact.of(job.store, "segments")
        distance.store_segments("roads", area.grid, stored, batches)
        raster = job.need(distance.to_segments(area, "roads", stored))
        return raster.read(area.grid.extent), area.grid

    return measure


def scattered(rng, count):
    """Points, lines, polygons with holes and collections, in the grid and around it."""

    def one():
        centre = rng.uniform(-60, 120, 2)
        line = shapely.linestrings(centre + rng.normal(0, 12, (3, 2)))
        point, radius = shapely.points(centre), rng.uniform(4, 30)
        ring = point.buffer(radius, 2).difference(point.buffer(radius / 2, 2))
        kinds = [
            point,
            line,
            ring,
            shapely.GeometryCollection([shapely.MultiPolygon([ring]), line]),
        ]
        return kinds[rng.integers(4)]

    return [one() for _ in range(count)]


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), count=st.integers(1, 25), tile=st.integers(20, 70))
def test_distances_equal_scipys_to_the_cells_that_gdal_burns(measure, seed, count, tile):
    geometries = scattered(np.random.default_rng(seed), count)
    ours, grid = measure(geometries, tile)
    wide = grid.extent.pad(130)
    burnt = rasterize(
        placed(geometries), wide.shape, transform=grid.transform(wide), all_touched=True
    )
    expected = ndimage.distance_transform_edt(burnt == 0, 10)[grid.extent.within(wide)]
    np.testing.assert_array_equal(ours, expected.astype("float32"))


def test_features_a_thousand_kilometres_away_count(measure):
    far = np.array([[100_000.5, 30.5], [-99_930.5, -700.5], [20.5, 3e6 + 0.5]])
    ours, _ = measure(shapely.points(far))
    rows, cols = np.indices(SHAPE) + 0.5
    expected = 10 * np.min([np.hypot(cols - x, rows - y) for x, y in far], axis=0)
    np.testing.assert_array_equal(ours, expected.astype("float32"))


def test_a_line_whose_ends_are_both_far_away_counts_where_it_passes(measure):
    ours, _ = measure([shapely.linestrings([[-1e7, -4.5], [1e7, -4.5]])])
    np.testing.assert_array_equal(ours, 10 * (np.indices(SHAPE)[0] + 5))


def test_a_polygon_that_holds_the_whole_grid_is_at_no_distance(measure):
    ours, _ = measure([shapely.box(-1e5, -1e5, 1e5, 1e5)])
    assert not ours.any()


def test_a_feature_outside_the_study_area_counts_and_is_left_blank(measure):
    heights = np.zeros(SHAPE)
    heights[Window(0, 0, 10, 10).within(Window(0, 0, *SHAPE))] = np.nan
    ours, _ = measure([None, shapely.Point(), shapely.Point(5.5, 5.5)], heights=heights)
    assert (np.isnan(ours) == np.isnan(heights)).all()
    assert ours[5, 15] == 100


@pytest.mark.parametrize(
    ("geometries", "message"),
    [
        ([None, shapely.LineString()], "holds no geometry"),
        ([shapely.Point(np.inf, 0)], "holds no geometry"),
        ([shapely.Point(1e10, 0)], "Check its `crs`"),
    ],
)
def test_a_layer_with_nothing_to_measure_to_is_refused(measure, geometries, message):
    with pytest.raises(InputError, match=message):
        measure(geometries)


def test_segments_in_several_objects_all_count(measure, monkeypatch):
    monkeypatch.setattr(distance, "MOST_IN_AN_OBJECT", 1)
    points = np.array([[1e10, 0], [3.5, 4.5], [20.5, 9.5], [50.5, 40.5]])
    ours, _ = measure(shapely.points(points))
    rows, cols = np.indices(SHAPE) + 0.5
    expected = 10 * np.min([np.hypot(cols - x, rows - y) for x, y in points], axis=0)
    np.testing.assert_array_equal(ours, expected.astype("float32"))


@pytest.mark.parametrize("share", [0.002, 0.05, 1])
def test_the_blocks_within_reach_hold_the_nearest_site_of_every_cell(share):
    rng, side = np.random.default_rng(0), 4
    corners = side * (np.argwhere(rng.random((40, 40)) <= share) - 10)
    sites = corners + rng.integers(side, size=corners.shape)
    marks = np.repeat(sites[:, None], 3, axis=1)
    for row, col in side * rng.integers(-30, 50, (50, 2)):
        cells = np.argwhere(np.ones((side, side))) + np.array([row, col])
        squares = ((cells[:, None] - sites) ** 2).sum(axis=2)
        near = within_reach(marks, Window(row, col, side, side), side)
        np.testing.assert_array_equal(squares[:, near].min(axis=1), squares.min(axis=1))
