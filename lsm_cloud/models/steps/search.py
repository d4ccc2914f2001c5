"""Lets a fit that is itself a task spread its candidate settings over the cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from distributed import Client, get_worker, rejoin, secede

from lsm_cloud.engine.runner import Runner
from lsm_cloud.models.search import mapper


@contextmanager
def candidates_on_cluster() -> Iterator[None]:
    """Within a task, send each grid or generation of a search to the workers."""
    with ExitStack() as stack:

        @cache
        def runner() -> Runner:
            # Not dask's `worker_client`, which would become the default of the user's process.
            worker = get_worker()
            client = Client(
                worker.scheduler.address, set_as_default=False, security=worker.security
            )
            stack.callback(client.close)
            return Runner(client)

        def spread(score: Callable[[Any], float], candidates: Sequence[Any]) -> list[float]:
            # The fit gives up its thread while it waits, or a lone worker would wait for itself.
            secede()
            try:
                return list(runner().map("candidates", score, candidates))
            finally:
                rejoin()

        stack.callback(mapper.reset, mapper.set(spread))
        yield
