import pickle
import threading

import numpy as np
import pytest

from lsm_cloud.engine.evaluation import Evaluation
from lsm_cloud.engine.step import Step
from lsm_cloud.errors import StoreError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.store import Artefact, Raster, Store
from lsm_cloud.store.objects import Objects
from tests.conftest import make_rasters

GRID = Grid("", 1.0, 0, 0, Window(0, 0, 4, 4), 4)


@pytest.fixture
def rasters(tmp_path):
    artefact = Artefact.of(Store(f"memory:/{tmp_path}"), "three")
    return [Raster.plan(artefact, name, GRID, GRID.tiles()) for name in "abc"]


def before_each_chunk(monkeypatch, step):
    write = Objects.write

    def stepped(store, name, *parts):
        if name.endswith("/c.0.0"):
            step(name)
        write(store, name, *parts)

    monkeypatch.setattr(Objects, "write", stepped)


def write_all(runner, rasters):
    def task(tile):
        values = np.empty(tile.shape, "float32")
        for seed, raster in enumerate(rasters):
            values[:] = np.random.default_rng(seed).random(tile.shape)
            raster.write(tile, values)

    make_rasters(Evaluation(rasters[0].artefact.store, runner).job(), rasters, task)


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


class Three(Step[Artefact]):
    def make(self, job, artefact):
        for name in "abc":
            artefact.write(f"{name}/c.0.0", name.encode())
        raw = Objects(job.store.url)
        return {"seen": list(job.map("look", raw.exists, [artefact.name("c/c.0.0")]))}


def test_a_steps_writes_travel_together_and_arrive_before_its_tasks(runner, tmp_path, monkeypatch):
    together = threading.Barrier(3, timeout=20)
    before_each_chunk(monkeypatch, lambda _: together.wait())
    made = Evaluation(Store(f"memory:/{tmp_path}"), runner).need(Three().result)
    assert (made.facts, len(made.parts)) == ({"seen": [True]}, 3)


def test_a_step_whose_write_does_not_arrive_is_not_finished(runner, tmp_path, monkeypatch):
    class Unseen(Step[Artefact]):
        def make(self, job, artefact):
            artefact.write("a/c.0.0", b"")

    def refuse(name):
        raise StoreError("refused")

    before_each_chunk(monkeypatch, refuse)
    with pytest.raises(StoreError, match="refused"):
        Evaluation(store := Store(f"memory:/{tmp_path}"), runner).need(Unseen().result)
    assert store.listing("artefacts") == []


def test_what_was_just_written_is_not_asked_for_but_a_check_asks(tmp_path):
    artefact = Artefact.of(Store(f"memory:/{tmp_path}"), "table")
    artefact.write("t.parquet", b"1")
    Objects(artefact.store.url).write(artefact.name("t.parquet"), b"2")
    assert pickle.loads(pickle.dumps(artefact)).read("t.parquet") == b"1"
    assert not artefact.holds("t.parquet")
    with pytest.raises(StoreError, match="damaged"):
        Store(artefact.store.url).read(artefact.name("t.parquet"))
