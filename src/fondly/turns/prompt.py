"""Gathers what a turn's prompt holds, and fits it to the model's window.

It runs from stable to volatile (instructions, facts, summary, history, recall), which prefix caching needs.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from fondly._base.access import Access
from fondly._base.workers import runs_on
from fondly.agents.types import Agent
from fondly.conversations import message_store
from fondly.conversations import store as conversations
from fondly.conversations.types import StoredConversation
from fondly.facts import store as facts
from fondly.facts.choosing import that_fit
from fondly.facts.filing import file_unfiled
from fondly.facts.types import StoredFact
from fondly.knowledge.search import SearchResult
from fondly.models.chat import ChatMessage, ToolSpec, estimate_prompt_tokens
from fondly.models.profile import ModelProfile
from fondly.net.pages import WebPage
from fondly.recall.service import Recall
from fondly.recall.types import AlreadyInPrompt, Context, ContextQuery
from fondly.relations import store as relations
from fondly.resources import Resources, Service
from fondly.text.clipping import clip
from fondly.text.tokens import estimate_tokens
from fondly.turns import wording
from fondly.turns.call_values import as_exchange
from fondly.turns.retrieval import quoted
from fondly.turns.speakers import as_spoken
from fondly.turns.types import ActiveTurn, PromptBudget, TurnOptions

_LEAST_HISTORY_TOKENS = 2000
_LEAST_RESULT_TOKENS = 30


@dataclass(frozen=True)
class Prefix:
    """The part of a prompt that is known before the person speaks."""

    messages: list[ChatMessage]
    holds: AlreadyInPrompt
    holds_memory: bool
    history_tokens: int
    """The summary and the messages after it, including any that didn't fit."""


@dataclass(frozen=True)
class PromptFrame:
    """All of a prompt but its memories."""

    prefix: Prefix
    message: str
    """The person's, after what was retrieved for it."""
    memory_tokens: int
    history_tokens: int

    def with_memories(self, recalled: Context | None, profile: ModelProfile) -> list[ChatMessage]:
        last = wording.new_message(self.message, recalled.text if recalled else "", profile)
        return [*self.prefix.messages, ChatMessage("user", last)]


