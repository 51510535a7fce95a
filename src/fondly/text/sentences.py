"""Cuts text into sentences: a whole text, or a reply while it is still being written."""

import re
from dataclasses import dataclass
from itertools import pairwise

import sentencex

from fondly._base.values import Span
from fondly.languages import word_list
from fondly.text.patterns import any_of

_CLOSERS = "\"'”’»›)\\]*_」』）"
_STOPS = ".!?…‼⁇⁈⁉।॥؟۔։።፧။។\u037e"
# German closes a quotation with the marks that open one elsewhere, and French puts a space before its own.
_CLOSING = rf"[{_CLOSERS}“‘«‹]*+(?:[^\S\n][»›](?!\w)[{_CLOSERS}]*)?+"
# Greek asks with a semicolon.
_STOP = rf"(?<![{_STOPS}])(?P<stop>[{_STOPS}]+|(?<=[ά-ώ]);){_CLOSING}"
_WIDE_STOP = rf"[。｡！？]+[{_CLOSERS}]*+"
# A place where a sentence may end, once the first character after it is known.
_CANDIDATE = re.compile(rf"{_STOP}(?=[^\S\n]+\S)|{_WIDE_STOP}(?=[^。｡！？])|\n")
_AT_REST = re.compile(rf"(?:{_STOP}|{_WIDE_STOP})\s*\Z")
_NEXT_WORD = re.compile(r"\s*(\S+?)(\W|\Z)")
_LIST_NUMBER = re.compile(r"[\s#*>-]*\d+\.\s*")
_ONLY_PUNCTUATION = re.compile(rf"[\s{_STOPS}。｡！？`#={_CLOSERS}-]*")
# sentencex takes "me." and "no." for abbreviations, which in conversation they hardly ever are.
_PLAIN_WORD = r"\s(?!st\.)[a-z]{2,}\."
_PLAIN_LAST_WORD = re.compile(rf"{_PLAIN_WORD}\Z")
_MISSED_END = re.compile(rf"{_PLAIN_WORD}(?= +(?:[A-Z]|i\b))|(?:\.\.\.|…)(?= +[Ii]\b)|[?!]{{2}}(?= )")
_FOREIGN_END = re.compile(
    rf"(?<![{_STOPS}])(?=[^.!?…]|[.!?…]++(?:[“‘«‹]|[^\S\n][»›])){_STOP}(?=[^\S\n]+(?P<next>\S))"
)
_STRAY_CLOSER = re.compile(r"[“‘«‹]|\s*[»›](?!\w)")
_WORD_AND_STOP = re.compile(r"(?<!\S)\w+\.(?= +\w)")
_LINE = re.compile(r"[^\n\0]+")
_TO_QUESTION_MARK = re.compile(r".*(?:\?(?!\w)|[？؟])")
_LONGEST = 600
_LOOKBACK = 60


def _listed(name: str) -> str:
    """The list's entries as whole words, with or without a capital. "CA" is a state, where "ca." is "about"."""
    entries = word_list(name)
    return r"(?<![\w'’°/-])" + any_of([*entries, *(each[0].upper() + each[1:] for each in entries)])


_ABBREVIATED = re.compile(rf"(?:{_listed('abbreviations')}|{_listed('before_ordinals')} \d{{1,3}})\.\Z")
_BEFORE_A_NUMBER = re.compile(rf"{_listed('abbreviations_before_numbers')}\.\Z")
_NUMBER = re.compile(r"(?<![\w.,:])\d{1,3}\.\Z")
_AFTER_AN_ORDINAL = re.compile(rf"\s*{_listed('after_ordinals')}\b")


def sentence_spans(text: str) -> list[Span]:
    """Where each sentence is, without the white space around it. None runs past a line's end or a NUL."""
    spans = []
    # sentencex refuses a lone surrogate.
    for line in _LINE.finditer(text.encode(errors="replace").decode()):
        ends = {found["end_index"] for found in sentencex.get_sentence_boundaries("en", line[0])}
        ends.update(found.end() for found in _MISSED_END.finditer(line[0]))
        # It cuts nothing within quotes or brackets, which ":(" opens, so each stop is also judged alone.
        ends.update(found.end() for found in _WORD_AND_STOP.finditer(line[0]) if _splits(found[0], "Xavier"))
        ends.update(found.end() for found in _FOREIGN_END.finditer(line[0]) if not found["next"].islower())
        ends = {end for end in ends if _may_end_at(line[0], end)}
        for start, end in pairwise(sorted({0, *ends, len(line[0])})):
            if sentence := line[0][start:end].lstrip():
                first = line.start() + end - len(sentence)
                spans.append((first, first + len(sentence.rstrip())))
    return spans


def _may_end_at(line: str, end: int) -> bool:
    before, after = line[max(0, end - _LOOKBACK) : end], line[end : end + _LOOKBACK]
    closes = _STRAY_CLOSER.match(after) and not (before[-1:].isspace() and after[0] in "“‘«‹")
    return not (closes and before.rstrip()[-1:] in _STOPS) and not _runs_on(before.rstrip(), after)


def _runs_on(sentence: str, following: str) -> bool:
    """Whether its last full stop belongs to an abbreviation or an ordinal, in any language."""
    last_words = sentence[-_LOOKBACK:]
    return bool(
        _ABBREVIATED.search(last_words)
        or (following.lstrip()[:1].isdigit() and _BEFORE_A_NUMBER.search(last_words))
        or (_AFTER_AN_ORDINAL.match(following) and _NUMBER.search(last_words))
    )


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def is_finished(sentence: str) -> bool:
    """Whether it ends with a full stop or the like."""
    return bool(_AT_REST.search(sentence))


def last_question(text: str) -> str | None:
    """The last question near the end of a text, up to its question mark."""
    questions = (_TO_QUESTION_MARK.match(each) for each in reversed(split_sentences(text[-400:])))
    return next((found[0] for found in questions if found), None)


@dataclass(frozen=True)
class SentenceSpan:
    text: str
    end: int
    """Its end in the whole reply."""


class SentenceSplitter:
    """The sentences depend on the text alone, never on how it was cut into deltas."""

    def __init__(self, offset: int = 0) -> None:
        self._pending = ""
        self._offset = offset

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
            if _runs_on(sentence, "") or not _ends_before_any_word(sentence):
                return None
            if not spaced and sentence[-2:-1].isdigit():
                return 1.5
        count = self._pending.count
        is_open = count('"') % 2 or any(
            count(opening) > count(closing) for opening, closing in ("()", "«»", "„“")
        )
        return 1.5 if is_open else 0.3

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
        if candidate.end() == candidate.end("stop"):
            if not following[2] and _NUMBER.search(sentence[-_LOOKBACK:]):
                return None
            if _runs_on(sentence, following[1]):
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
    return bool(_PLAIN_LAST_WORD.search(sentence[-_LOOKBACK:])) or _splits(sentence, "Xavier")


def _splits(sentence: str, next_word: str) -> bool:
    last_words = re.sub(r"[\"“”()\[\]*_]", "", sentence[-_LOOKBACK:])
    return bool(sentencex.segment("en", f"{last_words} {next_word} is")[-1] == f"{next_word} is")
