"""Async work that outlives the request that began it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from fondly.errors import StorageUnavailable

R = TypeVar("R")
log = logging.getLogger(__name__)


class Tasks:
    """Holds on to running tasks, and sees them out at shutdown."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, R]) -> asyncio.Task[R]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed.", exc_info=error)

    async def finish(self, grace_seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                while running := self._on_this_loop():
                    await asyncio.wait(running)
        await cancel(*self._on_this_loop())

    def _on_this_loop(self) -> list[asyncio.Task[Any]]:
        return [task for task in list(self._running) if task.get_loop() is asyncio.get_running_loop()]


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)


async def uninterrupted(work: Awaitable[R]) -> R:
    """Finishes `work` before a cancellation takes effect, because a thread can't be called back."""
    future = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise


@asynccontextmanager
async def renewing(renew: Callable[[], Awaitable[None]], lease_seconds: float) -> AsyncIterator[None]:
    """Keeps a lease alive for as long as the block runs."""

    async def keep_renewing() -> None:
        while True:
            await asyncio.sleep(lease_seconds / 3)
            with suppress(StorageUnavailable):
                await renew()

    task = asyncio.create_task(keep_renewing())
    try:
        yield
    finally:
        await cancel(task)
