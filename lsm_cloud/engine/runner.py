"""Run one function over many items on a dask cluster, and hand back the results in order."""

import asyncio
import math
import operator
import os
import pickle
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from typing import Any, Self, TypeVar
from weakref import WeakSet

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from lsm_cloud.engine.batches import SHORTEST_SECONDS, Batches
from lsm_cloud.engine.cluster import build, check_workers, local_cluster
from lsm_cloud.engine.payload import Refusal, Work, joined, locations, wrap
from lsm_cloud.engine.warning_filters import filters_restored
from lsm_cloud.errors import InputError, PassingError
from lsm_cloud.geo.grid import Window
from lsm_cloud.mapper import Progress
from lsm_cloud.store import Store
from lsm_cloud.store.uploads import await_uploads, uploading

T = TypeVar("T")
R = TypeVar("R")

# Given the locations that tasks will open, names a copy of each that the workers cannot.
Uploader = Callable[[set[str]], Mapping[str, str]]

# Results wait their turn on the workers, so the tasks under way bound the memory they hold.
TASKS_PER_THREAD = 8
ITEMS_AT_ONCE = 128
# With the store in a bucket, a task works on several tiles, since each spends long in waiting.
TILES_TOGETHER, CELLS_TOGETHER = 4, 1 << 22
# dask warns of a task that is larger than 10 MB.
PART_BYTES = 8_000_000
SECONDS_BETWEEN_COUNTS = 2.0
# A scheduler that does not answer for so long counts as lost.
SILENCE_SECONDS = 300
# Long enough for an idle cluster to get a machine and pull an image.
WORKER_WAIT_SECONDS = 900

_priority = ContextVar("priority", default=0)


