"""Look over the sources and the tracks for `lsm check`."""

import numpy as np

from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.geo.runs import by_tile, cells_of
from lsm_cloud.inputs.content import Read
from lsm_cloud.inputs.inspection import Inspection, require_files
from lsm_cloud.inputs.settings import FeatureInput, InventoryInput
from lsm_cloud.inputs.sources import RasterSource
from lsm_cloud.runout import calibration, reading
from lsm_cloud.runout.settings import Runout


def inspect_runout(found: Inspection, settings: Runout, inventory: InventoryInput | None) -> None:
    """Add the problems and notes of these inputs to `found`."""
    files = [own for own in (settings.sources, settings.tracks) if isinstance(own, FeatureInput)]
    for given in files:
        with found.noting():
            require_files(given)
    if not (found.layout and found.heights):
        return
    grid = found.layout.grid.covering(found.layout.footprint)
    if isinstance(settings.sources, FeatureInput):
        with found.noting():
            require_files(settings.sources)
            found.said += _inspect_sources(settings.sources, grid, found.heights)
    if settings.angle == "calibrate" and (tracks := settings.tracks or inventory):
        with found.noting():
            require_files(*(tracks.files if isinstance(tracks, InventoryInput) else [tracks]))
            _inspect_tracks(tracks, grid, found.heights)


def _inspect_sources(given: FeatureInput, grid: Grid, heights: Read) -> list[str]:
    if isinstance(files := reading.source_files(given, grid), RasterSource):
        marked = reading.mask_reader(files, grid)
        on_dem = [
            (own := marked(t)).any() and np.isfinite(heights(t)[own]).any() for t in grid.tiles()
        ]
        if not any(on_dem):
            raise reading.off_the_dem(given)
        return []
    shapes, notes = reading.read_sources(given, grid)
    for tile, runs in by_tile(reading.runs_of(shapes, grid), reading.from_corner(grid)):
        _, rows, cols = cells_of(runs)
        window = Window(tile.row + grid.extent.row, tile.col + grid.extent.col, *tile.shape)
        if np.isfinite(heights(window)[rows - tile.row, cols - tile.col]).any():
            return notes
    raise reading.off_the_dem(given)


def _inspect_tracks(given: FeatureInput, grid: Grid, heights: Read) -> None:
    shapes, count = reading.read_tracks(given, grid)
    tops = set()
    for shape in shapes:
        if track := calibration.track_of(shape, grid, heights):
            tops.add(track.top)
        if len(tops) >= calibration.FEWEST_TRACKS:
            return
    calibration.require_enough(len(tops), count, reading.name_of(given))
