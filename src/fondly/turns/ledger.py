"""A turn's transactions: beginning it, holding its lease and committing its reply."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from fondly._base.ids import new_id
from fondly._base.values import Emotion, Input, Reference, Words
from fondly.agents.types import Agent
from fondly.conversations import rows
from fondly.conversations.transcripts import PendingMessage, Transcripts
from fondly.conversations.types import Message, NewMessage
from fondly.errors import Conflict, ForgottenMeanwhile, TurnInProgress
from fondly.identity.access import Access
from fondly.identity.people import require_nothing_forgotten
from fondly.relations.store import count_exchange, record_change
from fondly.relations.types import Relation
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.storage.leases import is_held
from fondly.storage.tables.conversations import conversations, messages
from fondly.storage.tables.knowledge import unanswered_calls
from fondly.turns.reply import Reply

_NO_LEASE = {"turn_lease": None, "turn_lease_until": None, "turn_client_id": None}
_UNSTATED_INTENSITY = 0.5
_BY_CLIENT_ID = messages.select().where(
    messages.c.conversation_id == sa.bindparam("session"), messages.c.client_id == sa.bindparam("client")
)


class UserMessage(Input):
    """The person's half of a turn."""

    text: Words
    id: Reference | None = None
    """Your own id for the message. Sending it again is safe: the message is stored once."""
    emotions: list[Emotion] | None = Field(default=None, max_length=32)


@dataclass(frozen=True)
class ActiveTurn:
    """A turn that holds the conversation's lease."""

    access: Access
    session: Row
    agent: Agent
    lease: str
    turn_seq: int
    message: Message
    """What is being answered."""


@dataclass(frozen=True)
class Answered:
    """A turn that is over, whose stored reply is sent again."""

    reply: Row


class Elsewhere:
    """The same message is being answered right now, perhaps by another process."""


