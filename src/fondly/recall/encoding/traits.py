"""What ranking knows of a memory besides its vectors, packed into one record when it is stored."""

import re
from datetime import date

import numpy as np
from numpy.typing import NDArray

from fondly.recall.emotion.families import FAMILIES
from fondly.recall.fitted import Signs
from fondly.text.patterns import NEGATOR
from fondly.text.periods import find_periods
from fondly.text.sentences import split_sentences

TRAITS = np.dtype(
    [
        ("time", "<i8"),
        ("unused", "<u8"),
        ("message_seq", "<i4"),
        ("start", "<i4"),
        ("end", "<i4"),
        # The days that the passage speaks of, as ordinals, or 0.
        ("about_first", "<i4"),
        ("about_last", "<i4"),
        ("marks", "<u4"),
        # The intensity of each family of emotions, out of 255.
        ("feeling", "u1", (len(FAMILIES),)),
    ]
)
Traits = NDArray[np.void]

ASSISTANT, ASKS, ONLY_ASKS, OF_SELF, OF_TIME, NUMBER, NAMES = (1 << place for place in range(7))
CHANGE, FORMER, PREFERENCE, NEGATION, EVENT = (1 << place for place in range(7, 12))
INTRODUCTION = 1 << 13

_CUES = {
    ASKS: r"[?？؟]",
    OF_SELF: r"\b(?:i|my|we|our|im|ive)\b",
    OF_TIME: r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|lately|just|since|(?:last|next|this) "
    r"(?:night|week|weekend|month|year|morning|summer|winter|\w+day)|(?:days|weeks|months|years))\b",
    NUMBER: r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice|second|third)\b",
    CHANGE: r"\b(?:moved|relocated|switched|changed|quit|stopped|no longer|any ?more|now|nowadays|these days"
    r"|new|instead|actually|updated|rescheduled|postponed|increased|raised|reduced|extended|sold|traded"
    r"|replaced|upgraded|broke up|divorced|became|started|joined|left|gave up|given up|went back|turned"
    r"|promoted|settled|correction)\b",
    NEGATION: NEGATOR.pattern,
    EVENT: r"\b(?:i|we)(?:['’]ve| have)? (?:just |also |recently |finally |even |actually )?"
    r"(?:\w{2,}ed|went|got|took|had|made|saw|met|won|bought|found|did|began|read|wrote|ran|lost)\b",
}
_PATTERNS = {mark: re.compile(cue) for mark, cue in _CUES.items()}
_NAME = re.compile(r"[a-z] [\"“]?[A-Z][a-z]")
_READ_BY_THE_HEAD = {"change": CHANGE, "once": FORMER, "taste": PREFERENCE, "intro": INTRODUCTION}
_LONGEST_PLAIN_QUESTION = 120


def marks_of(text: str, signs: Signs) -> int:
    lower = text.lower()
    marks = sum(mark for mark, pattern in _PATTERNS.items() if pattern.search(lower))
    marks |= sum(mark for kind, mark in _READ_BY_THE_HEAD.items() if signs[kind] >= 0.5)
    if _NAME.search(text):
        marks |= NAMES
    # Many people type no question mark.
    asks = signs["asks"] >= (0.3 if marks & ASKS else 0.9)
    if asks and len(text) <= _LONGEST_PLAIN_QUESTION and not _states_first(text):
        marks |= ASKS | ONLY_ASKS
    return marks


def _states_first(text: str) -> bool:
    return any(sentence[-1] in ".!。！" for sentence in split_sentences(text)[:-1])


def days_spoken_of(text: str, signs: Signs, today: date) -> tuple[int, int]:
    ahead = signs["ahead"] >= 0.5
    periods = find_periods(text, today, loose=ahead, ahead=ahead)
    return (periods[0].first.toordinal(), periods[0].last.toordinal()) if periods else (0, 0)
