"""Hugging Face on loopback, with the one repository me/model. Its files are served from another address."""

import hashlib
import json
import threading
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from tests.support.loopback import Loopback, QuietHandler

_RESOLVE = "/me/model/resolve/main/"


class Request(NamedTuple):
    method: str
    path: str
    headers: dict


class MockHub:
    def __init__(self, cache):
        self.files, self.requests = {}, []
        self.token = None
        self.cut_at = None
        """No byte from this one on is sent."""
        self.most_bytes = None
        """A connection is cut after this many."""
        self.honours_ranges = True
        self.damages = False
        self.flowing = threading.Event()
        """While it is clear, a whole download waits half-way."""
        self.flowing.set()
        self._servers = [Loopback(_Handler, self) for _ in range(2)]
        self.url, self.storage = (f"http://127.0.0.1:{each.server_port}" for each in self._servers)
        self.environment = {"HF_ENDPOINT": self.url, "HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "0"}

    def __enter__(self):
        for server in self._servers:
            server.start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        for server in self._servers:
            server.stop()

    @property
    def ranges(self):
        """What each request to the storage asked for. None is a whole file."""
        return [each.headers.get("range") for each in self.requests if each.path.startswith("/storage/")]


class _Handler(QuietHandler):
    def do_GET(self):
        hub, path = self.server.mock, unquote(self.path)
        hub.requests.append(Request(self.command, path, {k.lower(): v for k, v in self.headers.items()}))
        if path.startswith("/storage/"):
            with suppress(ConnectionError):
                self._send_file(hub, hub.files[path.removeprefix("/storage/")])
        elif "me/forbidden" in path:
            self._answer(403)
        elif "me/portal" in path:
            self._answer(200, body=b"<h1>Sign in to the hotel's network</h1>")
        elif "me/model" not in path or (hub.token and self.headers["Authorization"] != f"Bearer {hub.token}"):
            self._answer(401, {"X-Error-Code": "RepoNotFound"})
        elif "/tree/" in path:
            listing = [{"type": "file", "path": name, "size": len(data)} for name, data in hub.files.items()]
            self._answer(200, body=json.dumps(listing).encode())
        elif (name := path.removeprefix(_RESOLVE)) in hub.files:
            description = {
                "Location": f"{hub.storage}/storage/{name}",
                "X-Repo-Commit": "a" * 40,
                "X-Linked-Size": len(hub.files[name]),
            }
            if self.command == "HEAD":
                description["X-Linked-ETag"] = f'"{hashlib.sha256(hub.files[name]).hexdigest()}"'
            self._answer(302, description)
        else:
            self._answer(404, {"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_POST = do_GET

    def _send_file(self, hub, data):
        wanted = self.headers["Range"] if hub.honours_ranges else None
        first, _, last = (wanted or "0-").removeprefix("bytes=").partition("-")
        start, end = int(first), min(int(last or len(data)) + 1, len(data))
        self._answer(206 if wanted else 200, {"Content-Length": end - start})
        body = memoryview(bytes(len(data)) if hub.damages else data)[: hub.cut_at][start:end][
            : hub.most_bytes
        ]
        self.wfile.write(body[: len(body) // 2])
        if not wanted:
            hub.flowing.wait()
        self.wfile.write(body[len(body) // 2 :])

    def _answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
