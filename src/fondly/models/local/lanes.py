"""Who gets the processor: a turn first, then a prompt being warmed, then background work."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

Job = Callable[[], Awaitable[None]]


async def first_of(*rivals: Awaitable[object]) -> int:
    """Runs them until one ends, stops the others, and says which it was."""
    tasks = [asyncio.ensure_future(each) for each in rivals]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    winner = next(task for task in tasks if task in done)
    winner.result()
    return tasks.index(winner)


class _Traffic:
    def __init__(self) -> None:
        self._count = 0
        self._busy = asyncio.Event()
        self.idle = asyncio.Event()
        self.idle.set()

    @contextmanager
    def joined(self) -> Iterator[None]:
        self._count += 1
        self._busy.set()
        self.idle.clear()
        try:
            yield
        finally:
            self._count -= 1
            if not self._count:
                self._busy.clear()
                self.idle.set()

    async def in_a_gap(self, job: Job) -> bool:
        """Waits for a gap and runs the job in it. False if traffic came back first."""
        await self.idle.wait()
        return await first_of(job(), self._busy.wait()) == 0


class Lanes:
    def __init__(self, patience_seconds: float = 120) -> None:
        self._patience_seconds = patience_seconds
        self._live_slot = asyncio.Lock()
        self._background_slot = asyncio.Lock()
        self._turns = _Traffic()
        self._foreground = _Traffic()

    async def live(self, job: Job) -> None:
        with self._turns.joined():
            await self._in_live_slot(job)

    async def warm(self, job: Job) -> bool:
        """Abandoned when a turn arrives, which carries on from as much as was read."""
        return await self._turns.in_a_gap(lambda: self._in_live_slot(job))

    async def background(self, job: Job) -> None:
        """Stopped for each turn and begun again after it. Once out of patience, it runs alongside."""
        async with self._background_slot:
            deadline = asyncio.get_running_loop().time() + self._patience_seconds
            with suppress(TimeoutError):
                while asyncio.get_running_loop().time() < deadline:
                    async with asyncio.timeout_at(deadline):
                        await self._foreground.idle.wait()
                    if await self._foreground.in_a_gap(job):
                        return
            await job()

    async def _in_live_slot(self, job: Job) -> None:
        with self._foreground.joined():
            async with self._live_slot:
                await job()
