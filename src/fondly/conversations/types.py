"""Conversations and messages, as callers send and see them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from fondly._base.values import (
    Count,
    Emotion,
    Flag,
    Input,
    JsonObject,
    Moment,
    Name,
    PositiveCount,
    Record,
    Reference,
    Role,
    Title,
    Words,
)
from fondly.relations.types import Relation
from fondly.storage.paging import Page, Paging


class NewConversation(Input):
    user_id: Reference
    """Their `eu_` id, or your own id for them, which creates them if need be."""
    context_window: PositiveCount = 4096
    """The default token budget of `get_context`."""
    metadata: JsonObject | None = None
    auto_create_memories: Flag = True
    """False keeps its messages out of recall and out of background reading."""


class Conversation(Record):
    id: str
    end_user_id: str
    user_id: str
    """Your own id for the person."""
    agent_id: str | None
    title: str | None
    metadata: dict[str, Any]
    context_window: int
    auto_create_memories: bool
    turn_seq: int
    created_at: datetime
    updated_at: datetime


class ConversationDeletion(Input):
    forget_facts: Flag = False
    """Also drops the facts that were learnt from it and from nowhere else."""


class NewMessage(Input):
    role: Role
    content: Words
    emotions: list[Emotion] | None = Field(default=None, max_length=32)
    """Inferred from the words when left out."""
    name: Name | None = None
    """Who is speaking."""
    created_at: Moment | None = None
    """For history brought from elsewhere."""


class NewMessages(Input):
    messages: list[NewMessage]


class MessageRange(Input):
    limit: Count | None = None
    """Keeps the newest, or the oldest when only `after` is given."""
    before: Moment | None = None
    after: Moment | None = None


class MessagePaging(Paging):
    before: Moment | None = None
    after: Moment | None = None


class ToolCall(Record):
    id: str
    name: str
    arguments: Any
    result: Any = None
    error: str | None = None


class Source(Record):
    url: str
    title: str | None


class KnowledgeHit(Record):
    id: str
    title: str
    score: float


class KnowledgeLookup(Record):
    query: str
    outcome: Literal["found", "nothing", "error"]
    entries: list[KnowledgeHit]


class MessageKnowledge(Record):
    lookups: list[KnowledgeLookup]


class Message(Record):
    id: str
    conversation_id: str
    seq: int
    """Its place in the conversation, counted from 1."""
    role: Role
    name: str | None
    content: str
    emotions: list[Emotion]
    created_at: datetime
    client_id: str | None
    """The `id` that it was sent with."""
    mood: str | None = None
    """On a reply: how the agent said it felt."""
    mood_intensity: float | None = None
    interrupted: bool = False
    tool_calls: list[ToolCall] = Field(default_factory=list)
    knowledge: MessageKnowledge | None = None
    """On a reply: what was looked up for it."""
    sources: list[Source] = Field(default_factory=list)
    """On a reply: the web pages that were read for it."""


class OpenSession(Input):
    agent_id: Reference
    end_user_id: Reference | None = None
    """May only name the key's own end user."""
    resume: Flag | None = None
    """False always starts a new conversation."""
    title: Title | None = None
    """Ignored when a conversation is resumed."""


class SessionChanges(Input):
    title: Title | None = None


class SessionInfo(Record):
    id: str
    agent_id: str
    end_user_id: str
    title: str | None
    turn_seq: int
    """How many turns have begun."""
    created_at: datetime
    updated_at: datetime
    """When its last message was added."""


class SessionTranscript(SessionInfo):
    messages: Page[Message]
    """The newest messages, oldest first. Its cursor leads to older ones."""
    relation: Relation | None
    """Null when the agent keeps no relation."""
    resumed: bool
