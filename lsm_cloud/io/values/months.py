"""Translate the words of a date, so that dateutil can read it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

ENGLISH = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Each language's months without their accents, with a slash between the forms of one. A shortened
# name needs no entry.
LANGUAGES = {
    "English": "january february march/mar april may june july august september october november "
    "december",
    "Spanish": "enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre "
    "noviembre diciembre",
    "Catalan": "gener febrer marc abril maig juny juliol agost setembre octubre novembre desembre",
    "Portuguese": "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro "
    "dezembro",
    "French": "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre "
    "decembre",
    "Italian": "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre "
    "novembre dicembre",
    "Romanian": "ianuarie februarie martie aprilie mai iunie iulie august septembrie octombrie "
    "noiembrie decembrie",
    "German": "januar/janner februar marz/maerz/mrz april mai juni juli august september oktober "
    "november dezember",
    "Dutch and Nordic": "januari februari maart/mrt/marts april mei/maj juni juli augustus/augusti "
    "september oktober november desember",
    "Finnish": "tammikuuta helmikuuta maaliskuuta huhtikuuta toukokuuta kesakuuta heinakuuta "
    "elokuuta syyskuuta lokakuuta marraskuuta joulukuuta",
    "Hungarian": "januar februar marcius aprilis majus junius julius augusztus szeptember oktober "
    "november december",
    "Polish": "styczen/stycznia luty/lutego marzec/marca kwiecien/kwietnia maja czerwiec/czerwca "
    "lipiec/lipca sierpien/sierpnia wrzesien/wrzesnia pazdziernika listopad/listopada "
    "grudzien/grudnia",
    "Czech": "leden/ledna unora brezen/brezna duben/dubna kveten/kvetna cerven/cervna "
    "cervenec/cervence srpen/srpna zari rijen/rijna listopadu prosinec/prosince",
    "Slovak, Slovene and Serbian": "januarja/januara februarja/februara marec/marta aprila maja "
    "junija/juna julija/jula avgusta/augusta septembra oktobra novembra decembra",
    "Russian": "январь/января февраль/февраля марта апрель/апреля маи/мая июнь/июня июль/июля "
    "августа сентябрь/сентября октябрь/октября ноябрь/ноября декабрь/декабря",
    "Ukrainian": "січень/січня лютии/лютого березень/березня квітень/квітня травень/травня "
    "червень/червня липень/липня серпень/серпня вересень/вересня жовтень/жовтня листопада "
    "грудень/грудня",
    "Greek": "ιανουαριοσ/ιανουαριου φεβρουαριοσ/φεβρουαριου μαρτιοσ/μαρτιου απριλιοσ/απριλιου "
    "μαιοσ/μαιου ιουνιοσ/ιουνιου ιουλιοσ/ιουλιου αυγουστοσ/αυγουστου σεπτεμβριοσ/σεπτεμβριου "
    "οκτωβριοσ/οκτωβριου νοεμβριοσ/νοεμβριου δεκεμβριοσ/δεκεμβριου",
    "Turkish": "ocak subat mart nisan mayis haziran temmuz agustos eylul ekim kasim aralik",
    "Indonesian and Malay": "januari pebruari maret/mac april mei juni julai agustus/agt/ags/ogos "
    "september oktober nopember disember",
}
# Apart from the rest, since its `listopada`, `lip` and `srp` come a month later in Polish or Czech.
CROATIAN = (
    "sijecanj/sijecnja veljaca/veljace ozujak/ozujka travanj/travnja svibanj/svibnja lipanj/lipnja "
    "srpanj/srpnja kolovoza rujan/rujna listopada studeni/studenoga prosinac/prosinca"
)
# Polish puts no full stop after the day.
_ONLY_CROATIAN = re.compile(
    r"\b(sij|velj|ozu|tra|svi|(lip|srp)(an|nj)|kol|ruj|stu|prosin(ac|ca))\w*\.? ?\d{4}"
    r"|\d\. ?listopada"
)
ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
# Words that a date can do without, as in "the 1st of May" and "1 de mayo de 2018".
FILLERS = (
    "the",
    "of",
    "st",
    "nd",
    "rd",
    "th",
    "de",
    "del",
    "di",
    "le",
    "er",
    "г",
    "года",
    "r",
    "р",
)
_WEEKDAY = re.compile(
    r"^((mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b\W*|[^\d ]{5,}, (?=\d\d?\D))"
)


def in_english(texts: Sequence[str]) -> list[str]:
    """Write each month as `Jan` to `Dec`, in one field's dates of plain lower-case letters."""
    croatian = any(map(_ONLY_CROATIAN.search, texts))
    return [
        re.sub(r"[^\W\d_]+", lambda word: _translated(word[0], croatian), _WEEKDAY.sub("", text))
        for text in texts
    ]


@lru_cache(1024)
def _translated(word: str, croatian: bool) -> str:
    if word in FILLERS:
        return ""
    if word in ROMAN:
        return ENGLISH[ROMAN.index(word)]
    own = _months(word, [CROATIAN]) if croatian else set()
    months = own or _months(word, LANGUAGES.values())
    return months.pop() if len(months) == 1 and len(word) > 2 else word


def _months(word: str, languages: Iterable[str]) -> set[str]:
    """Find the months that have this name, or else those whose name starts so."""
    names = [
        (month, name)
        for language in languages
        for month, forms in zip(ENGLISH, language.split(), strict=True)
        for name in forms.split("/")
    ]
    whole = {month for month, name in names if name == word}
    return whole or {month for month, name in names if name.startswith(word)}
