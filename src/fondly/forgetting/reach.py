"""How far a forgetting reaches: to what is recalled by anyone who knew the thing."""

import sqlalchemy as sa

from fondly._base.access import Access
from fondly._base.audience import Audience, Viewer
from fondly.agents import store as agents


class Reach:
    def __init__(self, access: Access, person_id: str, audience: Audience) -> None:
        """`audience` knew it."""
        self.person_id = person_id
        self._access = access
        self._audience = audience
        self._viewers: dict[str | None, Viewer] = {None: Viewer()}

    def to_message(self, connection: sa.Connection, agent_id: str | None, private: bool) -> bool:
        if private and not self._access.reaches_agent(agent_id):
            return False
        viewers = (self._viewer(connection, each) for each in (None, agent_id, self._audience.agent_id))
        return any(each.sees(Audience(agent_id, private)) and each.sees(self._audience) for each in viewers)

    def to_agent(self, connection: sa.Connection, agent_id: str | None) -> bool:
        """To its summaries and its note."""
        return self.to_message(connection, agent_id, self._viewer(connection, agent_id).isolated)

    def _viewer(self, connection: sa.Connection, agent_id: str | None) -> Viewer:
        if agent_id is not None and agent_id not in self._viewers:
            self._viewers[agent_id] = agents.find(
                connection, Access(self._access.organization_id), agent_id
            ).viewer
        return self._viewers[agent_id]
