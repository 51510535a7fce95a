"""Has a model read a conversation: to summarise it, to learn facts from it, or both in one call."""

from dataclasses import dataclass, field, replace
from typing import Literal

import sqlalchemy as sa

from fondly._base.values import Flag, Input, Record
from fondly.agents.types import Agent
from fondly.conversations import rows
from fondly.errors import (
    Conflict,
    ModelFailed,
    NothingToCompact,
    OutOfCredit,
    PromptTooLong,
    RequestRefused,
    UnreadableAnswer,
    UnusableSummary,
)
from fondly.identity.access import Access
from fondly.identity.credit import Credit
from fondly.identity.people import lock_person, require_nothing_forgotten
from fondly.learning.applying import Learner, Lesson
from fondly.learning.passes import (
    Unread,
    Unsummarised,
    compaction_target,
    next_unread,
    next_unsummarised,
)
from fondly.learning.reading.reader import read
from fondly.learning.types import Reading
from fondly.models.chat import ChatModel, Usage
from fondly.models.registry import ChatModels
from fondly.recall.service import Recall
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.text.tokens import estimate_tokens

Trigger = Literal["manual", "automatic", "idle"]

_LARGEST_PASS_TOKENS = 24_000
_SMALLEST_PASS_TOKENS = 200
# The reader's instructions, the known facts and its answer.
_CALL_OVERHEAD_TOKENS = 2500
_HARMLESS = "I like tea."


class CompactionRequest(Input):
    extract_facts: Flag | None = None
    """Whether to learn facts in the same call. Null follows the agent's setting."""


class Compaction(Record):
    session_id: str
    summary: str
    """What the next turn starts from."""
    after_seq: int
    """The last message that the summary covers."""
    facts_stored: int
    trigger: Trigger
    model: str | None
    input_tokens: int | None
    output_tokens: int | None


class FactsRead(Record):
    conversation_id: str
    facts_stored: int
    input_tokens: int
    output_tokens: int


@dataclass
class _Job:
    """What was asked for, and how far the passes have got."""

    access: Access
    conversation: Row
    model: ChatModel
    background: bool
    budget: int
    summarise_through: int = 0
    read_through: int = 0
    facts_stored: int = 0
    usage: Usage = field(default_factory=Usage)
    owes_summary: bool = False
    refusals: tuple[type[ModelFailed], ...] = (RequestRefused,)
    most_messages: int | None = None
    """Set while a refused message is being narrowed down."""
    bare: bool = False
    """Leaves out earlier messages and known facts, one of which is refused."""


@dataclass(frozen=True)
class _Pass:
    unsummarised: Unsummarised | None
    unread: Unread | None

    @property
    def seqs(self) -> list[int]:
        return [seq for part in (self.unsummarised, self.unread) if part for seq in part.seqs]

    def harmless(self) -> "_Pass":
        """The same call with other words in place of the messages'."""
        summarised, unread = self.unsummarised, self.unread
        if summarised:
            said = [replace(each, name=None, text=_HARMLESS) for each in summarised.order.messages]
            summarised = replace(summarised, order=replace(summarised.order, messages=said))
        if unread:
            first = unread.calls[0][0]
            unread = replace(
                unread, calls=[[replace(first, said=replace(first.said, name=None, text=_HARMLESS))]]
            )
        return _Pass(summarised, unread)


