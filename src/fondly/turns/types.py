"""What a turn is started with, and what it knows once it has begun."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import Field

from fondly._base.access import Access
from fondly._base.limits import Limits
from fondly._base.values import Count, Emotion, Input, Reference, Words
from fondly.agents.types import Agent
from fondly.conversations.types import StoredConversation, StoredMessage, ToolCall
from fondly.errors import ModelFailed, PromptTooLong, RequestRefused
from fondly.models.profile import ModelProfile
from fondly.turns.client_calls import ToolAnswerer

_MOST_HALVINGS = 4


class UserMessage(Input):
    """The person's half of a turn."""

    text: Words
    id: Reference | None = None
    """Your own id for the message. Sending it again is safe: the message is stored once."""
    emotions: list[Emotion] | None = Field(default=None, max_length=32)


class Interruption(Input):
    heard_sentences: Count | None = None
    """How many of the reply's sentences the person heard. Null keeps all that was delivered."""


@dataclass(frozen=True)
class TurnOptions:
    """What a door adds to a turn."""

    extra_instructions: str | None = None
    client_calls: ToolAnswerer | None = None
    """Where there is none, client tools aren't offered."""


@dataclass(frozen=True)
class ActiveTurn:
    """A turn that holds the conversation's lease."""

    access: Access
    session: StoredConversation
    agent: Agent
    lease: str
    turn_seq: int
    message: StoredMessage
    """What is being answered."""
    earlier_calls: list[ToolCall]
    """Made by an earlier attempt at the same message."""


@dataclass(frozen=True)
class PromptBudget:
    """What a prompt must fit, in estimated tokens."""

    profile: ModelProfile
    reply_tokens: int
    prompt_tokens: int
    compaction_threshold: int
    """The size of history at which a turn sets off a compaction."""
    halvings: int = 0
    with_memory: bool = True
    """False leaves out facts, memories and the summary, one of which the provider refuses."""

    @classmethod
    def of(cls, agent: Agent, profile: ModelProfile, limits: Limits) -> Self:
        window = profile.context_window
        reply = min(limits.agents.turns.reply_tokens, window // 4, profile.most_reply_tokens)
        usual = min(window // 2, limits.agents.memory.compaction.max_threshold_tokens)
        return cls(profile, reply, window - reply, agent.compaction_threshold_tokens or usual)

    def after(self, failure: ModelFailed, *, held_memory: bool) -> Self | None:
        """A budget that may get past this failure, if there is one."""
        if isinstance(failure, PromptTooLong) and self.halvings < _MOST_HALVINGS:
            return replace(self, prompt_tokens=self.prompt_tokens // 2, halvings=self.halvings + 1)
        if isinstance(failure, RequestRefused) and held_memory:
            return replace(self, with_memory=False)
        return None
