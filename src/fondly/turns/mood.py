"""The tag in which a model reports its mood, and the filter that keeps it out of the reply."""

import re

import regex

from fondly.turns.events import Mood

INSTRUCTION = (
    "Begin every reply with a tag for how you feel as you write it: one word and a strength from 0 to 1, "
    "like [mood: curious 0.6]. The tag is removed before the user sees your reply."
)

_BODY = r"(?P<body>[^\[\]<>{}\n]{0,80}?)"
_LABELLED = rf" {{0,3}}(?:mood|emotion) {{0,3}}[:=]{_BODY}"
_ANYWHERE = (
    rf"(?P<wrap>\*\*|\*|`|)\[ ?mood ?[:= ]{_BODY}\](?P=wrap)|\[\[{_LABELLED}\]\]"
    rf"|<mood>{_BODY}</mood>|<mood[: ]{_BODY}>"
)
# Anywhere else, these could be the reply's own words or code.
_ONLY_AT_THE_START = (
    rf"\[{_LABELLED}\]|[(<{{]{_LABELLED}[)>}}]|\**mood\**:\**{_BODY}\n"
    r"|\[(?P<body>[a-z]{2,20},? [01]?\.\d+)\]"
)
_TAG = regex.compile(_ANYWHERE, regex.IGNORECASE)
_LEADING_TAG = regex.compile(f"{_ANYWHERE}|{_ONLY_AT_THE_START}", regex.IGNORECASE)
_CUT_OFF_TAG = re.compile(r"\W+\s*(?:mood|emotion)\b|\[m\w*\Z", re.IGNORECASE)
_OPENING = re.compile(r"[\[<*`]")
_NUMBER = re.compile(r"(-?\d*\.?\d+)\s*(%|/\s*10\b)?")
_WORD = re.compile(r"(?!(?:intensity|strength|label)\b)\b[^\W\d_][^\W\d]*(?:-\w+)?")


class MoodFilter:
    """Holds back only what may yet turn out to be a tag. One that is `expected` may be put more loosely."""

    def __init__(self, *, expected: bool) -> None:
        self.mood: Mood | None = None
        self._held = ""
        self._at_the_start = expected

    def feed(self, delta: str) -> str:
        rest, shown = self._held + delta, ""
        self._held = ""
        while rest := rest.lstrip() if self._at_the_start else rest:
            if self._at_the_start:
                pattern, at = _LEADING_TAG, 0
            elif opening := _OPENING.search(rest):
                pattern, at = _TAG, opening.start()
            else:
                return shown + rest
            shown, rest = shown + rest[:at], rest[at:]
            if tag := pattern.match(rest):
                self.mood = self.mood or read_mood(tag["body"])
                rest = rest[tag.end() :]
            elif pattern.match(rest, partial=True):
                self._held = rest
                break
            else:
                shown, rest = shown + rest[0], rest[1:]
            self._at_the_start = False
        return shown

    def flush(self) -> str:
        held, self._held = self._held, ""
        return "" if _CUT_OFF_TAG.match(held) else held


def read_mood(text: str) -> Mood | None:
    """A label is enough. A number that isn't a strength is dropped."""
    label = " ".join(_WORD.findall(text.lower())[:3])[:64]
    if not label:
        return None
    strength = None
    if number := _NUMBER.search(text):
        strength = float(number[1]) / (1 if not number[2] else 100 if number[2] == "%" else 10)
    return Mood(mood=label, intensity=strength if strength is not None and 0 <= strength <= 1 else None)
