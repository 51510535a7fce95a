"""Adding, listing and deleting an agent's knowledge."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sqlalchemy as sa

from fondly.agents.store import find_agent
from fondly.errors import InvalidInput, NotFound
from fondly.identity.access import Access
from fondly.ids import new_id
from fondly.knowledge.cutting import cut
from fondly.knowledge.documents import read_bytes, read_document, tidy
from fondly.knowledge.shelves import invalidate
from fondly.knowledge.types import KnowledgeEntry, NewEntry
from fondly.recall.coding import Code
from fondly.recall.service import Recall
from fondly.resources import Feature, Resources
from fondly.storage.database import Row, upsert
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.tables.knowledge import knowledge_entries as entries
from fondly.storage.tables.knowledge import knowledge_passages as passages
from fondly.storage.tables.knowledge import knowledge_versions as versions
from fondly.values import parse

Progress = Callable[[int, int], None]
"""Told how many passages have been encoded, and of how many."""


class Knowledge(Feature):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def read_file(self, path: str | os.PathLike[str], *, encoding: str | None = None) -> str:
        data = read_bytes(path, self.limits.requests.upload_bytes)
        return self.read(data, Path(path).name, encoding=encoding)

    def read(self, data: bytes, name: str, *, media_type: str = "", encoding: str | None = None) -> str:
        most = self.limits.agents.knowledge.entry_characters
        return read_document(data, name, most_characters=most, media_type=media_type, encoding=encoding).text

    def add(
        self, access: Access, agent_id: str, new: NewEntry, progress: Progress | None = None
    ) -> KnowledgeEntry:
        """All of it is stored or none. The same title and text again give the entry that is already there."""
        most = self.limits.agents.knowledge.entry_characters
        if len(new.text) > most:
            raise InvalidInput.about(
                "text", f"must be at most {most:,} characters. Split it into several entries"
            )
        new = parse(
            NewEntry, title=" ".join(tidy(new.title).split()), text=tidy(new.text), replace=new.replace
        )
        digest = hashlib.sha256(f"{new.title}\n{new.text}".encode()).hexdigest()
        same = entries.select().where(entries.c.agent_id == agent_id, entries.c.digest == digest)
        with self.database.read() as connection:
            find_agent(connection, access, agent_id)
            known = connection.execute(same).first()
        if known and not new.replace:
            return _as_entry(known)
        texts = cut(new.text)
        codes = self._encode(new.title, texts, progress)
        with self.database.write() as connection:
            find_agent(connection, access, agent_id, lock=True)
            last_seq = _reserve(connection, agent_id, len(texts))
            if new.replace:
                _delete(connection, agent_id, entries.c.title == new.title, entries.c.digest != digest)
            if known := connection.execute(same).first():
                return _as_entry(known)
            values = {
                "id": new_id("kno"),
                "agent_id": agent_id,
                "title": new.title,
                "digest": digest,
                "characters": len(new.text),
                "passages": len(texts),
                "created_at": self.now(),
            }
            entry = connection.execute(entries.insert().returning(entries), values).one()
            rows = [
                {"agent_id": agent_id, "seq": seq, "entry_id": entry.id, "text": text, **code._asdict()}
                for seq, (text, code) in enumerate(zip(texts, codes, strict=True), last_seq - len(texts) + 1)
            ]
            connection.execute(passages.insert(), rows)
            self._recall.require_encoder(connection)
        return _as_entry(entry)

    def _encode(self, title: str, texts: Sequence[str], progress: Progress | None) -> list[Code]:
        """On threads of its own, so that a long document never queues ahead of a turn."""
        coder, codes = self._recall.coder, []
        with ThreadPoolExecutor(
            min(4, os.cpu_count() or 1), thread_name_prefix="fondly-knowledge"
        ) as threads:
            for code in threads.map(lambda text: coder.passage(text, title), texts):
                codes.append(code)
                if progress:
                    progress(len(codes), len(texts))
        return codes

    def list(self, access: Access, agent_id: str, paging: Paging | None = None) -> Page[KnowledgeEntry]:
        with self.database.read() as connection:
            find_agent(connection, access, agent_id)
            query = entries.select().where(entries.c.agent_id == agent_id)
            return fetch_page(connection, query, [entries.c.id], paging, _as_entry)

    def delete(self, access: Access, agent_id: str, entry_id: str) -> None:
        with self.database.write() as connection:
            find_agent(connection, access, agent_id, lock=True)
            _reserve(connection, agent_id, 0)
            if not _delete(connection, agent_id, entries.c.id == entry_id):
                raise NotFound("There is no such knowledge entry.")


def _reserve(connection: sa.Connection, agent_id: str, count: int) -> int:
    """Locks the agent's knowledge, and returns the last of `count` new passage numbers."""
    statement = upsert(connection, versions).values(agent_id=agent_id, seq=count, epoch=0)
    statement = statement.on_conflict_do_update(
        index_elements=["agent_id"], set_={"seq": versions.c.seq + count}
    )
    last: int = connection.execute(statement.returning(versions.c.seq)).scalar_one()
    return last


def _delete(connection: sa.Connection, agent_id: str, *conditions: sa.ColumnElement[bool]) -> bool:
    deleted = connection.execute(entries.delete().where(entries.c.agent_id == agent_id, *conditions)).rowcount
    if deleted:
        invalidate(connection, agent_id)
    return bool(deleted)


def _as_entry(row: Row) -> KnowledgeEntry:
    return KnowledgeEntry(**row._mapping)
