"""Look over the regions, summaries and exposed layers for `lsm check`."""

from collections.abc import Mapping

from lsm_cloud.areas.amounts import CellAmounts
from lsm_cloud.areas.reading import raster_notes, read_areas, read_exposed
from lsm_cloud.areas.settings import Areas, Exposed
from lsm_cloud.inputs.coverage import notes_on
from lsm_cloud.inputs.inspection import Inspection, require_files
from lsm_cloud.inputs.sources import RasterSource, batches_of, raster_or_features


def inspect_areas(
    found: Inspection, areas: Mapping[str, Areas], exposure: Mapping[str, Exposed]
) -> None:
    """Add the problems and notes of these inputs to `found`."""
    for name, polygons in areas.items():
        with found.noting():
            require_files(polygons)
            outline = read_areas(name, polygons, bare=True)[0]
            if found.sample:
                found.sample.held_by(batches_of(polygons), name, polygons)
                found.said += notes_on(name, outline, found.sample.grid)
    for name, exposed in exposure.items():
        with found.noting():
            require_files(exposed)
            given = found.grid and raster_or_features(exposed, found.grid)
            if found.grid and isinstance(given, RasterSource):
                CellAmounts.of(given.headers, found.grid)
                found.said += raster_notes(name, given, found.grid)
            elif found.grid:
                found.said += read_exposed(name, exposed, found.grid).notes
