"""Copies a SQLite store into an empty PostgreSQL database."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from fondly.errors import Conflict, StorageUnavailable
from fondly.storage.columns import Instant
from fondly.storage.database import Database
from fondly.storage.schema import all_tables

_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Copied:
    rows: int
    source_changed: bool
    """Something wrote to the source after the snapshot was taken."""


@dataclass
class _Tally:
    """Equal for the same rows in any order."""

    rows: int = 0
    digest: int = 0

    def add(self, row: tuple[Any, ...]) -> None:
        self.rows += 1
        self.digest += int.from_bytes(hashlib.blake2b(repr(row).encode(), digest_size=16).digest())


def copy_store(source: Database, target: Database, progress: Callable[[int, int], None]) -> Copied:
    """From one snapshot and in one transaction, which commits once every row has been read back the same."""
    tables = all_tables().sorted_tables
    with source.read() as watcher:
        version = watcher.exec_driver_sql("PRAGMA data_version").scalar()
        with source.snapshot() as reader, target.long_write() as writer:
            _claim_empty(writer, tables, target.name)
            total = sum(
                reader.execute(sa.select(sa.func.count()).select_from(table)).scalar_one() for table in tables
            )
            done = 0

            def advance() -> None:
                nonlocal done
                done += 1
                if done % _ROWS_AT_ONCE == 0 or done == total:
                    progress(done, total)

            for table in tables:
                _verify(writer, table, _copy_table(reader, writer, table, advance))
        return Copied(total, watcher.exec_driver_sql("PRAGMA data_version").scalar() != version)


def _claim_empty(writer: sa.Connection, tables: list[sa.Table], name: str) -> None:
    names = ", ".join(map(writer.dialect.identifier_preparer.format_table, tables))
    writer.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")
    if any(writer.scalar(sa.select(sa.exists().select_from(table))) for table in tables):
        raise Conflict(
            f"{name} is not empty, so nothing was copied. Make a new database, and copy before a server starts on it."
        )


def _copy_table(
    reader: sa.Connection, writer: sa.Connection, table: sa.Table, advance: Callable[[], None]
) -> _Tally:
    """References are checked when a statement ends, so within one COPY a row may refer to a later one."""
    import psycopg

    names = writer.dialect.identifier_preparer
    statement = (
        f"COPY {names.format_table(table)} ({', '.join(map(names.format_column, table.c))}) FROM STDIN"
    )
    driver: Any = writer.connection.driver_connection
    tally = _Tally()
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as stream:
            for row in _rows(reader, table):
                stream.write_row(row)
                tally.add(row)
                advance()
    except psycopg.Error as error:
        # Its message may quote the row.
        raise StorageUnavailable(
            f"PostgreSQL didn't take the table {table.name} ({type(error).__name__}), so nothing was copied."
        ) from None
    writer.exec_driver_sql(f"ANALYZE {names.format_table(table)}")
    return tally


def _verify(writer: sa.Connection, table: sa.Table, sent: _Tally) -> None:
    found = _Tally()
    for row in _rows(writer, table):
        found.add(row)
    if found != sent:
        raise StorageUnavailable(f"The table {table.name} didn't read back the same, so nothing was copied.")


def _rows(connection: sa.Connection, table: sa.Table) -> Iterator[tuple[Any, ...]]:
    query = sa.select(*map(_as_stored, table.c)).execution_options(yield_per=_ROWS_AT_ONCE)
    with connection.execute(query) as result:
        yield from map(tuple, result)


def _as_stored(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.JSON):
        return sa.cast(column, sa.Text)
    return sa.type_coerce(column, sa.BigInteger) if isinstance(column.type, Instant) else column
