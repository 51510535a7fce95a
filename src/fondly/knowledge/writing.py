"""Writes and deletes entries in short transactions, so that a long document never holds up a turn.

An entry with no count of passages is out of sight: it is still being written, or is being deleted.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from fondly.knowledge.index import invalidate
from fondly.recall.encoding.embeddings import Embedding
from fondly.storage.database import Database, upsert
from fondly.storage.tables.knowledge import knowledge_entries as entries
from fondly.storage.tables.knowledge import knowledge_passages as passages
from fondly.storage.tables.knowledge import knowledge_versions as versions

_DELETED_AT_ONCE = 512
# A writer dates its entry anew with each batch, so one this old has lost its writer.
_ABANDONED = timedelta(hours=1)
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def reserve(connection: sa.Connection, agent_id: str, count: int) -> int:
    """Locks the agent's knowledge, and returns the last of `count` new passage numbers."""
    statement = upsert(connection, versions).values(agent_id=agent_id, seq=count, epoch=0)
    statement = statement.on_conflict_do_update(
        index_elements=["agent_id"], set_={"seq": versions.c.seq + count}
    )
    last: int = connection.execute(statement.returning(versions.c.seq)).scalar_one()
    return last


def begin(
    connection: sa.Connection, agent_id: str, entry_id: str, title: str, characters: int, now: datetime
) -> None:
    unseen = entries.insert().values(id=entry_id, digest=entry_id, passages=0, created_at=now)
    connection.execute(unseen.values(agent_id=agent_id, title=title, characters=characters))


def append(
    connection: sa.Connection, agent_id: str, entry_id: str, texts: Sequence[str], codes: Sequence[Embedding]
) -> None:
    first = reserve(connection, agent_id, len(texts)) - len(texts) + 1
    rows = [
        {"agent_id": agent_id, "seq": seq, "entry_id": entry_id, "text": text, **code._asdict()}
        for seq, (text, code) in enumerate(zip(texts, codes, strict=True), first)
    ]
    connection.execute(passages.insert(), rows)


def withdraw(connection: sa.Connection, agent_id: str, *conditions: sa.ColumnElement[bool]) -> bool:
    """Puts entries out of sight at once, for `sweep` to delete."""
    chosen = entries.update().where(entries.c.agent_id == agent_id, *conditions)
    count = connection.execute(chosen.values(passages=0, digest=entries.c.id, created_at=_LONG_AGO)).rowcount
    if count:
        invalidate(connection, agent_id)
    return bool(count)


def sweep(database: Database, agent_id: str, now: datetime) -> None:
    """Deletes what was withdrawn, and what a process that died left half written."""
    unwanted = sa.select(entries.c.id).where(
        entries.c.agent_id == agent_id, entries.c.passages == 0, entries.c.created_at < now - _ABANDONED
    )
    while True:
        with database.read() as connection:
            if connection.scalar(unwanted.limit(1)) is None:
                return
        with database.write() as connection:
            connection.execute(sa.select(versions.c.seq).filter_by(agent_id=agent_id).with_for_update())
            entry_id = connection.scalar(unwanted.limit(1))
            some = sa.select(passages.c.seq).where(passages.c.entry_id == entry_id).limit(_DELETED_AT_ONCE)
            batch = passages.delete().where(passages.c.agent_id == agent_id, passages.c.seq.in_(some))
            if connection.execute(batch).rowcount < _DELETED_AT_ONCE:
                connection.execute(entries.delete().where(entries.c.id == entry_id))
                continue
        # Locks aren't fair: without a pause, this would take the next one too.
        time.sleep(0.01)
