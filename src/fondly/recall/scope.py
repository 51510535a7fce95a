"""Who is asking: the conversation, its person and its agent, in one statement."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from fondly._base.audience import Viewer
from fondly.errors import NotFound
from fondly.recall.encoding.encoder_record import RECORDED
from fondly.storage.tables.conversations import conversations
from fondly.storage.tables.identity import agents, end_users

_USUAL_WINDOW = 4096
_STATE = (end_users.c.id, end_users.c.memory_seq, end_users.c.index_epoch, end_users.c.facts_version)
_LOOK_UP = (
    sa.select(
        *_STATE,
        conversations.c.agent_id,
        agents.c.config["facts_scope"].as_string(),
        end_users.c.timezone,
        conversations.c.context_window,
        conversations.c.auto_create_memories,
        conversations.c.forgotten_seq,
        RECORDED.scalar_subquery(),
    )
    .select_from(conversations.join(end_users).outerjoin(agents, agents.c.id == conversations.c.agent_id))
    .where(conversations.c.id == sa.bindparam("conversation"))
    .where(end_users.c.organization_id == sa.bindparam("organization"))
)


@dataclass(frozen=True)
class PersonState:
    """What a cached index is checked against."""

    person_id: str
    memory_seq: int
    index_epoch: int
    facts_version: int


@dataclass(frozen=True)
class RecallScope(PersonState):
    conversation_id: str
    viewer: Viewer
    zone: ZoneInfo
    context_window: int
    makes_memories: bool
    forgotten_seq: int
    encoder: str | None
    """The store's, as recorded."""


def look_up(connection: sa.Connection, organization_id: str, conversation_id: str) -> RecallScope:
    row = connection.execute(
        _LOOK_UP, {"conversation": conversation_id, "organization": organization_id}
    ).first()
    if row is None:
        raise NotFound("There is no such conversation.")
    person_id, seq, epoch, version, agent_id, scope, timezone, *rest = row
    viewer = Viewer(agent_id, isolated=scope == "agent")
    return RecallScope(person_id, seq, epoch, version, conversation_id, viewer, ZoneInfo(timezone), *rest)


def look_up_person(connection: sa.Connection, organization_id: str, person_id: str) -> RecallScope:
    """As if they asked from an empty conversation with no agent."""
    person = sa.select(*_STATE, end_users.c.timezone, RECORDED.scalar_subquery())
    row = connection.execute(
        person.where(end_users.c.id == person_id, end_users.c.organization_id == organization_id)
    ).first()
    if row is None:
        raise NotFound("There is no such person.")
    _, seq, epoch, version, timezone, encoder = row
    return RecallScope(
        person_id, seq, epoch, version, "", Viewer(), ZoneInfo(timezone), _USUAL_WINDOW, True, 0, encoder
    )


def person_state(connection: sa.Connection, person_id: str) -> PersonState | None:
    row = connection.execute(sa.select(*_STATE).where(end_users.c.id == person_id)).first()
    return None if row is None else PersonState(*row)
