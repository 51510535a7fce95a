"""One turn without a socket."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.sse import format_sse_event

from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.errors import documented
from fondly.server.http.sse import TurnStream
from fondly.turns.events import TurnEnd
from fondly.turns.types import UserMessage

_own = guarded_router("ephemeral", "End user: conversations", scope="agents")
_anyones = guarded_router("api", "Turns")
_RESPONSES: dict[int | str, dict[str, Any]] = {
    **documented(402, 409, 502),
    200: {"content": {"text/event-stream": {}}},
}


@_anyones.post("/conversations/{conversation_id}/reply", response_model=TurnEnd, responses=_RESPONSES)
async def reply(
    core: TheCore, caller: Caller, conversation_id: str, said: UserMessage, request: Request
) -> TurnEnd | Response:
    """One turn of an agent's session. With `Accept: text/event-stream`, its events are sent as they happen."""
    if "text/event-stream" not in request.headers.get("accept", ""):
        return await core.turns.reply(caller, conversation_id, said)
    stream = TurnStream(core.turns.start(caller, conversation_id, said))
    await stream.wait_until_begun()
    return stream.response(lambda event: format_sse_event(data_str=event.model_dump_json(), event=event.type))


@_own.post("/agent/sessions/{session_id}/messages", response_model=TurnEnd, responses=_RESPONSES)
async def take_turn(
    core: TheCore, caller: Caller, session_id: str, said: UserMessage, request: Request
) -> TurnEnd | Response:
    """One turn without a socket. With `Accept: text/event-stream`, its events are sent as they happen."""
    return await reply(core, caller, session_id, said, request)


router = APIRouter()
router.include_router(_own)
router.include_router(_anyones)
