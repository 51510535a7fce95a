"""Bounds on what uvicorn holds for one connection, and for how long, where it sets none itself."""

import asyncio
import json
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from fondly._base.limits import KIB, RequestLimits

_MOST_HEADER_BYTES = 64 * KIB
_MOST_UNREAD_PONGS = 100
_SLOWEST_BYTES_A_SECOND = KIB


class BoundedHttp(HttpToolsProtocol):
    """httptools collects a URL, headers and trailers of any size, before any key is checked."""

    _collected = 0

    def data_received(self, data: bytes) -> None:
        self._collected += len(data)
        super().data_received(data)
        if self._collected > _MOST_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers must be at most {_MOST_HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._collected = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._collected = 0
        super().on_body(body)


class TimedHttp(BoundedHttp):
    """uvicorn times only the silence after an answer, and any byte stops that clock for good."""

    def __init__(self, limits: RequestLimits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limits = limits
        self._in_head = self._in_body = False
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._allow(self._limits.receive_seconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def handle_websocket_upgrade(self) -> None:
        self._stop_timer()
        super().handle_websocket_upgrade()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head = True
        self._allow(self._limits.receive_seconds)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._in_head, self._in_body = False, True
        self._due = self.loop.time() + self._limits.receive_seconds

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        # The rest of a refused body earns no time.
        if self._is_answering():
            earned = self._due + len(body) / _SLOWEST_BYTES_A_SECOND
            self._due = min(earned, self.loop.time() + self._limits.receive_seconds)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._in_body = False
        self._wait_for_next_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._unset_keepalive_if_required()
        self._wait_for_next_request()

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _wait_for_next_request(self) -> None:
        if self._in_head or self._in_body:
            return
        if self._is_answering() or self.transport.is_closing():
            self._stop_timer()
        else:
            self._allow(self._limits.keep_alive_seconds)

    def _allow(self, seconds: float) -> None:
        self._stop_timer()
        self._due = self.loop.time() + seconds
        self._timer = self.loop.call_later(seconds, self._check)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _check(self) -> None:
        if (left := self._due - self.loop.time()) > 0:
            self._allow(left)
        elif self._is_waiting_for_us():
            self._allow(self._limits.receive_seconds)
        elif not self.transport.is_closing():
            if self._in_head or (self._is_answering() and not self.cycle.response_started):
                self.transport.write(_timed_out(self._limits.receive_seconds))
            self.transport.close()

    def _is_waiting_for_us(self) -> bool:
        """The client's request is behind an earlier one, or its body hasn't been asked for."""
        return self._is_answering() and (
            self._in_head
            or bool(self.pipeline)
            or self.flow.read_paused
            or self.cycle.waiting_for_100_continue
        )


def _timed_out(seconds: float) -> bytes:
    message = (
        f"The request came too slowly. Its headers may take {seconds:g} s, "
        f"and its body may fall as far behind {_SLOWEST_BYTES_A_SECOND:,} bytes a second."
    )
    problem = {"code": "request_timeout", "message": message, "retryable": True, "details": None}
    body = json.dumps({"error": problem})
    headers = f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n"
    return STATUS_LINE[408] + f"{headers}\r\n{body}".encode()


class BoundedSocket(WebSocketsSansIOProtocol):
    """Other frames wait for a client that isn't reading, but pongs would pile up."""

    _unread_pongs = 0

    def handle_ping(self) -> None:
        self._unread_pongs = 0 if self.writable.is_set() else self._unread_pongs + 1
        if self._unread_pongs > _MOST_UNREAD_PONGS:
            self.transport.abort()
        else:
            super().handle_ping()
