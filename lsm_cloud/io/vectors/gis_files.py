"""Shapes and their fields from a GIS file: a shapefile, GeoPackage, GeoJSON, KML, GeoParquet..."""

import json
import math
import mmap
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import pyarrow.parquet
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from lsm_cloud.errors import InputError
from lsm_cloud.geo.crs import NO_CRS_EITHER
from lsm_cloud.io import files
from lsm_cloud.io.contents import shape_files
from lsm_cloud.io.members import Finder
from lsm_cloud.io.values import fields
from lsm_cloud.io.vectors.shapes import from_text, from_wkb, without_curves
from lsm_cloud.io.vectors.tables import not_text

# The formats in which GDAL finds a feature by its number are read in batches, of at most so many
# features and about so many bytes of shapes. Smaller ones cost more: a GeoPackage seeks slowly.
BATCH, BATCH_BYTES = 100_000, 32 << 20
# The first so many features show how large the others are.
FIRST_FEATURES = 256
_SEEKING = ("GPKG", "ESRI Shapefile", "OpenFileGDB", "FlatGeobuf")
# Picks, from the names of a file's fields, those to read.
Pick = Callable[[list[str]], list[str]]
Read = tuple[np.ndarray, pd.DataFrame, Any]
# GDAL gives the labels of a drawing as points, which would pass for landslides.
_LETTERING = "AcDbM?Text|AcDbAttribute|AcDbDimension|AcDbM?Leader"


def read_parquet(path: str, shown: str, pick: Pick) -> Read:
    try:
        table = geopandas.read_parquet(path)
        shapes, crs = without_curves(table.geometry.to_numpy().copy()), table.crs
    except NotImplementedError:
        # Shapely has met a curve.
        geo = json.loads(pyarrow.parquet.read_schema(path).metadata[b"geo"])
        table, column = pd.read_parquet(path), geo["primary_column"]
        shapes = from_text((wkb or b"").hex() for wkb in table[column])
        crs = geo["columns"][column].get("crs", "OGC:CRS84")
    except (ValueError, OSError, pyarrow.ArrowException) as error:
        raise files.unreadable(shown, error) from None
    # pandas reads the column that was saved as its index back as one.
    table = table.reset_index(drop=not set(table.index.names).isdisjoint([None, *table.columns]))
    return shapes, pd.DataFrame(table[pick(list(table.columns))]), crs


def _layers(path: str) -> dict[str, tuple[str, str]]:
    """List the dataset and GDAL's name of each layer with shapes, by the user's name for it."""
    found = [
        (dataset, name)
        for dataset in shape_files(path)
        for name, shape in pyogrio.list_layers(dataset)
        if shape is not None
    ]
    if len(found) > 1:
        found = [
            (dataset, name)
            for dataset, name in found
            if pyogrio.read_info(dataset, layer=name, force_feature_count=True)["features"]
        ]
    names = [name for _, name in found]
    return {
        name if names.count(name) == 1 else dataset.removeprefix(path).lstrip("/") or name: (
            dataset,
            name,
        )
        for dataset, name in found
    }


def _choose(layers: dict[str, tuple[str, str]], shown: str, layer: str | None, crs: Any) -> list:
    if not layers:
        raise InputError(f"{shown} holds no points, lines or polygons. Check that it is the file.")
    if layer and layer != "*":
        return [layers[fields.find(layers, layer, "layer", shown)]]
    if len(layers) > 1 and not layer:
        unplaced = not crs and any(
            not pyogrio.read_info(dataset, layer=name)["crs"] for dataset, name in layers.values()
        )
        raise InputError(
            f"{shown} has {len(layers)} layers ({fields.listing(layers, 20)}). Choose one with the "
            f"key `layer`, or all with `layer: '*'`.{NO_CRS_EITHER if unplaced else ''}"
        )
    return list(layers.values())


def _require_whole_shapefile(path: str, shown: str) -> None:
    """Refuse a cut shapefile, which GDAL would read as one whose later features have no shape."""
    main = Path(path)
    parts = {files.suffix(part): Path(part) for part in Finder().find(path).stamps}
    for ending in (".shx", ".dbf"):
        if ending not in parts:
            raise InputError(
                f"{shown} lacks its side file {main.stem}{ending}. Keep all the shapefile's "
                "files together."
            )
    for ending in (".shp", ".shx", ".dbf"):
        with parts[ending].open("rb") as file:
            head = file.read(32)
        records = int.from_bytes(head[4:8], "little") * int.from_bytes(head[10:12], "little")
        size = records + int.from_bytes(head[8:10], "little")
        size = size if ending == ".dbf" else 2 * int.from_bytes(head[24:28], "big")
        if parts[ending].stat().st_size < max(size, 32):
            raise files.unreadable(shown, f"{parts[ending].name} is cut short")


