"""Delete what no kept version and no running job uses."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from lsm_cloud.errors import StoreError, StoreUnavailableError
from lsm_cloud.store.artefact import Artefact, stored_keys, with_needs
from lsm_cloud.store.aside import REPAIRS
from lsm_cloud.store.checked import DONE, Store
from lsm_cloud.store.disk import CLAIM, PARTIAL
from lsm_cloud.store.leases import PRUNING, RUNNING, Lease, claimed, leases, live_leases
from lsm_cloud.store.receipts import stored_passes
from lsm_cloud.store.versions import SPARES, manifest_name, read_manifest, versions


@dataclass(frozen=True)
class Pruned:
    versions: list[int]
    artefacts: list[str]
    bytes: int


def prune(store: Store, keep: int | None = None, dry_run: bool = False) -> Pruned:
    """Keep all versions, or the newest `keep` and any that one of them is pinned to."""
    if not stored_keys(store):
        read_manifest(store)
    if dry_run:
        return _plan(store, keep, live_leases)
    rounds: list[Pruned] = []
    with Lease(store, PRUNING) as lease:
        while True:
            # On a full disk no job can claim anything either, so a little may go without a lease.
            leased = _start_unless_full(lease)
            _delete_dead_leases(store, lease)
            rounds.append(plan := _plan(store, keep, leases, None if leased else 2 ** len(rounds)))
            for names in _in_safe_order(store, plan):
                list(store.each(partial(_delete, store, lease), names))
            if leased or not (plan.versions or plan.artefacts):
                break
    return Pruned(
        [number for own in rounds for number in own.versions],
        [key for own in rounds for key in own.artefacts],
        sum(own.bytes for own in rounds),
    )


def _delete(store: Store, lease: Lease, name: str) -> None:
    if not lease.held():
        raise StoreUnavailableError(
            "A run took this prune for dead, and has gone ahead. Prune again."
        )
    store.delete(name)


def _start_unless_full(lease: Lease) -> bool:
    try:
        lease.start()
    except StoreError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
    return lease.started


def _delete_dead_leases(store: Store, own: Lease) -> None:
    """Delete expired leases before claims are read, so that a job which wakes finds out."""
    for kind in (RUNNING, PRUNING):
        for folder in set(leases(store, kind)) - {own.folder, *live_leases(store, kind)}:
            # An empty one is just being made.
            if store.listing(folder) and folder not in live_leases(store, kind):
                store.delete(folder)


def _plan(
    store: Store,
    keep: int | None,
    jobs: Callable[[Store, str], Iterable[str]],
    most: int | None = None,
) -> Pruned:
    """Find what cannot be reached from a kept version, or from a lease that `jobs` gives."""
    # In this order: the job that made an artefact still has its lease, or else has published.
    stored = stored_keys(store)
    busy = claimed(store, jobs(store, RUNNING), stored)
    published = versions(store)
    newest = published[-(keep or 0) :]
    kept = dict(zip(newest, store.each(partial(read_manifest, store), newest), strict=True))
    for manifest in list(kept.values()):
        if (pinned := manifest["contents"].get("pinned")) in published:
            kept[pinned] = read_manifest(store, pinned)
    used = with_needs(store, busy.union(*(manifest["artefacts"] for manifest in kept.values())))
    unused = [key for key in stored if key not in used]
    if most:
        # One that is left for a later round must not vouch for another that is gone.
        unused = sorted(unused, key=lambda key: not _needs(store, key))[:most]
    size = sum(store.each(store.size, (Artefact(store, key).folder for key in unused)))
    return Pruned([number for number in published if number not in kept], unused, size)


def _needs(store: Store, key: str) -> bool:
    with suppress(StoreError):
        return "needs" in Artefact(store, key).facts
    return False


def _in_safe_order(store: Store, pruned: Pruned) -> Iterator[list[str]]:
    """Yield the names to delete, in groups that may each go at once.

    What vouches for a thing goes before it, so stopping does no harm.
    """
    manifests = list(map(manifest_name, pruned.versions))
    yield [SPARES + name for name in manifests]
    yield manifests
    if idle := not live_leases(store, RUNNING):
        # What a run left that was killed as it published.
        left = [f"versions/{n}" for n in store.names("versions") if n.endswith((CLAIM, PARTIAL))]
        yield [REPAIRS, *left]
    store.flush(["versions"])
    artefacts = [Artefact(store, key) for key in pruned.artefacts]
    yield [artefact.name(DONE) for artefact in artefacts]
    gone = set(pruned.artefacts)
    yield [folder for folder, key in stored_passes(store).items() if idle or key in gone]
    yield [artefact.folder for artefact in artefacts]
    spared = set(store.names(f"{SPARES}artefacts"))
    yield [SPARES + artefact.folder for artefact in artefacts if artefact.key in spared]
