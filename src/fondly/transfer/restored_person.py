"""Decides who an export is restored to, and under which ids."""

import hashlib
from dataclasses import dataclass

import sqlalchemy as sa

from fondly.agents.types import NewAgent
from fondly.core import Core
from fondly.errors import Conflict, NotFound
from fondly.facts.rows import digest
from fondly.identity import tombstones
from fondly.identity.access import Access
from fondly.identity.people import ensure_person, find_person, lock_person
from fondly.storage.database import Row
from fondly.storage.tables.facts import facts, forgotten_facts
from fondly.storage.tables.identity import agents, end_users
from fondly.transfer.exported import ExportedAgent, ExportFile
from fondly.transfer.marks import claim_marks


@dataclass(frozen=True)
class Destination:
    person: Row
    keeps_ids: bool
    """False when the export's ids may belong to someone else in this store."""
    agent_ids: dict[str, str]
    """From the export's to this store's. An agent that was deleted since is missing."""

    def id_for(self, exported_id: str) -> str:
        return exported_id if self.keeps_ids else _derived(exported_id, self.person.id)


def _derived(id: str, owner_id: str) -> str:
    """The same on every run. It keeps the part that is a time, so that ids still sort as they did."""
    prefix, _, rest = id.partition("_")
    return f"{prefix}_{rest[:13]}{hashlib.sha256(f'{id} {owner_id}'.encode()).hexdigest()[:12]}"


def prepare_destination(core: Core, access: Access, export: ExportFile, user_id: str | None) -> Destination:
    with core.resources.database.write() as connection:
        person = _person(connection, core, access, export, user_id or export.person.external_id)
        person = _share_digest_key(connection, person, export)
        placed = {each.id: _agent(connection, core, access, person.id, each) for each in export.agents}
    return Destination(person, person.id == export.person.id, {key: id for key, id in placed.items() if id})


def _person(connection: sa.Connection, core: Core, access: Access, export: ExportFile, user_id: str) -> Row:
    try:
        return lock_person(connection, find_person(connection, access, user_id).id)
    except NotFound:
        made = ensure_person(connection, access, user_id, core.resources.clock())
    values = export.person.model_dump(exclude={"external_id"}) | {"metadata": export.person.metadata or {}}
    is_taken = connection.scalar(sa.select(end_users.c.id).where(end_users.c.id == export.person.id))
    id = made.id if is_taken else export.person.id
    connection.execute(end_users.update().where(end_users.c.id == made.id).values(values | {"id": id}))
    return lock_person(connection, id)


def _share_digest_key(connection: sa.Connection, person: Row, export: ExportFile) -> Row:
    """A forgotten fact's digest can't be made again under another key, since its words are gone."""
    if person.digest_key == export.person.digest_key or not export.forgotten_facts:
        return person
    if connection.execute(forgotten_facts.select().where(forgotten_facts.c.end_user_id == person.id)).first():
        raise Conflict(
            "This person and the export have each had facts forgotten, and the two records can't be merged. "
            "Import it for a new --user."
        )
    connection.execute(
        end_users.update().where(end_users.c.id == person.id).values(digest_key=export.person.digest_key)
    )
    person = lock_person(connection, person.id)
    for fact in connection.execute(facts.select().where(facts.c.end_user_id == person.id)).all():
        connection.execute(
            facts.update().where(facts.c.id == fact.id).values(digest=digest(person, fact.text))
        )
    return person


def _agent(
    connection: sa.Connection, core: Core, access: Access, person_id: str, agent: ExportedAgent
) -> str | None:
    def owner_of(id: str) -> str | None:
        owner: str | None = connection.scalar(sa.select(agents.c.organization_id).where(agents.c.id == id))
        return owner

    is_new = claim_marks(connection, person_id, [agent.id])
    elsewhere = _derived(agent.id, access.organization_id)
    for id in (agent.id, elsewhere):
        if owner_of(id) == access.organization_id:
            return id
    if not is_new or tombstones.among(connection, person_id, [agent.id, elsewhere]):
        return None
    id = elsewhere if owner_of(agent.id) else agent.id
    made = core.agents.insert(connection, access, NewAgent(**agent.model_dump(exclude={"id"})))
    connection.execute(agents.update().where(agents.c.id == made.id).values(id=id))
    return id
