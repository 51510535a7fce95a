"""Cuts a text into clauses. It errs towards more cuts, such as at the "and" between two nouns."""

from collections.abc import Iterable, Iterator
from functools import cache

import regex

from fondly._base.values import Span
from fondly.languages import languages
from fondly.text.language import language_of
from fondly.text.passages import merged
from fondly.text.patterns import any_of
from fondly.text.sentences import sentence_spans
from fondly.text.words import content_terms

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
# A clause starts where one of these ends. People who type Chinese or Japanese put a space for a comma.
_PAUSE = r"(?:[,;:!?،؛…]|\.\.+|(?<=\w\w)\.(?=\s+(?-i:\p{Ll}))|\s[-–.]|\p{Extended_Pictographic})\s+"
_PAUSE += rf"|[，；：、！？—]\s*|(?<={_UNSPACED})\s+(?={_UNSPACED})"
_LOOK_BACK = 80
_COMMAS = ",;:،؛，；：、—–-"
_SENTENCE_END = regex.compile(r"(?r)[\p{Sentence_Terminal}…\n][\p{Pe}\p{Pf}\"']*\Z")
_WEIGHT = regex.compile(rf"{_UNSPACED}{{1,2}}|\p{{Hangul}}{{1,2}}|\w+(?:['’]\w+)?")


def clause_spans(text: str, language: str | None = None) -> list[Span]:
    """Where each clause is, from its joining word to its closing mark. None runs past its sentence."""
    breaks = _breaks(language or language_of(text, {each.code for each in languages()}))
    return [span for sentence in sentence_spans(text) for span in _clauses(text, *sentence, breaks)]


def _clauses(text: str, start: int, end: int, breaks: regex.Pattern[str]) -> Iterator[Span]:
    for found in breaks.finditer(text, start, end):
        # One word alone, such as "well" or the last of a list, belongs with its neighbour.
        if not (_has_two_words(text, start, found.end()) and _has_two_words(text, found.end(), end)):
            continue
        # So do stop words that run on with no pause, as in "and I'm so scared".
        if found[0] or content_terms(text[max(start, found.end() - _LOOK_BACK) : found.end()]):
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


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text))


def stretches(text: str, spans: Iterable[Span]) -> list[Span]:
    """In order and within the text, with those that only white space parts made one."""
    found: list[Span] = []
    for start, end in merged((start, min(end, len(text))) for start, end in spans if start < len(text)):
        if found and not text[found[-1][1] : start].strip():
            start = found.pop()[0]
        found.append((start, end))
    return found


def with_joints(text: str, spans: Iterable[Span]) -> list[Span]:
    """Stretches of clauses, refitted so that cutting them out leaves no stray comma or "and also"."""
    opening = _opening(language_of(text, {each.code for each in languages()}))
    refitted = []
    for start, end in spans:
        before = text[:start].rstrip(" ")
        if before and not ends_sentence(before):
            # The clause before gives up its own comma, and takes this one's closing mark.
            start = len(before.rstrip(_COMMAS + " "))
            end -= text[end - 1] in _COMMAS + ".。"
        elif found := opening.match(text, end):
            end = found.end()
        refitted.append((start, max(start, end)))
    return refitted


@cache
def _opening(code: str) -> regex.Pattern[str]:
    openers = any_of(
        next((each.words for each in languages() if each.code == code), {}).get("clause_openers", "")
    )
    return regex.compile(rf"(?: *{openers}(?:[ {_COMMAS}]+|(?<={_UNSPACED})))+", regex.IGNORECASE)
