"""Facts as a caller sees them: those within their reach, with their sources."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from fondly._base.access import Access
from fondly.facts import names, store
from fondly.facts.tables import facts
from fondly.facts.types import Fact, FactPaging, KnownPerson, StoredFact
from fondly.storage.joins import SOURCES_WITH_AGENT
from fondly.storage.paging import Page, fetch_page
from fondly.storage.records import Query, records


def page(
    connection: sa.Connection, access: Access, person_id: str, kept_since: datetime, wanted: FactPaging
) -> Page[Fact]:
    query = _reachable(access, person_id, kept_since if wanted.include_replaced else None)
    if wanted.about is not None:
        labels = query.with_only_columns(facts.c.about).where(facts.c.about.is_not(None)).distinct()
        query = query.where(facts.c.about.in_(names.same_as(wanted.about, connection.scalars(labels))))
    if wanted.topic is not None:
        query = query.where(facts.c.topic == wanted.topic)
    if wanted.pinned is not None:
        query = query.where(facts.c.pinned == wanted.pinned)
    if wanted.occurs_after is not None:
        query = query.where(facts.c.occurs_at >= wanted.occurs_after)
    if wanted.occurs_before is not None:
        query = query.where(facts.c.occurs_at < wanted.occurs_before)
    if wanted.source_message_id is not None:
        from_it = SOURCES_WITH_AGENT.selected_columns.message_id == wanted.source_message_id
        query = query.where(facts.c.id.in_(_sources(connection, access, from_it)))
    found = fetch_page(connection, query, [facts.c.seq], wanted, StoredFact)
    return Page(data=public(connection, access, found.data), next_cursor=found.next_cursor)


def known_people(connection: sa.Connection, access: Access, person_id: str) -> list[KnownPerson]:
    """In the order in which they were first mentioned."""
    query = _reachable(access, person_id).where(facts.c.about.is_not(None)).order_by(facts.c.seq)
    found = public(connection, access, records(StoredFact, connection.execute(query)))
    groups = names.group(fact.about for fact in found if fact.about)
    name_of = {label: name for name, labels in groups.items() for label in labels}
    theirs = defaultdict(list)
    for fact in found:
        theirs[name_of[fact.about or ""]].append(fact)
    return [KnownPerson(name=name, facts=each) for name, each in theirs.items()]


def public(connection: sa.Connection, access: Access, stored: Sequence[StoredFact]) -> list[Fact]:
    """Of one person's facts, in the order in which they were stored."""
    if not stored:
        return []
    these = (facts.c.end_user_id == stored[0].end_user_id) & facts.c.seq.between(
        stored[0].seq, stored[-1].seq
    )
    sources = _sources(connection, access, these)
    disputing = store.by_id(connection, {fact.disputed_by for fact in stored if fact.disputed_by})
    reachable = {fact.id for fact in disputing if store.is_reachable(access, fact)}
    return [
        Fact.model_validate(
            fact._asdict()
            | {
                "weighty": bool(fact.weighty),
                "disputed_by": fact.disputed_by if fact.disputed_by in reachable else None,
                "source_message_ids": list(sources.get(fact.id, ())),
            }
        )
        for fact in stored
    ]


def one(connection: sa.Connection, access: Access, fact: StoredFact) -> Fact:
    return public(connection, access, [fact])[0]


def _reachable(access: Access, person_id: str, replaced_after: datetime | None = None) -> Query:
    listed: sa.ColumnElement[bool] = facts.c.replaced_at.is_(None)
    if replaced_after is not None:
        listed |= facts.c.replaced_at > replaced_after
    if access.agent_ids is not None:
        listed &= (facts.c.scope == "person") | facts.c.agent_id.in_(access.agent_ids)
    return facts.select().where(facts.c.end_user_id == person_id, listed)


def _sources(
    connection: sa.Connection, access: Access, where: sa.ColumnElement[bool]
) -> dict[str, dict[str, None]]:
    """By fact, the ids of the messages that the caller may read, each once and in order."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for row in connection.execute(SOURCES_WITH_AGENT.where(where)):
        if access.reaches_agent(row.agent_id):
            found[row.fact_id][row.message_id] = None
    return found
