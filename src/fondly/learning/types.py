"""What a reader is given, and what it proposes."""

from dataclasses import dataclass, field
from datetime import datetime

from fondly._base.values import Role, Span
from fondly.models.chat import Usage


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


@dataclass(frozen=True)
class KnownFact:
    id: str
    text: str
    topic: str | None
    from_customer: bool


@dataclass(frozen=True)
class Evidence:
    message_id: str
    span: Span


@dataclass(frozen=True)
class Change:
    """One checked change to a person's facts.

    `text` alone adds a fact; with `replaces` it takes their place; `replaces` alone removes them; `confirms`
    names a fact that was said again, which takes the place of any that the change `replaces`. A later change
    may name an earlier one by its `id`.
    """

    id: str
    evidence: Evidence
    text: str | None = None
    topic: str | None = None
    replaces: tuple[str, ...] = ()
    confirms: str | None = None


@dataclass(frozen=True)
class SummaryOrder:
    """Asks for a summary of `previous` followed by `messages`."""

    previous: str | None
    messages: list[TranscriptMessage]
    max_tokens: int


@dataclass(frozen=True)
class Reading:
    changes: list[Change] = field(default_factory=list)
    summary: str | None = None
    usage: Usage = field(default_factory=Usage)
