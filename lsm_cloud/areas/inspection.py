"""Look over the regions, summaries and exposed layers for `lsm check`."""

from collections.abc import Mapping

from lsm_cloud.areas.amounts import CellAmounts
from lsm_cloud.areas.reading import is_raster, notes_on, read_areas, read_pieces
from lsm_cloud.areas.settings import Areas, Exposed
from lsm_cloud.geo.datums import datum_notes
from lsm_cloud.inputs.inspection import Inspection, require_files
from lsm_cloud.inputs.sources import find_raster


def inspect_areas(
    found: Inspection, areas: Mapping[str, Areas], exposure: Mapping[str, Exposed]
) -> None:
    """Add their problems to `found`."""
    for name, polygons in areas.items():
        with found.noting():
            require_files(polygons)
            outline = read_areas(name, polygons)[0]
            if found.sample:
                found.sample.held_by(outline, name, polygons)
                found.said += notes_on(name, outline, found.sample.grid)
    for name, exposed in exposure.items():
        with found.noting():
            require_files(exposed)
            if found.grid and is_raster(exposed):
                source = find_raster(exposed, found.grid)
                CellAmounts.of(source.headers, found.grid)
                found.said += datum_notes(name, [file.crs for file in source.headers], found.grid)
            elif found.grid:
                found.said += read_pieces(name, exposed, found.grid)[2]["notes"]
