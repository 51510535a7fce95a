"""`fondly login`."""

from typing import Annotated
from urllib.parse import urlsplit

import typer

from fondly._base.access import DEFAULT_ORGANIZATION
from fondly._base.values import parse
from fondly.cli.common import DEFAULT_PORT, err, open_core, out, own_name
from fondly.cli.organization import Organization, access_to
from fondly.core import Core
from fondly.errors import InvalidInput
from fondly.identity.types import NewEndUser


def login(
    url: Annotated[
        str, typer.Option(help="Where your browser reaches the server.")
    ] = f"http://127.0.0.1:{DEFAULT_PORT}",
    user: Annotated[str | None, typer.Option(help="Who you chat as. By default, your login name.")] = None,
    organization: Organization = "default",
) -> None:
    """Print a link that signs you in to the web app."""
    if not url.startswith(("http://", "https://")) or not urlsplit(url).netloc:
        raise InvalidInput.about("--url", "must be an address such as https://fondly.example.com")
    with open_core() as core:
        link = sign_in_link(core, url, access_to(core, organization).organization_id, user)
    err.print("This link works once, within ten minutes:")
    out.print(link)


def sign_in_link(
    core: Core, url: str, organization_id: str = DEFAULT_ORGANIZATION, user: str | None = None
) -> str:
    """The code is in the fragment, which a browser never sends, so no proxy logs it."""
    person = own_name() if user is None else parse(NewEndUser, external_id=user).external_id
    return f"{url.rstrip('/')}/#code={core.logins.issue(organization_id, person)}"
