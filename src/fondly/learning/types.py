"""What a reader is given and what comes of it. A fact is first a `Proposal`, and once checked a `Change`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from fondly._base.values import Flag, Input, Record, Role, Span
from fondly.models.chat import Usage

Trigger = Literal["manual", "automatic", "idle"]
Reason = Literal[
    "not_said", "other_speaker", "already_read", "passed_on", "question", "secret", "too_long", "unrelated"
]


class CompactionRequest(Input):
    extract_facts: Flag | None = None
    """Whether to learn facts in the same call. Null follows the agent's setting."""


class Compaction(Record):
    session_id: str
    summary: str
    """What the next turn starts from."""
    after_seq: int
    """The last message that the summary covers."""
    facts_stored: int
    trigger: Trigger
    model: str | None
    input_tokens: int | None
    output_tokens: int | None


class FactsRead(Record):
    conversation_id: str
    facts_stored: int
    facts_refused: int
    """Proposals that the checks turned down. `list_refused_facts` says why."""
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class TranscriptMessage:
    """A message. Forgotten passages in `text` are blanked with spaces, so offsets match the transcript's."""

    id: str
    role: Role
    name: str | None
    text: str
    created_at: datetime
    unread: bool
    """False for a message that is there as context only."""
    offset: int = 0
    """Where `text` starts, in a message too long for a single call."""
    guest: str | None = None
    """The speaker's name, if someone other than the person wrote it in the role `user`."""

    @property
    def is_news(self) -> bool:
        """Whether facts may be learnt from it."""
        return self.unread and self.role == "user" and bool(self.text.strip())


@dataclass(frozen=True)
class KnownFact:
    id: str
    text: str
    topic: str | None
    from_customer: bool
    about: str | None = None
    source: int | None = None
    """The position of its message, if it was learnt in this reading."""


@dataclass(frozen=True)
class Proposal:
    """What a model thinks should change. Nothing in it is trusted."""

    text: str | None
    topic: str | None = None
    quote: str | None = None
    replaces: Sequence[str] = ()
    """Ids of known facts, or texts of earlier proposals."""
    confirms: str | None = None
    about: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class Evidence:
    """The person's words that a change rests on."""

    message_id: str
    span: Span
    said_at: datetime


@dataclass(frozen=True)
class Change:
    """One checked change to a person's facts.

    `text` alone adds a fact; with `replaces` it takes their place; `replaces` alone removes them; `confirms`
    names a fact that was said again, which takes the place of any that the change `replaces`. A customer's fact
    is disputed instead of replaced. A later change may name an earlier one by its `id`.
    """

    id: str
    evidence: Evidence
    text: str | None = None
    topic: str | None = None
    replaces: tuple[str, ...] = ()
    confirms: str | None = None
    about: str | None = None
    occurs_at: datetime | None = None
    weighty: bool | None = None
    yearly: bool = False


@dataclass(frozen=True)
class Refusal:
    message_id: str
    text: str | None
    quote: str | None
    reason: Reason


@dataclass(frozen=True)
class SummaryRequest:
    """Asks for a summary of `previous` followed by `messages`."""

    previous: str | None
    messages: list[TranscriptMessage]
    max_tokens: int


@dataclass(frozen=True)
class Reading:
    changes: list[Change] = field(default_factory=list)
    summary: str | None = None
    usage: Usage = field(default_factory=Usage)
    refusals: list[Refusal] = field(default_factory=list)
