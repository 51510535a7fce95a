"""Queries on episodes' titles. Adding one needs the person's lock."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from fondly.episodes.tables import UNWRITTEN, episode_titles
from fondly.episodes.types import StoredTitle
from fondly.storage.database import upsert
from fondly.storage.leases import lapsed
from fondly.storage.records import first, records

LEASE_SECONDS = 600


def of_person(connection: sa.Connection, person_id: str) -> list[StoredTitle]:
    query = episode_titles.select().filter_by(end_user_id=person_id).order_by(episode_titles.c.id)
    return records(StoredTitle, connection.execute(query))


def insert(connection: sa.Connection, titles: Sequence[StoredTitle]) -> None:
    if titles:
        statement = upsert(connection, episode_titles).on_conflict_do_nothing()
        connection.execute(statement, [each._asdict() for each in titles])


def _is_free(now: datetime) -> sa.ColumnElement[bool]:
    return sa.and_(UNWRITTEN, lapsed(episode_titles.c.lease_until, now, LEASE_SECONDS))


def next_unwritten(connection: sa.Connection, now: datetime) -> str | None:
    query = sa.select(episode_titles.c.id).where(_is_free(now)).order_by(episode_titles.c.id).limit(1)
    return connection.scalars(query).first()


def claim(connection: sa.Connection, title_id: str, now: datetime) -> StoredTitle | None:
    """None if another process was quicker."""
    free = episode_titles.update().where(episode_titles.c.id == title_id, _is_free(now))
    leased = free.values(lease_until=now + timedelta(seconds=LEASE_SECONDS))
    return first(StoredTitle, connection.execute(leased.returning(episode_titles)))


def write(connection: sa.Connection, title_id: str, title: str, summary: str | None) -> None:
    """Writes nothing if something was forgotten meanwhile, since that deleted the row."""
    statement = episode_titles.update().filter_by(id=title_id)
    connection.execute(statement.values(title=title, summary=summary, lease_until=None))


def drop_unwritten(connection: sa.Connection, person_id: str) -> None:
    connection.execute(episode_titles.delete().filter_by(end_user_id=person_id).where(UNWRITTEN))
