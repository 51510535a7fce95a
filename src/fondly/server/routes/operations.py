"""The routes that take an API key, built from what `fondly.operations` declares."""

import inspect
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Body, Query, Response

import fondly.operations.awaitable  # noqa: F401 (Importing it declares the routes.)
from fondly._base.access import Access
from fondly.core import Core
from fondly.operations.routing import ROUTES, Route
from fondly.server.http.auth import Caller, TheCore, guarded_router
from fondly.server.http.errors import documented
from fondly.server.http.paths import UserId


def _endpoint(route: Route) -> Any:
    payload = route.payload

    async def endpoint(core: Core, caller: Access, response: Response, **sent: Any) -> Any:
        arguments = [sent[name] for name in route.path_parameters] + ([sent[payload.name]] if payload else [])
        result = await core.call(route.handler, caller, *arguments)
        if route.upserts:
            result, created = result
            response.status_code = 201 if created else 200
        return result

    # FastAPI reads this to learn what to pass, and what to document.
    kinds: dict[str, Any] = {"core": TheCore, "caller": Caller, "response": Response}
    kinds |= {name: UserId if name == "user_id" else str for name in route.path_parameters}
    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind)
        for name, kind in kinds.items()
    ]
    if payload:
        parameters.append(_as_sent(payload, in_body=route.has_body))
    vars(endpoint)["__signature__"] = inspect.Signature(parameters)
    return endpoint


def _as_sent(payload: inspect.Parameter, *, in_body: bool) -> inspect.Parameter:
    model: Any = payload.annotation
    default = payload.default
    if not in_body and default is None:
        # A query is always there, if empty.
        model, default = get_args(model)[0], inspect.Parameter.empty
    placed: Any = Annotated[model, Body() if in_body else Query()]
    return payload.replace(kind=inspect.Parameter.KEYWORD_ONLY, annotation=placed, default=default)


def _build() -> APIRouter:
    built = APIRouter()
    for route in {(each.method, each.path): each for each in ROUTES if not each.by_hand}.values():
        found: dict[int | str, dict[str, Any]] = (
            {200: {"model": route.result, "description": "It was already there"}} if route.upserts else {}
        )
        one = guarded_router(route.key, route.operation.__module__.rpartition(".")[2].title())
        one.add_api_route(
            route.path,
            _endpoint(route),
            methods=[route.method],
            name=route.name,
            description=inspect.cleandoc(route.operation.__doc__ or "").partition("\n\n")[0],
            status_code=route.status,
            response_model=route.result,
            responses={**documented(*route.errors), **found},
        )
        built.routes += one.routes
    return built


router = _build()
