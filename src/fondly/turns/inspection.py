"""What a turn shows and keeps of its recall."""

from typing import Any

import sqlalchemy as sa

from fondly.facts.rows import reachable
from fondly.identity.access import Access
from fondly.recall.types import Context
from fondly.storage.database import Database
from fondly.storage.tables.conversations import conversations
from fondly.storage.tables.facts import facts
from fondly.turns.events import Recalled


def recall_record(context: Context) -> dict[str, Any]:
    """Ids and scores, never text, so that forgetting needn't follow it here."""
    kept = {"id", "kind", "message_id", "fact_id", "score", "channels"}
    return {
        "strategy": context.strategy,
        "memories": [each.model_dump(include=kept) for each in context.memories],
    }


def recall_event(database: Database, access: Access, context: Context) -> Recalled:
    """The agent may recall more than this key could read for itself. That part is left out."""
    memories = context.memories
    if access.is_ephemeral and memories:
        with database.read() as connection:
            talks = sa.select(conversations.c.id, conversations.c.agent_id).where(
                conversations.c.id.in_({each.conversation_id for each in memories} - {None})
            )
            readable = {row.id for row in connection.execute(talks) if access.reaches_agent(row.agent_id)}
            if "memory" in access.scopes:
                wanted = facts.c.id.in_({each.fact_id for each in memories} - {None})
                readable.update(connection.scalars(sa.select(facts.c.id).where(wanted, reachable(access))))
        memories = [
            each
            for each in memories
            if (each.fact_id if each.kind == "fact" else each.conversation_id) in readable
        ]
    return Recalled(strategy=context.strategy, memories=memories)
