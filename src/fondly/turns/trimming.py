"""Cuts a stored reply down to what was heard, since playback outlasts the turn."""

import sqlalchemy as sa

from fondly._base.audience import Audience
from fondly._base.values import Count, Emotion, Input
from fondly.conversations import rows
from fondly.forgetting.marks import drop_summary
from fondly.identity import tombstones
from fondly.identity.access import Access
from fondly.recall.encoding.messages import EncodedMessage
from fondly.recall.service import Recall
from fondly.recall.types import Placement, Utterance
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.storage.tables.conversations import messages
from fondly.turns.events import MessageUpdated
from fondly.turns.reply import heard_part


class Interruption(Input):
    heard_sentences: Count | None = None


class Trimmer(Service):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def trim(self, access: Access, session_id: str, heard_sentences: int) -> MessageUpdated | None:
        """None when the conversation doesn't end with a turn's reply."""
        while True:
            with self.database.read() as connection:
                session, _ = rows.find_session(connection, access, session_id)
                reply = rows.last_message(connection, session_id)
            if reply is None or reply.details is None:
                return None
            text, ends = heard_part(reply.content, reply.details.get("sentence_ends", []), heard_sentences)
            if text == reply.content:
                return MessageUpdated(message_id=reply.id, message=rows.as_message(reply))
            encoded = self._encode(session, reply, text) if text else None
            with self.database.write() as connection:
                session = rows.lock_conversation(connection, access, session_id)
                if rows.last_message(connection, session_id) == reply:
                    return self._rewrite(connection, session, reply, ends, encoded)

    def _encode(self, session: Row, reply: Row, text: str) -> EncodedMessage:
        given = [Emotion(**each) for each in reply.emotions if not each["inferred"]]
        forgotten = [(start, end) for start, end in reply.forgotten_spans or ()]
        utterance = Utterance("assistant", None, text, reply.created_at, given or None, forgotten)
        return self._recall.encode_messages([utterance], session.timezone)[0]

    def _rewrite(
        self,
        connection: sa.Connection,
        session: Row,
        reply: Row,
        ends: list[int],
        encoded: EncodedMessage | None,
    ) -> MessageUpdated:
        self._recall.remove_passages(connection, session.end_user_id, {reply.id: [(0, len(reply.content))]})
        if session.summary_seq >= reply.seq:
            drop_summary(connection, session.id)
        if encoded is None:
            tombstones.delete(connection, session.end_user_id, messages, messages.c.id == reply.id)
            return MessageUpdated(message_id=reply.id, message=None)
        values = {
            "content": reply.content[: ends[-1]],
            "emotions": [emotion.model_dump() for emotion in encoded.emotions],
            "details": reply.details | {"interrupted": True, "sentence_ends": ends},
        }
        trimmed = connection.execute(
            messages.update().where(messages.c.id == reply.id).values(values).returning(messages)
        ).one()
        if reply.seq > session.forgotten_seq:
            place = Placement(
                reply.id, session.id, reply.seq, reply.created_at, Audience(session.agent_id, reply.private)
            )
            self._recall.store_messages(connection, session.end_user_id, [(place, encoded)])
        return MessageUpdated(message_id=reply.id, message=rows.as_message(trimmed))
