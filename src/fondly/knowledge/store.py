"""Adding, listing and deleting an agent's knowledge."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from fondly._base.forking import ProcessLocal
from fondly._base.ids import new_id
from fondly._base.values import made_storable, parse
from fondly.agents.store import find_agent
from fondly.errors import Conflict, FondlyError, InvalidInput, NotFound
from fondly.identity.access import Access
from fondly.knowledge import writing
from fondly.knowledge.chunking import cut
from fondly.knowledge.index import IN_SIGHT, invalidate
from fondly.knowledge.types import EntryNaming, KnowledgeEntry, NewEntry
from fondly.recall.encoding.embeddings import Embedding
from fondly.recall.service import Recall
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.tables.knowledge import knowledge_entries as entries
from fondly.storage.tables.knowledge import knowledge_passages as passages
from fondly.text.documents import read_bytes, read_file, read_markdown
from fondly.text.reading import tidy

Progress = Callable[[int, int], None]
"""Told how many passages have been encoded, and of how many."""

_PASSAGES_AT_ONCE = 128


class Knowledge(Service):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall
        # However many documents arrive together, they take turns, a batch each.
        self._encoding = ProcessLocal(threading.Lock)

    def add(self, access: Access, agent_id: str, new: NewEntry) -> KnowledgeEntry:
        """All of it is stored or none. The same title and text again give the entry that is already there."""
        self._require_agent(access, agent_id)
        text = read_markdown(new.text, self.limits.agents.knowledge.entry_characters).text
        return self._add(access, agent_id, new, text, None)

    def add_file(
        self,
        access: Access,
        agent_id: str,
        path: str | os.PathLike[str],
        *,
        title: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        progress: Progress | None = None,
    ) -> KnowledgeEntry:
        data, name = read_bytes(path, self.limits.requests.upload_bytes), made_storable(Path(path).name)
        naming = parse(EntryNaming, title=title or name, replace=replace)
        return self.add_upload(access, agent_id, naming, data, name, encoding=encoding, progress=progress)

    def add_upload(
        self,
        access: Access,
        agent_id: str,
        naming: EntryNaming,
        data: bytes,
        name: str,
        *,
        media_type: str = "",
        charset: str | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> KnowledgeEntry:
        self._require_agent(access, agent_id)
        limits = self.limits.agents.knowledge
        document = read_file(
            data,
            name,
            most_characters=limits.entry_characters,
            most_pages=limits.pdf_pages,
            media_type=media_type,
            charset=charset,
            encoding=encoding,
        )
        entry = self._add(access, agent_id, naming, document.text, progress)
        return entry.model_copy(update={"unread_pages": [*document.unread_pages] or None})

    def _require_agent(self, access: Access, agent_id: str) -> None:
        with self.database.read() as connection:
            find_agent(connection, access, agent_id)

    def _add(
        self, access: Access, agent_id: str, naming: EntryNaming, text: str, progress: Progress | None
    ) -> KnowledgeEntry:
        title = parse(EntryNaming, title=" ".join(tidy(naming.title).split())).title
        if not (texts := cut(text)):
            raise InvalidInput.about("text", "holds nothing that a reader would see")
        digest = hashlib.sha256(f"{title}\n{text}".encode()).hexdigest()
        with self.database.read() as connection:
            if not naming.replace and (known := _known(connection, agent_id, digest, texts)):
                return _as_entry(known)
        entry_id = new_id("kno")
        own = entries.update().where(entries.c.id == entry_id)
        try:
            for start in range(0, len(texts), _PASSAGES_AT_ONCE):
                batch = texts[start : start + _PASSAGES_AT_ONCE]
                codes = self._encode(title, batch)
                if progress:
                    progress(start + len(batch), len(texts))
                with self.database.write() as connection:
                    find_agent(connection, access, agent_id, lock=True)
                    writing.reserve(connection, agent_id, 0)
                    if not start:
                        writing.begin(connection, agent_id, entry_id, title, len(text), self.now())
                    elif _stored(connection, entry_id) != start:
                        raise Conflict("Adding the entry stood still for too long. Add it again.")
                    connection.execute(own.values(created_at=self.now()))
                    writing.append(connection, agent_id, entry_id, batch, codes)
                    self._recall.require_encoder(connection)
                    if start + len(batch) == len(texts):
                        entry = _publish(connection, agent_id, entry_id, title, digest, texts, naming.replace)
        except BaseException:
            with suppress(FondlyError):
                with self.database.write() as connection:
                    writing.withdraw(connection, agent_id, entries.c.id == entry_id, ~IN_SIGHT)
                writing.sweep(self.database, agent_id, self.now())
            raise
        writing.sweep(self.database, agent_id, self.now())
        return _as_entry(entry)

    def _encode(self, title: str, texts: Sequence[str]) -> list[Embedding]:
        """On threads of its own, so that a long document never queues ahead of a turn."""
        embedder, count = self._recall.embedder, min(4, os.cpu_count() or 1)
        with self._encoding.get(), ThreadPoolExecutor(count, "fondly-knowledge") as threads:
            return list(threads.map(lambda text: embedder.passage(text, title), texts))

    def list(self, access: Access, agent_id: str, paging: Paging | None = None) -> Page[KnowledgeEntry]:
        with self.database.read() as connection:
            find_agent(connection, access, agent_id)
            query = entries.select().where(entries.c.agent_id == agent_id, IN_SIGHT)
            return fetch_page(connection, query, [entries.c.id], paging, _as_entry)

    def delete(self, access: Access, agent_id: str, entry_id: str) -> None:
        with self.database.write() as connection:
            find_agent(connection, access, agent_id, lock=True)
            writing.reserve(connection, agent_id, 0)
            found = writing.withdraw(connection, agent_id, entries.c.id == entry_id, IN_SIGHT)
        writing.sweep(self.database, agent_id, self.now())
        if not found:
            raise NotFound("There is no such knowledge entry.")


def _publish(
    connection: sa.Connection,
    agent_id: str,
    entry_id: str,
    title: str,
    digest: str,
    texts: Sequence[str],
    replace: bool,
) -> Row:
    known = _known(connection, agent_id, digest, texts)
    outdated = entries.c.title == title if replace else entries.c.digest == digest
    writing.withdraw(connection, agent_id, outdated, IN_SIGHT, entries.c.id != (known.id if known else ""))
    if known:
        writing.withdraw(connection, agent_id, entries.c.id == entry_id)
        return known
    if len(texts) > _PASSAGES_AT_ONCE:  # Lookups have passed over its earlier batches.
        invalidate(connection, agent_id)
    finished = entries.update().where(entries.c.id == entry_id).values(digest=digest, passages=len(texts))
    return connection.execute(finished.returning(entries)).one()


def _known(connection: sa.Connection, agent_id: str, digest: str, texts: Sequence[str]) -> Row | None:
    """The entry with this title and text, unless an older release cut it differently."""
    same = entries.select().where(entries.c.agent_id == agent_id, entries.c.digest == digest)
    if (entry := connection.execute(same).first()) is None:
        return None
    stored = sa.select(passages.c.text).where(passages.c.entry_id == entry.id)
    return entry if set(connection.scalars(stored)) == set(texts) else None


def _stored(connection: sa.Connection, entry_id: str) -> int | None:
    return connection.scalar(sa.select(sa.func.count()).where(passages.c.entry_id == entry_id))


def _as_entry(row: Row) -> KnowledgeEntry:
    return KnowledgeEntry(**row._mapping)
