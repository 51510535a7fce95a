"""Finds a name or a phrase in a text, whatever its case, accents or ending."""

import regex

from fondly.forgetting.meaning import Meaning, Read
from fondly.text.words import fold, terms

_TOUCHING = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_LIKE_A_NAME = 0.3


def holds(text: str, phrase: str) -> bool:
    if _TOUCHING.search(phrase) or not (wanted := terms(phrase)):
        return fold(phrase) in fold(text)
    said = terms(text)
    return any(said[at : at + len(wanted)] == wanted for at in range(len(said)) if said[at] == wanted[0])


def mentions(text: str, subject: Meaning, read: Read) -> bool:
    """The same, but that Will isn't in "I will go", though Tobias is in "I saw tobias"."""
    if not holds(text, subject.text):
        return False
    if not (subject.is_name and subject.text.istitle()) or fold(text) == text or subject.text in text:
        return True
    return not subject.probed or read(text).probes["name"] >= _LIKE_A_NAME
