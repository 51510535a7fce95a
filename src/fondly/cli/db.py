"""`fondly db`: looking after the store."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from fondly._base.clock import system_clock
from fondly.cli.common import err, open_core, out
from fondly.cli.progress import counting
from fondly.errors import InvalidInput
from fondly.settings import Settings
from fondly.storage.as_found import DatabaseAsFound, sqlite_path
from fondly.storage.backup import back_up
from fondly.storage.copying import copy_store
from fondly.storage.database import Database
from fondly.storage.scrub import scrub as scrub_database

app = typer.Typer(help="Look after the database.", no_args_is_help=True)


@app.command()
def backup(
    to: Annotated[
        str, typer.Argument(metavar="TARGET", help="A new file, or a folder to put a dated one in.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Take a consistent copy of a SQLite store. The server may be running."""
    target = Path(to).expanduser()
    if to.endswith(("/", os.sep)) and not target.is_dir():
        raise InvalidInput(f"There is no folder {to}. Create it first.")
    if target.is_dir():
        target /= f"fondly-{system_clock():%Y%m%dT%H%M%SZ}.db"
    with closing(_open_existing(Settings.load().database)) as database:
        back_up(database, target, replace=force)
    out.print(f"Backed up {database.name} to {target}.")


@app.command()
def copy(
    target: Annotated[str, typer.Argument(help="An empty database: postgresql://user:password@host/name.")],
    source: Annotated[
        str | None, typer.Option("--from", help="The SQLite store. By default, the one in the settings.")
    ] = None,
) -> None:
    """Copy a SQLite store to PostgreSQL, whole or not at all. Stop the server first."""
    source = source or Settings.load().database
    if sqlite_path(target):
        raise InvalidInput("The target must be a postgresql:// URL. For a file, use `fondly db backup`.")
    if not sqlite_path(source):
        raise InvalidInput("The store to copy must be a SQLite one. Name its file with --from.")
    _open_existing(source).close()
    with closing(Database(source)) as old, closing(Database(target)) as new, counting("Copying") as progress:
        copied = copy_store(old, new, progress)
    out.print(f"Copied and verified {copied.rows:,} rows. To use them, set FONDLY_DATABASE_URL to that URL.")
    if copied.source_changed:
        err.print(
            f"{old.name} was written to meanwhile, and those writes are not in the copy. "
            "To have them, stop whatever uses it and copy to a new database.",
            style="yellow",
        )


@app.command()
def scrub() -> None:
    """Rewrite a SQLite store so that no byte of deleted text stays in it."""
    with open_core() as core:
        database = core.resources.database
        scrub_database(database)
        out.print(
            f"Scrubbed {database.name}."
            if database.path
            else "Only SQLite stores are scrubbed. On PostgreSQL, use VACUUM FULL."
        )


def _open_existing(location: str) -> Database:
    database = DatabaseAsFound(location)
    if database.path and not database.has_tables:
        database.close()
        raise InvalidInput(f"{database.name} is not a Fondly store.")
    return database
