"""Facts, as callers send and see them, and as they are stored."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from fondly._base.audience import Audience
from fondly._base.values import Input, Record, Reference, Span, StatedBy, Words
from fondly.storage.paging import PageSize, Paging
from fondly.text.secrets import looks_secret


def _fit_to_keep(text: str) -> str:
    if not text.strip(". 。\t\r\n"):
        raise ValueError("must hold some words")
    if looks_secret(text):
        raise ValueError(
            "looks like a password, a code, a key, or a card, account or identity number. "
            "Facts go to the model at every turn, so none may hold one"
        )
    return text.strip()


class FactText(Input):
    text: Annotated[Words, Field(max_length=500), AfterValidator(_fit_to_keep)]
    """One plain statement about the person, such as "Is learning Portuguese." It may not hold a secret."""


class NewFact(FactText):
    agent_id: Reference | None = None
    """Keeps it to this agent. Otherwise every agent recalls it."""


class FactPaging(Paging):
    limit: PageSize = 100
    include_replaced: bool = False
    """Also lists replaced facts that have not been purged yet."""


class Fact(Record):
    id: str
    text: str
    scope: Literal["person", "agent"]
    """`agent` means that only `agent_id` recalls it."""
    agent_id: str | None
    """The agent that learnt it, or that it was added for."""
    source: Literal["conversation", "customer"]
    """No conversation replaces a customer's fact."""
    stated_by: StatedBy | None
    """`end_user` when the person's own key stated or corrected it. Null for a learnt fact."""
    said_at: datetime
    """When it was last said or stated. For imported history, this is the message's time."""
    created_at: datetime
    updated_at: datetime
    """When it was replaced, else last corrected, else created."""
    confirmed_at: datetime | None
    """When a conversation last repeated it."""
    replaced_at: datetime | None
    replaced_by: str | None


class FactSource(Record):
    """Words of the person's that a fact was learnt from."""

    message_id: str
    conversation_id: str
    text: str
    created_at: datetime


class FactsDeleted(Record):
    facts_deleted: int


class StoredFact(NamedTuple):
    """A row of `facts`, whose columns `tables.py` explains."""

    id: str
    end_user_id: str
    seq: int
    text: str
    digest: str
    topic: str | None
    scope: Literal["person", "agent"]
    agent_id: str | None
    source: Literal["conversation", "customer"]
    stated_by: StatedBy | None
    everyone: bool
    said_at: datetime
    created_at: datetime
    updated_at: datetime
    confirmed_at: datetime | None
    replaced_at: datetime | None
    replaced_by: str | None

    @property
    def audience(self) -> Audience:
        return Audience(self.agent_id, private=self.scope == "agent", everyone=self.everyone)

    def public(self) -> Fact:
        return Fact(**self._asdict())


class Citation(NamedTuple):
    """A stretch of a message that a fact was learnt from."""

    fact_id: str
    message_id: str
    span_start: int
    span_end: int

    @property
    def span(self) -> Span:
        return self.span_start, self.span_end


class ForgottenFact(NamedTuple):
    """All that is left of it."""

    digest: str
    kept_to: str
    forgotten_at: datetime
