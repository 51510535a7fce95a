"""Connections and transactions."""

import json
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from fondly.errors import InvalidInput, StorageUnavailable
from fondly.storage.migrate import is_current, migrate

Row = sa.Row[*tuple[Any, ...]]

LOCK_SECONDS = 30
_ENGINE_OPTIONS: dict[str, Any] = {
    "pool_size": 16,
    "max_overflow": 8,
    "pool_timeout": LOCK_SECONDS,
    "pool_use_lifo": True,
    # Reads are single statements; `write` and `snapshot` begin their own transactions.
    "isolation_level": "AUTOCOMMIT",
    # Keeps what people said out of error messages, and so out of logs.
    "hide_parameters": True,
    "json_serializer": partial(json.dumps, separators=(",", ":")),
}
_SQLITE_PRAGMAS = ("page_size=16384", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
# Without these, a connection to a host that has vanished waits for a quarter of an hour or more.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": str(LOCK_SECONDS * 1000),
}
_POSTGRES_BEGIN = f"BEGIN; SET LOCAL lock_timeout = '{LOCK_SECONDS}s'"
_READ_ONLY = "25006"


class Database:
    """A migrated store. `location` is a SQLite file's path, or a database URL."""

    def __init__(self, location: str | Path) -> None:
        url = as_url(str(location))
        shown = url.difference_update_query(["password", "sslpassword"]).render_as_string()
        self.name = url.database if url.get_backend_name() == "sqlite" else shown
        self.path: Path | None = None
        if url.get_backend_name() == "sqlite":
            self.path = Path(str(url.database))
            self.engine = _sqlite_engine(url, self.path)
            self._thread_lock = threading.Lock()
            self._process_lock = filelock.FileLock(
                f"{self.path}-lock", timeout=LOCK_SECONDS, poll_interval=0.002, thread_local=False
            )
        else:
            self.engine = _postgres_engine(url)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        with self.read() as connection:
            if is_current(connection):
                return
        if self.path:
            with self.sole_writer(), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.write() as connection:
            migrate(connection)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees what is committed at that moment."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            # A plain DatabaseError is how SQLite reports a damaged file, or one that is no database.
            unusable = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.DatabaseError)
            if type(error) not in unusable and not error.connection_invalidated:
                raise
            cause = str(error.orig).strip().partition("\n")[0]
            raise StorageUnavailable(f"The database {self.name} can't be used: {cause}") from error
        except sa.exc.TimeoutError as error:
            raise StorageUnavailable("Every database connection is busy.") from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One short transaction, committed durably when the block ends. Never nest two."""
        begin = "BEGIN IMMEDIATE" if self.path else _POSTGRES_BEGIN
        with self.sole_writer(), self._transaction(begin) as connection:
            yield connection

    def snapshot(self) -> AbstractContextManager[sa.Connection]:
        """A connection whose reads all see the same moment."""
        return self._transaction("BEGIN" if self.path else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def sole_writer(self) -> AbstractContextManager[None]:
        """On SQLite, keeps every other thread and process from writing."""
        return self._sqlite_write_lock() if self.path else nullcontext()

    @contextmanager
    def _sqlite_write_lock(self) -> Iterator[None]:
        # SQLite's own busy handler starves writers, so threads queue here. The file lock also keeps a
        # checkpoint from racing another process's write, which can corrupt a WAL before SQLite 3.51.3.
        with self._thread_lock:
            try:
                self._process_lock.acquire()
            except OSError as error:
                raise StorageUnavailable(f"The database {self.name} can't be written: {error}") from error
            try:
                yield
            finally:
                self._process_lock.release()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self.read() as connection:
            connection.exec_driver_sql(begin)
            try:
                yield connection
                connection.commit()
            except BaseException:
                connection.rollback()
                raise

    def close(self) -> None:
        self.engine.dispose()


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def as_url(location: str) -> sa.URL:
    try:
        url = sa.make_url(location) if "://" in location else sa.URL.create("sqlite", database=location)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInput(
            "The database URL can't be read. Try postgresql://user:password@host/name."
        ) from None
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite":
        raise InvalidInput(f"Fondly runs on SQLite and PostgreSQL, not on {backend}.")
    if not url.database or url.database == ":memory:":
        raise InvalidInput("A SQLite store needs a file. For a throwaway one, use a temporary folder.")
    return url.set(drivername="sqlite", database=str(Path(url.database).expanduser().resolve()))


def _sqlite_engine(url: sa.URL, path: Path) -> sa.Engine:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise StorageUnavailable(f"The database {path} can't be created: {error.strerror}") from error
    engine = sa.create_engine(url, connect_args={"timeout": LOCK_SECONDS}, **_ENGINE_OPTIONS)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    url = url.set(query={**_POSTGRES_TIMEOUTS, **url.query})
    try:
        engine = sa.create_engine(url, pool_pre_ping=True, **_ENGINE_OPTIONS)
    except ImportError:
        raise StorageUnavailable(
            'PostgreSQL needs the postgres extra: pip install ".[postgres]" in Fondly\'s folder.'
        ) from None

    @sa.event.listens_for(engine, "handle_error")
    def reconnect_if_read_only(context: sa.engine.ExceptionContext) -> None:
        # After a failover, or once a full disk has been cleared, only a new connection can write.
        if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY:
            context.is_disconnect = True

    return engine
