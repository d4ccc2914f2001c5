"""How much each track of a published version measures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from lsm_cloud.store import Artefact, Store


class Coverage(NamedTuple):
    km2: float
    """The ground that has a rate."""
    pairs: int
    """The pairs that are stacked; 0 for a finished velocity."""


def radar_coverage(
    store: Store, deformation: Mapping[str, Any], frames: pd.DataFrame
) -> dict[str, Coverage]:
    """Give each track's coverage, from a version's `deformation` and its table `tracks`."""
    used = frames.groupby("track")["used"].sum()
    found = {}
    for name, track in deformation["tracks"].items():
        pixels = Artefact(store, track["rasters"]["velocity"]["artefact"]).facts["measured"]
        found[name] = Coverage(pixels * track["lattice"]["metres"] ** 2 / 1e6, int(used[name]))
    return found
