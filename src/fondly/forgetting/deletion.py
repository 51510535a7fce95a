"""Deleting messages, conversations, agents and people, and everything remembered about a person."""

import sqlalchemy as sa

from fondly.agents.store import claim_agent
from fondly.conversations import rows
from fondly.errors import NotFound
from fondly.forgetting.marks import drop_summary
from fondly.identity.access import Access
from fondly.identity.people import advance_forget_epoch, find_person, lock_person
from fondly.knowledge.traces import blank_queries
from fondly.recall.service import Recall
from fondly.resources import Feature, Resources
from fondly.storage.scrub import owe_scrub, scrub
from fondly.storage.tables.conversations import conversations, messages, relations
from fondly.storage.tables.facts import facts
from fondly.storage.tables.identity import agents, end_users


class Deletion(Feature):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def delete_message(self, access: Access, message_id: str, conversation_id: str | None = None) -> None:
        with self.database.write() as connection:
            if conversation_id is None:
                conversation_id = connection.scalar(
                    sa.select(messages.c.conversation_id).where(messages.c.id == message_id)
                )
            seq = None
            if conversation_id is not None:
                conversation = rows.lock_conversation(connection, access, conversation_id)
                it = messages.delete().where(
                    messages.c.id == message_id, messages.c.conversation_id == conversation_id
                )
                seq = connection.scalar(it.returning(messages.c.seq))
            if seq is None:
                raise NotFound("There is no such message.")
            blank_queries(connection, conversation.id, seq)
            if conversation.forgotten_seq < seq <= conversation.summary_seq:
                drop_summary(connection, conversation.id)
            self._memories_went(connection, conversation.end_user_id)

    def delete_conversation(self, access: Access, conversation_id: str) -> None:
        with self.database.write() as connection:
            conversation = rows.lock_conversation(connection, access, conversation_id)
            connection.execute(conversations.delete().where(conversations.c.id == conversation_id))
            if conversation.last_seq:
                self._memories_went(connection, conversation.end_user_id)
                pair = (
                    relations.c.end_user_id == conversation.end_user_id,
                    relations.c.agent_id == conversation.agent_id,
                )
                # Nothing records where the agent's note came from, so it may have been here.
                connection.execute(relations.update().where(*pair).values(note=None))

    def delete_agent(self, access: Access, agent_id: str) -> None:
        """Its sessions, relations, knowledge and private facts go with it. Shared facts that it learnt stay."""
        with self.database.write() as connection:
            claim_agent(connection, access, agent_id)
            knew_it = sa.union(
                sa.select(conversations.c.end_user_id).where(conversations.c.agent_id == agent_id),
                sa.select(facts.c.end_user_id).where(facts.c.agent_id == agent_id),
            )
            people = sa.select(end_users.c.id).where(end_users.c.id.in_(knew_it)).order_by(end_users.c.id)
            for person_id in connection.scalars(people.with_for_update(key_share=True)).all():
                self._memories_went(connection, person_id)
                self._recall.facts_changed(connection, person_id)
            connection.execute(facts.delete().where(facts.c.agent_id == agent_id, facts.c.scope == "agent"))
            connection.execute(agents.delete().where(agents.c.id == agent_id))

    def forget_person(self, access: Access, user_id: str | None) -> int:
        """Their transcripts stay, but nothing said so far is recalled, prompted or read again."""
        with self.database.write() as connection:
            person = lock_person(connection, find_person(connection, access, user_id).id)
            deleted = connection.execute(facts.delete().where(facts.c.end_user_id == person.id)).rowcount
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
