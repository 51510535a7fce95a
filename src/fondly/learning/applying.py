"""Writes what a reading learnt into a person's facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from fondly._base.audience import Audience
from fondly._base.clock import CLOCK_SKEW
from fondly._base.values import Span
from fondly.facts import rows
from fondly.learning.types import Change, KnownFact
from fondly.recall.encoding.messages import EncodedFact
from fondly.recall.service import Recall
from fondly.storage.database import Row, upsert
from fondly.storage.tables.facts import fact_sources, facts, forgotten_facts
from fondly.text.secrets import looks_secret


@dataclass(frozen=True)
class Lesson:
    """A checked change, placed in the transcript and encoded."""

    change: Change
    message_id: str
    span: Span
    said_at: datetime
    encoded: EncodedFact | None


def _kept_to(audience: Audience) -> str | None:
    return audience.agent_id if audience.private else None


def known_facts(connection: sa.Connection, person_id: str, audience: Audience) -> list[KnownFact]:
    query = rows.standing(person_id).where(rows.in_scope(_kept_to(audience)))
    return [
        KnownFact(row.id, row.text, row.topic, row.source == "customer") for row in connection.execute(query)
    ]


@dataclass
class Learner:
    """Works under the person's lock. Facts may have changed since the model saw them, so each is read again."""

    connection: sa.Connection
    recall: Recall
    person: Row
    audience: Audience
    now: datetime

    def learn(self, lessons: Sequence[Lesson]) -> int:
        """Returns how many new facts stand afterwards."""
        stored_as: dict[str, str] = {}
        new_ids: set[str] = set()
        for lesson in lessons:
            change = lesson.change
            if change.text and (
                looks_secret(change.text) or self._was_forgotten(change.text, lesson.said_at)
            ):
                continue
            outdated = [
                fact for fact in self._standing(change.replaces, stored_as) if fact.source != "customer"
            ]
            fact = self._already_known(change, stored_as)
            if fact is not None:
                fact = self._confirm(fact, lesson)
            elif change.text and lesson.encoded:
                fact = self._add(change.text, lesson.encoded, lesson)
                new_ids.add(fact.id)
            if fact is not None:
                stored_as[change.id] = fact.id
            for old in outdated:
                self._settle(old, fact, lesson.said_at)
        if lessons:
            self.recall.facts_changed(self.connection, self.person.id)
        return len(self._standing(list(new_ids), {}))

    def _standing(self, ids: Sequence[str], stored_as: Mapping[str, str]) -> Sequence[Row]:
        wanted = facts.c.id.in_([stored_as.get(each, each) for each in ids])
        query = rows.standing(self.person.id).where(rows.in_scope(_kept_to(self.audience)), wanted)
        return self.connection.execute(query).all() if ids else []

    def _already_known(self, change: Change, stored_as: Mapping[str, str]) -> Row | None:
        if change.confirms and (named := self._standing([change.confirms], stored_as)):
            return named[0]
        return (
            rows.same_words(self.connection, self.person, change.text, _kept_to(self.audience))
            if change.text
            else None
        )

    def _was_forgotten(self, text: str, said_at: datetime) -> bool:
        query = forgotten_facts.select().where(
            forgotten_facts.c.end_user_id == self.person.id,
            forgotten_facts.c.digest == rows.digest(self.person, text),
            forgotten_facts.c.kept_to.in_(["", _kept_to(self.audience) or ""]),
            forgotten_facts.c.forgotten_at > said_at,
        )
        return self.connection.execute(query).first() is not None

    def _add(self, text: str, encoded: EncodedFact, lesson: Lesson) -> Row:
        fact = rows.insert_fact(
            self.connection,
            self.person,
            text,
            self.now,
            topic=lesson.change.topic,
            scope="agent" if self.audience.private else "person",
            agent_id=self.audience.agent_id,
            source="conversation",
            said_at=lesson.said_at,
        )
        self.recall.store_fact(self.connection, self.person.id, fact.id, encoded)
        self._cite(fact, lesson)
        return fact

    def _confirm(self, fact: Row, lesson: Lesson) -> Row:
        self._cite(fact, lesson)
        said_at = max(min(fact.said_at, self.now), lesson.said_at)
        return rows.update_fact(self.connection, fact.id, confirmed_at=self.now, said_at=said_at)

    def _cite(self, fact: Row, lesson: Lesson) -> None:
        start, end = lesson.span
        source = {"fact_id": fact.id, "message_id": lesson.message_id, "span_start": start, "span_end": end}
        self.connection.execute(upsert(self.connection, fact_sources).on_conflict_do_nothing(), source)

    def _settle(self, old: Row, new: Row | None, said_at: datetime) -> None:
        """Whichever was said later stands, since conversations aren't always read in order."""
        if new is not None and new.id == old.id:
            return
        if old.said_at <= said_at or old.said_at > self.now + CLOCK_SKEW:
            self._retire(old, new)
        elif new is not None and new.source != "customer" and new.said_at < old.said_at:
            self._retire(new, old)

    def _retire(self, fact: Row, successor: Row | None) -> None:
        replaced_by = None if successor is None else successor.id
        rows.update_fact(
            self.connection, fact.id, replaced_at=self.now, updated_at=self.now, replaced_by=replaced_by
        )
