"""Whatever strikes a run, and whenever, the result is that of an undisturbed one."""

import os
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import lsm_cloud
from lsm_cloud.cli import PASSING_FAILURE
from lsm_cloud.engine.runner import TILES_TOGETHER, Runner
from lsm_cloud.errors import PassingError
from lsm_cloud.runs import update as publishing
from lsm_cloud.runs.run import run_on
from lsm_cloud.store import Store
from tests.service.programs import Process, wait_for, with_empty_disk
from tests.service.studies import assert_same, upload

pytestmark = pytest.mark.slow

TILES = 25
SLOPE_TILE = r"PUT .*/slope/c\.\d+\.\d+$"
# The request at which a fault strikes, and how many such it takes.
MOMENTS = {
    "inputs": (r"GET .*/inputs/dem\.tif", 12),
    "tiles": (SLOPE_TILE, int(0.8 * TILES)),
    "report": (r"PUT .*/artefacts/report-\w+/report\.html", 1),
    "manifest": (r"PUT .*/versions/000002\.json", 1),
    "copies": (r"PUT /lsm/\w+/zones\.tif", 1),
}


def settings(inputs, store, version):
    """Version 2 has other tiles and samples than version 1, so all its work is new."""
    return {
        "name": "faults",
        "store": str(store),
        "dem": f"{inputs}/dem.tif",
        "inventory": f"{inputs}/landslides.gpkg",
        "factors": ["slope", "plan_curvature"],
        "models": ["logistic"],
        "grid": {"tile": {1: 160, 2: 32}[version]},
        "seed": version,
    }


@pytest.fixture(scope="module")
def undisturbed(generated, runner, tmp_path_factory):
    """Each version, made on a local cluster. The second's report tells what changed."""
    folder = tmp_path_factory.mktemp("calm")
    first = lsm_cloud.run(settings(generated, folder / "1", 1), runner.client)
    shutil.copytree(folder / "1", folder / "2")
    return {1: first, 2: lsm_cloud.run(settings(generated, folder / "2", 2), runner.client)}


@pytest.fixture(scope="module")
def inputs(generated, gateway):
    for name in ("dem.tif", "landslides.gpkg"):
        Store("s3://lsm/inputs").upload(generated / name, name)
    return "s3://lsm/inputs"


def read_whole(url, undisturbed):
    study = lsm_cloud.open(url)
    expected = undisturbed[study.version]
    for name in ("susceptibility", "zone"):
        found, wanted = (each.rasters("maps")[name] for each in (study, expected))
        np.testing.assert_array_equal(found.read(found.grid.extent), wanted.read(found.grid.extent))
    assert study.tables["scores"].equals(expected.tables["scores"])
    assert study.store.read("report.html").rstrip().endswith(b"</html>")
    return study.version


@contextmanager
def a_reader(url, undisturbed):
    """Someone who opens the study again and again, and must always find a whole version."""
    stop = threading.Event()

    def read():
        while read_whole(url, undisturbed) and not stop.wait(0.3):
            pass

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            yield
        finally:
            stop.set()
        reading.result()


def assert_published(url, undisturbed):
    study = lsm_cloud.open(url)
    assert study.version == 2
    assert_same(study, undisturbed[2])
    for name, own in study.contents["report"]["files"].items():
        assert study.store.read(name) == study.store.read(own)


