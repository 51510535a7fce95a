"""Finds where agents have repeated a message that is being deleted."""

import re
from collections.abc import Sequence

from fondly._base.values import Span
from fondly.conversations.types import StoredMessage
from fondly.forgetting.judging import Judge, Said, judges_of
from fondly.forgetting.marks import Marks
from fondly.forgetting.meaning import Read
from fondly.forgetting.reach import Reach
from fondly.recall.service import Recall
from fondly.text.clauses import clause_spans
from fondly.text.words import words

# Each costs a pass over the later replies, and a pasted document is known by its opening.
_CLAUSES_COMPARED = 12
_NUMBER = re.compile(r"\d(?:[ .,/-]?\d){4,}")
_PLEASANTRIES = (
    "Hello there",
    "Good morning",
    "Good night",
    "Thank you",
    "Okay, sounds good",
    "See you later",
)
# Cosines: of a clause with a pleasantry, and of a first reply with what it reacts to.
_PLEASANT = 0.6
_REACTS = 0.15
# Higher than for a fact, since a message may be mere chat, and later talk of the like took nothing from it.
_REPEATS = 0.5
# A reply takes up one word of a message, where it would restate a fact.
_REPEATS_IN_ITS_WORDS = 0.12


class RepetitionMarks(Marks):
    """Only agents' words are marked. What the person said elsewhere is theirs to delete."""

    def __init__(
        self,
        recall: Recall,
        reach: Reach,
        message: StoredMessage,
        taught: Sequence[str],
        staying: Sequence[str],
        read: Read,
    ) -> None:
        """`taught` are the facts that go with the message."""
        clauses = [
            message.content[start:end] for start, end in clause_spans(message.content)[:_CLAUSES_COMPARED]
        ]
        telling = [*taught, *(each for each in clauses if _tells_something(each, read))]
        super().__init__(recall, reach, judges_of(telling, staying, read))
        self._deleted = message
        self._rarity.note_telling(message)
        self._clauses = [*map(read, clauses)]
        self._taught = bool(taught)
        self._numbers = _numbers(message.content)
        self._read = read

    def _may_go(self, message: StoredMessage) -> bool:
        here = message.conversation_id == self._deleted.conversation_id
        is_later = message.seq > self._deleted.seq if here else message.created_at >= self._deleted.created_at
        return message.role == "assistant" and is_later

    def _is_needed(self, message: StoredMessage) -> bool:
        return self._answers_it(message) or not self._numbers.isdisjoint(_numbers(message.content))

    def _is_sure(self, judge: Judge, said: Said, span: Span) -> bool:
        return not self._numbers.isdisjoint(_numbers(said.clause(span)))

    def _chance(self, judge: Judge, said: Said, span: Span, in_context: float) -> float:
        return max(in_context, judge.alone(said.clause(span), by_agent=True))

    def _goes(self, judge: Judge, said: Said, span: Span, chance: float) -> bool:
        in_its_words = not judge.telling.isdisjoint(judge.read(said.clause(span)).terms)
        return chance >= (_REPEATS_IN_ITS_WORDS if in_its_words else _REPEATS)

    def _takes_whole(self, message: StoredMessage) -> bool:
        return super()._takes_whole(message) or (self._answers_it(message) and self._reacts(message))

    def _answers_it(self, reply: StoredMessage) -> bool:
        deleted = self._deleted
        answered = reply.seq - 1 if reply.answers_seq is None else reply.answers_seq
        return reply.conversation_id == deleted.conversation_id and answered == deleted.seq

    def _reacts(self, reply: StoredMessage) -> bool:
        """A first reaction gives news away in any words, so the slightest link is enough."""
        if self._taught or reply.unforgotten_tool_calls:
            return True
        text = reply.unforgotten_text
        return any(
            clause.terms & own.terms or clause.vector @ own.vector >= _REACTS
            for clause in (
                self._read(text[start:end]) for start, end in clause_spans(text)[:_CLAUSES_COMPARED]
            )
            for own in self._clauses
        )


def _tells_something(text: str, read: Read) -> bool:
    """Replies that merely say "ok" or "thanks" too have taken nothing from it."""
    if any(map(str.isdigit, text)):
        return True
    # One word, or up to three characters of a script without spaces.
    if len(words(text)) < 2 or sum(map(str.isalpha, text)) < 4:
        return False
    vector = read(text).vector
    return all(vector @ read(each).vector < _PLEASANT for each in _PLEASANTRIES)


def _numbers(text: str) -> set[str]:
    """Long ones, however their digits are grouped."""
    return {re.sub(r"\D", "", each) for each in _NUMBER.findall(text)}
