"""A look at what is recalled, and at how a conversation feels."""

from typing import Annotated

from fastapi import APIRouter, Query

from fondly.recall.types import Context, ContextQuery, Trajectory
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.paths import UserId
from fondly.turns import inspection

_own = guarded_router("ephemeral", "End user: inspection", scope="inspect")
_anyones = guarded_router("api", "Memory")


@_own.get("/agent/sessions/{session_id}/messages/{message_id}/recall")
def get_past_recall(core: TheCore, caller: Caller, session_id: str, message_id: str) -> inspection.PastRecall:
    """What was recalled for a reply, as far as it is still remembered."""
    caller.require("agents")
    return inspection.past_recall(core.resources.database, caller, session_id, message_id)


@_own.get("/agent/sessions/{session_id}/emotions")
def get_recent_emotions(
    core: TheCore, caller: Caller, session_id: str, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> Trajectory:
    """The emotional trajectory of the newest messages."""
    caller.require("agents")
    return inspection.recent_trajectory(core.transcripts, core.recall, caller, session_id, limit)


@_anyones.post("/end-users/{user_id}/context")
async def get_end_user_context(
    core: TheCore, caller: Caller, user_id: UserId, asked: ContextQuery
) -> Context:
    """What a new conversation of theirs, with no agent, would recall. Nothing is stored."""
    return await core.resources.encoding.run(
        inspection.trial_recall, core.resources, core.recall, caller, user_id, asked
    )


router = APIRouter()
router.include_router(_own)
router.include_router(_anyones)
