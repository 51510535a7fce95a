"""An end user's look at what was recalled, and at how a conversation feels."""

from typing import Annotated

from fastapi import Query

from fondly.recall.types import Trajectory
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.turns.inspection import PastRecall

router = guarded_router("ephemeral", "End user: inspection", scope="inspect")


@router.get("/agent/sessions/{session_id}/messages/{message_id}/recall")
async def get_past_recall(core: TheCore, caller: Caller, session_id: str, message_id: str) -> PastRecall:
    """What was recalled for a reply, as far as it is still remembered."""
    caller.require("agents")
    return await core.workers.run(core.inspection.past_recall, caller, session_id, message_id)


@router.get("/agent/sessions/{session_id}/emotions")
async def get_recent_emotions(
    core: TheCore, caller: Caller, session_id: str, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> Trajectory:
    """The emotional trajectory of the newest messages."""
    caller.require("agents")
    return await core.workers.run(core.conversations.emotional_trajectory, caller, session_id, limit)
