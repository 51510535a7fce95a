"""End users: the people whom agents remember."""

import secrets
import zoneinfo
from datetime import datetime
from functools import cache
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AfterValidator

from fondly._base.ids import new_id
from fondly._base.values import Input, JsonObject, Record, Reference, Text, Title, parse
from fondly.errors import Forbidden, ForgottenMeanwhile, NotFound
from fondly.identity.access import Access
from fondly.resources import Service
from fondly.storage.database import Row, upsert
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.tables.conversations import conversations
from fondly.storage.tables.identity import end_users
from fondly.storage.tables.knowledge import unanswered_calls

_PREFIX = "eu_"
_timezones = cache(zoneinfo.available_timezones)


def _known_timezone(name: str) -> str:
    if name not in _timezones():
        raise ValueError("must be an IANA time zone, such as Europe/Lisbon")
    return name


def _not_one_of_ours(external_id: str) -> str:
    if external_id.startswith(_PREFIX):
        raise ValueError(f"must not begin with {_PREFIX}")
    return external_id


class EndUser(Record):
    id: str
    external_id: str
    """Your own id for them."""
    name: str | None
    timezone: str
    metadata: dict[str, Any]
    created_at: datetime


class EndUserChanges(Input):
    name: Title | None = None
    timezone: Annotated[Text, AfterValidator(_known_timezone)] = "UTC"
    metadata: JsonObject | None = None


class NewEndUser(EndUserChanges):
    external_id: Annotated[Reference, AfterValidator(_not_one_of_ours)]


class OwnEndUser(Input):
    end_user_id: Text | None = None
    """May only name the key's own end user."""


class EndUserSearch(Paging):
    search: Title | None = None
    """Keeps those whose id is this, or whose name or own id holds it."""


def find_person(connection: sa.Connection, access: Access, reference: str | None) -> Row:
    """By our id or the customer's. An ephemeral key's own person needs no naming, and any other is refused."""
    if access.end_user_id is None:
        return _existing(_look_up(connection, access, reference))
    person = _existing(_look_up(connection, access, access.end_user_id))
    if reference not in (None, person.id, person.external_id):
        raise Forbidden("This key is for another end user.")
    return person


def ensure_person(connection: sa.Connection, access: Access, reference: str | None, now: datetime) -> Row:
    """Finds and locks a person, creating them at the first use of a customer's id."""
    if not access.is_ephemeral and reference is not None and not str(reference).startswith(_PREFIX):
        _insert(connection, access, parse(NewEndUser, external_id=reference), now)
    return lock_person(connection, find_person(connection, access, reference).id)


def lock_person(connection: sa.Connection, person_id: str) -> Row:
    """Every write to a person's data takes this lock first, so their writes happen one at a time."""
    query = end_users.select().where(end_users.c.id == person_id).with_for_update(key_share=True)
    return _existing(connection.execute(query).first())


def require_nothing_forgotten(person: Row, forget_epoch: int) -> None:
    if person.forget_epoch != forget_epoch:
        raise ForgottenMeanwhile(
            "Something was forgotten while the model was working, so its result was dropped."
        )


def advance_forget_epoch(connection: sa.Connection, person_id: str) -> None:
    statement = end_users.update().where(end_users.c.id == person_id)
    connection.execute(statement.values(forget_epoch=end_users.c.forget_epoch + 1))
    # Calls kept from an earlier epoch are never shown again, and belong to no transcript.
    theirs = sa.select(conversations.c.id).where(conversations.c.end_user_id == person_id)
    connection.execute(unanswered_calls.delete().where(unanswered_calls.c.conversation_id.in_(theirs)))


def as_end_user(row: Row) -> EndUser:
    return EndUser(**row._mapping)


def _look_up(connection: sa.Connection, access: Access, reference: str | None) -> Row | None:
    column = end_users.c.id if str(reference).startswith(_PREFIX) else end_users.c.external_id
    query = end_users.select().where(
        end_users.c.organization_id == access.organization_id, column == reference
    )
    return connection.execute(query).first()


def _existing(person: Row | None) -> Row:
    if person is None:
        raise NotFound("There is no such end user.")
    return person


def _insert(connection: sa.Connection, access: Access, new: NewEndUser, now: datetime) -> bool:
    statement = upsert(connection, end_users).on_conflict_do_nothing().returning(end_users.c.id)
    values = new.model_dump() | {
        "id": new_id("eu"),
        "organization_id": access.organization_id,
        "metadata": new.metadata or {},
        "created_at": now,
        "digest_key": secrets.token_hex(32),
    }
    return connection.scalar(statement, values) is not None


class People(Service):
    def create(self, access: Access, new: NewEndUser) -> tuple[EndUser, bool]:
        """The person, and whether they are new. A known one is left as they are."""
        self.limits.requests.check_metadata("metadata", new.metadata)
        with self.database.write() as connection:
            created = _insert(connection, access, new, self.now())
            return as_end_user(find_person(connection, access, new.external_id)), created

    def get(self, access: Access, reference: str | None) -> EndUser:
        with self.database.read() as connection:
            return as_end_user(find_person(connection, access, reference))

    def list(self, access: Access, wanted: EndUserSearch) -> Page[EndUser]:
        query = end_users.select().where(end_users.c.organization_id == access.organization_id)
        if wanted.search:
            named = [
                column.icontains(wanted.search, autoescape=True)
                for column in (end_users.c.external_id, end_users.c.name)
            ]
            query = query.where(sa.or_(end_users.c.id == wanted.search, *named))
        with self.database.read() as connection:
            return fetch_page(connection, query, [end_users.c.id], wanted, as_end_user, descending=True)

    def update(
        self, access: Access, reference: str, changes: EndUserChanges, *, create: bool = False
    ) -> EndUser:
        self.limits.requests.check_metadata("metadata", changes.metadata)
        values = changes.model_dump(exclude_unset=True)
        if "metadata" in values:
            values["metadata"] = changes.metadata or {}
        with self.database.write() as connection:
            if create:
                ensure_person(connection, access, reference, self.now())
            person = find_person(connection, access, reference)
            if values:
                connection.execute(end_users.update().where(end_users.c.id == person.id).values(values))
            return as_end_user(find_person(connection, access, person.id))
