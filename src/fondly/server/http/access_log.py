"""Gives each request an id, a line in the log and a place in the metrics."""

import logging
import re
import time
import uuid
from http import HTTPMethod

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fondly._base.metrics import Metrics
from fondly.server.process.logs import request_id

log = logging.getLogger("fondly.requests")

# The ids that proxies make. Any other could be someone's name or key.
_PROXYS_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_PROBES = ("/healthz", "/readyz", "/metrics")
_CLIENT_LEFT = 499


class AccessLog:
    """A request is known by its route's template, since its path and query may name a person."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        own_id = offered if _PROXYS_ID.fullmatch(offered) else uuid.uuid4().hex
        # Each request has a task of its own. The id stays set for the server's report of an exception.
        request_id.set(own_id)
        began, status = time.perf_counter(), _CLIENT_LEFT

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] in ("http.response.start", "websocket.accept"):
                status = message.get("status", 101)
                message["headers"] = [*(message.get("headers") or ()), (b"x-request-id", own_id.encode())]
            elif message["type"] == "websocket.close":
                status = message.get("code", 1000)
            await send(message)

        try:
            if scope["type"] == "websocket":
                with self._metrics.sockets.track_inprogress():
                    return await self._app(scope, receive, send_with_id)
            return await self._app(scope, receive, send_with_id)
        finally:
            self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path_format", "other")
        method = "SOCKET"
        if scope["type"] == "http":
            method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
            self._metrics.requests.labels(method, route, status).observe(seconds)
        fields = {"method": method, "route": route, "status": status, "duration_ms": round(seconds * 1000, 1)}
        level = logging.DEBUG if route in _PROBES and status == 200 else logging.INFO
        log.log(level, "%s %s %s", method, route, status, extra={"fields": fields})
