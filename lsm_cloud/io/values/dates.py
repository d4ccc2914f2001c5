"""Read dates as catalogues publish them, each as the first and last day that it allows."""

import calendar
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

from dateutil import parser

from lsm_cloud.errors import InputError
from lsm_cloud.io.values.keywords import keyword
from lsm_cloud.io.values.months import in_english

Period = tuple[date, date]

FIRST_YEAR = 1000
UNIX_EPOCH, SPREADSHEET_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)
# A count since 1970 of this size or more is in milliseconds: as seconds it would be centuries.
MILLISECONDS = 1e10
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e\+?\d+)?")
# A catalogue writes 00 for a month or day that nobody knows.
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/. ] ?(\d\d?)(?:[-/. ] ?(\d\d?))?)?\.?")
_COMPACT = re.compile(r"(1[5-9]\d\d|20\d\d)(0\d|1[0-2])([0-3]\d)?(?:\d\d){0,3}")
_YEAR_LAST = re.compile(r"(?<![\d:])(?<!\d[/.])(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d/:])")
# A time of day, with any word before it and any zone after it.
_TIME = re.compile(
    r"(?:(?<=\d)t\d{4,6}|(?:(?<=\d)t|[ ,]+((at|a|as|a las|alle|um|-) )?)"
    r"\d\d?(:\d\d|[h时時](\d\d?分?)?|(?= ?[ap]\.?m\b))(:\d\d)?([.,]\d+)?)"
    r"( ?[ap]\.? ?m\b\.?)?( ?(z|h|hrs?|utc|gmt|[a-z]{1,2}[sde]t|[a-z]{3,4}$)\b)?"
    r"( ?\+\d\d?(:?\d\d)?|-\d\d(:?\d\d)?(?![-/.\d]))?"
)
# After a whole day in figures, an hour needs no colon.
_DAY_AND_HOUR = re.compile(
    r"^(\d{8}|\d{4}\W\d\d\W\d\d|\d\d?[/.]\d\d?[/.]\d{4})([ t_]\d\d?([.:]?\d\d){0,2}(?<! \d{4})|z)$"
)
# Words that leave the date within what follows them, as "before" and "after" do not.
_VAGUE = re.compile(
    r"^(~|(ca?|circa|approx|about|around|early|mid|late|spring|summer|autumn|fall|between|from"
    r"|entre|desde|dal|tra|fra|du|vo[mn]|zwischen)\b)[-. ]*|\?$"
)
# What stands between the two ends of a range.
_TO = re.compile(
    r" ?(?:[-/~,;&_]|\.\.|\b(?:to|and|or|al?|au|y|et?|bis|und|hasta|ate|sampai)\b|至|到) ?"
)


def read_periods(distinct: Sequence[str], form: str | None, field: str) -> list[Period | None]:
    """Read the first and last day of each of a field's values, or None if it is no possible date.

    A year, a month and a range span several days. `form` is a format of `strptime`.
    """
    texts = _tidy(distinct)
    if form and "%d" in form and "%m" in form:
        day_first: bool | None = form.index("%d") < form.index("%m")
    else:
        day_first, unclear = _order(texts)
        if unclear:
            raise InputError(
                f"{field} has dates such as '{unclear}', which could "
                "start with the day or the month. Say which, with `date_format: '%d/%m/%Y'` or "
                "`date_format: '%m/%d/%Y'`."
            )
    # Near 1970 a count of milliseconds is small, and only the rest of the field gives it away.
    counts = [abs(float(t)) for t in texts if _NUMBER.fullmatch(t) and not _compact(t)]
    milliseconds = sum(count >= MILLISECONDS for count in counts) > len(counts) / 2
    # Beside years, 20188 is a slip of the hand, and not a spreadsheet's count of a day in 1955.
    if any(re.fullmatch(r"(19|20)\d\d", text) for text in texts):
        texts = ["" if re.fullmatch(r"[12]\d{4}", text) else text for text in texts]
    # It may already be tomorrow where the landslide was mapped.
    latest = date.today() + timedelta(1)
    periods = (
        (form and _formatted(typed, form)) or _period(text, day_first, milliseconds)
        for typed, text in zip(distinct, texts, strict=True)
    )
    # Databases show an empty date as their day zero.
    return [p if p and SPREADSHEET_EPOCH.date() != p[0] <= latest else None for p in periods]


