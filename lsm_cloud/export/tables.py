"""Tables for spreadsheets, in which a name from a user's file is never taken for a formula."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# A negative number that is held as text, as a longitude from a table is, needs no guard.
FORMULA = re.compile(r"^(?=\s*[=+\-@])(?!-\d+([.,]\d+)?\Z)")
SHEET_NAME, SHEET_ROWS = 31, 1_048_575
# It may have more cells than a workbook can comfortably hold.
NOT_IN_WORKBOOK = "samples"


def write_csv(table: pd.DataFrame, path: Path | TextIO) -> None:
    """Write UTF-8 with a byte-order mark for Excel. Text like a formula gets an apostrophe."""

    def guarded(value: object) -> object:
        return FORMULA.sub("'", value) if isinstance(value, str) else value

    words = {
        name: column.map(guarded) for name, column in table.items() if column.dtype.kind == "O"
    }
    table = table.assign(**words).rename(columns=guarded)
    # Arrow writes numbers several times as fast as pandas, but would put all text in quotes.
    if words or not isinstance(path, Path) or min(table.shape) < 2:
        table.to_csv(path, index=False, encoding="utf-8-sig")
        return
    cells = pa.table({str(name): _as_text(column) for name, column in table.items()})
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as file:
        file.write(table.head(0).to_csv(index=False, lineterminator="\n").encode("utf-8-sig"))
        pyarrow.csv.write_csv(cells, file, options)


def _as_text(column: pd.Series) -> pa.Array:
    """Write numbers, dates and truth values so that they read back as the same type."""
    if column.dtype.kind not in "iuf":
        return pa.array(column.astype(str).to_numpy(), pa.large_string(), column.isna().to_numpy())
    digits = pa.array(column).cast(pa.string())
    if column.dtype.kind != "f":
        return digits
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(digits, "-"))
    return pc.if_else(whole, pc.binary_join_element_wise(digits, ".0", ""), digits)


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write each table on a sheet of its own, except those that are too large."""
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        for number, (name, table) in enumerate(tables.items()):
            if name == NOT_IN_WORKBOOK or len(table) > SHEET_ROWS:
                continue
            if len(name) > SHEET_NAME or name.lower() in map(str.lower, writer.sheets):
                name = f"{name[: SHEET_NAME - 4]}~{number}"
            sheet = writer.book.add_worksheet(name)
            # None leaves an empty cell to the usual writer.
            sheet.add_write_handler(
                str, lambda to, *cell: to.write_string(*cell) if cell[2] else None
            )
            table.to_excel(writer, sheet_name=name, index=False, freeze_panes=(1, 0))
            sheet.set_column(0, len(table.columns), 16)
