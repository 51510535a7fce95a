"""Writes memories. Each function runs in a transaction that has locked the person's row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter

from fondly._base.values import Emotion, Span
from fondly.recall.encoding.embeddings import Embedding
from fondly.recall.encoding.messages import EncodedMessage
from fondly.recall.encoding.traits import TRAITS
from fondly.recall.types import Placement
from fondly.storage.columns import to_microseconds
from fondly.storage.database import upsert
from fondly.storage.tables.identity import end_users
from fondly.storage.tables.memories import fact_memories, memories
from fondly.text.passages import overlaps

EMOTIONS = TypeAdapter(list[Emotion])
_IDS_AT_ONCE = 10_000
_APPEND = memories.insert()
_ADVANCE = (
    end_users.update()
    .where(end_users.c.id == sa.bindparam("person"))
    .values(memory_seq=end_users.c.memory_seq + sa.bindparam("added"))
    .returning(end_users.c.memory_seq)
)


def append_messages(
    connection: sa.Connection, person_id: str, items: Sequence[tuple[Placement, EncodedMessage]]
) -> None:
    rows = [row for placement, encoded in items for row in memory_rows(placement, encoded)]
    if rows:
        last = connection.execute(_ADVANCE, {"person": person_id, "added": len(rows)}).scalar_one()
        for seq, row in enumerate(rows, last - len(rows) + 1):
            row.update(end_user_id=person_id, seq=seq)
        connection.execute(_APPEND, rows)


def memory_rows(placement: Placement, encoded: EncodedMessage) -> list[dict[str, Any]]:
    traits = encoded.traits.copy()
    traits["time"] = to_microseconds(placement.created_at)
    traits["message_seq"] = placement.seq
    shared = {
        "message_id": placement.message_id,
        "conversation_id": placement.conversation_id,
        "agent_id": placement.audience.agent_id,
        "private": placement.audience.private,
        "name": encoded.name,
        "emotions": EMOTIONS.dump_json(encoded.emotions, exclude_defaults=True).decode(),
    }
    return [
        {**shared, "text": text, "traits": record.tobytes(), **code._asdict()}
        for text, code, record in zip(encoded.texts, encoded.codes, traits, strict=True)
    ]


def remove_passages(connection: sa.Connection, person_id: str, spans: Mapping[str, Sequence[Span]]) -> None:
    doomed = []
    for message_id, marked in spans.items():
        stored = sa.select(memories.c.end_user_id, memories.c.seq, memories.c.traits)
        for owner, seq, packed in connection.execute(stored.where(memories.c.message_id == message_id)).all():
            record = np.frombuffer(packed, TRAITS)[0]
            if owner == person_id and overlaps((record["start"], record["end"]), marked):
                doomed.append(seq)
    if doomed:
        theirs = memories.delete().where(memories.c.end_user_id == person_id)
        for start in range(0, len(doomed), _IDS_AT_ONCE):
            connection.execute(theirs.where(memories.c.seq.in_(doomed[start : start + _IDS_AT_ONCE])))
        advance(connection, person_id, "index_epoch")


def remove_everything(connection: sa.Connection, person_id: str) -> None:
    for table in (memories, fact_memories):
        connection.execute(table.delete().where(table.c.end_user_id == person_id))
    advance(connection, person_id, "index_epoch", "facts_version")


def put_fact(connection: sa.Connection, person_id: str, fact_id: str, code: Embedding) -> None:
    statement = upsert(connection, fact_memories).values(
        fact_id=fact_id, end_user_id=person_id, **code._asdict()
    )
    connection.execute(statement.on_conflict_do_update(index_elements=["fact_id"], set_=code._asdict()))
    advance(connection, person_id, "facts_version")


def advance(connection: sa.Connection, person_id: str, *counters: str) -> None:
    """Tells every process that what it has cached under these counters is stale."""
    raised = {counter: end_users.c[counter] + 1 for counter in counters}
    connection.execute(end_users.update().where(end_users.c.id == person_id).values(raised))
