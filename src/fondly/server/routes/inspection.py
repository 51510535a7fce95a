"""A look behind an end user's conversation."""

from typing import Annotated

from fastapi import Query

from fondly.recall.types import Trajectory
from fondly.server.gate import Caller, TheCore, guarded_router
from fondly.turns import inspection

router = guarded_router("ephemeral", "End user: inspection", scope="inspect")


@router.get("/agent/sessions/{session_id}/messages/{message_id}/recall")
def get_past_recall(core: TheCore, caller: Caller, session_id: str, message_id: str) -> inspection.PastRecall:
    """What was recalled for a reply, as far as it is still remembered."""
    caller.require("agents")
    return inspection.past_recall(core.resources.database, caller, session_id, message_id)


@router.get("/agent/sessions/{session_id}/emotions")
def get_recent_emotions(
    core: TheCore, caller: Caller, session_id: str, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> Trajectory:
    """The emotional trajectory of the newest messages."""
    caller.require("agents")
    return inspection.recent_trajectory(core.transcripts, core.recall, caller, session_id, limit)
