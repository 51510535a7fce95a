"""`fondly timeline`."""

from datetime import datetime
from typing import Annotated

import typer

from fondly._base.values import parse
from fondly.cli.common import open_core, out, printable
from fondly.cli.organization import Organization, access_to
from fondly.episodes.types import TimelineQuery


def timeline(
    user: Annotated[str, typer.Option(help="Their `eu_` id, or your own id for them.")],
    since: Annotated[datetime | None, typer.Option(help="Leave out what ended before this, in UTC.")] = None,
    until: Annotated[datetime | None, typer.Option(help="Leave out what began after this, in UTC.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the episodes as JSON.")] = False,
    organization: Organization = "default",
) -> None:
    """Show a person's history as dated episodes, each with its weight."""
    wanted = parse(TimelineQuery, since=since, until=until)
    with open_core() as core:
        found = core.episodes.timeline(access_to(core, organization), user, wanted)
    if as_json:
        typer.echo(found.model_dump_json(indent=2))
    elif not found.data:
        out.print("There are no episodes.")
    else:
        for each in found.data:
            out.print(printable(each.as_line()))
