"""The client, for async code."""

from typing import Self

from fondly._base.bridge import AsyncFront, awaited
from fondly.client.blocking import Client


class AsyncClient(AsyncFront[Client]):
    """`Client`'s arguments and methods, awaited. No method blocks the event loop."""

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float | None = 120
    ) -> None:
        super().__init__(Client(url, api_key, timeout=timeout))

    async def close(self) -> None:
        await self._close(self._blocking.close)

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()

    create_conversation = awaited(Client.create_conversation)
    get_conversation = awaited(Client.get_conversation)
    list_conversations = awaited(Client.list_conversations)
    add_message = awaited(Client.add_message)
    add_messages = awaited(Client.add_messages)
    get_messages = awaited(Client.get_messages)
    get_context = awaited(Client.get_context)
    get_emotional_trajectory = awaited(Client.get_emotional_trajectory)
    compact = awaited(Client.compact, slow=True)
    delete_conversation = awaited(Client.delete_conversation)
    delete_message = awaited(Client.delete_message)
    add_fact = awaited(Client.add_fact)
    list_facts = awaited(Client.list_facts)
    correct_fact = awaited(Client.correct_fact)
    forget_fact = awaited(Client.forget_fact)
    read_facts = awaited(Client.read_facts, slow=True)
    get_user = awaited(Client.get_user)
    update_user = awaited(Client.update_user)
    export_user = awaited(Client.export_user)
    forget_user = awaited(Client.forget_user)
    delete_user = awaited(Client.delete_user)
    create_agent = awaited(Client.create_agent)
    get_agent = awaited(Client.get_agent)
    list_agents = awaited(Client.list_agents)
    update_agent = awaited(Client.update_agent)
    delete_agent = awaited(Client.delete_agent)
    get_relation = awaited(Client.get_relation)
    add_knowledge = awaited(Client.add_knowledge, slow=True)
    list_knowledge = awaited(Client.list_knowledge)
    delete_knowledge = awaited(Client.delete_knowledge)
