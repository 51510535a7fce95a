"""An agent's passages in memory, kept level with the database."""

import numpy as np
import sqlalchemy as sa

from fondly.knowledge.tables import knowledge_entries as entries
from fondly.knowledge.tables import knowledge_passages as passages
from fondly.knowledge.tables import knowledge_versions as versions
from fondly.recall.index.columns import Column
from fondly.recall.index.passages import PassageIndex
from fondly.recall.reindexing import Corpus

IN_SIGHT = entries.c.passages > 0
"""Leaves out an entry that is still being written, or is being deleted."""
_LOADED_AT_ONCE = 10_000
_SINCE = (
    sa.select(passages.c.seq, passages.c.entry_id, passages.c.terms, passages.c.vector, passages.c.tokens)
    .where(passages.c.agent_id == sa.bindparam("agent"), passages.c.encoder == sa.bindparam("tag"))
    .where(passages.c.seq > sa.bindparam("after"), passages.c.seq <= sa.bindparam("until"))
    .where(sa.exists().where(entries.c.id == passages.c.entry_id, IN_SIGHT))
    .order_by(passages.c.seq)
    .limit(_LOADED_AT_ONCE)
)


class KnowledgeIndex:
    """It holds no text: a lookup reads the few passages that it finds from the database."""

    def __init__(self, dimensions: int, epoch: int) -> None:
        self.epoch = epoch
        self.seq = 0
        self.index = PassageIndex(dimensions)
        self.seqs = Column(np.int64)

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self.seqs.nbytes

    def catch_up(self, connection: sa.Connection, agent_id: str, until: int, tag: int) -> None:
        bounds = {"agent": agent_id, "tag": tag, "until": until}
        while rows := connection.execute(_SINCE, bounds | {"after": self.seq}).all():
            seqs, entry_ids, terms, vectors, tokens = zip(*rows, strict=True)
            self.index.extend(entry_ids, terms, vectors, tokens)
            self.seqs.extend(seqs)
            self.seq = seqs[-1]
        self.seq = until


def invalidate(connection: sa.Connection, agent_id: str) -> None:
    """Has every process load this agent's passages afresh."""
    connection.execute(
        versions.update().where(versions.c.agent_id == agent_id).values(epoch=versions.c.epoch + 1)
    )


_TITLE = sa.select(entries.c.title).where(entries.c.id == passages.c.entry_id).scalar_subquery()
CORPUS = Corpus(passages, passages.c.text, _TITLE, passages.c.agent_id, invalidate)
