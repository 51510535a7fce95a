"""Tool calls that the caller answers: a client on the socket, or the library user's own functions."""

import asyncio
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol

from pydantic_core import to_jsonable_python

from fondly._base.values import Input, Reference
from fondly.agents.types import Agent
from fondly.errors import InvalidInput
from fondly.turns.call_values import ToolFailed, as_text

Functions = Mapping[str, Callable[..., Any]]

_GONE = "The client disconnected without answering."


class ToolAnswerer(Protocol):
    def answers(self, name: str) -> bool: ...

    async def call(self, call_id: str, name: str, arguments: dict[str, Any]) -> Any:
        """Returns plain JSON, or raises ToolFailed."""


class ToolResult(Input):
    id: Reference
    result: Any = None
    error: Any = None
    """Words, or any JSON, which is kept as its text."""


class ClientCalls:
    """One socket's calls that are waiting for an answer."""

    def __init__(self, names: Collection[str] | None = None) -> None:
        """`names` are the tools that the client answers, or None for all."""
        self._names = names
        self._waiting: dict[str, asyncio.Future[ToolResult]] = {}
        self._closed = False

    def answers(self, name: str) -> bool:
        return self._names is None or name in self._names

    async def call(self, call_id: str, name: str, arguments: dict[str, Any]) -> Any:
        if self._closed:
            raise ToolFailed(_GONE)
        self._waiting[call_id] = asyncio.get_running_loop().create_future()
        try:
            outcome = await self._waiting[call_id]
        finally:
            del self._waiting[call_id]
        if outcome.error is not None and outcome.error is not False:
            raise ToolFailed(as_text(outcome.error).strip() or "The tool failed.")
        return outcome.result

    def answer(self, outcome: ToolResult) -> None:
        waiting = self._waiting.get(outcome.id)
        if waiting is None or waiting.done():
            raise InvalidInput.about("id", "names no tool call that is waiting for a result")
        waiting.set_result(outcome)

    def close(self) -> None:
        """The client has left, so the turn goes on without waiting for it."""
        self._closed = True
        for call_id, waiting in self._waiting.items():
            if not waiting.done():
                waiting.set_result(ToolResult(id=call_id, error=_GONE))


class FunctionCalls:
    """Python functions, called with a tool's arguments as keywords."""

    def __init__(self, agent: Agent, functions: Functions) -> None:
        if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
            raise InvalidInput.about("tools", "must map each tool's name to a function")
        declared = {tool.name for tool in agent.tools if tool.url is None}
        for name in functions:
            if name not in declared:
                raise InvalidInput.about("tools", f"the agent declares no tool without a url called {name!r}")
        self._functions = dict(functions)
        self.names = list(functions)

    def answers(self, name: str) -> bool:
        return name in self._functions

    async def call(self, call_id: str, name: str, arguments: dict[str, Any]) -> Any:
        try:
            result = await asyncio.to_thread(lambda: self._functions[name](**arguments))
            if inspect.isawaitable(result):
                result = await result
            return to_jsonable_python(result, fallback=str)
        except Exception as error:
            raise ToolFailed(f"{type(error).__name__}: {error}") from error
