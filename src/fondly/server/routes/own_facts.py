"""What is remembered about an ephemeral key's own end user."""

from typing import Annotated

from fastapi import Query, Response

from fondly.facts.types import Fact, FactPaging, FactsDeleted, NewFact
from fondly.identity.people import OwnEndUser
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.errors import documented
from fondly.server.routes import facts
from fondly.storage.paging import Page

router = guarded_router("ephemeral", "End user: facts", scope="memory")


class OwnFactPaging(FactPaging, OwnEndUser):
    pass


@router.get("/agent/facts")
def list_own_facts(core: TheCore, caller: Caller, wanted: Annotated[OwnFactPaging, Query()]) -> Page[Fact]:
    """Oldest first. A pinned key doesn't see facts that are kept to other agents."""
    return core.facts.list(caller, wanted.end_user_id, wanted)


@router.post("/agent/facts", status_code=201, responses=facts.ALREADY_SAID)
async def add_own_fact(core: TheCore, caller: Caller, new: NewFact, response: Response) -> Fact:
    """Agents know it from their next turn, and no conversation replaces it."""
    return await facts.add_fact(core, caller, str(caller.end_user_id), new, response)


@router.delete("/agent/facts")
def forget_own_end_user(core: TheCore, caller: Caller, named: Annotated[OwnEndUser, Query()]) -> FactsDeleted:
    """Drops every fact and memory, whatever the key's pins. Transcripts stay."""
    return FactsDeleted(facts_deleted=core.deletion.forget_person(caller, named.end_user_id))


router.get("/agent/facts/{fact_id}/sources", name="list_own_fact_sources")(facts.list_fact_sources)
router.patch("/agent/facts/{fact_id}", name="correct_own_fact", responses=documented(409))(facts.correct_fact)
router.delete("/agent/facts/{fact_id}", name="forget_own_fact", status_code=204)(facts.forget_fact)
