"""A view of a store in which a run makes some artefacts again, and leaves the originals alone."""

from dataclasses import dataclass
from pathlib import Path

from lsm_cloud.store.checked import ARTEFACTS, DONE, Store
from lsm_cloud.store.versions import manifest_name

REPAIRS = "repairs"


@dataclass(frozen=True)
class Aside(Store):
    """The artefacts of these `keys`, and all receipts, are kept under `folder`.

    Versions after `newest` are hidden.
    """

    folder: str = REPAIRS
    keys: frozenset[str] = frozenset()
    newest: int = 0

    def path(self, name: str) -> str:
        top, key, *_ = f"{name}/".split("/")
        moved = top == "progress" or (f"{top}/" == ARTEFACTS and key in self.keys)
        return super().path(f"{self.folder}/{name}" if moved else name)

    def names(self, folder: str) -> list[str]:
        names, last = super().names(folder), manifest_name(self.newest)
        return [own for own in names if folder != "versions" or f"versions/{own}" <= last]

    def write(self, name: str, *parts: bytes | memoryview) -> None:
        if not self._original(name):
            super().write(name, *parts)

    def upload(self, file: Path, name: str, share: bool = False) -> None:
        if not self._original(name):
            super().upload(file, name, share)

    def _original(self, name: str) -> bool:
        """Whether this belongs to a finished artefact that is not being made again."""
        if not name.startswith(ARTEFACTS) or (key := name.split("/")[1]) in self.keys:
            return False
        return self.exists(f"{ARTEFACTS}{key}/{DONE}")
