"""What a task takes to a worker, with the client's own files swapped for their stored copies."""

import io
import pickle
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import cloudpickle

from lsm_cloud.engine.cluster import require_build
from lsm_cloud.errors import LsmError
from lsm_cloud.io import files, watch
from lsm_cloud.io.files import Located
from lsm_cloud.io.watch import Seen
from lsm_cloud.store.uploads import uploading
from lsm_cloud.threads import one_thread

# Unpickling imports modules. Two threads that enter SciPy or scikit-learn by different modules may
# each be handed one that is half loaded.
_loading = threading.Lock()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, relocate: Callable[[str], str | None]) -> None:
        super().__init__(file)
        self._relocate = relocate

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Located) and (copy := self._relocate(value.location)):
            return replace(value, location=copy).__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(value)


def _dumps(value: Any, relocate: Callable[[str], str | None]) -> bytes:
    file = io.BytesIO()
    _Pickler(file, relocate).dump(value)
    return file.getvalue()


def locations(values: Iterable[Any]) -> set[str]:
    """The location of every `Located` that these values hold, however deep."""
    found: set[str] = set()
    for value in values:
        _dumps(value, found.add)
    return found


def wrap(value: Any, copies: Mapping[str, str]) -> bytes:
    """As bytes, in which dask rewrites no tuple or list, and which a scheduler need not load.

    How the run first saw each file that the value names goes along with it.
    """
    watched: dict[str, Seen] = {}

    def relocate(location: str) -> str | None:
        file, copy = files.split(location)[0], copies.get(location)
        if (seen := watch.expected(file)) and not copy:
            watched[file] = seen
        elif seen and copy and (far := [own for own in seen.stamps if files.remote(own)]):
            # The copy of a VRT still names the sources that are on a server.
            watched[copy] = seen.only(far)
        return copy

    wrapped = _dumps(value, relocate)
    return pickle.dumps((wrapped, watched))


def _unwrap(payload: bytes) -> tuple[Any, dict[str, Seen]]:
    with _loading:
        wrapped, watched = pickle.loads(payload)
        return pickle.loads(wrapped), watched


def joined(*parts: bytes) -> Any:
    """Unpickle a value that was sent in parts."""
    return pickle.loads(b"".join(parts))


@dataclass(frozen=True)
class Refusal:
    """An expected error, returned rather than raised so that no worker logs a traceback."""

    error: LsmError | OSError


@dataclass(frozen=True, repr=False)
class Work:
    """A wrapped function, to be called with a wrapped list of items by a worker of this `build`."""

    wrapped: bytes
    build: str
    together: int = 1
    """The items that are under way at once, so that one is worked on while others wait."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Work, (self.wrapped, self.build, self.together)

    @cached_property
    def _function(self) -> tuple[Callable[[Any], Any], dict[str, Seen]]:
        # A worker that joined during the run has not been checked yet.
        require_build(self.build)
        return _unwrap(self.wrapped)

    def __call__(self, items: bytes) -> tuple[list[Any], float]:
        """The results as far as the first refusal, and the seconds that they took."""
        results: list[Any] = []
        start = time.perf_counter()
        try:
            (function, shared), (batch, own) = self._function, _unwrap(items)
            call = partial(_call, function, shared | own)
            with ThreadPoolExecutor(self.together) as pool:
                for result in (pool.map if self.together > 1 else map)(call, batch):
                    results.append(result)
        except (LsmError, OSError) as error:
            # What led to it, such as an error of GDAL's, may not survive pickling.
            error.__cause__ = error.__context__ = None
            results.append(Refusal(error.with_traceback(None)))
        return results, time.perf_counter() - start


def _call(function: Callable[[Any], Any], seen: Mapping[str, Seen], item: Any) -> Any:
    with one_thread(), uploading(), watch.watching(None, seen):
        return function(item)
