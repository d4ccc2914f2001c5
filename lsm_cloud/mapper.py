"""How code that knows nothing of dask is lent a cluster."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

# Like `map`: gives the function's result for each item, in order, wherever it is computed.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
