"""Points or shapes from a CSV file or a spreadsheet."""

import csv
import io
import re
import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from python_calamine import CalamineError, CalamineWorkbook

from lsm_cloud.errors import InputError
from lsm_cloud.geo.crs import DEGREES, NO_CRS_EITHER, parse
from lsm_cloud.io import files
from lsm_cloud.io.values import fields
from lsm_cloud.io.values.keywords import keyword
from lsm_cloud.io.vectors.shapes import from_text

SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# The header is the first row, among so many, that names both coordinates.
HEADER_ROWS = 50
_AROUND = r"(?:point|coord|coordinate|utm|gps|decimal|centroid)?(?:{})"
_AROUND += r"(?:coord|coordinate|utm|m|dd|deg|degrees|decimal|decimaldegrees|wgs84|e|n)?\d*"
_LONGITUDE = re.compile(_AROUND.format("longitude?|longitudine|long|lon|lng|boylam|经度"))
_LATITUDE = re.compile(_AROUND.format("latitude?|latitudine|lat|enlem|纬度"))
_EASTING = re.compile(_AROUND.format("x|easting|east|este|rechtswert") + "|utme|e")
_NORTHING = re.compile(_AROUND.format("y|northing|north|norte|hochwert") + "|utmn|n")
_WKT = re.compile("(the|e?wk[tb])?geom(etry)?(e?wk[tb])?|e?wk[tb]|shapewkt|geojson")
_TOTAL = re.compile("(grand|sub)?totals?|totale|sum|summe|suma|gesamt|toplam|合计|总计")
_UNIT = re.compile(r"\W*(m|m2|km2?|ha|ft|deg(rees)?|dd|[cm]m/(y|yr|year|a))?\W*|[(\[].*[)\]]")
# The columns that may follow one of whole degrees, in this order.
_ANGLE_PARTS = [
    re.compile(rf"(lon|lat)?(g|g?itude?)?({part})(lon|lat)?g?\d*")
    for part in ("min(ut[eo]s?)?", "se[cg]([ou]ndo?s?)?", "hem(isphere)?|ns|ew|dir|ref")
]
_LIMIT_IN_USE = threading.Lock()


def _named(header: Sequence[Any], *patterns: re.Pattern[str]) -> list[int]:
    folded = [fields.fold(name) for name in header]
    return [i for i, name in enumerate(folded) if any(p.fullmatch(name) for p in patterns)]


def _is_header(row: Sequence[Any], x: str | None, y: str | None) -> bool:
    folded = {fields.fold(name) for name in row}
    has_x = fields.fold(x) in folded if x else _named(row, _LONGITUDE, _EASTING)
    has_y = fields.fold(y) in folded if y else _named(row, _LATITUDE, _NORTHING)
    return bool((has_x and has_y) or (not x and not y and _named(row, _WKT)))


def _no_header(shown: str, rows: list[list[Any]], x: str | None, y: str | None) -> InputError:
    names = max(
        ([str(name) for name in row if str(name).strip()] for row in rows), key=len, default=[]
    )
    if not names:
        return InputError(f"The file {shown} is empty. Save or fetch it again.")
    for wanted in filter(None, (x, y)):
        fields.find(names, wanted, "column", shown)
    return InputError(
        f"{shown} has no columns named like x and y, or longitude and latitude. It has: "
        f"{fields.listing(names, 40)}. Name the two with the keys `x` and `y`."
    )


@contextmanager
def _long_cells(length: int) -> Iterator[None]:
    """Lift the csv module's limit for a while, since a cell may hold a whole outline as WKT."""
    with _LIMIT_IN_USE:
        before = csv.field_size_limit(max(csv.field_size_limit(), length))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _text_rows(path: str, shown: str, encoding: str | None, x: str | None, y: str | None) -> Any:
    try:
        text = Path(path).read_bytes().decode(encoding or "utf-8").lstrip("\ufeff").rstrip("\x1a")
    except (UnicodeError, LookupError) as error:
        raise not_text(shown, encoding, error) from None
    except OSError as error:
        raise files.unreadable(shown, error.strerror) from None
    if "\0" in text[:4]:
        raise not_text(shown, encoding, "it starts with zero bytes")
    text = text.replace("\0", "")

    def rows(delimiter: str) -> Any:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    seen: list[list[Any]] = []
    with _long_cells(len(text)):
        for delimiter in ",;\t| ":
            head = list(islice(rows(delimiter), HEADER_ROWS))
            # Split at spaces, a title or a mistyped header would pass for column names.
            if delimiter == " " and max(map(len, seen), default=0) > 1:
                break
            if any(_is_header(row, x, y) for row in head):
                return list(rows(delimiter))
            seen += head
    raise _no_header(shown, seen, x, y)


