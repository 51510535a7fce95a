"""Forgetting a name or a subject, as callers ask for it and see it."""

from typing import Annotated

from pydantic import AfterValidator, Field, StrictBool

from fondly._base.values import Input, Record, Words
from fondly.facts.types import Fact


def _names_something(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("must hold a name or a subject")
    return " ".join(text.split())


class Subject(Input):
    about: Annotated[Words, Field(max_length=200), AfterValidator(_names_something)]
    """A name or a subject in any language, such as "Tobias" or "my divorce"."""
    dry_run: StrictBool = False
    """Only shows what would be forgotten."""


class ForgottenSpan(Record):
    """One stretch of a message."""

    message_id: str
    conversation_id: str
    start: int
    """Where it starts in the message's content, in Unicode code points."""
    end: int
    text: str


class Forgotten(Record):
    """What was forgotten, or in a dry run what would be."""

    facts: list[Fact]
    """Oldest first, replaced ones included."""
    spans: list[ForgottenSpan]
    """Oldest first."""
