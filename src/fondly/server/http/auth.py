"""Who gets in. The key is checked before any of the body is read."""

from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response, Security
from fastapi.requests import HTTPConnection
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from fondly._base.access import Access, Scope
from fondly._base.workers import Share, share
from fondly.core import Core
from fondly.errors import Forbidden, Unauthorized
from fondly.server.http.bodies import RequestReader
from fondly.server.http.concurrency import ConcurrencyLimit
from fondly.server.http.errors import documented
from fondly.server.http.rate_limits import RateLimits

KeyKind = Literal["api", "ephemeral", "either"]

_SCHEMES = {
    "api": HTTPBearer(scheme_name="ApiKey", description="An organisation's API key.", auto_error=False),
    "ephemeral": HTTPBearer(scheme_name="EphemeralKey", description="One end user's key.", auto_error=False),
}


class Authenticator:
    def __init__(self, core: Core) -> None:
        self.core = core
        self.rate_limits = RateLimits(core.settings)
        self.requests = ConcurrencyLimit(core.settings.limits.shares.requests, "requests in progress")
        self.sockets = ConcurrencyLimit(core.settings.limits.shares.sockets, "sockets open")

    async def admit(
        self,
        token: str | None,
        kind: KeyKind,
        scope: Scope | None = None,
        *,
        counted: bool = True,
        named: Mapping[str, str] | None = None,
    ) -> Access:
        """From here on, the calling task's work counts against the key and the person whom `named` is about."""
        if not token:
            raise Unauthorized("Send a key as `Authorization: Bearer KEY`.")

        def look_up() -> tuple[Access, Share]:
            access = self._admit(token, kind, scope, counted)
            owner = None if access.is_ephemeral else self.core.people.owner_of(named or {})
            return access, _share(access, {"user_id": owner} if owner else named or {})

        share.set(Share())
        access, theirs = await self.core.workers.run(look_up)
        share.set(theirs)
        return access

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


def _share(access: Access, named: Mapping[str, Any]) -> Share:
    references = (named.get(name) for name in ("user_id", "end_user_id", "user"))
    person = access.end_user_id or next((each for each in references if isinstance(each, str)), None)
    return Share(access.key_id, person and f"{access.organization_id} {person}")


def authenticator_of(connection: HTTPConnection) -> Authenticator:
    authenticator: Authenticator = connection.app.state.authenticator
    return authenticator


def bearer_token(connection: HTTPConnection) -> str | None:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _core(connection: HTTPConnection) -> Core:
    return authenticator_of(connection).core


async def _access(request: Request) -> Access:
    access: Access = request.state.access
    return access


TheCore = Annotated[Core, Depends(_core)]
Caller = Annotated[Access, Depends(_access)]


def guarded_router(
    kind: KeyKind | None,
    tag: str,
    *,
    scope: Scope | None = None,
    uploads: bool = False,
    histories: bool = False,
) -> APIRouter:
    """A router whose routes all take one kind of key, or with None no key, and a body of bounded size."""

    class GuardedRoute(APIRoute):
        @cached_property
        def reader(self) -> RequestReader:
            return RequestReader(self, uploads=uploads, histories=histories)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                authenticator = authenticator_of(request)
                if kind:
                    request.state.access = access = await authenticator.admit(
                        bearer_token(request), kind, scope, named=request.path_params
                    )
                    # FastAPI unwinds this stack once the answer is sent, which for a stream is long after `handle`.
                    request.scope["fastapi_inner_astack"].enter_context(
                        authenticator.requests.held_by(access)
                    )
                request = await self.reader.read(request, authenticator.core.resources)
                body = getattr(request, "parsed", None)
                if kind and share.get().person is None and isinstance(body, BaseModel | dict):
                    share.set(_share(access, vars(body) if isinstance(body, BaseModel) else body))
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
