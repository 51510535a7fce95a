"""Regular expressions built from lists of words."""

import re
from collections.abc import Sequence

from fondly.languages import word_list


def any_of(choices: str | Sequence[str]) -> str:
    """A pattern for any of some choices, which white space may part. A tilde stands for a space within one."""
    listed = choices.split() if isinstance(choices, str) else choices
    return "(?:" + ("|".join(listed).replace("~", " ") or "(?!)") + ")"


def word_pattern(choices: str | Sequence[str]) -> re.Pattern[str]:
    """Finds any of the choices as whole words, in any case."""
    return re.compile(rf"\b{any_of(choices)}\b", re.IGNORECASE)


def in_any_language(*names: str, before: str = r"\b", after: str = r"\b") -> str:
    """A pattern for an entry of the named lists. Word boundaries bind only in languages that have spaces."""
    spaced, unspaced = (any_of(word_list(*names, spaced=each)) for each in (True, False))
    return f"(?:{before}{spaced}{after}|{unspaced})"


NEGATOR = re.compile(in_any_language("negators"), re.IGNORECASE)
ENDED = re.compile(in_any_language("endings"), re.IGNORECASE)
_CLOSE_FAMILY = any_of(word_list("parents", "siblings", "children"))
_OTHERS = any_of(word_list("grandparents", "spouses", "partners", "other_relatives", "acquaintances"))
PERSON = f"(?:(?:step|grand|half-?|god)?{_CLOSE_FAMILY}(?:-in-law)?|{_OTHERS})"
"""A relative or an acquaintance."""
