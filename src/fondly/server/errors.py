"""Turns refusals into HTTP."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from fondly import errors
from fondly.errors import FondlyError
from fondly.values import Record, invalid

_STATUSES: dict[type[FondlyError], int] = {
    errors.MalformedJson: 400,
    errors.Unauthorized: 401,
    errors.OutOfCredit: 402,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.RateLimited: 429,
    errors.ModelFailed: 502,
    errors.ModelNotConfigured: 503,
    errors.EncoderMismatch: 503,
    errors.StorageUnavailable: 503,
}
_MEANINGS = {
    400: "The body is not JSON",
    401: "The key is missing, unknown, revoked or expired",
    402: "The key has no credit left",
    403: "The key may not do this",
    404: "There is no such object, or it is someone else's",
    409: "It conflicts with something that happened first",
    413: "The body is too large",
    422: "A field is wrong, and `details` names it",
    429: "Too many requests; `Retry-After` says how long to wait",
    502: "The model failed or timed out",
    503: "The model isn't configured, or the database can't be reached",
}


class FieldProblem(Record):
    field: str
    message: str


class Problem(Record):
    code: str
    message: str
    retryable: bool
    details: list[FieldProblem] | None


class ErrorBody(Record):
    error: Problem


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorBody, "description": _MEANINGS[status]} for status in statuses}


def status_of(error: FondlyError) -> int:
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def headers_for(error: FondlyError) -> dict[str, str]:
    if isinstance(error, errors.RateLimited):
        return {"Retry-After": str(error.retry_after_seconds)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, errors.Unauthorized) else {}


def as_refusal(error: RequestValidationError) -> FondlyError:
    # The first part of a location only says "body" or "query".
    return invalid({**problem, "loc": problem["loc"][1:]} for problem in error.errors())


def _response(error: FondlyError, status: int, headers: Any = None, code: str | None = None) -> JSONResponse:
    problem = {
        "code": code or error.code,
        "message": error.message,
        "retryable": error.retryable,
        "details": error.details,
    }
    return JSONResponse({"error": problem}, status, headers)


async def _handle(_request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        code = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code, "bad_request")
        return _response(FondlyError(str(error.detail)), error.status_code, error.headers, code)
    if isinstance(error, RequestValidationError):
        error = as_refusal(error)
    if not isinstance(error, FondlyError):
        return _response(FondlyError("Something went wrong. The server's log has the cause."), 500)
    return _response(error, status_of(error), headers_for(error))


def install_error_handlers(app: FastAPI) -> None:
    for kind in (FondlyError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _handle)
