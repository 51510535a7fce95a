"""`fondly forget`."""

import json
import textwrap
from typing import Annotated

import typer

from fondly._base.values import parse
from fondly.cli.common import open_core, out, printable
from fondly.cli.organization import Organization, access_to
from fondly.forgetting.types import Forgotten, Subject


def forget(
    about: Annotated[str, typer.Argument(help='A name or a subject, such as Tobias or "my divorce".')],
    user: Annotated[str, typer.Option(help="Their `eu_` id, or your own id for them.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be forgotten.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the facts and spans as JSON.")] = False,
    organization: Organization = "default",
) -> None:
    """Forget what a person said about a name or a subject. Transcripts stay. It can't be undone."""
    wanted = parse(Subject, about=about, dry_run=dry_run)
    with open_core() as core:
        forgotten = core.subject_forgetting.forget(access_to(core, organization), user, wanted)
    if as_json:
        typer.echo(json.dumps(forgotten.model_dump(mode="json"), indent=2))
    else:
        _show(forgotten, "Would forget" if dry_run else "Forgot")


def _show(forgotten: Forgotten, verb: str) -> None:
    if not forgotten.facts and not forgotten.spans:
        out.print("Nothing is remembered about that.")
    for what, found in (("facts", forgotten.facts), ("parts of messages", forgotten.spans)):
        if found:
            out.print(f"{verb} these {what}:", style="bold")
        for each in found:
            out.print(textwrap.indent(printable(each.text), "   "))
