"""A reply's lookups quote the person's words, so they go when those words do."""

import sqlalchemy as sa

from fondly.storage.tables.conversations import messages


def blank_queries(connection: sa.Connection, conversation_id: str, deleted_seq: int) -> None:
    """Of the reply to that message, and of the reply to the next, whose query may have taken it in."""
    here = messages.c.conversation_id == conversation_id
    theirs = sa.select(messages.c.seq).where(here, messages.c.role == "user", messages.c.seq > deleted_seq)
    following = connection.scalars(theirs.order_by(messages.c.seq).limit(1)).all()
    replies = sa.select(messages.c.id, messages.c.details).where(
        here, messages.c.seq > deleted_seq, messages.c.answers_seq.in_([deleted_seq, *following])
    )
    for reply in connection.execute(replies).all():
        if knowledge := (reply.details or {}).get("knowledge"):
            blanked = {"knowledge": {"lookups": [each | {"query": ""} for each in knowledge["lookups"]]}}
            connection.execute(
                messages.update().where(messages.c.id == reply.id).values(details=reply.details | blanked)
            )
