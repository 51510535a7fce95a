"""Reads a request's body within the platform's limits."""

import json
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect

from fondly.errors import InvalidInput, MalformedJson, TooLarge
from fondly.limits import RequestLimits


class _ReadRequest(Request):
    parsed: Any

    async def json(self) -> Any:
        return self.parsed


async def with_body_read(request: Request, limits: RequestLimits, *, uploads: bool) -> Request:
    is_upload = uploads and request.headers.get("content-type", "").startswith("multipart/form-data")
    body = await _read_at_most(request, limits.upload_bytes if is_upload else limits.body_bytes)
    scope = dict(request.scope)
    if not is_upload:
        # A body is JSON whatever its label, since `curl -d` calls it a form. No cookie is used, so this is safe.
        kept = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*kept, (b"content-type", b"application/json")]
    read = _ReadRequest(scope, request.receive)
    read._body = body
    if body and not is_upload:
        read.parsed = parse_json(body, limits)
    return read


async def _read_at_most(request: Request, most: int) -> bytes:
    too_large = TooLarge(f"The body must be at most {most:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise too_large
    except ClientDisconnect:
        raise MalformedJson("The body was cut short.") from None
    return bytes(body)


def _no_constants(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def parse_json(text: str | bytes, limits: RequestLimits) -> Any:
    try:
        value = json.loads(text, parse_constant=_no_constants)
    except RecursionError:
        raise InvalidInput.about("body", f"must be nested at most {limits.json_nesting} deep") from None
    except ValueError as error:
        raise MalformedJson(f"That is not valid JSON: {error}") from None
    limits.check_nesting("body", value)
    return value
