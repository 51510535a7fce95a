"""A consistent copy of a SQLite store that is in use."""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from fondly.errors import Conflict, InvalidInput, StorageUnavailable
from fondly.storage.database import Database


def back_up(database: Database, target: Path, *, replace: bool = False) -> None:
    """The file appears whole or not at all, and only its owner can read it. Writers don't wait for it."""
    if database.path is None:
        raise InvalidInput("Only SQLite stores are backed up this way. On PostgreSQL, use pg_dump.")
    try:
        _check_target(database.path, target, replace)
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            draft = Path(folder) / "draft"
            draft.touch(mode=0o600)
            # Unlike a copy of its pages, this leaves deleted text behind.
            with database.read() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
            _finish(draft)
            _check_target(database.path, target, replace)
            draft.replace(target)
        if sys.platform != "win32":
            _sync(target.parent, os.O_RDONLY)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise StorageUnavailable(f"The backup can't be written to {target}: {cause}.") from error


def _check_target(store: Path, target: Path, replace: bool) -> None:
    own_files = [Path(f"{store}{suffix}") for suffix in ("", "-wal", "-shm", "-lock")]
    # SQLite would apply another store's WAL to the backup.
    if target.resolve() in own_files or Path(f"{target}-wal").exists():
        raise Conflict(f"{target} belongs to a store that is in use. Choose another name.")
    if os.path.lexists(target) and not replace:
        raise Conflict(f"{target} exists. Choose another name, or add --force to replace it.")


def _finish(draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as copy:
        if copy.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise StorageUnavailable("The backup failed SQLite's integrity check, and was not kept.")
        # VACUUM INTO drops the mode, and a restored store needs it.
        copy.execute("PRAGMA journal_mode=WAL")
    _sync(draft, os.O_RDWR)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
