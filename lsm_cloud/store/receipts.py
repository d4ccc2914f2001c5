"""The receipt of a finished tile: the objects that its task wrote, and the task's summary."""

from __future__ import annotations

import json
from collections.abc import Sequence

from lsm_cloud.store.checksums import trailer, without_trailer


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
