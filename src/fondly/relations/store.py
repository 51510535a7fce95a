"""Queries on relations. Those that write need the person's lock."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fondly._base.values import made_storable
from fondly.agents.types import Agent
from fondly.relations.tables import relations
from fondly.relations.types import (
    LARGEST_MOVE,
    NOTE_CHARACTERS,
    Relation,
    RelationChange,
    RelationMove,
    StoredRelation,
)
from fondly.storage.database import upsert
from fondly.storage.joins import RELATIONS_WITH_AGENT
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.records import first, records
from fondly.text.secrets import looks_secret

AXES = ("warmth", "trust", "disclosure")
_NOTES_KEPT = 20

_PAIR = sa.and_(
    relations.c.end_user_id == sa.bindparam("person"), relations.c.agent_id == sa.bindparam("agent")
)
_FIND = relations.select().where(_PAIR)
_UPDATE = relations.update().where(_PAIR)
_COUNT = _UPDATE.values(
    turns=relations.c.turns + 1, conversations=relations.c.conversations + sa.bindparam("new_conversations")
)


def _row(connection: sa.Connection, agent: Agent, person_id: str) -> StoredRelation | None:
    return first(StoredRelation, connection.execute(_FIND, {"person": person_id, "agent": agent.id}))


def _public(row: StoredRelation, agent: Agent) -> Relation:
    return Relation(**row._asdict(), agent_name=agent.name)


def find(
    connection: sa.Connection, agent: Agent, person_id: str, without: Mapping[str, RelationMove] | None = None
) -> Relation | None:
    """None when the agent keeps no relation, although its counters run. `without` is as for `take_back`."""
    if not agent.relation_enabled:
        return None
    if (row := _row(connection, agent, person_id)) is None:
        return Relation(agent_id=agent.id, end_user_id=person_id, agent_name=agent.name)
    return _public(_undone(row, without or {}), agent)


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
        opening = {"turns": 1, "conversations": 1, "first_met_at": now, "last_seen_at": now}
        connection.execute(relations.insert(), {"end_user_id": person_id, "agent_id": agent.id, **opening})


def record_change(
    connection: sa.Connection, agent: Agent, person_id: str, change: RelationChange, turn: str
) -> RelationMove | None:
    """None when nothing moved. `turn` names the turn, for `take_back`."""
    if (before := _row(connection, agent, person_id)) is None:
        return None
    values: dict[str, Any] = {
        axis: round(_clamp(getattr(before, axis) + _clamp(getattr(change, axis), LARGEST_MOVE), 1), 4)
        for axis in AXES
    }
    moved = {axis: round(values[axis] - getattr(before, axis), 4) for axis in AXES}
    note = " ".join(made_storable(change.note or "").split())
    if noted := bool(note) and not looks_secret(note) and note[:NOTE_CHARACTERS] != before.note:
        earlier = [*(before.earlier_notes or ()), (turn, before.note)][-_NOTES_KEPT:]
        values |= {"note": note[:NOTE_CHARACTERS], "earlier_notes": earlier}
    elif not any(moved.values()):
        return None
    connection.execute(
        _UPDATE, {"person": person_id, "agent": agent.id, **values, "recorded": before.recorded + 1}
    )
    return RelationMove(**moved, noted=noted)


def take_back(
    connection: sa.Connection, agent: Agent, person_id: str, moves: Mapping[str, RelationMove], exchanges: int
) -> None:
    """Undoes what these turns did, given newest first, and leaves what any other has done since."""
    if row := _row(connection, agent, person_id):
        undone = _undone(row, moves)._replace(turns=max(row.turns - exchanges, 0))._asdict()
        values = {name: undone[name] for name in (*AXES, "note", "earlier_notes", "recorded", "turns")}
        connection.execute(_UPDATE, {"person": person_id, "agent": agent.id, **values})


def _undone(row: StoredRelation, moves: Mapping[str, RelationMove]) -> StoredRelation:
    for turn, move in moves.items():
        axes: dict[str, Any] = {
            axis: round(_clamp(getattr(row, axis) - getattr(move, axis), 1), 4) for axis in AXES
        }
        row = row._replace(**axes, recorded=max(row.recorded - 1, 0))
        if move.noted:
            # Each note with the turn that wrote it. The writer of the oldest is no longer known.
            turns = [each[0] for each in row.earlier_notes or ()]
            notes = [*(each[1] for each in row.earlier_notes or ()), row.note]
            if turn in turns:
                del notes[turns.index(turn) + 1]
                turns.remove(turn)
            else:
                notes[0] = None
            row = row._replace(note=notes[-1], earlier_notes=list(zip(turns, notes, strict=False)))
    return row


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


def drop_earlier_notes(connection: sa.Connection, person_id: str) -> None:
    """Forgetting looks only at the notes that stand, so no earlier one may return after it."""
    theirs = relations.update().where(relations.c.end_user_id == person_id)
    connection.execute(theirs.values(earlier_notes=None))


def reset(connection: sa.Connection, person_id: str) -> None:
    """Every agent's feelings and note go. The counters stay."""
    theirs = relations.update().where(relations.c.end_user_id == person_id)
    connection.execute(theirs.values(warmth=0, trust=0, disclosure=0, note=None))
