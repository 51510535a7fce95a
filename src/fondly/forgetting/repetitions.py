"""Finds where agents have repeated a message that is being deleted."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import sqlalchemy as sa

from fondly._base.access import Access
from fondly._base.audience import Audience
from fondly._base.values import Span
from fondly.conversations.types import StoredConversation, StoredMessage
from fondly.forgetting.marks import Marks, unforgotten_passages
from fondly.forgetting.matching import Embed, FactMatcher
from fondly.languages import word_list
from fondly.text.passages import split_passages
from fondly.text.sentences import split_sentences
from fondly.text.words import STOP_WORDS, fold, words

# Each costs a pass over the later replies, and a pasted document is known by its opening.
_PASSAGES_COMPARED = 8
_COMMON = STOP_WORDS | {fold(word) for word in word_list("function_words")}
_NUMBER = re.compile(r"\d(?:[ .,/-]?\d){4,}")
_PLEASANTRIES = (
    "Hello there",
    "Good morning",
    "Good night",
    "Thank you",
    "Okay, sounds good",
    "See you later",
)
# Cosines: of a message with a pleasantry, and of a word with a sentence that is about it.
_PLEASANT = 0.6
_ABOUT = 0.35


class RepetitionMarks(Marks):
    """Only agents' words are marked. What the person said elsewhere is theirs to delete."""

    def __init__(
        self,
        access: Access,
        conversation: StoredConversation,
        message: StoredMessage,
        taught: Sequence[str],
        still_known: Sequence[str],
        embed: Embed,
    ) -> None:
        """`taught` are the facts that go with the message."""
        spans = islice(split_passages(message.content), _PASSAGES_COMPARED)
        passages = [message.content[start:end] for start, end in spans]
        # Replies that merely say "ok" or "thanks" too have taken nothing from it.
        telling = [*taught, *passages * _tells_something(message.content, embed)]
        audience = Audience(conversation.agent_id, message.private)
        super().__init__(
            access, message.end_user_id, audience, [FactMatcher(text, still_known, embed) for text in telling]
        )
        self._deleted = message
        self._taught = bool(taught)
        self._embed = embed
        self._whole = [FactMatcher(text, still_known, embed) for text in passages]
        self._numbers = _numbers(message.content)
        self._subjects = {word for text in telling for word in _subjects(text, embed)}
        """The words that it is about, until they turn out to have come from somewhere else as well."""
        self._note_said_elsewhere(" ".join(still_known))
        self._mentions: list[tuple[str, Span, str]] = []

    def find(self, connection: sa.Connection) -> None:
        super().find(connection)
        for message_id, span, word in self._mentions:
            if word in self._subjects:
                self._found[message_id].add(span)

    def _search(self, said: Iterator[StoredMessage]) -> None:
        deleted, answered = self._deleted, False
        for message in said:
            here = message.conversation_id == deleted.conversation_id
            is_later = message.seq > deleted.seq if here else message.created_at >= deleted.created_at
            if message.role != "assistant" or not is_later:
                if message.id != deleted.id:
                    self._note_said_elsewhere(message.unforgotten_text)
                continue
            passages = dict(unforgotten_passages(message))
            is_its_reply = here and (message.answers_seq == deleted.seq or not answered)
            answered |= here
            if self._is_in_tool_calls(message) or (is_its_reply and self._reacts(message, passages.values())):
                self._found[message.id].update(passages)
                continue
            for span, passage in passages.items():
                if self._numbers & _numbers(passage) or any(
                    each.is_said_in(passage) for each in self._matchers
                ):
                    self._found[message.id].add(span)
                else:
                    self._mentions += [(message.id, span, word) for word in self._taken_up(passage)]

    def _reacts(self, reply: StoredMessage, passages: Iterable[str]) -> bool:
        """A first reaction gives news away in any words, so the slightest link is enough."""
        if reply.answers_seq not in (None, self._deleted.seq) or reply.seq > self._deleted.seq + 1:
            return any(
                each.is_said_in(passage, answers_it=True) for passage in passages for each in self._matchers
            )
        return (
            self._taught
            or bool(reply.unforgotten_tool_calls)
            or any(each.bears_on(passage) for passage in passages for each in self._whole)
        )

    def _note_said_elsewhere(self, text: str) -> None:
        if any(word in fold(text) for word in self._subjects):
            self._subjects -= set(words(text))

    def _taken_up(self, passage: str) -> Iterator[str]:
        """The message's subjects that a sentence of this passage is about, perhaps with another ending."""
        folded = fold(passage)
        for word in (each for each in self._subjects if each in folded):
            for sentence in split_sentences(passage):
                forms = [each for each in words(sentence) if each.startswith(word)]
                if forms and self._embed(forms[0]) @ self._embed(sentence) >= _ABOUT:
                    yield word


def _tells_something(text: str, embed: Embed) -> bool:
    if any(map(str.isdigit, text)):
        return True
    # One word, or up to three characters of a script without spaces.
    if len(words(text)) < 2 or sum(map(str.isalpha, text)) < 4:
        return False
    return len(text.split()) > 4 or all(embed(text) @ embed(each) < _PLEASANT for each in _PLEASANTRIES)


def _subjects(text: str, embed: Embed) -> Iterator[str]:
    for sentence in split_sentences(text):
        vector = embed(sentence)
        for word in set(words(sentence)) - _COMMON:
            if len(word) >= (3 if word.isascii() else 2) and embed(word) @ vector >= _ABOUT:
                yield word


def _numbers(text: str) -> set[str]:
    """Long ones, however their digits are grouped."""
    return {re.sub(r"\D", "", each) for each in _NUMBER.findall(text)}
