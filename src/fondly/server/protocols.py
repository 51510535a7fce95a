"""Bounds on what uvicorn holds for one connection, where it sets none itself."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_MOST_HEADER_BYTES = 64 * 1024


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
    def handle_ping(self) -> None:
        """Pongs would pile up for a client that pings and never reads, so they are dropped while it is behind."""
        if self.writable.is_set():
            super().handle_ping()
        else:
            self.conn.data_to_send()
