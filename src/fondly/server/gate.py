"""Who gets in. The key is checked before any of the body is read."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response, Security
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from fondly.core import Core
from fondly.errors import Forbidden, Unauthorized
from fondly.identity.access import Access, Scope
from fondly.server.bodies import with_body_read
from fondly.server.errors import documented
from fondly.server.rate_limits import RateLimits

KeyKind = Literal["api", "ephemeral", "either"]

_SCHEMES = {
    "api": HTTPBearer(scheme_name="ApiKey", description="An organisation's API key.", auto_error=False),
    "ephemeral": HTTPBearer(scheme_name="EphemeralKey", description="One end user's key.", auto_error=False),
}


@dataclass(frozen=True)
class Gate:
    core: Core
    rate_limits: RateLimits

    async def admit(
        self, token: str | None, kind: KeyKind, scope: Scope | None = None, *, counted: bool = True
    ) -> Access:
        if not token:
            raise Unauthorized("Send a key as `Authorization: Bearer KEY`.")
        return await self.core.resources.storage.run(self._admit, token, kind, scope, counted)

    def _admit(self, token: str, kind: KeyKind, scope: Scope | None, counted: bool) -> Access:
        access = self.core.keys.authenticate(token)
        if counted:
            self.rate_limits.hit(access)
        if kind == "api" and access.is_ephemeral:
            raise Forbidden("This takes an API key, not an ephemeral key.")
        if kind == "ephemeral" and not access.is_ephemeral:
            raise Forbidden(
                "This takes an end user's key, not an API key. Mint one with POST /v1/ephemeral-keys."
            )
        if scope:
            access.require(scope)
        return access


def gate_of(connection: HTTPConnection) -> Gate:
    gate: Gate = connection.app.state.gate
    return gate


def bearer_token(connection: HTTPConnection) -> str | None:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _core(connection: HTTPConnection) -> Core:
    return gate_of(connection).core


async def _access(request: Request) -> Access:
    access: Access = request.state.access
    return access


TheCore = Annotated[Core, Depends(_core)]
Caller = Annotated[Access, Depends(_access)]


def guarded_router(
    kind: KeyKind | None, tag: str, *, scope: Scope | None = None, uploads: bool = False
) -> APIRouter:
    """A router whose routes all take one kind of key, or with None no key, and a body of bounded size."""

    class GuardedRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                gate = gate_of(request)
                if kind:
                    request.state.access = await gate.admit(bearer_token(request), kind, scope)
                if request.method in ("POST", "PATCH"):
                    request = await with_body_read(
                        request, gate.core.settings.limits.requests, uploads=uploads
                    )
                return await handle(request)

            return guarded

    schemes = [Security(scheme) for name, scheme in _SCHEMES.items() if kind in (name, "either")]
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=GuardedRoute,
        dependencies=schemes,
        responses=documented(400, 401, 403, 404, 413, 422, 429, 503),
    )
