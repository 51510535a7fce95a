"""The handle on a running turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fondly.turns.events import Compacted, Failed, TurnEnd, TurnEvent, TurnStart


class Turn:
    """The turn runs whether or not anyone reads it, so a dropped listener loses nothing.

    Its events end with `turn.end` or `error`. The reply's size limit bounds their queue.
    """

    def __init__(self) -> None:
        self.ended = asyncio.Event()
        self._opened = asyncio.Event()
        self._start: TurnStart | None = None
        self.interrupted = False
        self.heard_sentences: int | None = None
        self.compaction: asyncio.Task[Compacted | None] | None = None
        """The compaction that this turn set off, if it did."""
        self._events: asyncio.Queue[TurnEvent] = asyncio.Queue()
        self._open_to_interruption = True
        self._writing: asyncio.Timeout | None = None

    def emit(self, event: TurnEvent) -> None:
        self._events.put_nowait(event)
        self._opened.set()
        if isinstance(event, TurnStart):
            self._start = event
        if isinstance(event, TurnEnd | Failed):
            self._open_to_interruption = False
            self.ended.set()

    async def start(self) -> TurnStart | None:
        """Waits for its first event, without taking it. None if it ended without beginning."""
        await self._opened.wait()
        return self._start

    def interrupt(self, heard_sentences: int | None = None) -> bool:
        """False when it is too late: the reply is settled, and can only be trimmed."""
        if self._open_to_interruption:
            if heard_sentences is not None:
                self.heard_sentences = heard_sentences
            self.interrupted = True
            if self._writing and not self._writing.expired():
                self._writing.reschedule(0)
        return self._open_to_interruption

    @asynccontextmanager
    async def until_interrupted(self) -> AsyncIterator[None]:
        """An interruption ends the block early and quietly. After the block it is too late for one."""
        writing = self._writing = asyncio.timeout(0 if self.interrupted else None)
        try:
            async with writing:
                yield
        except TimeoutError:
            if not writing.expired():
                raise
        finally:
            self._writing, self._open_to_interruption = None, False

    async def __aiter__(self) -> AsyncIterator[TurnEvent]:
        while True:
            event = await self._events.get()
            yield event
            if isinstance(event, TurnEnd | Failed):
                return

    async def events_once_begun(self) -> AsyncIterator[TurnEvent]:
        """The same events, except that a refusal to begin is raised."""
        begun = False
        async for event in self:
            if not begun and isinstance(event, Failed):
                raise event.error
            begun = True
            yield event

    async def outcome(self) -> TurnEnd:
        """Skips to the end, and raises what went wrong."""
        while not isinstance(event := await self._events.get(), TurnEnd):
            if isinstance(event, Failed):
                raise event.error
        return event
