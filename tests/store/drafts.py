"""The least that a version can be published with."""

GRID = {"crs": "", "resolution": 1, "west": 0, "north": 0, "extent": [0, 0, 1, 1], "tile": 1}
DEM = {"artefact": "dem", "name": "dem", "dtype": "float32", "present": "", "attrs": {}}


def draft(*artefacts, **fields):
    contents = {"name": "", "grid": GRID, "dem": {"grid": GRID, "raster": DEM}, "notes": []}
    contents |= {group: {} for group in ("sources", "factors", "maps", "areas", "tables")}
    about = {"created": "", "lsm_cloud": "", "seconds": {}}
    return {**about, "contents": contents, "artefacts": list(artefacts), **fields}
