"""End users: the people whom agents remember. Erasing one is in `forgetting`."""

from collections.abc import Callable, Mapping

import sqlalchemy as sa

from fondly._base.access import Access
from fondly._base.values import Upserted
from fondly.identity import store
from fondly.identity.types import EndUser, EndUserChanges, EndUserSearch, NewEndUser, StoredPerson
from fondly.resources import Resources, Service
from fondly.storage.joins import OWNER_OF
from fondly.storage.paging import Page


class People(Service):
    def __init__(
        self, resources: Resources, on_move: Callable[[sa.Connection, StoredPerson, str], None]
    ) -> None:
        """`on_move` is told of a person's new time zone, under their lock and before it is stored."""
        super().__init__(resources)
        self._on_move = on_move

    def create(self, access: Access, new: NewEndUser) -> Upserted[EndUser]:
        """A known person is left as they are."""
        self.limits.requests.check_metadata("metadata", new.metadata)
        with self.database.write() as connection:
            created = store.insert(connection, access, new, self.now())
            return Upserted(store.find(connection, access, new.external_id).public(), created)

    def ensure(self, access: Access, user_id: str) -> EndUser:
        with self.database.write() as connection:
            return store.ensure(connection, access, user_id, self.now()).public()

    def get(self, access: Access, user_id: str) -> EndUser:
        with self.database.read() as connection:
            return store.find(connection, access, user_id).public()

    def list(self, access: Access, wanted: EndUserSearch) -> Page[EndUser]:
        with self.database.read() as connection:
            return store.page(connection, access, wanted)

    def update(self, access: Access, user_id: str, changes: EndUserChanges) -> EndUser:
        self.limits.requests.check_metadata("metadata", changes.metadata)
        values = changes.model_dump(exclude_unset=True)
        if "metadata" in values:
            values["metadata"] = changes.metadata or {}
        with self.database.write() as connection:
            person = store.lock(connection, store.find(connection, access, user_id).id)
            if values.get("timezone", person.timezone) != person.timezone:
                self._on_move(connection, person, values["timezone"])
            store.update(connection, person.id, **values)
            return store.find(connection, access, person.id).public()

    def owner_of(self, named: Mapping[str, str]) -> str | None:
        """Whose the `conversation_id`, `message_id` or `fact_id` in `named` is. It checks no access."""
        for name, query in OWNER_OF.items():
            if name in named and named[name].isprintable():
                with self.database.read() as connection:
                    found: str | None = connection.scalar(query, {"id": named[name]})
                    return found
        return None
