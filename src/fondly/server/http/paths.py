"""Lets a customer's id hold any character, a slash included, when it is part of a path."""

from typing import Annotated
from urllib.parse import quote, unquote, unquote_to_bytes

from fastapi import Path
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

_PREFIX = "/v1/end-users/"

UserId = Annotated[str, Path(description="Their `eu_` id, or your own id for them."), AfterValidator(unquote)]


class KeepUserIdsEscaped:
    """Servers unescape a path before it is routed, which would split `team%2Fsam` in two."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        raw = scope.get("raw_path") or b""
        if raw.startswith(_PREFIX.encode()):
            scope["path"] = "/".join(quote(unquote_to_bytes(part), safe="") for part in raw.split(b"/"))
        await self._app(scope, receive, send)
