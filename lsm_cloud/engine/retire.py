"""`python -m lsm_cloud.engine.retire SCHEDULER NAME` lets a worker go with no work lost.

On SIGTERM a dask worker drops its results and its running tasks, and dask's own retirement still
drops the running tasks.
"""

import sys
import time

from distributed import Client, Worker


def retire(client: Client, name: str) -> None:
    """Give the worker no more tasks, wait for those it runs, and move its results to the others."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    leaving = [address for address, about in workers.items() if str(about["name"]) == name]
    if not leaving:
        return
    client.retire_workers(leaving, close_workers=False, remove=False)
    while any(client.run(_running, workers=leaving, on_error="ignore").values()):
        time.sleep(0.2)
    client.retire_workers(leaving)


def _running(dask_worker: Worker) -> int:
    return len(dask_worker.active_keys)


if __name__ == "__main__":
    with Client(sys.argv[1]) as connected:
        retire(connected, sys.argv[2])
