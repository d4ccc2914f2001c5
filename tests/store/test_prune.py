import errno
import threading
import time
from pathlib import Path

import pytest
import xarray as xr

import lsm_cloud
from lsm_cloud.engine.passes import tile_pass
from lsm_cloud.errors import PassingError
from lsm_cloud.geo.grid import Window
from lsm_cloud.runs import idle
from lsm_cloud.runs import update as running
from lsm_cloud.store import Artefact, Store, disk, leases
from lsm_cloud.store.artefact import finish
from lsm_cloud.store.leases import PRUNING, RUNNING, Claims, Lease, claimed
from lsm_cloud.store.prune import prune
from lsm_cloud.store.receipts import receipts_folder
from lsm_cloud.store.versions import publish, versions
from tests.store.drafts import draft, made


@pytest.fixture
def store(tmp_path):
    store = Store(str(tmp_path))
    publish(store, 1, draft())
    return store


def test_pruning_keeps_the_newest_version_whole_and_up_to_date(small, run):
    run(small, seed=1)
    expected = run(small).maps.load()
    store = Store(small["store"])
    foreign = [Path(store.path(name)) for name in ("notes.txt", "artefacts/mine.txt", "versions/x")]
    for path in foreign:
        path.write_text("mine")
    assert prune(store).artefacts == []
    planned = prune(store, keep=1, dry_run=True)
    assert versions(store) == [1, 2]
    assert prune(store, keep=1) == planned
    assert planned.versions == [1]
    assert any(key.startswith("susceptibility") for key in planned.artefacts)
    assert all(path.exists() for path in foreign)
    xr.testing.assert_identical(lsm_cloud.open(store.url).maps, expected)
    before = store.names("artefacts")
    assert run(small).version == 2
    assert store.names("artefacts") == before


def test_a_prune_just_before_a_run_publishes_takes_nothing_from_it(small, run, monkeypatch):
    run(small)

    def pruned_first(store, *arguments):
        assert prune(store, keep=1).artefacts == []
        return publish(store, *arguments)

    monkeypatch.setattr(running, "publish", pruned_first)
    assert (run(small, seed=1).maps["zone"] > 0).all()


def test_a_lease_spares_what_it_names_and_what_that_needs_until_it_expires(store, monkeypatch):
    pair, unused = made(store, "pair"), made(store, "unused")
    stack = made(store, "stack", needs=[pair.key])
    with Claims(store, ()) as claims:
        claims.claim(stack.key)
        assert prune(store).artefacts == [unused.key]
        monkeypatch.setattr(leases, "EXPIRY_SECONDS", 0)
        assert prune(store).artefacts == [pair.key, stack.key]


def test_a_lease_spares_whatever_is_newer_without_naming_it(store):
    old = made(store, "old")
    with Claims(store, ()) as claims:
        claims.claim()
        before = store.listing("leases")
        claims.claim((new := made(store, "new")).key)
        assert store.listing("leases") == before
        assert prune(store).artefacts == [old.key]
    assert prune(store).artefacts == [new.key]


def test_only_what_a_bucket_had_no_trace_of_is_surely_absent(tmp_path):
    store = Store(f"memory:/{tmp_path}")
    old, begun, new = made(store, "old"), Artefact.of(store, "begun"), Artefact.of(store, "new")
    store.write(f"{receipts_folder(begun.key)}/0_0.npz", b"")
    with Claims(store, ()) as claims:
        assert claims.claim(old.key, begun.key, new.key) == {new.key}
        assert claims.claim(new.key) == set()


def test_a_job_waits_while_a_prune_is_deleting(store):
    with Claims(store, ()) as claims:
        job = threading.Thread(target=claims.claim, args=["a"])
        with Lease(store, PRUNING) as lease:
            lease.start()
            job.start()
            time.sleep(0.2)
            assert job.is_alive()
        job.join()


