"""The record of what has been imported, written in the transaction that stores each thing."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import sqlalchemy as sa

from fondly.storage.database import upsert
from fondly.transfer.tables import imported_items
from fondly.transfer.types import BATCH

T = TypeVar("T")


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch


def known_marks(connection: sa.Connection, person_id: str, marks: Iterable[str]) -> set[str]:
    theirs = sa.select(imported_items.c.mark).where(imported_items.c.end_user_id == person_id)
    return set(connection.scalars(theirs.where(imported_items.c.mark.in_(list(marks)))))


def claim_marks(connection: sa.Connection, person_id: str, marks: Iterable[str]) -> set[str]:
    """Records them, and returns those that are new."""
    values = [{"end_user_id": person_id, "mark": mark} for mark in set(marks)]
    statement = upsert(connection, imported_items).on_conflict_do_nothing().returning(imported_items.c.mark)
    return set(connection.scalars(statement.values(values))) if values else set()


def all_marks(connection: sa.Connection, person_id: str) -> list[str]:
    theirs = sa.select(imported_items.c.mark).where(imported_items.c.end_user_id == person_id)
    return list(connection.scalars(theirs.order_by(imported_items.c.mark)))
