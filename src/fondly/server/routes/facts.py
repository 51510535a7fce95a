"""Anyone's facts, for the customer's backend."""

from typing import Annotated, Any

from fastapi import Query, Response

from fondly.facts.types import Fact, FactPaging, FactsDeleted, FactSource, FactText, NewFact
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.errors import documented
from fondly.server.http.paths import UserId
from fondly.storage.paging import Page

router = guarded_router("api", "Facts")

ALREADY_SAID: dict[int | str, dict[str, Any]] = {
    200: {"model": Fact, "description": "A fact in the same words, which is now yours"}
}


@router.get("/end-users/{user_id}/facts")
def list_facts(
    core: TheCore, caller: Caller, user_id: UserId, wanted: Annotated[FactPaging, Query()]
) -> Page[Fact]:
    """Oldest first."""
    return core.facts.list(caller, user_id, wanted)


@router.post("/end-users/{user_id}/facts", status_code=201, responses=ALREADY_SAID)
async def add_fact(core: TheCore, caller: Caller, user_id: UserId, new: NewFact, response: Response) -> Fact:
    fact, created = await core.resources.encoding.run(core.facts.state, caller, user_id, new)
    response.status_code = 201 if created else 200
    return fact


@router.delete("/end-users/{user_id}/facts")
def forget_end_user(core: TheCore, caller: Caller, user_id: UserId) -> FactsDeleted:
    """Drops every fact and memory. Transcripts stay, but are never read into memory again."""
    return FactsDeleted(facts_deleted=core.deletion.forget_person(caller, user_id))


@router.get("/facts/{fact_id}/sources")
def list_fact_sources(core: TheCore, caller: Caller, fact_id: str) -> Page[FactSource]:
    """The person's words that a fact was learnt from."""
    return Page(data=core.facts.sources(caller, fact_id), next_cursor=None)


@router.patch("/facts/{fact_id}", responses=documented(409))
async def correct_fact(core: TheCore, caller: Caller, fact_id: str, new: FactText) -> Fact:
    """The fact becomes yours, and its old words are forgotten unless the new ones only add detail."""
    return await core.resources.encoding.run(core.fact_forgetting.correct, caller, fact_id, new)


@router.delete("/facts/{fact_id}", status_code=204)
async def forget_fact(core: TheCore, caller: Caller, fact_id: str) -> None:
    """Passages that say it leave recall and prompts too."""
    await core.resources.encoding.run(core.fact_forgetting.forget, caller, fact_id)
