"""The library."""

import asyncio
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from fondly._base.bridge import LoopThread
from fondly._base.clock import Clock, system_clock
from fondly._base.forking import ProcessLocal
from fondly._base.tasks import cancel
from fondly._base.values import Emotion, Role, parse
from fondly.agents.types import Agent, AgentChanges, NewAgent
from fondly.conversations.types import (
    Conversation,
    ConversationDeletion,
    Message,
    MessageRange,
    NewConversation,
    NewMessage,
    NewMessages,
    OpenSession,
    SessionTranscript,
)
from fondly.core import Core
from fondly.errors import Conflict, FondlyError, InvalidInput
from fondly.facts.types import Fact, FactPaging, FactText, NewFact
from fondly.identity.access import Access
from fondly.identity.people import EndUser, EndUserChanges
from fondly.knowledge.types import KnowledgeEntry, NewEntry
from fondly.learning.service import Compaction, CompactionRequest, FactsRead
from fondly.models.chat import ChatModel
from fondly.recall.types import Context, ContextQuery, Strategy, TokenCounter, Trajectory
from fondly.relations.types import Relation
from fondly.settings import Settings
from fondly.storage.drivers import absolute
from fondly.turns.client_calls import FunctionCalls, Functions
from fondly.turns.events import MessageUpdated, TurnEvent
from fondly.turns.generation import TurnOptions
from fondly.turns.ledger import UserMessage
from fondly.turns.trimming import Interruption
from fondly.turns.turn import Turn

Emotions = Sequence[Emotion | Mapping[str, Any]] | None

_OWNER = Access()
_CLOSED = "This engine has been closed."


class _Runtime:
    """A process's own connections, threads and event loop."""

    def __init__(self, core: Core, background: bool) -> None:
        self.core = core
        self._lock = threading.Lock()
        self._closed = False
        self._loop: LoopThread | None = None
        self._background = self.loop.run(self._start_background()) if background else None

    @property
    def loop(self) -> LoopThread:
        with self._lock:
            if self._closed:
                raise FondlyError(_CLOSED)
            self._loop = self._loop or LoopThread()
            return self._loop

    async def _start_background(self) -> asyncio.Task[None]:
        return asyncio.create_task(self.core.background.run())

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed = self._closed, True
        if was_closed:
            return
        if self._loop is not None:
            if self._background:
                self._loop.run(cancel(self._background))
            self._loop.run(self.core.wind_down())
            self._loop.close()
        self.core.close()


