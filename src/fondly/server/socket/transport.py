"""Frames in and out of one socket."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from fastapi import WebSocket, WebSocketDisconnect

from fondly._base.values import Record
from fondly.errors import FondlyError, Forbidden, NoSuchMessage, NotFound, Unauthorized
from fondly.resources import Resources
from fondly.server.http.errors import status_of
from fondly.server.http.parsing import SMALL, off_the_loop
from fondly.server.socket.frames import AuthFrame, Frame, parse_frame
from fondly.turns.events import Failed

_AUDIO_FRAME_BYTES = 32 * 1024
_LONGEST_CLOSE_REASON = 120
# After one of these, no turn can ever start on this socket again.
_FINAL = (Unauthorized, Forbidden, NotFound)


class SocketError(Failed):
    """An error that is about something other than a turn's reply."""

    ends_turn: Literal[False] = False


class SocketTransport:
    def __init__(self, socket: WebSocket, resources: Resources) -> None:
        self._socket = socket
        self._limits = resources.limits
        self._workers = resources.workers
        self._sending = asyncio.Lock()
        self._closed = False

    async def receive(self) -> Frame | bytes:
        sent = await self._read()
        if isinstance(sent, bytes):
            return sent
        return await off_the_loop(self._workers, len(sent), lambda: parse_frame(sent, self._limits.requests))

    async def receive_token(self) -> str | None:
        """From a first frame of the type `auth`. A stranger's large frame isn't parsed."""
        with suppress(TimeoutError, FondlyError):
            sent = await asyncio.wait_for(self._read(), self._limits.socket.auth_seconds)
            if isinstance(sent, str) and len(sent) <= SMALL:
                frame = parse_frame(sent, self._limits.requests)
                return frame.token if isinstance(frame, AuthFrame) else None
        return None

    async def _read(self) -> str | bytes:
        # Frames that have already arrived are handed over without a pause, and there may be thousands.
        await asyncio.sleep(0)
        received = {"type": "websocket.disconnect"} if self._closed else await self._socket.receive()
        if received["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return received["bytes"] if received.get("text") is None else received["text"]

    async def send(self, event: Record) -> None:
        async with self._sending:
            await self._write(self._socket.send_text, event.model_dump_json())

    async def send_with_audio(self, event: Record, pcm: bytes, wanted: Callable[[], bool]) -> None:
        """Nothing comes between an event and its audio, which stops as soon as it isn't `wanted`."""
        async with self._sending:
            if wanted():
                await self._write(self._socket.send_text, event.model_dump_json())
            for at in range(0, len(pcm), _AUDIO_FRAME_BYTES):
                if wanted():
                    await self._write(self._socket.send_bytes, pcm[at : at + _AUDIO_FRAME_BYTES])

    async def report(self, error: FondlyError, *, ends_turn: bool = True) -> None:
        await self.send((Failed if ends_turn else SocketError).of(error))
        if isinstance(error, _FINAL) and not isinstance(error, NoSuchMessage):
            await self.refuse(error)

    async def refuse(self, error: FondlyError) -> None:
        await self._close(4000 + status_of(error), error.message)

    async def _write(self, send: Callable[..., Awaitable[None]], payload: str | bytes) -> None:
        if self._closed:
            return
        try:
            async with asyncio.timeout(self._limits.socket.send_seconds):
                await send(payload)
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
