"""A turn's transactions: storing the message, holding the lease and committing the reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from fondly._base.access import Access
from fondly._base.ids import new_id
from fondly._base.values import Emotion
from fondly._base.workers import runs_on
from fondly.conversations import message_store
from fondly.conversations import store as conversations
from fondly.conversations.service import Conversations, PendingMessage
from fondly.conversations.store import ConversationColumns
from fondly.conversations.types import Message, NewMessage, StoredConversation, StoredMessage, ToolCall
from fondly.errors import Conflict, ForgottenMeanwhile, TurnInProgress
from fondly.relations import store as relations
from fondly.relations.types import Relation
from fondly.resources import Resources, Service
from fondly.storage.leases import is_held
from fondly.turns.reply import Reply
from fondly.turns.types import ActiveTurn, UserMessage

_NO_LEASE = ConversationColumns(turn_lease=None, turn_lease_until=None, turn_client_id=None)
_UNSTATED_INTENSITY = 0.5


@dataclass(frozen=True)
class Resent:
    """A message that has been sent before, and needs no new turn."""

    reply: StoredMessage | None
    """None while it is still being answered, perhaps by another process."""


class TurnTransactions(Service):
    def __init__(self, resources: Resources, appender: Conversations) -> None:
        super().__init__(resources)
        self._appender = appender
        self.lease_seconds = self.limits.agents.turns.lease_seconds

    def look(self, access: Access, session_id: str, said: UserMessage) -> StoredConversation | Resent:
        """The conversation, if the message is still to be answered there. It costs one read."""
        self.limits.requests.check_message("text", said.text)
        with self.database.read() as connection:
            session = conversations.find(connection, access, session_id)
            return self._already_in_hand(connection, session, said) or session

    @runs_on("encoding")
    def begin(self, access: Access, session_id: str, said: UserMessage) -> ActiveTurn | Resent:
        """Stores the person's message, unless it is a resent one, and takes the lease."""
        if isinstance(session := self.look(access, session_id, said), Resent):
            return session
        new = NewMessage(role="user", content=said.text, emotions=said.emotions)
        [encoded] = self._appender.encode([new], session.timezone, session_id)
        with self.database.write() as connection:
            session = conversations.lock(connection, access, session_id)
            agent = conversations.require_agent(connection, session)
            if resent := self._already_in_hand(connection, session, said):
                return resent
            lease, turn_seq, calls = new_id("lease"), session.turn_seq + 1, []
            leased = ConversationColumns(
                turn_seq=turn_seq,
                turn_lease=lease,
                turn_lease_until=self._lease_end(),
                turn_client_id=said.id,
            )
            if (message := _sent_before(connection, session_id, said)) is None:
                pending = PendingMessage(new, encoded, said.id)
                [message] = self._appender.append(connection, session, agent, [pending], **leased)
            elif message.forgotten_spans or message.seq <= session.forgotten_seq:
                raise ForgottenMeanwhile(
                    "That message has been forgotten. Send it under a new id.", retryable=False
                )
            else:
                calls = conversations.calls_unanswered(connection, session).get(message.id, [])
                message_store.set_refused(connection, session_id, [message.seq], refused=False)
                conversations.update(connection, session_id, **leased)
        return ActiveTurn(access, session, agent, lease, turn_seq, message, calls)

    def is_resent(self, session_id: str, said: UserMessage) -> bool:
        with self.database.read() as connection:
            return _sent_before(connection, session_id, said) is not None

    def _already_in_hand(
        self, connection: sa.Connection, session: StoredConversation, said: UserMessage
    ) -> Resent | None:
        sent = _sent_before(connection, session.id, said)
        if sent and (reply := message_store.reply_to(connection, sent)):
            return Resent(reply)
        if not is_held(session.turn_lease_until, self.now(), self.lease_seconds):
            return None
        if said.id is not None and session.turn_client_id == said.id:
            return Resent(None)
        raise TurnInProgress("The agent is still answering another message in this conversation.")

    def renew(self, turn: ActiveTurn) -> None:
        with self.database.write() as connection:
            conversations.update_if_leased(
                connection, turn.session.id, turn.lease, turn_lease_until=self._lease_end()
            )

    def release(self, turn: ActiveTurn, *, refused: bool = False) -> None:
        """Ends a turn that has no reply. `refused`: the provider would not take its message."""
        with self.database.write() as connection:
            conversations.update_if_leased(connection, turn.session.id, turn.lease, **_NO_LEASE)
            if refused:
                message_store.set_refused(connection, turn.session.id, [turn.message.seq], refused=True)

    def keep_calls(self, turn: ActiveTurn, calls: Sequence[ToolCall]) -> None:
        with self.database.write() as connection:
            conversations.keep_calls(
                connection, _lock_if_still_held(connection, turn), turn.message.id, calls
            )

    @runs_on("encoding")
    def commit(self, turn: ActiveTurn, reply: Reply) -> tuple[Message, Relation | None]:
        """Stores the reply and lets go of the lease. Returns the relation too, if it moved."""
        felt = None
        if mood := reply.mood:
            felt = [
                Emotion(
                    label=mood.mood,
                    intensity=_UNSTATED_INTENSITY if mood.intensity is None else mood.intensity,
                )
            ]
        new = NewMessage(role="assistant", content=reply.text, emotions=felt)
        [encoded] = self._appender.encode([new], turn.session.timezone)
        details = reply.details(turn.turn_seq)
        pending = PendingMessage(new, encoded, answers_seq=turn.message.seq, details=details)
        with self.database.write() as connection:
            session = _lock_if_still_held(connection, turn)
            ended = _NO_LEASE | ConversationColumns(counted_in_relation=True)
            # The agent as the turn found it: a reply is as private as the message that it answers.
            [message] = self._appender.append(connection, session, turn.agent, [pending], **ended)
            if details.tool_calls:
                conversations.drop_calls(connection, turn.message.id)
            person_id, change = session.end_user_id, reply.relation_change
            relations.count_exchange(
                connection, turn.agent, person_id, self.now(), is_first=not session.counted_in_relation
            )
            moved = relations.record_change(connection, turn.agent, person_id, change) if change else None
        return message.public(), moved

    @runs_on("encoding")
    def greet(self, access: Access, session_id: str) -> tuple[int, StoredMessage | None]:
        """The turns begun so far, and the opening line if this call is the one that stored it."""
        with self.database.read() as connection:
            session = conversations.find(connection, access, session_id)
            agent = conversations.require_agent(connection, session)
            if not (agent.first_message or "").strip() or message_store.last(connection, session_id):
                return session.turn_seq, None
        new = NewMessage(role="assistant", content=agent.first_message or "")
        [encoded] = self._appender.encode([new], session.timezone)
        line = Reply(lambda event: None)
        line.recite(new.content)
        with self.database.write() as connection:
            session = conversations.lock(connection, access, session_id)
            if message_store.last(connection, session_id):
                return session.turn_seq, None
            pending = PendingMessage(new, encoded, details=line.details(session.turn_seq + 1))
            [stored] = self._appender.append(
                connection, session, agent, [pending], turn_seq=session.turn_seq + 1
            )
            return session.turn_seq, stored

    def _lease_end(self) -> datetime:
        return self.now() + timedelta(seconds=self.lease_seconds)


def _lock_if_still_held(connection: sa.Connection, turn: ActiveTurn) -> StoredConversation:
    session = conversations.lock(connection, turn.access, turn.session.id)
    session.require_nothing_forgotten_since(turn.session)
    if session.turn_lease != turn.lease:
        raise Conflict("This turn stalled, and another took the conversation over.", retryable=True)
    return session


def _sent_before(connection: sa.Connection, session_id: str, said: UserMessage) -> StoredMessage | None:
    sent = None if said.id is None else message_store.sent_as(connection, session_id, said.id)
    if sent is not None and sent.content != said.text:
        raise Conflict("That id was already used for a message with other text.")
    return sent
