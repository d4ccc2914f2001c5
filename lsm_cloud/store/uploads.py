"""Lets a task go on working while its chunks travel to a bucket, which may well take longer."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from lsm_cloud.store.checked import Store, note_writes, split

# Each holds a copy of its chunk.
UNDER_WAY = 8

_open: ContextVar[tuple[ThreadPoolExecutor, deque[Future[None]]] | None]
_open = ContextVar("uploads", default=None)
_finished: ContextVar[Collection[str]] = ContextVar("finished", default=())


@contextmanager
def uploading(finished: Collection[str] = ()) -> Iterator[None]:
    """What `upload` is given meanwhile has been stored by the end of the block, or that raises.

    The chunks of the `finished` artefacts are dropped: a published version may be using those.
    """
    under_way: deque[Future[None]] = deque()
    with ThreadPoolExecutor(UNDER_WAY) as pool:
        token, spared = _open.set((pool, under_way)), _finished.set(finished)
        try:
            yield
        finally:
            _open.reset(token)
            _finished.reset(spared)
    for write in under_way:
        write.result()


def upload(store: Store, name: str, *parts: bytes | memoryview) -> None:
    if (finished := _finished.get()) and split(name)[0] in finished:
        return
    if store.local or not (found := _open.get()):
        store.write(name, *parts)
        return
    note_writes(name)
    pool, under_way = found
    if len(under_way) == UNDER_WAY:
        under_way.popleft().result()
    under_way.append(pool.submit(store.write, name, b"".join(parts)))
