"""Cuts a reply into sentences while it is still being written."""

import re
from dataclasses import dataclass

import sentencex

_CLOSERS = "\"'”’»)\\]*_」』）"
_STOP = rf"(?<![.!?…।؟])(?P<stop>[.!?…।؟]+)[{_CLOSERS}]*"
_WIDE_STOP = rf"[。！？]+[{_CLOSERS}]*+"
# A place where a sentence may end, once the first character after it is known.
_CANDIDATE = re.compile(rf"{_STOP}(?=[^\S\n]+\S)|{_WIDE_STOP}(?=[^。！？])|\n")
_AT_REST = re.compile(rf"(?:{_STOP}|{_WIDE_STOP})\s*\Z")
_NEXT_WORD = re.compile(r"\s*(\S+?)(\W|\Z)")
_LIST_NUMBER = re.compile(r"[\s#*>-]*\d+\.\s*")
_ONLY_PUNCTUATION = re.compile(rf"[\s.!?…。！？`#={_CLOSERS}-]*")
_PLAIN_LAST_WORD = re.compile(r"\s(?!vs\.|cf\.|approx\.|incl\.)[a-z]{2,}\.\Z")
_LONGEST = 600
_LOOKBACK = 60


@dataclass(frozen=True)
class SentenceSpan:
    text: str
    end: int
    """Its end in the whole reply."""


class SentenceSplitter:
    """The sentences depend on the text alone, never on how it was cut into deltas."""

    def __init__(self) -> None:
        self._pending = ""
        self._offset = 0

    def feed(self, delta: str) -> list[SentenceSpan]:
        self._pending += delta
        found: list[SentenceSpan] = []
        while (end := self._first_end()) is not None:
            found += self._take(end)
        return found

    def flush(self) -> list[SentenceSpan]:
        return self._take(len(self._pending))

    def patience(self, *, spaced: bool) -> float | None:
        """How many seconds of silence show that the pending text is a whole sentence. None if it isn't one.

        `spaced` says that white space follows it, which rules out a decimal point.
        """
        ending = _AT_REST.search(self._pending)
        if ending is None or _LIST_NUMBER.fullmatch(self._pending):
            return None
        if ending["stop"] == ".":
            sentence = self._pending[: ending.end("stop")]
            if not _ends_before_any_word(sentence):
                return None
            if not spaced and sentence[-2:-1].isdigit():
                return 1.5
        return (
            1.5
            if self._pending.count('"') % 2 or self._pending.count("(") > self._pending.count(")")
            else 0.3
        )

    def _first_end(self) -> int | None:
        for candidate in _CANDIDATE.finditer(self._pending):
            if candidate.end() > _LONGEST:
                break
            ends = self._ends_at(candidate) if candidate["stop"] else True
            if ends is None:
                return None
            if ends:
                return candidate.end()
        if len(self._pending) > _LONGEST + _LOOKBACK:
            return self._pending.rfind(" ", 1, _LONGEST) + 1 or _LONGEST
        return None

    def _ends_at(self, candidate: re.Match[str]) -> bool | None:
        """None while it hangs on a word that is still arriving."""
        following = _NEXT_WORD.match(self._pending, candidate.end())
        sentence = self._pending[: candidate.end("stop")]
        if following is None or _LIST_NUMBER.fullmatch(sentence):
            return False
        lower_case = following[1][0].islower()
        if candidate["stop"][-1] not in ".…":
            # A quoted question runs on: "Really?" she asked.
            return not (lower_case and candidate.end() > candidate.end("stop"))
        if lower_case:
            return False
        if _ends_before_any_word(sentence):
            return True
        # After an abbreviation it depends on the word: "at 3 p.m. Then" but "Dr. Okafor".
        return _splits(sentence, following[1]) if following[2] else None

    def _take(self, end: int) -> list[SentenceSpan]:
        taken, self._pending = self._pending[:end], self._pending[end:]
        sentence = SentenceSpan(taken.strip(), self._offset + len(taken.rstrip()))
        self._offset += end
        return [] if _ONLY_PUNCTUATION.fullmatch(taken) else [sentence]


def _ends_before_any_word(sentence: str) -> bool:
    # sentencex takes "me." and "no." for abbreviations, which in conversation they hardly ever are.
    return bool(_PLAIN_LAST_WORD.search(sentence[-_LOOKBACK:])) or _splits(sentence, "Xavier")


def _splits(sentence: str, next_word: str) -> bool:
    last_words = re.sub(r"[\"“”()\[\]*_]", "", sentence[-_LOOKBACK:])
    return bool(sentencex.segment("en", f"{last_words} {next_word} is")[-1] == f"{next_word} is")
