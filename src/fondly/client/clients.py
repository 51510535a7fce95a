"""The clients: the operations, carried out on a server."""

import inspect
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

from fondly._base.loops import LoopThread
from fondly._base.tasks import Tasks
from fondly.client.transport import Transport
from fondly.client.turns import RemoteTurn
from fondly.conversations.types import NewMessages
from fondly.operations.awaitable import AsyncOperations
from fondly.operations.blocking import Operations
from fondly.operations.routing import route_of
from fondly.turns.client_calls import FunctionCalls
from fondly.turns.events import MessageUpdated
from fondly.turns.turn import Turn
from fondly.turns.types import Interruption, TurnRequest


class AsyncClient(AsyncOperations):
    """`Client` for async code."""

    _page_size = 200

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float | None = 120
    ) -> None:
        """Takes `Client`'s arguments."""
        self._server = Transport(url, api_key, timeout)
        self._relays = Tasks()
        self._running: dict[str, RemoteTurn] = {}

    async def close(self) -> None:
        """Closes the connections. The server finishes any reply in progress."""
        await self._relays.finish(0)
        await self._server.close()

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    async def _send(self, handler: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        route = route_of(handler)
        # A model, a document or a batch takes as long as it takes. The server has its own limits for them.
        is_long = (
            inspect.iscoroutinefunction(handler)
            or route.by_hand
            or any(isinstance(each, NewMessages) for each in arguments)
        )
        return await self._server.call(route, arguments, patient=is_long)

    async def _start_turn(self, session_id: str, asked: TurnRequest, tools: FunctionCalls | None) -> Turn:
        remote = await RemoteTurn.start(self._server, session_id, asked, tools)
        self._relays.spawn(self._relay(session_id, remote))
        return remote.turn

    async def _relay(self, session_id: str, remote: RemoteTurn) -> None:
        # A second turn at once is refused, and must not hide the first from `interrupt`.
        if session_id not in self._running or self._running[session_id].ending:
            self._running[session_id] = remote
        try:
            await remote.relay()
        finally:
            if self._running.get(session_id) is remote:
                del self._running[session_id]

    async def _interrupt(self, session_id: str, heard: Interruption) -> MessageUpdated | None:
        own = self._running.get(session_id)
        if own and not own.ending and await own.interrupt(heard):
            return None
        return await super()._interrupt(session_id, heard)


class Client(Operations):
    """`Engine`'s methods, carried out on a server. It is safe across threads and forks."""

    _operations: AsyncClient

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float | None = 120
    ) -> None:
        """Sends nothing until the first call.

        Args:
            url: The server's address. By default FONDLY_URL, or else `http://127.0.0.1:8420`.
            api_key: An API key, whose organisation the client acts as. By default FONDLY_API_KEY.
            timeout: The longest silence, in seconds, on a call that needs no chat model.

        Raises:
            InvalidInput: The address or the key is missing or malformed.
        """
        self._operations = AsyncClient(url, api_key, timeout=timeout)

    @property
    def _loop(self) -> LoopThread:
        return _shared_loop(os.getpid())

    def close(self) -> None:
        """Closes the connections. The server finishes any reply in progress."""
        self._loop.run(self._operations.close())


@cache
def _shared_loop(process_id: int) -> LoopThread:
    """One for all of a process's clients, so that a client that is never closed leaves no thread behind."""
    return LoopThread()
