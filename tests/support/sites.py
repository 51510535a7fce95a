"""Web sites on loopback, and a resolver that can lead nowhere else."""

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.loopback import Loopback, QuietHandler


@dataclass
class Answer:
    body: bytes | str = b""
    status: int = 200
    type: str = "text/html"
    headers: dict = field(default_factory=dict)
    endless: bool = False
    """Goes on sending a byte now and then."""


def as_json(value, status=200):
    return Answer(json.dumps(value), status, "application/json")


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


@dataclass
class Visit:
    path: str
    headers: dict
    body: bytes


class Site:
    """`pages` maps a path to an Answer, or to a function of the Visit that returns one."""

    def __init__(self, host="site.test", tls=None):
        self.pages, self.visits, self.closing = {}, [], threading.Event()
        self._server = Loopback(_Handler, self)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.place = f"{host}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.place}"

    def serve(self, path, answer):
        self.pages[path] = answer
        return self.url + path

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.stop()


class OwnSitesOnly:
    """Resolves any name to loopback on the ports of these sites, and nothing on any other port."""

    def __init__(self, *sites):
        self.asked = []
        self._ports = {site.port for site in sites}

    async def __call__(self, host, port):
        self.asked.append(host)
        if port not in self._ports:
            raise socket.gaierror("No such host.")
        return ["127.0.0.1"]


class _Handler(QuietHandler):
    def do_GET(self):
        site = self.server.mock
        headers = {name.lower(): value for name, value in self.headers.items()}
        visit = Visit(self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        site.visits.append(visit)
        answer = site.pages.get(self.path, Answer("Not here.", 404))
        answer = answer(visit) if callable(answer) else answer
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in ({"Content-Type": answer.type} | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body.encode() if isinstance(answer.body, str) else answer.body)
            while answer.endless and not site.closing.wait(0.02):
                self.wfile.write(b" ")

    do_POST = do_GET
