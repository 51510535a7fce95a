"""Finding conversations and reading messages, within what the caller may reach."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fondly._base.ids import new_id
from fondly.agents.store import find_agent
from fondly.agents.types import Agent
from fondly.conversations.types import Conversation, Message, NewConversation
from fondly.errors import NotFound
from fondly.identity.access import Access
from fondly.storage.database import Row
from fondly.storage.tables.conversations import REFUSED, conversations, messages
from fondly.storage.tables.identity import end_users

_WALKED_AT_ONCE = 100

WITH_PERSON = sa.select(
    conversations,
    end_users.c.external_id.label("user_id"),
    end_users.c.name.label("user_name"),
    end_users.c.timezone,
    end_users.c.forget_epoch,
).join(end_users)
_BY_ID = WITH_PERSON.where(
    conversations.c.id == sa.bindparam("id"), end_users.c.organization_id == sa.bindparam("organization_id")
)
_UPDATE = conversations.update().where(conversations.c.id == sa.bindparam("conversation"))
# A turn's statements are built once: building one costs more than running it.
_LOCK_ITS_PERSON = (
    sa.select(end_users.c.id)
    .join(conversations)
    .where(
        conversations.c.id == sa.bindparam("id"),
        end_users.c.organization_id == sa.bindparam("organization_id"),
    )
    .with_for_update(key_share=True, of=end_users)
)
_REFUSED_IDS = sa.select(messages.c.id).where(messages.c.end_user_id == sa.bindparam("person"), REFUSED)
_STRETCH = messages.select().where(
    messages.c.conversation_id == sa.bindparam("id"),
    messages.c.seq > sa.bindparam("after"),
    messages.c.seq <= sa.bindparam("through"),
)
WHOLE_OLDEST_FIRST = _STRETCH.order_by(messages.c.seq).limit(_WALKED_AT_ONCE)
WHOLE_NEWEST_FIRST = _STRETCH.order_by(messages.c.seq.desc()).limit(_WALKED_AT_ONCE)
WORDS_NEWEST_FIRST = WHOLE_NEWEST_FIRST.with_only_columns(
    *messages.c["seq", "role", "content", "forgotten_spans", "refused"]
)
"""Parsing the JSON of a message's other columns costs more than all the rest of reading it."""


def find_conversation(connection: sa.Connection, access: Access, conversation_id: str) -> Row:
    """The conversation's columns, with its person's `user_id`, `user_name`, `timezone` and `forget_epoch`."""
    row = connection.execute(
        _BY_ID, {"id": conversation_id, "organization_id": access.organization_id}
    ).first()
    if (
        row is None
        or access.end_user_id not in (None, row.end_user_id)
        or not access.reaches_agent(row.agent_id)
    ):
        raise NotFound("There is no such conversation.")
    return row


def find_session(connection: sa.Connection, access: Access, session_id: str) -> tuple[Row, Agent]:
    return _with_agent(connection, access, find_conversation(connection, access, session_id))


def lock_session(connection: sa.Connection, access: Access, session_id: str) -> tuple[Row, Agent]:
    return _with_agent(connection, access, lock_conversation(connection, access, session_id))


def _with_agent(connection: sa.Connection, access: Access, session: Row) -> tuple[Row, Agent]:
    if session.agent_id is None:
        raise NotFound("That conversation has no agent. Open one that does with `open_session`.")
    return session, find_agent(connection, access, session.agent_id)


def agent_of(connection: sa.Connection, access: Access, conversation: Row) -> Agent | None:
    return None if conversation.agent_id is None else find_agent(connection, access, conversation.agent_id)


def lock_conversation(connection: sa.Connection, access: Access, conversation_id: str) -> Row:
    """The conversation as it stands under its person's lock."""
    if connection.dialect.name != "sqlite":
        connection.execute(
            _LOCK_ITS_PERSON, {"id": conversation_id, "organization_id": access.organization_id}
        )
    return find_conversation(connection, access, conversation_id)


def update_conversation(connection: sa.Connection, conversation_id: str, **values: Any) -> None:
    connection.execute(_UPDATE, {"conversation": conversation_id, **values})


def insert_conversation(
    connection: sa.Connection, person_id: str, new: NewConversation, now: datetime, **columns: Any
) -> str:
    values = {
        "id": new_id("ses"),
        "end_user_id": person_id,
        "metadata": new.metadata or {},
        "context_window": new.context_window,
        "auto_create_memories": new.auto_create_memories,
        "auto_read": new.auto_create_memories,
        "created_at": now,
        "updated_at": now,
    } | columns
    connection.execute(conversations.insert(), values)
    return str(values["id"])


def messages_of(conversation_id: str) -> sa.Select[*tuple[Any, ...]]:
    return messages.select().where(messages.c.conversation_id == conversation_id)


def last_message(connection: sa.Connection, conversation_id: str) -> Row | None:
    return connection.execute(messages_of(conversation_id).order_by(messages.c.seq.desc()).limit(1)).first()


def walk_messages(
    connection: sa.Connection,
    conversation_id: str,
    after_seq: int,
    through_seq: int,
    walk: sa.Select[*tuple[Any, ...]] = WHOLE_OLDEST_FIRST,
) -> Iterator[Row]:
    """Fetches a few at a time, so that a caller who stops early never loads a long history."""
    while after_seq < through_seq:
        bounds = {"id": conversation_id, "after": after_seq, "through": through_seq}
        rows = connection.execute(walk, bounds).all()
        yield from rows
        if len(rows) < _WALKED_AT_ONCE:
            return
        if rows[-1].seq < rows[0].seq:
            through_seq = rows[-1].seq - 1
        else:
            after_seq = rows[-1].seq


def set_refused(
    connection: sa.Connection, conversation_id: str, first_seq: int, last_seq: int, *, refused: bool
) -> None:
    these = (messages.c.conversation_id == conversation_id, messages.c.seq.between(first_seq, last_seq))
    connection.execute(messages.update().where(*these, messages.c.refused != refused).values(refused=refused))


def refused_ids(connection: sa.Connection, person_id: str) -> frozenset[str]:
    return frozenset(connection.scalars(_REFUSED_IDS, {"person": person_id}))


def unforgotten_text(message: Row) -> str:
    """The content with forgotten passages blanked, so that offsets into it still hold."""
    text: str = message.content
    for start, end in message.forgotten_spans or ():
        text = text[:start] + " " * len(text[start:end]) + text[end:]
    return text


def as_conversation(row: Row) -> Conversation:
    return Conversation(**row._mapping)


def as_message(row: Row) -> Message:
    return Message(**row._mapping, **(row.details or {}))


def unforgotten_tool_calls(message: Row) -> list[dict[str, Any]]:
    return [] if message.forgotten_spans else list((message.details or {}).get("tool_calls", ()))
