"""Imports a file for one person. All of it is checked before any of it is stored."""

from pathlib import Path
from zipfile import is_zipfile
from zoneinfo import ZoneInfo

from fondly._base.access import Access
from fondly._base.values import parse
from fondly.conversations import store as conversations
from fondly.conversations.service import Conversations
from fondly.errors import InvalidInput
from fondly.identity import store as people
from fondly.identity.types import EndUserChanges
from fondly.recall.service import Recall
from fondly.resources import Resources, Service
from fondly.transfer.archives import sources_in
from fondly.transfer.dates import Dates
from fondly.transfer.exported import ExportFile, is_export
from fondly.transfer.files import InputFile
from fondly.transfer.reading import FileReader
from fondly.transfer.restoring import Restoration
from fondly.transfer.store import batches
from fondly.transfer.storing import HistoryWriter
from fondly.transfer.survey import Survey
from fondly.transfer.types import ImportOptions, Progress, Report


class Importer(Service):
    def __init__(self, resources: Resources, recall: Recall, appender: Conversations) -> None:
        super().__init__(resources)
        self._recall = recall
        self._appender = appender

    def run(
        self, access: Access, path: Path, user_id: str | None, options: ImportOptions, progress: Progress
    ) -> Report:
        """Running it again adds only what earlier runs didn't. Only Fondly's own export needs no `user_id`."""
        with sources_in(path, options.encoding, self.limits.imports) as sources:
            if path.is_file() and not is_zipfile(path) and is_export(sources[0]):
                return Restoration(self.resources, self._recall, ExportFile(sources[0])).run(
                    access, user_id, progress
                )
            if user_id is None:
                raise InvalidInput("Say whose history this is, with --user.")
            return self._import(access, sources, user_id, options, progress)

    def allow_reading(self, access: Access, conversation_id: str) -> bool:
        """Opens a conversation to the reading of facts, unless it or its agent is set against that."""
        with self.database.write() as connection:
            conversation = conversations.lock(connection, access, conversation_id)
            agent = conversations.agent_of(connection, conversation)
            allowed = bool(agent.extract_facts if agent else conversation.auto_create_memories)
            conversations.update(connection, conversation_id, auto_read=allowed)
        return allowed

    def _import(
        self,
        access: Access,
        sources: list[InputFile],
        user_id: str,
        options: ImportOptions,
        progress: Progress,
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
            person = people.ensure(connection, access, user_id, self.now())
        storing, final = (
            HistoryWriter(self.resources, self._recall, self._appender, person, survey),
            reading(),
        )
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
