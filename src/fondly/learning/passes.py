"""Plans one pass over a conversation: as much unread or unsummarised history as fits in one model call."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile

import sqlalchemy as sa

from fondly._base.audience import Audience
from fondly.conversations import message_store
from fondly.conversations.speakers import is_a_guest
from fondly.conversations.types import StoredConversation, StoredMessage
from fondly.facts import store as facts
from fondly.learning.types import KnownFact, SummaryRequest, TranscriptMessage
from fondly.text.clipping import clip, pieces
from fondly.text.tokens import estimate_tokens

_CONTEXT_MESSAGES = 2
_CONTEXT_TOKENS = 150
# What a message's date and speaker cost in a prompt.
_HEADING_TOKENS = 16
# The reader's instructions, the known facts and its answer.
_CALL_OVERHEAD_TOKENS = 2500
_HARMLESS = "I like tea."


@dataclass(frozen=True)
class Unread:
    through_seq: int
    audience: Audience
    seqs: list[int] = field(default_factory=list)
    """The messages that are sent."""
    known: list[KnownFact] = field(default_factory=list)
    context: list[TranscriptMessage] = field(default_factory=list)
    calls: list[list[TranscriptMessage]] = field(default_factory=list)
    """One call's worth each. There are several only for a giant message."""


@dataclass(frozen=True)
class Unsummarised:
    through_seq: int
    seqs: list[int]
    order: SummaryRequest
    characters: int
    """The length of what the summary would replace."""


@dataclass(frozen=True)
class Pass:
    unsummarised: Unsummarised | None
    unread: Unread | None

    @property
    def seqs(self) -> list[int]:
        return [seq for part in (self.unsummarised, self.unread) if part for seq in part.seqs]

    @property
    def most_tokens(self) -> int:
        calls = self.unread.calls if self.unread else []
        said = [each for call in calls for each in call] + (
            self.unsummarised.order.messages if self.unsummarised else []
        )
        return sum(estimate_tokens(each.text) for each in said) + _CALL_OVERHEAD_TOKENS * max(1, len(calls))

    def harmless(self) -> "Pass":
        """The same call with other words in place of the messages'."""
        summarised, unread = self.unsummarised, self.unread
        if summarised:
            said = [
                replace(each, name=None, guest=None, text=_HARMLESS) for each in summarised.order.messages
            ]
            summarised = replace(summarised, order=replace(summarised.order, messages=said))
        if unread:
            unread = replace(
                unread, calls=[[replace(unread.calls[0][0], name=None, guest=None, text=_HARMLESS)]]
            )
        return Pass(summarised, unread)


def next_unsummarised(
    connection: sa.Connection,
    conversation: StoredConversation,
    target_seq: int,
    budget: int,
    most: int | None,
    summary_tokens: int,
) -> Unsummarised | None:
    remaining = message_store.walk(connection, conversation.id, conversation.covered_seq, target_seq)
    fitting, whole = _fitting(
        (each for each in remaining if not each.refused and each.unforgotten_text.strip()), budget, most
    )
    if not fitting:
        return None
    texts = [_with_tool_results(each) for each in fitting]
    said = [_as_context(each, clip(text, budget)) for each, text in zip(fitting, texts, strict=True)]
    return Unsummarised(
        target_seq if whole else fitting[-1].seq,
        [each.seq for each in fitting],
        SummaryRequest(conversation.summary, _with_guests(connection, conversation, said), summary_tokens),
        len(conversation.summary or "") + sum(map(len, texts)),
    )


def next_unread(
    connection: sa.Connection,
    conversation: StoredConversation,
    target_seq: int,
    budget: int,
    most: int | None,
) -> Unread | None:
    read_seq = conversation.read_seq
    if read_seq >= target_seq:
        return None
    fitting, whole = _fitting(
        message_store.walk(connection, conversation.id, read_seq, target_seq), budget, most
    )
    # What was said in private is read apart from what wasn't.
    private = bool(fitting) and fitting[0].private
    batch = list(takewhile(lambda each: each.private == private, fitting))
    through_seq = target_seq if whole and len(batch) == len(fitting) else batch[-1].seq
    audience = Audience(conversation.agent_id, private)
    if not any(each.role == "user" and each.unforgotten_text.strip() for each in batch):
        return Unread(through_seq, audience)
    earlier = message_store.walk(
        connection, conversation.id, conversation.forgotten_seq, read_seq, newest_first=True, words_only=True
    )
    context = [
        _as_context(each, clip(each.remembered_text, _CONTEXT_TOKENS))
        for each in reversed(list(islice(earlier, _CONTEXT_MESSAGES)))
        if each.private == private and not each.refused
    ]
    known = [
        KnownFact(fact.id, fact.text, fact.topic, fact.source == "customer", fact.about)
        for fact in facts.standing(connection, conversation.end_user_id, audience.kept_to)
    ]
    cut = [piece for each in batch for piece in _pieces(each, budget)]
    context, cut = (_with_guests(connection, conversation, each) for each in (context, cut))
    calls = [cut] if len(batch) > 1 else [[piece] for piece in cut]
    return Unread(through_seq, audience, [each.seq for each in batch], known, context, calls)


def _with_guests(
    connection: sa.Connection, conversation: StoredConversation, said: list[TranscriptMessage]
) -> list[TranscriptMessage]:
    if not any(each.name for each in said):
        return said
    names = message_store.names_of_users(connection, conversation.id)
    guests = {name for name in names if is_a_guest(name, conversation, names)}
    return [
        replace(each, guest=each.name) if each.role == "user" and each.name in guests else each
        for each in said
    ]


def _fitting(
    candidates: Iterable[StoredMessage], budget: int, most: int | None
) -> tuple[list[StoredMessage], bool]:
    """The first messages that fit, and always one, with whether that is all of them."""
    taken: list[StoredMessage] = []
    for each in candidates:
        budget -= estimate_tokens(_with_tool_results(each)) + _HEADING_TOKENS
        if taken and (budget < 0 or len(taken) == most):
            return taken, False
        taken.append(each)
    return taken, True


def _pieces(message: StoredMessage, budget: int) -> Iterator[TranscriptMessage]:
    text = message.unforgotten_text
    for start, end in pieces(text, budget):
        if text[start:end].strip():
            yield replace(_as_context(message, text[start:end]), unread=True, offset=start)


def _as_context(message: StoredMessage, text: str) -> TranscriptMessage:
    return TranscriptMessage(message.id, message.role, message.name, text, message.created_at, unread=False)


def _with_tool_results(message: StoredMessage) -> str:
    calls = [
        f"({call.name} {json.dumps(call.arguments, ensure_ascii=False)} gave "
        f"{clip(json.dumps(call.error or call.result, ensure_ascii=False), _CONTEXT_TOKENS)})\n"
        for call in message.unforgotten_tool_calls
    ]
    return "".join(calls) + message.remembered_text
