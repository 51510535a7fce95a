"""Small named values that describe the store itself."""

import sqlalchemy as sa

from fondly.storage.database import upsert
from fondly.storage.schema import store_info


def read_info(connection: sa.Connection, name: str) -> str | None:
    value: str | None = connection.scalar(sa.select(store_info.c.value).where(store_info.c.name == name))
    return value


def write_info(connection: sa.Connection, name: str, value: str) -> None:
    statement = upsert(connection, store_info).values(name=name, value=value)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def claim_info(connection: sa.Connection, name: str, value: str) -> bool:
    """Sets a value that has never been set. True for the one caller that does."""
    statement = upsert(connection, store_info).values(name=name, value=value).on_conflict_do_nothing()
    return connection.scalar(statement.returning(store_info.c.name)) is not None
