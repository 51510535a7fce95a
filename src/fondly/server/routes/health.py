"""What a load balancer and a monitor ask."""

import asyncio
import hmac
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from fondly._base.access import DEFAULT_ORGANIZATION
from fondly._base.values import Record
from fondly.core import Core
from fondly.errors import EncoderMismatch, Forbidden, StorageUnavailable, StoreTooNew, Unauthorized
from fondly.identity.keys import hash_token
from fondly.server.http.auth import TheCore, authenticator_of, bearer_token

router = APIRouter(tags=["Health"])

_DATABASE_SECONDS = 3


class Readiness(Record):
    status: Literal["ready", "stopping", "storage_unavailable", "store_too_new", "encoder_mismatch"]


@router.get("/healthz")
async def health() -> dict[str, str]:
    """Answers once the server can serve, which may be before the chat model has loaded."""
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"model": Readiness, "description": "Send requests elsewhere"}})
async def readiness(core: TheCore, request: Request, response: Response) -> Readiness:
    """Whether to send this server requests. It needs its database, but neither Redis nor the chat model."""
    found = Readiness(status="stopping") if request.app.state.drain.begun else await _ask_store(core)
    response.status_code = 200 if found.status == "ready" else 503
    return found


async def _ask_store(core: Core) -> Readiness:
    def check() -> None:
        core.resources.database.require_current()
        core.recall.check_encoder()

    try:
        await asyncio.wait_for(core.workers.run(check), _DATABASE_SECONDS)
    except (StorageUnavailable, TimeoutError):
        return Readiness(status="storage_unavailable")
    except StoreTooNew:
        return Readiness(status="store_too_new")
    except EncoderMismatch:
        return Readiness(status="encoder_mismatch")
    return Readiness(status="ready")


@router.get("/metrics", include_in_schema=False)
async def metrics(core: TheCore, request: Request) -> Response:
    await _admit_operator(core, request)
    try:
        backlog = await asyncio.wait_for(core.workers.run(core.background.backlog), _DATABASE_SECONDS)
    except (StorageUnavailable, TimeoutError):
        backlog = None
    page = await asyncio.to_thread(core.metrics.exposition, backlog)
    return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _admit_operator(core: Core, request: Request) -> None:
    """The figures cover every organisation, so only the operator's own may read them."""
    token, own = bearer_token(request), core.settings.metrics_token
    if not token:
        raise Unauthorized(
            "Send FONDLY_METRICS_TOKEN, or an API key of the default organisation, as `Authorization: Bearer KEY`."
        )
    if own and hmac.compare_digest(hash_token(token), hash_token(own.get_secret_value())):
        return
    if (await authenticator_of(request).admit(token, "api")).organization_id != DEFAULT_ORGANIZATION:
        raise Forbidden("Only the default organisation may read the server's metrics.")
