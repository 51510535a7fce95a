"""What a load balancer asks."""

from fastapi import APIRouter

router = APIRouter(tags=["Health"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """Answers once the server can serve, which may be before the chat model has loaded."""
    return {"status": "ok"}
