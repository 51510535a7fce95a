"""Queries on relations. Those that write need the person's lock."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fondly._base.values import made_storable
from fondly.agents.types import Agent
from fondly.relations.tables import relations
from fondly.relations.types import LARGEST_MOVE, NOTE_CHARACTERS, Relation, RelationChange, StoredRelation
from fondly.storage.database import upsert
from fondly.storage.joins import RELATIONS_WITH_AGENT
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.records import records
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


def _stored(connection: sa.Connection, agent: Agent, person_id: str) -> Relation:
    row = connection.execute(_FIND, {"person": person_id, "agent": agent.id}).first()
    known: dict[Any, Any] = dict(row._mapping) if row else {"agent_id": agent.id, "end_user_id": person_id}
    return Relation(**known, agent_name=agent.name)


def find(connection: sa.Connection, agent: Agent, person_id: str) -> Relation | None:
    """None when the agent keeps no relation, although its counters run."""
    return _stored(connection, agent, person_id) if agent.relation_enabled else None


def count_exchange(
    connection: sa.Connection, agent: Agent, person_id: str, now: datetime, *, is_first: bool
) -> None:
    """`is_first`: it is its conversation's first exchange."""
    counted = {
        "person": person_id,
        "agent": agent.id,
        "new_conversations": int(is_first),
        "last_seen_at": now,
    }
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


def page(
    connection: sa.Connection, person_id: str, agent_ids: Collection[str] | None, paging: Paging
) -> Page[Relation]:
    """Of the agents that keep a relation, most recently active first."""
    query = RELATIONS_WITH_AGENT.where(relations.c.end_user_id == person_id)
    if agent_ids is not None:
        query = query.where(relations.c.agent_id.in_(agent_ids))
    return fetch_page(
        connection, query, [relations.c.last_seen_at, relations.c.agent_id], paging, Relation, descending=True
    )


def of_person(connection: sa.Connection, person_id: str) -> list[StoredRelation]:
    query = relations.select().where(relations.c.end_user_id == person_id).order_by(relations.c.agent_id)
    return records(StoredRelation, connection.execute(query))


def people_of_agent(connection: sa.Connection, agent_id: str) -> set[str]:
    return set(connection.scalars(sa.select(relations.c.end_user_id).where(relations.c.agent_id == agent_id)))


def insert_if_missing(connection: sa.Connection, relation: StoredRelation) -> None:
    connection.execute(upsert(connection, relations).on_conflict_do_nothing(), relation._asdict())


def drop_note(connection: sa.Connection, person_id: str, agent_id: str) -> None:
    connection.execute(_UPDATE, {"person": person_id, "agent": agent_id, "note": None})


def reset(connection: sa.Connection, person_id: str) -> None:
    """Every agent's feelings and note go. The counters stay."""
    theirs = relations.update().where(relations.c.end_user_id == person_id)
    connection.execute(theirs.values(warmth=0, trust=0, disclosure=0, note=None))
