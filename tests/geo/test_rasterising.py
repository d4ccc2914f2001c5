import numpy as np
import rasterio.features
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.painting import paint
from lsm_cloud.geo.rasterising import polygon_runs
from lsm_cloud.geo.runs import by_tile, cells_of

EXTENT = Window(0, 0, 40, 50)


def painted(shapes, tile):
    grid, owners = Grid("", 1.0, 0.0, 40.0, EXTENT, tile), np.full(EXTENT.shape, -1)
    for band in polygon_runs(shapes, grid):
        for window, runs in by_tile(band, grid):
            owners[window.within(EXTENT)] = paint(runs, window)
    return owners


@given(st.integers(0, 10**6), st.integers(3, 60))
def test_polygons_hold_the_cells_that_gdal_gives_them(seed, tile):
    rings = np.random.default_rng(seed).uniform(-15, 65, (4, 7, 2))
    shapes = shapely.make_valid(shapely.polygons(rings), method="structure")
    shapes[0] = shapes[0].difference(shapes[1].centroid.buffer(4))
    transform = Grid("", 1.0, 0.0, 40.0, EXTENT, tile).transform(EXTENT)
    numbered = [(shape, index) for index, shape in enumerate(shapes) if not shape.is_empty]
    expected = rasterio.features.rasterize(
        numbered, EXTENT.shape, -1, transform=transform, dtype="int32"
    )
    np.testing.assert_array_equal(painted(shapes, tile), expected)


def test_neighbours_share_no_cell_and_leave_none_even_on_their_border():
    corners = [(0, 0), (40, 0), (40, 40), (0, 40)]
    shapes = np.array([shapely.Polygon([corners[i - 1], corners[i], (20, 20)]) for i in range(4)])
    runs = np.concatenate(list(polygon_runs(shapes, Grid("", 1.0, 0.0, 40.0, EXTENT, 7))))
    _, rows, cols = cells_of(runs)
    assert sorted(rows * 40 + cols) == list(range(1600))
