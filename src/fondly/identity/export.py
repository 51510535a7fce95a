"""Everything stored about one person, as JSON."""

from typing import Any

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from fondly.identity.access import Access
from fondly.identity.people import find_person
from fondly.resources import Service
from fondly.storage.tables.conversations import conversations, messages, relations
from fondly.storage.tables.facts import fact_sources, facts, forgotten_facts
from fondly.storage.tables.identity import agents, deleted_items
from fondly.storage.tables.imports import imported_items
from fondly.storage.tables.knowledge import unanswered_calls

FORMAT = "fondly-export"
VERSION = 1

_PERSON_COLUMNS = ("id", "external_id", "name", "timezone", "metadata", "created_at", "digest_key")
# Implied by the nesting, or meaningful only to a running process.
_LEFT_OUT = {"end_user_id", "conversation_id", "fact_id"}
_LEFT_OUT |= {"turn_lease", "turn_lease_until", "turn_client_id", "forget_epoch"}
# Whether a conversation is read in the background is decided by whoever imports it.
_LEFT_OUT |= {"auto_read"}


class Exporter(Service):
    def export(self, access: Access, user_id: str) -> dict[str, Any]:
        with self.database.snapshot() as connection:
            person = find_person(connection, access, user_id)

            def rows(table: sa.Table, column: str, value: str, *order: str) -> list[dict[str, Any]]:
                query = sa.select(*(each for each in table.c if each.name not in _LEFT_OUT))
                found = connection.execute(query.where(table.c[column] == value).order_by(*order))
                return [row._asdict() for row in found]

            document: dict[str, Any] = {
                "format": FORMAT,
                "version": VERSION,
                "end_user": {name: getattr(person, name) for name in _PERSON_COLUMNS},
                "conversations": [
                    each
                    | {
                        "messages": rows(messages, "conversation_id", each["id"], "seq"),
                        "unanswered_calls": rows(
                            unanswered_calls, "conversation_id", each["id"], "message_id"
                        ),
                    }
                    for each in rows(conversations, "end_user_id", person.id, "created_at", "id")
                ],
                "facts": [
                    each | {"sources": rows(fact_sources, "fact_id", each["id"], "message_id", "span_start")}
                    for each in rows(facts, "end_user_id", person.id, "seq")
                ],
                "forgotten_facts": rows(forgotten_facts, "end_user_id", person.id, "digest", "kept_to"),
                "deleted": [each["id"] for each in rows(deleted_items, "end_user_id", person.id, "id")],
                "relations": rows(relations, "end_user_id", person.id, "agent_id"),
                # The other marks are ids from an export, which would mean nothing in the next one.
                "imported": [
                    each["mark"]
                    for each in rows(imported_items, "end_user_id", person.id, "mark")
                    if "_" not in each["mark"]
                ],
            }
            met = {
                each["agent_id"]
                for part in ("conversations", "facts", "relations")
                for each in document[part]
            }
            named = (
                sa.select(agents.c.id, agents.c.config)
                .where(agents.c.id.in_(met - {None}))
                .order_by(agents.c.id)
            )
            # An agent's instructions and tools are the customer's, not the person's, so they stay out.
            document["agents"] = [
                {"id": row.id} | {key: row.config[key] for key in ("name", "facts_scope", "relation_enabled")}
                for row in connection.execute(named)
            ]
        exported: dict[str, Any] = to_jsonable_python(document)
        return exported
