import time

import psutil
import pytest

from lsm_cloud.engine.passes import tile_pass
from lsm_cloud.engine.runner import Runner
from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Window

TILES = [Window(row, 0, 1, 1) for row in range(40)]


def test_results_come_in_order_whatever_order_they_finish_in(runner):
    def slow_first(item):
        time.sleep(0.1 if item == 0 else 0)
        return item * 2

    assert list(runner.map("double", slow_first, range(50))) == list(range(0, 100, 2))


def test_a_pass_that_failed_continues_from_its_finished_tiles(new_job):
    job = new_job()

    def failing(tile):
        if tile.row >= 30:
            raise InputError("no further")
        return {"attempt": 1}

    with pytest.raises(InputError, match="no further"):
        list(tile_pass(job.runner, "pass", job.store, "progress/pass", TILES, failing))
    again = tile_pass(
        job.runner, "pass", job.store, "progress/pass", TILES, lambda tile: {"attempt": 2}
    )
    assert [summary["attempt"] for summary in again] == [1] * 30 + [2] * 10


def test_the_local_cluster_takes_tasks_from_this_process_only():
    with Runner(workers=2) as runner:
        assert runner.client.scheduler.address.startswith("inproc://127.0.0.1/")
        assert list(runner.map("one", abs, [-1])) == [1]
        sockets = psutil.Process().net_connections("inet")
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
