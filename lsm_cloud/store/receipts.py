"""The receipt of a finished tile: the objects that its task wrote, and the task's summary.

A receipt counts only while all the objects that it names are there, so it may arrive before them.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from lsm_cloud.store.artefact import DIGEST, fingerprint
from lsm_cloud.store.checked import Store
from lsm_cloud.store.checksums import trailer, without_trailer


def receipts_folder(key: str, *identity: Any) -> str:
    """The folder of the receipts of one pass that makes the artefact `key`."""
    return f"progress/{key}.{fingerprint(*identity)}"


def stored_passes(store: Store) -> dict[str, str]:
    """Each folder of receipts, with the key of its artefact. Format 1 did not give the key."""
    names = (re.fullmatch(rf"(?:(.*)\.)?{DIGEST}", name) for name in store.names("progress"))
    return {f"progress/{name[0]}": name[1] or "" for name in names if name}


def receipt(written: Sequence[str], summary: bytes) -> tuple[bytes, ...]:
    """The parts of a receipt, its checksum last."""
    parts = json.dumps(written).encode(), b"\n", summary
    return *parts, trailer(*parts)


def open_receipt(data: bytes | None) -> tuple[list[str], bytes]:
    """The names and the summary. Both are empty for a receipt that is absent or damaged."""
    if not (body := without_trailer(data or b"")):
        return [], b""
    written, _, summary = bytes(body).partition(b"\n")
    return json.loads(written), summary
