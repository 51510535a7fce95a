"""What the mock HTTP servers share."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Loopback(ThreadingHTTPServer):
    """On a free port. Its handlers reach their owner as `self.server.mock`."""

    request_queue_size = 256

    def __init__(self, handler, mock):
        super().__init__(("127.0.0.1", 0), handler)
        self.mock = mock

    def start(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()
