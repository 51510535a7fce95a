"""Requests to a Fondly server, whose refusals are raised as the library's own errors."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic_core import to_json, to_jsonable_python

from fondly._base.forking import ProcessLocal
from fondly._base.limits import KIB
from fondly._base.statuses import error_class
from fondly._base.values import Input, storable
from fondly.errors import FondlyError, InvalidInput, NotFound, RateLimited, TooLarge
from fondly.text.reading import Unreadable

if TYPE_CHECKING:
    import httpx2

DEFAULT_URL = "http://127.0.0.1:8420"
PAGE_SIZE = 200

_CONNECT_SECONDS = 5
# Under any server's or proxy's own, so that a request is never sent on a connection that it is closing.
_KEEP_ALIVE_SECONDS = 3
_SMALL_BODY_BYTES = 128 * KIB
_JSON = {"Content-Type": "application/json"}


class ServerUnreachable(FondlyError):
    """No answer came from a Fondly server. A write may or may not have happened."""

    code = "server_unreachable"
    retryable = True


def segment(name: str) -> str:
    """An id as one part of a path. Dots are escaped too, since `..` would otherwise climb it."""
    if not isinstance(name, str):
        raise InvalidInput.about("id", f"must be a string, not {type(name).__name__}")
    try:
        return quote(storable(name), safe="").replace(".", "%2E")
    except ValueError as error:
        raise InvalidInput.about("id", str(error)) from None


def plain_id(kind: str, id: str) -> str:
    """For the ids that Fondly makes. The server would read a slash in one as a way to another route."""
    if not re.fullmatch(r"\w{1,128}", segment(id)):
        raise NotFound(f"There is no such {kind}.")
    return id


def path_of(kind: str, id: str) -> str:
    return f"/{kind}s/{plain_id(kind, id)}"


class Transport:
    def __init__(self, url: str | None, api_key: str | None, timeout: float | None) -> None:
        # Imported here, so that the embedded engine and the command line don't wait for it.
        import httpx2

        api_key = (os.environ.get("FONDLY_API_KEY", "") if api_key is None else api_key).strip()
        if not re.fullmatch(r"[ -~]+", api_key):
            raise InvalidInput.about("api_key", "must be an API key, given here or in FONDLY_API_KEY")
        url = (url or os.environ.get("FONDLY_URL") or DEFAULT_URL).strip().rstrip("/").removesuffix("/v1")
        bad_url = InvalidInput.about("url", f"must be an address such as {DEFAULT_URL}")
        try:
            base = httpx2.URL(f"{url}/v1")
        except httpx2.InvalidURL:
            raise bad_url from None
        if base.scheme not in ("http", "https") or not base.host or base.userinfo:
            raise bad_url
        self._url = url
        self._network_errors = httpx2.HTTPError
        self._patient = httpx2.Timeout(timeout, connect=_CONNECT_SECONDS, read=None)
        self._usual = httpx2.Timeout(timeout, connect=_CONNECT_SECONDS)
        self._closed = False
        self._http = ProcessLocal(
            lambda: httpx2.Client(
                base_url=base,
                headers={"Authorization": f"Bearer {api_key}"},
                limits=httpx2.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
            )
        )

    def close(self) -> None:
        self._closed = True
        if http := self._http.made():
            http.close()

    def call(
        self,
        method: str,
        path: str,
        body: Input | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        slow: bool = False,
    ) -> Any:
        """The answer's JSON. A `slow` call waits on a chat model, which has its own time limits."""
        content = None if body is None else to_json(body.model_dump(mode="json", exclude_unset=True))
        if content and len(content) > _SMALL_BODY_BYTES:
            self._require_room(len(content))
        params = {name: value for name, value in to_jsonable_python(query or {}).items() if value is not None}
        timeout = self._patient if slow else self._usual
        return self._send(method, path, body, content=content, headers=_JSON, params=params, timeout=timeout)

    def upload(self, path: str, name: str, data: bytes, form: Mapping[str, Any]) -> Any:
        return self._send("POST", path, None, files={"file": (name, data)}, data=form, timeout=self._patient)

    def _send(self, method: str, path: str, body: Input | None, **options: Any) -> Any:
        if self._closed:
            raise FondlyError("This client has been closed.")
        try:
            response = self._http.get().request(method, path, **options)
        except self._network_errors as error:
            raise ServerUnreachable(
                f"No answer came from {self._url}: {error or type(error).__name__}"
            ) from error
        try:
            if not response.is_success:
                raise _refusal(response, body)
            return None if response.status_code == 204 else response.json()
        except FondlyError:
            raise
        except (ValueError, LookupError, TypeError):
            raise ServerUnreachable(
                f"What answered at {self._url}, with status {response.status_code}, is not a Fondly server.",
                retryable=response.is_server_error,
            ) from None

    def pages(self, path: str, *, most: int | None = None, **query: Any) -> Iterator[list[Any]]:
        """Every page of a list, or as many as hold `most` items."""
        cursor = None
        while True:
            limit = PAGE_SIZE if most is None else min(most, PAGE_SIZE)
            page = self.call("GET", path, query=query | {"limit": max(limit, 1), "cursor": cursor})
            yield page["data"][:limit]
            cursor, most = page["next_cursor"], None if most is None else most - limit
            if cursor is None or most == 0:
                return

    def items(self, path: str, **query: Any) -> Iterator[Any]:
        return (item for page in self.pages(path, **query) for item in page)

    def request_limits(self) -> dict[str, int]:
        """A server hangs up on a body that is too large, often before its refusal can be read."""
        return dict(self.call("GET", "/platform/limits")["requests"])

    def _require_room(self, size: int) -> None:
        most = self.request_limits()["body_bytes"]
        if size > most:
            raise TooLarge(
                f"This call is {size:,} bytes of JSON and the server takes {most:,}, so nothing was stored. "
                "Send less at a time, or raise the server's FONDLY_LIMITS__REQUESTS__BODY_BYTES."
            )


def _refusal(response: "httpx2.Response", body: Input | None) -> FondlyError:
    problem = response.json()["error"]
    code = problem["code"]
    kind = Unreadable if code == Unreadable.code else error_class(code, response.status_code)
    error = kind(problem["message"], details=problem["details"], retryable=problem["retryable"])
    if isinstance(error, RateLimited):
        error.retry_after_seconds = int(response.headers.get("retry-after", 1))
    if error.details and error.details[0]["field"] == "body" and getattr(body, "metadata", None):
        # The server measures nesting before it reads fields, and only this field can nest.
        return InvalidInput.about("metadata", error.details[0]["message"])
    return error
