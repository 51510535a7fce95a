"""Brings a store up to this release's schema, and refuses one from a later release."""

import threading
from functools import cache
from pathlib import Path

import sqlalchemy as sa

from fondly.errors import StorageUnavailable, StoreTooNew

FORMAT_QUERY = "SELECT version_num FROM alembic_version"

_SCRIPTS = Path(__file__).parent / "migrations"
_POSTGRES_LOCK = int.from_bytes(b"fondly")
# Alembic keeps the running migration in module globals.
_ALEMBIC_IN_USE = threading.Lock()


@cache
def revisions() -> list[str]:
    """Oldest first. Read from the file names, since loading Alembic would slow every start."""
    return sorted(script.name[:4] for script in (_SCRIPTS / "versions").glob("[0-9]*.py"))


def is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    found = connection.exec_driver_sql(FORMAT_QUERY).scalar()
    if found is not None and found not in revisions():
        require_current(found)
    return bool(found == revisions()[-1])


def require_current(found: str | None) -> None:
    own = revisions()[-1]
    if found in revisions()[:-1]:
        raise StorageUnavailable(f"The store has gone back to format {found}. Restart Fondly to upgrade it.")
    if found != own:
        raise StoreTooNew(
            f"This store was written by a newer release of Fondly (its format is {found}, and this release "
            f"knows up to {own}). Upgrade Fondly to use it. The store was not changed."
        )


def migrate(connection: sa.Connection, revision: str = "head") -> None:
    """Runs inside the caller's write transaction, so a migration is applied whole or not at all."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
    if is_current(connection):
        return
    if connection.dialect.name == "postgresql" and sa.inspect(connection).has_table("alembic_version"):
        # Every write reads this table first: those under way end, and later ones see the new format.
        connection.exec_driver_sql("LOCK TABLE alembic_version")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    with _ALEMBIC_IN_USE:
        command.upgrade(config, revision)