def test_receipts_go_with_their_artefact_even_while_another_job_runs(store, runner):
    artefact, tiles = Artefact.of(store, "half"), [Window(0, 0, 1, 1)]
    folder = receipts_folder(artefact.key)
    list(tile_pass(runner, "a", store, folder, tiles, lambda tile: artefact.write("c", b"")))
    with Claims(store, ()) as claims:
        claims.claim("other")
        prune(store)
    assert store.names("progress") == []


@pytest.mark.parametrize("data", [b"", b"\xff\0", b"nan"])
def test_a_garbled_lease_is_a_dead_one(store, data):
    for kind in (RUNNING, PRUNING):
        store.write(f"leases/{kind}/{'a' * 32}/alive", data)
    with Claims(store, ()) as claims:
        claims.claim("a")
    prune(store)
    assert store.listing("leases") == []


def test_a_job_says_that_it_waits_and_soon_gives_up_on_a_killed_prune(store, monkeypatch, caplog):
    caplog.set_level("WARNING")
    monkeypatch.setattr(leases, "SILENCE_SECONDS", 0.1)
    store.write(f"leases/{PRUNING}/{'a' * 32}/alive", str(time.time()).encode())
    with Claims(store, ()) as claims:
        claims.claim("a")
    assert "Waiting for `lsm prune`" in caplog.text
    assert store.listing("leases") == []


def test_a_job_whose_lease_expired_and_was_pruned_stops_and_vouches_for_nothing(store, monkeypatch):
    with Claims(store, ()) as claims:
        claims.claim((half := Artefact.of(store, "half")).key)
        half.write("first", b"1")
        monkeypatch.setattr(leases, "EXPIRY_SECONDS", 0)
        claims.require_held()
        assert prune(store).artefacts == [half.key]
        finish(half, {})
        with pytest.raises(PassingError, match="has deleted its work"):
            claims.require_held()
    assert not half.done


def test_a_bucket_is_pruned_many_at_once_and_what_vouches_goes_first(tmp_path, monkeypatch):
    store = Store(f"memory:/{tmp_path}")
    publish(store, 1, draft())
    unused = [made(store, f"old{n}") for n in range(4)]
    together, delete = threading.Barrier(len(unused), timeout=30), Store.delete

    def watched(store, name):
        if name.startswith("artefacts/"):
            if not name.endswith("done.json"):
                assert not any(store.exists(own.name("done.json")) for own in unused)
            together.wait()
        delete(store, name)

    monkeypatch.setattr(Store, "delete", watched)
    assert prune(store).artefacts == [own.key for own in unused]
    assert store.names("artefacts") == []


def test_a_full_disk_is_pruned(store, monkeypatch):
    keys, write_file = sorted(made(store, f"old{n}").key for n in range(6)), disk.write_file

    def write_if_room(path, parts):
        if len(store.names("artefacts")) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_file(path, parts)

    monkeypatch.setattr(disk, "write_file", write_if_room)
    assert prune(store).artefacts == keys
    assert store.names("artefacts") == store.listing("leases") == []


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_run_that_is_overtaken_by_another_and_a_prune_starts_again(
    small, run, monkeypatch, scheme
):
    small["store"] = scheme + small["store"]
    expected, work = run(small).maps["zone"].load(), running._work
    Store(small["store"]).delete(idle.MEMO)

    def overtaken(*arguments):
        study = work(*arguments)
        monkeypatch.setattr(running, "_work", work)
        run(small, zones="quantiles")
        prune(Store(small["store"]), keep=1)
        return study

    monkeypatch.setattr(running, "_work", overtaken)
    study = run(small)
    assert study.version == 3
    xr.testing.assert_equal(study.maps["zone"], expected)


def test_a_lease_with_an_empty_list_names_no_artefact(tmp_path):
    # A bucket refuses to be asked about an artefact with no name.
    store = Store(str(tmp_path))
    store.write_all({"lease/0": b"", "lease/others": b""})
    assert claimed(store, ["lease"], ["dem"]) == {"dem"}
