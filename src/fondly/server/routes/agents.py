"""Agents."""

from typing import Annotated

from fastapi import Query

from fondly.agents.types import Agent, AgentChanges, NewAgent
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.storage.paging import Page, Paging

router = guarded_router("api", "Agents")


@router.post("/agents", status_code=201)
def create_agent(core: TheCore, caller: Caller, new: NewAgent) -> Agent:
    return core.agents.create(caller, new)


@router.get("/agents")
def list_agents(core: TheCore, caller: Caller, paging: Annotated[Paging, Query()]) -> Page[Agent]:
    """Oldest first."""
    return core.agents.list(caller, paging)


@router.get("/agents/{agent_id}")
def get_agent(core: TheCore, caller: Caller, agent_id: str) -> Agent:
    return core.agents.get(caller, agent_id)


@router.patch("/agents/{agent_id}")
def update_agent(core: TheCore, caller: Caller, agent_id: str, changes: AgentChanges) -> Agent:
    """Open conversations see the change at their next turn."""
    return core.agents.update(caller, agent_id, changes)


@router.post("/agents/{agent_id}/rotate-secret")
def rotate_signing_secret(core: TheCore, caller: Caller, agent_id: str) -> Agent:
    return core.agents.rotate_secret(caller, agent_id)


@router.delete("/agents/{agent_id}", status_code=204)
def delete_agent(core: TheCore, caller: Caller, agent_id: str) -> None:
    """Its sessions, relations, knowledge and private facts go with it."""
    core.deletion.delete_agent(caller, agent_id)
