"""Find the stored bytes that are not those written."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from lsm_cloud.store.artefact import Artefact
from lsm_cloud.store.checked import CHECKSUMS, DONE, DamageError, Store

READERS = 8


@dataclass(frozen=True)
class Examined:
    """What was found in one artefact."""

    key: str
    finished: bool
    unchecked: bool = False
    """It is in format 1, which has no checksums."""
    damaged: list[str] = field(default_factory=list)
    """The names in the store of the objects that are missing or damaged."""
    needs: list[str] = field(default_factory=list)


def examine(store: Store, key: str) -> Examined:
    """Read every object of an artefact, and look for each that it was finished with."""
    artefact = Artefact(store, key)
    damaged, listed, needs = [], [], []
    try:
        if finished := artefact.done:
            listed, needs = artefact.parts, artefact.facts.get("needs", [])
            if store.in_format_1(key):
                return Examined(key, True, unchecked=True, needs=needs)
    except DamageError:
        # Without its `done.json`, nothing says whether the rest should have checksums.
        return Examined(key, True, damaged=[artefact.name(DONE)])
    present = set(store.listing(artefact.folder))
    parts = sorted(present.union(listed) - {DONE})

    def sound(part: str) -> bool:
        if part.startswith(CHECKSUMS):
            return part in present
        # A file that a GIS or a file manager has put beside ours is not ours to judge.
        return (finished and part not in listed) or artefact.holds(part)

    for part, verdict in zip(parts, store.each(sound, parts), strict=True):
        if not verdict:
            damaged.append(artefact.name(part))
    return Examined(key, finished, damaged=damaged, needs=needs)


def needing(found: Iterable[Examined], keys: Iterable[str]) -> set[str]:
    """These artefacts, and those that vouch for one of them by listing it under `needs`."""
    found, keys = list(found), set(keys)
    while more := {own.key for own in found if keys.intersection(own.needs)} - keys:
        keys |= more
    return keys
