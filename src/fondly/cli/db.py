"""`fondly db`: looking after the store."""

import typer

from fondly.cli.common import open_core, out
from fondly.storage.scrub import scrub as scrub_database

app = typer.Typer(help="Look after the database.", no_args_is_help=True)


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
