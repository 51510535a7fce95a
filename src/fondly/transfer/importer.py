"""Imports a file for one person. All of it is checked before any of it is stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from fondly.conversations import rows
from fondly.conversations.transcripts import Draft
from fondly.conversations.types import NewConversation
from fondly.core import Core
from fondly.errors import InvalidInput
from fondly.identity.access import Access
from fondly.identity.people import EndUserChanges, ensure_person, lock_person
from fondly.resources import Feature
from fondly.storage.database import Row
from fondly.storage.tables.conversations import conversations
from fondly.transfer.dates import Dates
from fondly.transfer.exported import ExportFile, is_export
from fondly.transfer.files import Source, sources_in
from fondly.transfer.marks import batches, claim_marks, known_marks
from fondly.transfer.reading import Reading
from fondly.transfer.restoring import Restoration
from fondly.transfer.types import ImportOptions, Incoming, Progress, Report
from fondly.values import parse


class Importer(Feature):
    def __init__(self, core: Core, access: Access) -> None:
        super().__init__(core.resources)
        self._core = core
        self._access = access

    def run(self, path: Path, user_id: str | None, options: ImportOptions, progress: Progress) -> Report:
        """Running it again adds only what earlier runs didn't. Only Fondly's own export needs no `user_id`."""
        sources = sources_in(path, options.encoding)
        if is_export(sources[0]):
            return Restoration(self._core, self._access, ExportFile(sources[0])).run(user_id, progress)
        if user_id is None:
            raise InvalidInput("Say whose history this is, with --user.")
        zone = ZoneInfo(parse(EndUserChanges, timezone=options.timezone).timezone)
        dates = Dates(options.date_order, zone, self.now().date())
        check = Reading(options, dates, self.limits.requests)
        total = sum(1 for _ in _all_messages(check, sources))
        dates.settle()
        if not total:
            return check.report
        with self.database.write() as connection:
            person = ensure_person(connection, self._access, user_id, self.now())
        reading = Reading(options, dates, self.limits.requests)
        report, threads = reading.report, set[str]()
        progress(0, total)
        for batch in batches(_all_messages(reading, sources)):
            added = self._store(person, batch)
            threads.update(each.thread for each in batch)
            report.messages += added
            report.already_imported += len(batch) - added
            progress(report.messages + report.already_imported, total)
        with self.database.read() as connection:
            theirs = conversations.select().where(conversations.c.end_user_id == person.id)
            oldest_first = connection.execute(theirs.order_by(conversations.c.created_at))
            report.conversation_ids = [row.id for row in oldest_first if row.import_key in threads]
        return report

    def allow_reading(self, conversation_id: str) -> bool:
        """Opens a conversation to the reading of facts, unless it or its agent is set against that."""
        with self.database.write() as connection:
            conversation = rows.lock_conversation(connection, self._access, conversation_id)
            agent = rows.agent_of(connection, self._access, conversation)
            allowed = bool(agent.extract_facts if agent else conversation.auto_create_memories)
            rows.update_conversation(connection, conversation_id, auto_read=allowed)
        return allowed

    def _store(self, person: Row, batch: Sequence[Incoming]) -> int:
        with self.database.read() as connection:
            known = known_marks(connection, person.id, (each.mark for each in batch))
        fresh = list({each.mark: each for each in batch if each.mark not in known}.values())
        if not fresh:
            return 0
        encoded = self._core.transcripts.encode([each.message for each in fresh], person.timezone)
        threads: dict[tuple[str, str | None], list[Draft]] = defaultdict(list)
        with self.database.write() as connection:
            lock_person(connection, person.id)
            # Another run may have stored some of them while these were being encoded.
            claimed = claim_marks(connection, person.id, (each.mark for each in fresh))
            for each, code in zip(fresh, encoded, strict=True):
                if each.mark in claimed:
                    threads[each.thread, each.title].append(Draft(each.message, code))
            for (thread, title), drafts in threads.items():
                self._append(connection, person.id, thread, title, drafts)
        return len(claimed)

    def _append(
        self,
        connection: sa.Connection,
        person_id: str,
        thread: str,
        title: str | None,
        drafts: Sequence[Draft],
    ) -> None:
        times = [draft.message.created_at or self.now() for draft in drafts]
        it = conversations.select().where(
            conversations.c.end_user_id == person_id, conversations.c.import_key == thread
        )
        if connection.execute(it).first() is None:
            new = NewConversation(user_id=person_id)
            rows.insert_conversation(connection, person_id, new, min(times), import_key=thread, title=title)
        conversation = connection.execute(it).one()
        changes = {"created_at": min(conversation.created_at, *times), "auto_read": False}
        if all(draft.message.created_at for draft in drafts):
            changes["updated_at"] = max(conversation.updated_at, *times)
        self._core.transcripts.append(connection, conversation, None, drafts, **changes)


def _all_messages(reading: Reading, sources: Sequence[Source]) -> Iterator[Incoming]:
    return (message for source in sources for message in reading.messages(source))
