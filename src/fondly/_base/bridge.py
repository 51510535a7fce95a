"""Crossing between blocking and async code, so that each operation is written once."""

import asyncio
import functools
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from fondly._base.pools import Pool
from fondly._base.tasks import cancel
from fondly.errors import FondlyError

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


class LoopThread:
    """An event loop of our own, so that blocking callers work even inside someone else's loop."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="fondly-loop", daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, R]) -> Future[R]:
        if self._pid != os.getpid():
            work.close()
            raise FondlyError("This call began before the process was forked. Make it again.")
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, R]) -> R:
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()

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


class AsyncFront(Generic[S]):
    """Offers a blocking object's methods as coroutines, through `awaited`."""

    def __init__(self, blocking: S) -> None:
        self._blocking = blocking
        self._quick = Pool("call", 16)
        # Calls that wait on a chat model have threads of their own, so that they hold up nothing else.
        self._slow = Pool("wait", 512)

    async def _iterate(self, source: Iterator[R]) -> AsyncIterator[R]:
        while taken := await self._slow.run(lambda: list(islice(source, 1))):
            yield taken[0]

    async def _close(self, close: Callable[[], None]) -> None:
        await asyncio.to_thread(close)
        for pool in (self._quick, self._slow):
            await asyncio.to_thread(pool.close)


def awaited(
    method: Callable[Concatenate[S, P], R], *, slow: bool = False
) -> Callable[Concatenate[AsyncFront[S], P], Coroutine[Any, Any, R]]:
    @functools.wraps(method)
    async def call(self: AsyncFront[S], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await (self._slow if slow else self._quick).run(method, self._blocking, *args, **kwargs)

    return call
