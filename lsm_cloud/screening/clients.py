"""Run the screening of a plain table on a user's own dask client."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from distributed import Client

from lsm_cloud.mapper import Mapper


def mapper_of(client: Client | None) -> Mapper:
    """A `map` that runs on the client's workers or, without a client, in this thread."""
    return map if client is None else partial(_map, client)


def _map(client: Client, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    # The function holds the whole table, so it is sent once and not with each task.
    sent = client.scatter([function], hash=False)
    return client.gather(client.map(operator.call, sent * len(items), items, pure=False))
