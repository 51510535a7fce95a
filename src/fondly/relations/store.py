"""Reading relations, counting exchanges and applying the agent's changes."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fondly._base.values import Text, made_storable
from fondly.agents.store import find_agent
from fondly.agents.types import Agent
from fondly.identity.access import Access
from fondly.identity.people import find_person
from fondly.relations.types import LARGEST_MOVE, NOTE_CHARACTERS, Relation, RelationChange
from fondly.resources import Service
from fondly.storage.database import Row
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.tables.conversations import relations
from fondly.storage.tables.identity import agents
from fondly.text.secrets import looks_secret

AXES = ("warmth", "trust", "disclosure")

_PAIR = sa.and_(
    relations.c.end_user_id == sa.bindparam("person"), relations.c.agent_id == sa.bindparam("agent")
)
_FIND = relations.select().where(_PAIR)
_UPDATE = relations.update().where(_PAIR)
_COUNT = _UPDATE.values(
    turns=relations.c.turns + 1, conversations=relations.c.conversations + sa.bindparam("new_conversations")
)


class RelationSearch(Paging):
    agent_id: Text | None = None
    """Keeps only this agent's relation."""


def _stored(connection: sa.Connection, agent: Agent, person_id: str) -> Relation:
    row = connection.execute(_FIND, {"person": person_id, "agent": agent.id}).first()
    known: dict[Any, Any] = dict(row._mapping) if row else {"agent_id": agent.id, "end_user_id": person_id}
    return Relation(**known, agent_name=agent.name)


def relation_with(connection: sa.Connection, agent: Agent, person_id: str) -> Relation | None:
    """None when the agent keeps no relation, although its counters run."""
    return _stored(connection, agent, person_id) if agent.relation_enabled else None


def count_exchange(connection: sa.Connection, agent: Agent, session: Row, now: datetime) -> None:
    """The caller holds the person's lock."""
    person_id, new = session.end_user_id, int(not session.counted_in_relation)
    counted = {"person": person_id, "agent": agent.id, "new_conversations": new, "last_seen_at": now}
    if not connection.execute(_COUNT, counted).rowcount:
        first = {"turns": 1, "conversations": 1, "first_met_at": now, "last_seen_at": now}
        connection.execute(relations.insert(), {"end_user_id": person_id, "agent_id": agent.id, **first})


def record_change(
    connection: sa.Connection, agent: Agent, person_id: str, change: RelationChange
) -> Relation | None:
    """The relation afterwards, or None when nothing moved."""
    before = _stored(connection, agent, person_id)
    values: dict[str, Any] = {
        axis: round(_clamp(getattr(before, axis) + _clamp(getattr(change, axis), LARGEST_MOVE), 1), 4)
        for axis in AXES
    }
    note = " ".join(made_storable(change.note or "").split())
    values["note"] = note[:NOTE_CHARACTERS] if note and not looks_secret(note) else before.note
    if all(getattr(before, name) == value for name, value in values.items()):
        return None
    connection.execute(
        _UPDATE, {"person": person_id, "agent": agent.id, **values, "recorded": before.recorded + 1}
    )
    return _stored(connection, agent, person_id)


def _clamp(value: float, bound: float) -> float:
    return max(-bound, min(bound, value))


class Relations(Service):
    def get(self, access: Access, agent_id: str, user_id: str | None) -> Relation | None:
        with self.database.read() as connection:
            person = find_person(connection, access, user_id)
            return relation_with(connection, find_agent(connection, access, agent_id), person.id)

    def list(self, access: Access, user_id: str | None, wanted: RelationSearch) -> Page[Relation]:
        with self.database.read() as connection:
            query = (
                sa.select(relations, agents.c.config["name"].as_string().label("agent_name"))
                .join(agents)
                .where(
                    relations.c.end_user_id == find_person(connection, access, user_id).id,
                    agents.c.config["relation_enabled"].as_boolean(),
                )
            )
            if wanted.agent_id is not None:
                query = query.where(agents.c.id == find_agent(connection, access, wanted.agent_id).id)
            if access.agent_ids is not None:
                query = query.where(agents.c.id.in_(access.agent_ids))
            keys = [relations.c.last_seen_at, relations.c.agent_id]
            return fetch_page(
                connection, query, keys, wanted, lambda row: Relation(**row._mapping), descending=True
            )
