"""`fondly keys`: API keys."""

from datetime import datetime
from typing import Annotated

import typer
from rich.table import Column, Table

from fondly._base.values import parse
from fondly.cli.common import err, open_core, out, printable
from fondly.cli.organization import access_to
from fondly.identity.types import ApiKey, NewApiKey

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    organization: Annotated[
        str, typer.Option("--organization", "--org", help="Its name or id. A new name creates it.")
    ] = "default",
    name: Annotated[str | None, typer.Option(help="A label, to tell keys apart.")] = None,
) -> None:
    """Make an API key and print it. It can't be shown again."""
    new = parse(NewApiKey, organization=organization, name=name)
    with open_core() as core:
        owner = core.organizations.ensure(new.organization)
        key_id, token = core.keys.create_api_key(owner.id, new.name)
    err.print(
        f"Made {key_id} for the organisation {printable(owner.name)}. Keep this, as it isn't shown again:"
    )
    out.print(token)


@app.command("list")
def list_keys(
    organization: Annotated[
        str | None, typer.Option("--organization", "--org", help="Only this one's keys.")
    ] = None,
) -> None:
    """List API keys, without their tokens."""
    with open_core() as core:
        owner_id = None if organization is None else access_to(core, organization).organization_id
        found, now = core.keys.list_api_keys(owner_id), core.resources.clock()
    table = Table(
        Column("id", no_wrap=True), "organisation", "name", "created", "state", box=None, pad_edge=False
    )
    for key in found:
        table.add_row(
            key.id,
            printable(key.organization),
            printable(key.name or ""),
            f"{key.created_at:%Y-%m-%d}",
            _state(key, now),
        )
    out.print(table, soft_wrap=False)


def _state(key: ApiKey, now: datetime) -> str:
    return (
        "revoked" if key.revoked_at else "expired" if key.expires_at and key.expires_at <= now else "active"
    )


@app.command()
def revoke(key_id: Annotated[str, typer.Argument(help="The id that `fondly keys list` shows.")]) -> None:
    """Stop a key from working, at once and on every replica."""
    with open_core() as core:
        core.keys.revoke_api_key(key_id)
    out.print(f"Revoked {key_id}.")
