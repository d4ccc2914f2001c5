"""The inventory's sites and their cells, in the store."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lsm_cloud.engine.job import Job
from lsm_cloud.engine.promise import plan
from lsm_cloud.geo.grid import Window
from lsm_cloud.geo.runs import OWNER, cells_of
from lsm_cloud.inputs.ground import Ground
from lsm_cloud.inputs.settings import FeatureInput, InventoryFile, InventoryInput
from lsm_cloud.inputs.sources import identify_features
from lsm_cloud.inputs.steps.polygons import prepare_polygons
from lsm_cloud.io import files
from lsm_cloud.store import Artefact, Raster, fingerprint
from lsm_cloud.store.runs import StoredRuns, store_runs

if TYPE_CHECKING:
    import pandas as pd

REVISION = 6


@dataclass(frozen=True)
class Inventory:
    """The kept sites. `key` follows their cells, labels and dates, not the files' bytes."""

    key: str
    labelled: bool
    """Whether the files list stable sites too."""
    surveyed: Raster | Literal["all"] | None
    artefact: Artefact
    _cells: StoredRuns
    _bodies: StoredRuns

    def sites(self) -> pd.DataFrame:
        """`site`, `label`, `row`, `col`, `source` and `date`, in the order of the cells."""
        return self.artefact.read_table("sites")

    def cells(self, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The site, row and column of each cell to learn a landslide from, as `position` asks.

        Of a landslide on the area's edge, some may lie outside.
        """
        return cells_of(self._cells.read(window))

    def bodies(self, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Likewise for every cell that a landslide covers, none of which is stable ground."""
        return cells_of(self._bodies.read(window))

    def touches(self, tile: Window) -> bool:
        """Whether any landslide has a cell in this tile."""
        return tile[:2] in self._bodies.corners


def source_name(file: InventoryFile, location: str) -> str:
    return file.source or files.name(location) + (f":{file.layer}" if file.layer else "")


def _probe(
    ground: Ground,
    surveyed: Raster | None,
    top: bool,
    tile: Window,
    cells: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    from lsm_cloud.inputs.sites import state_of

    searched = True if surveyed is None else surveyed.read(tile)[cells] > 0
    heights = ground.dem.read(tile)[cells] if top else np.zeros(len(cells[0]))
    return state_of(ground.area.read(tile)[cells] > 0, searched), heights


@plan
def prepare_inventory(
    job: Job, ground: Ground, layout: Artefact | None, given: InventoryInput
) -> tuple[Inventory, list[dict[str, Any]]]:
    """The inventory, and its rows in the table of inputs.

    With the `layout`'s outline, a site beyond the study area is told from one in a void.
    """
    grid, rows, raster = ground.grid, [], None
    if isinstance(given.surveyed, FeatureInput):
        raster, row = prepare_polygons(job, ground.area, "surveyed", given.surveyed, "uint8")
        rows.append(row)
    content = [
        (
            identify_features(file, job.store),
            file.settings(InventoryFile) | {"since": str(file.since), "until": str(file.until)},
            [source_name(file, location) for location in files.expand(file.path)],
        )
        for file in given.files
    ]

    def make(artefact: Artefact) -> dict[str, Any]:
        import shapely

        from lsm_cloud.inputs.inventory_files import find_sites

        probe = partial(_probe, ground, raster, given.position == "top")
        outline = shapely.from_wkb(layout.read("outline.wkb")) if layout else None
        found = find_sites(given, grid, outline, probe, partial(job.runner.map, "inventory"))
        sites = found.sites
        bodies = found.runs[sites["label"].to_numpy()[found.runs[:, OWNER]] == 1]
        slides = sites[sites["label"] == 1]
        own = np.column_stack([slides["site"], slides["row"], slides["col"], slides["col"] + 1])
        artefact.write_table("sites", sites)
        artefact.write_table("dropped", found.dropped)
        digest = hashlib.sha256(bodies.tobytes())
        for column in ("label", "row", "col", "date"):
            digest.update(sites[column].to_numpy().tobytes())
        return {
            "digest": digest.hexdigest(),
            "landslides": len(slides),
            "inputs": found.inputs,
            "notes": found.notes,
            "without_height": found.without_height,
            "labelled": found.labelled,
            "bodies": store_runs(artefact, "bodies", [bodies], grid),
            "own": store_runs(artefact, "own", [] if given.position == "body" else [own], grid),
        }

    artefact = job.artefact(
        "inventory", REVISION, ground.key, layout, content, raster, given.position
    )
    facts = artefact.ensure(make).facts
    job.tables["dropped"] = artefact
    job.notes += facts["notes"]
    surveyed: Raster | Literal["all"] | None = raster or ("all" if given.surveyed else None)
    key = fingerprint(ground.key, facts["digest"], facts["labelled"], surveyed, given.position)
    bodies = StoredRuns.open(artefact, "bodies", grid)
    cells = bodies if given.position == "body" else StoredRuns.open(artefact, "own", grid)
    inventory = Inventory(key, facts["labelled"], surveyed, artefact, cells, bodies)
    return inventory, facts["inputs"] + rows
