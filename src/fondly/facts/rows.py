"""Finding and inserting a person's facts."""

import hmac
import unicodedata
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fondly._base.audience import Audience, Viewer
from fondly._base.ids import new_id
from fondly.errors import NotFound
from fondly.facts.types import Fact
from fondly.identity.access import Access
from fondly.storage.database import Row
from fondly.storage.tables.facts import fact_sources, facts
from fondly.storage.tables.identity import end_users

MessageIds = sa.Select[*tuple[Any, ...]] | list[str]

_STANDING = facts.c.replaced_at.is_(None)
_FRESHEST_FIRST = (sa.func.coalesce(facts.c.confirmed_at, facts.c.updated_at).desc(), facts.c.seq.desc())


def digest(person: Row, text: str) -> str:
    """Equal for the same words, whatever their case, spacing or final full stop."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split()).rstrip(".。 ")
    return hmac.new(person.digest_key.encode(), words.encode(), "sha256").hexdigest()


def standing(person_id: str | sa.BindParameter[str]) -> sa.Select[*tuple[Any, ...]]:
    """Most recently confirmed first."""
    return facts.select().where(facts.c.end_user_id == person_id, _STANDING).order_by(*_FRESHEST_FIRST)


def in_scope(kept_to: str | None) -> sa.ColumnElement[bool]:
    """The facts that are compared with one another: the shared ones, or those kept to one agent."""
    if kept_to is None:
        return facts.c.scope == "person"
    return sa.and_(facts.c.scope == "agent", facts.c.agent_id == kept_to)


def standing_texts(
    connection: sa.Connection, person_id: str, kept_to: str | None, *where: sa.ColumnElement[bool]
) -> list[str]:
    """What is known in a scope: its own facts and the shared ones."""
    known = standing(person_id).where(in_scope(None) | in_scope(kept_to), *where)
    return list(connection.scalars(known.with_only_columns(facts.c.text)))


def learnt_only_from(messages: MessageIds) -> sa.ColumnElement[bool]:
    """The learnt facts that have a source among these messages, and none elsewhere."""
    sources = fact_sources.alias()
    cited = sa.exists().where(sources.c.fact_id == facts.c.id).correlate(facts)
    here = sources.c.message_id.in_(messages)
    return (facts.c.source == "conversation") & cited.where(here) & ~cited.where(~here)


def kept_to(fact: Row) -> str | None:
    return fact.agent_id if fact.scope == "agent" else None


def audience_of(fact: Row) -> Audience:
    return Audience(fact.agent_id, private=fact.scope == "agent", everyone=fact.everyone)


def stated(access: Access, same_words: Row | None = None) -> dict[str, Any]:
    """The columns of a fact that this caller states. Words that the application has vouched for stay its own."""
    vouched = not access.is_ephemeral or (same_words is not None and same_words.stated_by == "application")
    return {"source": "customer", "stated_by": "application" if vouched else "end_user"}


def seen_by(viewer: Viewer) -> sa.ColumnElement[bool]:
    shared = in_scope(None) & facts.c.everyone if viewer.isolated else in_scope(None)
    return shared if viewer.agent_id is None else shared | (facts.c.agent_id == viewer.agent_id)


def reachable(access: Access) -> sa.ColumnElement[bool]:
    return sa.true() if access.agent_ids is None else in_scope(None) | facts.c.agent_id.in_(access.agent_ids)


def same_words(connection: sa.Connection, person: Row, text: str, kept_to: str | None) -> Row | None:
    query = standing(person.id).where(in_scope(kept_to), facts.c.digest == digest(person, text))
    return connection.execute(query).first()


def find_fact(connection: sa.Connection, access: Access, fact_id: str) -> Row:
    own = end_users.c.organization_id == access.organization_id
    query = sa.select(facts).join(end_users).where(facts.c.id == fact_id, own, reachable(access))
    row = connection.execute(query).first()
    if row is None or access.end_user_id not in (None, row.end_user_id):
        raise NotFound("There is no such fact.")
    return row


def insert_fact(connection: sa.Connection, person: Row, text: str, now: datetime, **columns: Any) -> Row:
    # The version only grows, so a fact stored while someone pages lands after their cursor.
    version = connection.scalar(sa.select(end_users.c.facts_version).where(end_users.c.id == person.id))
    values = {
        "id": new_id("fact"),
        "end_user_id": person.id,
        "seq": version,
        "text": text,
        "digest": digest(person, text),
        "said_at": now,
        "created_at": now,
        "updated_at": now,
    }
    return connection.execute(facts.insert().returning(facts), values | columns).one()


def update_fact(connection: sa.Connection, fact_id: str, **values: Any) -> Row:
    return connection.execute(
        facts.update().where(facts.c.id == fact_id).values(values).returning(facts)
    ).one()


def as_fact(row: Row) -> Fact:
    return Fact(**row._mapping)
