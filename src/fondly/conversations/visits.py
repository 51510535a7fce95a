"""When a person last talked to an agent. A visit is a run of one conversation's messages with no long gap."""

from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from fondly.conversations.tables import conversations, messages
from fondly.conversations.types import StoredConversation
from fondly.storage.records import records

LONG_GAP = timedelta(hours=1)

_LONGEST_VISIT = 200
_MESSAGES_QUOTED_FROM = 8
# A pasted document doesn't say what a talk was about.
_LONGEST_REMARK = 4000

_STAMP = messages.c["id", "conversation_id", "seq", "role", "created_at"]
_BACK_FROM = (
    sa.select(*_STAMP)
    .where(messages.c.conversation_id == sa.bindparam("id"))
    .where(messages.c.seq > sa.bindparam("after"), messages.c.seq <= sa.bindparam("through"))
    .order_by(messages.c.seq.desc())
)
_RECENT = _BACK_FROM.limit(_LONGEST_VISIT)
_LAST_FROM_PERSON = _BACK_FROM.where(messages.c.role == "user").limit(1)
_REMARKS = _BACK_FROM.where(
    messages.c.role == "user", ~messages.c.refused, sa.func.length(messages.c.content) <= _LONGEST_REMARK
).limit(_MESSAGES_QUOTED_FROM)

_WITH_AGENT = sa.and_(
    conversations.c.end_user_id == sa.bindparam("person"), conversations.c.agent_id == sa.bindparam("agent")
)
_said = messages.alias()
_LAST_SEQ_SAID = (
    sa.select(_said.c.seq)
    .where(_said.c.conversation_id == conversations.c.id, _said.c.role == "user")
    .order_by(_said.c.seq.desc())
    .limit(1)
    .correlate(conversations)
    .scalar_subquery()
)
_LAST_ELSEWHERE = (
    sa.select(*_STAMP)
    .join(conversations)
    .where(_WITH_AGENT, conversations.c.id != sa.bindparam("id"))
    .where(messages.c.seq == _LAST_SEQ_SAID, messages.c.seq > conversations.c.forgotten_seq)
    .order_by(conversations.c.updated_at.desc())
    .limit(8)
)


class Stamp(NamedTuple):
    """A message's place and time."""

    id: str
    conversation_id: str
    seq: int
    role: str
    created_at: datetime


class Visit(NamedTuple):
    previous: Stamp | None
    """The person's latest message in this visit."""
    has_reply: bool
    last_talk: Stamp | None
    """Their latest message to this agent outside it. Nothing that was said before they were forgotten counts."""


def current(
    connection: sa.Connection, session: StoredConversation, now: datetime, answering_seq: int | None = None
) -> Visit:
    here = {"id": session.id, "after": session.forgotten_seq, "through": session.last_seq}
    visit: list[Stamp] = []
    candidates: list[Stamp] = []
    recent = records(Stamp, connection.execute(_RECENT, here))
    for each in (each for each in recent if each.seq != answering_seq):
        if (visit[-1].created_at if visit else now) - each.created_at >= LONG_GAP:
            candidates += records(Stamp, connection.execute(_LAST_FROM_PERSON, here | {"through": each.seq}))
            break
        visit.append(each)
    # So far into a visit, the one before it no longer matters.
    if len(visit) < _LONGEST_VISIT - 1:
        theirs = {"person": session.end_user_id, "agent": session.agent_id, "id": session.id}
        candidates += records(Stamp, connection.execute(_LAST_ELSEWHERE, theirs))
    return Visit(
        next((each for each in visit if each.role == "user"), None),
        any(each.role == "assistant" for each in visit),
        max(candidates, key=lambda each: each.created_at, default=None),
    )


def remarks(connection: sa.Connection, last: Stamp) -> list[Stamp]:
    """The person's last few messages in the visit that ended with `last`, oldest first."""
    found: list[Stamp] = []
    bounds = {"id": last.conversation_id, "after": 0, "through": last.seq}
    for each in records(Stamp, connection.execute(_REMARKS, bounds)):
        if (found[0] if found else last).created_at - each.created_at >= LONG_GAP:
            break
        found.insert(0, each)
    return found


def last_written(connection: sa.Connection, session: StoredConversation, since: datetime) -> datetime | None:
    """When the agent's model last wrote to the person, if that was after `since`.

    Messages past `session.last_seq` are being taken back, and don't count.
    """
    by_a_model = messages.c.answers_seq.is_not(None) | messages.c.details["unprompted"].as_boolean()
    query = (
        sa.select(sa.func.max(messages.c.created_at))
        .join_from(messages, conversations)
        .where(_WITH_AGENT, conversations.c.updated_at >= since, messages.c.created_at >= since, by_a_model)
        .where((messages.c.conversation_id != session.id) | (messages.c.seq <= session.last_seq))
    )
    found: datetime | None = connection.scalar(
        query, {"person": session.end_user_id, "agent": session.agent_id}
    )
    return found
