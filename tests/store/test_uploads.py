import threading

import numpy as np
import pytest

from lsm_cloud.engine.passes import write_rasters
from lsm_cloud.errors import StoreError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store import Artefact, Raster, Store

GRID = Grid("", 1.0, 0, 0, Window(0, 0, 4, 4), 4)


@pytest.fixture
def rasters(tmp_path):
    artefact = Artefact.of(Store(f"memory:/{tmp_path}"), "three")
    return [Raster.plan(artefact, name, GRID, GRID.tiles()) for name in "abc"]


def before_each_chunk(monkeypatch, step):
    write = Store.write

    def stepped(store, name, *parts):
        if name.endswith("/c.0.0"):
            step(name)
        write(store, name, *parts)

    monkeypatch.setattr(Store, "write", stepped)


def write_all(runner, rasters):
    def task(tile):
        values = np.empty(tile.shape, "float32")
        for seed, raster in enumerate(rasters):
            values[:] = np.random.default_rng(seed).random(tile.shape)
            raster.write(tile, values)

    write_rasters(runner, "three", rasters, task)


def test_a_tasks_chunks_travel_together_and_keep_their_own_values(runner, rasters, monkeypatch):
    together = threading.Barrier(3, timeout=20)
    before_each_chunk(monkeypatch, lambda _: together.wait())
    write_all(runner, rasters)
    for seed, raster in enumerate(rasters):
        expected = np.random.default_rng(seed).random((4, 4)).astype("float32")
        np.testing.assert_array_equal(raster.read(GRID.extent), expected)


def test_a_chunk_that_does_not_arrive_leaves_its_tile_unfinished(runner, rasters, monkeypatch):
    def refuse(name):
        if "/b/" in name:
            raise StoreError("refused")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="refused"):
        before_each_chunk(patch, refuse)
        write_all(runner, rasters)
    assert not rasters[0].artefact.done
    write_all(runner, rasters)
    assert np.isfinite(rasters[1].read(GRID.extent)).all()
