"""The codes and names of a categorical layer's classes."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from lsm_cloud.errors import InputError
from lsm_cloud.io.values import fields

# A national geological map has some hundreds of units.
MOST_CLASSES = 1000
# Factors are float32, which holds whole numbers exactly up to here.
LARGEST_CODE = 2**24


def require_classes(codes: np.ndarray, shown: str) -> None:
    """Refuse distinct values that cannot be classes."""
    mend = "Use `kind: continuous` for a measurement, or a band or `field` with broader classes."
    if len(codes) > MOST_CLASSES:
        raise InputError(
            f"{shown} has at least {len(codes):,} different values, and a categorical layer may "
            f"have {MOST_CLASSES:,}. {mend}"
        )
    if (
        codes.dtype.kind == "f"
        and (odd := (codes % 1 != 0) | (np.abs(codes) >= LARGEST_CODE)).any()
    ):
        raise InputError(
            f"{shown} has values such as {codes[odd][0]:g}, and a categorical raster needs whole "
            f"numbers below {LARGEST_CODE:,}. {mend}"
        )


def encode(values: pd.Series, shown: str) -> tuple[np.ndarray, dict[int, str]]:
    """Give each value's code, with NaN for a blank, and the codes' names.

    Whole numbers are their own codes. Texts are numbered from 1 in alphabetical order, and keep
    their letter case, which tells one geological unit from another.
    """
    texts = fields.words(values)
    index, names = pd.factorize(texts.where(texts != ""), sort=True)
    require_classes(names.to_numpy(), shown)
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,6}", name) for name in names)
    codes = [int(name) if whole else place + 1 for place, name in enumerate(names)]
    return np.array([*codes, np.nan])[index], dict(zip(codes, names, strict=True))


def legend_of(codes: np.ndarray, names: pd.Series) -> dict[int, str]:
    """Find each code's commonest name."""
    pairs = pd.DataFrame({"code": codes, "name": fields.words(names).to_numpy()})
    counts = pairs[pairs["name"] != ""].groupby(["code", "name"]).size()
    return {int(code): name for code, name in counts.sort_values(kind="stable").index}


def distinct_names(names: Mapping[int, str]) -> dict[str, str]:
    """Write the `classes` attribute, with the code after any name that two classes share."""
    listed = list(names.values())
    return {
        str(code): f"{name} ({code})" if listed.count(name) > 1 else name
        for code, name in sorted(names.items())
    }
