"""Check every stored byte of a store against its checksum."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from lsm_cloud.errors import StoreError
from lsm_cloud.mapper import Progress
from lsm_cloud.store.artefact import DIGEST, Artefact, stored_keys
from lsm_cloud.store.checked import DONE, DamageError, Store, format_1_json
from lsm_cloud.store.checksums import without_json_line
from lsm_cloud.store.damage import READERS, Examined, examine
from lsm_cloud.store.manifest import Manifest, artefacts_in
from lsm_cloud.store.receipts import open_receipt
from lsm_cloud.store.versions import SPARES, manifest_name, read_manifest, versions

MEMOS = ("versions/shown", "versions/settings")


@dataclass(frozen=True)
class Verified:
    """What a store was found to hold. Objects go by their names in the store."""

    artefacts: list[Examined]
    manifests: dict[int, Manifest]
    """Those that are sound, by version."""
    records: list[str]
    """The manifests and spare copies that are missing or damaged."""
    memos: list[str]
    """The damaged memos and receipts, which only save time."""

    @property
    def damaged(self) -> list[str]:
        own = (name for artefact in self.artefacts for name in artefact.damaged)
        return [*self.records, *own, *self.memos]


def verify(store: Store, progress: Progress = lambda label, done, total: None) -> Verified:
    """Read all of a store, and write nothing."""
    spared = [int(name[:-5]) for name in store.names(f"{SPARES}versions") if name[:-5].isdigit()]
    numbers, keys = sorted({*spared, *versions(store)}), set(stored_keys(store))
    if not (numbers or keys):
        raise StoreError(f"Nothing is stored in {store.url}. `lsm run` publishes a version.")
    manifests, records = {}, []
    for number in numbers:
        try:
            if store.exists(manifest_name(number)):
                manifests[number] = read_manifest(store, number)
        except DamageError:
            pass
        if number not in manifests:
            records.append(manifest_name(number))
    spares = [SPARES + name for name in store.listing(SPARES.rstrip("/"))]
    records += [
        name
        for name, data in zip(spares, store.read_all(spares), strict=True)
        if name.endswith(".json") and not (without_json_line(data or b"") or _in_format_1(data))
    ]
    required = set().union(*map(_finished_in, manifests.values()))
    found = _examine_all(store, keys | required, progress)
    while True:
        needed = {key for own in found if own.key in required for key in own.needs} - required
        if not needed:
            break
        required |= needed
        found += [Examined(key, False) for key in sorted(needed - keys)]
    mixed = any(own.unchecked for own in found)
    artefacts = [_judged(store, own, own.key in required, mixed) for own in found]
    return Verified(artefacts, manifests, records, list(_damaged_memos(store)))


def _examine_all(store: Store, keys: set[str], progress: Progress) -> list[Examined]:
    found: list[Examined] = []
    progress("verifying", 0, len(keys))
    with ThreadPoolExecutor(READERS if store.local else 2) as pool:
        for own in pool.map(partial(examine, store), sorted(keys)):
            found.append(own)
            progress("verifying", len(found), len(keys))
    return found


def _finished_in(manifest: Manifest) -> set[str]:
    """The artefacts that a version was published with, other than working files."""
    if manifest["format"] == 1:
        return artefacts_in(manifest["contents"])
    return set(manifest["artefacts"]) - set(manifest["unfinished"])


def _judged(store: Store, found: Examined, required: bool, mixed: bool) -> Examined:
    if found.finished:
        return found
    if required:
        lost = Artefact(store, found.key).name(DONE)
        return replace(found, finished=True, damaged=[lost, *found.damaged])
    # Nothing says whether a working file without a checksum was left by format 1.
    return replace(found, unchecked=True, damaged=[]) if mixed and found.damaged else found


def _in_format_1(data: bytes | None) -> bool:
    return format_1_json(data or b"") is not None


def _damaged_memos(store: Store) -> Iterator[str]:
    memos = [*MEMOS, *(f"digests/{name}" for name in store.listing("digests"))]
    for name, data in zip(memos, store.read_all(memos), strict=True):
        ours = name in MEMOS or re.fullmatch(rf"digests/{DIGEST}\.json", name)
        if ours and data is not None and not (without_json_line(data) or _in_format_1(data)):
            yield name
    receipts = [f"progress/{name}" for name in store.listing("progress") if name.endswith(".npz")]
    for name in receipts:
        (data,) = store.read_all([name])
        # A receipt of format 1 is a bare zip file, and is never trusted.
        if data is not None and not data.startswith(b"PK") and not open_receipt(data)[1]:
            yield name
