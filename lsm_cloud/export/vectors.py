"""One GeoPackage of zones, districts, landslides and candidates."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.export.patches import whole_outlines
from lsm_cloud.export.regions import Region
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.outlines import outlines
from lsm_cloud.report.results import Results
from lsm_cloud.units.stored import unit_bands

# Zones are outlined a square at a time, so that memory stays flat. Only the planning zones, whose
# patches have a least area, are joined again across its sides.
SQUARE = 2048
# Zones by cell are speckled: this many cells give millions of polygons.
MOST_OUTLINED_CELLS = 100_000_000
# The maps of zones that are outlined, and their layers.
LAYERS = {
    "zone": "zones",
    "refined_zone": "refined_zones",
    "planning_zone": "planning_zones",
    "reach": "reach",
}


def write_vectors(study: Results, region: Region | None, path: Path) -> list[str]:
    """Write the GeoPackage, and return what the user should know."""
    grid, maps, notes = study.grid, study.rasters("maps"), []
    window = region.window if region else grid.extent
    squares = replace(grid, extent=window, tile=SQUARE).tiles()

    def add(layer: str, table: gpd.GeoDataFrame, kind: str, append: bool = False) -> None:
        many = kind.startswith("Multi")
        # Version 1.4, the default, makes a GDAL older than 3.7 warn.
        options = {"geometry_type": kind, "promote_to_multi": many, "VERSION": "1.3"}
        table.to_file(
            path, "GPKG", layer=layer, mode="a" if append else "w", index=False, **options
        )

    def within(read: Callable[[Window], np.ndarray]) -> Callable[[Window], np.ndarray]:
        return (lambda part: read(part) * region.holds(part)) if region else read

    zoned = [name for name in LAYERS if name in maps]
    scored = maps["susceptibility"].artefact.facts["cells"] if "zone" in maps else window.cells
    if zoned and min(window.cells, scored) > MOST_OUTLINED_CELLS:
        zoned = [name for name in zoned if name == "planning_zone"]
        notes.append(
            f"The zones by cell are not outlined, as there are over {MOST_OUTLINED_CELLS:,} mapped "
            "cells. Use their raster, or export a region."
        )
    for name in zoned:
        called = {int(code): title for code, title in maps[name].attrs["classes"].items()}
        outline = whole_outlines if name == "planning_zone" else _outlines
        for number, part in enumerate(outline(grid, squares, within(maps[name].read))):
            part = part.rename(columns={"code": "zone"})
            add(LAYERS[name], part.assign(name=part["zone"].map(called)), "Polygon", number > 0)
    for key, areas in NamedAreas.all_of(study.store, study.grid, study.contents["areas"]).items():
        if parts := list(_outlines(grid, squares, within(areas.read))):
            whole = gpd.GeoDataFrame(pd.concat(parts)).dissolve("code")
            summary = study.tables.get(f"summary_{key}", areas.table()).iloc[whole.index - 1]
            table = gpd.GeoDataFrame(summary, geometry=whole.geometry.to_numpy(), crs=grid.crs)
            add(key if key == "regions" else f"summary_{key}", table, "MultiPolygon")
    if "units" in study.contents:
        for number, band in enumerate(unit_bands(study.store, study.contents, window)):
            add("units", _in_region(band[~band.is_empty], grid, region), "MultiPolygon", number > 0)
    if "samples" in study.tables:
        samples = study.tables["samples"]
        sites = samples[samples["label"] == 1].drop_duplicates("site")
        points = gpd.points_from_xy(sites["x"], sites["y"], crs=grid.crs)
        landslides = gpd.GeoDataFrame(sites[["site", "fold"]], geometry=points)
        add("landslides", _in_region(landslides, grid, region), "Point")
    if "candidates" in study.tables:
        add("candidates", _in_region(study.candidates, grid, region), "MultiPolygon")
    if not path.exists():
        notes.append("There is nothing to outline here, so the GeoPackage is empty.")
        add("zones", gpd.GeoDataFrame(geometry=[], crs=grid.crs), "Polygon")
    return notes


def _outlines(
    grid: Grid, squares: list[Window], read: Callable[[Window], np.ndarray]
) -> Iterator[gpd.GeoDataFrame]:
    """The patches of equal `code` above 0, along the sides of their cells."""
    for square in squares:
        if (cells := read(square)).any():
            codes, polygons = outlines(cells, grid.transform(square))
            yield gpd.GeoDataFrame({"code": codes.astype(int)}, geometry=polygons, crs=grid.crs)


def _in_region(table: gpd.GeoDataFrame, grid: Grid, region: Region | None) -> gpd.GeoDataFrame:
    """The features whose middle lies in the region."""
    if region is None:
        return table
    rows, cols = grid.locate(*shapely.get_coordinates(table.representative_point()).T)
    kept = np.zeros(len(table), bool)
    for tile in grid.tiles(region.window):
        if (here := tile.holds(rows, cols)).any():
            kept[here] = region.holds(tile)[rows[here] - tile.row, cols[here] - tile.col]
    return table[kept]