class Compactor(Service):
    def __init__(self, resources: Resources, recall: Recall, models: ChatModels, credit: Credit) -> None:
        super().__init__(resources)
        self._recall = recall
        self._models = models
        self._credit = credit

    def threshold(self, agent: Agent, model: ChatModel) -> int:
        """The size of history at which a turn sets off a compaction."""
        most = self.limits.agents.memory.compaction.max_threshold_tokens
        return agent.compaction_threshold_tokens or min(model.context_window // 2, most)

    async def compact(
        self, access: Access, conversation_id: str, request: CompactionRequest, trigger: Trigger = "manual"
    ) -> Compaction:
        if request.extract_facts:
            access.require("memory")
        conversation, agent, target = await self.resources.storage.run(self._look_up, access, conversation_id)
        extract = request.extract_facts
        if extract is None:
            wanted = agent.extract_facts if agent else conversation.auto_create_memories
            extract = wanted and "memory" in access.scopes
        job = self._job(access, conversation, agent, background=trigger != "manual")
        job.summarise_through = target
        job.read_through = conversation.last_seq if extract else 0
        # Asked for facts, a conversation that was compacted without them still has something to give.
        only_unread = conversation.summary and target <= conversation.summary_seq
        job.owes_summary = not (
            request.extract_facts and only_unread and conversation.read_seq < job.read_through
        )
        try:
            await self._run(job)
        except (NothingToCompact, UnusableSummary, OutOfCredit):
            # These refusals mean "nothing changed or charged", which is no longer so after a first pass.
            if job.owes_summary:
                raise
        return Compaction(
            session_id=conversation.id,
            summary=job.conversation.summary,
            after_seq=job.conversation.summary_seq,
            facts_stored=job.facts_stored,
            trigger=trigger,
            model=job.model.name,
            **job.usage.model_dump(),
        )

    async def read_facts(
        self, access: Access, conversation_id: str, *, background: bool = False, failed_before: bool = False
    ) -> FactsRead:
        """With `failed_before`, an answer that can't be read counts as a refusal: some models decline in prose."""
        conversation, agent, _ = await self.resources.storage.run(self._look_up, access, conversation_id)
        job = self._job(access, conversation, agent, background=background)
        job.read_through = conversation.last_seq
        job.refusals += (UnreadableAnswer,) * failed_before
        await self._run(job)
        return FactsRead(
            conversation_id=conversation.id, facts_stored=job.facts_stored, **job.usage.model_dump()
        )

    def _look_up(self, access: Access, conversation_id: str) -> tuple[Row, Agent | None, int]:
        with self.database.read() as connection:
            conversation = rows.find_conversation(connection, access, conversation_id)
            target = compaction_target(
                connection, conversation, self.limits.agents.memory.compaction.keep_messages
            )
            return conversation, rows.agent_of(connection, access, conversation), target

    def _job(self, access: Access, conversation: Row, agent: Agent | None, *, background: bool) -> _Job:
        model = self._models.get(agent.model if agent else None)
        budget = min(model.context_window * 3 // 10, _LARGEST_PASS_TOKENS)
        return _Job(access, conversation, model, background, budget)

    async def _run(self, job: _Job) -> None:
        while plan := await self.resources.storage.run(self._plan, job):
            try:
                await self._make_pass(job, plan)
            except PromptTooLong:
                job.budget //= 2
                if job.budget < _SMALLEST_PASS_TOKENS:
                    raise
            except job.refusals:
                await self._step_around_refusal(job, plan)

    async def _step_around_refusal(self, job: _Job, plan: _Pass) -> None:
        """Halves the pass down to one message, and sets that aside if the call goes through without it."""
        if len(plan.seqs) > 1:
            job.most_messages = max(len(set(plan.seqs)) // 2, 1)
            return
        probe = plan.harmless()
        try:
            async with self._credit.metered(job.access, _most_tokens(probe)) as bill:
                bill.usage = (await self._ask(job, probe)).usage
        except job.refusals:
            if job.bare or plan.unread is None:
                raise
            job.bare = True
            return
        job.usage += bill.usage
        job.most_messages = None
        await self.resources.storage.run(self._set_aside, job, plan)

    def _set_aside(self, job: _Job, plan: _Pass) -> None:
        with self.database.write() as connection:
            current = rows.lock_conversation(connection, job.access, job.conversation.id)
            require_nothing_forgotten(current, job.conversation.forget_epoch)
            rows.set_refused(connection, current.id, plan.seqs[0], plan.seqs[0], refused=True)
            if plan.unread:
                rows.update_conversation(
                    connection, current.id, read_seq=max(current.read_seq, plan.unread.through_seq)
                )
            job.conversation = rows.find_conversation(connection, job.access, current.id)

    def _plan(self, job: _Job) -> _Pass | None:
        summary_tokens = min(
            self.limits.agents.memory.compaction.summary_tokens, job.model.context_window // 12
        )
        with self.database.read() as connection:
            unsummarised = next_unsummarised(
                connection,
                job.conversation,
                job.summarise_through,
                job.budget,
                job.most_messages,
                summary_tokens,
            )
            if unsummarised is None and job.owes_summary:
                raise NothingToCompact("There is nothing new to compact.")
            unread = next_unread(
                connection, job.conversation, job.read_through, job.budget, job.most_messages
            )
        if unread and job.bare:
            unread = replace(unread, known=[], context=[])
        if unread and job.most_messages:
            return _Pass(None, unread)
        return _Pass(unsummarised, unread) if unsummarised or unread else None

    async def _make_pass(self, job: _Job, plan: _Pass) -> None:
        if plan.unsummarised is None and not (plan.unread and plan.unread.calls):
            await self.resources.storage.run(self._write, job, plan, Reading())
            return
        async with self._credit.metered(job.access, _most_tokens(plan)) as bill:
            reading = await self._ask(job, plan)
            if plan.unsummarised and not 0 < len(reading.summary or "") < plan.unsummarised.characters:
                raise UnusableSummary(
                    "The model's summary was empty, or no shorter than what it would replace."
                )
            await self.resources.encoding.run(self._write, job, plan, reading)
            bill.usage = reading.usage
        job.usage += reading.usage

    async def _ask(self, job: _Job, plan: _Pass) -> Reading:
        unread = plan.unread
        order = plan.unsummarised.order if plan.unsummarised else None
        whole = Reading()
        for call in unread.calls if unread and unread.calls else [[]]:
            said = [*unread.context, *(piece.said for piece in call)] if unread and call else []
            known = unread.known if unread else []
            part = await read(
                job.model,
                said,
                known,
                timezone=job.conversation.timezone,
                summary=order,
                background=job.background,
            )
            # Each call numbers its own changes, so they are told apart before being put together.
            prefix = f"{len(whole.changes)}:"
            own = {change.id: prefix + change.id for change in part.changes}
            changes = [
                replace(
                    change,
                    id=own[change.id],
                    replaces=tuple(own.get(each, each) for each in change.replaces),
                    confirms=change.confirms and own.get(change.confirms, change.confirms),
                )
                for change in part.changes
            ]
            whole = Reading(
                whole.changes + changes,
                (part.summary or "").strip() if order else whole.summary,
                whole.usage + part.usage,
            )
            order = None
        return whole

    def _write(self, job: _Job, plan: _Pass, reading: Reading) -> None:
        lessons = self._lessons(plan.unread, reading) if plan.unread else []
        before = job.conversation
        with self.database.write() as connection:
            person = lock_person(connection, before.end_user_id)
            current = rows.find_conversation(connection, job.access, before.id)
            require_nothing_forgotten(person, before.forget_epoch)
            if plan.unsummarised:
                _write_summary(connection, before, current, plan.unsummarised, reading)
            stored = 0
            # If another reading got to these messages first, its facts stand and ours are dropped.
            if plan.unread and current.read_seq == before.read_seq:
                stored = Learner(connection, self._recall, person, plan.unread.audience, self.now()).learn(
                    lessons
                )
                rows.update_conversation(connection, before.id, read_seq=plan.unread.through_seq)
                if seqs := plan.unread.seqs:
                    rows.set_refused(connection, before.id, seqs[0], seqs[-1], refused=False)
            job.conversation = rows.find_conversation(connection, job.access, before.id)
        job.facts_stored += stored
        job.owes_summary &= plan.unsummarised is None

    def _lessons(self, unread: Unread, reading: Reading) -> list[Lesson]:
        pieces = {piece.said.id: piece for call in unread.calls for piece in call}
        lessons = []
        for change in reading.changes:
            piece = pieces[change.evidence.message_id]
            start, end = change.evidence.span
            encoded = self._recall.encode_fact(change.text) if change.text else None
            span = (piece.offset + start, piece.offset + end)
            lessons.append(Lesson(change, piece.message_id, span, piece.said.created_at, encoded))
        return lessons


def _write_summary(
    connection: sa.Connection, before: Row, current: Row, covered: Unsummarised, reading: Reading
) -> None:
    if current.summary_seq != before.summary_seq:
        raise Conflict("Another compaction of this conversation finished first.")
    rows.update_conversation(
        connection, before.id, summary=reading.summary, summary_seq=covered.through_seq, summary_owed=False
    )


def _most_tokens(plan: _Pass) -> int:
    calls = plan.unread.calls if plan.unread else []
    said = [piece.said for call in calls for piece in call]
    if plan.unsummarised:
        said += plan.unsummarised.order.messages
    return sum(estimate_tokens(each.text) for each in said) + _CALL_OVERHEAD_TOKENS * max(1, len(calls))
