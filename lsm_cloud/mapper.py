"""How code that knows nothing of dask is lent a cluster."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Like `map`: gives the function's result for each item, in order, wherever it is computed.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
# Is told a label, how many of its items are done, and how many there are.
Progress = Callable[[str, int, int], None]


def on_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterable[Any]:
    """Map a function over items on a few threads, where there is no cluster."""
    with ThreadPoolExecutor(4) as pool:
        yield from pool.map(function, items)
