"""Picks out what a small model should read: the clauses that may hold a fact."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from fondly._base.values import Span
from fondly._base.workers import runs_on
from fondly.languages import ENGLISH
from fondly.learning.reading.lasting import LASTING, lastingness
from fondly.learning.reading.own_words import blanked, passed_on, question_before, secret_spans
from fondly.learning.types import KnownFact, TranscriptMessage
from fondly.models.encoder import MULTILINGUAL
from fondly.recall.encoding.embeddings import load_embedder
from fondly.text.clauses import clause_spans
from fondly.text.language import likely_language_of
from fondly.text.passages import overlaps
from fondly.text.sentences import sentence_spans
from fondly.text.tokens import estimate_tokens

_SHORT_ANSWER_TOKENS = 5
_LIST_ITEM_TOKENS = 3
_LONGEST_QUESTION_TOKENS = 40
_LONGEST_CLAUSE = 300
_MOST_CLAUSES_AT_ONCE = 4
_A_REQUEST = 0.15


class Remark(NamedTuple):
    """Neighbouring clauses of one sentence."""

    position: int
    clauses: list[Span]
    language: str
    asked: str | None
    """The assistant's question, if this opens the answer to it."""
    lastingness: float
    request: str | None
    """What the message asks for before it. It may be only the text to translate, or a part in a game."""

    @property
    def span(self) -> Span:
        return self.clauses[0][0], self.clauses[-1][1]

    @property
    def is_short_answer(self) -> bool:
        """It says nothing without its question."""
        return self.lastingness < LASTING


@runs_on("encoding")
def find_remarks(said: Sequence[TranscriptMessage], known: Iterable[KnownFact]) -> list[Remark]:
    usual = likely_language_of(
        " ".join([each.text for each in reversed(said)] + [each.text for each in known]), ENGLISH
    )
    return [
        remark
        for position, message in enumerate(said)
        if message.is_news
        for remark in _remarks_in(said, position, likely_language_of(message.text, usual))
    ]


def _remarks_in(said: Sequence[TranscriptMessage], position: int, language: str) -> Iterator[Remark]:
    text = blanked(said[position].text, list(passed_on(said[position].text)), "\0")
    secrets, sentences = secret_spans(said, position), sentence_spans(text)
    scores = {
        (start, end): lastingness(text[start:end])
        for start, end in clause_spans(text, language)
        if not overlaps((start, end), secrets) and end - start <= _LONGEST_CLAUSE
    }
    asked = question_before(said, position)
    asked = asked if asked and estimate_tokens(asked) <= _LONGEST_QUESTION_TOKENS else None
    for sentence in sentences:
        own = [each for each in scores if sentence[0] <= each[0] < sentence[1]]
        answers = asked if sentence == sentences[0] else None
        is_short = answers and estimate_tokens(text[slice(*sentence)]) <= _SHORT_ANSWER_TOKENS
        for before, clause in pairwise(own):
            # The "and tea" of "I love coffee and tea" says nothing alone.
            if estimate_tokens(text[slice(*clause)]) <= _LIST_ITEM_TOKENS and not asks(text[slice(*clause)]):
                scores[clause] = max(scores[clause], scores[before])
        for is_lasting, run in groupby(own, lambda each: scores[each] >= LASTING):
            spans = list(run)
            if is_lasting or (is_short and spans == own):
                for at in range(0, len(spans), _MOST_CLAUSES_AT_ONCE):
                    part = spans[at : at + _MOST_CLAUSES_AT_ONCE]
                    yield Remark(
                        position,
                        part,
                        language,
                        answers,
                        max(scores[each] for each in part),
                        _request_before(text, part[0][0], scores),
                    )


def _request_before(text: str, start: int, scores: Mapping[Span, float]) -> str | None:
    """The clause that opens the message, if it asks for something."""
    opening = next(iter(scores))
    if opening[0] == start or scores[opening] >= LASTING or asks(said := text[slice(*opening)]):
        return None
    return said if load_embedder(MULTILINGUAL).query(said).signs["request"] >= _A_REQUEST else None


def asks(clause: str) -> bool:
    return clause.endswith(("?", "？", "؟"))
