"""Finds and marks the passages that a forgotten fact came from, or that say the same."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from fondly.conversations import rows
from fondly.forgetting.wording import Wording
from fondly.recall.service import Recall
from fondly.storage.database import Row
from fondly.storage.tables.conversations import conversations, messages, relations
from fondly.storage.tables.facts import fact_sources
from fondly.text.passages import overlaps, split_passages
from fondly.values import Span


class Marks:
    """`find` can run outside a transaction, and again under the person's lock, where it reads only what is new."""

    def __init__(
        self, person_id: str, fact_ids: Collection[str], wording: Wording, close_messages: Collection[str]
    ) -> None:
        self._person_id = person_id
        self._fact_ids = fact_ids
        self._wording = wording
        self._close_messages = close_messages
        self._searched_through: dict[str, int] = {}
        self._found: dict[str, set[Span]] = defaultdict(set)
        self._evidence: set[str] = set()
        self._source_ids: set[str] = set()

    def find(self, connection: sa.Connection) -> None:
        self._find_sources(connection)
        for conversation in self._conversations(connection):
            after = self._searched_through.get(conversation.id, conversation.forgotten_seq)
            previous_id = ""
            for message in rows.walk_messages(connection, conversation.id, after, conversation.last_seq):
                is_reply = message.role == "assistant"
                self._search(message, answers_it=is_reply and previous_id in self._found)
                if is_reply and previous_id in self._source_ids:
                    # The first reaction gives it away in any words: "When is the baby due?"
                    self._found[message.id].add(split_passages(message.content)[0])
                previous_id = message.id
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
        if self._found:
            recall.remove_passages(
                connection, self._person_id, {key: sorted(spans) for key, spans in self._found.items()}
            )
        for conversation in self._conversations(connection):
            covers_it = conversation.summary_seq >= first_marked.get(
                conversation.id, conversation.last_seq + 1
            )
            if conversation.summary and (covers_it or self._wording.is_said_in(conversation.summary)):
                drop_summary(connection, conversation.id)
        self._drop_notes(connection)

    def _conversations(self, connection: sa.Connection) -> Iterable[Row]:
        return connection.execute(
            conversations.select().where(conversations.c.end_user_id == self._person_id)
        ).all()

    def _find_sources(self, connection: sa.Connection) -> None:
        query = (
            sa.select(fact_sources, messages.c.content)
            .join(messages)
            .where(fact_sources.c.fact_id.in_(self._fact_ids))
        )
        for source in connection.execute(query):
            evidence = [(source.span_start, source.span_end)]
            self._source_ids.add(source.message_id)
            self._evidence.add(source.content[source.span_start : source.span_end])
            self._found[source.message_id].update(
                span for span in split_passages(source.content) if overlaps(span, evidence)
            )

    def _search(self, message: Row, *, answers_it: bool) -> None:
        text = rows.unforgotten_text(message)
        calls = rows.unforgotten_tool_calls(message)
        in_tool_calls = bool(calls) and self._wording.is_said_in(json.dumps(calls, ensure_ascii=False))
        close = message.id in self._close_messages
        for start, end in split_passages(message.content):
            passage = text[start:end]
            if (
                in_tool_calls
                or self._wording.is_said_in(passage, answers_it=answers_it, seems_close=close)
                or self._wording.repeats(passage, self._evidence)
            ):
                self._found[message.id].add((start, end))

    def _drop_notes(self, connection: sa.Connection) -> None:
        theirs = relations.c.end_user_id == self._person_id
        for relation in connection.execute(
            relations.select().where(theirs, relations.c.note.is_not(None))
        ).all():
            if self._wording.is_hinted_in(relation.note):
                connection.execute(
                    relations.update()
                    .where(theirs, relations.c.agent_id == relation.agent_id)
                    .values(note=None)
                )


def drop_summary(connection: sa.Connection, conversation_id: str) -> None:
    rows.update_conversation(connection, conversation_id, summary=None, summary_seq=0, summary_owed=True)
