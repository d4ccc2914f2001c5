"""A user's table as numbers, with the kind of each column."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lsm_cloud.errors import InputError, unknown

Columns = Iterable[str | int] | None


def text_as_codes(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, pd.Index]]:
    """The table with text and pandas categories as codes from 0 up, and their values by column."""
    table, levels = table.copy(deep=False), {}
    for place, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column.infer_objects()):
            codes, levels[place] = pd.factorize(column, sort=True)
            table.isetitem(place, np.where(codes < 0, np.nan, codes))
    return table, levels


def kinds_of(
    names: Sequence[Any], text: Iterable[int], categorical: Columns, circular: Columns
) -> list[str]:
    """Each column's kind. The columns are given by name or by place."""
    kinds = ["continuous"] * len(names)
    chosen = {
        "categorical": [*text, *places(names, categorical)],
        "circular": places(names, circular),
    }
    for kind, own in chosen.items():
        for place in own:
            if kinds[place] not in ("continuous", kind):
                raise InputError(f"'{names[place]}' is both categorical and circular. Choose one.")
            kinds[place] = kind
    return kinds


def places(names: Sequence[Any], columns: Columns, about: str = "") -> list[int]:
    """Find the places of columns given by name or by place. An error starts with `about`."""
    found = []
    for column in [] if columns is None else [columns] if isinstance(columns, str) else columns:
        if column in names:
            found.append(list(names).index(column))
        elif isinstance(column, int | np.integer) and 0 <= column < len(names):
            found.append(int(column))
        else:
            raise InputError(about + unknown("column", column, map(str, names)))
    return found
