"""An end user's conversations with agents."""

from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.sse import format_sse_event

from fondly.conversations.types import OpenSession, SessionChanges, SessionInfo, SessionTranscript
from fondly.identity.people import OwnEndUser
from fondly.learning.service import Compaction, CompactionRequest
from fondly.relations.store import RelationSearch
from fondly.relations.types import Relation
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.errors import documented
from fondly.server.http.sse import TurnStream
from fondly.storage.paging import Page, Paging
from fondly.turns.events import TurnEnd
from fondly.turns.ledger import UserMessage

router = guarded_router("ephemeral", "End user: conversations", scope="agents")

_MODEL_CALL = documented(402, 409, 502)
_MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


class OwnRelationSearch(RelationSearch, OwnEndUser):
    pass


@router.get("/agent/sessions")
def list_sessions(core: TheCore, caller: Caller, paging: Annotated[Paging, Query()]) -> Page[SessionInfo]:
    """Most recently used first, without their messages."""
    return core.sessions.list(caller, paging)


@router.post("/agent/sessions", status_code=201)
def open_session(core: TheCore, caller: Caller, wanted: OpenSession) -> SessionTranscript:
    """Continues the latest conversation with this agent if it is young enough, or starts one. It calls no model."""
    return core.sessions.open(caller, wanted)


@router.get("/agent/sessions/{session_id}")
def read_session(
    core: TheCore, caller: Caller, session_id: str, paging: Annotated[Paging, Query()]
) -> SessionTranscript:
    """The transcript as it was said. Neither compacting nor forgetting changes it."""
    return core.sessions.read(caller, session_id, paging)


@router.patch("/agent/sessions/{session_id}")
def rename_session(core: TheCore, caller: Caller, session_id: str, changes: SessionChanges) -> SessionInfo:
    return core.sessions.update(caller, session_id, changes)


@router.delete("/agent/sessions/{session_id}", status_code=204)
async def delete_session(core: TheCore, caller: Caller, session_id: str, forget_facts: bool = False) -> None:
    """Its messages and memories go. Facts stay, unless `forget_facts` (with the `memory` scope) drops those
    learnt from it alone."""
    await core.resources.encoding.run(
        core.deletion.delete_conversation, caller, session_id, forget_facts=forget_facts
    )


@router.post(
    "/agent/sessions/{session_id}/messages", response_model=TurnEnd, responses=_MODEL_CALL | _MAY_STREAM
)
async def take_turn(
    core: TheCore, caller: Caller, session_id: str, said: UserMessage, request: Request
) -> TurnEnd | Response:
    """One turn without a socket. With `Accept: text/event-stream`, its events are sent as they happen."""
    turn = core.turns.start(caller, session_id, said)
    if "text/event-stream" not in request.headers.get("accept", ""):
        return await turn.outcome()
    stream = TurnStream(turn)
    await stream.wait_until_begun()
    return stream.response(lambda event: format_sse_event(data_str=event.model_dump_json(), event=event.type))


@router.delete("/agent/sessions/{session_id}/messages/{message_id}", status_code=204)
async def delete_session_message(core: TheCore, caller: Caller, session_id: str, message_id: str) -> None:
    await core.resources.encoding.run(core.deletion.delete_message, caller, message_id, session_id)


@router.post("/agent/sessions/{session_id}/compact", responses=_MODEL_CALL)
async def compact_session(
    core: TheCore, caller: Caller, session_id: str, request: CompactionRequest | None = None
) -> Compaction:
    """From now on the model is sent a summary and the last few messages. The key is charged for it."""
    return await core.compactor.compact(caller, session_id, request or CompactionRequest())


@router.post("/agent/sessions/{session_id}/extract", responses=_MODEL_CALL)
async def extract_facts(core: TheCore, caller: Caller, session_id: str) -> Compaction:
    """Compacts with `extract_facts` on, which also needs the `memory` scope."""
    return await core.compactor.compact(caller, session_id, CompactionRequest(extract_facts=True))


@router.get("/agent/relations")
def list_own_relations(
    core: TheCore, caller: Caller, wanted: Annotated[OwnRelationSearch, Query()]
) -> Page[Relation]:
    """A row for each agent that keeps a relation and has talked with them, most recently active first."""
    return core.relations.list(caller, wanted.end_user_id, wanted)
