"""Read the files of sources and of mapped tracks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from lsm_cloud.errors import InputError
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.rasterising import parts
from lsm_cloud.geo.runs import OWNER
from lsm_cloud.inputs.coverage import notes_on
from lsm_cloud.inputs.inventory import middles, on_grid, project, projected, separate
from lsm_cloud.inputs.inventory_reading import landslides_in, single_files
from lsm_cloud.inputs.layout import cell_metres
from lsm_cloud.inputs.settings import FeatureInput, Input, InventoryInput, RasterInput
from lsm_cloud.inputs.sites import bodies
from lsm_cloud.inputs.sources import RasterSource, batches_of, features_of, find_raster
from lsm_cloud.io.contents import holds_features
from lsm_cloud.io.files import unsigned
from lsm_cloud.io.rasters.mosaic import ALIGNED, Mosaic
from lsm_cloud.io.vectors.features import Features
from lsm_cloud.runout.calibration import sample_of


def from_corner(grid: Grid) -> Grid:
    """Give the same grid with its first cell at row 0 and column 0, as runs need it."""
    west, _, _, north = grid.bounds(grid.extent)
    return replace(grid, west=west, north=north, extent=Window(0, 0, *grid.extent.shape))


def source_files(given: FeatureInput, grid: Grid) -> RasterSource[RasterInput] | FeatureInput:
    """A mask that can be read cell by cell, or else the input, to be read as shapes.

    A finer mask is read as shapes, so that a patch smaller than a cell is not lost.
    """
    if given.where or given.layer or holds_features(given.path, False):
        return given
    mask = find_raster(RasterInput(**given.model_dump(include=set(Input.model_fields))), grid)
    finer = min(map(cell_metres, mask.headers)) < (1 - ALIGNED) * grid.resolution
    return given if finer else mask


def mask_reader(mask: RasterSource[RasterInput], grid: Grid) -> Callable[[Window], np.ndarray]:
    """Give a function that tells which cells of a window a mask marks."""
    mosaic, shown = Mosaic.of(mask.headers, grid, "nearest"), mask.shown

    def marked(window: Window) -> np.ndarray:
        values = mosaic.read(window)
        if (values > np.floor(values)).any():
            raise InputError(
                f"runout.sources: {shown} holds fractions, so it is not a mask. Give a raster "
                "that is a whole number above 0 on the sources, and 0 or no data elsewhere."
            )
        return values > 0

    return marked


def read_sources(given: FeatureInput, grid: Grid) -> tuple[np.ndarray, list[str]]:
    """Give the sources' shapes in the grid's system, and the notes on their file."""
    features = features_of(given).outlined()
    shapes = project(features, grid).shapes[~shapely.is_missing(features.shapes)]
    return shapes, notes_on("runout.sources", features, grid)


def runs_of(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """The cells of some shapes, counted `from_corner`. Each part of a shape has at least one."""
    pieces, owners = parts(shapes)
    x, y = middles(pieces).T
    runs = bodies(pd.DataFrame({"shape": pieces, "x": x, "y": y}), from_corner(grid))
    runs[:, OWNER] = owners[runs[:, OWNER]]
    return runs


def off_the_dem(given: FeatureInput) -> InputError:
    return InputError(
        f"runout.sources: no source in {unsigned(given.path)} lies on the DEM. Check the file and "
        "its `crs`."
    )


def name_of(given: FeatureInput) -> str:
    """What messages call the tracks."""
    inventory = isinstance(given, InventoryInput)
    return "the inventory" if inventory else f"`runout.tracks` ({unsigned(given.path)})"


def read_tracks(given: FeatureInput, grid: Grid) -> tuple[np.ndarray, int]:
    """Give a sample of the tracks' outlines on a grid, and count all features."""
    sample, count, kinds = np.empty(0, object), 0, np.zeros(3, int)
    for batches in _files_of_tracks(given):
        for features, placed in projected(batches, grid):
            every = placed.shapes
            polygons = every[(shapely.get_dimensions(every) == 2) & on_grid(every, grid)]
            shapes = separate(pd.DataFrame({"shape": polygons}))["shape"].to_numpy()
            sample = sample_of(np.concatenate([sample, shapes]), grid)
            count += len(every) + len(shapes) - len(polygons)
            kinds += features.counts
    if not kinds[2]:
        raise InputError(
            f"runout: {name_of(given)} holds {'lines' if kinds[1] else 'points'} and no polygons, "
            "so it cannot calibrate the angle. Give `runout.tracks` the outlines of whole "
            "landslides, from scar to toe, or set `angle` to degrees or a preset."
        )
    return sample, count


def _files_of_tracks(given: FeatureInput) -> Iterable[Iterator[Features]]:
    if isinstance(given, InventoryInput):
        return map(landslides_in, single_files(given.files))
    return [map(Features.outlined, batches_of(given))]
