"""Leases, by which a running job and `lsm prune` keep out of each other's way.

A job names an artefact and then looks for a prune; a prune shows itself and then reads the names.
Whichever comes second sees the other.
"""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Self

from lsm_cloud.errors import StoreError
from lsm_cloud.store.objects import Store

RENEW_SECONDS = 60
# Far longer than a renewal, so that neither a busy client nor a wrong clock loses its lease.
EXPIRY_SECONDS = 900
PRUNING = "pruning"
RUNNING = "running"


class Lease:
    """A folder that counts while its `alive` is renewed. It is made only when first needed."""

    def __init__(self, store: Store, kind: str) -> None:
        self._store = store
        self.folder = f"leases/{kind}/{uuid.uuid4().hex}"
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._keep_alive, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.started:
            self._ended.set()
            self._renewer.join()
            with suppress(OSError, StoreError):
                self._store.delete(self.folder)

    @property
    def started(self) -> bool:
        return self._renewer.ident is not None

    def start(self) -> None:
        self._renew()
        self._renewer.start()

    def _renew(self) -> None:
        self._store.write(f"{self.folder}/alive", str(time.time()).encode())

    def _keep_alive(self) -> None:
        while not self._ended.wait(RENEW_SECONDS):
            with suppress(OSError, StoreError):
                self._renew()


class Claims(Lease):
    """A job's lease. A job that uses only what a published version holds writes nothing."""

    def __init__(
        self, store: Store, published: Collection[str], go_on: Callable[[], None] = lambda: None
    ) -> None:
        """`go_on` may raise to end a wait for a prune."""
        super().__init__(store, RUNNING)
        self._published, self._go_on = set(published), go_on
        self.keys: set[str] = set()
        self._lock = threading.Lock()

    def claim(self, *keys: str) -> None:
        """Keep artefacts from being pruned, from before they are first looked at."""
        with self._lock:
            names = sorted(set(keys) - self.keys - self._published)
            self.keys.update(keys)
            if names and not self._store.read_only:
                self._announce(names)

    def _announce(self, names: list[str]) -> None:
        if not self.started:
            self.start()
            names += self._published
        self._store.write(f"{self.folder}/{len(self.keys)}", "\n".join(names).encode())
        while live_leases(self._store, PRUNING):
            self._go_on()
            time.sleep(1)


def live_leases(store: Store, kind: str) -> list[str]:
    """The folders of the leases that have not expired."""
    live = []
    for name in store.names(f"leases/{kind}"):
        folder = f"leases/{kind}/{name}"
        with suppress(FileNotFoundError, NotADirectoryError):
            if time.time() - float(store.read(f"{folder}/alive")) < EXPIRY_SECONDS:
                live.append(folder)
    return live


def claimed(store: Store) -> set[str]:
    """The artefacts that running jobs have named."""
    keys: set[str] = set()
    for folder in live_leases(store, RUNNING):
        for name in filter(str.isdigit, store.names(folder)):
            with suppress(FileNotFoundError):
                keys.update(store.read(f"{folder}/{name}").decode().split("\n"))
    return keys
