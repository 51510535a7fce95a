"""Tool calls that the client answers on the socket."""

import asyncio
from typing import Any

from fondly.errors import InvalidInput
from fondly.values import Input, Reference, Text


class ToolResult(Input):
    id: Reference
    result: Any = None
    error: Text | None = None


class ClientCalls:
    """One socket's calls that are waiting for an answer."""

    def __init__(self) -> None:
        self._waiting: dict[str, asyncio.Future[ToolResult]] = {}

    def answer(self, outcome: ToolResult) -> None:
        waiting = self._waiting.pop(outcome.id, None)
        if waiting is None or waiting.done():
            raise InvalidInput.about("id", "names no tool call that is waiting for a result")
        waiting.set_result(outcome)
