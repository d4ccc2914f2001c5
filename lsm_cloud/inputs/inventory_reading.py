"""Read the inventory's files, and apply each one's own keys: its labels, dates and period."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from lsm_cloud.geo.grid import Grid
from lsm_cloud.inputs import inventory
from lsm_cloud.inputs.settings import InventoryFile
from lsm_cloud.inputs.sources import batches_of, describe_features
from lsm_cloud.io import files
from lsm_cloud.io.values import fields
from lsm_cloud.io.vectors.features import Features, joined
from lsm_cloud.mapper import Mapper

T = TypeVar("T")


@dataclass(frozen=True)
class Listed:
    """What a file says of its features, apart from their shapes."""

    sites: pd.DataFrame
    """Each one's number as a `feature`, from 1, its `label`, `date` and any `reason` to drop it."""
    about: dict[str, Any]
    notes: list[str]
    filtered_out: int

    @property
    def landslides(self) -> np.ndarray:
        """Mark the landslides that the file's own keys do not drop."""
        return (self.sites["reason"].isna() & (self.sites["label"] == 1)).to_numpy()


def list_file(file: InventoryFile) -> Listed:
    """Read a file of any size, and keep none of its shapes."""
    return _listed(file, joined(features.bare() for features in _batches(file, map)))


def landslides_in(file: InventoryFile) -> Iterator[Features]:
    """Give in batches the landslides that a file's own keys do not drop. It is read twice."""
    unread = list_file(file).landslides
    for features in _batches(file, map):
        kept, unread = np.split(unread, [len(features.shapes)])
        if kept.any():
            yield features.take(np.flatnonzero(kept))


def reduce_file(
    file: InventoryFile, grid: Grid, mapper: Mapper, reduce: Callable[[pd.DataFrame], T]
) -> tuple[Listed, list[T]]:
    """Read a file of any size, and keep only what `reduce` makes of each batch of its shapes.

    `reduce` gets the `feature` and the `shape` of those that lie on the grid, in the grid's system.
    """
    tables, reduced, count = [], [], 0
    for features, placed in inventory.projected(_batches(file, mapper), grid):
        near = np.flatnonzero(inventory.on_grid(placed.shapes, grid))
        shapes = pd.DataFrame({"feature": count + near + 1, "shape": placed.shapes[near]})
        reduced.append(reduce(shapes))
        tables.append(features.bare())
        count += len(features.shapes)
    return _listed(file, joined(tables)), reduced


def _batches(file: InventoryFile, mapper: Mapper) -> Iterator[Features]:
    label = file.label if isinstance(file.label, str) else None
    watch = inventory.LABEL_NAMES if file.label is None and not file.stable else None
    batches = batches_of(file, [None if file.stable else label, file.date], mapper, watch)
    return (features.outlined() for features in batches)


def _listed(file: InventoryFile, features: Features) -> Listed:
    dimensions = features.dimensions
    sites = pd.DataFrame({"feature": features.table.index + 1, "reason": None})
    keys = file.label, file.landslide_values
    sites["label"] = 0 if file.stable else inventory.read_labels(features, *keys)
    sites["date"] = np.full(len(sites), "NaT", "datetime64[s]")
    if file.date:
        days = fields.periods(features.table[file.date], file.date_format, features.shown)
        sites["date"] = days["first"]
    if file.since or file.until:
        since, until = np.array([file.since or "0001", file.until or "9999"], "datetime64[s]")
        within = (days["first"] >= since) & (days["last"] <= until)
        sites.loc[~within & (sites["label"] == 1), "reason"] = inventory.OUT_OF_PERIOD
    sites.loc[sites["label"] < 0, "reason"] = inventory.NO_LABEL
    sites.loc[dimensions < 0, "reason"] = inventory.NO_POSITION
    notes = _notes(file, features.table, sites, dimensions)
    return Listed(sites, describe_features(features), notes, features.filtered_out)


def _notes(
    file: InventoryFile, table: pd.DataFrame, sites: pd.DataFrame, dimensions: np.ndarray
) -> list[str]:
    """The notes on a file's landslides that have no date, or whose outline was left open."""
    notes, slid = [], sites["label"].to_numpy() == 1
    if file.date and len(undated := table[file.date][slid & sites["date"].isna()]):
        typed = fields.words(undated[~fields.blank(undated)]).unique()
        examples = fields.listing((f"'{text[:40]}'" for text in typed), 3) or "only blanks"
        notes.append(
            f"Undated landslides in {file.source}: {len(undated):,}. In place of a possible date, "
            f"the field '{file.date}' has {examples}."
        )
    if lines := np.count_nonzero(slid & (dimensions == 1)):
        notes.append(
            f"Landslides in {file.source} that are open lines: {lines:,}. Only the cells along "
            "them count, so close any that is an outline."
        )
    return notes


def _source_name(file: InventoryFile, location: str) -> str:
    return file.source or files.name(location) + (f":{file.layer}" if file.layer else "")


def single_files(given: list[InventoryFile]) -> list[InventoryFile]:
    """Each file of each glob, with the name of its `source`."""
    return [
        file.model_copy(update={"path": location, "source": _source_name(file, location)})
        for file in given
        for location in files.expand(file.path)
    ]
