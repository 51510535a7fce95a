"""Cuts a text into clauses. It errs towards more cuts, such as at the "and" between two nouns."""

from collections.abc import Iterator
from functools import cache

import regex

from fondly._base.values import Span
from fondly.languages import languages
from fondly.text.language import language_of
from fondly.text.patterns import any_of
from fondly.text.sentences import sentence_spans

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
# A clause starts where one of these ends. People who type Chinese or Japanese put a space for a comma.
_PAUSE = r"(?:[,;:!?،؛…]|\.\.+|\s[-–.]|\p{Extended_Pictographic})\s+"
_PAUSE += rf"|[，；：、！？—]\s*|(?<={_UNSPACED})\s+(?={_UNSPACED})"
_WEIGHT = regex.compile(rf"{_UNSPACED}{{1,2}}|\p{{Hangul}}{{1,2}}|\w+(?:['’]\w+)?")


def clause_spans(text: str, language: str | None = None) -> list[Span]:
    """Where each clause is, from its joining word to its closing mark. None runs past its sentence."""
    breaks = _breaks(language or language_of(text, {each.code for each in languages()}))
    return [span for sentence in sentence_spans(text) for span in _clauses(text, *sentence, breaks)]


def _clauses(text: str, start: int, end: int, breaks: regex.Pattern[str]) -> Iterator[Span]:
    for found in breaks.finditer(text, start, end):
        # One word alone, such as "well" or the last of a list, belongs with its neighbour.
        if _has_two_words(text, start, found.end()) and _has_two_words(text, found.end(), end):
            yield start, start + len(text[start : found.end()].rstrip())
            start = found.end()
    yield start, end


def _has_two_words(text: str, start: int, end: int) -> bool:
    first = _WEIGHT.search(text, start, end)
    return bool(first and _WEIGHT.search(text, first.end(), end))


@cache
def _breaks(code: str) -> regex.Pattern[str]:
    words = next((each.words for each in languages() if each.code == code), {})
    openers, closers = (any_of(words.get(name, "")) for name in ("clause_openers", "clause_closers"))
    before_opener = rf"(?<=\s)(?={openers}\s)|(?<={_UNSPACED})(?={openers}{_UNSPACED})"
    return regex.compile(rf"{_PAUSE}|{before_opener}|{closers}[\s、,]*", regex.IGNORECASE)
