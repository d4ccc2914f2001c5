"""Start or reach a dask cluster, and make sure that its workers can do our work."""

import asyncio
import hashlib
import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.comm.inproc import global_manager
from distributed.utils import LoopRunner, sync

from lsm_cloud.errors import InputError, LsmError, PassingError
from lsm_cloud.store import Store
from lsm_cloud.store.uploads import uploading

# dask reads these as a cluster starts, and has no argument for them.
_WITHOUT_CHORES = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# Two clusters that started together would each put back the other's settings.
_starting = threading.Lock()


@contextmanager
def local_cluster(workers: int | None) -> Iterator[Client]:
    """Run workers as threads of this process. No port takes tasks, so nobody else can send any."""
    # dask would look up a route to the internet, only to name this machine.
    global_manager._ip = global_manager._ip or "127.0.0.1"
    with ExitStack() as stack:
        loop = stack.enter_context(_quiet_loop())
        with _starting, dask.config.set(_WITHOUT_CHORES):
            cluster = LocalCluster(
                n_workers=workers or CPU_COUNT,
                threads_per_worker=1,
                processes=False,
                protocol="inproc://",
                scheduler_port=0,
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                # The workers share this process's memory, so each would count the others' too.
                memory_limit=0,
                silence_logs=False,
                loop=loop,
            )
        stack.enter_context(cluster)
        client = Client(cluster, set_as_default=False)
        # Not `with client`, which would make it the one that the user's own dask calls find.
        stack.callback(client.close)
        yield client


@contextmanager
def _quiet_loop() -> Iterator[Any]:
    """An event loop in its own thread, from which dask logs nothing. The user's clusters still do.

    A failed task is raised by the client. All else is routine, such as a heartbeat that meets a
    scheduler which has closed.
    """

    async def silence() -> int:
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
        return threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    runner = LoopRunner()
    runner.start()
    thread = sync(runner.loop, silence)
    with ExitStack() as stack:
        for name, logger in list(logging.root.manager.loggerDict.items()):
            if name.startswith(("distributed", "tornado")) and isinstance(logger, logging.Logger):
                logger.addFilter(from_elsewhere)
                stack.callback(logger.removeFilter, from_elsewhere)
        stack.callback(runner.stop)
        yield runner.loop


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Connect the command to a scheduler, with the certificate that dask's own config names."""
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
    with uploading():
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
