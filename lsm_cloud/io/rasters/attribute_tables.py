"""The names of a raster's classes, from its attribute table or its category names."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from lsm_cloud.errors import InputError
from lsm_cloud.io import files
from lsm_cloud.io.copies import beside, on_disk
from lsm_cloud.io.gdal import open_dataset
from lsm_cloud.io.gdal_files import reading
from lsm_cloud.io.rasters.band_xml import band_xml, first_source
from lsm_cloud.io.rasters.raster_file import RasterFile
from lsm_cloud.io.values import fields
from lsm_cloud.io.values.classes import legend_of

# GDAL's numbers for what a column is used for: the class's name, its least code, and its only code.
NAME, LEAST, CODE = "2", "3", "5"
# ERDAS calls the column of names so, whatever it was called in the file that it was made from.
ERDAS_NAMES = "Class_Names"
_NAME_COLUMN = re.compile("class(names?)?|names?|label|category|legend")
# A table's rows by their codes, and the column that it marks as the names.
Table = tuple[pd.DataFrame, str | None]


def mosaic_legend(tiles: Sequence[RasterFile], column: str | None) -> dict[int, str]:
    """Gather the names in all the tiles' tables, each of which may list only its own classes."""
    legend = raster_legend(tiles[0], column)
    for tile in tiles[1:] if legend else ():
        for code, name in raster_legend(tile, column).items():
            if legend.setdefault(code, name) != name:
                raise InputError(
                    f"The code {code} is '{name}' in {files.unsigned(tile.location)}, but "
                    f"'{legend[code]}' in another file of the layer. Give the files one legend "
                    "in your GIS; or, if those are one class, give `names` as a mapping."
                )
    return legend


def raster_legend(file: RasterFile, column: str | None) -> dict[int, str]:
    """Read the names in `column`; by default the one marked as names, or the briefest of text."""
    shown = files.unsigned(file.location)
    table, marked = _table(file.location, file.variable, file.band) or _flags(*file.flags)
    if column and table.empty:
        raise InputError(
            f"{shown} has no attribute table with a column '{column}'. "
            "Give `names` as a mapping, such as {1: forest, 2: grass}."
        )
    texts = [name for name in table if _is_text(table[name])]
    if column and (texts != [ERDAS_NAMES] or fields.fold(column) in map(fields.fold, table)):
        column = fields.find(table.columns, column, "attribute", shown)
    elif texts:
        column = min(
            texts,
            key=lambda name: (
                name != marked,
                not _NAME_COLUMN.fullmatch(fields.fold(name)),
                -table[name].nunique(),
                fields.words(table[name]).str.len().sum(),
            ),
        )
    return legend_of(table.index.to_numpy(), table[column]) if column else {}


def _is_text(values: pd.Series) -> bool:
    return bool(np.isnan(fields.numbers(values)).all() and not fields.blank(values).all())


def _value_column(table: pd.DataFrame) -> str | None:
    return next((name for name in table if fields.fold(name) == "value"), None)


def _table(location: str, variable: str | None, band: int) -> Table | None:
    if files.suffix(location) == ".zarr":
        return None
    with reading(location), open_dataset(location, variable) as dataset:
        band = min(band, dataset.count)
        found = _esri_table(location) or _gdal_table(band_xml(dataset, band))
        source = first_source(location, dataset, band)
    return _table(source[0], None, source[1]) if source and not found else found


def _esri_table(location: str) -> Table | None:
    """Read the .vat.dbf that ArcGIS leaves beside a raster, as GDAL does only from 3.11 on."""
    if not (side := beside(location, ".vat.dbf")):
        return None
    try:
        with on_disk(side) as path:
            table = pyogrio.read_dataframe(path, read_geometry=False)
    except (DataSourceError, DataLayerError) as error:
        raise files.unreadable(side, error) from None
    codes = _value_column(table)
    return (table.set_axis(fields.numbers(table[codes])), None) if codes else None


def _gdal_table(band: ElementTree.Element) -> Table | None:
    if (table := band.find("GDALRasterAttributeTable")) is not None:
        found = _by_code(table)
        if any(_is_text(found[0][name]) for name in found[0]):
            return found
    if names := [name.text for name in band.iterfind("CategoryNames/Category")]:
        return pd.DataFrame({"name": names}), "name"
    return None


def _flags(values: str, meanings: str) -> Table:
    """Read the classes of a variable, as the CF conventions name them."""
    codes, names = re.findall(r"-?\d+(?:\.\d*)?", values), meanings.split()
    if len(codes) != len(names):
        return pd.DataFrame(), None
    return pd.DataFrame({"name": names}, list(map(float, codes))), "name"


def _by_code(node: ElementTree.Element) -> Table:
    """Index GDAL's table by its codes, which are the rows' numbers if no column holds them."""
    uses = [field.findtext("Usage") for field in node.iterfind("FieldDefn")]
    names = [field.findtext("Name") for field in node.iterfind("FieldDefn")]
    table = pd.DataFrame([[cell.text for cell in row] for row in node.iterfind("Row")], None, names)
    table = table.loc[:, ~table.columns.duplicated()]
    # Some programs give every column the same use.
    used_for = {use: name for name, use in zip(names, uses, strict=True) if uses.count(use) == 1}
    if column := _value_column(table) or used_for.get(CODE) or used_for.get(LEAST):
        codes = fields.numbers(table[column])
    else:
        first, step = float(node.get("Row0Min", 0)), float(node.get("BinSize", 1))
        # Bins may be centred on the codes, from -0.5.
        codes = np.ceil(first + step * np.arange(len(table)))
    return table.set_axis(codes), used_for.get(NAME)
