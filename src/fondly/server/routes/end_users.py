"""End users. Wherever one is named, their `eu_` id and the customer's own id both work."""

from typing import Annotated, Any

from fastapi import Query, Response

from fondly.conversations.types import Conversation
from fondly.identity.people import EndUser, EndUserChanges, EndUserSearch, NewEndUser
from fondly.relations.store import RelationSearch
from fondly.relations.types import Relation
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.paths import UserId
from fondly.storage.paging import Page, Paging

router = guarded_router("api", "End users")


@router.post(
    "/end-users", status_code=201, responses={200: {"model": EndUser, "description": "Already known"}}
)
def create_end_user(core: TheCore, caller: Caller, new: NewEndUser, response: Response) -> EndUser:
    person, created = core.people.create(caller, new)
    response.status_code = 201 if created else 200
    return person


@router.get("/end-users")
def list_end_users(core: TheCore, caller: Caller, wanted: Annotated[EndUserSearch, Query()]) -> Page[EndUser]:
    """Newest first."""
    return core.people.list(caller, wanted)


@router.get("/end-users/{user_id}")
def get_end_user(core: TheCore, caller: Caller, user_id: UserId) -> EndUser:
    return core.people.get(caller, user_id)


@router.patch("/end-users/{user_id}")
def update_end_user(core: TheCore, caller: Caller, user_id: UserId, changes: EndUserChanges) -> EndUser:
    """Only the fields that are sent change."""
    return core.people.update(caller, user_id, changes)


@router.delete("/end-users/{user_id}", status_code=204)
def delete_end_user(core: TheCore, caller: Caller, user_id: UserId) -> None:
    """Erases them with their conversations, facts, relations and keys."""
    core.deletion.delete_person(caller, user_id)


@router.get("/end-users/{user_id}/export")
def export_end_user(core: TheCore, caller: Caller, user_id: UserId) -> dict[str, Any]:
    """Everything stored about them."""
    return core.exporter.export(caller, user_id)


@router.get("/end-users/{user_id}/conversations")
def list_conversations(
    core: TheCore, caller: Caller, user_id: UserId, paging: Annotated[Paging, Query()]
) -> Page[Conversation]:
    """With agents and without, most recently used first."""
    return core.transcripts.of_person(caller, user_id, paging)


@router.get("/end-users/{user_id}/relations")
def list_relations(
    core: TheCore, caller: Caller, user_id: UserId, wanted: Annotated[RelationSearch, Query()]
) -> Page[Relation]:
    return core.relations.list(caller, user_id, wanted)
