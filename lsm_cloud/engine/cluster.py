"""Start or reach a dask cluster, and make sure that its workers can do our work."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsm_cloud.errors import InputError, LsmError, PassingError
from lsm_cloud.store import Store

if TYPE_CHECKING:
    from distributed import Client


def start_local_cluster(owned: ExitStack, workers: int | None) -> Client:
    """Workers as threads of this process. No port takes tasks, so no other user can send any."""
    import dask
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster
    from distributed.comm.inproc import global_manager
    from threadpoolctl import threadpool_limits

    owned.enter_context(
        dask.config.set(
            {
                "distributed.worker.profile.enabled": False,
                "distributed.admin.tick.limit": "1h",
                "distributed.admin.tick.interval": "1s",
                "distributed.admin.system-monitor.interval": "1h",
                "distributed.scheduler.active-memory-manager.start": False,
                "distributed.admin.large-graph-warning-threshold": "1GB",
                "distributed.scheduler.worker-ttl": None,
                "distributed.scheduler.http.routes": [],
                "distributed.worker.http.routes": [],
            }
        )
    )
    owned.enter_context(threadpool_limits(1))
    # dask would look up a route to the internet, only to name this machine.
    global_manager._ip = global_manager._ip or "127.0.0.1"
    cluster = LocalCluster(
        n_workers=workers or CPU_COUNT,
        threads_per_worker=1,
        processes=False,
        protocol="inproc://",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        # The workers share this process's memory, so each would count the others' as its own.
        memory_limit=0,
        silence_logs=logging.ERROR,
    )
    owned.enter_context(cluster)
    client = Client(cluster, set_as_default=False)
    owned.callback(client.close)
    return client


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A client that talks to the scheduler only. Its certificate comes from dask's own config."""
    from distributed import Client

    # dask would log a traceback for each failure that we report in a sentence.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, set_as_default=False, direct_to_workers=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = error.__cause__ or error
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
            raise PassingError(
                f"Cannot reach the scheduler at {address}: {cause}. Check that it runs, that the "
                "address starts with tls:// if it uses TLS, and that our certificate is its own."
            ) from None
        raise InputError(
            f"Cannot use the scheduler at {address}: {cause}. Give tcp://HOST:PORT, or "
            "tls://HOST:PORT with its certificate in dask's `distributed.comm.tls` settings."
        ) from None
    with client:
        yield client


@cache
def build() -> str:
    """This package's version and a digest of its source, since equal versions can differ."""
    digest = hashlib.sha256()
    for text in sorted(path.read_text("utf-8") for path in Path(__file__).parents[1].rglob("*.py")):
        digest.update(text.encode())
    return f"{version('lsm_cloud')} (source {digest.hexdigest()[:8]})"


def require_build(wanted: str) -> None:
    if build() != wanted:
        raise PassingError(
            f"A worker has lsm_cloud version {build()}, and the client has {wanted}. "
            "Install the same on both, and restart the workers."
        )


def ask_workers(client: Client, question: Callable[[], Any]) -> dict[str, Any]:
    """Each worker's answer or exception, however busy it is. One that has just left is left out."""
    answers = client.run(_in_a_thread, question, on_error="return")
    return {worker: said for worker, said in answers.items() if not isinstance(said, OSError)}


async def _in_a_thread(question: Callable[[], Any]) -> Any:
    return await asyncio.to_thread(question)


def check_workers(client: Client, store: Store) -> None:
    """Refuse workers that run other code than ours, or that do not share our store."""
    # Reading what we have just written shows that they see this store, and not one of its name.
    token = f"progress/{uuid.uuid4().hex[:20]}"
    store.write(f"{token}/key", b"")
    answers = ask_workers(client, partial(_examine, build(), store, f"{token}/key"))
    store.delete(token)
    failed = {worker: error for worker, error in answers.items() if error}
    if failed:
        worker, error = min(failed.items())
        if not isinstance(error, LsmError):
            error = f"It cannot load lsm_cloud version {build()}: {error!r}. Install that there."
        raise PassingError(
            f"{len(failed)} of {len(answers)} workers cannot do this run, such as {worker}. {error}"
        )


def _examine(wanted: str, store: Store, token: str) -> None:
    require_build(wanted)
    if not store.exists(token):
        raise PassingError(
            f"It does not see the store {store.url}. Choose a bucket or a folder that the client "
            "and all workers share, and give the workers the same AWS_ENDPOINT_URL."
        )
    store.write(token, b"")
