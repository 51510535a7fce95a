"""What an import is told, what it reads, and what it reports."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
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
    timezone: str | None = None
    conversation: str | None = None
    all_branches: bool = False
    skip_bad_rows: bool = False
    roles: Sequence[str] = ()
    """The file's own names for the two sides, each like `visitor*=user`."""
    only: Sequence[str] = ()
    """What a file of several people calls the one to import."""


@dataclass(frozen=True)
class Thread:
    """A conversation in another product's file."""

    key: str
    title: str | None
    started_at: datetime | None = None
    is_named: bool = True
    """False when another file may give the same key to another conversation."""
    is_remembered: bool = True


@dataclass(frozen=True)
class Incoming:
    """A message from another product's file."""

    thread: Thread
    mark: str
    """Equal whenever this same message is read again, and for no other."""
    message: NewMessage
    people: Mapping[str, str] = field(default_factory=dict)
    """Whose it is, by each field that says so."""
    own_time: datetime | None = None
    """The time in its row, in the zone that it was written in."""
    follows: str | None = None
    """The message before it, where that need not be the one before it in the file."""
    former_mark: str | None = None
    """The mark that release 0.1.0 gave it, where that differs."""


@dataclass
class Report:
    messages: int = 0
    already_imported: int = 0
    facts: int = 0
    conversation_ids: list[str] = field(default_factory=list)
    """The file's conversations, whether or not this run added to them."""
    left_out: Counter[str] = field(default_factory=Counter)
    unremembered: int = 0
    """Conversations that the file says not to remember."""
    bad_rows: list[str] = field(default_factory=list)
    unused_fields: set[str] = field(default_factory=set)


class BadRow(InvalidInput):
    @classmethod
    def at(cls, place: str, cause: object) -> "BadRow":
        return cls(f"{place}: {cause}")


def past_limit(what: str, most: int, name: str) -> BadRow:
    return BadRow(
        f"{what} must be at most {most:,}. FONDLY_LIMITS__IMPORTS__{name.upper()} raises that limit."
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


def quoted(value: object) -> str:
    """Enough of a value to find it by."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "…")
