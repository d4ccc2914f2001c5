"""Lets a fit that is itself a task spread its work over the cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any

from distributed import Client, get_worker, rejoin, secede

from lsm_cloud.models.search import mapper
from lsm_cloud.tiles import Runner


@contextmanager
def own_client() -> Iterator[Client]:
    """Within a task, a client of its cluster."""
    # Not dask's `worker_client`, which would become the default of the user's process.
    worker = get_worker()
    client = Client(worker.scheduler.address, set_as_default=False, security=worker.security)
    with closing(client):
        yield client


@contextmanager
def waiting() -> Iterator[None]:
    """A task gives up its thread while it waits for others, or a lone worker would wait forever."""
    secede()
    try:
        yield
    finally:
        rejoin()


@contextmanager
def candidates_on_cluster() -> Iterator[None]:
    """Within a task, send each grid or generation of a search to the workers."""
    with ExitStack() as stack:
        runner = cache(lambda: Runner(stack.enter_context(own_client())))

        def spread(score: Callable[[Any], float], candidates: Sequence[Any]) -> list[float]:
            with waiting():
                return list(runner().map("candidates", score, candidates))

        stack.callback(mapper.reset, mapper.set(spread))
        yield
