"""The streaming socket: it authenticates, turns frames into turns, and sends their events in order."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from fondly.errors import FondlyError, Forbidden, InvalidInput, NotFound, Unauthorized
from fondly.identity.access import Access
from fondly.server.errors import status_of
from fondly.server.frames import AuthFrame, Frame, InterruptFrame, MessageFrame, ToolResultFrame, parse_frame
from fondly.server.gate import bearer_token, gate_of
from fondly.tasks import Tasks
from fondly.turns.client_calls import ClientCalls
from fondly.turns.events import Compacted, Failed
from fondly.turns.generation import TurnOptions
from fondly.turns.turn import Turn
from fondly.values import Record

router = APIRouter()

_QUEUED_DELIVERIES = 8
_LONGEST_CLOSE_REASON = 120
# After one of these, no turn can ever start on this socket again.
_FINAL = (Unauthorized, Forbidden, NotFound)


@router.websocket("/v1/agent/stream")
async def stream(socket: WebSocket, session_id: str = "") -> None:
    # Accepting first is what lets a browser see the close code.
    await socket.accept()
    await _Connection(socket, session_id).serve()


class _Connection:
    def __init__(self, socket: WebSocket, session_id: str) -> None:
        self._socket = socket
        self._session_id = session_id
        self._gate = gate_of(socket)
        self._core = self._gate.core
        self._limits = self._core.settings.limits
        self._token = bearer_token(socket)
        self._deliveries: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue(_QUEUED_DELIVERIES)
        self._tasks = Tasks()
        self._client_calls = ClientCalls()
        self._turn: Turn | None = None
        self._turn_client_id: str | None = None
        self._closed = False

    async def serve(self) -> None:
        try:
            await self._open()
            while True:
                try:
                    await self._handle(await self._receive())
                except FondlyError as error:
                    await self._report(error)
        except WebSocketDisconnect:
            pass
        except FondlyError as error:
            await self._close(4000 + status_of(error), error.message)
        finally:
            # Turns aren't among these tasks, so they finish without us.
            await self._tasks.finish(0)

    async def _open(self) -> None:
        if "authorization" not in self._socket.headers:
            with suppress(TimeoutError, FondlyError):
                first = await asyncio.wait_for(self._receive(), self._limits.socket.auth_seconds)
                self._token = first.token if isinstance(first, AuthFrame) else None
        access = await self._admit(counted=False)
        ready, greeting = await self._core.turns.greet(access, self._session_id)
        await self._send(ready)
        self._tasks.spawn(self._deliver())
        self._tasks.spawn(self._core.turns.warm(access, self._session_id))
        if greeting:
            await self._deliveries.put(partial(self._relay, greeting))

    async def _admit(self, *, counted: bool = True) -> Access:
        """The key is checked again for every turn, since it may have expired or been revoked."""
        return await self._gate.admit(self._token, "ephemeral", "agents", counted=counted)

    async def _receive(self) -> Frame:
        received = {"type": "websocket.disconnect"} if self._closed else await self._socket.receive()
        if received["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if received.get("text") is None:
            raise InvalidInput("A frame must be JSON text.")
        return parse_frame(received["text"], self._limits.requests)

    async def _handle(self, frame: Frame) -> None:
        match frame:
            case MessageFrame():
                await self._take_turn(frame)
            case InterruptFrame():
                await self._interrupt(frame.heard_sentences)
            case ToolResultFrame():
                self._client_calls.answer(frame)
            case AuthFrame():
                self._token = await self._renewed(frame.token)

    async def _renewed(self, token: str) -> str:
        """A later `auth` frame swaps in a fresh key, which must reach the same conversation."""
        access = await self._gate.admit(token, "ephemeral", "agents")
        await self._core.resources.storage.run(self._core.sessions.get, access, self._session_id)
        return token

    async def _take_turn(self, said: MessageFrame) -> None:
        turns = self._core.turns
        access = await self._admit()
        self._limits.requests.check_message("text", said.text)
        if self._turn and not self._turn.ended.is_set():
            if said.id is not None and (
                said.id == self._turn_client_id or await turns.is_resent(self._session_id, said)
            ):
                # A resent message is no new one, so it waits rather than interrupts.
                return await self._deliveries.put(lambda: self._relay(self._start(access, said)))
            await turns.interrupt(access, self._session_id, self._turn, None)
        return await self._deliveries.put(partial(self._relay, self._start(access, said)))

    def _start(self, access: Access, said: MessageFrame) -> Turn:
        turn = self._core.turns.start(
            access, self._session_id, said, TurnOptions(client_calls=self._client_calls)
        )
        if self._turn is None or self._turn.ended.is_set():
            self._turn, self._turn_client_id = turn, said.id
        return turn

    async def _interrupt(self, heard_sentences: int | None) -> None:
        # Stopping comes first and always works. Only trimming a stored reply needs the key.
        if self._turn and self._turn.interrupt(heard_sentences):
            return
        if updated := await self._core.turns.interrupt(
            await self._admit(), self._session_id, self._turn, heard_sentences
        ):
            await self._deliveries.put(partial(self._send, updated))

    async def _deliver(self) -> None:
        while True:
            await (await self._deliveries.get())()

    async def _relay(self, turn: Turn) -> None:
        async for event in turn:
            await (self._report(event.error) if isinstance(event, Failed) else self._send(event))
        if turn.compaction:
            self._tasks.spawn(self._announce(turn.compaction))

    async def _announce(self, compaction: asyncio.Task[Compacted | None]) -> None:
        if compacted := await asyncio.shield(compaction):
            await self._send(compacted)

    async def _report(self, error: FondlyError) -> None:
        await self._send(Failed.of(error))
        if isinstance(error, _FINAL):
            await self._close(4000 + status_of(error), error.message)

    async def _send(self, event: Record) -> None:
        if self._closed:
            return
        try:
            async with asyncio.timeout(self._limits.socket.send_seconds):
                await self._socket.send_text(event.model_dump_json())
        except TimeoutError:
            await self._close(4408, "The client stopped reading.")
        except (WebSocketDisconnect, RuntimeError):
            # Frames that the client sent before it left are still handled.
            pass

    async def _close(self, code: int, reason: str) -> None:
        self._closed = True
        with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
            await asyncio.wait_for(
                self._socket.close(code, reason.encode()[:_LONGEST_CLOSE_REASON].decode(errors="ignore")), 1
            )
