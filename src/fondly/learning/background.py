"""Work that nobody is waiting for. It is derived from the store's state, so a restart loses none of it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from fondly._base.clock import CLOCK_SKEW
from fondly._base.ids import new_id
from fondly._base.tasks import renewing, uninterrupted
from fondly.conversations import rows
from fondly.errors import (
    Conflict,
    FondlyError,
    ModelNotConfigured,
    NotFound,
    NothingToCompact,
    UnusableSummary,
)
from fondly.facts.store import Facts
from fondly.identity.access import Access
from fondly.identity.keys import Keys
from fondly.identity.people import lock_person
from fondly.learning.service import CompactionRequest, Compactor
from fondly.resources import Resources, Service
from fondly.storage.database import Row
from fondly.storage.leases import lapsed
from fondly.storage.scrub import is_scrub_owed, scrub
from fondly.storage.tables.conversations import SUMMARY_OWED, UNREAD, conversations
from fondly.storage.tables.identity import end_users

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_PEOPLE_AT_ONCE = 4
_FIRST_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 3600
_PATIENT_TRIES = 2
_PURGE_EVERY = timedelta(minutes=1)


@dataclass(frozen=True)
class _Claim:
    person_id: str
    access: Access
    lease: str
    failures: int


class Background(Service):
    """Reads quiet conversations for facts, rewrites dropped summaries, and tidies up."""

    def __init__(self, resources: Resources, compactor: Compactor, facts: Facts, keys: Keys) -> None:
        super().__init__(resources)
        self._compactor = compactor
        self._storage = resources.storage
        self._lease_seconds = self.limits.agents.turns.lease_seconds
        self._chores: dict[Callable[[], None], timedelta] = {
            facts.purge_replaced: _PURGE_EVERY,
            keys.purge_expired: timedelta(hours=1),
            self._scrub_if_owed: timedelta(seconds=self.limits.erasure.scrub_every_seconds),
        }
        self._last_done: dict[Callable[[], None], datetime] = {}

    async def run(self) -> None:
        """Until it is cancelled."""
        async with asyncio.TaskGroup() as workers:
            working: set[asyncio.Task[None]] = set()
            while True:
                try:
                    await self._do_chores()
                    while len(working) < _PEOPLE_AT_ONCE and (claim := await self._storage.run(self._claim)):
                        working.add(workers.create_task(self._work_for(claim)))
                except Exception as error:
                    _report(error)
                if working:
                    _, working = await asyncio.wait(
                        working, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                    )
                else:
                    await asyncio.sleep(_POLL_SECONDS)

    async def run_once(self) -> None:
        """Does everything that is due now."""
        await self._do_chores()
        while claim := await self._storage.run(self._claim):
            await self._work_for(claim)

    def backlog(self) -> int:
        """How many conversations are waiting."""
        with self.database.read() as connection:
            counts = (sa.select(sa.func.count()).select_from(conversations).where(due) for due in self._due())
            return sum(connection.execute(count).scalar_one() for count in counts)

    async def _do_chores(self) -> None:
        for chore, every in self._chores.items():
            if chore not in self._last_done or abs(self.now() - self._last_done[chore]) >= every:
                self._last_done[chore] = self.now()
                await self._storage.run(chore)

    def _scrub_if_owed(self) -> None:
        if is_scrub_owed(self.database):
            scrub(self.database)

    def _due(self) -> tuple[sa.ColumnElement[bool], sa.ColumnElement[bool]]:
        now = self.now()
        quiet_since = now - timedelta(seconds=self.limits.agents.memory.facts.read_after_quiet_seconds)
        quiet = sa.or_(
            conversations.c.updated_at <= quiet_since, conversations.c.updated_at > now + CLOCK_SKEW
        )
        no_turn = lapsed(conversations.c.turn_lease_until, now, self._lease_seconds)
        return sa.and_(UNREAD, quiet, no_turn), sa.and_(SUMMARY_OWED, no_turn)

    def _claim(self) -> _Claim | None:
        free = lapsed(end_users.c.work_lease_until, self.now(), _LONGEST_RETRY_SECONDS + self._lease_seconds)
        for due in self._due():
            waiting = sa.select(end_users.c.id).join(conversations).where(due, free)
            with self.database.read() as connection:
                candidates = connection.scalars(waiting.order_by(conversations.c.updated_at).limit(16)).all()
            if not candidates:
                continue
            with self.database.write() as connection:
                query = end_users.select().where(end_users.c.id.in_(candidates), free).limit(1)
                if person := connection.execute(
                    query.with_for_update(key_share=True, skip_locked=True)
                ).first():
                    claim = _Claim(
                        person.id, Access(person.organization_id), new_id("lease"), person.work_failures
                    )
                    until = self.now() + timedelta(seconds=self._lease_seconds)
                    statement = end_users.update().where(end_users.c.id == person.id)
                    connection.execute(statement.values(work_lease=claim.lease, work_lease_until=until))
                    return claim
        return None

    def _hold(self, claim: _Claim, seconds: float, **values: object) -> None:
        statement = end_users.update().where(
            end_users.c.id == claim.person_id, end_users.c.work_lease == claim.lease
        )
        with self.database.write() as connection:
            connection.execute(
                statement.values(work_lease_until=self.now() + timedelta(seconds=seconds), **values)
            )

    async def _work_for(self, claim: _Claim) -> None:
        failed = False
        try:
            async with renewing(
                lambda: self._storage.run(self._hold, claim, self._lease_seconds), self._lease_seconds
            ):
                for conversation in await self._storage.run(self._due_conversations, claim):
                    failed |= not await self._catch_up(claim, conversation)
        except Exception as error:
            failed = True
            _report(error)
        finally:
            failures = claim.failures + 1 if failed else 0
            wait = (
                min(_FIRST_RETRY_SECONDS * 2 ** min(claim.failures, 20), _LONGEST_RETRY_SECONDS)
                if failed
                else 0
            )
            # If this can't be written, the lease runs out by itself.
            with suppress(FondlyError):
                await uninterrupted(
                    self._storage.run(self._hold, claim, wait, work_lease=None, work_failures=failures)
                )

    def _due_conversations(self, claim: _Claim) -> list[Row]:
        """Oldest first. Those whose agent no longer extracts facts are taken off the list."""
        theirs = conversations.select().where(
            conversations.c.end_user_id == claim.person_id, sa.or_(*self._due())
        )
        with self.database.write() as connection:
            lock_person(connection, claim.person_id)
            for conversation in connection.execute(theirs.where(conversations.c.agent_id.is_not(None))).all():
                agent = rows.agent_of(connection, claim.access, conversation)
                if agent and not agent.extract_facts:
                    rows.update_conversation(connection, conversation.id, auto_read=False)
            return list(connection.execute(theirs.order_by(conversations.c.updated_at)))

    async def _catch_up(self, claim: _Claim, conversation: Row) -> bool:
        """False when it failed in a way that calls for waiting."""
        try:
            if conversation.summary_owed:
                await self._rewrite_summary(claim.access, conversation.id)
            else:
                await self._compactor.read_facts(
                    claim.access,
                    conversation.id,
                    background=True,
                    failed_before=claim.failures >= _PATIENT_TRIES,
                )
        except (Conflict, NotFound):
            pass
        except FondlyError as error:
            _report(error)
            return False
        return True

    async def _rewrite_summary(self, access: Access, conversation_id: str) -> None:
        try:
            await self._compactor.compact(
                access, conversation_id, CompactionRequest(extract_facts=False), "automatic"
            )
        except (NothingToCompact, UnusableSummary):
            await self._storage.run(self._write_off_summary, conversation_id)

    def _write_off_summary(self, conversation_id: str) -> None:
        with self.database.write() as connection:
            rows.update_conversation(connection, conversation_id, summary_owed=False)


def _report(error: Exception) -> None:
    if isinstance(error, FondlyError):
        log.log(
            logging.DEBUG if isinstance(error, ModelNotConfigured) else logging.WARNING,
            "Background work will be retried: %s",
            error,
        )
    else:
        log.error("Background work failed.", exc_info=error)
