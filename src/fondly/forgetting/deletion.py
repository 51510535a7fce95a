"""Deleting messages, conversations, agents and people, and everything remembered about a person."""

from collections.abc import Sequence

import sqlalchemy as sa

from fondly.agents.store import claim_agent
from fondly.conversations import rows
from fondly.errors import NotFound
from fondly.facts import rows as fact_rows
from fondly.facts.rows import MessageIds
from fondly.forgetting.echoes import Echoes
from fondly.forgetting.marks import drop_summary
from fondly.identity import tombstones
from fondly.identity.access import Access
from fondly.identity.people import advance_forget_epoch, find_person, lock_person
from fondly.knowledge.traces import blank_queries
from fondly.recall.service import Recall
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.storage.scrub import owe_scrub, scrub
from fondly.storage.tables.conversations import conversations, messages, relations
from fondly.storage.tables.facts import fact_sources, facts
from fondly.storage.tables.identity import agents, end_users


class Deletion(Service):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def delete_message(self, access: Access, message_id: str, conversation_id: str | None = None) -> None:
        """Facts that came only from it go too, and agents' repetitions of it leave recall and prompts."""
        with self.database.read() as connection:
            conversation, message = _find_message(connection, access, message_id, conversation_id)
            echoes = self._echoes(connection, access, conversation, [message], [message_id])
        with self.database.write() as connection:
            conversation = rows.lock_conversation(connection, access, conversation.id)
            self._drop_what_came_of(connection, conversation, [message_id], echoes)
            if not tombstones.delete(
                connection, conversation.end_user_id, messages, messages.c.id == message_id
            ):
                raise NotFound("There is no such message.")
            blank_queries(connection, conversation.id, message.seq)
            if conversation.forgotten_seq < message.seq <= conversation.summary_seq:
                drop_summary(connection, conversation.id)
            self._memories_went(connection, conversation.end_user_id)

    def delete_conversation(
        self, access: Access, conversation_id: str, *, forget_facts: bool = False
    ) -> None:
        """With `forget_facts`, the facts that came only from it go as they would with their messages."""
        its_messages = (
            sa.select(messages.c.id).where(messages.c.conversation_id == conversation_id).correlate(None)
        )
        if forget_facts:
            access.require("memory")
            taught = (
                sa.select(fact_sources.c.message_id)
                .join(facts)
                .where(fact_rows.learnt_only_from(its_messages))
            )
            with self.database.read() as connection:
                conversation = rows.find_conversation(connection, access, conversation_id)
                sources = connection.execute(
                    rows.messages_of(conversation_id).where(messages.c.id.in_(taught))
                ).all()
                echoes = self._echoes(connection, access, conversation, sources, its_messages)
        with self.database.write() as connection:
            conversation = rows.lock_conversation(connection, access, conversation_id)
            if forget_facts:
                self._drop_what_came_of(connection, conversation, its_messages, echoes)
            tombstones.delete(
                connection, conversation.end_user_id, conversations, conversations.c.id == conversation_id
            )
            if conversation.last_seq:
                self._memories_went(connection, conversation.end_user_id)
                pair = (
                    relations.c.end_user_id == conversation.end_user_id,
                    relations.c.agent_id == conversation.agent_id,
                )
                # Nothing records where the agent's note came from, so it may have been here.
                connection.execute(relations.update().where(*pair).values(note=None))

    def _echoes(
        self,
        connection: sa.Connection,
        access: Access,
        conversation: Row,
        said: Sequence[Row],
        going: MessageIds,
    ) -> list[Echoes]:
        person_id, found = conversation.end_user_id, []
        goes = fact_rows.learnt_only_from(going)
        for message in said:
            if message.role == "user":
                its = (
                    sa.select(facts.c.text)
                    .join(fact_sources)
                    .where(fact_sources.c.message_id == message.id, goes)
                )
                kept_to = conversation.agent_id if message.private else None
                stay = fact_rows.standing_texts(connection, person_id, kept_to, ~goes)
                found.append(
                    Echoes(
                        access, conversation, message, connection.scalars(its).all(), stay, self._recall.embed
                    )
                )
                found[-1].find(connection)
        return found

    def _drop_what_came_of(
        self, connection: sa.Connection, conversation: Row, going: MessageIds, echoes: Sequence[Echoes]
    ) -> None:
        for each in echoes:
            each.find(connection)
            each.apply(connection, self._recall)
        tombstones.delete(connection, conversation.end_user_id, facts, fact_rows.learnt_only_from(going))
        self._recall.facts_changed(connection, conversation.end_user_id)

    def delete_agent(self, access: Access, agent_id: str) -> None:
        """Its sessions, relations, knowledge and private facts go with it. Shared facts that it learnt stay."""
        with self.database.write() as connection:
            claim_agent(connection, access, agent_id)
            knew_it = sa.union(
                sa.select(conversations.c.end_user_id).where(conversations.c.agent_id == agent_id),
                sa.select(facts.c.end_user_id).where(facts.c.agent_id == agent_id),
                sa.select(relations.c.end_user_id).where(relations.c.agent_id == agent_id),
            )
            people = sa.select(end_users.c.id).where(end_users.c.id.in_(knew_it)).order_by(end_users.c.id)
            for person_id in connection.scalars(people.with_for_update(key_share=True)).all():
                self._memories_went(connection, person_id)
                self._recall.facts_changed(connection, person_id)
                tombstones.record(connection, person_id, [agent_id])
            connection.execute(facts.delete().where(facts.c.agent_id == agent_id, facts.c.scope == "agent"))
            connection.execute(agents.delete().where(agents.c.id == agent_id))

    def forget_person(self, access: Access, user_id: str | None) -> int:
        """Their transcripts stay, but nothing said so far is recalled, prompted or read again."""
        with self.database.write() as connection:
            person = lock_person(connection, find_person(connection, access, user_id).id)
            deleted = len(tombstones.delete(connection, person.id, facts))
            connection.execute(
                relations.update()
                .where(relations.c.end_user_id == person.id)
                .values(warmth=0, trust=0, disclosure=0, note=None)
            )
            so_far = conversations.c.last_seq
            connection.execute(
                conversations.update()
                .where(conversations.c.end_user_id == person.id)
                .values(
                    forgotten_seq=so_far, read_seq=so_far, summary=None, summary_seq=0, summary_owed=False
                )
            )
            self._recall.remove_everything(connection, person.id)
            advance_forget_epoch(connection, person.id)
        self._recall.evict(person.id)
        return deleted

    def delete_person(self, access: Access, user_id: str) -> None:
        with self.database.write() as connection:
            person = find_person(connection, access, user_id)
            connection.execute(end_users.delete().where(end_users.c.id == person.id))
            owe_scrub(connection)
        self._recall.evict(person.id)
        if self.database.path and self.database.path.stat().st_size < self.limits.erasure.scrub_at_once_bytes:
            scrub(self.database)

    def _memories_went(self, connection: sa.Connection, person_id: str) -> None:
        self._recall.invalidate(connection, person_id)
        advance_forget_epoch(connection, person_id)


def _find_message(
    connection: sa.Connection, access: Access, message_id: str, conversation_id: str | None
) -> tuple[Row, Row]:
    message = connection.execute(messages.select().where(messages.c.id == message_id)).first()
    if message is None or conversation_id not in (None, message.conversation_id):
        raise NotFound("There is no such message.")
    try:
        return rows.find_conversation(connection, access, message.conversation_id), message
    except NotFound:
        raise NotFound("There is no such message.") from None