class Ledger(Service):
    def __init__(self, resources: Resources, transcripts: Transcripts) -> None:
        super().__init__(resources)
        self._transcripts = transcripts
        self.lease_seconds = self.limits.agents.turns.lease_seconds

    def look(self, access: Access, session_id: str, said: UserMessage) -> Row | Answered | Elsewhere:
        """The conversation, if the message is still to be answered there. It costs one read."""
        self.limits.requests.check_message("text", said.text)
        with self.database.read() as connection:
            session = rows.find_conversation(connection, access, session_id)
            return self._already_in_hand(connection, session, said) or session

    def begin(self, access: Access, session_id: str, said: UserMessage) -> ActiveTurn | Answered | Elsewhere:
        """Stores the person's message, unless it is a resent one, and takes the lease."""
        session = self.look(access, session_id, said)
        if isinstance(session, Answered | Elsewhere):
            return session
        new = NewMessage(role="user", content=said.text, emotions=said.emotions)
        [encoded] = self._transcripts.encode([new], session.timezone, session_id)
        with self.database.write() as connection:
            session, agent = rows.lock_session(connection, access, session_id)
            if settled := self._already_in_hand(connection, session, said):
                return settled
            lease, turn_seq = new_id("lease"), session.turn_seq + 1
            until = self.now() + timedelta(seconds=self.lease_seconds)
            changes = {
                "turn_seq": turn_seq,
                "turn_lease": lease,
                "turn_lease_until": until,
                "turn_client_id": said.id,
            }
            if (sent := _sent_before(connection, session_id, said)) is None:
                [message] = self._transcripts.append(
                    connection, session, agent, [PendingMessage(new, encoded, said.id)], **changes
                )
            elif sent.forgotten_spans or sent.seq <= session.forgotten_seq:
                raise ForgottenMeanwhile(
                    "That message has been forgotten. Send it under a new id.", retryable=False
                )
            else:
                message = rows.as_message(sent)
                if sent.refused:
                    rows.set_refused(connection, session_id, sent.seq, sent.seq, refused=False)
                rows.update_conversation(connection, session_id, **changes)
        return ActiveTurn(access, session, agent, lease, turn_seq, message)

    def is_resent(self, session_id: str, said: UserMessage) -> bool:
        with self.database.read() as connection:
            return _sent_before(connection, session_id, said) is not None

    def _already_in_hand(
        self, connection: sa.Connection, session: Row, said: UserMessage
    ) -> Answered | Elsewhere | None:
        if (sent := _sent_before(connection, session.id, said)) is not None:
            answer = rows.messages_of(session.id).where(
                messages.c.seq > sent.seq, messages.c.answers_seq == sent.seq
            )
            if reply := connection.execute(answer.order_by(messages.c.seq).limit(1)).first():
                return Answered(reply)
        if not is_held(session.turn_lease_until, self.now(), self.lease_seconds):
            return None
        if said.id is not None and session.turn_client_id == said.id:
            return Elsewhere()
        raise TurnInProgress("The agent is still answering another message in this conversation.")

    def renew(self, begun: ActiveTurn) -> None:
        self._change_lease(begun, turn_lease_until=self.now() + timedelta(seconds=self.lease_seconds))

    def release(self, begun: ActiveTurn) -> None:
        self._change_lease(begun, **_NO_LEASE)

    def note_refusal(self, begun: ActiveTurn) -> None:
        with self.database.write() as connection:
            rows.set_refused(connection, begun.session.id, begun.message.seq, begun.message.seq, refused=True)

    def _change_lease(self, begun: ActiveTurn, **values: Any) -> None:
        held = conversations.update().where(
            conversations.c.id == begun.session.id, conversations.c.turn_lease == begun.lease
        )
        with self.database.write() as connection:
            connection.execute(held.values(values))

    def commit(self, begun: ActiveTurn, reply: Reply) -> tuple[Message, Relation | None]:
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
        [encoded] = self._transcripts.encode([new], begun.session.timezone)
        draft = PendingMessage(
            new, encoded, answers_seq=begun.message.seq, details=reply.details(begun.turn_seq)
        )
        with self.database.write() as connection:
            session = rows.lock_conversation(connection, begun.access, begun.session.id)
            require_nothing_forgotten(session, begun.session.forget_epoch)
            if session.turn_lease != begun.lease:
                raise Conflict("This turn stalled, and another took the conversation over.", retryable=True)
            # The agent as the turn found it: a reply is as private as the message that it answers.
            [message] = self._transcripts.append(
                connection, session, begun.agent, [draft], counted_in_relation=True, **_NO_LEASE
            )
            if reply.tool_calls:
                connection.execute(
                    unanswered_calls.delete().where(unanswered_calls.c.message_id == begun.message.id)
                )
            count_exchange(connection, begun.agent, session, self.now())
            change = reply.relation_change
            return message, record_change(
                connection, begun.agent, session.end_user_id, change
            ) if change else None

    def greet(self, access: Access, session_id: str) -> tuple[int, Row | None]:
        """The turns begun so far, and the opening line if this call is the one that stored it."""
        with self.database.read() as connection:
            session, agent = rows.find_session(connection, access, session_id)
            if not (agent.first_message or "").strip() or rows.last_message(connection, session_id):
                return session.turn_seq, None
        new = NewMessage(role="assistant", content=agent.first_message or "")
        [encoded] = self._transcripts.encode([new], session.timezone)
        line = Reply(lambda event: None)
        line.recite(new.content)
        with self.database.write() as connection:
            session = rows.lock_conversation(connection, access, session_id)
            if rows.last_message(connection, session_id):
                return session.turn_seq, None
            draft = PendingMessage(new, encoded, details=line.details(session.turn_seq + 1))
            self._transcripts.append(connection, session, agent, [draft], turn_seq=session.turn_seq + 1)
            return session.turn_seq, rows.last_message(connection, session_id)


def _sent_before(connection: sa.Connection, session_id: str, said: UserMessage) -> Row | None:
    if said.id is None:
        return None
    sent = connection.execute(_BY_CLIENT_ID, {"session": session_id, "client": said.id}).first()
    if sent is not None and sent.content != said.text:
        raise Conflict("That id was already used for a message with other text.")
    return sent
