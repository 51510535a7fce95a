"""Finds the conversation for a caller who keeps no ids and sends the whole history each time."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from fondly.agents.store import find_agent
from fondly.agents.types import Agent
from fondly.conversations import rows
from fondly.conversations.types import NewConversation
from fondly.errors import InvalidInput, NotFound
from fondly.identity.access import Access
from fondly.identity.people import ensure_person, find_person
from fondly.resources import Service
from fondly.storage.database import Row
from fondly.storage.tables.conversations import conversations, messages

# Longer than the ten minutes after which OpenAI's clients give up and retry.
_RETRIED_WITHIN = timedelta(minutes=15)
_CONVERSATIONS_SEARCHED = 16


@dataclass(frozen=True)
class Sent:
    text: str
    fingerprint: str
    """Equal for messages that end the same history."""


@dataclass(frozen=True)
class ChatHistory:
    agent: Agent
    user_id: str | None
    session_id: str | None
    said: list[Sent]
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
    def place(self, access: Access, arrival: ChatHistory) -> MatchedTurn:
        with self.database.write() as connection:
            find_agent(connection, access, arrival.agent.id, lock=True)
            if arrival.session_id is not None:
                session_id = self._named(connection, access, arrival, arrival.session_id)
                if earlier := self._first_try(connection, arrival, conversations.c.id == session_id):
                    return earlier
            else:
                if arrival.user_id is None and not access.is_ephemeral:
                    raise InvalidInput.about("user", "must name the person, since this is an API key")
                person = ensure_person(connection, access, arrival.user_id, self.now())
                theirs = (conversations.c.end_user_id == person.id) & (
                    conversations.c.agent_id == arrival.agent.id
                )
                if earlier := self._first_try(connection, arrival, theirs):
                    return earlier
                new = NewConversation(user_id=person.id)
                session_id = _continued(connection, arrival, theirs) or rows.insert_conversation(
                    connection, person.id, new, self.now(), agent_id=arrival.agent.id
                )
        return _new_turn(session_id, arrival.said)

    def _named(self, connection: sa.Connection, access: Access, arrival: ChatHistory, session_id: str) -> str:
        person = None if arrival.user_id is None else find_person(connection, access, arrival.user_id)
        session = rows.find_conversation(connection, access, session_id)
        if session.agent_id != arrival.agent.id or (person and person.id != session.end_user_id):
            raise NotFound("There is no such conversation between this person and this agent.")
        return session_id

    def _first_try(
        self, connection: sa.Connection, arrival: ChatHistory, among: sa.ColumnElement[bool]
    ) -> MatchedTurn | None:
        """The place of a request whose messages, or the first of them, have been sent before."""
        positions = {sent.fingerprint: at for at, sent in enumerate(arrival.said, 1)}
        since = self.now() - _RETRIED_WITHIN
        if len(arrival.said) == 1:
            among &= conversations.c.updated_at >= since
        for session in connection.execute(_latest(among, _CONVERSATIONS_SEARCHED)).all():
            theirs = rows.messages_of(session.id).where(messages.c.role == "user")
            said = connection.execute(theirs.order_by(messages.c.seq.desc()).limit(1)).first()
            if said is None or not (stored := positions.get((said.client_id or "").partition("-")[0])):
                continue
            if rest := arrival.said[stored:]:
                return _new_turn(session.id, rest)
            if session.updated_at >= since and (arrival.is_retry or _failed(session, said)):
                return MatchedTurn(session.id, said.client_id, said.content)
        return None


def _new_turn(session_id: str, said: list[Sent]) -> MatchedTurn:
    client_id = f"{said[-1].fingerprint}-{secrets.token_hex(8)}"
    return MatchedTurn(session_id, client_id, "\n\n".join(sent.text for sent in said))


def _continued(connection: sa.Connection, arrival: ChatHistory, among: sa.ColumnElement[bool]) -> str | None:
    """The latest conversation that holds the last exchange, or failing that a half of it, or the latest of all."""
    if not arrival.last_exchange:
        return None
    holds = [
        sa.exists().where(messages.c.conversation_id == conversations.c.id, messages.c.content == text)
        for text in arrival.last_exchange
    ]
    for wanted in (sa.and_(*holds), sa.or_(*holds), sa.true()):
        if found := connection.execute(_latest(among & wanted, 1)).first():
            return str(found.id)
    return None


def _latest(among: sa.ColumnElement[bool], count: int) -> sa.Select[*tuple[object, ...]]:
    newest_first = (conversations.c.updated_at.desc(), conversations.c.id.desc())
    return conversations.select().where(among).order_by(*newest_first).limit(count)


def _failed(session: Row, said: Row) -> bool:
    """Whether the message went unanswered, and can still be answered."""
    forgotten = said.forgotten_spans or said.seq <= session.forgotten_seq
    return said.seq == session.last_seq and session.turn_lease is None and not forgotten