def period(typed: str) -> Period:
    """Read the first and last day of a year, month or day that is typed alone, as a setting is."""
    (text,) = _tidy([typed])
    day_first, unclear = _order([text])
    if not unclear and (found := _period(text, day_first, False)):
        return found
    fault = "could start with the day or the month" if unclear else "is not a date"
    raise InputError(f"'{typed}' {fault}. Write the year first, as in 2015-03-14.")


def _tidy(typed: Iterable[str]) -> list[str]:
    """Write one field's dates in plain lower-case letters, with English months."""
    return [" ".join(text.split()) for text in in_english([_plain(text) for text in typed])]


def _plain(text: str) -> str:
    """Strip a date of its accents, its time of day and the words that do not narrow it."""
    text = re.sub(r"(?<=\d)[º°]", "", text)
    text = unicodedata.normalize("NFKD", keyword(text).replace("ı", "i"))
    text = unicodedata.normalize("NFC", "".join(c for c in text if not unicodedata.combining(c)))
    text = re.sub(r"^/date\((-?\d+).*", r"\1", re.sub("[‐-―−〜]", "-", text))
    if re.fullmatch(r"-?\d{1,3}([,. ]\d{3})+", text):
        return re.sub("[,. ]", "", text)
    # pandas writes whole numbers so in a column that has a blank.
    text = re.sub(r"^(\d{6,})\.0+$", r"\1", text)
    # Vietnamese, Chinese, Japanese and Korean number their months.
    text = re.sub(r"^(?:ngay )?(\d*) ?thang (\d+)\D+(\d{4})$", r"\3 \2 \1", text)
    text = re.sub(r" ?[年月년월] ?(?=\d)", "-", text)
    text = re.sub("[年月日년월일()'’]", " ", text)
    return _VAGUE.sub("", _TIME.sub(" ", _DAY_AND_HOUR.sub(r"\1", text)))


def _order(texts: Iterable[str]) -> tuple[bool | None, str | None]:
    """Tell whether days come before months, or else give any date that needs to know."""
    shown, unclear = set(), None
    for text in texts:
        for found in () if _YEAR_FIRST.fullmatch(text) else _YEAR_LAST.finditer(text):
            one, two = int(found[1]), int(found[3])
            if len(found[4]) == 4 and not FIRST_YEAR <= int(found[4]) <= date.today().year + 1:
                continue
            if 1 <= min(one, two) <= 12 < max(one, two) <= 31:
                shown.add(one > two)
            elif 1 <= min(one, two) < max(one, two) <= 12:
                unclear = unclear or text
    return (shown.pop(), None) if len(shown) == 1 else (None, unclear)


def _span(year: int, month: int = 0, day: int = 0) -> Period | None:
    """Give the first and last day of a year, a month or one day, if the calendar has it."""
    if year < FIRST_YEAR or (day and not month):
        return None
    with suppress(ValueError):
        last = day or calendar.monthrange(year, month or 12)[1]
        return date(year, month or 1, day or 1), date(year, month or 12, last)
    return None


def _formatted(text: str, form: str) -> Period | None:
    with suppress(ValueError, re.error):
        day = datetime.strptime(text, form)
        year = _past(day.year % 100) if "%y" in form else day.year
        has_day = bool(re.search("%[djcx]", form))
        has_month = has_day or bool(re.search("%[mbB]", form))
        return _span(year, day.month * has_month, day.day * has_day)
    return None


def _past(year: int) -> int:
    """Give the latest year, up to this one, that ends in two given digits."""
    return date.today().year - (date.today().year - year) % 100


def _period(text: str, day_first: bool | None, milliseconds: bool) -> Period | None:
    # A row of nines stands for an unknown value.
    if not 3 < len(text) < 80 or not text.strip("-9"):
        return None
    if milliseconds and _NUMBER.fullmatch(text) and abs(float(text)) >= 1e6:
        return _counted(float(text), True)
    return _single(text, day_first) or _range(text, day_first)


