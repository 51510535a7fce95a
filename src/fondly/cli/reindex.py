"""`fondly reindex`."""

from contextlib import closing
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from fondly._base.clock import system_clock
from fondly.errors import InvalidInput
from fondly.knowledge.index import CORPUS
from fondly.recall.encoding.encoder_record import recorded
from fondly.recall.service import Recall
from fondly.resources import Resources
from fondly.settings import Settings
from fondly.storage.database import Database


def reindex(
    encoder: Annotated[
        str | None,
        typer.Option(
            help="A hub name or a folder. Default: FONDLY_ENCODER, or else the multilingual one.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Encode every memory with another encoder. If it is stopped, run it again to go on."""
    # Named outright, since otherwise the store would keep the one that it has.
    settings = Settings.load(encoder=encoder or Settings.load().encoder)
    with closing(Database(settings.database)) as database:
        with database.read() as connection:
            if recorded(connection) is None:
                raise InvalidInput(
                    f"{database.name} holds no memories. Set FONDLY_DATABASE_URL to the store to encode."
                )
        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True) as bar:
            task = bar.add_task("Encoding", total=None)
            recall = Recall(Resources(settings, system_clock, database))
            recall.reindex(lambda done, total: bar.update(task, completed=done, total=total), also=[CORPUS])
        typer.echo(f"{database.name} is encoded with {settings.encoder}. Restart whatever has it open.")