def _require_every_feature(geojson: Path, found: int) -> None:
    """Refuse GeoJSON with a feature of a misspelt `type`, which GDAL would pass over."""
    with geojson.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        # Counting a key is far quicker than parsing, and nearly always settles it.
        if sum(1 for _ in re.finditer(b'"geometry"', text)) <= found:
            return
    try:
        listed = len(json.loads(geojson.read_bytes()).get("features", ()))
    except ValueError:
        # GDAL is the more lenient, as with a comma before a closing bracket.
        return
    if listed > found:
        raise InputError(
            f"Of the {listed:,} features of {geojson.name}, only {found:,} are valid GeoJSON. "
            'Give each of them `"type": "Feature"`, spelt just so.'
        )


def _read_layer(dataset: str, name: str, encoding: str | None, pick: Pick) -> Iterator[Read]:
    info = pyogrio.read_info(dataset, layer=name, encoding=encoding)
    # pyogrio takes a shapefile that declares no encoding for Latin-1, which would garble it.
    if not encoding and info["encoding"] == "ISO-8859-1":
        encoding = "UTF-8"
        info = pyogrio.read_info(dataset, layer=name, encoding=encoding)
    if info["driver"] == "GeoJSON" and Path(dataset).is_file():
        _require_every_feature(Path(dataset), info["features"])
    columns = pick(list(info["fields"]))
    # GDAL would take a text such as 25/04/18 for a date, with the year first.
    options = {"DATE_AS_STRING": "YES"} if info["driver"] == "GeoJSON" else {}
    types = {} if options else dict(zip(info["fields"], info["dtypes"], strict=True))
    days = [column for column in columns if types.get(column) == "datetime64[D]"]
    dated = {column: _days_as_text(dataset, name, column, encoding) for column in days}
    drawing = info["driver"] == "DXF"
    seeks = info["driver"] in _SEEKING
    batch = _batch_size(dataset, name, encoding, info["features"]) if seeks else None
    last, given = -1, 0
    for first in range(0, info["features"], batch) if batch else [0]:
        meta, records, shapes, values = pyogrio.raw.read(
            dataset,
            layer=name,
            encoding=encoding,
            columns=None if drawing else [column for column in columns if column not in days],
            force_2d=True,
            datetime_as_string=True,
            skip_features=first,
            max_features=batch,
            return_fids=True,
            **options,
        )
        if info["driver"] == "ESRI Shapefile":
            # Its deleted records are skipped but not read, so a batch runs on into the next.
            new, last = records > last, records.max(initial=last)
            shapes, values = shapes[new], [column[new] for column in values]
        read = dict(zip(meta["fields"], values, strict=True))
        read |= {column: texts[given : given + len(shapes)] for column, texts in dated.items()}
        given += len(shapes)
        shapes, table = from_wkb(shapes), pd.DataFrame(read, range(len(shapes)))
        if drawing:
            lettering = table["SubClasses"].str.contains(_LETTERING, na=False).to_numpy()
            # The widely used release 12 of the format names no classes.
            labels = table["Text"].notna().to_numpy() & (shapely.get_dimensions(shapes) == 0)
            shapes, table = shapes[~(lettering | labels)], table[~(lettering | labels)]
        yield shapes, table, meta["crs"]


def _batch_size(dataset: str, layer: str, encoding: str | None, count: int) -> int | None:
    """Give the features in each of a layer's even batches, or None if one holds them all."""
    most = BATCH
    if count > FIRST_FEATURES:
        options = {"layer": layer, "encoding": encoding, "max_features": FIRST_FEATURES}
        first = pyogrio.raw.read(dataset, columns=[], **options)[2]
        size = sum(len(shape) for shape in first if shape) / FIRST_FEATURES
        most = min(most, math.ceil(BATCH_BYTES / max(size, 1)))
    return math.ceil(count / math.ceil(count / most)) if count > most else None


def _days_as_text(dataset: str, layer: str, field: str, encoding: str | None) -> np.ndarray:
    """Read a field of dates as text, since pyogrio stops at a day that the calendar lacks."""
    field, layer = (re.sub(r'(["\\])', r"\\\1", name) for name in (field, layer))
    sql = f'SELECT CAST("{field}" AS character(10)) FROM "{layer}"'
    read = pyogrio.raw.read(
        dataset, sql=sql, sql_dialect="OGRSQL", read_geometry=False, encoding=encoding
    )
    return read[3][0]


def read_vector(
    path: str, shown: str, layer: str | None, encoding: str | None, crs: Any, pick: Pick
) -> Iterator[Read]:
    """Read the shapes, picked fields and CRS of each layer asked for, a large one in batches."""
    for dataset in shape_files(path):
        if files.suffix(dataset) == ".shp":
            _require_whole_shapefile(dataset, shown)
    try:
        for dataset, name in _choose(_layers(path), shown, layer, crs):
            yield from _read_layer(dataset, name, encoding, pick)
    except (UnicodeError, LookupError) as error:
        raise not_text(shown, encoding, error) from None
    except (DataSourceError, DataLayerError) as error:
        cause = str(error).replace(path, Path(path).name).partition("; It might help")[0]
        raise files.unreadable(shown, cause) from None
