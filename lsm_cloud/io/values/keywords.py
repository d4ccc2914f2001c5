"""Make a typed word plain, so that it can be compared."""

import re
import unicodedata


def keyword(text: str) -> str:
    """Strip a word of its letter case, full-width forms, invisible marks and closing full stop."""
    text = re.sub("[\u00ad\u200b-\u200f\u2060\ufeff]", "", unicodedata.normalize("NFKC", text))
    return text.casefold().strip().rstrip(".。 ")
