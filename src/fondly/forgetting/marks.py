"""Marks passages as forgotten, which takes them out of recall, prompts, summaries and notes."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from fondly._base.access import Access
from fondly._base.audience import Audience, Viewer
from fondly._base.values import Span
from fondly.agents import store as agents
from fondly.conversations import message_store
from fondly.conversations import store as conversations
from fondly.conversations.types import StoredConversation, StoredMessage
from fondly.forgetting.matching import FactMatcher
from fondly.recall.service import Recall
from fondly.relations import store as relations
from fondly.text.passages import split_passages


class Marks(ABC):
    """The passages that give away something which `audience` knew.

    `find` can run outside a transaction, and again under the person's lock, where it reads only what is new.
    """

    def __init__(
        self, access: Access, person_id: str, audience: Audience, matchers: Sequence[FactMatcher]
    ) -> None:
        self._access = access
        self._person_id = person_id
        self._audience = audience
        self._matchers = matchers
        self._viewers: dict[str | None, Viewer] = {None: Viewer()}
        self._searched_through: dict[str, int] = {}
        self._found: dict[str, set[Span]] = defaultdict(set)

    @abstractmethod
    def _search(self, said: Iterator[StoredMessage]) -> None:
        """Adds to `_found` from a stretch of one conversation."""

    def find(self, connection: sa.Connection) -> None:
        for conversation in conversations.of_person(connection, self._person_id):
            self._search(self._unsearched(connection, conversation))
            self._searched_through[conversation.id] = conversation.last_seq

    def apply(self, connection: sa.Connection, recall: Recall) -> None:
        first_marked: dict[str, int] = {}
        for message in message_store.by_id(connection, self._found):
            marked = self._found[message.id] | {(start, end) for start, end in message.forgotten_spans or ()}
            message_store.rewrite(connection, message._replace(forgotten_spans=sorted(marked)))
            first_marked[message.conversation_id] = min(
                message.seq, first_marked.get(message.conversation_id, message.seq)
            )
        recall.remove_passages(
            connection, self._person_id, {key: sorted(spans) for key, spans in self._found.items()}
        )
        for conversation in conversations.of_person(connection, self._person_id):
            if (summary := conversation.summary) and (
                conversation.summary_seq >= first_marked.get(conversation.id, conversation.last_seq + 1)
                or (
                    self._reaches_agent(connection, conversation.agent_id)
                    and any(each.is_said_in(summary) for each in self._matchers)
                )
            ):
                conversations.drop_summary(connection, conversation.id)
        for relation in relations.of_person(connection, self._person_id):
            if (
                (note := relation.note)
                and self._reaches_agent(connection, relation.agent_id)
                and any(each.is_hinted_in(note) for each in self._matchers)
            ):
                relations.drop_note(connection, self._person_id, relation.agent_id)

    def _unsearched(
        self, connection: sa.Connection, conversation: StoredConversation
    ) -> Iterator[StoredMessage]:
        after = self._searched_through.get(conversation.id, conversation.forgotten_seq)
        reached = {
            private: self._reaches(connection, Audience(conversation.agent_id, private))
            for private in (False, True)
        }
        said = message_store.walk(connection, conversation.id, after, conversation.last_seq)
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
            self._viewers[agent_id] = agents.find(
                connection, Access(self._access.organization_id), agent_id
            ).viewer
        return self._viewers[agent_id]

    def _is_in_tool_calls(self, message: StoredMessage) -> bool:
        calls = [call.model_dump(mode="json") for call in message.unforgotten_tool_calls]
        return bool(calls) and any(
            each.is_said_in(json.dumps(calls, ensure_ascii=False)) for each in self._matchers
        )


def unforgotten_passages(message: StoredMessage) -> Iterator[tuple[Span, str]]:
    text = message.unforgotten_text
    return (((start, end), text[start:end]) for start, end in split_passages(message.content))
