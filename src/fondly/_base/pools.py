"""Bounded thread pools, through which async code calls blocking code. No caller can fill one."""

import asyncio
import contextvars
import functools
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple, ParamSpec, TypeVar

from fondly._base.forking import ProcessLocal

P = ParamSpec("P")
R = TypeVar("R")

_THREADS_FOR_A_PERSON = 2


class Share(NamedTuple):
    """Whom work is done for. Either may be unknown."""

    key: str | None = None
    person: str | None = None


share = contextvars.ContextVar("share", default=Share())  # noqa: B039


class Pool:
    """A person's calls hold two of its threads at most, and a key's half of them. The rest wait their turn."""

    def __init__(self, name: str, threads: int) -> None:
        self._threads = threads
        self._executor = ProcessLocal(
            lambda: ThreadPoolExecutor(threads, thread_name_prefix=f"fondly-{name}")
        )
        self._slots: weakref.WeakValueDictionary[tuple[str, int], asyncio.Semaphore] = (
            weakref.WeakValueDictionary()
        )

    async def run(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        call = functools.partial(function, *args, **kwargs)
        key, person = share.get()
        with ExitStack() as taken:
            for holder, most in ((person, _THREADS_FOR_A_PERSON), (key, max(self._threads // 2, 1))):
                if holder is not None:
                    slots = self._slots.setdefault((holder, most), asyncio.Semaphore(most))
                    await slots.acquire()
                    taken.callback(slots.release)
            running = asyncio.wrap_future(self._executor.get().submit(contextvars.copy_context().run, call))
            # A thread can't be called back, so it counts until it ends, even if the caller is cancelled.
            running.add_done_callback(functools.partial(_release, taken.pop_all()))
        return await asyncio.shield(running)

    def close(self) -> None:
        if executor := self._executor.made():
            executor.shutdown()


def _release(held: ExitStack, call: asyncio.Future[Any]) -> None:
    held.close()
    # Reading it keeps asyncio from logging the error of a call whose caller has gone.
    _ = call.cancelled() or call.exception()
