"""What a turn tells its listener. The socket, server-sent events and the library all carry these."""

from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr

from fondly._base.values import Record
from fondly.conversations.types import Message
from fondly.errors import FondlyError, RateLimited
from fondly.learning.types import Compaction
from fondly.models.chat import Usage
from fondly.recall.types import Memory, Strategy
from fondly.relations.types import Relation


class Ready(Record):
    type: Literal["ready"] = "ready"
    session_id: str
    turn_seq: int
    greeting: bool
    """Whether the agent's opening line follows."""


class TurnStart(Record):
    type: Literal["turn.start"] = "turn.start"
    turn_seq: int


class Recalled(Record):
    type: Literal["recall"] = "recall"
    strategy: Strategy
    memories: list[Memory]


class ReplyDelta(Record):
    """Whatever was sent before an interruption is kept, unless the client says that less was heard."""

    type: Literal["text.delta"] = "text.delta"
    text: str


class Sentence(Record):
    """An unfinished sentence is not sent after an interruption."""

    type: Literal["sentence"] = "sentence"
    index: int
    text: str
    sample_rate: int | None = Field(default=None, exclude_if=lambda rate: rate is None)
    """Set when the sentence's audio follows."""


class Mood(Record):
    type: Literal["mood"] = "mood"
    mood: str
    intensity: float | None


class ToolCallRequested(Record):
    """An interruption abandons the call."""

    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: Any


class RelationMoved(Record):
    type: Literal["relation"] = "relation"
    relation: Relation


class TurnEnd(Record):
    """Sent once the reply is committed."""

    type: Literal["turn.end"] = "turn.end"
    message: Message | None
    """Null when the turn was interrupted before any of it was delivered."""
    usage: Usage
    finish_reason: Literal["stop", "length"] = "stop"
    """`length` when the reply was cut at the token limit."""


class MessageUpdated(Record):
    """The last reply was trimmed to what was heard."""

    type: Literal["message.updated"] = "message.updated"
    message_id: str
    message: Message | None
    """Null when none of it was heard, so that it is gone."""


class Compacted(Compaction):
    type: Literal["compacted"] = "compacted"


class Failed(Record):
    """Ends a turn in place of `turn.end`."""

    type: Literal["error"] = "error"
    code: str
    message: str
    retryable: bool
    retry_after: int | None = Field(default=None, exclude_if=lambda seconds: seconds is None)
    _error: FondlyError | None = PrivateAttr(default=None)

    @classmethod
    def of(cls, error: FondlyError) -> Self:
        wait = error.retry_after_seconds if isinstance(error, RateLimited) else None
        event = cls(code=error.code, message=error.message, retryable=error.retryable, retry_after=wait)
        event._error = error
        return event

    @property
    def error(self) -> FondlyError:
        return self._error or FondlyError(self.message, retryable=self.retryable)


TurnEvent = (
    TurnStart | Recalled | ReplyDelta | Sentence | Mood | ToolCallRequested | RelationMoved | TurnEnd | Failed
)
