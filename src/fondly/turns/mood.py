"""The tag in which a model reports its mood, and the filter that keeps it out of the reply."""

import re

import regex

from fondly.turns.events import Mood

INSTRUCTION = (
    "Begin every reply with a tag for how you feel as you write it: one word and a strength from 0 to 1, "
    "like [mood: curious 0.6]. The tag is removed before the user sees your reply."
)

_BODY = r"(?P<body>[^\[\]()<>{}\n]{0,80})"
_LABELLED = rf"\s{{0,3}}(?:mood|emotion)\s{{0,3}}[:=]{_BODY}"
_TAG = regex.compile(
    rf"<mood>{_BODY}</mood>|\[\[{_LABELLED}\]\]|(?P<stars>\*{{1,2}})\[{_LABELLED}\](?P=stars)|[\[(<{{]{_LABELLED}[\])>}}]"
    rf"|[\[<]mood[\s\"]{_BODY}[\]>]",
    regex.IGNORECASE,
)
_OPENING = re.compile(r"[\[(<{*]")
_CUT_OFF_TAG = re.compile(r"\W+\s*(?:mood|emotion)\b|\[m\w*\Z", re.IGNORECASE)
_NUMBER = re.compile(r"(-?\d*\.?\d+)\s*(%|/\s*10\b)?")
_WORD = re.compile(r"(?!(?:intensity|strength|label)\b)\b[^\W\d_][^\W\d]*(?:-\w+)?")


class MoodFilter:
    """Holds back only what may yet turn out to be a tag."""

    def __init__(self) -> None:
        self.mood: Mood | None = None
        self._held = ""

    def feed(self, delta: str) -> str:
        rest, shown = self._held + delta, ""
        self._held = ""
        while rest:
            at = next(
                (
                    found.start()
                    for found in _OPENING.finditer(rest)
                    if _TAG.match(rest, found.start(), partial=True)
                ),
                None,
            )
            if at is None:
                return shown + rest
            tag = _TAG.match(rest, at)
            shown += rest[:at]
            if tag is None:
                self._held = rest[at:]
                break
            self.mood = self.mood or read_mood(tag["body"])
            rest = rest[tag.end() :]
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
