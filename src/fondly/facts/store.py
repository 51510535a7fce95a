"""Stating and listing facts. Correcting and forgetting them is in `fondly.forgetting`."""

from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa

from fondly.agents.store import find_agent
from fondly.conversations.rows import unforgotten_text
from fondly.errors import InvalidInput, NotFound
from fondly.facts import rows
from fondly.facts.types import Fact, FactPaging, FactSource, NewFact
from fondly.identity import tombstones
from fondly.identity.access import Access
from fondly.identity.people import ensure_person, find_person, lock_person
from fondly.recall.service import Recall
from fondly.resources import Resources, Service
from fondly.storage.paging import Page, fetch_page
from fondly.storage.tables.conversations import conversations, messages
from fondly.storage.tables.facts import fact_sources, facts, forgotten_facts


class Facts(Service):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def state(self, access: Access, user_id: str | None, new: NewFact) -> tuple[Fact, bool]:
        """The fact, now the customer's, and whether it is new."""
        encoded = self._recall.encode_fact(new.text)
        with self.database.write() as connection:
            if new.agent_id is not None:
                try:
                    find_agent(connection, access, new.agent_id, lock=True)
                except NotFound:
                    raise InvalidInput.about("agent_id", "names an agent that doesn't exist") from None
            person = ensure_person(connection, access, user_id, self.now())
            connection.execute(
                forgotten_facts.delete().where(
                    forgotten_facts.c.end_user_id == person.id,
                    forgotten_facts.c.digest == rows.digest(person, new.text),
                    forgotten_facts.c.kept_to == (new.agent_id or ""),
                )
            )
            if known := rows.same_words(connection, person, new.text, new.agent_id):
                self._recall.facts_changed(connection, person.id)
                stated = rows.stated(access, known) | {"everyone": new.agent_id is None}
                return rows.as_fact(rows.update_fact(connection, known.id, **stated)), False
            scope = "agent" if new.agent_id else "person"
            fact = rows.insert_fact(
                connection,
                person,
                new.text,
                self.now(),
                scope=scope,
                agent_id=new.agent_id,
                everyone=new.agent_id is None,
                **rows.stated(access),
            )
            self._recall.store_fact(connection, person.id, fact.id, encoded)
            return rows.as_fact(fact), True

    def sources(self, access: Access, fact_id: str) -> list[FactSource]:
        query = (
            sa.select(messages, fact_sources.c.span_start, fact_sources.c.span_end, conversations.c.agent_id)
            .select_from(fact_sources.join(messages).join(conversations))
            .where(fact_sources.c.fact_id == fact_id)
            .order_by(messages.c.created_at)
        )
        with self.database.read() as connection:
            rows.find_fact(connection, access, fact_id)
            return [
                FactSource(
                    message_id=row.id,
                    conversation_id=row.conversation_id,
                    text=text,
                    created_at=row.created_at,
                )
                for row in connection.execute(query)
                if access.reaches_agent(row.agent_id)
                and (text := unforgotten_text(row)[row.span_start : row.span_end].strip())
            ]

    def list(
        self, access: Access, user_id: str | None, wanted: FactPaging, *, whole: bool = False
    ) -> Page[Fact]:
        """Oldest first."""
        shown: sa.ColumnElement[bool] = facts.c.replaced_at.is_(None)
        if wanted.include_replaced:
            shown |= ~self._due_for_purge()
        with self.database.read() as connection:
            person = find_person(connection, access, user_id)
            query = facts.select().where(facts.c.end_user_id == person.id, rows.reachable(access), shown)
            return fetch_page(connection, query, [facts.c.seq], None if whole else wanted, rows.as_fact)

    def purge_replaced(self) -> None:
        due = self._due_for_purge()
        with self.database.read() as connection:
            people = set(connection.scalars(sa.select(facts.c.end_user_id).where(due)))
        for person_id in people:
            with suppress(NotFound), self.database.write() as connection:
                lock_person(connection, person_id)
                tombstones.delete(connection, person_id, facts, due)
                self._recall.facts_changed(connection, person_id)

    def _due_for_purge(self) -> sa.ColumnElement[bool]:
        kept = timedelta(days=self.limits.agents.memory.facts.replaced_kept_days)
        return facts.c.replaced_at <= self.now() - kept
