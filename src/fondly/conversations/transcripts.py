"""Conversations and their messages: the memory API's writes and reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from fondly._base.audience import Audience
from fondly._base.clock import CLOCK_SKEW
from fondly._base.ids import new_id
from fondly.agents.types import Agent
from fondly.conversations import rows
from fondly.conversations.types import (
    Conversation,
    Message,
    MessagePaging,
    MessageRange,
    NewConversation,
    NewMessage,
)
from fondly.identity.access import Access
from fondly.identity.people import ensure_person, find_person
from fondly.recall.emotion.trajectory import trajectory
from fondly.recall.encoding.messages import EncodedMessage
from fondly.recall.service import Recall
from fondly.recall.types import Context, ContextQuery, Placement, Trajectory, Utterance
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.tables.conversations import conversations, messages
from fondly.text.secrets import could_be_bare_secret, mask_answer

_TICK = timedelta(microseconds=1)
_INSERT = messages.insert()
_BY_TIME = [messages.c.created_at, messages.c.seq]


@dataclass(frozen=True)
class PendingMessage:
    """A message that is encoded and ready to be appended."""

    message: NewMessage
    encoded: EncodedMessage
    client_id: str | None = None
    answers_seq: int | None = None
    details: dict[str, Any] | None = None


class Transcripts(Service):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def create(self, access: Access, new: NewConversation) -> Conversation:
        self.limits.requests.check_metadata("metadata", new.metadata)
        with self.database.write() as connection:
            person = ensure_person(connection, access, new.user_id, self.now())
            conversation_id = rows.insert_conversation(connection, person.id, new, self.now())
            return rows.as_conversation(rows.find_conversation(connection, access, conversation_id))

    def get(self, access: Access, conversation_id: str) -> Conversation:
        with self.database.read() as connection:
            return rows.as_conversation(rows.find_conversation(connection, access, conversation_id))

    def of_person(self, access: Access, user_id: str, paging: Paging | None = None) -> Page[Conversation]:
        """Most recently used first."""
        with self.database.read() as connection:
            query = rows.WITH_PERSON.where(
                conversations.c.end_user_id == find_person(connection, access, user_id).id
            )
            keys = [conversations.c.updated_at, conversations.c.id]
            return fetch_page(connection, query, keys, paging, rows.as_conversation, descending=True)

    def add(self, access: Access, conversation_id: str, new: Sequence[NewMessage]) -> list[Message]:
        for index, message in enumerate(new):
            place = "content" if len(new) == 1 else f"messages.{index}.content"
            self.limits.requests.check_message(place, message.content)
        with self.database.read() as connection:
            timezone = rows.find_conversation(connection, access, conversation_id).timezone
        drafts = [
            PendingMessage(*pair)
            for pair in zip(new, self.encode(new, timezone, conversation_id), strict=True)
        ]
        with self.database.write() as connection:
            conversation = rows.lock_conversation(connection, access, conversation_id)
            return self.append(
                connection, conversation, rows.agent_of(connection, access, conversation), drafts
            )

    def encode(
        self, new: Sequence[NewMessage], timezone: str, following: str | None = None
    ) -> list[EncodedMessage]:
        """The slow half of adding messages, which is kept outside the transaction.

        `following` is their conversation, whose last message may have asked for a secret.
        """
        now, previous, utterances = self.now(), "", []
        if following and new and could_be_bare_secret(new[0].content):
            with self.database.read() as connection:
                last = rows.last_message(connection, following)
            previous = last.content if last else ""
        for each in new:
            content, previous = mask_answer(previous, each.content), each.content
            utterances.append(Utterance(each.role, each.name, content, each.created_at or now, each.emotions))
        return self._recall.encode_messages(utterances, timezone)

    def append(
        self,
        connection: sa.Connection,
        conversation: Row,
        agent: Agent | None,
        drafts: Sequence[PendingMessage],
        **conversation_changes: Any,
    ) -> list[Message]:
        """Stores messages and their memories. `conversation` must have been read under its person's lock."""
        if not drafts:
            return []
        audience = Audience(conversation.agent_id, private=agent is not None and agent.viewer.isolated)
        # No two messages share a time of our making, so exclusive bounds never skip one.
        start = self.now()
        if conversation.last_seq and start <= conversation.updated_at < start + CLOCK_SKEW:
            start = conversation.updated_at + _TICK
        values: list[dict[str, Any]] = [
            {
                "id": new_id("msg"),
                "conversation_id": conversation.id,
                "end_user_id": conversation.end_user_id,
                "seq": conversation.last_seq + 1 + index,
                "role": draft.message.role,
                "name": draft.message.name,
                "content": draft.message.content,
                "emotions": [emotion.model_dump() for emotion in draft.encoded.emotions],
                "created_at": draft.message.created_at or start + index * _TICK,
                "private": audience.private,
                "client_id": draft.client_id,
                "answers_seq": draft.answers_seq,
                "details": draft.details,
            }
            for index, draft in enumerate(drafts)
        ]
        connection.execute(_INSERT, values)
        stored = [Message(**each, **(each["details"] or {})) for each in values]
        if conversation.auto_create_memories:
            placed = [
                (
                    Placement(message.id, conversation.id, message.seq, message.created_at, audience),
                    draft.encoded,
                )
                for message, draft in zip(stored, drafts, strict=True)
            ]
            self._recall.store_messages(connection, conversation.end_user_id, placed)
        changes = {"last_seq": stored[-1].seq, "updated_at": start + (len(drafts) - 1) * _TICK}
        if agent is not None:
            changes["auto_read"] = agent.extract_facts
        rows.update_conversation(connection, conversation.id, **changes | conversation_changes)
        return stored

    def read(self, access: Access, conversation_id: str, wanted: MessageRange) -> list[Message]:
        paging = None if wanted.limit is None else Paging.model_construct(limit=max(wanted.limit, 1))
        return self._between(access, conversation_id, wanted, paging).data[: wanted.limit]

    def page(self, access: Access, conversation_id: str, wanted: MessagePaging) -> Page[Message]:
        return self._between(access, conversation_id, wanted, wanted)

    def context(self, access: Access, conversation_id: str, asked: ContextQuery) -> Context:
        self.limits.requests.check_message("query", asked.query)
        return self._recall.context(access.organization_id, conversation_id, asked)

    def emotional_trajectory(self, access: Access, conversation_id: str) -> Trajectory:
        return trajectory(self.read(access, conversation_id, MessageRange()), self._recall.locate)

    def _between(
        self,
        access: Access,
        conversation_id: str,
        bounds: MessageRange | MessagePaging,
        paging: Paging | None,
    ) -> Page[Message]:
        """Each page is oldest first. Pages lead back in time, or forward when only `after` is given."""
        query = rows.messages_of(conversation_id)
        if bounds.before:
            query = query.where(messages.c.created_at < bounds.before)
        if bounds.after:
            query = query.where(messages.c.created_at > bounds.after)
        backwards = bounds.after is None or bounds.before is not None
        with self.database.read() as connection:
            rows.find_conversation(connection, access, conversation_id)
            page = fetch_page(connection, query, _BY_TIME, paging, rows.as_message, descending=backwards)
        if backwards:
            page.data.reverse()
        return page
