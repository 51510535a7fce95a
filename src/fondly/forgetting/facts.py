"""Forgetting and correcting one fact."""

import sqlalchemy as sa

from fondly.errors import Conflict
from fondly.facts import rows
from fondly.facts.types import Fact, FactText
from fondly.forgetting.fact_marks import FactMarks
from fondly.forgetting.wording import Wording, adds_detail
from fondly.identity import tombstones
from fondly.identity.access import Access
from fondly.identity.people import advance_forget_epoch, lock_person
from fondly.recall.service import Recall
from fondly.resources import Resources, Service
from fondly.storage.database import Row, upsert
from fondly.storage.tables.facts import fact_sources, facts, forgotten_facts


class FactForgetting(Service):
    """The slow search for passages comes before the transaction, and again if the fact changed meanwhile."""

    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def forget(self, access: Access, fact_id: str) -> None:
        while True:
            seen, marks = self._search(access, fact_id)
            with self.database.write() as connection:
                lock_person(connection, seen.end_user_id)
                fact = rows.find_fact(connection, access, fact_id)
                if fact.text == seen.text:
                    self._forget_words(connection, fact, marks)
                    tombstones.delete(connection, fact.end_user_id, facts, facts.c.id == fact_id)
                    return self._recall.facts_changed(connection, fact.end_user_id)

    def correct(self, access: Access, fact_id: str, new: FactText) -> Fact:
        while True:
            seen, marks = self._search(access, fact_id, new.text)
            encoded = self._recall.encode_fact(new.text)
            with self.database.write() as connection:
                person = lock_person(connection, seen.end_user_id)
                fact = rows.find_fact(connection, access, fact_id)
                if fact.text == seen.text:
                    corrected = self._rewrite(connection, access, person, fact, new.text, marks)
                    self._recall.store_fact(connection, person.id, fact_id, encoded)
                    return rows.as_fact(corrected)

    def _rewrite(
        self,
        connection: sa.Connection,
        access: Access,
        person: Row,
        fact: Row,
        text: str,
        marks: FactMarks | None,
    ) -> Row:
        if fact.replaced_at is not None:
            raise Conflict("A later conversation replaced this fact. Correct the one that took its place.")
        twin = rows.same_words(connection, person, text, rows.kept_to(fact))
        if twin is not None and twin.id != fact.id:
            raise Conflict(f"Another fact, {twin.id}, already says that.")
        if twin is None:
            self._forget_words(connection, fact, marks)
            if marks:
                connection.execute(fact_sources.delete().where(fact_sources.c.fact_id == fact.id))
        now = self.now()
        stated = rows.stated(access, twin) | {"said_at": now, "updated_at": now}
        return rows.update_fact(connection, fact.id, text=text, digest=rows.digest(person, text), **stated)

    def _search(self, access: Access, fact_id: str, *new_words: str) -> tuple[Row, FactMarks | None]:
        """The fact, and its passages unless `new_words` leave them all true."""
        with self.database.read() as connection:
            fact = rows.find_fact(connection, access, fact_id)
            others = rows.standing_texts(
                connection, fact.end_user_id, rows.kept_to(fact), facts.c.digest != fact.digest
            )
        if any(adds_detail(fact.text, new) for new in new_words):
            return fact, None
        wording = Wording(fact.text, [*others, *new_words], self._recall.embed)
        close = set(self._recall.similar_messages(fact.end_user_id, fact.text))
        marks = FactMarks(access, fact, wording, close, with_predecessors=not new_words)
        with self.database.read() as connection:
            marks.find(connection)
        return fact, marks

    def _forget_words(self, connection: sa.Connection, fact: Row, marks: FactMarks | None) -> None:
        if marks:
            marks.find(connection)
            marks.apply(connection, self._recall)
        earlier_copies = (
            facts.c.digest == fact.digest,
            facts.c.id != fact.id,
            facts.c.replaced_at.is_not(None),
        )
        tombstones.delete(
            connection, fact.end_user_id, facts, rows.in_scope(rows.kept_to(fact)), *earlier_copies
        )
        key = {"end_user_id": fact.end_user_id, "digest": fact.digest, "kept_to": rows.kept_to(fact) or ""}
        when = {"forgotten_at": self.now()}
        statement = upsert(connection, forgotten_facts).values(key | when)
        connection.execute(statement.on_conflict_do_update(index_elements=list(key), set_=when))
        advance_forget_epoch(connection, fact.end_user_id)
