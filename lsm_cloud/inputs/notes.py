"""What a run and `lsm check` both have to say about the inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from lsm_cloud.geo.datums import datum_notes
from lsm_cloud.geo.grid import Grid


def input_notes(rows: Iterable[Mapping[str, Any]], grid: Grid) -> list[str]:
    """The `notes` of each row of the table of inputs, and those on its coordinate `systems`."""
    notes: list[str] = []
    for row in rows:
        notes += [*row.get("notes", ()), *datum_notes(row["input"], row.get("systems", ()), grid)]
    return list(dict.fromkeys(notes))
