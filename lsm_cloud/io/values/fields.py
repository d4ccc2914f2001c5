"""Find a field by name, and read its values as numbers, dates or words, however they were typed."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lsm_cloud.errors import InputError
from lsm_cloud.io.values.dates import read_periods
from lsm_cloud.io.values.degrees import degrees
from lsm_cloud.io.values.keywords import keyword

BLANKS = ("", "na", "n/a", "n.a", "nan", "null", "none", "-", "#n/a", "<null>")
ANY = re.compile(".*")
_GROUPED = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")


def fold(name: object) -> str:
    """Strip a name of its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def find(names: Iterable[str], wanted: str, what: str, file: str) -> str:
    """Find the one of `names` that is `wanted`. `what` is its noun, such as 'field'."""
    names = list(names)
    same = [name for name in names if name == wanted]
    same = same or [name for name in names if fold(name) == fold(wanted)]
    if len(same) == 1:
        return same[0]
    if same:
        raise InputError(f"{file} has {len(same)} {what}s named '{wanted}'. Rename all but one.")
    nearest = difflib.get_close_matches(wanted, names, n=1)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    raise InputError(f"{file} has no {what} '{wanted}'. {hint}It has: {listing(names, 40)}.")


def listing(values: Iterable[Any], most: int = 8) -> str:
    values = list(values)
    return ", ".join(map(str, values[:most])) + (", ..." if len(values) > most else "")


def single_values(values: pd.Series) -> np.ndarray:
    """Turn each list among a field's values, as GeoJSON and Parquet may hold, into one text."""
    cells = values.to_numpy()
    if cells.dtype != object or not isinstance(next(iter(cells[pd.notna(cells)]), 0), np.ndarray):
        return cells
    return values.map(lambda cell: ", ".join(map(str, cell)), na_action="ignore").to_numpy()


def words(values: pd.Series) -> pd.Series:
    """Write each value as trimmed text, with 3.0 as 3 and a missing one as ''."""
    codes, distinct = pd.factorize(values)
    texts = [
        str(int(value))
        if isinstance(value, float | np.floating) and float(value).is_integer()
        else " ".join(unicodedata.normalize("NFC", str(value)).split())
        for value in distinct
    ]
    return pd.Series(np.array([*texts, ""], object)[codes], values.index)


def _keywords(values: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(words(values))
    return pd.Series(np.array([keyword(text) for text in distinct], object)[codes], dtype=object)


def blank(values: pd.Series) -> np.ndarray:
    return _keywords(values).isin(BLANKS).to_numpy()


def numbers(values: pd.Series) -> np.ndarray:
    """Read floats, also with decimal commas, grouped digits or as 34°30'N; NaN for the rest."""
    if values.dtype.kind in "biuf":
        return values.to_numpy(float, na_value=np.nan)
    plain = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    odd = np.isnan(plain) & values.notna().to_numpy()
    if odd.any():
        texts = [_tidy(text) for text in values[odd].astype(str)]
        # A column has one decimal mark, and most values show which: 1,5 or 1.234,5 or 1.234.567.
        commas = any(re.search(r",(\d{0,2}|\d{4,})(\D*$|e)|\d{4},|\..*,|\..*\.", t) for t in texts)
        points = any(re.search(r",.*\.|,.*,", t) and "°" not in t for t in texts)
        points &= sum("." in t or t.count(",") > 1 for t in texts) > len(texts) / 2 or not commas
        plain[odd] = [_number(text, points) for text in texts]
        if any(re.search(r"\.\d{3}[.,]", text) for text in texts):
            grouped = np.array(
                [isinstance(v, str) and "." in v and bool(_GROUPED.fullmatch(v)) for v in values]
            )
            plain[grouped] = np.round(plain[grouped] * 1000)
    return plain


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).casefold().replace("−", "-")
    return re.sub(r"^['=\"\s]+|(?<=\d)\s*m$", "", text.strip())


def _number(text: str, commas_group: bool) -> float:
    if "°" in text:
        return degrees(text)
    text = re.sub(r"(?<=\d)[ '’_](?=\d{3}(\D|$))", "", text).rstrip('"')
    if commas_group and re.fullmatch(r"[-+]?\d+(,\d{2,3})+(\.\d*)?", text):
        text = text.replace(",", "")
    elif "," in text or text.count(".") > 1:
        text = re.sub(r"\.(?=\d{3}([.,]|$))", "", text).replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return degrees(text) if ":" in text else np.nan


