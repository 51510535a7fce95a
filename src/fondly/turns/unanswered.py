"""Tool calls made for a message that has no reply yet. Later prompts show them, so none is made twice."""

from collections.abc import Sequence

import sqlalchemy as sa

from fondly.conversations import rows
from fondly.conversations.types import ToolCall
from fondly.storage.database import Database, Row, upsert
from fondly.storage.tables.knowledge import unanswered_calls as table
from fondly.turns.ledger import ActiveTurn


def by_message(connection: sa.Connection, session: Row) -> dict[str, list[ToolCall]]:
    query = table.select().where(
        table.c.conversation_id == session.id, table.c.forget_epoch == session.forget_epoch
    )
    return {row.message_id: [ToolCall(**call) for call in row.calls] for row in connection.execute(query)}


def load(database: Database, begun: ActiveTurn) -> list[ToolCall]:
    with database.read() as connection:
        return by_message(connection, begun.session).get(begun.message.id, [])


def keep(database: Database, begun: ActiveTurn, calls: Sequence[ToolCall]) -> bool:
    """False when the turn has lost its lease, or something has been forgotten since it began."""
    values = {
        "calls": [call.model_dump(mode="json") for call in calls],
        "forget_epoch": begun.session.forget_epoch,
    }
    with database.write() as connection:
        session = rows.lock_conversation(connection, begun.access, begun.session.id)
        if (session.forget_epoch, session.turn_lease) != (begun.session.forget_epoch, begun.lease):
            return False
        row = upsert(connection, table).values(
            message_id=begun.message.id, conversation_id=session.id, **values
        )
        connection.execute(row.on_conflict_do_update(index_elements=["message_id"], set_=values))
    return True
