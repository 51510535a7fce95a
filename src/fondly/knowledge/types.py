"""Knowledge entries, as callers send and see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fondly._base.values import Flag, Input, Name, Record, Words


class EntryNaming(Input):
    title: Name
    replace: Flag = False
    """Deletes the agent's other entries of this title, in the same step."""


class NewEntry(EntryNaming):
    text: Words
    """Plain text or Markdown."""


class KnowledgeEntry(Record):
    id: str
    agent_id: str
    title: str
    characters: int
    passages: int
    """How many pieces it was cut into."""
    created_at: datetime
    unread_pages: list[int] | None = None
    """In the answer to adding a PDF: the pages that are pictures, and so were not read. Otherwise null."""


@dataclass(frozen=True)
class UploadedFile:
    naming: EntryNaming
    name: str
    data: bytes
    encoding: str | None = None
    """What the caller says that it is in."""
    media_type: str = ""
    charset: str | None = None
    """What came with its media type."""


class KnowledgeHit(Record):
    id: str
    title: str
    score: float


class KnowledgeLookup(Record):
    query: str
    outcome: Literal["found", "nothing", "error"]
    entries: list[KnowledgeHit]
