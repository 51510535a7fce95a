"""What a turn shows and keeps of its recall, and what can be seen of it afterwards."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa

from fondly._base.values import Record
from fondly.conversations import rows
from fondly.conversations.transcripts import Transcripts
from fondly.conversations.types import MessageRange
from fondly.errors import NotFound
from fondly.facts.rows import reachable
from fondly.identity.access import Access
from fondly.identity.people import find_person
from fondly.recall.emotion.trajectory import trajectory
from fondly.recall.encoding.traits import TRAITS
from fondly.recall.service import Recall
from fondly.recall.types import Context, ContextQuery, Memory, Strategy, Trajectory
from fondly.resources import Resources
from fondly.storage.database import Database, Row
from fondly.storage.tables.conversations import conversations, messages
from fondly.storage.tables.facts import facts
from fondly.storage.tables.memories import memories
from fondly.turns.events import Recalled


class PastRecall(Record):
    strategy: Strategy | None
    """Null when recall didn't run for this message."""
    memories: list[Memory]
    """Best first."""
    gone: int
    """How many more were recalled then, and have since been forgotten, corrected, replaced or deleted."""


def recall_record(context: Context) -> dict[str, Any]:
    """Ids and scores, never text, so that forgetting needn't follow it here."""
    kept = {"id", "kind", "message_id", "fact_id", "score", "channels"}
    return {
        "strategy": context.strategy,
        "memories": [each.model_dump(include=kept) for each in context.memories],
    }


def recall_event(database: Database, access: Access, context: Context) -> Recalled:
    with database.read() as connection:
        return Recalled(strategy=context.strategy, memories=_readable(connection, access, context.memories))


def past_recall(database: Database, access: Access, session_id: str, message_id: str) -> PastRecall:
    with database.snapshot() as connection:
        rows.find_session(connection, access, session_id)
        reply = connection.execute(rows.messages_of(session_id).where(messages.c.id == message_id)).first()
        if reply is None:
            raise NotFound("There is no such message.")
        record = (reply.details or {}).get("recall", {})
        noted = record.get("memories", [])
        found = [*_standing_passages(connection, noted), *_unchanged_facts(connection, noted, reply)]
        return PastRecall(
            strategy=record.get("strategy"),
            memories=_readable(connection, access, sorted(found, key=lambda each: -each.score)),
            gone=len(noted) - len(found),
        )


def trial_recall(
    resources: Resources, recall: Recall, access: Access, user_id: str, asked: ContextQuery
) -> Context:
    resources.limits.requests.check_message("query", asked.query)
    with resources.database.read() as connection:
        person = find_person(connection, access, user_id)
    return recall.person_context(access.organization_id, person.id, asked)


def recent_trajectory(
    transcripts: Transcripts, recall: Recall, access: Access, session_id: str, limit: int
) -> Trajectory:
    return trajectory(transcripts.read(access, session_id, MessageRange(limit=limit)), recall.locate)


def _standing_passages(connection: sa.Connection, noted: list[dict[str, Any]]) -> Iterator[Memory]:
    """Read from the memories, where forgotten passages are gone and secrets are masked."""
    # A passage's id ends with where it starts in its message.
    wanted = {
        (each["message_id"], each["id"].rpartition("_")[2]): each
        for each in noted
        if each["kind"] == "message"
    }
    said = (messages.c[name] for name in ("id", "role", "name", "conversation_id", "created_at", "emotions"))
    query = sa.select(memories.c.text, memories.c.traits, *said).join_from(memories, messages)
    for row in connection.execute(query.where(memories.c.message_id.in_({key[0] for key in wanted}))):
        if note := wanted.get((row.id, str(np.frombuffer(row.traits, TRAITS)[0]["start"]))):
            yield Memory(**{**row._mapping, **note}, content=row.text)


def _unchanged_facts(connection: sa.Connection, noted: list[dict[str, Any]], reply: Row) -> Iterator[Memory]:
    wanted = {each["fact_id"]: each for each in noted if each["kind"] == "fact"}
    unchanged = facts.c.replaced_at.is_(None) & (facts.c.updated_at <= reply.created_at)
    for row in connection.execute(facts.select().where(facts.c.id.in_(wanted), unchanged)):
        yield Memory(
            **wanted[row.id],
            content=row.text,
            stated_by=row.stated_by,
            role=None,
            conversation_id=None,
            created_at=row.said_at,
            emotions=[],
        )


def _readable(connection: sa.Connection, access: Access, recalled: list[Memory]) -> list[Memory]:
    """The agent may recall more than this key could read for itself. That part is left out."""
    if not access.is_ephemeral or not recalled:
        return recalled
    talks = sa.select(conversations.c.id, conversations.c.agent_id).where(
        conversations.c.id.in_({each.conversation_id for each in recalled} - {None})
    )
    readable = {row.id for row in connection.execute(talks) if access.reaches_agent(row.agent_id)}
    if "memory" in access.scopes:
        wanted = facts.c.id.in_({each.fact_id for each in recalled} - {None})
        readable.update(connection.scalars(sa.select(facts.c.id).where(wanted, reachable(access))))
    return [
        each
        for each in recalled
        if (each.fact_id if each.kind == "fact" else each.conversation_id) in readable
    ]
