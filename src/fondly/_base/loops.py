"""Event loops: one of our own for blocking callers, and values that belong to one loop."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

from fondly._base.forking import ProcessLocal
from fondly._base.tasks import cancel
from fondly.errors import FondlyError

R = TypeVar("R")


class LoopThread:
    """An event loop of our own, so that blocking callers work even inside someone else's loop."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="fondly-loop", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, R]) -> R:
        if self._pid != os.getpid():
            work.close()
            raise FondlyError("This call began before the process was forked. Make it again.")
        if self._loop.is_closed():
            work.close()
            raise FondlyError("This engine has been closed.")
        if threading.current_thread() is self._thread:
            work.close()
            raise FondlyError("An async tool can't wait on this call. Make the tool a plain function.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def call_soon(self, callback: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(callback)

    def iterate(self, source: AsyncIterator[R]) -> Iterator[R]:
        async def step() -> list[R]:
            async for item in source:
                return [item]
            return []

        while taken := self.run(step()):
            yield taken[0]

    def close(self) -> None:
        async def drain() -> None:
            await cancel(*asyncio.all_tasks() - {asyncio.current_task()})
            await self._loop.shutdown_asyncgens()

        self.run(drain())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class LoopLocal(Generic[R]):
    """A value that each event loop makes for itself, since connections and locks work only in their own."""

    def __init__(self, make: Callable[[], R], close: Callable[[R], Awaitable[None]]) -> None:
        """`close` is awaited as a loop shuts down, which is the last moment at which it can be."""
        self._make = make
        self._close = close
        self._values = ProcessLocal(dict[asyncio.AbstractEventLoop | None, tuple[R, object]])

    def get(self) -> R:
        values, loop = self._values.get(), running_loop()
        if loop not in values:
            value = self._make()
            # A loop closes the async generators that were started on it.
            closer = _close_at_exit(self._close, value, values, loop)
            if loop:
                with suppress(StopIteration):
                    closer.asend(None).send(None)
            values[loop] = value, closer
        return values[loop][0]

    def made(self) -> R | None:
        found = self._values.get().get(running_loop())
        return found[0] if found else None


async def _close_at_exit(
    close: Callable[[R], Awaitable[None]], value: R, values: dict[Any, Any], loop: object
) -> AsyncGenerator[None]:
    try:
        yield
    finally:
        values.pop(loop, None)
        await close(value)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
