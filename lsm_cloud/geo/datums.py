"""Tell where PROJ can move an input onto the grid only by ignoring a difference of datums."""

from collections.abc import Iterable

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from lsm_cloud.geo import crs
from lsm_cloud.geo.grid import Grid


def datum_notes(name: str, systems: Iterable[str], grid: Grid) -> list[str]:
    """Write a note for each of an input's systems that has no datum shift to the grid's."""
    return [
        f"PROJ knows no datum shift here between the input '{name}' ({_datum(system)}) and the "
        f"grid ({_datum(grid.crs)}), so none is applied. Unless the two datums agree, positions "
        "are off by tens to hundreds of metres. Convert the file with your survey's parameters, "
        "or give them in its `crs` as a PROJ string with `+towgs84`."
        for system in dict.fromkeys(systems)
        if _lacks_a_shift(system, grid)
    ]


def _datum(system: str) -> str:
    datum = CRS(system).datum
    return datum.name if datum else crs.describe(system)


def _lacks_a_shift(system: str, grid: Grid) -> bool:
    """Tell whether PROJ falls back on its "ballpark" at the grid's middle or a corner."""
    if crs.same(system, grid.crs) or crs.is_site_grid(system) or crs.is_site_grid(grid.crs):
        return False
    transformer = crs.transformer(grid.crs, system)
    height, width = grid.extent.shape
    rows, cols = np.array([[0.5, 0, 0, 1, 1], [0.5, 0, 1, 0, 1]]) * [[height], [width]]
    places = zip(*grid.centres(rows, cols), strict=True)
    return any("Ballpark geo" in _operation(transformer, x, y) for x, y in places)


def _operation(transformer: Transformer, x: float, y: float) -> str:
    """Name the operation that PROJ chooses here, since a shift holds only in its own area."""
    transformer.transform(x, y)
    try:
        return transformer.get_last_used_operation().description
    except ProjError:
        # pyproj skips an operation that changes no number, so PROJ has used none.
        return transformer.description