def not_text(shown: str, encoding: str | None, cause: object) -> InputError:
    return InputError(
        f"{shown} is not text in the encoding {encoding or 'UTF-8'} ({cause}). Name its encoding "
        "with the key `encoding`, such as cp1252, utf-16 or gbk, or save it as UTF-8."
    )


def _sheet_rows(path: str, shown: str, layer: str | None, x: str | None, y: str | None) -> Any:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            names = [fields.find(names, layer, "sheet", shown)] if layer else names
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
                for name in names
            }
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise files.unreadable(shown, error) from None
    usable = [
        name
        for name, rows in sheets.items()
        if any(_is_header(row, x, y) for row in rows[:HEADER_ROWS])
    ]
    if not usable:
        raise _no_header(shown, [r for rows in sheets.values() for r in rows[:HEADER_ROWS]], x, y)
    if len(usable) > 1:
        raise InputError(
            f"{shown} has coordinates on {len(usable)} sheets ({fields.listing(usable)}). "
            "Choose one with the key `layer`."
        )
    return sheets[usable[0]]


def _frame(rows: list[list[Any]], shown: str, x: str | None, y: str | None) -> pd.DataFrame:
    """Index the rows under the header by line, less blanks, its repeats, units and totals."""
    heads = [index for index, row in enumerate(rows[:HEADER_ROWS]) if _is_header(row, x, y)]
    # A title such as "Landslides, x, y in metres" is followed at once by the true header.
    start = next(index for index in heads if index + 1 not in heads)
    header = [str(name).strip() for name in rows[start]]
    body = {
        line: row
        for line, row in enumerate(rows[start + 1 :], start + 2)
        if row != rows[start] and any(str(cell).strip() for cell in row)
    }
    if all(_UNIT.fullmatch(keyword(str(cell))) for cell in body.get(start + 2, ())):
        body.pop(start + 2, None)
    last = max(body, default=0)
    if last and _TOTAL.fullmatch(fields.fold(next(c for c in body[last] if str(c).strip()))):
        del body[last]
    for line, row in body.items():
        if len(row) > len(header) and any(str(cell).strip() for cell in row[len(header) :]):
            raise InputError(
                f"Line {line} of {shown} has {len(row)} values under {len(header)} column names. "
                "Quote the values that hold the separator, such as numbers with a decimal comma."
            )
    table = pd.DataFrame(list(body.values()), list(body), dtype=object)
    return table.reindex(columns=range(len(header))).set_axis(header, axis="columns")


def _typed(table: pd.DataFrame, index: int) -> pd.Series:
    """Join a column of whole degrees with any of minutes, seconds and hemisphere that follow it."""
    own = table.iloc[:, index]
    parts: list[pd.Series] = []
    for pattern in _ANGLE_PARTS:
        following = index + 1 + len(parts)
        if _named(table.columns[following : following + 1], pattern):
            parts.append(fields.words(table.iloc[:, following]))
        elif not parts:
            return own
    whole = fields.numbers(own)
    if ((whole % 1 > 0) | (np.abs(whole) > 360)).any():
        return own
    return (fields.words(own) + "°").str.cat(parts, " ").mask(fields.blank(own)).rename(own.name)


