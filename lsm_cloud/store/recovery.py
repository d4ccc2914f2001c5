"""Check the unpublished work of a run that was cut off.

A disk keeps new files in memory for a while, so a power cut can leave a `done.json` or a receipt
that vouches for bytes which never arrived. Published artefacts were flushed, and so was the work
of any run that gave up its lease. All else is read and checked before it is used.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lsm_cloud.store.artefact import Artefact, stored_keys, with_needs
from lsm_cloud.store.checked import DONE, Store
from lsm_cloud.store.damage import READERS, Examined, examine, needing
from lsm_cloud.store.receipts import open_receipt
from lsm_cloud.store.versions import read_manifest, versions


def unpublished(store: Store) -> list[str]:
    """The artefacts that no version uses."""
    used = (read_manifest(store, number)["artefacts"] for number in versions(store))
    return sorted(set(stored_keys(store)) - with_needs(store, set().union(*used)))


def recover(store: Store) -> None:
    """Leave only unpublished work that is sound, and make that durable."""
    keys = unpublished(store)
    with ThreadPoolExecutor(READERS) as pool:
        discard(store, list(pool.map(partial(examine, store), keys)))
    store.flush(["progress", *(Artefact(store, key).folder for key in keys)])


def discard(store: Store, found: Sequence[Examined]) -> None:
    """Delete damaged objects, and whatever vouches for them, so that a run makes them again."""
    for key in needing(found, (own.key for own in found if own.damaged)):
        store.delete(Artefact(store, key).name(DONE))
    for own in found:
        for name in own.damaged:
            store.delete(name)
    for name in store.listing("progress"):
        if name.endswith(".npz"):
            written, _ = open_receipt(store.read_all([f"progress/{name}"])[0])
            if not all(map(store.exists, written)):
                store.delete(f"progress/{name}")
