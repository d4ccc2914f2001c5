"""Put sound bytes in the place of damaged ones."""

import hashlib
from contextlib import suppress

from lsm_cloud.store.artefact import Artefact
from lsm_cloud.store.aside import Aside
from lsm_cloud.store.checked import CHECKSUMS, DONE, DamageError, Store, format_1_json
from lsm_cloud.store.checksums import without_json_line
from lsm_cloud.store.objects import Objects
from lsm_cloud.store.versions import SPARES


def restore_from_twin(store: Store, name: str) -> None:
    """Mend an object from its spare copy, or a spare copy from its original, if that is sound."""
    twin = name.removeprefix(SPARES) if name.startswith(SPARES) else SPARES + name
    (data,) = Objects(store.url).read_all([twin])
    if data and (without_json_line(data) or format_1_json(data) is not None):
        store.copy(twin, name)


def take_remade(store: Store, aside: Aside, key: str) -> bool:
    """Mend an artefact from one made again, unless that differs from what is left of it."""
    old, new = Artefact(store, key), Artefact(aside, key)
    new.check()
    present = set(store.listing(old.folder))
    recorded = set(present)
    with suppress(DamageError):
        recorded.update(old.parts)
        if old.facts != new.facts:
            return False
    # A file's checksum outlives the file, and only those very bytes will do.
    known = {part.rpartition(".")[0] for part in recorded if part.startswith(CHECKSUMS)}
    if any(part.rpartition(".")[0] in known for part in set(new.parts) - recorded):
        return False
    wanted = [part for part in new.parts if part not in present or _differs(old, new, part)]
    if any(not part.startswith(CHECKSUMS) and old.holds(part) for part in wanted):
        return False
    for part in wanted if old.holds(DONE) else [*wanted, DONE]:
        store.copy(f"{aside.folder}/{new.name(part)}", old.name(part))
    return True


def _differs(old: Artefact, new: Artefact, part: str) -> bool:
    # Not by CRC: all objects that end in their own CRC have the same one.
    digests = hashlib.sha256(), hashlib.sha256()
    for artefact, digest in zip((old, new), digests, strict=True):
        for block in artefact.store.blocks(artefact.name(part)):
            digest.update(block)
    return digests[0].digest() != digests[1].digest()