class Prompter(Service):
    def __init__(self, resources: Resources, recall: Recall) -> None:
        super().__init__(resources)
        self._recall = recall

    @runs_on("encoding")
    def frame(
        self,
        turn: ActiveTurn,
        budget: PromptBudget,
        options: TurnOptions,
        found: SearchResult | None,
        pages: Sequence[WebPage],
        tools: Sequence[ToolSpec],
    ) -> PromptFrame:
        said, profile, memory = turn.message, budget.profile, self.limits.agents.memory
        retrieved = quoted(found, pages, said.content, budget, self.limits.agents.pages)
        taken = estimate_tokens(retrieved) + estimate_prompt_tokens([], tools if profile.native_tools else ())
        taken += budget.prompt_tokens // 6 if turn.agent.tools else 0  # For their results.
        left = max(budget.prompt_tokens - taken, budget.prompt_tokens // 4)
        if (recall_tokens := turn.agent.recall_tokens) is None:
            recall_tokens = memory.local_recall_tokens if profile.terse else memory.recall_tokens
        recall_tokens = min(recall_tokens, left // 6) if budget.with_memory else 0
        text = wording.typed_by_user(clip(said.content, left * 2 // 5)) + wording.language_reminder(
            said.content, profile
        )
        prefix = self.prefix(
            turn.access,
            turn.session,
            turn.agent,
            budget,
            extra_instructions=options.extra_instructions,
            # Half as much again, because recall counts real tokens and the budget is in generous estimates.
            reserved_tokens=taken + estimate_tokens(text) + recall_tokens * 3 // 2,
            answering_seq=said.seq,
            offered={tool.name for tool in tools},
        )
        history_tokens = prefix.history_tokens + estimate_tokens(said.content)
        return PromptFrame(prefix, retrieved + text, recall_tokens, history_tokens)

    @runs_on("encoding")
    def recall(self, turn: ActiveTurn, frame: PromptFrame) -> Context | None:
        """The memories that bear on the message, apart from what the frame already holds."""
        if not frame.memory_tokens:
            return None
        given = [each for each in turn.message.emotions if not each.inferred]
        query = ContextQuery(
            query=turn.message.content, max_tokens=frame.memory_tokens, emotions=given or None
        )
        with self.resources.metrics.recall.time():
            return self._recall.for_conversation(turn.access, turn.session.id, query, frame.prefix.holds)

    @runs_on("encoding")
    def prefix(
        self,
        access: Access,
        session: StoredConversation,
        agent: Agent,
        budget: PromptBudget,
        *,
        extra_instructions: str | None = None,
        reserved_tokens: int = 0,
        answering_seq: int | None = None,
        offered: Set[str] | None = None,
    ) -> Prefix:
        replayed, profile = (
            {tool.name for tool in agent.tools if offered is None or tool.name in offered},
            budget.profile,
        )
        known = self._facts_that_fit(session.end_user_id, agent, budget)
        with self.database.read() as connection:
            known, summary = (known, session.summary) if budget.with_memory else ([], None)
            parts = [
                *wording.standing_orders(agent, extra_instructions, profile),
                *wording.today(self.now().astimezone(ZoneInfo(session.timezone)), profile),
                *wording.about_the_user(session.user_name, access.context, known, profile),
                *wording.standing_with_the_user(relations.find(connection, agent, session.end_user_id)),
                *wording.conversation_so_far(summary and clip(summary, budget.prompt_tokens // 5)),
            ]
            system = ChatMessage("system", "\n\n".join(filter(None, parts)))
            # Until a compaction catches up, older messages are left to recall.
            most = max(2 * budget.compaction_threshold, _LEAST_HISTORY_TOKENS)
            room = min(budget.prompt_tokens - reserved_tokens - estimate_prompt_tokens([system]), most)
            history, from_seq, size = _history(connection, session, agent, replayed, room, answering_seq)
            refused = message_store.refused_ids(connection, session.end_user_id)
        holds = AlreadyInPrompt(
            min(from_seq, answering_seq or from_seq), frozenset(fact.id for fact in known), refused
        )
        return Prefix(
            [system, *history], holds, bool(known or summary), size + estimate_tokens(session.summary or "")
        )

    def _facts_that_fit(self, person_id: str, agent: Agent, budget: PromptBudget) -> list[StoredFact]:
        def seen() -> list[StoredFact]:
            with self.database.read() as connection:
                return facts.seen_by(connection, person_id, agent.viewer)

        if file_unfiled(self.database, known := seen()):
            known = seen()
        limits = self.limits.agents.memory.facts
        room = min(
            limits.local_prompt_tokens if budget.profile.terse else limits.prompt_tokens,
            budget.prompt_tokens // 8,
        )
        return that_fit(known, room, self._recall.count_tokens)


def _history(
    connection: sa.Connection,
    session: StoredConversation,
    agent: Agent,
    tools: Set[str],
    room: int,
    answering_seq: int | None,
) -> tuple[list[ChatMessage], int, int]:
    """The newest messages that fit, the seq of the first of them, and the size of all that were looked at.

    A message and its tool calls fit together or not at all. Only calls of `tools` are shown, since a
    provider may refuse the others.
    """
    history: list[ChatMessage] = []
    from_seq, size, used = session.last_seq + 1, 0, 0
    unanswered = conversations.calls_unanswered(connection, session) if tools else {}
    shown: set[str] = set()
    for message in message_store.walk(
        connection, session.id, session.covered_seq, session.last_seq, newest_first=True, words_only=not tools
    ):
        text = message.remembered_text
        if message.seq == answering_seq or message.refused or not text:
            continue
        said = [as_spoken(message, clip(text, max(room // 2, 1)), session, agent)]
        size += estimate_tokens(text)
        if tools:
            made = unanswered.get(message.id) or message.unforgotten_tool_calls
            calls = [call for call in made if call.name in tools and call.id not in shown]
            shown.update(call.id for call in calls)
            exchange = as_exchange(calls, max(room // (3 * len(calls) or 1), _LEAST_RESULT_TOKENS))
            said = [*said, *exchange] if message.role == "user" else [*exchange, *said]
            size += estimate_prompt_tokens(exchange)
        used += estimate_prompt_tokens(said)
        if used > room:
            return history, from_seq, max(size, used)
        history[:0] = said
        from_seq = message.seq
    return history, from_seq, size
