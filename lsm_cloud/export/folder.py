"""The folder of an export, to which files are added and in which none is ever replaced."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from lsm_cloud.errors import InputError
from lsm_cloud.export import stac

T = TypeVar("T")
ITEM = "item.json"


@dataclass(frozen=True)
class ExportFolder:
    """A folder, and the STAC item that lists the files which exports have written there."""

    path: Path
    item: dict[str, Any]
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def open(cls, to: str | Path | None, item: dict[str, Any]) -> ExportFolder:
        """The folder `to`; by default the first in `export/` that holds no other map's export."""
        if to:
            path = Path(to).expanduser()
            if not (listing := _listing(path, item)):
                raise _taken(path / ITEM, item)
            return cls(path, listing)
        paths = (Path("export", item["id"] + f"-{n}" * (n > 1)) for n in count(1))
        return next(cls(path, found) for path in paths if (found := _listing(path, item)))

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            if self.has(name) and name not in self.item["assets"]:
                raise _taken(self.path / name, self.item)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def was_edited(self, name: str) -> bool:
        listed = self.item["assets"][name].get("file:checksum")
        return bool(listed) and listed != _checksum(self.path / name)

    def add(self, name: str, write: Callable[[Path], T], asset: dict[str, Any]) -> T:
        """Have `write` make a file, which appears whole, and pass on what it returns.

        A folder that it makes beside the file comes along. That must be named by what it holds,
        since one of its name that is already there is kept.
        """
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as aside:
            result = write(draft := Path(aside, path.name))
            asset, listing = {**asset, "file:checksum": _checksum(draft)}, Path(aside, ITEM)
            # Listed first, so that a broken-off export can be repeated.
            with self._lock:
                stac.add_asset(self.item, name, asset)
                listing.write_text(json.dumps(self.item, ensure_ascii=False, indent=1), "utf-8")
                listing.replace(self.path / ITEM)
            for folder in filter(Path.is_dir, list(Path(aside).iterdir())):
                if not path.with_name(folder.name).exists():
                    folder.replace(path.with_name(folder.name))
            draft.replace(path)
        return result


def _listing(folder: Path, item: dict[str, Any]) -> dict[str, Any] | None:
    """The folder's item, or ours if it has none. None if it lists something else."""
    try:
        found = json.loads((folder / ITEM).read_bytes())
        return found if stac.same_map(found, item) and isinstance(found["assets"], dict) else None
    except FileNotFoundError:
        return item
    except (ValueError, KeyError, TypeError):
        return None


def _taken(path: Path, item: dict[str, Any]) -> InputError:
    return InputError(
        f"{path} is not from an export of this map ({item['id']}), and would be replaced. "
        "Choose another folder with `--to`."
    )


def _checksum(path: Path) -> str:
    """SHA-256 as a multihash, which is how STAC writes a checksum."""
    with path.open("rb") as file:
        return "1220" + hashlib.file_digest(file, "sha256").hexdigest()
