"""The `fondly` command."""

import io
import sys
from typing import Annotated

import typer

import fondly
from fondly.cli import (
    chat,
    db,
    doctor,
    forget,
    keys,
    knowledge,
    login,
    mcp,
    recall,
    reindex,
    serve,
    timeline,
    transfer,
)
from fondly.cli.common import err, out, printable
from fondly.errors import FondlyError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(serve.serve)
app.command()(chat.chat)
app.command()(login.login)
app.command()(recall.recall)
app.command()(timeline.timeline)
app.command()(forget.forget)
app.command("import")(transfer.import_file)
app.command()(transfer.export)
app.command()(mcp.mcp)
app.command()(reindex.reindex)
app.command()(doctor.doctor)
app.add_typer(knowledge.app, name="knowledge")
app.add_typer(keys.app, name="keys")
app.add_typer(db.app, name="db")


def _print_version(asked: bool) -> None:
    if asked:
        out.print(fondly.__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Agents that remember the people they talk to. Settings come from FONDLY_* variables."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # People's text may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except FondlyError as error:
        err.print(printable(f"fondly: {error}"), style="red")
        sys.exit(1)
