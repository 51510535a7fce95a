"""One address in front of a server, whose connections a test can cut, and whose server it can replace."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, server):
        self.server = server
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._open = []
        self._silent = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self.server is None:
                    near.close()
                    continue
                host, port = self.server.address.split(":")
                far = socket.create_connection((host, int(port)))
                self._open += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def go_down(self):
        self.server = None
        while self._open:
            _end(self._open.pop())

    def go_silent(self):
        """The present connections stay open and carry nothing, as when a phone changes network."""
        self._silent.update(self._open)

    def close(self):
        _end(self._listener)
        self.go_down()

    def _copy(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if source not in self._silent:
                    sink.sendall(data)
        _end(sink)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
