"""Plans one pass over a conversation: as much unread or unsummarised history as fits in one model call."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

import sqlalchemy as sa

from fondly._base.audience import Audience
from fondly.conversations import rows
from fondly.learning.applying import known_facts
from fondly.learning.types import KnownFact, SummaryOrder, TranscriptMessage
from fondly.storage.database import Row
from fondly.storage.tables.conversations import messages
from fondly.text.clipping import clip, pieces
from fondly.text.tokens import estimate_tokens

_CONTEXT_MESSAGES = 2
_CONTEXT_TOKENS = 150
# What a message's date and speaker cost in a prompt.
_HEADING_TOKENS = 16


@dataclass(frozen=True)
class Piece:
    """A message, or a part of one too long for a single call."""

    said: TranscriptMessage
    message_id: str
    offset: int


@dataclass(frozen=True)
class Unread:
    through_seq: int
    seqs: list[int]
    """The messages that are sent."""
    audience: Audience
    known: list[KnownFact]
    context: list[TranscriptMessage]
    calls: list[list[Piece]] = field(default_factory=list)
    """One call's worth each. There are several only for a giant message."""


@dataclass(frozen=True)
class Unsummarised:
    through_seq: int
    seqs: list[int]
    order: SummaryOrder
    characters: int
    """The length of what the summary would replace."""


def covered_seq(conversation: Row) -> int:
    """Messages up to here are no longer sent to the model word for word."""
    return int(max(conversation.summary_seq, conversation.forgotten_seq))


def compaction_target(connection: sa.Connection, conversation: Row, keep_messages: int) -> int:
    """The last message that a compaction would cover."""
    before_tail = connection.scalar(
        sa.select(messages.c.seq)
        .where(messages.c.conversation_id == conversation.id, messages.c.seq > conversation.forgotten_seq)
        .order_by(messages.c.seq.desc())
        .offset(keep_messages)
        .limit(1)
    )
    return int(before_tail or conversation.last_seq)


def next_unsummarised(
    connection: sa.Connection,
    conversation: Row,
    target_seq: int,
    budget: int,
    most: int | None,
    summary_tokens: int,
) -> Unsummarised | None:
    remaining = rows.walk_messages(connection, conversation.id, covered_seq(conversation), target_seq)
    fitting, whole = _fitting(
        (row for row in remaining if not row.refused and rows.unforgotten_text(row).strip()), budget, most
    )
    if not fitting:
        return None
    texts = [_with_tool_results(row) for row in fitting]
    said = [_said(row, clip(text, budget), unread=False) for row, text in zip(fitting, texts, strict=True)]
    order = SummaryOrder(conversation.summary, said, summary_tokens)
    characters = len(conversation.summary or "") + sum(map(len, texts))
    return Unsummarised(
        target_seq if whole else fitting[-1].seq, [row.seq for row in fitting], order, characters
    )


def next_unread(
    connection: sa.Connection, conversation: Row, target_seq: int, budget: int, most: int | None
) -> Unread | None:
    if conversation.read_seq >= target_seq:
        return None
    fitting, whole = _fitting(
        rows.walk_messages(connection, conversation.id, conversation.read_seq, target_seq), budget, most
    )
    # What was said in private is read apart from what wasn't.
    private = bool(fitting) and fitting[0].private
    batch = list(takewhile(lambda row: row.private == private, fitting))
    through_seq = target_seq if whole and len(batch) == len(fitting) else batch[-1].seq
    audience = Audience(conversation.agent_id, private)
    if not any(row.role == "user" and rows.unforgotten_text(row).strip() for row in batch):
        return Unread(through_seq, [], audience, [], [])
    earlier = connection.execute(
        rows.messages_of(conversation.id)
        .where(messages.c.seq > conversation.forgotten_seq, messages.c.seq <= conversation.read_seq)
        .order_by(messages.c.seq.desc())
        .limit(_CONTEXT_MESSAGES)
    ).all()
    context = [
        _said(row, clip(rows.unforgotten_text(row), _CONTEXT_TOKENS), unread=False)
        for row in reversed(earlier)
        if row.private == private and not row.refused
    ]
    cut = [piece for row in batch for piece in _pieces(row, budget)]
    calls = [cut] if len(batch) > 1 else [[piece] for piece in cut]
    return Unread(
        through_seq,
        [row.seq for row in batch],
        audience,
        known_facts(connection, conversation.end_user_id, audience),
        context,
        calls,
    )


def _fitting(candidates: Iterable[Row], budget: int, most: int | None) -> tuple[list[Row], bool]:
    """The first messages that fit, and always one, with whether that is all of them."""
    taken: list[Row] = []
    for row in candidates:
        budget -= estimate_tokens(_with_tool_results(row)) + _HEADING_TOKENS
        if taken and (budget < 0 or len(taken) == most):
            return taken, False
        taken.append(row)
    return taken, True


def _pieces(row: Row, budget: int) -> Iterator[Piece]:
    text = rows.unforgotten_text(row)
    for start, end in pieces(text, budget):
        if text[start:end].strip():
            said = TranscriptMessage(
                f"{row.id}+{start}", row.role, row.name, text[start:end], row.created_at, unread=True
            )
            yield Piece(said, row.id, start)


def _said(row: Row, text: str, *, unread: bool) -> TranscriptMessage:
    return TranscriptMessage(row.id, row.role, row.name, text, row.created_at, unread)


def _with_tool_results(row: Row) -> str:
    calls = [
        f"({call['name']} {json.dumps(call['arguments'], ensure_ascii=False)} gave "
        f"{clip(json.dumps(call['error'] or call['result'], ensure_ascii=False), _CONTEXT_TOKENS)})\n"
        for call in rows.unforgotten_tool_calls(row)
    ]
    return "".join(calls) + rows.unforgotten_text(row).strip()