def _compact(text: str) -> Period | None:
    """Read a date without separators, such as 20180325."""
    found = _COMPACT.fullmatch(text)
    # Ten digits or more are also a count since 1970, unless that would lie in the future.
    if not found or (len(text) > 8 and text < "19"):
        return None
    return _span(*(int(part or 0) for part in found.groups()))


def _counted(count: float, milliseconds: bool) -> Period | None:
    """Read a spreadsheet's count of days, or one of seconds or finer since 1970, in UTC."""
    with suppress(OverflowError):
        if 1e4 <= count < 1e5:
            day = SPREADSHEET_EPOCH + timedelta(count)
        elif abs(count) >= 1e8 or milliseconds:
            count /= 1000 if milliseconds or abs(count) >= MILLISECONDS else 1
            while 1e11 <= abs(count) < 1e17:
                count /= 1000
            day = UNIX_EPOCH + timedelta(seconds=count)
        else:
            return None
        return _span(day.year, day.month, day.day)
    return None


def _single(text: str, day_first: bool | None) -> Period | None:
    """Read a decade, a year, a month or a day."""
    if found := _YEAR_FIRST.fullmatch(text):
        return _span(*(int(part or 0) for part in found.groups()))
    if _NUMBER.fullmatch(text):
        if found := re.fullmatch(r"(\d\d?)\.(\d{4})", text):
            return _span(int(found[2]), int(found[1]))
        return _compact(text) or _counted(float(text), False)
    if found := _YEAR_LAST.fullmatch(text):
        one, two = int(found[1]), int(found[3])
        day, month = (one, two) if day_first or (day_first is None and one > two) else (two, one)
        year = int(found[4]) if len(found[4]) == 4 else _past(int(found[4]))
        return _span(year, month, day) or (None if one else _span(year, two))
    if found := re.fullmatch(r"(\d\d?)[-/ ](\d{4})", text):
        return _span(int(found[2]), int(found[1])) if int(found[1]) else None
    if found := re.fullmatch(r"([12]\d\d0) ?s", text):
        return date(int(found[1]), 1, 1), date(int(found[1]) + 9, 12, 31)
    return _in_words(text)


def _in_words(text: str) -> Period | None:
    """Read a date with the name of its month."""
    numbers = re.findall(r"\d+", text)
    years = [int(number) for number in numbers if len(number) == 4]
    # dateutil would take a third number for the hour, and a word for a time zone.
    if not re.fullmatch(r"[-/., \d]*[A-Z][a-z]{2}[-/., \d]*", text) or len(numbers) > 2:
        return None
    if years or (len(numbers) == 2 and max(map(len, numbers)) <= 2):
        with suppress(ValueError, OverflowError):
            day = parser.parse(text, default=datetime(1, 1, 1))
            year = years[0] if years else _past(day.year % 100)
            return _span(year, day.month, day.day * (len(numbers) == 2))
    return None


def _range(text: str, day_first: bool | None) -> Period | None:
    """Read two dates, of which one may leave out what they share, as in 12-14 March 2018."""
    for mark in _TO.finditer(text):
        start, end = text[: mark.start()], text[mark.end() :]
        if not (start and end):
            continue
        parts = len(re.findall(r"[^\W_]+", start))
        shared_end = re.sub(rf"^(?:\W*[^\W_]+){{{parts}}}", "", end)
        shared_start = re.sub(r"\d\d?$", "", start) if re.fullmatch(r"\d\d?", end) else ""
        pairs = [(start, end), (start + shared_end, end), (start, shared_start + end)]
        if found := re.fullmatch(r"([A-Z][a-z]{2} )\d\d?", start):
            pairs.append((start + re.sub(r"^\d+", "", end), found[1] + end))
        for pair in pairs:
            first, last = (_single(side, day_first) for side in pair)
            # A day that the calendar lacks, such as 2018-02-30, must not pass for a range.
            if first and last and first[0] <= last[0] and not _mistyped(text):
                return first[0], last[1]
    return None


def _mistyped(text: str) -> bool:
    return bool(_YEAR_LAST.fullmatch(text) or re.fullmatch(r"\d{4}(\W)\d\d?\1\d\d?", text))
