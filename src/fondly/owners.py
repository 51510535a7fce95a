"""Finds whose a conversation, message or fact is, so that work on it counts against their share."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from fondly._base.pools import Share
from fondly.identity.access import Access
from fondly.storage.database import Database
from fondly.storage.tables.conversations import conversations, messages
from fondly.storage.tables.facts import facts

_OWNER_OF = {
    name: sa.select(table.c.end_user_id).where(table.c.id == sa.bindparam("id"))
    for name, table in {"conversation_id": conversations, "message_id": messages, "fact_id": facts}.items()
}


def share_for(database: Database, access: Access, named: Mapping[str, str]) -> Share:
    """`named` holds the ids that a request is about."""
    for name, query in _OWNER_OF.items():
        if name in named and not access.is_ephemeral and named[name].isprintable():
            with database.read() as connection:
                return share_naming(access, {"user_id": connection.scalar(query, {"id": named[name]})})
    return share_naming(access, named)


def share_naming(access: Access, named: Mapping[str, Any]) -> Share:
    references = (named.get(name) for name in ("user_id", "end_user_id", "user"))
    person = access.end_user_id or next((each for each in references if isinstance(each, str)), None)
    return Share(access.key_id or access.organization_id, person and f"{access.organization_id} {person}")
