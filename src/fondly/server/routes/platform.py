"""What any key may know of the server."""

from fondly._base.limits import Limits
from fondly.models.registry import ModelStatus
from fondly.server.http.auth import TheCore, guarded_router

router = guarded_router("either", "Platform")


@router.get("/platform/limits")
async def get_limits(core: TheCore) -> Limits:
    return core.settings.limits


@router.get("/platform/model")
async def get_model_status(core: TheCore) -> ModelStatus:
    """Whether the default chat model is ready, and how far its first download has got."""
    return core.models.status()
