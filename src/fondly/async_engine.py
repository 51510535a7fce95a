"""The library, for async code."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Self

from fondly._base.bridge import AsyncFront, awaited
from fondly.conversations.types import Message
from fondly.engine import Emotions, Engine
from fondly.turns.client_calls import Functions
from fondly.turns.events import TurnEvent


class AsyncEngine(AsyncFront[Engine]):
    """`Engine`'s arguments and methods, awaited. No method blocks the event loop."""

    def __init__(self, database: str | os.PathLike[str] | None = None, **options: Any) -> None:
        super().__init__(Engine(database, **options))

    async def close(self) -> None:
        await self._close(self._blocking.close)

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    async def reply(
        self,
        session_id: str,
        text: str,
        *,
        id: str | None = None,
        emotions: Emotions = None,
        tools: Functions | None = None,
    ) -> Message:
        """One whole turn. Async functions among `tools` run on the caller's event loop."""
        return await self._slow.run(
            self._blocking.reply, session_id, text, id=id, emotions=emotions, tools=_on_this_loop(tools)
        )

    async def stream_reply(
        self,
        session_id: str,
        text: str,
        *,
        id: str | None = None,
        emotions: Emotions = None,
        tools: Functions | None = None,
    ) -> AsyncIterator[TurnEvent]:
        """The turn as the socket's events. Use it with `async for`."""
        events = await self._quick.run(
            self._blocking.stream_reply,
            session_id,
            text,
            id=id,
            emotions=emotions,
            tools=_on_this_loop(tools),
        )
        async for event in self._iterate(events):
            yield event

    create_conversation = awaited(Engine.create_conversation)
    get_conversation = awaited(Engine.get_conversation)
    list_conversations = awaited(Engine.list_conversations)
    add_message = awaited(Engine.add_message)
    add_messages = awaited(Engine.add_messages)
    get_messages = awaited(Engine.get_messages)
    get_context = awaited(Engine.get_context)
    get_emotional_trajectory = awaited(Engine.get_emotional_trajectory)
    delete_conversation = awaited(Engine.delete_conversation)
    delete_message = awaited(Engine.delete_message)
    add_fact = awaited(Engine.add_fact)
    list_facts = awaited(Engine.list_facts)
    correct_fact = awaited(Engine.correct_fact)
    forget_fact = awaited(Engine.forget_fact)
    get_user = awaited(Engine.get_user)
    update_user = awaited(Engine.update_user)
    export_user = awaited(Engine.export_user)
    forget_user = awaited(Engine.forget_user)
    delete_user = awaited(Engine.delete_user)
    create_agent = awaited(Engine.create_agent)
    get_agent = awaited(Engine.get_agent)
    list_agents = awaited(Engine.list_agents)
    update_agent = awaited(Engine.update_agent)
    delete_agent = awaited(Engine.delete_agent)
    add_knowledge = awaited(Engine.add_knowledge, slow=True)
    list_knowledge = awaited(Engine.list_knowledge)
    delete_knowledge = awaited(Engine.delete_knowledge)
    get_relation = awaited(Engine.get_relation)
    open_session = awaited(Engine.open_session)
    prepare_model = awaited(Engine.prepare_model, slow=True)
    warm = awaited(Engine.warm)
    greet = awaited(Engine.greet)
    interrupt = awaited(Engine.interrupt)
    compact = awaited(Engine.compact, slow=True)
    read_facts = awaited(Engine.read_facts, slow=True)


def _on_this_loop(tools: Functions | None) -> Functions | None:
    """Turns run on the engine's own loop, where the caller's connections and locks would not work."""
    if not isinstance(tools, Mapping):
        return tools
    loop = asyncio.get_running_loop()

    async def finish(work: Awaitable[Any]) -> Any:
        return await work

    async def brought_back(work: Awaitable[Any]) -> Any:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(finish(work), loop))

    def moved(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(**arguments: Any) -> Any:
            result = function(**arguments)
            return brought_back(result) if inspect.isawaitable(result) else result

        return call if callable(function) else function

    return {name: moved(function) for name, function in tools.items()}
