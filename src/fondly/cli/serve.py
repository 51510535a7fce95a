"""`fondly serve`."""

import logging
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer

from fondly.cli.common import open_core, out
from fondly.cli.login import sign_in_link
from fondly.core import SHUTDOWN_GRACE_SECONDS, Core
from fondly.errors import FondlyError
from fondly.first_start import demo_agent, first_api_key

_DEFAULT_PORT = 8420


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = _DEFAULT_PORT,
) -> None:
    """Run the server."""
    import uvicorn

    from fondly.server.app import create_app

    logging.basicConfig(level=logging.WARNING, format="%(levelname)s: %(message)s")
    with _listen(host, port) as listener, open_core() as core:
        app = create_app(core)
        core.recall.load()
        _welcome(core, host, listener.getsockname()[1])
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            ws_max_size=core.settings.limits.socket.frame_bytes,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Before anything else, so that a start which fails here doesn't use up the key that is shown once."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise FondlyError(
            f"Can't listen on {host}:{port} ({error.strerror}). Choose another with --host or --port."
        ) from None


def _welcome(core: Core, host: str, port: int) -> None:
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    command = sys.argv[0] if Path(sys.argv[0]).stem == "fondly" else "fondly"
    agent, token = demo_agent(core), first_api_key(core)
    lines = {
        "API reference": f"{address}/docs",
        "Data": core.resources.database.name,
        "Chat model": core.settings.model,
        "Demo agent": agent and f"{agent.name} ({agent.id})",
        "API key": token and f"{token} (shown once; `fondly keys create` makes another)",
    }
    out.print(f"Fondly is listening on {address}\n", style="bold")
    for label, value in lines.items():
        if value:
            out.print(f"  {label:<15}{value}")
    # A browser can't open the address that means "every interface".
    reachable = f"http://localhost:{port}" if host in ("0.0.0.0", "::", "") else address
    again = "" if port == _DEFAULT_PORT else f" --url {reachable}"
    out.print("\nTo start talking, open this link:\n")
    out.print(f"  {sign_in_link(core, reachable)}\n", style="bold")
    out.print(f"It works once, within ten minutes. For another, run `{command} login{again}`.")
    out.print(f"To talk in a terminal instead, run `{command} chat`.\n")
