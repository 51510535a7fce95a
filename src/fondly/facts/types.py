"""Facts, as callers send and see them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from fondly._base.values import Input, Record, Reference, StatedBy, Words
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
