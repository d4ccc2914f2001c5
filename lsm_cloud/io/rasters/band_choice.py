"""Find the band or variable that the key `band` asks for, and tell a picture from data."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lsm_cloud.errors import InputError
from lsm_cloud.io import files

RGB = ("red", "green", "blue")
# Of 255. A picture passes this somewhere, and class codes seldom do.
BRIGHT = 100
# So many cells a side are looked at.
SAMPLED = 16
_NO_NAME = re.compile(r"((band|layer)[ _]?\d+)?", re.IGNORECASE)


def choose(location: str, what: str, wanted: int | str | None, names: Sequence[str]) -> int:
    """Find the place in `names` of the band or variable that the key `band` asks for."""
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
    """Give the colour that each band shows, if the file is a picture.

    GDAL marks any three bands of bytes in a GeoTIFF as RGB, and some formats mark none. So bands
    without names of their own are also judged by their values.
    """
    names = [
        "" if _NO_NAME.fullmatch(text or "") else text.lower() for text in dataset.descriptions
    ]
    marks = [name or shown.name for name, shown in zip(names, dataset.colorinterp, strict=True)]
    if dataset.count in (3, 4) and not any(names):
        sample = dataset.read([1, 2, 3], out_shape=(3, SAMPLED, SAMPLED), masked=True).filled(0)
        # A 255 in every band is as likely to be no data as white.
        brightest = np.where((sample == 255).all(axis=0), 0, sample).max(axis=(1, 2))
        if 0 < brightest.max() <= BRIGHT:
            marks = []
        elif np.isin(sample, range(256)).all() and np.median(brightest) > BRIGHT:
            marks = marks if set(marks) >= set(RGB) else [*RGB, *marks[3:]]
    if set(marks) >= set(RGB):
        return [mark if mark in RGB else None for mark in marks]
    return [None] * dataset.count


def choose_band(
    location: str, dataset: Any, colours: Sequence[str | None], wanted: int | str | None
) -> int:
    """Find the place of the band that is asked for. That of a picture also goes by its colour."""
    labels = [
        colour or text or "" for colour, text in zip(colours, dataset.descriptions, strict=True)
    ]
    if dataset.count == 1:
        labels = [dataset.tags(1).get("NETCDF_VARNAME", labels[0])]
    elif dataset.colorinterp[-1].name == "alpha":
        labels.pop()
    if wanted is None and len(labels) <= 4 and any(colours):
        raise picture_error(location)
    return choose(location, "band", wanted, labels)
