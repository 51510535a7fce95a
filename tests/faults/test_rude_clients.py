"""Clients that send too much or read nothing, against a server whose memory is capped."""

import json
import os
import resource
import select
import socket
from contextlib import suppress

import psutil
import pytest
from websockets.frames import Frame, Opcode

from tests.support.commands import environment, serving
from tests.support.provider import MockProvider, Reply
from tests.support.server import API_KEY, PATIENCE_SECONDS, Customer, eventually

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can cap another process")

MIB = 2**20
HEADROOM = 200 * MIB
UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Version": 13,
}


@pytest.fixture(scope="module")
def provider():
    with MockProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def server(provider, tmp_path_factory):
    settings = {
        "FONDLY_DATA_DIR": tmp_path_factory.mktemp("data"),
        "FONDLY_API_KEY": API_KEY,
        "FONDLY_LIMITS__SOCKET__SEND_SECONDS": 1,
    }
    with serving(env=environment(settings, provider.environment)) as server:
        server.customer = Customer(server, API_KEY)
        sam = server.customer.person()
        sam.say(sam.session(server.customer.agent()), "Hello")
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + HEADROOM,) * 2)
        yield server
        sam.say(sam.session(server.customer.agent()), "Are you still there?")
    assert "Traceback" not in server.log


def begin(caller, line, headers, ending="\r\n"):
    """A bare connection with a small window, on which a request's head has been sent."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    connection.settimeout(PATIENCE_SECONDS)
    connection.connect(("127.0.0.1", int(caller.server.url.rpartition(":")[2])))
    headers = {"Host": "localhost", "Authorization": f"Bearer {caller.token}"} | headers
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection.sendall(f"{line} HTTP/1.1\r\n{head}{ending}".encode())
    return connection


def open_socket(person, session):
    connection = begin(person, f"GET /v1/agent/stream?session_id={session}", UPGRADE)
    received = b""
    while b'"greeting":false}' not in received:
        received += connection.recv(4096) or pytest.fail("The socket was closed.")
    return connection


def answer_to_endless(connection, piece):
    """Sends the piece over and over until the server answers, which must be long before the cap."""
    with connection:
        with suppress(ConnectionError):
            for _ in range(HEADROOM // 2 // len(piece)):
                if select.select([connection], [], [], 0)[0]:
                    break
                connection.sendall(piece)
            else:
                pytest.fail("The server went on reading.")
        return connection.recv(4096)


def is_dropped(server, connection):
    port = connection.getsockname()[1]
    return all(
        not each.raddr or each.raddr.port != port
        for each in psutil.Process(server.process.pid).net_connections()
    )


def frame(opcode, data, fin=True):
    return Frame(opcode, data, fin).serialize(mask=True)


@pytest.mark.parametrize("kind", ["application/json", "multipart/form-data; boundary=x"])
def test_an_endless_body_is_refused(customer, agent, kind):
    line, spaces = f"POST /v1/agents/{agent}/knowledge", b" " * MIB
    for framing, piece in [
        ({"Content-Length": 2**40}, spaces),
        ({"Transfer-Encoding": "chunked"}, b"%x\r\n%s\r\n" % (MIB, spaces)),
    ]:
        assert b" 413 " in answer_to_endless(begin(customer, line, {"Content-Type": kind} | framing), piece)


@pytest.mark.parametrize("piece", [b"a" * 2**16, b"a\r\nX-More: " * 2**12], ids=["long", "many"])
def test_endless_headers_are_refused(customer, piece):
    assert b" 400 " in answer_to_endless(begin(customer, "GET /healthz", {}, ending="X-More: "), piece)


def test_an_endless_frame_is_refused(sam, session):
    huge = b"\x81\xff" + (2**40).to_bytes(8) + os.urandom(4)
    for first, piece in (
        (huge, b"a" * MIB),
        (frame(Opcode.TEXT, b"", False), frame(Opcode.CONT, b"a" * 2**16, False)),
    ):
        (connection := open_socket(sam, session)).sendall(first)
        assert answer_to_endless(connection, piece)[2:4] == (1009).to_bytes(2)


@pytest.mark.parametrize(
    "sent", [frame(Opcode.TEXT, b"{}"), frame(Opcode.PING, b"a" * 125)], ids=["text", "ping"]
)
def test_a_socket_that_is_never_read_is_dropped(server, sam, session, sent):
    with open_socket(sam, session) as connection:
        with pytest.raises(ConnectionError):
            for _ in range(HEADROOM // 2 // (100 * len(sent))):
                connection.sendall(100 * sent)
        assert sam.say(session, "Hello")["message"]


def test_a_turn_that_is_never_read_is_stored_and_its_connection_dropped(server, sam, agent, provider):
    provider.add(*[Reply(["word "] * 500)] * 2)
    on_socket, streamed = sam.session(agent), sam.session(agent)
    body = json.dumps({"text": "Hello"})
    headers = {"Accept": "text/event-stream", "Content-Length": len(body)}
    with (
        open_socket(sam, on_socket) as one,
        begin(sam, f"POST /v1/agent/sessions/{streamed}/messages", headers, f"\r\n{body}") as other,
    ):
        one.sendall(frame(Opcode.TEXT, b'{"type": "message", "text": "Hello"}'))
        for session in on_socket, streamed:
            eventually(lambda session=session: sam.contents(session) == ["Hello", " ".join(["word"] * 500)])
        eventually(lambda: is_dropped(server, one) and is_dropped(server, other))
