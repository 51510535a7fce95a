"""Puts other languages' words for dates into English, so that one calendar reads them all.

The words are dateparser's, most of them from Unicode's CLDR, and each language's `date_phrases`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import regex

from fondly._base.values import Span
from fondly.languages import ENGLISH, languages, word_list
from fondly.text.words import fold

MONTHS, WEEKDAYS = (word_list(name, language=ENGLISH) for name in ("months", "weekdays"))
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}"
_TOKEN = regex.compile(rf"\d{{1,9}}|#|[{_UNSPACED}]|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_HANGUL = regex.compile(r"\p{Hangul}")
_LATIN = regex.compile(r"\p{Latin}+")
_COUNTED = re.compile(r"(in )?(\d|\\1) (day|week|month|year)( ago)?")
_LIBRARY_NUMBER = re.compile(r"\(\\d[^)]*\)")
_SHORT_WORD = 6


class DatePhrase(NamedTuple):
    english: str
    span: Span
    vague: bool
    """It may well be no date: French "hier" is German for "here"."""


@dataclass
class _Node:
    meaning: str | None = None
    next: dict[str, "_Node"] = field(default_factory=dict)


class _Token(NamedTuple):
    text: str
    start: int
    end: int


def date_phrases(text: str) -> Iterator[DatePhrase]:
    tokens, at, starts, numbers = _tokens(text), 0, _phrases().next, _numbers()
    while at < len(tokens):
        first, parts = at, list[str]()
        if (word := tokens[at].text) not in starts and word not in numbers and not word.isdecimal():
            at += 1
            continue
        while at < len(tokens) and (found := _longest(_phrases(), tokens, at, "")):
            if (
                parts
                and len(text[tokens[at - 1].end : tokens[at].start].strip()) > tokens[at - 1].text.isdigit()
            ):
                break
            at = found[0]
            parts.append(found[1])
        if english := _joined(parts):
            span = (tokens[first].start, tokens[at - 1].end)
            named = [part for part in parts if part]
            short = _LATIN.fullmatch(text, *span) and span[1] - span[0] <= _SHORT_WORD
            lone = len(named) == 1 and (
                named[0][-1].isdigit() or (named[0] in MONTHS and _LATIN.match(text, span[0]))
            )
            yield DatePhrase(english, span, bool(short or lone))
        at = max(at, first + 1)


def _tokens(text: str) -> list[_Token]:
    return [_Token(fold(each[0]), *each.span()) for each in _TOKEN.finditer(text)]


def _key(tokens: list[_Token], at: int) -> str:
    """Korean 내일 is "tomorrow", and 내 일 "my job"."""
    apart = at and tokens[at - 1].end < tokens[at].start and _HANGUL.match(tokens[at].text)
    return f" {tokens[at].text}" if apart else tokens[at].text


def _longest(node: _Node, tokens: list[_Token], at: int, number: str) -> tuple[int, str] | None:
    """Where the longest phrase from here ends, and what it means."""
    found = [] if node.meaning is None else [(at, node.meaning.replace("#", number))]
    if at < len(tokens):
        word = tokens[at].text
        steps = [(word if node is _phrases() else _key(tokens, at), number)]
        if value := str(int(word)) if word.isdecimal() else _numbers().get(word):
            if node is _phrases() and word.isdecimal():
                found.append((at + 1, value))
            steps.append(("#", value))
        for key, counted in steps:
            if key in node.next and (further := _longest(node.next[key], tokens, at + 1, counted)):
                found.append(further)
    return max(found, key=lambda each: each[0], default=None)


def _joined(parts: list[str]) -> str:
    """One English phrase for neighbouring parts, in whatever order the language has them."""

    def part(pattern: str) -> str:
        return next((each for each in parts if re.fullmatch(pattern, each)), "")

    if not any(parts) or (len(parts) > 1 and all(map(str.isdigit, parts))):
        return ""
    month, weekday = part("|".join(MONTHS)), part("|".join(WEEKDAYS))
    year, day = part(r"(?:19|20)\d\d"), part(r"(?:day )?\d\d?").removeprefix("day ")
    which, relative = part("last|this|next"), part(r"(?!day ).+ .+|today|yesterday|tomorrow")
    if month:
        year = year or part("(?:last|this) year")
        phrase = f"{day} {month} {year}" if day else f"{which or 'in'} {month} {year}"
    elif weekday:
        phrase = f"{'next' if relative == 'next week' else which} {weekday} {part('(?:last|this) week')}"
    else:
        phrase = relative or (f"in {year}" if year else f"on the {day}th" if part(r"day \d\d?") else "")
    return phrase and f"{part('since')} {phrase.strip().removeprefix('in ' if part('since') else '')}".strip()


@cache
def _numbers() -> dict[str, str]:
    return {
        fold(word): str(value)
        for language in languages()
        if language.code != ENGLISH
        for value, forms in enumerate(word_list("numbers", language=language.code), 1)
        for word in forms.split("/")
    }


@cache
def _phrases() -> _Node:
    root = _Node()
    own = (entry.replace("~", " ").split("=") for entry in word_list("date_phrases"))
    for phrase, meaning in [*_from_library(), *((each, it) for said, it in own for each in said.split("/"))]:
        for spelling in (phrase, phrase.replace(" ", "")) if _HANGUL.search(phrase) else (phrase,):
            tokens, node = _tokens(spelling), root
            for at in range(len(tokens)):
                node = node.next.setdefault(_key(tokens, at), _Node())
            node.meaning = meaning
    return root


def _from_library() -> Iterator[tuple[str, str]]:
    for code in (each.code for each in languages() if each.code != ENGLISH):
        module = f"dateparser.data.date_translation_data.{'nb' if code == 'no' else code}"
        known = import_module(module).info if find_spec(module) else {}
        for name in (*MONTHS, *WEEKDAYS):
            longest = max(known.get(name, [""]), key=len)
            for form in known.get(name, ()):
                # Not abbreviations, which are words in too many languages.
                if len(form) > 4 or form == longest or len(_tokens(form)) > 1:
                    yield form, name
        for counted, forms in (known.get("relative-type", {}) | known.get("relative-type-regex", {})).items():
            if (found := _COUNTED.fullmatch(counted)) and (found[1] or found[4]):
                for form in (_LIBRARY_NUMBER.sub("#", each) for each in forms):
                    if not re.search(r"[\\(?]|^in |#.* [a-z]{1,3}$(?<! fa)", form):
                        yield form, _in_english(found[2].replace("\\1", "#"), found[3], ahead=bool(found[1]))


def _in_english(count: str, unit: str, *, ahead: bool) -> str:
    if count not in "01":
        return f"in {count} {unit}s time" if ahead else f"{count} {unit}s ago"
    step = 0 if count == "0" else 1 if ahead else -1
    return (
        ("today", "tomorrow", "yesterday")[step]
        if unit == "day"
        else f"{('this', 'next', 'last')[step]} {unit}"
    )