def _coordinate(
    table: pd.DataFrame, found: list[int], key: str, shown: str, also: str
) -> tuple[np.ndarray, pd.Series]:
    """Read the one column meant, as numbers and as typed. Copies, as a join leaves, are one."""
    typed = [_typed(table, index) for index in found]
    columns = [fields.coordinates(column) for column in typed]
    if any(not np.array_equal(column, columns[0], equal_nan=True) for column in columns):
        raise InputError(
            f"{shown} has {len(found)} columns that could be {key}, with different values: "
            f"{fields.listing(table.columns[found])}. Choose with the keys `x` and `y`.{also}"
        )
    wrong = typed[0][np.isnan(columns[0])]
    wrong = wrong[wrong.astype(str).str.contains(r"(?i)^\W*[nsewo]?\W*\d")]
    if len(wrong):
        raise InputError(
            f"Line {wrong.index[0]} of {shown} has '{wrong.iloc[0]}' under '{wrong.name}', which "
            "is not a coordinate. Mend it, or leave the cell empty."
        )
    return columns[0], typed[0]


def _settle_the_letter_o(longitudes: np.ndarray, typed: pd.Series) -> tuple[np.ndarray, bool]:
    """Take O for east beside a W. Also tell whether it stands alone, and so could be either."""
    if not re.search("[oO]", "".join(map(str, typed[longitudes < 0]))):
        return longitudes, False
    letters = fields.words(typed).str.lower().str.findall("^[a-z]+|[a-z]+$").str.join("")
    letters = letters.str.removeprefix("s").to_numpy()
    if "w" in letters:
        return np.where(letters == "o", -longitudes, longitudes), False
    return longitudes, "o" in letters and not (longitudes > 0).any()


def _mark_their_middles(points: np.ndarray, shapes: np.ndarray) -> bool:
    """Tell whether a table's points only stand for its lines and polygons, in the same system."""
    drawn = shapely.get_dimensions(shapes) > 0
    near = shapely.dwithin(points[drawn], shapes[drawn], shapely.length(shapes[drawn]))
    return bool(2 * near.sum() > drawn.sum())


def read_table(
    path: str,
    shown: str,
    layer: str | None,
    encoding: str | None,
    crs: str | None,
    x: str | None,
    y: str | None,
) -> tuple[np.ndarray, pd.DataFrame, str | None]:
    """Read the shapes (None for a row with no position), the columns, and any CRS that names tell.

    The columns' attribute `east_or_west` says whether the longitudes leave their sign in doubt.
    """
    if files.suffix(path) in SHEET_SUFFIXES:
        rows = _sheet_rows(path, shown, layer, x, y)
    else:
        rows = _text_rows(path, shown, encoding, x, y)
    table = _frame(rows, shown, x, y)
    header = list(table.columns)
    across, up = _named(header, _LONGITUDE, _EASTING), _named(header, _LATITUDE, _NORTHING)
    # A table with both kinds of coordinates is read in the kind that `crs` is for.
    projected = crs and not parse(crs, shown).is_geographic
    pair = (_EASTING, _NORTHING) if projected else (_LONGITUDE, _LATITUDE)
    if all(_named(header, pattern) for pattern in pair):
        across, up = (_named(header, pattern) for pattern in pair)
    drawn = [] if x or y else _named(header, _WKT)
    shapes = from_text(fields.words(table.iloc[:, drawn[0]])) if drawn else None
    if shapes is not None and not (across and up):
        return shapes, table, None
    also = "" if crs or _named(header, _LONGITUDE) else NO_CRS_EITHER
    found = []
    for key, wanted, usual in (("x", x, across), ("y", y, up)):
        # A column named only E or N is a coordinate for want of any other.
        usual = [i for i in usual if fields.fold(header[i]) not in ("e", "n")] or usual
        usual = [header.index(fields.find(header, wanted, "column", shown))] if wanted else usual
        found.append(_coordinate(table, usual, key, shown, also))
    (east, typed_east), (north, typed_north) = found
    east, table.attrs["east_or_west"] = _settle_the_letter_o(east, typed_east)
    points = np.where(np.isnan(east + north), np.array(None), shapely.points(east, north))
    if shapes is not None and _mark_their_middles(points, shapes):
        points = np.where(shapely.is_missing(shapes), points, shapes)
    in_degrees = len(_named([typed_east.name, typed_north.name], _LONGITUDE, _LATITUDE)) == 2
    return points, table, DEGREES if in_degrees else None
