"""`fondly mcp`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from fondly.cli.common import open_core
from fondly.cli.organization import Organization, access_to
from fondly.errors import FondlyError


def mcp(
    user: Annotated[str, typer.Option(help="Whose memory it is. A new id creates the person.")],
    organization: Organization = "default",
) -> None:
    """Serve one person's memory to an MCP client, on standard input and output."""
    if find_spec("mcp") is None:
        raise FondlyError('MCP needs the mcp extra: pip install ".[mcp]" in Fondly\'s folder.')
    from fondly.mcp.server import create_server

    with open_core() as core:
        create_server(core, access_to(core, organization), user).run()
