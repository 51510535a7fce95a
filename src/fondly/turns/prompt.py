"""Gathers what a turn's prompt holds, and fits it to the model's window.

It runs from stable to volatile (instructions, facts, summary, history, recall), which prefix caching needs.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from fondly._base.audience import Viewer
from fondly.agents.types import Agent
from fondly.conversations import rows
from fondly.conversations.types import ToolCall
from fondly.facts import rows as fact_rows
from fondly.identity.access import Access
from fondly.learning.passes import covered_seq
from fondly.models.chat import ChatMessage, ToolSpec, estimate_prompt_tokens
from fondly.recall.service import Recall
from fondly.recall.types import AlreadyInPrompt, Context, ContextQuery
from fondly.relations.store import relation_with
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.storage.tables.facts import facts as facts_table
from fondly.text.clipping import clip
from fondly.text.fencing import defuse
from fondly.text.tokens import estimate_tokens
from fondly.turns import unanswered, wording
from fondly.turns.call_values import as_exchange
from fondly.turns.ledger import ActiveTurn

_MOST_FACTS = 500
_LEAST_HISTORY_TOKENS = 2000
_LEAST_RESULT_TOKENS = 30


@dataclass(frozen=True)
class Room:
    """What the prompt must fit."""

    tokens: int
    compaction_threshold: int
    small_model: bool


@dataclass(frozen=True)
class Prefix:
    """The part of a prompt that is known before the person speaks."""

    messages: list[ChatMessage]
    fact_ids: frozenset[str]
    refused_ids: frozenset[str]
    from_seq: int
    history_tokens: int
    """The summary and the messages after it, including any that didn't fit."""


@dataclass(frozen=True)
class Prompt:
    messages: list[ChatMessage]
    recalled: Context | None
    history_tokens: int


