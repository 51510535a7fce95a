"""Encodes a store again with another encoder.

Rows are rewritten in place from their own text, so what was forgotten stays forgotten, and each row's tag
says whether it has been done, so a run that is stopped can be taken up again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from fondly.identity import store as people
from fondly.recall.encoding import encoder_record
from fondly.recall.encoding.embeddings import Embedder
from fondly.recall.tables import fact_memories, memories
from fondly.storage.database import Database
from fondly.storage.joins import TEXT_OF_EMBEDDED_FACT
from fondly.text.secrets import mask_secrets

Progress = Callable[[int, int], None]
_BATCH = 64


@dataclass(frozen=True)
class Corpus:
    """A table with `embedding_columns`."""

    table: sa.Table
    text: sa.ColumnElement[str]
    heading: sa.ColumnElement[Any]
    """What was passed to `Embedder.passage` with the text."""
    owner: sa.Column[str]
    changed: Callable[[sa.Connection, str], None]
    """Locks the owner's row, and marks their cached indexes stale."""


def _person_changed(connection: sa.Connection, person_id: str) -> None:
    people.advance(connection, person_id, "index_epoch")


PERSONAL = (
    Corpus(memories, memories.c.text, memories.c.name, memories.c.end_user_id, _person_changed),
    Corpus(fact_memories, TEXT_OF_EMBEDDED_FACT, sa.null(), fact_memories.c.end_user_id, _person_changed),
)


def reindex(
    database: Database, embedder: Embedder, encoder: str, corpora: Sequence[Corpus], progress: Progress | None
) -> None:
    with database.read() as connection:
        if connection.scalar(encoder_record.RECORDED) == encoder and not _count_stale(
            connection, embedder, corpora
        ):
            return
    with database.write() as connection:
        encoder_record.record(connection, encoder, finished=False)
    done = 0
    while True:
        with database.write() as connection:
            _require_own_run(connection, encoder)
            if connection.dialect.name == "postgresql":
                # Writers check the encoder after inserting, so this waits for any that saw the old one.
                for corpus in corpora:
                    connection.exec_driver_sql(f"LOCK TABLE {corpus.table.name} IN SHARE MODE")
            left = _count_stale(connection, embedder, corpora)
            if not left:
                encoder_record.record(connection, encoder, finished=True)
                return
        total = done + left
        for corpus in corpora:
            after: tuple[Any, ...] = ()
            while rows := _stale_rows(database, embedder, corpus, after):
                _rewrite(database, embedder, encoder, corpus, rows)
                after, done = tuple(rows[-1][3:]), done + len(rows)
                if progress:
                    progress(done, max(done, total))


def _count_stale(connection: sa.Connection, embedder: Embedder, corpora: Sequence[Corpus]) -> int:
    counts = (sa.select(sa.func.count()).where(each.table.c.encoder != embedder.tag) for each in corpora)
    return sum(connection.execute(count).scalar_one() for count in counts)


def _stale_rows(
    database: Database, embedder: Embedder, corpus: Corpus, after: tuple[Any, ...]
) -> Sequence[Any]:
    key = list(corpus.table.primary_key)
    stale = sa.select(corpus.owner.label("owner"), corpus.text, corpus.heading, *key)
    stale = stale.where(corpus.table.c.encoder != embedder.tag).order_by(*key).limit(_BATCH)
    with database.read() as connection:
        return connection.execute(stale.where(sa.tuple_(*key) > after) if after else stale).all()


def _rewrite(
    database: Database, embedder: Embedder, encoder: str, corpus: Corpus, rows: Sequence[Any]
) -> None:
    codes = [embedder.passage(mask_secrets(text), heading) for _, text, heading, *_ in rows]
    with database.write() as connection:
        _require_own_run(connection, encoder)
        for owner in sorted({row.owner for row in rows}):
            corpus.changed(connection, owner)
        for (_, text, _, *key), code in zip(rows, codes, strict=True):
            same = [column == value for column, value in zip(corpus.table.primary_key, key, strict=True)]
            connection.execute(corpus.table.update().where(*same, corpus.text == text).values(code._asdict()))


def _require_own_run(connection: sa.Connection, encoder: str) -> None:
    """A later run towards yet another encoder takes over."""
    recorded = connection.scalar(encoder_record.RECORDED.with_for_update())
    if not encoder_record.is_underway(recorded, encoder):
        encoder_record.require(recorded, encoder)
