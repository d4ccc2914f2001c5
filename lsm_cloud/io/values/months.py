"""Translate the words of a date, so that dateutil can read it."""

from __future__ import annotations

import re
from functools import lru_cache

ENGLISH = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Each month without its accents, in the languages of most of Europe and the Americas, and in
# Turkish, Indonesian and Malay. A shortened name needs no entry.
NAMES = (
    "january enero janeiro janvier gennaio gener janner januari ianuarie ocak styczen stycznia "
    "leden ledna tammikuuta январь января ιανουαριοσ ιανουαριου",
    "february febrero fevereiro fevrier febbraio februari februarie subat luty lutego "
    "unora helmikuuta февраль февраля φεβρουαριοσ φεβρουαριου",
    "mar march marzo marco mars maerz mrz maart mrt marts martie maret marzec marca marcius mac "
    "brezen brezna maaliskuuta марта μαρτιοσ μαρτιου",
    "april abril avril aprile aprilie aprilis nisan kwiecien kwietnia "
    "duben dubna huhtikuuta апрель апреля απριλιοσ απριλιου",
    "may mayo maio maig maggio mei mayis maja majus kveten kvetna toukokuuta маи мая μαιοσ μαιου",
    "june junio junho juny juin giugno iunie junius haziran czerwiec czerwca "
    "cerven cervna kesakuuta июнь июня ιουνιοσ ιουνιου",
    "july julio julho juliol juillet luglio iulie julius julai temmuz lipiec lipca "
    "cervenec cervence heinakuuta июль июля ιουλιοσ ιουλιου",
    "august agosto aout augustus augusti augusztus agustos agustus ogos sierpien sierpnia "
    "srpen srpna elokuuta августа αυγουστοσ αυγουστου",
    "september septiembre setiembre setembro setembre septembre settembre septembrie szeptember "
    "eylul wrzesien wrzesnia zari syyskuuta сентябрь сентября σεπτεμβριοσ σεπτεμβριου",
    "october octubre outubro octobre ottobre oktober octombrie ekim pazdziernika "
    "rijen rijna lokakuuta октябрь октября οκτωβριοσ οκτωβριου",
    "november noviembre novembro novembre noiembrie kasim listopada "
    "listopadu marraskuuta ноябрь ноября νοεμβριοσ νοεμβριου",
    "december diciembre dezembro decembre dicembre desembre dezember desember disember decembrie "
    "aralik grudzien grudnia prosinec prosince joulukuuta декабрь декабря δεκεμβριοσ δεκεμβριου",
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
    names = dict(zip(ENGLISH, map(str.split, NAMES), strict=True))
    months = [month for month in names if word in names[month]] or [
        month for month in names if any(name.startswith(word) for name in names[month])
    ]
    return months[0] if len(months) == 1 and len(word) > 2 else word
