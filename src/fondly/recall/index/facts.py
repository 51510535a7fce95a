"""A person's facts as one viewer may recall them, in a small index of their own."""

from typing import Any

import sqlalchemy as sa

from fondly._base.audience import Audience, Viewer
from fondly._base.values import Span
from fondly.recall.index.passages import PassageIndex
from fondly.recall.scope import RecallScope
from fondly.recall.types import Memory
from fondly.storage.database import Row
from fondly.storage.tables.facts import fact_sources, facts
from fondly.storage.tables.memories import fact_memories
from fondly.text.secrets import mask_secrets

_AUDIENCE = (facts.c.agent_id, facts.c.scope, facts.c.everyone)
_THEIRS = facts.c.end_user_id == sa.bindparam("person")
_STANDING = (
    sa.select(*_AUDIENCE, facts.c.id, facts.c.text, facts.c.stated_by, facts.c.said_at, fact_memories)
    .join_from(facts, fact_memories)
    .where(_THEIRS, facts.c.replaced_at.is_(None), fact_memories.c.encoder == sa.bindparam("tag"))
    .order_by(facts.c.seq)
)
_SOURCES = (
    sa.select(*_AUDIENCE, facts.c.replaced_at, fact_sources).join_from(facts, fact_sources).where(_THEIRS)
)
_ROW_OBJECT_BYTES = 1200


class FactIndex:
    def __init__(self, connection: sa.Connection, scope: RecallScope, dimensions: int, tag: int) -> None:
        self.version = (scope.facts_version, scope.index_epoch)
        self.index = PassageIndex(dimensions)
        self.rows: list[Any] = []
        self.outdated: dict[str, list[Span]] = {}
        """By message, the passages that replaced facts came from."""
        self.nbytes = 0
        if scope.facts_version == 0:
            return
        standing = connection.execute(_STANDING, {"person": scope.person_id, "tag": tag})
        self.rows = [row for row in standing if _visible(scope.viewer, row)]
        if self.rows:
            columns = (
                [getattr(row, name) for row in self.rows] for name in ("id", "terms", "vector", "tokens")
            )
            self.index.extend(*columns)
        for row in connection.execute(
            _SOURCES.where(facts.c.replaced_at.is_not(None)), {"person": scope.person_id}
        ):
            if _visible(scope.viewer, row):
                self.outdated.setdefault(row.message_id, []).append((row.span_start, row.span_end))
        self.nbytes = self.index.nbytes + _ROW_OBJECT_BYTES * (len(self.rows) + len(self.outdated))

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
            conversation_id=None,
            created_at=fact.said_at,
            emotions=[],
            score=score,
            channels=channels,
        )


def _visible(viewer: Viewer, fact: Row) -> bool:
    return viewer.sees(Audience(fact.agent_id, private=fact.scope == "agent", everyone=fact.everyone))
