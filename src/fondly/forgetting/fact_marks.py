"""Finds the passages that a forgotten fact came from, or that say the same."""

from collections.abc import Collection, Iterator

import sqlalchemy as sa

from fondly._base.access import Access
from fondly.conversations import message_store
from fondly.conversations.types import StoredMessage
from fondly.facts import store as facts
from fondly.facts.types import StoredFact
from fondly.forgetting.marks import Marks, unforgotten_passages
from fondly.forgetting.matching import FactMatcher
from fondly.text.passages import overlaps, split_passages


class FactMarks(Marks):
    def __init__(
        self,
        access: Access,
        fact: StoredFact,
        matcher: FactMatcher,
        close_messages: Collection[str],
        *,
        with_predecessors: bool,
    ) -> None:
        super().__init__(access, fact.end_user_id, fact.audience, [matcher])
        self._fact_id = fact.id
        self._matcher = matcher
        self._close_messages = close_messages
        self._with_predecessors = with_predecessors
        self._evidence: set[str] = set()
        self._source_ids: set[str] = set()

    def find(self, connection: sa.Connection) -> None:
        # With the current state gone, the words of an old one would pass for current.
        ids = (
            facts.with_predecessors(connection, self._fact_id) if self._with_predecessors else [self._fact_id]
        )
        cited = facts.citations(connection, ids)
        for message in message_store.by_id(connection, {each.message_id for each in cited}):
            spans = [each.span for each in cited if each.message_id == message.id]
            self._source_ids.add(message.id)
            self._evidence.update(message.content[start:end] for start, end in spans)
            self._found[message.id].update(
                span for span in split_passages(message.content) if overlaps(span, spans)
            )
        super().find(connection)

    def _search(self, said: Iterator[StoredMessage]) -> None:
        previous_id = ""
        for message in said:
            is_reply = message.role == "assistant"
            answers_it, close = is_reply and previous_id in self._found, message.id in self._close_messages
            in_tool_calls = self._is_in_tool_calls(message)
            for span, passage in unforgotten_passages(message):
                if (
                    in_tool_calls
                    or self._matcher.is_said_in(passage, answers_it=answers_it, seems_close=close)
                    or self._matcher.repeats(passage, self._evidence)
                ):
                    self._found[message.id].add(span)
            if is_reply and previous_id in self._source_ids:
                # The first reaction gives it away in any words: "When is the baby due?"
                self._found[message.id].add(split_passages(message.content)[0])
            previous_id = message.id
