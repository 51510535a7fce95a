"""Keeps a conversation as a transcript alone, when its source says not to remember it."""

import sqlalchemy as sa

from fondly.conversations import rows
from fondly.identity.people import advance_forget_epoch
from fondly.recall.service import Recall
from fondly.storage.database import Row
from fondly.storage.tables.conversations import messages
from fondly.storage.tables.facts import fact_sources, facts


def transcript_only(last_seq: int) -> dict[str, object]:
    """The columns that keep its messages from recall, prompts and the reading of facts."""
    return {
        "auto_create_memories": False,
        "auto_read": False,
        "forgotten_seq": last_seq,
        "read_seq": last_seq,
    }


def stop_remembering(connection: sa.Connection, recall: Recall, conversation: Row) -> None:
    """For one that an earlier run took as remembered. The facts that only it gave go too."""
    person_id, here = conversation.end_user_id, messages.c.conversation_id == conversation.id
    lengths = connection.execute(sa.select(messages.c.id, sa.func.length(messages.c.content)).where(here))
    recall.remove_passages(connection, person_id, {id: [(0, length)] for id, length in lengths})
    sourced = sa.select(fact_sources.c.fact_id).join(messages).where(messages.c.end_user_id == person_id)
    only_here = facts.c.id.in_(sourced.where(here)), facts.c.id.not_in(sourced.where(~here))
    connection.execute(facts.delete().where(facts.c.source == "conversation", *only_here))
    recall.facts_changed(connection, person_id)
    advance_forget_epoch(connection, person_id)
    no_summary = {"summary": None, "summary_seq": 0, "summary_owed": False}
    rows.update_conversation(
        connection, conversation.id, **transcript_only(conversation.last_seq), **no_summary
    )
