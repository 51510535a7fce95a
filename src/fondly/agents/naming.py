"""Finds an agent by its id or by its name."""

from fondly.agents.store import Agents
from fondly.agents.types import Agent
from fondly.errors import InvalidInput, NotFound
from fondly.identity.access import Access


def agent_called(agents: Agents, access: Access, name: str) -> Agent:
    if name.startswith("agt_"):
        return agents.get(access, name)
    found = [agent for agent in agents.list(access).data if agent.name.casefold() == name.casefold()]
    if not found:
        raise NotFound("No agent has that id or name. GET /v1/models lists them.")
    if len(found) > 1:
        raise InvalidInput.about("model", "is the name of several agents, so give an id")
    return found[0]
