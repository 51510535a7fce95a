"""Opens a store without creating or upgrading it."""

from pathlib import Path

from fondly.errors import NotFound
from fondly.storage.database import Database
from fondly.storage.drivers import as_url


def sqlite_path(location: str) -> Path | None:
    """None for PostgreSQL."""
    url = as_url(location)
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


class DatabaseAsFound(Database):
    """Its format may be any release's."""

    def __init__(self, location: str) -> None:
        if (path := sqlite_path(location)) and not path.is_file():
            raise NotFound(f"There is no store at {path}. Check FONDLY_DATABASE_URL and FONDLY_DATA_DIR.")
        super().__init__(location)

    def _prepare(self) -> None:
        """Only finds out whether it can be read."""
        with self.read() as connection:
            self.has_tables = connection.dialect.has_table(connection, "alembic_version")
