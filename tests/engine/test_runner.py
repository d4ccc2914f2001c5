import threading
import time
from dataclasses import dataclass

import pytest
from distributed import get_worker

from lsm_cloud.engine import runner as running
from lsm_cloud.engine.runner import Runner
from lsm_cloud.errors import InputError, PassingError
from lsm_cloud.geo.grid import Window
from lsm_cloud.io.files import Located
from lsm_cloud.store import Store


@dataclass(frozen=True)
class Band(Located):
    number: int


def test_even_two_tasks_go_to_two_workers(runner):
    assert len(set(runner.map("where", lambda _: get_worker().address, range(2)))) == 2


def test_a_function_may_keep_what_cannot_be_pickled(runner):
    kept = {}

    def task(item):
        with kept.setdefault("lock", threading.Lock()):
            return item

    assert list(runner.map("keep", task, range(40))) == list(range(40))


def test_a_worker_finds_the_copy_of_each_file_that_was_sent(runner, new_job):
    inside, remote = {"deep": [Band("/a.tif", 1)]}, Runner(runner.client)
    items = [Band("/b.tif", 2), Band("/shared.tif", 3)]
    with remote.serving(
        new_job().store, lambda own: {x: f"s3:/{x}" for x in own - {"/shared.tif"}}
    ):
        found = list(remote.map("open", lambda band: (inside["deep"][0], band), items))
    first = Band("s3://a.tif", 1)
    assert found == [(first, Band("s3://b.tif", 2)), (first, items[1])]


def test_a_worker_that_was_never_checked_still_refuses_another_version(runner, monkeypatch):
    monkeypatch.setattr(running, "build", lambda: "0.0.1")
    with pytest.raises(PassingError, match=r"the client has 0\.0\.1"):
        list(runner.map("late", abs, [1]))


def test_quick_items_share_tasks_and_an_error_comes_after_the_results_before_it(runner):
    def task(item):
        if item == 900:
            raise InputError("bad")
        return item, get_worker().get_current_task()

    found = []
    with pytest.raises(InputError, match="bad"):
        for result in runner.map("quick", task, range(1000)):
            found.append(result)
    items, tasks = zip(*found, strict=True)
    assert items == tuple(range(900))
    assert len(set(tasks)) < 450


@pytest.mark.parametrize("count", [2, 3, 4, 5, 9, 30])
def test_with_a_bucket_a_task_has_several_tiles_under_way(runner, count):
    own, tiles = Runner(runner.client), [Window(row, 0, 1, 1) for row in range(count)]

    def task(tile):
        time.sleep(0.01)
        return tile, threading.current_thread().name

    with own.serving(Store("memory://far"), lambda locations: {}):
        done, threads = zip(*own.map("tiles", task, tiles), strict=True)
    assert list(done) == tiles
    assert len(set(threads)) > 2 or count == 2


def test_two_threads_may_map_at_once(runner):
    other = runner.meanwhile(lambda: list(runner.map("one", abs, range(-300, 0))))
    assert list(runner.map("two", str, range(300))) == list(map(str, range(300)))
    assert other.result() == list(range(300, 0, -1))


def test_what_runs_meanwhile_stops_with_the_run(runner):
    def forever():
        while True:
            list(own.map("again", abs, [1]))

    with Runner(runner.client) as own:
        sideline = own.meanwhile(forever)
    assert isinstance(sideline.exception(timeout=0), PassingError)


def test_one_thread_gathers_while_another_sends_its_files(runner, new_job):
    gathered, remote = threading.Event(), Runner(runner.client)
    results = remote.map("long", time.sleep, [0.01] * 200)
    next(results)

    def send(_):
        assert gathered.wait(20)
        return {}

    with remote.serving(new_job().store, send):
        other = remote.meanwhile(lambda: list(remote.map("other", abs, [-1])))
        assert len(list(results)) == 199
        gathered.set()
        assert other.result() == [1]


def test_an_interrupted_wait_does_not_revive_what_ran_meanwhile(runner, monkeypatch):
    released = threading.Event()

    def interrupt(_):
        raise KeyboardInterrupt

    own = Runner(runner.client)
    sideline = own.meanwhile(lambda: released.wait(20) and list(own.map("late", abs, [1])))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), own:
        patch.setattr(threading.Thread, "join", interrupt)
    released.set()
    assert isinstance(sideline.exception(), PassingError)
    assert not own.tasks_run


def test_a_worker_that_lacks_a_library_is_named_as_the_cause(runner):
    with pytest.raises(PassingError, match="A worker cannot load rasterio_of_another_name"):
        list(runner.map("import", __import__, ["rasterio_of_another_name"]))


def test_a_failure_of_a_local_file_is_not_taken_for_a_lost_scheduler(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.tif"), running.cluster_failures("dem"):
        (tmp_path / "gone.tif").read_bytes()
    with pytest.raises(PassingError, match="scheduler was lost"), running.cluster_failures("dem"):
        raise OSError("Timed out trying to connect")


def test_local_workers_inherit_nothing_from_the_work_that_starts_them():
    with Runner(workers=1) as own:
        own.meanwhile(lambda: own.client, background=True).result()
        assert list(own.map("context", _priority_here, [0])) == [0]


def _priority_here(_):
    return running._priority.get()
