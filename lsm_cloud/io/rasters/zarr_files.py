"""Open a Zarr store wherever it is kept, and check the files that were read from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from lsm_cloud.io import files, watch
from lsm_cloud.io.copies import on_disk


class _Noting(WrapperStore[Store]):
    """Notes the keys that are read, and whether each was there."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.read: dict[str, bool] = {}

    async def get(self, key: str, *args: Any, **options: Any) -> Any:
        found = await super().get(key, *args, **options)
        self.read[key] = found is not None
        return found


def _in_place(location: str) -> Store:
    fs, path = files.filesystem(location)
    if not files.remote(location):
        return LocalStore(path, read_only=True)
    # Ours waits for each answer, and zarr would make a second client without our settings.
    return FsspecStore(AsyncFileSystemWrapper(fs, asynchronous=True), read_only=True, path=path)


@contextmanager
def zarr_store(location: str) -> Iterator[Store]:
    """Open a Zarr store. The block ends in an error if a file that it read has changed."""
    if files.split(location)[1] is not None:
        with on_disk(location) as path:
            yield _in_place(path)
        return
    store, seen = _Noting(_in_place(location)), watch.expected(location)
    if seen is None:
        yield store
        return
    # A store may have a million chunks, so only those that were read are looked at.
    with watch.holding(location, seen.only([])):
        try:
            yield store
        finally:
            read = {f"{location}/{key}": there for key, there in store.read.items()}
            watch.require(seen.only(read))
            for file, there in read.items():
                if there != (file in seen.stamps):
                    raise watch.changed(file)
