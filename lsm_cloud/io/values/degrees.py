"""Read an angle that is typed in degrees, minutes and seconds."""

import math
import re
import unicodedata

# O is west, as in the Romance languages. Only a whole column can show that it is German for east.
NEGATIVE = (
    "s w o south west sur sul sud oeste ouest ovest ls bb 南 西 南纬 西经 南緯 西経 юш зд ю з"
)
POSITIVE = (
    "n e l north east norte nord este leste est ost lu bt 北 东 東 北纬 东经 北緯 東経 сш вд с в"
)
HEMISPHERES = dict.fromkeys(NEGATIVE.split(), -1) | dict.fromkeys(POSITIVE.split(), 1)
_UNITS = re.compile(
    r"(?<=\d)\s*(?:deg(?:rees?)?|grados?|min(?:ute?o?s?)?|se[cg](?:[ou]ndo?s?)?|[dgm度分秒도분초]"
    r"|o(?=\s*\d))",
    re.IGNORECASE,
)
# An s means seconds, and not south, where an m has marked the minutes or a hemisphere follows.
_SECONDS = re.compile(r"(m\s*[\d.,]+\s*)s|(M\s*[\d.,]+\s*)S|(?<=\d)s(?=\s*[NSEW])")
# Brackets and a closing minus may be a sign, and a stop beside a space may be a decimal mark.
_UNCLEAR = re.compile(r"[<>()/]|[-?]$|^\W*[.,]\d|^\D*\d+( [.,] ?|[.,] )\d+\D*$")


def degrees(typed: str) -> float:
    """Read an angle in degrees, negative to the south and west, or NaN if the text is none.

    Any marks or spaces may part the numbers, and the hemisphere may stand before or after them.

    >>> degrees("W79 04.5"), degrees("3°58'30\\" S")
    (-79.075, -3.975)
    """
    # Marks go first, since normalising would turn some into letters and digits.
    text = re.sub("Â?[º°⁰ᵒ˚ʹʺʻʼ]", "°", typed)
    text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text)).strip(" '\"=")
    text = _UNITS.sub("°", _SECONDS.sub(r"\1\2°", text)).casefold()
    text = re.sub(r"^(lat|long?)(itude?)?\b[.:= ]*", "", text)
    # Surveyors put the mark before the decimals, and some lists have only full stops.
    text = re.sub(r"(?<=\d)[^\w\s.,]+([.,]\d+)(?=\D*$)", r"\1", text)
    text = re.sub(r"^(\D*\d{1,3})[.,](\d\d?)[.,](\d\d?)(?!\d)", r"\1 \2 \3", text)
    numbers = [part.replace(",", ".") for part in re.findall(r"\d+(?:[.,]\d+)?", text)]
    word = "".join(re.findall(r"[^\W\d_]", text))
    if (
        not 1 <= len(numbers) <= 3
        or (word and word not in HEMISPHERES)
        or _UNCLEAR.search(text)
        or any("." in part for part in numbers[:-1])
        or any(not re.match(r"\d\d?(\.|$)", part) or float(part) > 60 for part in numbers[1:])
    ):
        return math.nan
    size = sum(float(part) / 60**power for power, part in enumerate(numbers))
    if size > 360:
        return math.nan
    return -size if HEMISPHERES.get(word) == -1 or re.match(r"\W*-|\D*-\d", text) else size
