"""Imports a file for one person. All of it is checked before any of it is stored."""

from pathlib import Path
from zipfile import is_zipfile
from zoneinfo import ZoneInfo

from fondly._base.values import parse
from fondly.conversations import rows
from fondly.core import Core
from fondly.errors import InvalidInput
from fondly.identity.access import Access
from fondly.identity.people import EndUserChanges, ensure_person
from fondly.resources import Service
from fondly.transfer.archives import sources_in
from fondly.transfer.dates import Dates
from fondly.transfer.exported import ExportFile, is_export
from fondly.transfer.files import InputFile
from fondly.transfer.marks import batches
from fondly.transfer.reading import FileReader
from fondly.transfer.restoring import Restoration
from fondly.transfer.storing import HistoryWriter
from fondly.transfer.survey import Survey
from fondly.transfer.types import ImportOptions, Progress, Report


class Importer(Service):
    def __init__(self, core: Core, access: Access) -> None:
        super().__init__(core.resources)
        self._core = core
        self._access = access

    def run(self, path: Path, user_id: str | None, options: ImportOptions, progress: Progress) -> Report:
        """Running it again adds only what earlier runs didn't. Only Fondly's own export needs no `user_id`."""
        with sources_in(path, options.encoding, self.limits.imports) as sources:
            if path.is_file() and not is_zipfile(path) and is_export(sources[0]):
                return Restoration(self._core, self._access, ExportFile(sources[0])).run(user_id, progress)
            if user_id is None:
                raise InvalidInput("Say whose history this is, with --user.")
            return self._import(sources, user_id, options, progress)

    def allow_reading(self, conversation_id: str) -> bool:
        """Opens a conversation to the reading of facts, unless it or its agent is set against that."""
        with self.database.write() as connection:
            conversation = rows.lock_conversation(connection, self._access, conversation_id)
            agent = rows.agent_of(connection, self._access, conversation)
            allowed = bool(agent.extract_facts if agent else conversation.auto_create_memories)
            rows.update_conversation(connection, conversation_id, auto_read=allowed)
        return allowed

    def _import(
        self, sources: list[InputFile], user_id: str, options: ImportOptions, progress: Progress
    ) -> Report:
        zone = (
            None
            if options.timezone is None
            else ZoneInfo(parse(EndUserChanges, timezone=options.timezone).timezone)
        )
        dates = Dates(options.date_order, zone, self.now().date())

        def reading() -> FileReader:
            return FileReader(options, dates, self.limits)

        survey, is_theirs = Survey(reading().messages(sources)), None
        dates.settle()
        everyone = survey.total
        if options.only:
            is_theirs = survey.people.chooser(options.only)
        else:
            survey.people.require_one()
        # Marks hold times, which a later row may have settled otherwise than they were first read.
        if options.only or dates.were_in_doubt:
            survey = Survey(filter(is_theirs, reading().messages(sources)))
        with self.database.write() as connection:
            person = ensure_person(connection, self._access, user_id, self.now())
        storing, final = HistoryWriter(self._core, person, survey), reading()
        storing.begin()
        report = final.report
        progress(0, survey.total)
        for batch in batches(filter(is_theirs, final.messages(sources))):
            added = storing.store(batch)
            report.messages += added
            report.already_imported += len(batch) - added
            progress(report.messages + report.already_imported, survey.total)
        report.left_out["of other people"] = everyone - survey.total
        report.unremembered = sum(not thread.is_remembered for thread in survey.threads.values())
        report.conversation_ids = storing.conversation_ids()
        return report
