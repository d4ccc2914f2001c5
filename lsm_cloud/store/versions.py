"""Manifests. A version exists once its manifest does, and a manifest never changes."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lsm_cloud.errors import StoreError
from lsm_cloud.store.artefact import Artefact, to_json, with_needs
from lsm_cloud.store.checked import DONE, Store, format_1_json
from lsm_cloud.store.checksums import json_line, without_json_line
from lsm_cloud.store.manifest import Draft, Manifest, checked_manifest

FORMAT = 2
# Second copies of what no run can make again, since it says when it was made.
SPARES = "spares/"


def manifest_name(version: int) -> str:
    return f"versions/{version:06d}.json"


def versions(store: Store) -> list[int]:
    names = (re.fullmatch(r"(\d{6,})\.json", name) for name in store.names("versions"))
    return sorted(int(name[1]) for name in names if name)


def read_manifest(store: Store, version: int | None = None) -> Manifest:
    """The manifest of a version; by default of the newest."""
    published = versions(store)
    if not published:
        raise StoreError(f"Nothing is published in {store.url}. `lsm run` publishes a version.")
    if version is not None and version not in published:
        listed = ", ".join(map(str, published))
        raise StoreError(f"{store.url} has no version {version}. It has: {listed}.")
    name = manifest_name(published[-1] if version is None else version)
    try:
        data = store.read(name)
    except FileNotFoundError:
        # A prune has taken it since the listing.
        if versions(store) == published:
            raise store.damage(name) from None
        return read_manifest(store, version)
    manifest = json.loads(bytes(body)) if (body := without_json_line(data)) else format_1_json(data)
    if not manifest or not isinstance(manifest.get("format"), int):
        raise store.damage(name)
    if manifest["format"] > FORMAT:
        raise StoreError(
            f"{store.url} is in store format {manifest['format']}, and this lsm_cloud knows "
            f"formats up to {FORMAT}. Upgrade lsm_cloud."
        )
    if not body and (manifest["format"] != 1 or not {"contents", "artefacts"} <= manifest.keys()):
        raise store.damage(name)
    return checked_manifest(manifest, store.address(name))


def flush_unpublished(store: Store, keys: Iterable[str], since: float = 0) -> None:
    """Make these artefacts outlast a power cut, as those of the newest version already do.

    Those that were finished before the time `since` are passed over.
    """

    def earlier(artefact: Artefact) -> bool:
        with suppress(FileNotFoundError):
            return Path(store.path(artefact.name(DONE))).stat().st_mtime < since
        return False

    if store.local:
        safe = set(read_manifest(store)["artefacts"]) if versions(store) else set()
        if new := set(keys) - safe:
            artefacts = (
                Artefact(store, key) for key in with_needs(store, new) - with_needs(store, safe)
            )
            store.flush(artefact.folder for artefact in artefacts if not earlier(artefact))


def publish(store: Store, version: int, fields: Draft) -> bool:
    """Create a version, unless another run has taken its number.

    All that the manifest names reaches the disk first, so no power cut leaves half a version.
    """
    keys = fields["artefacts"]
    flush_unpublished(store, keys)
    recorded = store.read_all(Artefact(store, key).name(DONE) for key in keys)
    # Working files have no `done.json`. Any other artefact that lacks it has lost it.
    unfinished = [key for key, facts in zip(keys, recorded, strict=True) if facts is None]
    data = to_json({"format": FORMAT, "version": version, **fields, "unfinished": unfinished})
    # The number may be free only because a later version let it be pruned.
    if max(versions(store), default=0) >= version:
        return False
    if not store.create(manifest_name(version), data + json_line(data)):
        return False
    originals = [manifest_name(version)]
    if report := fields["contents"].get("report"):
        originals.append(Artefact(store, report["record"]).name(DONE))
    # The version stands without them, and `lsm verify` names any that is damaged.
    with suppress(StoreError):
        list(store.each(lambda name: store.copy(name, SPARES + name), originals))
    return True
