"""The client."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Self

from fondly._base.values import Role, made_storable, parse
from fondly.agents.types import Agent, AgentChanges, NewAgent
from fondly.client.transport import Transport, path_of, plain_id, segment
from fondly.conversations.types import (
    Conversation,
    ConversationDeletion,
    Message,
    MessageRange,
    NewConversation,
    NewMessage,
    NewMessages,
)
from fondly.engine import Emotions
from fondly.errors import InvalidInput, NotFound
from fondly.facts.types import Fact, FactPaging, FactText, NewFact
from fondly.identity.people import EndUser, EndUserChanges, NewEndUser
from fondly.knowledge.types import EntryNaming, KnowledgeEntry, NewEntry
from fondly.learning.service import Compaction, CompactionRequest, FactsRead
from fondly.recall.types import Context, ContextQuery, Strategy, Trajectory
from fondly.relations.types import Relation
from fondly.text.documents import read_bytes


def _person(user_id: str) -> str:
    if not (escaped := segment(user_id)) or len(user_id) > 128:
        raise NotFound("There is no such end user.")
    return f"/end-users/{escaped}"


def _conversation(conversation_id: str) -> str:
    return path_of("conversation", conversation_id)


def _knowledge(agent_id: str) -> str:
    return f"{path_of('agent', agent_id)}/knowledge"


def _may_be_new(user_id: str) -> bool:
    return not str(user_id).startswith("eu_")


class Client:
    """`Engine`'s methods for conversations, recall, facts, people, agents and knowledge, on a server.

    It is thread-safe. `url` and `api_key` default to FONDLY_URL and FONDLY_API_KEY. `timeout` is the longest silence,
    in seconds, on any call that needs no chat model.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float | None = 120
    ) -> None:
        self._server = Transport(url, api_key, timeout)

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    # Conversations

    def create_conversation(
        self,
        user_id: str,
        *,
        context_window: int = 4096,
        metadata: Mapping[str, Any] | None = None,
        auto_create_memories: bool = True,
    ) -> Conversation:
        """The first use of a `user_id` creates the person."""
        new = parse(
            NewConversation,
            user_id=user_id,
            context_window=context_window,
            metadata=metadata,
            auto_create_memories=auto_create_memories,
        )
        return Conversation(**self._server.call("POST", "/conversations", new))

    def get_conversation(self, conversation_id: str) -> Conversation:
        return Conversation(**self._server.call("GET", _conversation(conversation_id)))

    def list_conversations(self, user_id: str) -> list[Conversation]:
        """Most recently used first."""
        return [Conversation(**each) for each in self._server.items(f"{_person(user_id)}/conversations")]

    def add_message(
        self,
        conversation_id: str,
        *,
        role: Role,
        content: str,
        emotions: Emotions = None,
        name: str | None = None,
        created_at: datetime | None = None,
    ) -> Message:
        """On return the message is durable and can be recalled."""
        new = parse(
            NewMessage, role=role, content=content, emotions=emotions, name=name, created_at=created_at
        )
        return Message(**self._server.call("POST", f"{_conversation(conversation_id)}/messages", new))

    def add_messages(self, conversation_id: str, messages: Iterable[Mapping[str, Any]]) -> list[Message]:
        """Stores all of them or none, so together they must fit in one request."""
        new = parse(NewMessages, messages=messages)
        added = self._server.call("POST", f"{_conversation(conversation_id)}/messages", new, slow=True)
        return [Message(**each) for each in added["data"]]

    def get_messages(
        self,
        conversation_id: str,
        *,
        limit: int | None = None,
        before: datetime | None = None,
        after: datetime | None = None,
    ) -> list[Message]:
        """Oldest first, within exclusive bounds. `limit` keeps the newest, or the oldest when only `after` is given."""
        wanted = parse(MessageRange, limit=limit, before=before, after=after)
        path = f"{_conversation(conversation_id)}/messages"
        pages = self._server.pages(path, most=wanted.limit, before=wanted.before, after=wanted.after)
        found = (Message(**each) for page in pages for each in page)
        return sorted(found, key=lambda message: (message.created_at, message.seq))

    def get_context(
        self,
        conversation_id: str,
        *,
        query: str,
        max_tokens: int | None = None,
        strategy: Strategy | None = None,
        emotions: Emotions = None,
        now: datetime | None = None,
    ) -> Context:
        """What is worth remembering for `query`, from all of this person's conversations and facts."""
        asked = parse(
            ContextQuery, query=query, max_tokens=max_tokens, strategy=strategy, emotions=emotions, now=now
        )
        return Context(**self._server.call("POST", f"{_conversation(conversation_id)}/context", asked))

    def get_emotional_trajectory(self, conversation_id: str) -> Trajectory:
        return Trajectory(**self._server.call("GET", f"{_conversation(conversation_id)}/emotions"))

    def compact(self, conversation_id: str, *, extract_facts: bool | None = None) -> Compaction:
        """Summarises all but the last few messages. The server needs a chat model."""
        request = parse(CompactionRequest, extract_facts=extract_facts)
        return Compaction(
            **self._server.call("POST", f"{_conversation(conversation_id)}/compact", request, slow=True)
        )

    def delete_conversation(self, id: str, *, forget_facts: bool = False) -> None:
        """Facts learnt from it stay. With `forget_facts`, those that came from nowhere else go."""
        wanted = parse(ConversationDeletion, forget_facts=forget_facts)
        self._server.call("DELETE", _conversation(id) + "?forget_facts=true" * wanted.forget_facts)

    def delete_message(self, id: str) -> None:
        self._server.call("DELETE", path_of("message", id))

    # Facts

    def add_fact(self, user_id: str, text: str, *, agent_id: str | None = None) -> Fact:
        new = parse(NewFact, text=text, agent_id=agent_id)
        if _may_be_new(user_id):
            parse(NewEndUser, external_id=user_id)
        return Fact(**self._server.call("POST", f"{_person(user_id)}/facts", new))

    def list_facts(self, user_id: str, *, include_replaced: bool = False) -> list[Fact]:
        """Oldest first."""
        wanted = parse(FactPaging, include_replaced=include_replaced)
        found = self._server.items(f"{_person(user_id)}/facts", include_replaced=wanted.include_replaced)
        return [Fact(**each) for each in found]

    def correct_fact(self, fact_id: str, text: str) -> Fact:
        """The old words are forgotten, as by `forget_fact`."""
        new = parse(FactText, text=text)
        return Fact(**self._server.call("PATCH", path_of("fact", fact_id), new))

    def forget_fact(self, fact_id: str) -> None:
        """Passages that say it leave recall and prompts too. Transcripts stay as they are."""
        self._server.call("DELETE", path_of("fact", fact_id))

    def read_facts(self, conversation_id: str) -> FactsRead:
        """Learns facts from the messages that haven't been read yet. The server needs a chat model."""
        return FactsRead(
            **self._server.call("POST", f"{_conversation(conversation_id)}/read-facts", slow=True)
        )

    # People

    def get_user(self, user_id: str) -> EndUser:
        return EndUser(**self._server.call("GET", _person(user_id)))

    def update_user(
        self,
        user_id: str,
        *,
        name: str | None = None,
        timezone: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> EndUser:
        """Changes only what is given. The first use of a `user_id` creates the person."""
        given = {"name": name, "timezone": timezone, "metadata": metadata}
        fields = {field: value for field, value in given.items() if value is not None}
        changes = parse(EndUserChanges, **fields)
        if _may_be_new(user_id):
            self._server.call("POST", "/end-users", parse(NewEndUser, external_id=user_id, **fields))
        return EndUser(**self._server.call("PATCH", _person(user_id), changes))

    def export_user(self, user_id: str) -> dict[str, Any]:
        """Everything stored about them, ready for `json.dump`."""
        return dict(self._server.call("GET", f"{_person(user_id)}/export"))

    def forget_user(self, user_id: str) -> int:
        """Drops every fact and memory but keeps the transcripts. Returns how many facts went."""
        return int(self._server.call("DELETE", f"{_person(user_id)}/facts")["facts_deleted"])

    def delete_user(self, user_id: str) -> None:
        """Erases them and everything of theirs."""
        self._server.call("DELETE", _person(user_id))

    # Agents

    def create_agent(self, /, **fields: Any) -> Agent:
        """Only `name` is required."""
        return Agent(**self._server.call("POST", "/agents", parse(NewAgent, **fields)))

    def get_agent(self, agent_id: str) -> Agent:
        return Agent(**self._server.call("GET", path_of("agent", agent_id)))

    def list_agents(self) -> list[Agent]:
        return [Agent(**each) for each in self._server.items("/agents")]

    def update_agent(self, /, agent_id: str, **fields: Any) -> Agent:
        changes = parse(AgentChanges, **fields)
        return Agent(**self._server.call("PATCH", path_of("agent", agent_id), changes))

    def delete_agent(self, agent_id: str) -> None:
        self._server.call("DELETE", path_of("agent", agent_id))

    def get_relation(self, agent_id: str, user_id: str) -> Relation | None:
        """None when the agent has `relation_enabled` off."""
        person, agent = self.get_user(user_id), self.get_agent(agent_id)
        if not agent.relation_enabled:
            return None
        # The server lists only those who have talked.
        strangers = {"agent_id": agent.id, "agent_name": agent.name, "end_user_id": person.id}
        found = self._server.items(f"{_person(person.id)}/relations", agent_id=agent.id)
        return Relation(**next(found, strangers))

    # Knowledge

    def add_knowledge(
        self,
        agent_id: str,
        *,
        title: str | None = None,
        text: str | None = None,
        file: str | os.PathLike[str] | None = None,
        encoding: str | None = None,
        replace: bool = False,
    ) -> KnowledgeEntry:
        """Takes `title` and `text`, or a text, Markdown, HTML or PDF `file`. `replace` deletes others of its title."""
        if (text is None) == (file is None):
            raise InvalidInput("Give either `text` or `file`.")
        path = _knowledge(agent_id)
        if file is None:
            new = parse(NewEntry, title=title, text=text, replace=replace)
            return KnowledgeEntry(**self._server.call("POST", path, new, slow=True))
        data = read_bytes(file, self._server.request_limits()["upload_bytes"])
        name = os.path.basename(file)
        named = parse(EntryNaming, title=title or name, replace=replace)
        form = {"title": named.title, "replace": named.replace, "encoding": encoding or ""}
        return KnowledgeEntry(**self._server.upload(path, made_storable(name), data, form))

    def list_knowledge(self, agent_id: str) -> list[KnowledgeEntry]:
        """Oldest first."""
        return [KnowledgeEntry(**each) for each in self._server.items(_knowledge(agent_id))]

    def delete_knowledge(self, agent_id: str, entry_id: str) -> None:
        self._server.call("DELETE", f"{_knowledge(agent_id)}/{plain_id('knowledge entry', entry_id)}")
