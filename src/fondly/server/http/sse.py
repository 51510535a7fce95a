"""A turn as server-sent events, kept alive while the model is silent."""

import asyncio
from collections.abc import AsyncIterator, Callable

from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse

from fondly.turns.events import Failed, ReplyDelta, TurnEnd, TurnEvent
from fondly.turns.turn import Turn

HEARTBEAT_SECONDS = 10.0
BEGIN_SECONDS = 3.0
"""A turn begins or is refused in moments, unless it is a resend that waits for its first attempt."""
FIRST_WORD_SECONDS = 0.5

_UNBUFFERED = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class TurnStream:
    """A failure during either wait is raised, so that it has a status of its own. A later one is an event."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._events = aiter(turn)
        self._held: list[TurnEvent] = []

    async def wait_until_begun(self) -> None:
        await self._hold_next(_in(BEGIN_SECONDS))

    async def wait_for_first_word(self) -> None:
        await self.wait_until_begun()
        deadline = _in(FIRST_WORD_SECONDS)
        while self._held and not isinstance(self._held[-1], ReplyDelta | TurnEnd):
            if not await self._hold_next(deadline):
                return

    def response(
        self,
        render: Callable[[TurnEvent], bytes],
        *,
        opening: bytes = b"",
        headers: dict[str, str] | None = None,
    ) -> EventSourceResponse:
        return EventSourceResponse(self._frames(render, opening), headers=_UNBUFFERED | (headers or {}))

    async def _frames(self, render: Callable[[TurnEvent], bytes], opening: bytes) -> AsyncIterator[bytes]:
        # Some proxies hold the headers back until there is a body.
        yield opening + b"".join(map(render, self._held)) or KEEPALIVE_COMMENT
        event, deadline = self._held[-1] if self._held else None, _in(HEARTBEAT_SECONDS)
        while not isinstance(event, TurnEnd | Failed):
            event = await self._next(deadline)
            if frame := render(event) if event else KEEPALIVE_COMMENT:
                yield frame
                deadline = _in(HEARTBEAT_SECONDS)
        await anext(self._events, None)

    async def _hold_next(self, deadline: float) -> bool:
        event = await self._next(deadline)
        if isinstance(event, Failed):
            raise event.error
        if event:
            self._held.append(event)
        return event is not None

    async def _next(self, deadline: float) -> TurnEvent | None:
        try:
            async with asyncio.timeout_at(deadline):
                return await anext(self._events)
        except TimeoutError:
            # That ended the iterator, but the events stay in the turn's queue.
            self._events = aiter(self._turn)
            return None


def _in(seconds: float) -> float:
    return asyncio.get_running_loop().time() + seconds
