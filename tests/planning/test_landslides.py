import pytest

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.inputs.settings import InventoryFile
from lsm_cloud.io.vectors import features
from lsm_cloud.planning.landslides import OVERRIDDEN, STANDING, mapped_runs
from tests.inputs.files import NORTH, UTM, WEST, cells, write_shapes


@pytest.mark.parametrize("at_once", [1, 10, 100])
def test_only_landslides_are_painted_whatever_the_batches(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(features, "VERTICES_AT_ONCE", at_once)
    grid = Grid(UTM, 10.0, WEST, NORTH, Window(0, 0, 100, 100), 64)
    shapes = [None, cells(500, 0, 1, 1), *(cells(row, 10, 1, 4) for row in (10, 20, 30, 40))]
    path = write_shapes(tmp_path / "a.gpkg", shapes, slid=[1, 1, 1, 0, 0, 1])
    lowering = [cells(25, 0, 20, 12)]
    runs = mapped_runs([InventoryFile(path=path, label="slid")], lowering, grid, map)
    painted = {(own, row, col) for own, row, *span in runs.tolist() for col in range(*span)}
    assert painted == {
        *((OVERRIDDEN, 40, col) for col in range(10, 14)),
        *((STANDING, 40, col) for col in range(12, 14)),
        *((STANDING, 10, col) for col in range(10, 14)),
    }
