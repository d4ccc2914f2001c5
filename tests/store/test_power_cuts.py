import os
import time
from pathlib import Path

import numpy as np
import pytest

from lsm_cloud.errors import InputError
from lsm_cloud.store import Artefact, DamageError, Raster, Store
from lsm_cloud.store.artefact import finish
from lsm_cloud.store.leases import Claims, recover_if_cut_off
from lsm_cloud.store.versions import publish
from tests.conftest import ground_of, make_rasters
from tests.store.drafts import draft, made

HEIGHTS = np.arange(32.0 * 32).reshape(32, 32)


@pytest.fixture
def flushed(monkeypatch):
    """The inode of each file and folder that is flushed, in order."""
    inodes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: inodes.append(os.fstat(descriptor).st_ino))
    return inodes


def leave_a_lease(store):
    store.write(f"leases/running/{'a' * 32}/alive", str(time.time()).encode())


def test_all_that_a_version_needs_is_on_the_disk_before_its_manifest(new_job, flushed):
    store = (job := new_job()).store
    dem = ground_of(job, HEIGHTS, 16).dem
    catalogue = made(store, "catalogue", needs=[dem.artefact.key])
    publish(store, 1, draft(catalogue.key))
    root = Path(store.url)
    folders = [root / own.folder for own in (catalogue, dem.artefact)]
    needed = [root, root / "artefacts", *folders, *(p for own in folders for p in own.rglob("*"))]
    # An inode's number may have been a private file's before.
    manifest = len(flushed) - flushed[::-1].index((root / "versions/000001.json").stat().st_ino)
    assert {path.stat().st_ino for path in needed} <= set(flushed[:manifest])
    assert (root / "versions").stat().st_ino in flushed[manifest:]


def test_a_run_that_publishes_nothing_flushes_its_work_before_it_leaves(tmp_path, flushed):
    store = Store(str(tmp_path))
    with Claims(store, ()) as claims:
        claims.claim((own := Artefact.of(store, "factor")).key)
        finish(own, {})
    assert (tmp_path / own.name("done.json")).stat().st_ino in flushed


def test_what_an_earlier_run_flushed_is_not_flushed_again(tmp_path, flushed):
    done = tmp_path / (old := made(store := Store(str(tmp_path)), "pair")).name("done.json")
    os.utime(done, (1, 1))
    with Claims(store, ()) as claims:
        claims.claim(old.key)
    assert flushed and done.stat().st_ino not in flushed


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_after_a_power_cut_only_the_tiles_that_were_lost_are_made_again(new_job, harm):
    store = (job := new_job()).store
    grid = ground_of(job, HEIGHTS, 16).grid
    raster = Raster.plan(Artefact.of(job.store, "copy"), "copy", grid, grid.tiles())

    def attempt(number, ending):
        def task(tile):
            raster.write(tile, np.full(tile.shape, number))

        make_rasters(job, [raster], task, ending)

    def cut_off(summaries):
        list(summaries)
        raise InputError("the power is cut")

    with pytest.raises(InputError):
        attempt(1, cut_off)
    leave_a_lease(store)
    harm(Path(store.path(raster.chunk_names[1])))
    next(Path(store.url).glob("progress/*/16_0.npz")).write_bytes(b"garbled")
    recover_if_cut_off(store)
    attempt(2, lambda summaries: {})
    assert raster.read(grid.extent)[::16, ::16].tolist() == [[1, 2], [2, 1]]


def test_after_a_power_cut_unsound_work_no_longer_counts_as_done(tmp_path):
    store = Store(str(tmp_path))
    sound, pair, published = (
        made(store, name, lambda own: own.write("probes", b"1234"))
        for name in ("sound", "pair", "published")
    )
    catalogue = made(store, "catalogue", needs=[pair.key])
    publish(store, 1, draft(published.key))
    leave_a_lease(store)
    for artefact in (pair, published):
        (tmp_path / artefact.name("probes")).write_bytes(bytes(8))
    recover_if_cut_off(store)
    assert [own.done for own in (sound, pair, catalogue, published)] == [1, 0, 0, 1]


def test_a_raster_that_lost_a_tile_on_the_way_is_not_finished(new_job):
    grid = ground_of(job := new_job(), HEIGHTS, 16).grid
    raster = Raster.plan(Artefact.of(job.store, "copy"), "copy", grid, grid.tiles())

    def lose_one(summaries):
        list(summaries)
        job.store.delete(raster.chunk_names[0])

    def task(tile):
        raster.write(tile, np.ones(tile.shape))

    with pytest.raises(DamageError, match="Run again"):
        make_rasters(job, [raster], task, lose_one)
    make_rasters(job, [raster], task)
    assert (raster.read(grid.extent) == 1).all()


def test_a_run_continues_after_a_power_cut_to_the_same_factors(small, run):
    slope = (before := run(small, until="factors")).rasters("factors")["slope"]
    expected = before.factors["slope"].values
    leave_a_lease(before.store)
    Path(before.store.path(slope.chunk_names[0])).write_bytes(b"")
    np.testing.assert_array_equal(run(small, until="factors").factors["slope"], expected)
