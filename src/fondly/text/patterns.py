"""Regular expressions built from lists of words."""

import re


def any_of(choices: str) -> str:
    """A pattern for any of some whitespace-separated choices. A tilde stands for a space within one."""
    return "(?:" + "|".join(choices.split()).replace("~", " ") + ")"


def finder(choices: str) -> re.Pattern[str]:
    """Finds any of the choices as whole words, in any case."""
    return re.compile(rf"\b{any_of(choices)}\b", re.IGNORECASE)
