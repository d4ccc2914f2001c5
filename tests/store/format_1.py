"""How `format_1.tar.xz` was made: this file, run with commit d8b0842 of lsm_cloud on the path.

    python tests/store/format_1.py EMPTY_FOLDER

The archive holds generated inputs, `study.yaml`, a store of two versions, and `recorded.json` with
what that release read from each version. It stands for users' stores, so it is never made again.
"""

import hashlib
import json
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import lsm_cloud

ARCHIVE = Path(__file__).with_name("format_1.tar.xz")
STUDY = """name: format one
store: store
dem: dem.tif
grid: {tile: 64}
inventory: {path: landslides.gpkg, surveyed: all}
factors: [slope, aspect, twi]
layers:
  lithology:
    path: lithology.tif
    kind: categorical
    names: {1: granite, 2: sandstone, 3: shale, 4: schist}
  distance_to_faults: {path: faults.gpkg, kind: distance}
regions: {path: regions.gpkg, field: name, models: separate, min_landslides: 20}
exposure: {roads: roads.gpkg}
validation: {folds: 3}
insar:
  tracks:
    ascending: {path: interferograms/ascending, format: hyp3}
    descending: {path: interferograms/descending, format: licsar}
"""


def digest(values):
    """Stands for an array or a column, whatever type a library gives its numbers or its text."""
    values = np.asarray(values)
    if values.dtype.kind in "fiub":
        data = np.nan_to_num(values.astype("<f8"), nan=-1e300).tobytes()
    elif values.dtype.kind == "M":
        data = values.astype("<M8[s]").tobytes()
    else:
        data = json.dumps([None if pd.isna(v) is True else str(v) for v in values.flat]).encode()
    return f"{'x'.join(map(str, values.shape))} {hashlib.sha256(data).hexdigest()[:12]}"


def stored_values(study):
    """A digest of every variable and column that a study gives."""
    groups = {"factors": study.factors, "maps": study.maps, "motion": study.motion}
    for track, dataset in study.deformation.items():
        groups |= {f"deformation/{track}": dataset, f"stack/{track}": study.stack(track)}
    found = {
        f"{group}/{name}": digest(dataset[name])
        for group, dataset in groups.items()
        for name in (*dataset.data_vars, "x", "y")
    }
    tables = {f"tables/{name}": table for name, table in study.tables.items()}
    for name, table in {**tables, "candidates": study.candidates.to_wkt()}.items():
        found |= {f"{name}/{column}": digest(table[column]) for column in table}
    return found | {"report": hashlib.sha256(Path(study.report).read_bytes()).hexdigest()}


def predictions(study):
    rows = study.tables["samples"][list(study.model.feature_names_in_)].iloc[::97]
    return study.model.predict_proba(rows)[:, 1].tolist()


def exported_values(folder):
    """A digest of the cells of each exported raster, and None for any other file."""
    found = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        found[name := path.relative_to(folder).as_posix()] = None
        if path.suffix == ".tif":
            with rasterio.open(path) as file:
                found[name] = digest(file.read(1))
    return found


def _make(folder):
    import shutil
    from dataclasses import replace

    import geopandas as gpd
    import shapely

    from lsm_cloud.demo import insar
    from lsm_cloud.demo.study import generate
    from lsm_cloud.geo.grid import Grid, Window

    generate(folder, size=96, landslides=90)
    shutil.rmtree(folder / "interferograms")
    (folder / "rainfall.tif").unlink()
    halves = [shapely.box(x, 5_147_600, x + 1200, 5_150_000) for x in (490_000, 491_200)]
    regions = gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=32633)
    regions.to_file(folder / "regions.gpkg")
    with rasterio.open(folder / "dem.tif") as file:
        heights = file.read(1).reshape(32, 3, 32, 3).mean(axis=(1, 3))
    rng = np.random.default_rng(1)
    pixels = Grid("EPSG:32633", 75.0, 490_000.0, 5_150_000.0, Window(0, 0, 32, 32), 32)
    scene = insar.plant_slides(pixels, heights, 1, rng, (80, 90), (3, 3.5))
    weather = replace(insar.Weather(), delay=1, layering=0, unwrapping=0)
    writers = {"ascending": insar.write_hyp3, "descending": insar.write_licsar}
    pairs = {
        # Rounded, so that the archive is small.
        name: [
            pair._replace(
                phase=np.round(pair.phase * 16) / 16, coherence=np.round(pair.coherence * 16) / 16
            )
            for pair in insar.interferograms(scene, insar.HEADINGS[name], 12, rng, weather, 2, 36)
        ]
        for name in writers
    }
    recorded = {}
    for version, dates, model in ((1, slice(-2), "models: [logistic]\n"), (2, slice(None), "")):
        for name, write in writers.items():
            track = folder / "interferograms" / name
            write(track, pairs[name][dates], pixels, insar.HEADINGS[name])
        (folder / "study.yaml").write_text(STUDY + model)
        study = lsm_cloud.run(folder / "study.yaml", workers=1)
        export = study.export("maps", "factors", "motion", "vectors", "tables", to=folder / "out")
        recorded[version] = {
            "stored": stored_values(study),
            "predictions": predictions(study),
            "exported": exported_values(export),
            "notes": study.notes,
        }
        shutil.rmtree(export)
    (folder / "recorded.json").write_text(json.dumps(recorded, indent=1))

    def anonymous(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        archive.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    _make(Path(sys.argv[1]).resolve())
