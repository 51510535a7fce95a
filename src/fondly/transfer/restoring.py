"""Restores Fondly's own export. It adds what is missing, and changes nothing that is already there."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from fondly._base.audience import Audience
from fondly.conversations import rows
from fondly.core import Core
from fondly.errors import Conflict
from fondly.facts import rows as fact_rows
from fondly.identity import tombstones
from fondly.identity.access import Access
from fondly.identity.people import lock_person
from fondly.recall.types import Placement, Utterance
from fondly.resources import Service
from fondly.storage.database import Row, upsert
from fondly.storage.tables.conversations import conversations, messages, relations
from fondly.storage.tables.facts import fact_sources, facts, forgotten_facts
from fondly.storage.tables.identity import end_users
from fondly.storage.tables.knowledge import unanswered_calls
from fondly.text.secrets import mask_answer
from fondly.transfer.exported import ExportedConversation, ExportedFact, ExportedMessage, ExportFile
from fondly.transfer.marks import batches, claim_marks, known_marks
from fondly.transfer.restored_person import Destination, prepare_destination
from fondly.transfer.types import Progress, Report


class Restoration(Service):
    _to: Destination

    def __init__(self, core: Core, access: Access, export: ExportFile) -> None:
        super().__init__(core.resources)
        self._core = core
        self._access = access
        self._export = export

    def run(self, user_id: str | None, progress: Progress) -> Report:
        self._to = prepare_destination(self._core, self._access, self._export, user_id)
        report, total = Report(), self._export.message_count
        progress(0, total)
        try:
            self._restore_records()
            for conversation in self._export.conversations():
                if self._open(conversation):
                    report.conversation_ids.append(self._to.id_for(conversation.id))
                contents = ["", *(each.content for each in conversation.messages)]
                before = {each.id: text for each, text in zip(conversation.messages, contents, strict=False)}
                for batch in batches(conversation.messages):
                    added = self._restore_messages(conversation, batch, before)
                    report.messages += added
                    report.already_imported += len(batch) - added
                    progress(report.messages + report.already_imported, total)
            report.facts = self._restore_facts()
        except sa.exc.IntegrityError:
            raise Conflict("An id in this export is already used for something else in this store.") from None
        return report

    def _restore_records(self) -> None:
        person_id, agent_ids = self._to.person.id, self._to.agent_ids
        with self.database.write() as connection:
            lock_person(connection, person_id)
            for marks in batches(self._export.imported):
                claim_marks(connection, person_id, marks)
            tombstones.record(connection, person_id, map(self._to.id_for, self._export.deleted))
            for gone in self._export.forgotten_facts:
                here = {"end_user_id": person_id, "kept_to": agent_ids.get(gone.kept_to, gone.kept_to)}
                _insert_if_missing(connection, forgotten_facts, gone.model_dump() | here)
            for relation in self._export.relations:
                if relation.agent_id in agent_ids:
                    here = {"end_user_id": person_id, "agent_id": agent_ids[relation.agent_id]}
                    _insert_if_missing(connection, relations, relation.model_dump() | here)

    def _open(self, exported: ExportedConversation) -> bool:
        """False when it, or its agent, has been deleted since."""
        person_id = self._to.person.id
        with self.database.write() as connection:
            lock_person(connection, person_id)
            is_new = self._claim(connection, [exported.id])
            if self._find(connection, exported) is not None:
                return True
            if not is_new or exported.agent_id not in (None, *self._to.agent_ids):
                return False
            values = exported.model_dump(exclude={"messages", "unanswered_calls"}) | {
                "id": self._to.id_for(exported.id),
                "end_user_id": person_id,
                "agent_id": self._to.agent_ids.get(exported.agent_id or ""),
                "auto_read": False,
            }
            same_source = (
                conversations.c.end_user_id == person_id,
                conversations.c.import_key == exported.import_key,
            )
            if exported.import_key and connection.execute(conversations.select().where(*same_source)).first():
                values["import_key"] = None
            connection.execute(conversations.insert(), values)
        return True

    def _claim(self, connection: sa.Connection, ids: Sequence[str]) -> set[str]:
        """Those of the export's ids that have been neither imported before nor deleted here."""
        deleted = tombstones.among(connection, self._to.person.id, map(self._to.id_for, ids))
        return {
            id
            for id in claim_marks(connection, self._to.person.id, ids)
            if self._to.id_for(id) not in deleted
        }

    def _find(self, connection: sa.Connection, exported: ExportedConversation) -> Row | None:
        theirs = conversations.select().where(conversations.c.end_user_id == self._to.person.id)
        return connection.execute(theirs.where(conversations.c.id == self._to.id_for(exported.id))).first()

    def _restore_messages(
        self, exported: ExportedConversation, batch: Sequence[ExportedMessage], before: Mapping[str, str]
    ) -> int:
        """`before` has what each message follows, which may have asked for a secret."""
        person, recall = self._to.person, self._core.recall
        with self.database.read() as connection:
            known = known_marks(connection, person.id, (each.id for each in batch))
        if not (fresh := [each for each in batch if each.id not in known]):
            return 0
        masked = [mask_answer(before[each.id], each.content) for each in fresh]
        said = [
            Utterance(
                each.role, each.name, content, each.created_at, each.emotions, each.forgotten_spans or ()
            )
            for each, content in zip(fresh, masked, strict=True)
        ]
        encoded = recall.encode_messages(said, person.timezone)
        with self.database.write() as connection:
            person = lock_person(connection, person.id)
            claimed = self._claim(connection, [each.id for each in fresh])
            if (conversation := self._find(connection, exported)) is None:
                return 0
            stored = {each["id"]: each for each in self._new_rows(connection, conversation, fresh, claimed)}
            if not stored:
                return 0
            connection.execute(messages.insert(), list(stored.values()))
            for each in exported.unanswered_calls:
                if (message_id := self._to.id_for(each.message_id)) in stored:
                    here = {"message_id": message_id, "conversation_id": conversation.id}
                    calls = each.model_dump(mode="json") | here | {"forget_epoch": person.forget_epoch}
                    connection.execute(unanswered_calls.insert(), calls)
            forgotten_seq = max(conversation.forgotten_seq, exported.forgotten_seq)
            placed = [
                (_placement(conversation, row), code)
                for each, code in zip(fresh, encoded, strict=True)
                if (row := stored.get(self._to.id_for(each.id))) and each.seq > forgotten_seq
            ]
            if conversation.auto_create_memories:
                recall.store_messages(connection, person.id, placed)
            rows.update_conversation(
                connection,
                conversation.id,
                last_seq=max(conversation.last_seq, *(row["seq"] for row in stored.values())),
                forgotten_seq=forgotten_seq,
                read_seq=max(conversation.read_seq, forgotten_seq),
                turn_seq=max(conversation.turn_seq, exported.turn_seq),
                updated_at=max(conversation.updated_at, exported.updated_at),
            )
        return len(stored)

    def _new_rows(
        self,
        connection: sa.Connection,
        conversation: Row,
        batch: Sequence[ExportedMessage],
        claimed: set[str],
    ) -> list[dict[str, Any]]:
        here = {"conversation_id": conversation.id, "end_user_id": conversation.end_user_id}
        new: list[dict[str, Any]] = [
            each.model_dump() | here | {"id": self._to.id_for(each.id)}
            for each in batch
            if each.id in claimed
        ]
        present = set(
            connection.scalars(sa.select(messages.c.id).where(messages.c.id.in_([row["id"] for row in new])))
        )
        new = [row for row in new if row["id"] not in present]
        if not self._to.keeps_ids:
            for row in new:
                # The record of what was recalled for a reply holds ids, which here are someone else's.
                (row["details"] or {}).pop("recall", None)
        taken = rows.messages_of(conversation.id).where(messages.c.seq.in_([row["seq"] for row in new]))
        if connection.execute(taken.limit(1)).first():
            # The conversation has gone on in both stores, so these follow what was said in this one.
            for seq, row in enumerate(new, conversation.last_seq + 1):
                row.update(seq=seq, answers_seq=None, client_id=None)
        return new

    def _restore_facts(self) -> int:
        recall, exported = self._core.recall, sorted(self._export.facts, key=lambda fact: fact.seq)
        encoded = [recall.encode_fact(fact.text) for fact in exported]
        added: dict[str, ExportedFact] = {}
        with self.database.write() as connection:
            person = lock_person(connection, self._to.person.id)
            version = person.facts_version
            for fact, code in zip(exported, encoded, strict=True):
                if self._claim(connection, [fact.id]) and self._is_wanted(connection, person, fact):
                    seq = max(fact.seq, version)
                    id, version = self._insert_fact(connection, person, fact, seq), seq + 1
                    recall.store_fact(connection, person.id, id, code)
                    added[id] = fact
            connection.execute(
                end_users.update().where(end_users.c.id == person.id).values(facts_version=version)
            )
            theirs = set(connection.scalars(sa.select(facts.c.id).where(facts.c.end_user_id == person.id)))
            for id, fact in added.items():
                if fact.replaced_by and (successor := self._to.id_for(fact.replaced_by)) in theirs:
                    fact_rows.update_fact(connection, id, replaced_by=successor)
        return len(added)

    def _is_wanted(self, connection: sa.Connection, person: Row, fact: ExportedFact) -> bool:
        """Not if it is here already, has been forgotten here since, or was kept to an agent that is gone."""
        kept_to = self._to.agent_ids.get(fact.agent_id or "") if fact.scope == "agent" else None
        if fact.scope == "agent" and kept_to is None:
            return False
        if connection.execute(facts.select().where(facts.c.id == self._to.id_for(fact.id))).first():
            return False
        if fact.replaced_at is None and fact_rows.same_words(connection, person, fact.text, kept_to):
            return False
        forgotten_at = connection.scalar(
            sa.select(forgotten_facts.c.forgotten_at).where(
                forgotten_facts.c.end_user_id == person.id,
                forgotten_facts.c.digest == fact_rows.digest(person, fact.text),
                forgotten_facts.c.kept_to == (kept_to or ""),
            )
        )
        known_to_export = any(
            (each.digest, each.forgotten_at) == (fact.digest, forgotten_at)
            for each in self._export.forgotten_facts
        )
        return forgotten_at is None or known_to_export or forgotten_at < fact.said_at

    def _insert_fact(self, connection: sa.Connection, person: Row, fact: ExportedFact, seq: int) -> str:
        id = self._to.id_for(fact.id)
        here = {
            "id": id,
            "end_user_id": person.id,
            "seq": seq,
            "digest": fact_rows.digest(person, fact.text),
            "agent_id": self._to.agent_ids.get(fact.agent_id or ""),
            "replaced_by": None,
        }
        connection.execute(facts.insert(), fact.model_dump(exclude={"sources"}) | here)
        theirs = sa.select(messages.c.id).where(messages.c.end_user_id == person.id)
        for source in fact.sources:
            if message_id := connection.scalar(
                theirs.where(messages.c.id == self._to.id_for(source.message_id))
            ):
                cited = source.model_dump() | {"fact_id": id, "message_id": message_id}
                _insert_if_missing(connection, fact_sources, cited)
        return id


def _insert_if_missing(connection: sa.Connection, table: sa.Table, values: dict[str, Any]) -> None:
    connection.execute(upsert(connection, table).on_conflict_do_nothing(), values)


def _placement(conversation: Row, row: dict[str, Any]) -> Placement:
    audience = Audience(conversation.agent_id, row["private"])
    return Placement(row["id"], conversation.id, row["seq"], row["created_at"], audience)
