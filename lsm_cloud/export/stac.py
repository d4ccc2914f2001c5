"""The STAC item that lists an export."""

from typing import Any

import numpy as np
from pyproj import CRS
from rasterio.warp import transform_bounds

from lsm_cloud.export.cog import file_type
from lsm_cloud.geo.crs import is_site_grid
from lsm_cloud.geo.grid import Grid, Window
from lsm_cloud.report.results import Results
from lsm_cloud.report.sections import SUBJECTS, main_map
from lsm_cloud.report.style import Palette
from lsm_cloud.report.verdict import verdict
from lsm_cloud.store import Raster

PROJECTION = "https://stac-extensions.github.io/projection/v2.0.0/schema.json"
FILE = "https://stac-extensions.github.io/file/v2.1.0/schema.json"
CONTENT = "lsm:content"
# The media type and the role of each kind of file.
KINDS = {
    "tif": ("image/tiff; application=geotiff; profile=cloud-optimized", "data"),
    "gpkg": ("application/geopackage+sqlite3", "data"),
    "csv": ("text/csv", "data"),
    "xlsx": ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "data"),
    "qml": ("application/xml", "style"),
    "svg": ("image/svg+xml", "graphic"),
    "png": ("image/png", "graphic"),
    "pdf": ("application/pdf", "graphic"),
    "html": ("text/html", "metadata"),
}


def asset(name: str) -> dict[str, Any]:
    media, role = KINDS[name.rpartition(".")[2]]
    return {"href": f"./{name}", "type": media, "roles": [role]}


def raster_fields(raster: Raster, palette: Palette, window: Window) -> dict[str, Any]:
    dtype, nodata = file_type(raster, palette)
    crs = CRS(raster.grid.crs)
    code = crs.to_authority(min_confidence=100)
    return {
        "title": raster.attrs.get("long_name", raster.name),
        "data_type": dtype,
        "nodata": "nan" if np.isnan(nodata) else nodata,
        **({"unit": units} if (units := raster.attrs.get("units")) else {}),
        **(
            {"proj:code": ":".join(code)}
            if code
            else {"proj:code": None, "proj:wkt2": crs.to_wkt()}
        ),
        "proj:shape": list(window.shape),
        "proj:transform": list(raster.grid.transform(window))[:6],
    }


def _place(grid: Grid, window: Window) -> dict[str, Any]:
    """The item's `bbox` and `geometry`. A site grid lies on no world map, and has neither."""
    if is_site_grid(grid.crs):
        return {"geometry": None}
    box = transform_bounds(grid.crs, "EPSG:4326", *grid.bounds(window))
    west, south, east, north = box
    # GeoJSON cuts a shape at the antimeridian.
    spans = [(west, east)] if west < east else [(west, 180), (-180, east)]
    rings = [[[[a, south], [b, south], [b, north], [a, north], [a, south]]] for a, b in spans]
    return {"bbox": list(box), "geometry": {"type": "MultiPolygon", "coordinates": rings}}


def item(study: Results, name: str, window: Window, content: str) -> dict[str, Any]:
    """An item with no assets yet. `content` identifies the results, whatever the study's name."""
    score = study.contents.get("score")
    return {
        "type": "Feature",
        "stac_version": "1.1.0",
        "stac_extensions": [],
        "id": name,
        **_place(study.grid, window),
        "properties": {
            "title": f"{SUBJECTS[main_map(study)]}: {study.name}",
            "description": verdict(score) if score else "No model was fitted in this study.",
            "datetime": f"{study.provenance['made']}T00:00:00Z",
            "gsd": study.grid.resolution,
            CONTENT: content,
        },
        "links": [],
        "assets": {},
    }


def add_asset(item: dict[str, Any], name: str, fields: dict[str, Any]) -> None:
    # By name, since files are finished in no fixed order.
    item["assets"] = dict(sorted((item["assets"] | {name: fields}).items()))
    needed = {FILE, PROJECTION} if "proj:shape" in fields else {FILE}
    item["stac_extensions"] = sorted(needed.union(item.get("stac_extensions", ())))


def same_map(stored: dict[str, Any], ours: dict[str, Any]) -> bool:
    """Whether an earlier export was of these results. Without `CONTENT`, its scores must agree."""
    field = CONTENT if CONTENT in stored["properties"] else "description"
    return stored["id"] == ours["id"] and stored["properties"][field] == ours["properties"][field]
