"""What an import is told, what it reads, and what it reports."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fondly.conversations.types import NewMessage
from fondly.errors import InvalidInput

DateOrder = Literal["dmy", "mdy", "ymd"]
Progress = Callable[[int, int], None]
"""Is told how many messages are done, and how many there are."""

BATCH = 64


@dataclass(frozen=True)
class ImportOptions:
    encoding: str | None = None
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    conversation: str | None = None
    all_branches: bool = False
    skip_bad_rows: bool = False


@dataclass(frozen=True)
class Incoming:
    """A message from another product's file."""

    thread: str
    """Equal for messages of one conversation."""
    title: str | None
    mark: str
    """Equal whenever this same message is read again, and for no other."""
    message: NewMessage


@dataclass
class Report:
    messages: int = 0
    already_imported: int = 0
    facts: int = 0
    conversation_ids: list[str] = field(default_factory=list)
    """The file's conversations, whether or not this run added to them."""
    left_out: Counter[str] = field(default_factory=Counter)
    bad_rows: list[str] = field(default_factory=list)
    unused_fields: set[str] = field(default_factory=set)


class BadRow(InvalidInput):
    @classmethod
    def at(cls, place: str, cause: object) -> "BadRow":
        return cls(f"{place}: {cause}")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


def quoted(value: object) -> str:
    """Enough of a value to find it by."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "…")
