"""Reading how agents stand with a person. Turns change it."""

from fondly._base.access import Access
from fondly.agents import store as agents
from fondly.identity import store as people
from fondly.relations import store
from fondly.relations.types import Relation, RelationSearch
from fondly.resources import Service
from fondly.storage.paging import Page


class Relations(Service):
    def get(self, access: Access, user_id: str, agent_id: str) -> Relation | None:
        with self.database.read() as connection:
            person = people.find(connection, access, user_id)
            return store.find(connection, agents.find(connection, access, agent_id), person.id)

    def list(self, access: Access, user_id: str | None, wanted: RelationSearch) -> Page[Relation]:
        with self.database.read() as connection:
            person, agent_ids = people.find(connection, access, user_id), access.agent_ids
            if wanted.agent_id is not None:
                agent_ids = frozenset([agents.find(connection, access, wanted.agent_id).id])
            return store.page(connection, person.id, agent_ids, wanted)
