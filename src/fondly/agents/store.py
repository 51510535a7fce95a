"""Creating, reading and editing agents."""

import base64
import secrets

import sqlalchemy as sa

from fondly._base.ids import new_id
from fondly.agents.types import Agent, AgentChanges, AgentConfig, NewAgent
from fondly.errors import InvalidInput, NotFound
from fondly.identity.access import DEFAULT_ORGANIZATION, Access
from fondly.models.registry import names_local_weights
from fondly.resources import Service
from fondly.storage.database import Row
from fondly.storage.paging import Page, Paging, fetch_page
from fondly.storage.tables.identity import agents

_CONFIG_FIELDS = set(AgentConfig.model_fields)
_BY_ID = agents.select().where(
    agents.c.id == sa.bindparam("id"), agents.c.organization_id == sa.bindparam("organization_id")
)


def as_agent(row: Row) -> Agent:
    return Agent(
        **row.config,
        id=row.id,
        signing_secret=row.signing_secret,
        created_at=row.created_at,
        updated_at=row.updated_at,
    )


def find_agent(connection: sa.Connection, access: Access, agent_id: str, *, lock: bool = False) -> Agent:
    """`lock` holds off its editing and deletion. Take it before any person's lock."""
    access.require_agent(agent_id)
    query = _BY_ID.with_for_update(read=True) if lock else _BY_ID
    row = connection.execute(query, {"id": agent_id, "organization_id": access.organization_id}).first()
    if row is None:
        raise NotFound("There is no such agent.")
    return as_agent(row)


def claim_agent(connection: sa.Connection, access: Access, agent_id: str) -> Agent:
    """Finds an agent in order to edit or delete it."""
    connection.execute(sa.select(agents.c.id).where(agents.c.id == agent_id).with_for_update(key_share=True))
    return find_agent(connection, access, agent_id)


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Agents(Service):
    def create(self, access: Access, new: NewAgent) -> Agent:
        with self.database.write() as connection:
            return self.insert(connection, access, new)

    def insert(self, connection: sa.Connection, access: Access, new: NewAgent) -> Agent:
        self._check(access, new)
        now = self.now()
        values = {
            "id": new_id("agt"),
            "organization_id": access.organization_id,
            "config": new.model_dump(mode="json", include=_CONFIG_FIELDS),
            "signing_secret": new.signing_secret or _new_secret(),
            "created_at": now,
            "updated_at": now,
        }
        return as_agent(connection.execute(agents.insert().returning(agents), values).one())

    def get(self, access: Access, agent_id: str) -> Agent:
        with self.database.read() as connection:
            return find_agent(connection, access, agent_id)

    def list(self, access: Access, paging: Paging | None = None) -> Page[Agent]:
        query = agents.select().where(agents.c.organization_id == access.organization_id)
        if access.agent_ids is not None:
            query = query.where(agents.c.id.in_(access.agent_ids))
        with self.database.read() as connection:
            return fetch_page(connection, query, [agents.c.id], paging, as_agent)

    def update(self, access: Access, agent_id: str, changes: AgentChanges) -> Agent:
        self._check(access, changes)
        changed = changes.model_dump(mode="json", include=_CONFIG_FIELDS & changes.model_fields_set)
        with self.database.write() as connection:
            agent = claim_agent(connection, access, agent_id)
            values = {
                "config": agent.model_dump(mode="json", include=_CONFIG_FIELDS) | changed,
                "signing_secret": changes.signing_secret or agent.signing_secret,
                "updated_at": self.now(),
            }
            statement = agents.update().where(agents.c.id == agent_id).values(values).returning(agents)
            return as_agent(connection.execute(statement).one())

    def rotate_secret(self, access: Access, agent_id: str) -> Agent:
        return self.update(access, agent_id, AgentChanges(signing_secret=_new_secret()))

    def _check(self, access: Access, config: AgentConfig) -> None:
        self.limits.requests.check_message("instructions", config.instructions)
        self.limits.requests.check_message("first_message", config.first_message or "")
        if (
            config.model
            and names_local_weights(config.model)
            and access.organization_id != DEFAULT_ORGANIZATION
        ):
            raise InvalidInput.about("model", "only the default organisation may name weights to load")
