"""Translate the words of a date, so that dateutil can read it."""

from __future__ import annotations

import re
from functools import lru_cache

ENGLISH = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Each month without its accents, in English, Spanish, Portuguese, French, Italian, German, Dutch,
# the Scandinavian languages, Romanian, Turkish, Indonesian, Polish, Russian and Greek.
NAMES = (
    "january enero janeiro janvier gennaio januar janner januari ianuarie ocak styczen stycznia "
    "январь января ιανουαριοσ ιανουαριου",
    "february febrero fevereiro fevrier febbraio februar februari februarie subat luty lutego "
    "февраль февраля φεβρουαριοσ φεβρουαριου",
    "march marzo marco mars marz maerz mrz maart mrt marts martie maret marzec marca "
    "март марта μαρτιοσ μαρτιου",
    "april abril avril aprile aprilie nisan kwiecien kwietnia апрель апреля απριλιοσ απριλιου",
    "may mayo maio maggio mei mayis maja маи мая μαιοσ μαιου",
    "june junio junho juin giugno iunie haziran czerwiec czerwca июнь июня ιουνιοσ ιουνιου",
    "july julio julho juillet luglio iulie temmuz lipiec lipca июль июля ιουλιοσ ιουλιου",
    "august agosto aout augustus augusti agustos agustus sierpien sierpnia "
    "август августа αυγουστοσ αυγουστου",
    "september septiembre setiembre setembro septembre settembre septembrie eylul wrzesien "
    "wrzesnia сентябрь сентября σεπτεμβριοσ σεπτεμβριου",
    "october octubre outubro octobre ottobre oktober octombrie ekim pazdziernik pazdziernika "
    "октябрь октября οκτωβριοσ οκτωβριου",
    "november noviembre novembro novembre noiembrie kasim listopada "
    "ноябрь ноября νοεμβριοσ νοεμβριου",
    "december diciembre dezembro decembre dicembre dezember desember decembrie aralik grudzien "
    "grudnia декабрь декабря δεκεμβριοσ δεκεμβριου",
)
ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
# Words that a date can do without, as in "the 1st of May" and "1 de mayo de 2018".
FILLERS = ("the", "of", "st", "nd", "rd", "th", "de", "del", "di", "le", "er", "г", "года", "r")
_WEEKDAY = re.compile(
    r"^((mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b\W*|[^\d ]{5,}, (?=\d\d?\D))"
)


def in_english(text: str) -> str:
    """A date in lower-case letters without accents, with each month as `Jan` to `Dec`."""
    return re.sub(r"[^\W\d_]+", lambda word: _translated(word[0]), _WEEKDAY.sub("", text))


@lru_cache(1024)
def _translated(word: str) -> str:
    if word in FILLERS:
        return ""
    if word in ROMAN:
        return ENGLISH[ROMAN.index(word)]
    months = [
        month
        for month, names in zip(ENGLISH, NAMES, strict=True)
        if len(word) > 2 and any(name.startswith(word) for name in names.split())
    ]
    return months[0] if len(months) == 1 else word
