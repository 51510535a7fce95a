"""Stopping without cutting anyone off."""

import asyncio
import json
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fondly.core import SHUTDOWN_GRACE_SECONDS, Core

_POLL_SECONDS = 0.05
_LAST_EVENTS_SECONDS = 1
_SERVICE_RESTART = 1012
_TURN_BOUNDARIES = ('{"type":"turn.', '{"type":"error"')


class Drain:
    def __init__(self, core: Core) -> None:
        self.begun = False
        self.closing = False
        self.mid_turn: set[object] = set()
        """The sockets that have been sent a turn's start but not its end, which may wait for speech."""
        self._core = core

    async def run(self) -> None:
        """The server goes on answering meanwhile, so that a load balancer can learn to send it no more."""
        self.begun = True
        await asyncio.sleep(self._core.settings.shutdown_delay_seconds)
        self.closing = True
        self._core.turns.refuse_more()
        deadline = time.monotonic() + SHUTDOWN_GRACE_SECONDS + _LAST_EVENTS_SECONDS
        await self._core.turns.finish(SHUTDOWN_GRACE_SECONDS)
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if not self.mid_turn or time.monotonic() > deadline:
                return


class DrainSockets:
    """Tells a `Drain` which sockets are owed a turn's end, and sends each elsewhere once it has had it."""

    def __init__(self, app: ASGIApp, drain: Drain) -> None:
        self._app = app
        self._drain = drain

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket":
            return await self._app(scope, receive, send)
        mid_turn, socket = self._drain.mid_turn, object()

        async def watched(message: Message) -> None:
            await send(message)
            if not (message.get("text") or "").startswith(_TURN_BOUNDARIES):
                return
            event = json.loads(message["text"])
            if event["type"] == "turn.start":
                mid_turn.add(socket)
            elif event.get("ends_turn", True):
                # An error during a turn may only be about a later message.
                surely_idle = event["type"] == "turn.end" or socket not in mid_turn
                mid_turn.discard(socket)
                if self._drain.closing and surely_idle:
                    await send({"type": "websocket.close", "code": _SERVICE_RESTART})

        try:
            await self._app(scope, receive, watched)
        finally:
            mid_turn.discard(socket)
