"""Episodes as callers ask for and see them, and their stored titles."""

from datetime import datetime
from typing import NamedTuple, Self

from pydantic import model_validator

from fondly._base.values import Input, LastMoment, Moment, Record, Reference


class TimelineQuery(Input):
    since: Moment | None = None
    """Leaves out episodes that ended before this."""
    until: LastMoment | None = None
    """Leaves out episodes that began after this."""
    agent_id: Reference | None = None
    """Draws on what this agent recalls. By default, on what is shared."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since must not be after until")
        return self


class Episode(Record):
    """Talk on one subject, over days or weeks."""

    id: str
    """It lasts as long as the episode begins with the same words."""
    title: str
    """The person's own most telling words, until a model has written one."""
    summary: str | None
    """Null until a model has written one."""
    started_at: datetime
    ended_at: datetime
    """The times of its first and last messages."""
    weight: float
    """How much it matters in their life, from 0 to 1."""
    highlights: list[str]
    """Up to three of the person's most telling passages, in time order."""
    message_ids: list[str]
    """Of both speakers, in time order."""
    conversation_ids: list[str]

    def as_line(self) -> str:
        """Its dates in UTC, weight, title and summary."""
        days = " to ".join(dict.fromkeys(f"{each:%Y-%m-%d}" for each in (self.started_at, self.ended_at)))
        return f"[{days}, weight {self.weight:.2f}] {self.title}" + (
            f": {self.summary}" if self.summary else ""
        )


class StoredTitle(NamedTuple):
    """A row of `episode_titles`, whose columns `tables.py` explains."""

    id: str
    end_user_id: str
    message_ids: list[str]
    size: int
    agent_id: str | None = None
    title: str | None = None
    summary: str | None = None
    lease_until: datetime | None = None
