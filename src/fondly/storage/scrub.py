"""Takes deleted text out of a SQLite file.

`secure_delete` alone misses copies that page splits left behind, so the file is rewritten and its WAL emptied.
"""

import time

import sqlalchemy as sa

from fondly._base.ids import new_id
from fondly.errors import StorageUnavailable
from fondly.storage.database import Database
from fondly.storage.drivers import LOCK_SECONDS
from fondly.storage.info import read_info, write_info
from fondly.storage.schema import store_info

_OWED = "scrub_owed"


def owe_scrub(connection: sa.Connection) -> None:
    if connection.dialect.name == "sqlite":
        write_info(connection, _OWED, new_id("scrub"))


def is_scrub_owed(database: Database) -> bool:
    with database.read() as connection:
        return read_info(connection, _OWED) is not None


def scrub(database: Database) -> None:
    """Writers wait while it runs, about a second for each 100 MB. It does nothing on PostgreSQL."""
    if database.path is None:
        return
    with database.sole_writer(), database.read() as connection:
        connection.exec_driver_sql("VACUUM")
        _empty_wal(connection)
        connection.execute(store_info.delete().where(store_info.c.name == _OWED))


def _empty_wal(connection: sa.Connection) -> None:
    deadline = time.monotonic() + LOCK_SECONDS / 2
    # A reader makes the checkpoint answer "busy" rather than fail.
    while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
        if time.monotonic() > deadline:
            raise StorageUnavailable(
                "The data is deleted, but an open read kept its bytes in the database's WAL. "
                "They go at the next scrub; run `fondly db scrub` once the reader is done."
            )
        time.sleep(0.05)
