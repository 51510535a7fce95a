"""Finds the conversation for a caller who keeps no ids and sends the whole history each time."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from fondly._base.access import Access
from fondly.agents import store as agents
from fondly.agents.types import Agent
from fondly.conversations import message_store, store
from fondly.conversations.tables import conversations, messages
from fondly.conversations.types import StoredConversation, StoredMessage
from fondly.errors import InvalidInput, NotFound
from fondly.identity import store as people
from fondly.resources import Service

# Longer than the ten minutes after which OpenAI's clients give up and retry.
_RETRIED_WITHIN = timedelta(minutes=15)
_CONVERSATIONS_SEARCHED = 16


@dataclass(frozen=True)
class SentMessage:
    text: str
    fingerprint: str
    """Equal for messages that end the same history."""


@dataclass(frozen=True)
class ChatHistory:
    agent: Agent
    user_id: str | None
    session_id: str | None
    said: list[SentMessage]
    """The user messages since the last reply. Those that aren't stored yet make one turn."""
    last_exchange: list[str]
    """The history's last reply, after the user message before it if there is one. Empty in a new chat."""
    is_retry: bool
    """The caller says that it has sent this request before."""


@dataclass(frozen=True)
class MatchedTurn:
    session_id: str
    client_id: str
    """The id to send the message with. A retry gets its first try's, so the message is stored once."""
    text: str


class HistoryMatcher(Service):
    def match(self, access: Access, history: ChatHistory) -> MatchedTurn:
        with self.database.write() as connection:
            agents.find(connection, access, history.agent.id, lock=True)
            if history.session_id is not None:
                session = _named(connection, access, history, history.session_id)
                return self._sent_before(connection, history, [session]) or _new_turn(
                    session.id, history.said
                )
            if history.user_id is None and not access.is_ephemeral:
                raise InvalidInput.about("user", "must name the person, since this is an API key")
            person = people.ensure(connection, access, history.user_id, self.now())
            with_agent = conversations.c.agent_id == history.agent.id
            recent = store.latest(connection, person.id, with_agent, count=_CONVERSATIONS_SEARCHED)
            if earlier := self._sent_before(connection, history, recent):
                return earlier
            session = _continued(connection, history, person.id) or store.insert(
                connection, person.id, self.now(), agent_id=history.agent.id
            )
        return _new_turn(session.id, history.said)

    def _sent_before(
        self, connection: sa.Connection, history: ChatHistory, sessions: list[StoredConversation]
    ) -> MatchedTurn | None:
        """The turn for a request whose messages, or the first of them, are already in one of these."""
        positions = {sent.fingerprint: at for at, sent in enumerate(history.said, 1)}
        for session in sessions:
            is_recent = session.updated_at >= self.now() - _RETRIED_WITHIN
            if not is_recent and len(history.said) == 1:
                break
            said = message_store.last(connection, session.id, role="user")
            if not (said and said.client_id and (stored := positions.get(said.client_id.partition("-")[0]))):
                continue
            if rest := history.said[stored:]:
                return _new_turn(session.id, rest)
            if is_recent and (history.is_retry or _failed(session, said)):
                return MatchedTurn(session.id, said.client_id, said.content)
        return None


def _named(
    connection: sa.Connection, access: Access, history: ChatHistory, session_id: str
) -> StoredConversation:
    person = None if history.user_id is None else people.find(connection, access, history.user_id)
    session = store.find(connection, access, session_id)
    if session.agent_id != history.agent.id or (person and person.id != session.end_user_id):
        raise NotFound("There is no such conversation between this person and this agent.")
    return session


def _new_turn(session_id: str, said: list[SentMessage]) -> MatchedTurn:
    client_id = f"{said[-1].fingerprint}-{secrets.token_hex(8)}"
    return MatchedTurn(session_id, client_id, "\n\n".join(sent.text for sent in said))


def _continued(connection: sa.Connection, history: ChatHistory, person_id: str) -> StoredConversation | None:
    """The latest conversation that holds the last exchange, or failing that a half of it, or the latest of all."""
    if not history.last_exchange:
        return None
    holds = [
        sa.exists().where(messages.c.conversation_id == conversations.c.id, messages.c.content == text)
        for text in history.last_exchange
    ]
    for wanted in (sa.and_(*holds), sa.or_(*holds), sa.true()):
        if found := store.latest(connection, person_id, conversations.c.agent_id == history.agent.id, wanted):
            return found[0]
    return None


def _failed(session: StoredConversation, said: StoredMessage) -> bool:
    """Whether the message went unanswered, and can still be answered."""
    forgotten = said.forgotten_spans or said.seq <= session.forgotten_seq
    return said.seq == session.last_seq and session.turn_lease is None and not forgotten
