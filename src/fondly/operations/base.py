"""What an operation needs of whatever carries it out: a store in this process, or a server."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar, overload

from fondly._base.access import Access
from fondly._base.values import Emotion
from fondly.storage.paging import Page, Paging
from fondly.turns.client_calls import FunctionCalls
from fondly.turns.turn import Turn
from fondly.turns.types import TurnRequest

P = ParamSpec("P")
R = TypeVar("R")

Emotions = Sequence[Emotion | Mapping[str, Any]] | None


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


class Backend(ABC):
    _page_size: ClassVar[int]

    @abstractmethod
    async def _send(self, handler: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        """Has a service method called with these arguments, which follow its `Access`."""

    @abstractmethod
    async def _start_turn(self, session_id: str, asked: TurnRequest, tools: FunctionCalls | None) -> Turn: ...

    async def _off_the_loop(self, work: Callable[[], R]) -> R:
        return await asyncio.to_thread(work)

    @overload
    async def _call(
        self,
        handler: Callable[Concatenate[Any, Access, P], Coroutine[Any, Any, R]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R: ...

    @overload
    async def _call(
        self, handler: Callable[Concatenate[Any, Access, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R: ...

    async def _call(self, handler: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """`_send`, with the arguments and the result checked against the handler's types."""
        assert not kwargs, "Pass the arguments by position."
        return await self._send(handler, args)

    async def _all(
        self, handler: Callable[..., Page[R]], *path: str, wanted: Paging, most: int | None = None
    ) -> list[R]:
        """The items of every page of a list, or the first `most`."""
        items: list[R] = []
        while True:
            limit = self._page_size if most is None else min(most - len(items), self._page_size)
            page: Page[R] = await self._send(
                handler, [*path, wanted.model_copy(update={"limit": max(limit, 1)})]
            )
            items += page.data[:limit]
            if page.next_cursor is None or len(items) == most:
                return items
            wanted = wanted.model_copy(update={"cursor": page.next_cursor})
