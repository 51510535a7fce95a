"""A person's facts as one viewer may recall them, in a small index of their own."""

from datetime import date, datetime
from typing import NamedTuple

import sqlalchemy as sa

from fondly._base.audience import Audience, Viewer
from fondly._base.values import Span, StatedBy
from fondly.recall.index.passages import PassageIndex
from fondly.recall.types import Memory, RecallScope
from fondly.storage.joins import SOURCES_OF_REPLACED_FACTS, STANDING_FACTS_WITH_EMBEDDINGS
from fondly.storage.records import records
from fondly.text.occasions import end_of
from fondly.text.secrets import mask_secrets

_ROW_OBJECT_BYTES = 1200


class _EmbeddedFact(NamedTuple):
    id: str
    text: str
    stated_by: StatedBy | None
    said_at: datetime
    about: str | None
    disputed_by: str | None
    occurs_at: datetime | None
    yearly: bool
    agent_id: str | None
    scope: str
    everyone: bool
    token_count: int
    terms: bytes
    vector: bytes
    tokens: bytes


class _ReplacedSource(NamedTuple):
    message_id: str
    span_start: int
    span_end: int
    agent_id: str | None
    scope: str
    everyone: bool


class FactIndex:
    def __init__(self, connection: sa.Connection, scope: RecallScope, dimensions: int, tag: int) -> None:
        self.version = (scope.facts_version, scope.index_epoch)
        self.index = PassageIndex(dimensions)
        self.rows: list[_EmbeddedFact] = []
        self.row_of: dict[str, int] = {}
        self.outdated: dict[str, list[Span]] = {}
        """By message, the passages that replaced facts came from."""
        self.nbytes = 0
        if scope.facts_version == 0:
            return
        standing = connection.execute(STANDING_FACTS_WITH_EMBEDDINGS, {"person": scope.person_id, "tag": tag})
        self.rows = [row for row in records(_EmbeddedFact, standing) if _visible(scope.viewer, row)]
        self.row_of = {fact.id: row for row, fact in enumerate(self.rows, 1)}
        if self.rows:
            columns = (
                [getattr(row, name) for row in self.rows] for name in ("id", "terms", "vector", "tokens")
            )
            self.index.extend(*columns)
        replaced = connection.execute(SOURCES_OF_REPLACED_FACTS, {"person": scope.person_id})
        for source in records(_ReplacedSource, replaced):
            if _visible(scope.viewer, source):
                self.outdated.setdefault(source.message_id, []).append((source.span_start, source.span_end))
        self.nbytes = self.index.nbytes + _ROW_OBJECT_BYTES * (len(self.rows) + len(self.outdated))

    def lapsed_on(self, fact_id: str, now: datetime) -> date | None:
        """Not for what was told afterwards, which already reads as past. `now` is in the person's time zone."""
        fact = self.rows[self.row_of[fact_id] - 1]
        if fact.occurs_at is None or fact.yearly or fact.occurs_at > now:
            return None
        end = end_of(fact.text, start := fact.occurs_at.astimezone(now.tzinfo), fact.said_at)
        return start.date() if end <= now and (fact.stated_by or fact.said_at < end) else None

    def memory(self, row: int, score: float, channels: dict[str, float]) -> Memory:
        fact = self.rows[row - 1]
        return Memory(
            id=f"mem_{fact.id.removeprefix('fact_')}",
            kind="fact",
            content=mask_secrets(fact.text),
            role=None,
            message_id=None,
            fact_id=fact.id,
            stated_by=fact.stated_by,
            about=fact.about,
            disputed_by=fact.disputed_by if fact.disputed_by in self.row_of else None,
            conversation_id=None,
            created_at=fact.said_at,
            emotions=[],
            score=score,
            channels=channels,
        )


def _visible(viewer: Viewer, fact: _EmbeddedFact | _ReplacedSource) -> bool:
    return viewer.sees(Audience(fact.agent_id, private=fact.scope == "agent", everyone=fact.everyone))
