"""The table of sampled cells that models learn from and are scored on, with its folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from lsm_cloud.inputs.steps.inventory import Inventory
from lsm_cloud.store import Artefact, Raster, fingerprint
from lsm_cloud.store.factor_tile import of_kind
from lsm_cloud.validation.folds import beyond_buffer
from lsm_cloud.validation.splits import split_rows


@dataclass(frozen=True)
class Folding:
    """A further split, whose artefact holds each sample's `fold`."""

    artefact: Artefact
    buffer: float | None


# A column of folds in the samples, a further split, or all rows for the model behind the map.
Split = Literal["fold", "random_fold", "all"] | Folding


@dataclass(frozen=True)
class Samples:
    """The stored samples, and what they were drawn from."""

    artefact: Artefact
    digest: str
    """Of the tables' content, so that equal tables end the recomputation."""
    buffer: float
    """Metres around a fold's test rows within which nothing is learnt."""
    folds: int
    landslides: int
    fixed_side: int
    """Of the dense sample's blocks, in cells."""
    survey: Raster
    factors: Mapping[str, Raster]
    inventory: Inventory

    @property
    def key(self) -> str:
        """Identifies all that a fit to the samples reads, which is none of the rasters' cells."""
        return fingerprint(self.digest, self.buffer, self.fixed_side, self.classes, self.circular)

    @property
    def categorical(self) -> list[str]:
        return of_kind(self.factors, "categorical")

    @property
    def circular(self) -> list[str]:
        return of_kind(self.factors, "circular")

    @property
    def classes(self) -> dict[str, Mapping[str, str]]:
        """Each categorical factor's names, by code."""
        return {name: self.factors[name].attrs["classes"] for name in self.categorical}

    def table(self) -> pd.DataFrame:
        """Read the samples, sorted by cell. Callers share the table, so none may change it.

        Beside a column a factor it has `row`, `col`, `x`, `y`; `site` (-1 for a drawn cell);
        `label`; `weight` (1 in all for each landslide); `cells` (the cells that a test row stands
        for); `train` and `test` (what a row is for); `date`; `block`, `fold` and `random_fold`.
        """
        return _read(self.artefact, "samples")

    def tested_landslides(self) -> pd.DataFrame:
        """Give the samples that are landslides, and on which models are scored."""
        table = self.table()
        return table[(table["label"] == 1) & table["test"]]

    def background(self) -> pd.DataFrame:
        """Read the factors of a uniform draw from all of the study area."""
        return _read(self.artefact, "ground")

    def dense(self) -> pd.DataFrame:
        """Read the dense sample, from which the default model learns. Its blocks are fixed."""
        return _read(self.artefact, "dense")

    def dense_rows(self, split: Split, fold: int) -> pd.DataFrame:
        """Give the rows of the dense sample that a fit may learn from."""
        dense, (train, test) = self.dense(), self.rows(split, fold)
        learnt = train[dense["_like"]]
        if split != "all" and (buffer := self.folds_of(split)[1]) is not None:
            learnt &= ~test[dense["_beside"]]
            points, tested = (own[["x", "y"]].to_numpy() for own in (dense, self.table()))
            learnt[learnt] = beyond_buffer(points[learnt], tested[test], buffer)
        return dense[learnt]

    def folds_of(self, split: Split) -> tuple[np.ndarray, float | None]:
        """Each sample's fold, and the buffer in metres if the folds are pieces of land."""
        if isinstance(split, Folding):
            return split.artefact.read_arrays("folds")["fold"], split.buffer
        return self.table()[split].to_numpy(), self.buffer if split == "fold" else None

    def rows(self, split: Split, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the samples that a fit learns from, and of those that it is scored on."""
        table = self.table()
        if split == "all":
            return table["train"].to_numpy(), np.zeros(len(table), bool)
        folds, buffer = self.folds_of(split)
        return split_rows(table, folds, fold, buffer)


@lru_cache(maxsize=3)
def _read(artefact: Artefact, name: str) -> pd.DataFrame:
    return artefact.read_table(name)
