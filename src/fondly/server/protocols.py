"""Bounds on what uvicorn holds for one connection, where it sets none itself."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_MOST_HEADER_BYTES = 64 * 1024
_MOST_UNREAD_PONGS = 100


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


class BoundedSocket(WebSocketsSansIOProtocol):
    """Other frames wait for a client that isn't reading, but pongs would pile up."""

    _unread_pongs = 0

    def handle_ping(self) -> None:
        self._unread_pongs = 0 if self.writable.is_set() else self._unread_pongs + 1
        if self._unread_pongs > _MOST_UNREAD_PONGS:
            self.transport.abort()
        else:
            super().handle_ping()
