"""A running turn's side of being watched from elsewhere: it writes down its progress, and stops when asked."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fondly._base.tasks import cancel
from fondly.conversations import drafts
from fondly.conversations.drafts import Draft, Progress
from fondly.errors import FondlyError
from fondly.resources import Resources, Service
from fondly.storage.signals import Signals, Subscription
from fondly.turns.reply import Reply
from fondly.turns.turn import Turn
from fondly.turns.types import ActiveTurn

_WRITE_EVERY_SECONDS = 0.1
# In case a signal is lost, or came before the turn was listening.
_LOOK_EVERY_SECONDS = 1


class Relay(Service):
    def __init__(self, resources: Resources, signals: Signals) -> None:
        super().__init__(resources)
        self._signals = signals

    @asynccontextmanager
    async def of(self, turn: Turn, active: ActiveTurn, reply: Reply) -> AsyncIterator[None]:
        with self._signals.subscribed(drafts.requests_topic(active.session.id)) as requests:
            task = asyncio.create_task(self._relay(turn, active, reply, requests))
            try:
                yield
            finally:
                await cancel(task)

    async def _relay(self, turn: Turn, active: ActiveTurn, reply: Reply, requests: Subscription) -> None:
        pause = _WRITE_EVERY_SECONDS
        while True:
            await requests.wait(pause)
            with suppress(FondlyError):
                draft = await self.workers.run(self._exchange, active, reply.progress())
                pause = _WRITE_EVERY_SECONDS if draft else _LOOK_EVERY_SECONDS
                if draft and draft.stop:
                    turn.interrupt(draft.heard_sentences)

    def _exchange(self, active: ActiveTurn, progress: Progress) -> Draft | None:
        with self.database.read() as connection:
            draft = drafts.get(connection, active.session.id, active.turn_seq)
        if draft and not draft.stop and draft.progress != progress:
            with self.database.write() as connection:
                drafts.write(connection, active.session.id, active.turn_seq, progress)
        return draft
