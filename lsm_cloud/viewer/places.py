"""Where things are: districts, assets, landslides, moving slopes, and latitude and longitude."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.polynomial import chebyshev
from scipy import ndimage

from lsm_cloud.areas.named import NamedAreas
from lsm_cloud.geo import crs
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.insar.news import as_json
from lsm_cloud.mapper import Mapper, on_threads
from lsm_cloud.report.marks import landslide_marks
from lsm_cloud.report.results import Results
from lsm_cloud.store import Artefact

# A polynomial of this degree follows a projection to a centimetre over 1,000 km.
DEGREE = 9
SLOPE_COLUMNS = ["id", "speed", "speed_error", "recent_speed", "speeding_up", "resolved", "verdict"]


def globe(grid: Grid) -> list[Any] | None:
    """Fit the unit vector from the Earth's centre over the grid, as three Chebyshev series.

    So a page needs no library of projections, and neither a pole nor the 180th meridian is special.
    """
    if crs.is_site_grid(grid.crs):
        return None
    west, south, east, north = grid.bounds(grid.extent)
    nodes = chebyshev.chebpts1(DEGREE + 1)
    shares = (nodes + 1) / 2
    x, y = np.meshgrid(
        west + shares * (east - west), south + shares * (north - south), indexing="ij"
    )
    lon, lat = np.radians(crs.move(grid.crs, crs.DEGREES, x, y))
    vectors = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    if not np.isfinite(vectors).all():
        return None
    fit = np.linalg.inv(chebyshev.chebvander(nodes, DEGREE))
    return (fit @ vectors @ fit.T).round(12).tolist()


def area_boxes(areas: NamedAreas, mapper: Mapper = on_threads) -> np.ndarray:
    """Find the first row and column of each area, and those just past it (0 if it is empty)."""
    boxes = np.zeros((len(areas.table()) + 1, 4), np.int64)
    boxes[:, :2] = max(areas.polygons.grid.extent.shape)
    for codes, own in mapper(partial(_tile_boxes, areas), areas.polygons.tiles):
        boxes[codes, :2] = np.minimum(boxes[codes, :2], own[:, :2])
        boxes[codes, 2:] = np.maximum(boxes[codes, 2:], own[:, 2:])
    return boxes[1:]


def _tile_boxes(areas: NamedAreas, tile: Window) -> tuple[np.ndarray, np.ndarray]:
    edges, owners = areas.stretches(tile)
    codes, places = np.unique_inverse(owners)
    if len(codes) == 1:
        boxes = [[0, 0, *tile.shape]]
    else:
        found = ndimage.find_objects((places + 1).repeat(np.diff(edges)).reshape(tile.shape))
        boxes = [[rows.start, cols.start, rows.stop, cols.stop] for rows, cols in found]
    return codes, np.array(boxes) + [tile.row, tile.col] * 2


def named_places(study: Results) -> Iterator[list[Any]]:
    """List each district and asset as its name, its kind, and its bounds or its x and y."""
    grid, stored = study.grid, study.contents.get("report", {}).get("boxes", {})
    for key, areas in NamedAreas.all_of(study.store, grid, study.contents["areas"]).items():
        if key in stored:
            boxes = Artefact(study.store, stored[key]).read_arrays("boxes")["boxes"]
        else:
            boxes = area_boxes(areas)
        for name, (top, left, bottom, right) in zip(
            areas.table()["name"], boxes.tolist(), strict=True
        ):
            if bottom:
                yield [str(name), key, *grid.bounds(Window(top, left, bottom - top, right - left))]
    if "assets" in study.tables:
        yield from study.tables["assets"][["name", "layer", "x", "y"]].to_numpy().tolist()


def landslide_dots(study: Results) -> dict[str, Any] | None:
    """Give the landslides as dots, in cells from the grid's corner, for a view from afar."""
    if inventory := study.contents.get("inventory"):
        sites = Artefact(study.store, inventory["artefact"]).read_table("sites")
    elif "samples" in study.tables:
        sites = study.tables["samples"]
    else:
        return None
    marks = landslide_marks(sites)
    dots = {"count": marks.dots, "pixels": marks.pixels, "cells": marks.shapes[0].ravel().tolist()}
    return dots | {"all": marks.dots == sites.loc[sites["label"] == 1, "site"].nunique()}


def moving_slopes(study: Results) -> Iterator[dict[str, Any]]:
    """List the moving slopes with their outlines: those that speed up, and then the fastest."""
    if "candidates" not in study.tables:
        return
    listed = _in_order(study)
    told = as_json(listed, [*SLOPE_COLUMNS, "faster_since"])
    for facts, shape in zip(told, listed.geometry, strict=True):
        rings = shapely.get_rings(shapely.get_parts(shape.simplify(study.grid.resolution / 4)))
        corners = [shapely.get_coordinates(ring).round(1).ravel().tolist() for ring in rings]
        yield facts | {"rings": corners, "inside": shape.representative_point().coords[0]}


def histories(study: Results, most: int | None) -> list[dict[str, Any]]:
    """Give the first slopes' motion down the slope, each as its tracks' dates, mm and errors."""
    if "series" not in study.tables:
        return []
    series = study.tables["series"].dropna(subset="downslope")
    found: dict[str, Any] = {name: {} for name in _in_order(study)["id"][:most]}
    series = series[series["id"].isin(found)].fillna({"downslope_error": 0})
    days = series["date"].to_numpy().astype("datetime64[D]").astype(int)
    points = np.column_stack(
        [days, series[["downslope", "downslope_error"]].astype(float).round(1)]
    )
    for (name, track), rows in series.groupby(["id", "track"], observed=True).indices.items():
        found[name][track] = points[rows].tolist()
    return list(found.values())


def _in_order(study: Results) -> pd.DataFrame:
    return study.candidates.sort_values("speeding_up", ascending=False, kind="stable")