class Prompter(Service):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    def build(
        self,
        begun: ActiveTurn,
        room: Room,
        extra_instructions: str | None,
        briefing: str,
        tools: Sequence[ToolSpec],
    ) -> Prompt:
        memory = self.limits.agents.memory
        recall_tokens = begun.agent.recall_tokens
        if recall_tokens is None:
            recall_tokens = memory.local_recall_tokens if room.small_model else memory.recall_tokens
        # The embedded model is shown its tools in a prompt of their own.
        taken = estimate_tokens(briefing) + estimate_prompt_tokens([], () if room.small_model else tools)
        taken += room.tokens // 6 if begun.agent.tools else 0  # For their results.
        left = max(room.tokens - taken, room.tokens // 4)
        recall_tokens = min(recall_tokens, left // 6)
        text = wording.typed_by_user(clip(begun.message.content, left * 2 // 5))
        # Half as much again, because recall counts real tokens and the room is in generous estimates.
        reserved = taken + estimate_tokens(text) + recall_tokens * 3 // 2
        prefix = self.prefix(
            begun.access,
            begun.session,
            begun.agent,
            room,
            extra_instructions,
            reserved,
            begun.message.seq,
            {tool.name for tool in tools},
        )
        recalled = None
        if recall_tokens:
            query = ContextQuery(
                query=begun.message.content,
                max_tokens=recall_tokens,
                emotions=[each for each in begun.message.emotions if not each.inferred] or None,
            )
            already = AlreadyInPrompt(
                min(prefix.from_seq, begun.message.seq), prefix.fact_ids, prefix.refused_ids
            )
            with self.resources.metrics.recall.time():
                recalled = self._recall.context(
                    begun.access.organization_id, begun.session.id, query, already
                )
            if (
                room.small_model
                and not (recalled.memories or briefing or tools)
                and self._is_unknown(begun, query)
            ):
                text += wording.ADMIT_IGNORANCE
        last = wording.new_message(briefing + text, recalled.text if recalled else "", small=room.small_model)
        history_tokens = prefix.history_tokens + estimate_tokens(begun.message.content)
        return Prompt([*prefix.messages, ChatMessage("user", last)], recalled, history_tokens)

    def _is_unknown(self, begun: ActiveTurn, query: ContextQuery) -> bool:
        """Whether they ask something about themselves that not even the rest of the prompt answers."""
        if begun.session.user_name or begun.access.context or not wording.asks_about_themselves(query.query):
            return False
        only_the_question = AlreadyInPrompt(begun.message.seq, frozenset())
        return not self._recall.context(
            begun.access.organization_id, begun.session.id, query, only_the_question
        ).memories

    def prefix(
        self,
        access: Access,
        session: Row,
        agent: Agent,
        room: Room,
        extra_instructions: str | None = None,
        reserved_tokens: int = 0,
        answering_seq: int | None = None,
        offered: Set[str] | None = None,
    ) -> Prefix:
        replayed = {tool.name for tool in agent.tools if offered is None or tool.name in offered}
        with self.database.read() as connection:
            facts = self._facts_that_fit(connection, session, agent, room)
            parts = [
                *wording.standing_orders(
                    agent, small=room.small_model, extra_instructions=extra_instructions
                ),
                *wording.today(self.now().astimezone(ZoneInfo(session.timezone)), small=room.small_model),
                *wording.about_the_user(
                    session.user_name,
                    access.context,
                    [(fact.text, fact.stated_by) for fact in facts],
                    small=room.small_model,
                ),
                *wording.standing_with_the_user(relation_with(connection, agent, session.end_user_id)),
                *wording.conversation_so_far(session.summary and clip(session.summary, room.tokens // 5)),
            ]
            system = ChatMessage("system", "\n\n".join(filter(None, parts)))
            # Until a compaction catches up, older messages are left to recall.
            most = max(2 * room.compaction_threshold, _LEAST_HISTORY_TOKENS)
            budget = min(room.tokens - reserved_tokens - estimate_prompt_tokens([system]), most)
            history, from_seq, size = _history(connection, session, replayed, budget, answering_seq)
            refused = rows.refused_ids(connection, session.end_user_id)
        size += estimate_tokens(session.summary or "")
        return Prefix([system, *history], frozenset(fact.id for fact in facts), refused, from_seq, size)

    def _facts_that_fit(self, connection: sa.Connection, session: Row, agent: Agent, room: Room) -> list[Row]:
        """Chosen by when they were last confirmed, but listed as they were learnt, so that the prefix holds still."""
        limits = self.limits.agents.memory.facts
        budget = min(
            limits.local_prompt_tokens if room.small_model else limits.prompt_tokens, room.tokens // 8
        )
        chosen = []
        for fact in connection.execute(_facts_seen_by(agent.viewer), {"person": session.end_user_id}).all():
            budget -= self._recall.count_tokens(fact.text) + 1
            if budget < 0:
                break
            chosen.append(fact)
        return sorted(chosen, key=lambda fact: fact.seq)


@lru_cache(maxsize=1024)
def _facts_seen_by(viewer: Viewer) -> sa.Select[*tuple[Any, ...]]:
    seen = fact_rows.standing(sa.bindparam("person")).where(fact_rows.seen_by(viewer))
    return seen.with_only_columns(*facts_table.c["id", "seq", "text", "stated_by"]).limit(_MOST_FACTS)


def _history(
    connection: sa.Connection, session: Row, tools: Set[str], budget: int, answering_seq: int | None
) -> tuple[list[ChatMessage], int, int]:
    """The newest messages that fit, the seq of the first of them, and the size of all that were looked at.

    A message and its tool calls fit together or not at all. Only calls of `tools` are shown, since a
    provider may refuse the others.
    """
    history: list[ChatMessage] = []
    from_seq, size, used = session.last_seq + 1, 0, 0
    unanswered_calls = unanswered.by_message(connection, session) if tools else {}
    shown: set[str] = set()
    newest_first = rows.WHOLE_NEWEST_FIRST if tools else rows.WORDS_NEWEST_FIRST
    for row in rows.walk_messages(
        connection, session.id, covered_seq(session), session.last_seq, newest_first
    ):
        text = rows.unforgotten_text(row).strip()
        if row.seq == answering_seq or row.refused or not text:
            continue
        as_data = wording.typed_by_user if row.role == "user" else defuse
        said = [ChatMessage(row.role, as_data(clip(text, max(budget // 2, 1))))]
        size += estimate_tokens(text)
        if tools:
            made = unanswered_calls.get(row.id) or [
                ToolCall(**call) for call in rows.unforgotten_tool_calls(row)
            ]
            calls = [call for call in made if call.name in tools and call.id not in shown]
            shown.update(call.id for call in calls)
            exchange = as_exchange(calls, max(budget // (3 * len(calls) or 1), _LEAST_RESULT_TOKENS))
            said = [*said, *exchange] if row.role == "user" else [*exchange, *said]
            size += estimate_prompt_tokens(exchange)
        used += estimate_prompt_tokens(said)
        if used > budget:
            return history, from_seq, max(size, used)
        history[:0] = said
        from_seq = row.seq
    return history, from_seq, size
