"""Finds the passages that a forgotten fact came from, or that say the same."""

from collections.abc import Collection, Iterator

import sqlalchemy as sa

from fondly.facts import rows
from fondly.forgetting.marks import Marks, unforgotten_passages
from fondly.forgetting.wording import Wording
from fondly.identity.access import Access
from fondly.storage.database import Row
from fondly.storage.tables.conversations import messages
from fondly.storage.tables.facts import fact_sources, facts
from fondly.text.passages import overlaps, split_passages


class FactMarks(Marks):
    def __init__(
        self,
        access: Access,
        fact: Row,
        wording: Wording,
        close_messages: Collection[str],
        *,
        with_predecessors: bool,
    ) -> None:
        super().__init__(access, fact.end_user_id, rows.audience_of(fact), [wording])
        self._fact_id = fact.id
        self._wording = wording
        self._close_messages = close_messages
        self._with_predecessors = with_predecessors
        self._evidence: set[str] = set()
        self._source_ids: set[str] = set()

    def find(self, connection: sa.Connection) -> None:
        query = (
            sa.select(fact_sources, messages.c.content)
            .join(messages)
            .where(fact_sources.c.fact_id.in_(self._fact_ids(connection)))
        )
        for source in connection.execute(query):
            evidence = [(source.span_start, source.span_end)]
            self._source_ids.add(source.message_id)
            self._evidence.add(source.content[source.span_start : source.span_end])
            self._found[source.message_id].update(
                span for span in split_passages(source.content) if overlaps(span, evidence)
            )
        super().find(connection)

    def _fact_ids(self, connection: sa.Connection) -> list[str]:
        """With the current state gone, the words of the old one would pass for current, so they are marked too."""
        chain, newest = [self._fact_id], [self._fact_id]
        while newest and self._with_predecessors:
            earlier = sa.select(facts.c.id).where(facts.c.replaced_by.in_(newest), facts.c.id.not_in(chain))
            newest = list(connection.scalars(earlier))
            chain += newest
        return chain

    def _search(self, connection: sa.Connection, said: Iterator[Row]) -> None:
        previous_id = ""
        for message in said:
            is_reply = message.role == "assistant"
            answers_it, close = is_reply and previous_id in self._found, message.id in self._close_messages
            in_tool_calls = self._is_in_tool_calls(message)
            for span, passage in unforgotten_passages(message):
                if (
                    in_tool_calls
                    or self._wording.is_said_in(passage, answers_it=answers_it, seems_close=close)
                    or self._wording.repeats(passage, self._evidence)
                ):
                    self._found[message.id].add(span)
            if is_reply and previous_id in self._source_ids:
                # The first reaction gives it away in any words: "When is the baby due?"
                self._found[message.id].add(split_passages(message.content)[0])
            previous_id = message.id
