"""Find the band or variable that the key `band` asks for, and refuse a picture's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from lsm_cloud.errors import InputError
from lsm_cloud.io import files

RGB = {"red", "green", "blue"}
_NO_NAME = re.compile(r"((band|layer)[ _]?\d+)?", re.IGNORECASE)


def choose(location: str, what: str, wanted: int | str | None, names: Sequence[str]) -> int:
    """The place in `names` of the band or variable that the key `band` asks for."""
    folded = [name.casefold() for name in names]
    if wanted is None and len(names) == 1:
        return 0
    if isinstance(wanted, int) and 1 <= wanted <= len(names):
        return wanted - 1
    if isinstance(wanted, str) and wanted.casefold() in folded:
        return folded.index(wanted.casefold())
    listed = ", ".join(name or str(index + 1) for index, name in enumerate(names[:20]))
    lacks = "" if wanted is None else f"no {what} '{wanted}' among its "
    raise InputError(
        f"{files.unsigned(location)} has {lacks}{len(names)} {what}s ({listed}). "
        "Choose one with the key `band`."
    )


def picture_error(location: str) -> InputError:
    return InputError(
        f"{files.unsigned(location)} is a picture in RGB: its bands hold colours, not heights, "
        "amounts or classes. Give the data that it was drawn from, or turn it into one band of "
        "classes in your GIS. For one colour's brightness, as an amount, ask for `band: red`."
    )


def several_steps(location: str, variable: str, count: int) -> InputError:
    return InputError(
        f"The variable '{variable}' of {files.unsigned(location)} has {count} "
        "steps in time or height. Save the one that you want, or their mean, as a file."
    )


def band_colours(dataset: Any) -> list[str | None]:
    """The colour that each band shows, if the file is a picture."""
    colours: list[str | None] = []
    for text, shown, dtype in zip(
        dataset.descriptions, dataset.colorinterp, dataset.dtypes, strict=True
    ):
        # GDAL calls any three bands of bytes RGB, so a band's own name counts for more.
        name = shown.name if _NO_NAME.fullmatch(text or "") else text.lower()
        colours.append(name if name in RGB and dtype in ("uint8", "uint16") else None)
    return colours if set(colours) >= RGB else [None] * dataset.count


def choose_band(location: str, dataset: Any, wanted: int | str | None) -> int:
    """The place of the band that is asked for. One of a picture must be asked for by its colour."""
    colours = band_colours(dataset)
    labels = [
        colour or text or "" for colour, text in zip(colours, dataset.descriptions, strict=True)
    ]
    if dataset.count == 1:
        labels = [dataset.tags(1).get("NETCDF_VARNAME", labels[0])]
    elif dataset.colorinterp[-1].name == "alpha":
        labels.pop()
    if wanted is None and all(colours[: len(labels)]):
        raise picture_error(location)
    index = choose(location, "band", wanted, labels)
    if colours[index] and isinstance(wanted, int):
        raise picture_error(location)
    return index
