"""A turn taken on a server. It has a socket of its own, so tool results and interruptions reach its process."""

import json
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import urlencode

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from fondly._base.statuses import error_class
from fondly._base.tasks import Tasks
from fondly.client.transport import CONNECT_SECONDS, Transport, segment
from fondly.errors import FondlyError, RateLimited, TooLarge
from fondly.turns.call_values import ToolFailed
from fondly.turns.client_calls import FunctionCalls
from fondly.turns.events import Failed, ToolCallRequested, TurnEnd, TurnEvent
from fondly.turns.turn import Turn
from fondly.turns.types import Interruption, MessageEdit, Nudge, Regeneration, TurnRequest, UserMessage

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

_FRAME_TOO_LARGE = 1009
_FRAMES = {UserMessage: "message", Nudge: "nudge", Regeneration: "regenerate", MessageEdit: "edit"}


@cache
def _events() -> TypeAdapter[TurnEvent]:
    return TypeAdapter(Annotated[TurnEvent, Field(discriminator="type")])


class RemoteTurn:
    def __init__(self, server: Transport, socket: "ClientConnection", tools: FunctionCalls | None) -> None:
        self.turn = Turn()
        self.ending: TurnEnd | Failed | None = None
        self._server = server
        self._socket = socket
        self._tools = tools
        self._calls = Tasks()

    @classmethod
    async def start(
        cls, server: Transport, session_id: str, asked: TurnRequest, tools: FunctionCalls | None
    ) -> Self:
        from websockets import WebSocketException
        from websockets.asyncio.client import connect

        server.require_open()
        offered = urlencode(
            [("follow", "false"), *(("tool", name) for name in (tools.names if tools else ()))]
        )
        url = f"ws{server.url[4:]}/v1/conversations/{segment('conversation_id', session_id)}/stream?{offered}"
        try:
            socket = await connect(
                url, additional_headers=server.headers, open_timeout=CONNECT_SECONDS, max_size=None
            )
        except (OSError, WebSocketException) as error:
            raise server.unreachable(error) from error
        remote = cls(server, socket, tools)
        await remote._send(_FRAMES[type(asked)], **asked.model_dump(mode="json", exclude_none=True))
        return remote

    async def relay(self) -> None:
        """Passes the server's events on to `turn`, until one ends it."""
        from websockets import ConnectionClosed

        try:
            while self.ending is None:
                self._take(json.loads(await self._socket.recv()))
        except ConnectionClosed as closed:
            code, reason = (closed.rcvd.code, closed.rcvd.reason) if closed.rcvd else (0, "")
            if code == _FRAME_TOO_LARGE:
                self.ending = Failed.of(
                    TooLarge("The message or a tool's result is too large for the socket.")
                )
            else:
                self.ending = Failed.of(
                    error_class("", code - 4000)(reason) if code > 4000 else self._server.unreachable(closed)
                )
        finally:
            self.turn.emit(self.ending or Failed.of(FondlyError("The client stopped reading the turn.")))
            await self._calls.finish(0)
            await self._socket.close()

    async def interrupt(self, heard: Interruption) -> bool:
        """False when the reply was already whole."""
        await self._send("interrupt", **heard.model_dump())
        await self.turn.ended.wait()
        return not (
            isinstance(self.ending, TurnEnd) and self.ending.message and not self.ending.message.interrupted
        )

    def _take(self, frame: dict[str, Any]) -> None:
        if frame["type"] == "ready" or frame.get("ends_turn") is False:
            return
        event = _events().validate_python(frame)
        if isinstance(event, Failed):
            error = error_class(event.code, 500)(event.message, retryable=event.retryable)
            if isinstance(error, RateLimited):
                error.retry_after_seconds = event.retry_after or 1
            self.ending = Failed.of(error)
        elif isinstance(event, TurnEnd):
            self.ending = event
        else:
            if isinstance(event, ToolCallRequested) and self._tools:
                self._calls.spawn(self._answer(self._tools, event))
            self.turn.emit(event)

    async def _answer(self, tools: FunctionCalls, call: ToolCallRequested) -> None:
        try:
            outcome = {"result": await tools.call(call.id, call.name, deepcopy(call.arguments))}
        except ToolFailed as failure:
            outcome = {"error": str(failure)}
        await self._send("tool_result", id=call.id, **outcome)

    async def _send(self, type: str, **fields: Any) -> None:
        from websockets import ConnectionClosed

        # `relay` finds out why it closed.
        with suppress(ConnectionClosed):
            await self._socket.send(to_json({"type": type, **fields}, inf_nan_mode="null"), text=True)
