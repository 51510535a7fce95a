"""Forgetting and correcting one fact."""

import sqlalchemy as sa

from fondly.errors import Conflict
from fondly.facts import rows
from fondly.facts.types import Fact, FactText
from fondly.forgetting.marks import Marks
from fondly.forgetting.wording import Wording
from fondly.identity.access import Access
from fondly.identity.people import advance_forget_epoch, lock_person
from fondly.recall.service import Recall
from fondly.resources import Feature, Resources
from fondly.storage.database import Row, upsert
from fondly.storage.tables.facts import fact_sources, facts, forgotten_facts


class FactForgetting(Feature):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def forget(self, access: Access, fact_id: str) -> None:
        with self.database.read() as connection:
            seen = rows.find_fact(connection, access, fact_id)
            marks = self._search(connection, seen)
        with self.database.write() as connection:
            lock_person(connection, seen.end_user_id)
            fact = rows.find_fact(connection, access, fact_id)
            self._forget_words(
                connection, fact, marks if fact.text == seen.text else self._search(connection, fact)
            )
            connection.execute(facts.delete().where(facts.c.id == fact_id))
            self._recall.facts_changed(connection, fact.end_user_id)

    def correct(self, access: Access, fact_id: str, new: FactText) -> Fact:
        with self.database.read() as connection:
            seen = rows.find_fact(connection, access, fact_id)
            marks = self._search(connection, seen, new.text)
        encoded = self._recall.encode_fact(new.text)
        with self.database.write() as connection:
            person = lock_person(connection, seen.end_user_id)
            fact = rows.find_fact(connection, access, fact_id)
            if fact.replaced_at is not None:
                raise Conflict(
                    "A later conversation replaced this fact. Correct the one that took its place."
                )
            twin = rows.same_words(connection, person, new.text, rows.kept_to(fact))
            if twin is not None and twin.id != fact.id:
                raise Conflict(f"Another fact, {twin.id}, already says that.")
            if twin is None:
                self._forget_words(
                    connection,
                    fact,
                    marks if fact.text == seen.text else self._search(connection, fact, new.text),
                )
                connection.execute(fact_sources.delete().where(fact_sources.c.fact_id == fact_id))
            now = self.now()
            corrected = rows.update_fact(
                connection,
                fact_id,
                text=new.text,
                digest=rows.digest(person, new.text),
                source="customer",
                said_at=now,
                updated_at=now,
            )
            self._recall.store_fact(connection, person.id, fact_id, encoded)
            return rows.as_fact(corrected)

    def _search(self, connection: sa.Connection, fact: Row, *new_words: str) -> Marks:
        others = connection.execute(rows.standing(fact.end_user_id).where(facts.c.digest != fact.digest))
        wording = Wording(fact.text, [*(other.text for other in others), *new_words], self._recall.embed)
        marks = Marks(
            fact.end_user_id,
            [fact.id] if new_words else _with_predecessors(connection, fact.id),
            wording,
            set(self._recall.similar_messages(fact.end_user_id, fact.text)),
        )
        marks.find(connection)
        return marks

    def _forget_words(self, connection: sa.Connection, fact: Row, marks: Marks) -> None:
        marks.find(connection)
        marks.apply(connection, self._recall)
        earlier_copies = facts.delete().where(
            facts.c.end_user_id == fact.end_user_id,
            facts.c.digest == fact.digest,
            facts.c.id != fact.id,
            facts.c.replaced_at.is_not(None),
        )
        connection.execute(earlier_copies)
        key = {"end_user_id": fact.end_user_id, "digest": fact.digest, "kept_to": rows.kept_to(fact) or ""}
        when = {"forgotten_at": self.now()}
        statement = upsert(connection, forgotten_facts).values(key | when)
        connection.execute(statement.on_conflict_do_update(index_elements=list(key), set_=when))
        advance_forget_epoch(connection, fact.end_user_id)


def _with_predecessors(connection: sa.Connection, fact_id: str) -> list[str]:
    """With the current state gone, the words of the old one would pass for current, so they are marked too."""
    chain, newest = [], [fact_id]
    while newest:
        chain += newest
        earlier = sa.select(facts.c.id).where(facts.c.replaced_by.in_(newest), facts.c.id.not_in(chain))
        newest = list(connection.scalars(earlier))
    return chain
