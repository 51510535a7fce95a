"""An ephemeral key's credit: reserved before a model call, and settled after it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import sqlalchemy as sa

from fondly.errors import OutOfCredit, Unauthorized
from fondly.identity.access import Access
from fondly.ids import new_id
from fondly.models.chat import Usage
from fondly.resources import Feature
from fondly.storage.tables.identity import credit_holds, ephemeral_keys
from fondly.tasks import uninterrupted

_RETRY_SECONDS = 0.1
_HOLD_LASTS = timedelta(minutes=15)
_CHARGE = (
    ephemeral_keys.update()
    .where(ephemeral_keys.c.id == sa.bindparam("key"))
    .values(spent_tokens=ephemeral_keys.c.spent_tokens + sa.bindparam("tokens"))
)


@dataclass
class Bill:
    """What the call is charged. Left alone, it is charged nothing."""

    usage: Usage = field(default_factory=Usage)


class Credit(Feature):
    def require(self, connection: sa.Connection, access: Access) -> int | None:
        """What the key has left, if it has a limit. Inside a write, that holds until the commit."""
        if not access.has_credit_limit:
            return None
        unspent: int | None = connection.scalar(
            sa.select(ephemeral_keys.c.credit_tokens - ephemeral_keys.c.spent_tokens)
            .where(ephemeral_keys.c.id == access.key_id)
            .with_for_update(key_share=True)
        )
        if unspent is None:
            raise Unauthorized("The key has been revoked.")
        if unspent <= 0:
            raise OutOfCredit("This key has spent its credit. Mint another.")
        return unspent

    @asynccontextmanager
    async def metered(self, access: Access, most_tokens: int) -> AsyncIterator[Bill]:
        """Wraps a model call. Reserving the most it can cost keeps parallel calls from overspending."""
        bill, hold_id = Bill(), new_id("hold")
        try:
            if access.has_credit_limit:
                await self._wait_to_reserve(access, hold_id, most_tokens)
            yield bill
        finally:
            self.resources.metrics.count_tokens(bill.usage.input_tokens, bill.usage.output_tokens)
            if access.has_credit_limit or (access.is_ephemeral and bill.usage.total):
                await uninterrupted(
                    self.resources.storage.run(self._settle, access, hold_id, bill.usage.total)
                )

    async def _wait_to_reserve(self, access: Access, hold_id: str, tokens: int) -> None:
        """Calls in progress usually cost far less than they reserved, so it is worth waiting for them."""
        deadline = time.monotonic() + self.limits.keys.credit_wait_seconds
        while not await uninterrupted(self.resources.storage.run(self._reserve, access, hold_id, tokens)):
            if time.monotonic() >= deadline:
                raise OutOfCredit(
                    "The rest of this key's credit is reserved for calls in progress.", retryable=True
                )
            await asyncio.sleep(_RETRY_SECONDS)

    def _reserve(self, access: Access, hold_id: str, tokens: int) -> bool:
        held = sa.select(sa.func.coalesce(sa.func.sum(credit_holds.c.tokens), 0)).where(
            credit_holds.c.key_id == access.key_id, credit_holds.c.expires_at > self.now()
        )
        hold = {
            "id": hold_id,
            "key_id": access.key_id,
            "tokens": tokens,
            "expires_at": self.now() + _HOLD_LASTS,
        }
        with self.database.write() as connection:
            if (self.require(connection, access) or 0) <= connection.execute(held).scalar_one():
                return False
            connection.execute(credit_holds.insert(), hold)
            return True

    def _settle(self, access: Access, hold_id: str, tokens: int) -> None:
        with self.database.write() as connection:
            connection.execute(_CHARGE, {"key": access.key_id, "tokens": tokens})
            if access.has_credit_limit:
                connection.execute(credit_holds.delete().where(credit_holds.c.id == hold_id))
