"""Marks passages as forgotten, which takes them out of recall, prompts, summaries and notes."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import sqlalchemy as sa

from fondly._base.audience import Audience, Viewer
from fondly._base.values import Span
from fondly.agents.store import find_agent
from fondly.conversations import rows
from fondly.forgetting.wording import Wording
from fondly.identity.access import Access
from fondly.recall.service import Recall
from fondly.storage.database import Row
from fondly.storage.tables.conversations import conversations, messages, relations
from fondly.text.passages import split_passages


class Marks(ABC):
    """The passages that give away something which `audience` knew.

    `find` can run outside a transaction, and again under the person's lock, where it reads only what is new.
    """

    def __init__(
        self, access: Access, person_id: str, audience: Audience, wordings: Sequence[Wording]
    ) -> None:
        self._access = access
        self._person_id = person_id
        self._audience = audience
        self._wordings = wordings
        self._viewers: dict[str | None, Viewer] = {None: Viewer()}
        self._searched_through: dict[str, int] = {}
        self._found: dict[str, set[Span]] = defaultdict(set)

    @abstractmethod
    def _search(self, connection: sa.Connection, said: Iterator[Row]) -> None:
        """Adds to `_found` from a stretch of one conversation."""

    def find(self, connection: sa.Connection) -> None:
        for conversation in self._conversations(connection):
            after = self._searched_through.get(conversation.id, conversation.forgotten_seq)
            said = rows.walk_messages(connection, conversation.id, after, conversation.last_seq)
            self._search(connection, self._within_reach(connection, conversation.agent_id, said))
            self._searched_through[conversation.id] = conversation.last_seq

    def apply(self, connection: sa.Connection, recall: Recall) -> None:
        first_marked: dict[str, int] = {}
        for message_id, spans in self._found.items():
            message = connection.execute(messages.select().where(messages.c.id == message_id)).first()
            if message is None:
                continue
            marked = sorted(spans | {(start, end) for start, end in message.forgotten_spans or ()})
            connection.execute(
                messages.update().where(messages.c.id == message_id).values(forgotten_spans=marked)
            )
            first_marked[message.conversation_id] = min(
                message.seq, first_marked.get(message.conversation_id, message.seq)
            )
        recall.remove_passages(
            connection, self._person_id, {key: sorted(spans) for key, spans in self._found.items()}
        )
        for conversation in self._conversations(connection):
            if conversation.summary and (
                conversation.summary_seq >= first_marked.get(conversation.id, conversation.last_seq + 1)
                or (
                    self._reaches_agent(connection, conversation.agent_id)
                    and any(each.is_said_in(conversation.summary) for each in self._wordings)
                )
            ):
                drop_summary(connection, conversation.id)
        self._drop_notes(connection)

    def _within_reach(
        self, connection: sa.Connection, agent_id: str | None, said: Iterable[Row]
    ) -> Iterator[Row]:
        reached = {
            private: self._reaches(connection, Audience(agent_id, private)) for private in (False, True)
        }
        return (message for message in said if reached[message.private])

    def _reaches(self, connection: sa.Connection, place: Audience) -> bool:
        """Whether anyone who knew it also recalls what is said in this place."""
        if place.private and not self._access.reaches_agent(place.agent_id):
            return False
        viewers = (self._viewer(connection, each) for each in (None, place.agent_id, self._audience.agent_id))
        return any(viewer.sees(place) and viewer.sees(self._audience) for viewer in viewers)

    def _reaches_agent(self, connection: sa.Connection, agent_id: str | None) -> bool:
        return self._reaches(connection, Audience(agent_id, self._viewer(connection, agent_id).isolated))

    def _viewer(self, connection: sa.Connection, agent_id: str | None) -> Viewer:
        if agent_id is not None and agent_id not in self._viewers:
            self._viewers[agent_id] = find_agent(
                connection, Access(self._access.organization_id), agent_id
            ).viewer
        return self._viewers[agent_id]

    def _conversations(self, connection: sa.Connection) -> Iterable[Row]:
        return connection.execute(
            conversations.select().where(conversations.c.end_user_id == self._person_id)
        ).all()

    def _is_in_tool_calls(self, message: Row) -> bool:
        calls = rows.unforgotten_tool_calls(message)
        return bool(calls) and any(
            each.is_said_in(json.dumps(calls, ensure_ascii=False)) for each in self._wordings
        )

    def _drop_notes(self, connection: sa.Connection) -> None:
        theirs = relations.c.end_user_id == self._person_id
        noted = relations.select().where(theirs, relations.c.note.is_not(None))
        for relation in connection.execute(noted).all():
            if self._reaches_agent(connection, relation.agent_id) and any(
                each.is_hinted_in(relation.note) for each in self._wordings
            ):
                its = relations.update().where(theirs, relations.c.agent_id == relation.agent_id)
                connection.execute(its.values(note=None))


def unforgotten_passages(message: Row) -> Iterator[tuple[Span, str]]:
    text = rows.unforgotten_text(message)
    return (((start, end), text[start:end]) for start, end in split_passages(message.content))


def drop_summary(connection: sa.Connection, conversation_id: str) -> None:
    rows.update_conversation(connection, conversation_id, summary=None, summary_seq=0, summary_owed=True)