class Runner:
    """Runs tasks on `client`, or on a local cluster that starts when the first task needs it.

    Several threads may use one at once.
    """

    def __init__(
        self,
        client: Client | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        if client is not None and client.asynchronous:
            raise InputError("The dask client is asynchronous. Make it with `asynchronous=False`.")
        self._client = client
        self._foreign = client is not None
        self._workers = workers
        self.progress = progress or (lambda label, done, total: None)
        self._owned = ExitStack()
        self.tasks_run: Counter[str] = Counter()
        self._starting, self._uploading = threading.Lock(), threading.Lock()
        self._threads: WeakSet[threading.Thread] = WeakSet()
        self._abandoned = self._far = False
        self._unchecked: Store | None = None
        self._uploader: Uploader | None = None
        self._slots: list[str] = []
        self._counted = -math.inf

    def __enter__(self) -> Self:
        self._owned.enter_context(filters_restored())
        return self

    def __exit__(self, *_: object) -> None:
        with self._owned:
            self._end_threads()

    @property
    def client(self) -> Client:
        with self._starting:
            if self._client is None:
                # Its workers must not inherit the uploads and the watch of whichever step is first.
                self._client = Context().run(
                    self._owned.enter_context, local_cluster(self._workers)
                )
            return self._client

    @contextmanager
    def serving(self, store: Store, uploader: Uploader) -> Iterator[None]:
        """Run tasks for one store, and at the end stop whatever still runs meanwhile.

        On a cluster that is not our own, workers are checked before their first task, and files are
        uploaded as tasks name them.
        """
        if self._foreign:
            self._unchecked, self._uploader = store, uploader
        self._far = not store.local
        try:
            yield
        finally:
            self._end_threads()
            self._unchecked = self._uploader = None

    def meanwhile(self, function: Callable[[], R], background: bool = False) -> futures.Future[R]:
        """Call a function in another thread of the client, so that no worker waits for it.

        In the `background`, its tasks run only where no others wait. If the run ends before it
        does, it is stopped at its next task.
        """
        outcome: futures.Future[R] = futures.Future()

        def call() -> None:
            _priority.set(-background)
            try:
                with uploading():
                    result = function()
                outcome.set_result(result)
            except BaseException as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=copy_context().run, args=[call])
        thread.start()
        self._threads.add(thread)
        return outcome

    def _end_threads(self) -> None:
        """Stop what runs meanwhile, and wait for it. An interrupted wait leaves it stopping."""
        self._abandoned = True
        with suppress(KeyError):
            while True:
                self._threads.pop().join()
        self._abandoned = False

    def go_on(self) -> None:
        """Raise if the run has ended. Long work calls this between its parts."""
        if self._abandoned:
            raise PassingError("The run was stopped.")

    def map(self, label: str, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """Yield `function(item)` for each item, in the order of the items.

        The function, with all that it holds, is sent once; an item should be small. Items
        that prove quick are sent several to a task.
        """
        if not items:
            return
        await_uploads()
        with cluster_failures(label), self._uploading:
            if self._unchecked:
                self._check(self._unchecked)
            copies = self._uploader(locations([function, *items])) if self._uploader else {}
        self.progress(label, 0, len(items))
        results = self._run(label, function, items, copies)
        for done, result in enumerate(results, 1):
            if isinstance(result, Refusal):
                results.close()
                raise result.error
            self.tasks_run[label] += 1
            self.progress(label, done, len(items))
            yield result

    def _check(self, store: Store) -> None:
        self._counted = -math.inf
        if not self._count_slots():
            # An autoscaler starts no worker until it sees a task.
            self.gather([self.client.submit(int, key=f"wake-{uuid.uuid4().hex}")])
        check_workers(self.client, store)
        self._unchecked = None

    def _run(
        self, label: str, function: Callable[[T], R], items: Sequence[T], copies: Mapping[str, str]
    ) -> Generator[Any]:
        client, name = self.client, f"{label}-{uuid.uuid4().hex}"
        together = _tiles_together(items) if self._far else 1
        work = pickle.dumps(Work(wrap(function, copies), build(), together))
        batches, rank = Batches(items, together), _priority.get()
        running: deque[tuple[Future, int]] = deque()

        def submit(**place: Any) -> None:
            key, batch = (name, batches.taken), batches.take(len(self._slots))
            payload = wrap(batch, copies)
            task = client.submit(operator.call, shared, payload, key=key, priority=rank, **place)
            running.append((task, len(batch)))

        def collect(ready: list[tuple[Future, int]]) -> Iterator[Any]:
            for results, seconds in self.gather([task for task, _ in ready]):
                batches.learn(seconds, len(results))
                yield from results

        with cluster_failures(label):
            # A task rather than scattered data, so that it outlives the worker that holds it.
            rest = [
                client.submit(bytes, work[at : at + PART_BYTES], key=(f"part-{name}", at))
                for at in range(PART_BYTES, len(work), PART_BYTES)
            ]
            shared = client.submit(
                joined, work[:PART_BYTES], *rest, key=f"load-{name}", priority=rank
            )
            # Until there are more than two tasks a thread, dask sends all to that one worker.
            for worker in 2 * self._count_slots():
                if batches.left:
                    submit(workers=[worker], allow_other_workers=True)
            # If these prove quick, their times decide how many items the next tasks take.
            patience = time.monotonic() + SHORTEST_SECONDS
            while batches.left and running and time.monotonic() < patience:
                if all(task.done() for task, _ in running):
                    yield from collect([running.popleft() for _ in range(len(running))])
                time.sleep(0.002)
            while running or batches.left:
                depth = TASKS_PER_THREAD * max(len(self._count_slots()), 1)
                while batches.left and len(running) < depth:
                    submit()
                # All that are ready come back together, as the scheduler may be far away.
                ready = [running.popleft()]
                while running and running[0][0].done() and sum(n for _, n in ready) < ITEMS_AT_ONCE:
                    ready.append(running.popleft())
                yield from collect(ready)

    def _count_slots(self) -> list[str]:
        """The address of the worker of each thread that takes tasks, the workers taking turns."""
        client = self.client
        self.go_on()
        if client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._counted > SECONDS_BETWEEN_COUNTS:
            threads = client.sync(client.scheduler.ncores_running, callback_timeout=SILENCE_SECONDS)
            turns = range(max(threads.values(), default=0))
            self._slots = [worker for turn in turns for worker in threads if turn < threads[worker]]
            self._counted = time.monotonic()
        return self._slots

    def gather(self, tasks: list[Future]) -> list[Any]:
        """Wait for tasks and release them. Unlike dask, give up if no worker is left."""
        client = self.client

        async def gather() -> list[Any]:
            return await client.gather(tasks, asynchronous=True)

        self._count_slots()
        loop: Any = client.loop
        results = asyncio.run_coroutine_threadsafe(gather(), loop.asyncio_loop)
        patience = float(os.environ.get("LSM_WORKER_WAIT", WORKER_WAIT_SECONDS))
        staffed = time.monotonic()
        try:
            while not futures.wait([results], timeout=1).done:
                if self._count_slots():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > patience:
                    raise PassingError(
                        f"The cluster has had no running worker for {patience:g} s. Start some, or "
                        "see in their logs why they stopped. The next run goes on from here."
                    )
            return results.result()
        except ImportError as error:
            raise PassingError(
                f"A worker cannot load {error.name or 'a library'}: {error}. Install lsm_cloud "
                "there with all of its dependencies, and restart the workers."
            ) from None
        finally:
            # This also ends a gathering that was interrupted.
            for task in tasks:
                task.release()


def _tiles_together(items: Sequence[Any]) -> int:
    cells = max(item.cells if isinstance(item, Window) else CELLS_TOGETHER for item in items)
    return min(max(CELLS_TOGETHER // max(cells, 1), 1), TILES_TOGETHER)


@contextmanager
def cluster_failures(label: str) -> Iterator[None]:
    """Put in our words what dask raises when workers die or the scheduler is lost."""
    try:
        yield
    except KilledWorker as error:
        raise PassingError(
            f"{error.allowed_failures + 1} workers died during one task of '{label}', most likely "
            "for want of memory. Give each thread more, or lower `grid.tile`, and run again."
        ) from None
    except (OSError, futures.CancelledError, asyncio.CancelledError, ClosedClientError) as error:
        if isinstance(error, OSError) and not _of_the_network(error):
            raise
        raise PassingError(
            f"The scheduler was lost during '{label}'. Run again once it is back: "
            "the next run goes on from here."
        ) from None


def _of_the_network(error: OSError) -> bool:
    """Whether a connection failed, rather than a file. dask gives a timeout as a bare OSError."""
    lost = isinstance(error, CommClosedError | ConnectionError | TimeoutError)
    return lost or (type(error) is OSError and error.errno is None)