@pytest.mark.parametrize(
    ("fault", "moment", "code"),
    [
        ("worker killed", "tiles", 0),
        ("worker killed", "report", 0),
        ("worker killed", "manifest", 0),
        ("worker stopped", "tiles", 0),
        ("worker stopped", "report", 0),
        ("worker stopped", "manifest", 0),
        ("scheduler killed", "tiles", PASSING_FAILURE),
        ("scheduler killed", "report", PASSING_FAILURE),
        ("scheduler killed", "manifest", 0),
        ("client killed", "tiles", -signal.SIGKILL),
        ("client killed", "manifest", -signal.SIGKILL),
        ("client killed", "copies", -signal.SIGKILL),
        ("client stopped", "tiles", PASSING_FAILURE),
        ("store away", "inputs", 0),
        ("store away", "tiles", 0),
        ("store away", "manifest", 0),
        ("store full", "tiles", PASSING_FAILURE),
        ("store full", "manifest", PASSING_FAILURE),
        ("store full", "copies", PASSING_FAILURE),
    ],
)
def test_a_fault_changes_no_result(
    fault, moment, code, cluster, bucket, gateway, minio, inputs, undisturbed, lsm_run
):
    upload(Path(undisturbed[1].store.url), bucket)
    gateway.reset()
    struck = threading.Event()

    def strike():
        worker = cluster.busy_worker()
        match fault:
            case "worker killed":
                worker.kill()
            case "worker stopped":
                worker.child.terminate()
                time.sleep(1)
                stopped.append(worker)
            case "scheduler killed":
                cluster.scheduler.kill()
                time.sleep(1)
            case "client killed":
                job.kill()
            case "client stopped":
                job.child.terminate()
            case "store away":
                minio.kill()
                threading.Timer(3 if moment == "inputs" else 20, minio.start).start()
            case "store full":
                gateway.full = True
        struck.set()

    stopped = []
    gateway.on(*MOMENTS[moment], strike)
    study = settings(inputs, bucket, 2)
    with a_reader(bucket, undisturbed):
        job = lsm_run(study)
        assert job.wait() == code, job.log
        assert struck.wait(5)
        assert "Traceback" not in job.log, job.log
        if code == PASSING_FAILURE and fault != "client stopped":
            assert job.log.count("Error") == 1, job.log
        if code:
            gateway.full = False
            with cluster.scale(2).client() as client:
                lsm_cloud.run(study, client)
    for worker in stopped:
        worker.wait()

    assert_published(bucket, undisturbed)
    writes = Counter(gateway.seen(SLOPE_TILE))
    assert len(writes) == TILES
    if fault.startswith("worker"):
        # It takes with it all that the client has not fetched, which may be most of so few tiles.
        assert max(writes.values()) <= 2
    elif not fault.startswith("store"):
        assert writes.total() - TILES <= 2 * TILES_TOGETHER


@pytest.mark.parametrize("moment", ["tiles", "manifest", "copies"])
def test_a_full_disk_changes_no_result(
    moment, generated, undisturbed, runner, tmp_path, monkeypatch
):
    (tmp_path / "disk").mkdir()
    command = with_empty_disk(
        tmp_path / "disk", ["sh", "-c", "touch disk/ready; exec sleep 600"], "32m"
    )
    with Process(command, tmp_path) as holder:
        disk = Path(f"/proc/{holder.child.pid}/root{tmp_path}/disk")
        wait_for((disk / "ready").exists)
        shutil.copytree(undisturbed[1].store.url, disk / "store")
        url = f"file://{disk}/store"

        def fill():
            with pytest.raises(OSError, match="No space"):
                (disk / "ballast").write_bytes(bytes(32 << 20))

        def progress(label, done, total):
            if (moment, label, done) == ("tiles", "terrain", 5):
                fill()

        study = lsm_cloud.StudyConfig(**settings(generated, url, 2))
        with a_reader(url, undisturbed):
            with monkeypatch.context() as patch, pytest.raises(PassingError, match="No space"):
                if moment != "tiles":
                    name = {"manifest": "publish", "copies": "show_newest"}[moment]
                    step = getattr(publishing, name)
                    patch.setattr(publishing, name, lambda *given: fill() or step(*given))
                run_on(Runner(runner.client, progress=progress), study)
            (disk / "ballast").unlink()
            lsm_cloud.run(study, runner.client)
        assert_published(url, undisturbed)


def test_a_task_that_kills_every_worker_ends_in_one_message(cluster, monkeypatch):
    monkeypatch.setenv("LSM_WORKER_WAIT", "2")
    with cluster.client() as client, pytest.raises(PassingError, match="no running worker for 2 s"):
        list(Runner(client).map("deadly", os._exit, [1]))


def test_a_task_that_keeps_killing_new_workers_ends_in_one_message(cluster):
    with cluster.scale(4).client() as client, pytest.raises(PassingError, match="4 workers died"):
        list(Runner(client).map("deadly", os._exit, [1]))


def test_a_run_on_an_idle_cluster_shows_in_the_metric_and_waits_for_a_worker(
    release, bucket, inputs
):
    release.scale(0)
    wait_for(lambda: release.backlog() == 0)
    with release.client() as client, ThreadPoolExecutor() as pool:
        study = pool.submit(lsm_cloud.run, settings(inputs, bucket, 2), client, "factors")
        wait_for(release.backlog)
        release.scale(1)
        assert "slope" in study.result().contents["factors"]
