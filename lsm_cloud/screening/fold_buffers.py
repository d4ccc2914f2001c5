"""Which folds may not learn from a cell: the samples' folds, carried over to every cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import cKDTree

from lsm_cloud.geo.grid import Window
from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.screening.class_counts import barred
from lsm_cloud.store import fingerprint
from lsm_cloud.validation.samples import Samples

# Cells are barred in square patches, each one whole if any of it should be.
PATCHES_PER_BLOCK = 64
SMALLEST_PATCH = 4


@dataclass(frozen=True)
class FoldBuffers:
    """The cells that each fold may not learn from.

    These are the cells within the buffer of its test sites, those nearer to its sites than to any
    other fold's, and every cell of its own landslides.
    """

    key: str
    tested: list[cKDTree]
    """The rows and columns of each fold's test sites."""
    buffer: float
    """In cells, as is `patch`."""
    patch: int
    inventory: Inventory
    by_site: np.ndarray
    """The fold that each site is tested in, as its bit."""

    @classmethod
    def around(cls, samples: Samples) -> Self:
        """The buffers around the test sites of the samples' folds of blocks."""
        table, grid, inventory = samples.table(), samples.survey.grid, samples.inventory
        table = table[table["test"]]
        tested = [cKDTree(fold[["row", "col"]]) for _, fold in table.groupby("fold")]
        listed = table[table["site"] >= 0]
        by_site = np.zeros(len(inventory.sites()), np.int64)
        by_site[listed["site"]] = barred(listed["fold"].to_numpy())
        block = samples.artefact.facts["block"] / grid.resolution
        patch = max(round(block / PATCHES_PER_BLOCK), SMALLEST_PATCH)
        buffer = samples.buffer / grid.resolution
        key = fingerprint(samples, buffer, patch, inventory)
        return cls(key, tested, buffer, patch, inventory, by_site)

    def barred(self, tile: Window, wanted: np.ndarray) -> np.ndarray:
        """The bits of the barred folds, for each `wanted` cell of the tile."""
        rows, cols = np.nonzero(wanted)
        down, across = (tile.row + rows) // self.patch, (tile.col + cols) // self.patch
        first = tile.row // self.patch, tile.col // self.patch
        place = down - first[0], across - first[1]
        needed = np.zeros([size // self.patch + 2 for size in tile.shape], bool)
        needed[place] = True
        centres = (np.argwhere(needed) + first) * self.patch + (self.patch - 1) / 2
        distance = np.array([sites.query(centres)[0] for sites in self.tested])
        near = distance <= np.maximum(self.buffer + self.patch / np.sqrt(2), distance.min(axis=0))
        by_patch = np.zeros(needed.shape, np.int64)
        by_patch[needed] = barred(np.arange(len(near))) @ near
        bits = np.zeros(tile.shape, np.int64)
        bits[wanted] = by_patch[place]
        site, rows, cols = self.inventory.bodies(tile)
        np.bitwise_or.at(bits, (rows - tile.row, cols - tile.col), self.by_site[site])
        return bits
