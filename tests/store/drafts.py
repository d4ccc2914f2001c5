"""The least that an artefact can be finished with, and a version published with."""

from lsm_cloud.store.artefact import Artefact, finish

GRID = {"crs": "", "resolution": 1, "west": 0, "north": 0, "extent": [0, 0, 1, 1], "tile": 1}
DEM = {"artefact": "dem", "name": "dem", "dtype": "float32", "present": "", "attrs": {}}


def made(store, name, make=lambda artefact: None, **facts):
    make(artefact := Artefact.of(store, name))
    finish(artefact, facts)
    return artefact


def draft(*artefacts, **fields):
    contents = {"name": "", "grid": GRID, "dem": {"grid": GRID, "raster": DEM}, "notes": []}
    contents |= {group: {} for group in ("sources", "factors", "maps", "areas", "tables")}
    about = {"created": "", "lsm_cloud": "", "seconds": {}}
    return {**about, "contents": contents, "artefacts": list(artefacts), **fields}
