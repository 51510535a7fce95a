"""The ids of what a person has deleted, so that importing an older export doesn't bring it back."""

from collections.abc import Iterable

import sqlalchemy as sa

from fondly.storage.database import upsert
from fondly.storage.tables.identity import deleted_items


def record(connection: sa.Connection, person_id: str, ids: Iterable[str]) -> None:
    if rows := [{"end_user_id": person_id, "id": id} for id in ids]:
        connection.execute(upsert(connection, deleted_items).on_conflict_do_nothing(), rows)


def delete(
    connection: sa.Connection, person_id: str, table: sa.Table, *where: sa.ColumnElement[bool]
) -> list[str]:
    """Deletes the person's rows that match, records their ids and returns them."""
    statement = table.delete().where(table.c.end_user_id == person_id, *where)
    ids = list(connection.scalars(statement.returning(table.c.id)))
    record(connection, person_id, ids)
    return ids


def among(connection: sa.Connection, person_id: str, ids: Iterable[str]) -> set[str]:
    theirs = sa.select(deleted_items.c.id).where(deleted_items.c.end_user_id == person_id)
    return set(connection.scalars(theirs.where(deleted_items.c.id.in_(list(ids)))))