def coordinates(values: pd.Series) -> np.ndarray:
    """Read `numbers`, and also degrees, minutes and seconds with any marks or spaces."""
    # A million plain numbers must not each be tried as an angle.
    typed = values.astype(str).fillna("")
    marked = ~typed.str.fullmatch(r"\s*-?\d*[.,]?\d*\s*").to_numpy(bool)
    if not marked.any():
        return numbers(values)
    found = np.full(len(values), np.nan)
    found[marked] = [
        np.nan if re.fullmatch(r"-?[\d.]+[eE]([-+]\d+|\d)", text) else degrees(text)
        for text in typed[marked]
    ]
    # Metres may carry the name of their axis, as in 500105 mE.
    axis = r"(?i)^\s*[en]\s*(?=\d)|\s*m?\s*[en]\s*$|(?<=\d)\s*m\s*s\s*$"
    rest = values.mask(marked, typed.str.replace(axis, "", regex=True))
    unread = np.isnan(found) & ~typed.str.contains("[°º:]").to_numpy(bool)
    found[unread] = numbers(rest[unread])
    return found


def strict_numbers(values: pd.Series, file: str) -> np.ndarray:
    """Read floats, with NaN for blanks and infinities, and refuse anything else."""
    parsed = numbers(values)
    wrong = values[np.isnan(parsed)]
    wrong = wrong[~blank(wrong)]
    if len(wrong):
        raise InputError(
            f"The field '{values.name}' of {file} should hold numbers, but has "
            f"'{wrong.iloc[0]}'. Mend that value, or name another field."
        )
    texts = [value for value in values.unique() if isinstance(value, str)]
    for mark, name in ((",", "comma"), (".", "point")):
        marked = [text for text in texts if mark in text]
        # Beside 87, 1.250 may well be a count. Beside 87.000 it is a decimal.
        whole = (re.fullmatch(r"\s*[1-9]\d{0,2}\s*", text) for text in texts)
        if marked and all(map(_GROUPED.fullmatch, marked)) and (mark == "," or any(whole)):
            raise InputError(
                f"The field '{values.name}' of {file} has numbers such as '{marked[0]}', whose "
                f"{name} could mark decimals or thousands. Write thousands with no mark, and "
                "decimals with a point and other than three digits."
            )
    return np.where(np.isinf(parsed), np.nan, parsed)


def periods(values: pd.Series, form: str | None, file: str) -> pd.DataFrame:
    """Read the `first` and `last` day of each value, with NaT for what is no possible date."""
    codes, distinct = pd.factorize(words(values))
    found = read_periods(list(distinct), form, f"The field '{values.name}' of {file}")
    days = np.array([period or (None, None) for period in found], "datetime64[s]").reshape(-1, 2)
    return pd.DataFrame(days[codes], values.index, ["first", "last"])


def among(values: pd.Series, wanted: Sequence[Any]) -> np.ndarray:
    """Mark the values that are one of those wanted, as a `keyword` or as a number."""
    listed = pd.Series(list(wanted), dtype=object)
    texts = [keyword(text) for value in wanted for text in words(pd.Series([value]))]
    # YAML reads yes and no as truth values.
    texts += ["yes", "true"] * any(value is True for value in wanted)
    texts += ["no", "false"] * any(value is False for value in wanted)
    codes, distinct = pd.factorize(values)
    distinct = pd.Series(distinct)
    same = _keywords(distinct).isin(texts) | np.isin(numbers(distinct), numbers(listed))
    return np.append(same.to_numpy(bool), False)[codes]


def matches(values: pd.Series, rule: Sequence[Any] | Mapping[str, Any], file: str) -> np.ndarray:
    """Mark the values that are in a list, or within `min` and `max`."""
    if not isinstance(rule, Mapping):
        return among(values, rule)
    parsed = strict_numbers(values, file)
    low, high = rule.get("min"), rule.get("max")
    return (parsed >= (-np.inf if low is None else low)) & (
        parsed <= (np.inf if high is None else high)
    )
