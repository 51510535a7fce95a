"""Runs turns, for every door."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from fondly._base.tasks import Tasks, cancel, renewing, uninterrupted
from fondly.agents.types import Agent
from fondly.conversations import rows
from fondly.conversations.transcripts import Transcripts
from fondly.errors import FondlyError, NothingToCompact, RequestRefused, StorageUnavailable
from fondly.identity.access import Access
from fondly.identity.credit import Credit
from fondly.learning.service import CompactionRequest, Compactor
from fondly.models.chat import EmbeddedModel, Usage, ask
from fondly.models.registry import ChatModels
from fondly.net.client import GuardedClient
from fondly.recall.encoding.embeddings import reusing_encodings
from fondly.recall.service import Recall
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.text.tokens import estimate_tokens
from fondly.turns import events, unanswered
from fondly.turns.appraisal import appraisal_request
from fondly.turns.generation import Generator, TurnOptions
from fondly.turns.ledger import ActiveTurn, Answered, Elsewhere, Ledger, UserMessage
from fondly.turns.prompt import Prompter
from fondly.turns.reply import Reply
from fondly.turns.retrieval import Retriever
from fondly.turns.timing import TurnTimer
from fondly.turns.trimming import Trimmer
from fondly.turns.turn import Turn

log = logging.getLogger(__name__)

_RESEND_POLL_SECONDS = 0.1
_SHUTTING_DOWN = "Fondly is shutting down. Send the message again."


class Turns(Service):
    def __init__(
        self,
        resources: Resources,
        transcripts: Transcripts,
        recall: Recall,
        models: ChatModels,
        credit: Credit,
        compactor: Compactor,
        briefer: Retriever,
        web: GuardedClient,
    ) -> None:
        super().__init__(resources)
        self._models = models
        self._credit = credit
        self._compactor = compactor
        self._ledger = Ledger(resources, transcripts)
        self._trimmer = Trimmer(resources, recall)
        self._prompter = Prompter(resources, recall)
        self._generator = Generator(resources, models, self._prompter, credit, compactor, briefer, web)
        self._tasks = Tasks()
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

    async def greet(self, access: Access, session_id: str) -> tuple[events.Ready, Turn | None]:
        turn_seq, line = await self.resources.encoding.run(self._ledger.greet, access, session_id)
        ready = events.Ready(session_id=session_id, turn_seq=turn_seq, greeting=line is not None)
        if line is None:
            return ready, None
        turn = Turn()
        _replay(turn, line)
        return ready, turn

    async def is_resent(self, session_id: str, said: UserMessage) -> bool:
        return said.id is not None and await self.resources.storage.run(
            self._ledger.is_resent, session_id, said
        )

    def running(self, session_id: str) -> Turn | None:
        """The turn that this process is running in a conversation."""
        return self._running.get(session_id)

    async def interrupt(
        self, access: Access, session_id: str, turn: Turn | None, heard_sentences: int | None
    ) -> events.MessageUpdated | None:
        """Stops `turn`. If that is over, trims the stored reply to what was heard instead."""
        in_time = turn is not None and turn.interrupt(heard_sentences)
        if turn is not None:
            await turn.ended.wait()
        if in_time or heard_sentences is None:
            return None
        return await self.resources.encoding.run(self._trimmer.trim, access, session_id, heard_sentences)

    async def warm(self, access: Access, session_id: str) -> None:
        """Has the embedded model read the prompt's prefix while the person is still typing."""
        with suppress(FondlyError):
            session, agent = await self.resources.storage.run(self._look_up, access, session_id)
            model = self._models.get(agent.model)
            room = self._generator.room(agent, model)
            if isinstance(model, EmbeddedModel):
                prefix = await self.resources.encoding.run(
                    self._prompter.prefix, access, session, agent, room
                )
                await model.warm(prefix.messages)
                if agent.emotion_enabled or agent.relation_enabled:
                    # So that the first turn's appraisal finds its examples cached.
                    await ask(model, replace(appraisal_request("Hi."), max_tokens=1))

    def refuse_more(self) -> None:
        """Turns that are running go on."""
        self._refusing = True

    async def finish(self, grace_seconds: float) -> None:
        await self._tasks.finish(grace_seconds)

    def agent_of(self, access: Access, session_id: str) -> Agent:
        return self._look_up(access, session_id)[1]

    def _look_up(self, access: Access, session_id: str) -> tuple[Row, Agent]:
        with self.database.read() as connection:
            return rows.find_session(connection, access, session_id)

    async def _run(
        self, turn: Turn, access: Access, session_id: str, said: UserMessage, options: TurnOptions
    ) -> None:
        stopwatch = TurnTimer(turn, self.resources.metrics)
        try:
            while True:
                if self._refusing:
                    raise StorageUnavailable(_SHUTTING_DOWN)
                state = await self._take(turn, access, session_id, said, options, stopwatch)
                if isinstance(state, events.TurnEnd):
                    return turn.emit(state)
                if isinstance(state, Answered):
                    return _replay(turn, state.reply)
                if turn.interruption.is_set():
                    return turn.emit(events.TurnEnd(message=None, usage=Usage()))
                await asyncio.sleep(_RESEND_POLL_SECONDS)
        except FondlyError as error:
            turn.emit(events.Failed.of(error))
        except Exception:
            log.exception("A turn failed.")
            turn.emit(
                events.Failed.of(
                    FondlyError("The turn failed unexpectedly. The log has the cause.", retryable=True)
                )
            )
        except asyncio.CancelledError:
            turn.emit(events.Failed.of(StorageUnavailable(_SHUTTING_DOWN)))
            raise

    async def _take(
        self,
        turn: Turn,
        access: Access,
        session_id: str,
        said: UserMessage,
        options: TurnOptions,
        stopwatch: TurnTimer,
    ) -> events.TurnEnd | Answered | Elsewhere:
        if access.has_credit_limit:
            # A replay is free, and the rest must have credit before their words cost any encoding.
            seen = await self.resources.storage.run(self._ledger.look, access, session_id, said)
            if isinstance(seen, Answered | Elsewhere):
                return seen
        async with self._credit.admitting(access, estimate_tokens(said.text) // 2 + 1):
            state = await self.resources.encoding.run(self._ledger.begin, access, session_id, said)
            if not isinstance(state, ActiveTurn):
                return state
            with stopwatch.until_answered():
                return await self._answer(turn, state, options, stopwatch)

    async def _answer(
        self, turn: Turn, begun: ActiveTurn, options: TurnOptions, stopwatch: TurnTimer
    ) -> events.TurnEnd:
        storage, session_id = self.resources.storage, begun.session.id
        reply = Reply(stopwatch.emit, reports_mood=begun.agent.emotion_enabled)
        message = None
        self._running[session_id] = turn
        try:
            turn.emit(events.TurnStart(turn_seq=begun.turn_seq))
            if begun.agent.tools:
                reply.tool_calls = await storage.run(unanswered.load, self.database, begun)
            async with renewing(lambda: storage.run(self._ledger.renew, begun), self._ledger.lease_seconds):
                outgrown = await self._generate_until_interrupted(turn, begun, reply, options)
            if reply.text:
                message, relation = await uninterrupted(
                    self.resources.encoding.run(self._ledger.commit, begun, reply)
                )
                if relation:
                    turn.emit(events.RelationMoved(relation=relation))
            if outgrown and session_id not in self._compacting:
                self._compacting.add(session_id)
                turn.compaction = self._tasks.spawn(self._compact(begun.access, session_id))
            return events.TurnEnd(
                message=message, usage=reply.usage, finish_reason="length" if reply.truncated else "stop"
            )
        except RequestRefused:
            await storage.run(self._ledger.note_refusal, begun)
            raise
        finally:
            if self._running.get(session_id) is turn:
                del self._running[session_id]
            if message is None:
                # If this can't be written, the lease runs out by itself.
                with suppress(StorageUnavailable):
                    await uninterrupted(storage.run(self._ledger.release, begun))

    async def _generate_until_interrupted(
        self, turn: Turn, begun: ActiveTurn, reply: Reply, options: TurnOptions
    ) -> bool:
        writing = asyncio.create_task(self._generator.generate(begun, reply, options))
        listening = asyncio.create_task(turn.interruption.wait())
        try:
            await asyncio.wait([writing, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            reply.stop()
            await cancel(writing, listening)
            turn.settle()
        reply.cut(turn.heard_sentences)
        return not writing.cancelled() and writing.result()

    async def _compact(self, access: Access, session_id: str) -> events.Compacted | None:
        try:
            done = await self._compactor.compact(access, session_id, CompactionRequest(), "automatic")
        except FondlyError as error:
            level = logging.DEBUG if isinstance(error, NothingToCompact) else logging.WARNING
            log.log(level, "An automatic compaction was left for the next turn: %s", error)
            return None
        finally:
            self._compacting.discard(session_id)
        return events.Compacted(**done.model_dump())


def _replay(turn: Turn, stored: Row) -> None:
    """Sends a stored reply as the turn that it was."""
    message = rows.as_message(stored)
    turn.emit(events.TurnStart(turn_seq=stored.details["turn_seq"]))
    if message.mood:
        turn.emit(events.Mood(mood=message.mood, intensity=message.mood_intensity))
    Reply(turn.emit).recite(message.content)
    usage, truncated = Usage(**stored.details.get("usage", {})), stored.details.get("truncated")
    turn.emit(events.TurnEnd(message=message, usage=usage, finish_reason="length" if truncated else "stop"))
