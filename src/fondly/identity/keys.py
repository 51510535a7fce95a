"""API keys and ephemeral keys. Only a hash of each token is stored."""

import hashlib
import hmac
import secrets
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from fondly._base.access import DEFAULT_ORGANIZATION, DEFAULT_SCOPES, Access
from fondly._base.ids import new_id
from fondly.agents import store as agents
from fondly.errors import InvalidInput, NotFound, Unauthorized
from fondly.identity import store as people
from fondly.identity.tables import api_keys, end_users, ephemeral_keys, organizations
from fondly.identity.types import ApiKey, EphemeralKey, MintedKey, NewEphemeralKey
from fondly.resources import Service
from fondly.storage.info import claim_info

_API_PREFIX = "fondly_api_"
_EPHEMERAL_PREFIX = "fondly_eph_"
_EXPIRED_KEYS_KEPT = timedelta(days=30)


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _describe(row: sa.Row[*tuple[Any, ...]]) -> dict[str, Any]:
    remaining = None if row.credit_tokens is None else max(0, row.credit_tokens - row.spent_tokens)
    return {**row._mapping, "remaining_tokens": remaining}


_WITH_ORGANIZATION = sa.select(ephemeral_keys, end_users.c.organization_id).join(end_users)
_EPHEMERAL_BY_HASH = _WITH_ORGANIZATION.where(ephemeral_keys.c.token_hash == sa.bindparam("hash"))
_API_BY_HASH = api_keys.select().where(api_keys.c.token_hash == sa.bindparam("hash"))


class Keys(Service):
    def authenticate(self, token: str) -> Access:
        hashed = hash_token(token)
        supplied = self.resources.settings.api_key
        if supplied and hmac.compare_digest(hashed, hash_token(supplied.get_secret_value())):
            return Access(key_id="key_environment")
        ephemeral = token.startswith(_EPHEMERAL_PREFIX)
        with self.database.read() as connection:
            key = connection.execute(
                _EPHEMERAL_BY_HASH if ephemeral else _API_BY_HASH, {"hash": hashed}
            ).first()
        if key is None or (not ephemeral and key.revoked_at):
            raise Unauthorized("The key is unknown or has been revoked.")
        if key.expires_at and key.expires_at <= self.now():
            raise Unauthorized("The key has expired.")
        if not ephemeral:
            return Access(key.organization_id, key.id)
        return Access(
            key.organization_id,
            key.id,
            key.end_user_id,
            agent_ids=None if key.agent_ids is None else frozenset(key.agent_ids),
            scopes=frozenset(key.scopes),
            context=key.context,
            has_credit_limit=key.credit_tokens is not None,
        )

    def insert_api_key(
        self, connection: sa.Connection, organization_id: str, name: str | None, ttl: timedelta | None = None
    ) -> tuple[str, str]:
        """Its id and its token."""
        key_id, token, now = new_id("key"), _API_PREFIX + secrets.token_urlsafe(32), self.now()
        values = {
            "id": key_id,
            "organization_id": organization_id,
            "token_hash": hash_token(token),
            "name": name,
        }
        connection.execute(api_keys.insert(), values | {"created_at": now, "expires_at": ttl and now + ttl})
        return key_id, token

    def create_api_key(self, organization_id: str, name: str | None = None) -> tuple[str, str]:
        with self.database.write() as connection:
            return self.insert_api_key(connection, organization_id, name)

    def first_api_key(self) -> str | None:
        """The token, for the one caller that makes it. A deployment that brings its own key gets none."""
        with self.database.write() as connection:
            if claim_info(connection, "first_api_key", "made") and self.resources.settings.api_key is None:
                return self.insert_api_key(connection, DEFAULT_ORGANIZATION, "first start")[1]
        return None

    def list_api_keys(self, organization_id: str | None = None) -> list[ApiKey]:
        query = sa.select(api_keys, organizations.c.name.label("organization")).join(organizations)
        if organization_id is not None:
            query = query.where(api_keys.c.organization_id == organization_id)
        with self.database.read() as connection:
            return [ApiKey(**row._mapping) for row in connection.execute(query.order_by(api_keys.c.id))]

    def revoke_api_key(self, key_id: str) -> None:
        revoked_at = sa.func.coalesce(
            api_keys.c.revoked_at, sa.literal(self.now(), api_keys.c.revoked_at.type)
        )
        statement = api_keys.update().where(api_keys.c.id == key_id).values(revoked_at=revoked_at)
        with self.database.write() as connection:
            if not connection.execute(statement).rowcount:
                raise NotFound("There is no API key with that id. `fondly keys list` shows them.")

    def mint(self, access: Access, new: NewEphemeralKey) -> MintedKey:
        self.limits.requests.check_metadata("context", new.context)
        if new.ttl_seconds > (longest := self.limits.keys.ephemeral_max_ttl_seconds):
            raise InvalidInput.about("ttl_seconds", f"must be at most {longest}")
        token, now = _EPHEMERAL_PREFIX + secrets.token_urlsafe(32), self.now()
        with self.database.write() as connection:
            if any(
                agents.organization_of(connection, id) != access.organization_id for id in new.agent_ids or ()
            ):
                raise InvalidInput.about("agent_ids", "names an agent that doesn't exist")
            values = new.model_dump(include={"agent_ids", "credit_tokens", "context"}) | {
                "id": new_id("key"),
                "end_user_id": people.ensure(connection, access, new.end_user_id, now).id,
                "token_hash": hash_token(token),
                "scopes": list(dict.fromkeys(DEFAULT_SCOPES if new.scopes is None else new.scopes)),
                "created_at": now,
                "expires_at": now + timedelta(seconds=new.ttl_seconds),
            }
            row = connection.execute(ephemeral_keys.insert().returning(ephemeral_keys), values).one()
        return MintedKey(**_describe(row), token=token)

    def get_ephemeral(self, access: Access, key_id: str) -> EphemeralKey:
        query = _WITH_ORGANIZATION.where(
            ephemeral_keys.c.id == key_id, end_users.c.organization_id == access.organization_id
        )
        with self.database.read() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise NotFound("There is no such key.")
        return EphemeralKey(**_describe(row))

    def revoke_ephemeral(self, access: Access, key_id: str) -> None:
        key = self.get_ephemeral(access, key_id)
        with self.database.write() as connection:
            connection.execute(ephemeral_keys.delete().where(ephemeral_keys.c.id == key.id))

    def purge_expired(self) -> None:
        """Expired keys are kept for a while, so that what they spent can still be read."""
        with self.database.write() as connection:
            for table in (ephemeral_keys, api_keys):
                connection.execute(table.delete().where(table.c.expires_at < self.now() - _EXPIRED_KEYS_KEPT))