class Engine:
    """People, conversations and memories, and the agents that draw on them. Safe across threads and forks.

    `database` is a SQLite file's path or a database URL. `model` is spelled as FONDLY_MODEL is, or is a
    `ChatModel`. With `background`, quiet conversations are read for facts. Any other setting can be given by
    its name without `FONDLY_`, in lower case.
    """

    def __init__(
        self,
        database: str | os.PathLike[str] | None = None,
        *,
        model: str | ChatModel | None = None,
        background: bool = False,
        count_tokens: TokenCounter | None = None,
        clock: Clock = system_clock,
        **settings: Any,
    ) -> None:
        if database is not None:
            settings["database_url"] = os.fspath(database)
        if isinstance(model, str):
            settings["model"] = model
        chat_model = None if isinstance(model, str) else model
        loaded = Settings.load(**settings)
        # A forked child opens the same store, whatever its working directory is by then.
        loaded = loaded.model_copy(update={"database_url": absolute(loaded.database)})
        self._closed = False
        self._runtime = ProcessLocal(
            lambda: _Runtime(
                Core(loaded, model=chat_model, clock=clock, count_tokens=count_tokens), background
            )
        )

    @property
    def _running(self) -> "_Runtime":
        if self._closed:
            raise FondlyError(_CLOSED)
        return self._runtime.get()

    @property
    def core(self) -> Core:
        return self._running.core

    @property
    def _loop(self) -> LoopThread:
        return self._running.loop

    def close(self) -> None:
        """Waits for this process's replies and compactions in progress."""
        self._closed = True
        if runtime := self._runtime.made():
            runtime.close()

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
        return self.core.transcripts.create(_OWNER, new)

    def get_conversation(self, conversation_id: str) -> Conversation:
        return self.core.transcripts.get(_OWNER, conversation_id)

    def list_conversations(self, user_id: str) -> list[Conversation]:
        """Most recently used first."""
        return self.core.transcripts.of_person(_OWNER, user_id).data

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
        return self.core.transcripts.add(_OWNER, conversation_id, [new])[0]

    def add_messages(self, conversation_id: str, messages: Iterable[Mapping[str, Any]]) -> list[Message]:
        """Stores all of them or none."""
        return self.core.transcripts.add(
            _OWNER, conversation_id, parse(NewMessages, messages=messages).messages
        )

    def get_messages(
        self,
        conversation_id: str,
        *,
        limit: int | None = None,
        before: datetime | None = None,
        after: datetime | None = None,
    ) -> list[Message]:
        """Oldest first, within exclusive bounds. `limit` keeps the newest, or the oldest when only `after` is given."""
        return self.core.transcripts.read(
            _OWNER, conversation_id, parse(MessageRange, limit=limit, before=before, after=after)
        )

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
        return self.core.transcripts.context(_OWNER, conversation_id, asked)

    def get_emotional_trajectory(self, conversation_id: str) -> Trajectory:
        return self.core.transcripts.emotional_trajectory(_OWNER, conversation_id)

    def compact(self, conversation_id: str, *, extract_facts: bool | None = None) -> Compaction:
        """Summarises all but the last few messages. It needs a chat model."""
        request = parse(CompactionRequest, extract_facts=extract_facts)
        return self._loop.run(self.core.compactor.compact(_OWNER, conversation_id, request))

    def delete_conversation(self, id: str, *, forget_facts: bool = False) -> None:
        """Facts learnt from it stay. With `forget_facts`, those that came from nowhere else go."""
        wanted = parse(ConversationDeletion, forget_facts=forget_facts)
        self.core.deletion.delete_conversation(_OWNER, id, forget_facts=wanted.forget_facts)

    def delete_message(self, id: str) -> None:
        """Facts that came only from it go too, and replies that repeat it leave recall and prompts."""
        self.core.deletion.delete_message(_OWNER, id)

    # Facts

    def add_fact(self, user_id: str, text: str, *, agent_id: str | None = None) -> Fact:
        return self.core.facts.state(_OWNER, user_id, parse(NewFact, text=text, agent_id=agent_id))[0]

    def list_facts(self, user_id: str, *, include_replaced: bool = False) -> list[Fact]:
        """Oldest first."""
        return self.core.facts.list(
            _OWNER, user_id, parse(FactPaging, include_replaced=include_replaced), whole=True
        ).data

    def correct_fact(self, fact_id: str, text: str) -> Fact:
        """The old words are forgotten, as by `forget_fact`."""
        return self.core.fact_forgetting.correct(_OWNER, fact_id, parse(FactText, text=text))

    def forget_fact(self, fact_id: str) -> None:
        """Passages that say it leave recall and prompts too. Transcripts stay as they are."""
        self.core.fact_forgetting.forget(_OWNER, fact_id)

    def read_facts(self, conversation_id: str) -> FactsRead:
        """Learns facts from the messages that haven't been read yet. It needs a chat model."""
        return self._loop.run(self.core.compactor.read_facts(_OWNER, conversation_id))

    # People

    def get_user(self, user_id: str) -> EndUser:
        return self.core.people.get(_OWNER, user_id)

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
        changes = parse(
            EndUserChanges, **{field: value for field, value in given.items() if value is not None}
        )
        return self.core.people.update(_OWNER, user_id, changes, create=True)

    def export_user(self, user_id: str) -> dict[str, Any]:
        """Everything stored about them, ready for `json.dump`."""
        return self.core.exporter.export(_OWNER, user_id)

    def forget_user(self, user_id: str) -> int:
        """Drops every fact and memory but keeps the transcripts. Returns how many facts went."""
        return self.core.deletion.forget_person(_OWNER, user_id)

    def delete_user(self, user_id: str) -> None:
        """Erases them and everything of theirs."""
        self.core.deletion.delete_person(_OWNER, user_id)

    # Agents

    def create_agent(self, /, **fields: Any) -> Agent:
        """Only `name` is required."""
        return self.core.agents.create(_OWNER, parse(NewAgent, **fields))

    def get_agent(self, agent_id: str) -> Agent:
        return self.core.agents.get(_OWNER, agent_id)

    def list_agents(self) -> list[Agent]:
        return self.core.agents.list(_OWNER).data

    def update_agent(self, /, agent_id: str, **fields: Any) -> Agent:
        return self.core.agents.update(_OWNER, agent_id, parse(AgentChanges, **fields))

    def delete_agent(self, agent_id: str) -> None:
        self.core.deletion.delete_agent(_OWNER, agent_id)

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
        if file is not None:
            return self.core.knowledge.add_file(
                _OWNER, agent_id, file, title=title, encoding=encoding, replace=replace
            )
        return self.core.knowledge.add(
            _OWNER, agent_id, parse(NewEntry, title=title, text=text, replace=replace)
        )

    def list_knowledge(self, agent_id: str) -> list[KnowledgeEntry]:
        """Oldest first."""
        return self.core.knowledge.list(_OWNER, agent_id).data

    def delete_knowledge(self, agent_id: str, entry_id: str) -> None:
        self.core.knowledge.delete(_OWNER, agent_id, entry_id)

    def get_relation(self, agent_id: str, user_id: str) -> Relation | None:
        """None when the agent has `relation_enabled` off."""
        return self.core.relations.get(_OWNER, agent_id, user_id)

    def open_session(
        self, agent_id: str, user_id: str, *, resume: bool | None = None, title: str | None = None
    ) -> SessionTranscript:
        """Continues their latest conversation if it is young enough. `resume=False` always starts one."""
        wanted = parse(OpenSession, agent_id=agent_id, end_user_id=user_id, resume=resume, title=title)
        return self.core.sessions.open(_OWNER, wanted)

    def prepare_model(self, model: str | None = None) -> None:
        """Downloads and loads the chat model now, rather than at the first call that needs it."""
        self._loop.run(self.core.models.prepare(model))

    def warm(self, session_id: str) -> None:
        """Has the embedded model start reading the conversation, so that its next reply begins sooner."""
        self._loop.submit(self.core.turns.warm(_OWNER, session_id))

    def greet(self, session_id: str) -> Message | None:
        """Has the agent say its `first_message`, if it has one and the conversation is empty."""
        _, turn = self._loop.run(self.core.turns.greet(_OWNER, session_id))
        return self._loop.run(turn.outcome()).message if turn else None

    def reply(
        self,
        session_id: str,
        text: str,
        *,
        id: str | None = None,
        emotions: Emotions = None,
        tools: Functions | None = None,
    ) -> Message:
        """One whole turn. Giving an `id` makes it safe to call again after a failure.

        `tools` has a function, by name, for each of the agent's client tools that is to be offered.
        """
        message = self._loop.run(self._start(session_id, text, id, emotions, tools).outcome()).message
        if message is None:
            raise Conflict("The reply was interrupted before its first word.")
        return message

    def stream_reply(
        self,
        session_id: str,
        text: str,
        *,
        id: str | None = None,
        emotions: Emotions = None,
        tools: Functions | None = None,
    ) -> Iterator[TurnEvent]:
        """The turn as the socket's events, ending with `turn.end` or `error`. A turn that can't begin raises."""
        return self._loop.iterate(self._start(session_id, text, id, emotions, tools).events_once_begun())

    def interrupt(self, session_id: str, heard_sentences: int | None = None) -> MessageUpdated | None:
        """Stops this engine's reply in progress. Once that is over, trims it to the sentences that were heard."""
        turns, heard = self.core.turns, parse(Interruption, heard_sentences=heard_sentences).heard_sentences
        return self._loop.run(turns.interrupt(_OWNER, session_id, turns.running(session_id), heard))

    def _start(
        self, session_id: str, text: str, id: str | None, emotions: Emotions, tools: Functions | None
    ) -> Turn:
        said = parse(UserMessage, text=text, id=id, emotions=emotions)
        functions = (
            None if tools is None else FunctionCalls(self.core.turns.agent_of(_OWNER, session_id), tools)
        )

        async def start() -> Turn:
            return self.core.turns.start(_OWNER, session_id, said, TurnOptions(client_calls=functions))

        return self._loop.run(start())
