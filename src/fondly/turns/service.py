"""Runs turns, for every door. `Turns._take` is a turn from top to bottom."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

from fondly._base.access import Access
from fondly._base.tasks import Tasks, renewing, uninterrupted
from fondly.conversations.service import Conversations
from fondly.conversations.sessions import Sessions
from fondly.conversations.types import Message, ReplyDetails, StoredMessage
from fondly.errors import (
    FondlyError,
    ModelFailed,
    NothingToCompact,
    RequestRefused,
    StorageUnavailable,
)
from fondly.identity.credit import Credit
from fondly.learning.service import Learning
from fondly.models.chat import Usage, ask
from fondly.models.profile import profile_of
from fondly.models.registry import ChatModels
from fondly.net.client import GuardedClient
from fondly.recall.encoding.embeddings import reusing_encodings
from fondly.recall.service import Recall
from fondly.recall.types import RecallRecord
from fondly.resources import Resources, Service
from fondly.text.tokens import estimate_tokens
from fondly.turns import events
from fondly.turns.appraisal import appraisal_request
from fondly.turns.generation import Generator
from fondly.turns.inspection import Inspection
from fondly.turns.prompt import Prompter
from fondly.turns.reply import Reply
from fondly.turns.retrieval import Retriever
from fondly.turns.timing import TurnTimer
from fondly.turns.toolbox import Toolbox
from fondly.turns.transactions import Resent, TurnTransactions
from fondly.turns.trimming import Trimmer
from fondly.turns.turn import Turn
from fondly.turns.types import ActiveTurn, Interruption, PromptBudget, TurnOptions, UserMessage

log = logging.getLogger(__name__)

_RESEND_POLL_SECONDS = 0.1
_SHUTTING_DOWN = "Fondly is shutting down. Send the message again."


class Turns(Service):
    def __init__(
        self,
        resources: Resources,
        conversations: Conversations,
        recall: Recall,
        models: ChatModels,
        credit: Credit,
        learning: Learning,
        retriever: Retriever,
        web: GuardedClient,
    ) -> None:
        super().__init__(resources)
        self._models = models
        self._credit = credit
        self._learning = learning
        self._retriever = retriever
        self._web = web
        self._sessions = Sessions(resources)
        self._transactions = TurnTransactions(resources, conversations)
        self._prompter = Prompter(resources, recall)
        self._generator = Generator(resources, credit)
        self._inspection = Inspection(resources)
        self._trimmer = Trimmer(resources, recall)
        self._tasks = Tasks()
        self._warming = Tasks()
        self._running: dict[str, Turn] = {}
        self._compacting: set[str] = set()
        self._refusing = False

    def start(
        self, access: Access, session_id: str, said: UserMessage, options: TurnOptions | None = None
    ) -> Turn:
        """A turn that can't begin has `error` as its only event."""
        turn = Turn()
        # The task takes a copy of this context, so the encoding is kept for as long as the turn.
        with reusing_encodings():
            self._tasks.spawn(self._run(turn, access, session_id, said, options or TurnOptions()))
        return turn

    async def reply(self, access: Access, conversation_id: str, said: UserMessage) -> events.TurnEnd:
        return await self.start(access, conversation_id, said).outcome()

    async def _take(
        self, turn: Turn, access: Access, session_id: str, said: UserMessage, options: TurnOptions
    ) -> events.TurnEnd | Resent:
        run, timer = self.workers.run, TurnTimer(turn, self.resources.metrics)
        async with AsyncExitStack() as held:
            # Store. A replay is free, and anything else must have credit before its words cost any encoding.
            if access.has_credit_limit:
                if isinstance(seen := await run(self._transactions.look, access, session_id, said), Resent):
                    return seen
                await held.enter_async_context(
                    self._credit.admitting(access, estimate_tokens(said.text) // 2 + 1)
                )
            if isinstance(active := await run(self._transactions.begin, access, session_id, said), Resent):
                return active
            held.enter_context(timer.until_answered())
            reply = Reply(timer.emit, reports_mood=active.agent.emotion_enabled)
            await held.enter_async_context(self._leased(turn, active, reply))
            model, outgrown = self._models.get(active.agent.model), False
            profile = profile_of(model)

            async with turn.until_interrupted():
                # Retrieve: the linked pages and the agent's documents.
                budget = PromptBudget.of(active.agent, profile, self.limits)
                pages = await self._retriever.read_pages(active, reply.add)
                if found := await run(self._retriever.search_documents, active, budget):
                    reply.add(found.lookup)
                while True:
                    toolbox = self._toolbox(active, budget, options, reply, has_documents=found is not None)
                    frame = await run(
                        self._prompter.frame, active, budget, options, found, pages, toolbox.specs
                    )

                    # Recall: the memories that the frame's facts and history leave out.
                    if recalled := await run(self._prompter.recall, active, frame):
                        reply.add(RecallRecord.of(recalled))
                        if "inspect" in access.scopes and not budget.halvings:
                            turn.emit(await run(self._inspection.recall_event, access, recalled))

                    # Prompt.
                    prompt = frame.with_memories(recalled, profile)

                    # Generate.
                    try:
                        await self._generator.generate(active, model, budget, prompt, toolbox, reply.add)
                        break
                    except ModelFailed as failure:
                        # Try again with less. Words can't be taken back, but tool calls are kept.
                        held_memory = frame.prefix.holds_memory or bool(recalled and recalled.memories)
                        if reply.text or not (smaller := budget.after(failure, held_memory=held_memory)):
                            raise
                        log.warning("A turn is tried again with a smaller prompt: %s", failure)
                        budget = smaller
                if not reply.text:
                    raise ModelFailed("The model's reply was empty.")
                reply.complete()
                history = frame.history_tokens + estimate_tokens(reply.text)
                outgrown = budget.halvings > 0 or history >= budget.compaction_threshold
                if not profile.reports_feelings:
                    await self._generator.appraise(active, model, reply.text, reply.add)

            # Commit.
            reply.stop()
            reply.cut(turn.heard_sentences)
            message = None
            if reply.text:
                message, relation = await uninterrupted(run(self._transactions.commit, active, reply))
                if relation:
                    turn.emit(events.RelationMoved(relation=relation))
            else:
                await uninterrupted(run(self._transactions.release, active))
        if outgrown and session_id not in self._compacting:
            self._compacting.add(session_id)
            turn.compaction = self._tasks.spawn(self._compact(access, session_id))
        return events.TurnEnd(
            message=message, usage=reply.usage, finish_reason="length" if reply.truncated else "stop"
        )

    async def _run(
        self, turn: Turn, access: Access, session_id: str, said: UserMessage, options: TurnOptions
    ) -> None:
        """Ends the turn with exactly one `turn.end` or `error`, whatever happens."""
        try:
            while not turn.ended.is_set():
                if self._refusing:
                    raise StorageUnavailable(_SHUTTING_DOWN)
                outcome = await self._take(turn, access, session_id, said, options)
                if isinstance(outcome, events.TurnEnd):
                    turn.emit(outcome)
                elif outcome.reply:
                    _replay(turn, outcome.reply)
                elif turn.interrupted:
                    turn.emit(events.TurnEnd(message=None, usage=Usage()))
                else:
                    await asyncio.sleep(_RESEND_POLL_SECONDS)
        except FondlyError as error:
            turn.emit(events.Failed.of(error))
        except Exception:
            log.exception("A turn failed.")
            unexpected = FondlyError("The turn failed unexpectedly. The log has the cause.", retryable=True)
            turn.emit(events.Failed.of(unexpected))
        except asyncio.CancelledError:
            turn.emit(events.Failed.of(StorageUnavailable(_SHUTTING_DOWN)))
            raise

    @asynccontextmanager
    async def _leased(self, turn: Turn, active: ActiveTurn, reply: Reply) -> AsyncIterator[None]:
        """Announces the turn and keeps its lease alive. If the block fails, the lease is let go."""
        self._running[active.session.id] = turn
        turn.emit(events.TurnStart(turn_seq=active.turn_seq))
        for call in active.earlier_calls:
            reply.add(call)
        try:
            async with renewing(
                lambda: self.workers.run(self._transactions.renew, active), self._transactions.lease_seconds
            ):
                yield
        except BaseException as error:
            reply.stop()
            # If this can't be written, the lease runs out by itself.
            with suppress(StorageUnavailable):
                await uninterrupted(
                    self.workers.run(
                        self._transactions.release, active, refused=isinstance(error, RequestRefused)
                    )
                )
            raise
        finally:
            if self._running.get(active.session.id) is turn:
                del self._running[active.session.id]

    def _toolbox(
        self,
        active: ActiveTurn,
        budget: PromptBudget,
        options: TurnOptions,
        reply: Reply,
        *,
        has_documents: bool,
    ) -> Toolbox:
        return Toolbox(
            active,
            budget.profile,
            self.limits.agents.tools,
            self._web,
            options.client_calls,
            made=reply.tool_calls,
            report=reply.add,
            keep=lambda calls: self.workers.run(self._transactions.keep_calls, active, calls),
            search=(lambda query: self._retriever.search_again(active, budget, query, reply.add))
            if has_documents
            else None,
        )

    async def _compact(self, access: Access, session_id: str) -> events.Compacted | None:
        try:
            done = await self._learning.compact(access, session_id, trigger="automatic")
        except FondlyError as error:
            level = logging.DEBUG if isinstance(error, NothingToCompact) else logging.WARNING
            log.log(level, "An automatic compaction was left for the next turn: %s", error)
            return None
        finally:
            self._compacting.discard(session_id)
        return events.Compacted(**done.model_dump())

    async def greet(self, access: Access, conversation_id: str) -> Message | None:
        _, line = await self.workers.run(self._transactions.greet, access, conversation_id)
        return line.public() if line else None

    async def greet_on_socket(self, access: Access, session_id: str) -> tuple[events.Ready, Turn | None]:
        turn_seq, line = await self.workers.run(self._transactions.greet, access, session_id)
        ready = events.Ready(session_id=session_id, turn_seq=turn_seq, greeting=line is not None)
        return ready, _replay(Turn(), line) if line else None

    async def is_resent(self, session_id: str, said: UserMessage) -> bool:
        return said.id is not None and await self.workers.run(self._transactions.is_resent, session_id, said)

    async def interrupt(
        self, access: Access, conversation_id: str, heard: Interruption
    ) -> events.MessageUpdated | None:
        """Of the turn that this process is running in a conversation, if it is running one."""
        await self.workers.run(self._sessions.find, access, conversation_id)
        return await self.stop_or_trim(
            access, conversation_id, self._running.get(conversation_id), heard.heard_sentences
        )

    async def stop_or_trim(
        self, access: Access, session_id: str, turn: Turn | None, heard_sentences: int | None
    ) -> events.MessageUpdated | None:
        """Stops `turn`. If that is over, trims the stored reply to what was heard instead."""
        in_time = turn is not None and turn.interrupt(heard_sentences)
        if turn is not None:
            await turn.ended.wait()
        if in_time or heard_sentences is None:
            return None
        return await self.workers.run(self._trimmer.trim, access, session_id, heard_sentences)

    async def warm(self, access: Access, conversation_id: str) -> None:
        """Returns at once. The embedded model then reads the prompt's prefix while the person is typing."""
        await self.workers.run(self._sessions.find, access, conversation_id)
        self._warming.spawn(self.read_ahead(access, conversation_id))

    async def read_ahead(self, access: Access, session_id: str) -> None:
        with suppress(FondlyError):
            session, agent = await self.workers.run(self._sessions.find, access, session_id)
            model = self._models.get(agent.model)
            profile = profile_of(model)
            if profile.embedded:
                budget = PromptBudget.of(agent, profile, self.limits)
                prefix = await self.workers.run(self._prompter.prefix, access, session, agent, budget)
                await profile.embedded.warm(prefix.messages)
                if agent.emotion_enabled or agent.relation_enabled:
                    # So that the first turn's appraisal finds its examples cached.
                    await ask(model, replace(appraisal_request("Hi.", "Hello."), max_tokens=1))

    def refuse_more(self) -> None:
        """Turns that are running go on."""
        self._refusing = True

    async def finish(self, grace_seconds: float) -> None:
        await self._warming.finish(0)
        await self._tasks.finish(grace_seconds)


def _replay(turn: Turn, stored: StoredMessage) -> Turn:
    """Sends a stored reply as the turn that it was."""
    details = stored.details or ReplyDetails()
    turn.emit(events.TurnStart(turn_seq=details.turn_seq))
    if details.mood:
        turn.emit(events.Mood(mood=details.mood, intensity=details.mood_intensity))
    Reply(turn.emit).recite(stored.content)
    turn.emit(
        events.TurnEnd(
            message=stored.public(),
            usage=details.usage,
            finish_reason="length" if details.truncated else "stop",
        )
    )
    return turn
