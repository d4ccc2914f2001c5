"""Let work go on while what it has written travels to a bucket, which may well take longer."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from lsm_cloud.store.objects import REQUESTS_AT_ONCE

# Each upload holds a copy of its bytes.
MOST_BYTES = 32 << 20


class _Uploads:
    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
        self.under_way: dict[str, tuple[Future[None], int]] = {}
        self.lock = threading.Lock()


_open: ContextVar[_Uploads | None] = ContextVar("uploads", default=None)


@contextmanager
def uploading() -> Iterator[None]:
    """What `upload` is given meanwhile has been stored by the end of the block, or that raises."""
    token = _open.set(uploads := _Uploads())
    try:
        with uploads.pool:
            yield
            await_uploads()
    finally:
        _open.reset(token)


def upload(name: str, data: bytes, write: Callable[[str, bytes], None]) -> None:
    """Call `write`, and within `uploading` do not wait for it."""
    if not (uploads := _open.get()):
        write(name, data)
        return
    await_uploads(name)
    with uploads.lock:
        under_way = uploads.under_way
        while len(under_way) >= 2 * REQUESTS_AT_ONCE or (
            under_way and len(data) + sum(size for _, size in under_way.values()) > MOST_BYTES
        ):
            under_way[oldest := next(iter(under_way))][0].result()
            del under_way[oldest]
        under_way[name] = uploads.pool.submit(write, name, data), len(data)


def await_uploads(start: str = "") -> None:
    """Wait for this work's uploads whose names start so, and raise if one has failed."""
    if uploads := _open.get():
        for name, (written, _) in uploads.under_way.copy().items():
            if name.startswith(start):
                written.result()
