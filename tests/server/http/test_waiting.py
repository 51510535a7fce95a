"""Clients that are too slow, and models that are."""

import http.client
import json
import select
import socket
import time

import openai
import pytest
from websockets.exceptions import ConnectionClosed

from fondly import ModelFailed
from fondly.server.http import sse
from fondly.testing import Gate
from tests.support.server import API_KEY, PATIENCE_SECONDS

RECEIVE_SECONDS = 0.5
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"
STREAMED = {"Accept": "text/event-stream"}


def post(length, key=API_KEY):
    return f"POST /v1/agents HTTP/1.1\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n\r\n".encode()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.http.base_url.port), PATIENCE_SECONDS)


def answers_until_closed(server, first, trickle):
    received = b""
    with connect(server) as connection:
        connection.sendall(first)
        for _ in range(PATIENCE_SECONDS * 20):
            try:
                if not select.select([connection], [], [], 0.05)[0]:
                    connection.sendall(trickle)
                elif piece := connection.recv(4096):
                    received += piece
                else:
                    return received
            except ConnectionError:
                return received
    pytest.fail("The connection stayed open.")


def test_a_client_that_is_silent_or_trickles_is_timed_out(start_server):
    requests = {"receive_seconds": RECEIVE_SECONDS, "keep_alive_seconds": RECEIVE_SECONDS}
    server = start_server(limits={"requests": requests, "socket": {"auth_seconds": RECEIVE_SECONDS}})
    for first, trickle, statuses in [
        (b"", b"", []),
        (b"", b"\r\n", []),
        (b"GET /healthz HTTP/1.1\r\nX-More: ", b"a", [408]),
        (post(10_000) + b"{", b"", [408]),
        (post(10_000) + b"{", b" ", [408]),
        (post(10**12, "wrong"), b" " * 10_000, [401]),
        (HEALTH, b"\r\n", [200]),
        (HEALTH + b"GET /hea", b"", [200, 408]),
    ]:
        answers = answers_until_closed(server, first, trickle).split(b"HTTP/1.1 ")[1:]
        assert [int(each[:3]) for each in answers] == statuses, (first, trickle)
    assert json.loads(answers[-1].partition(b"\r\n\r\n")[2])["error"]["code"] == "request_timeout"
    with pytest.raises(ConnectionClosed, match="4401"):
        server.socket("any").receive()


def test_a_steady_upload_a_long_turn_and_an_idle_connection_outlast_that_limit(start_server, model):
    server = start_server(limits={"requests": {"receive_seconds": 1}})
    sam = server.customer.person()
    agent = server.customer.agent()
    stream, session = sam.connect(sam.session(agent)), sam.session(agent)
    idle, turn, upload = connections = [http.client.HTTPConnection(server.address) for _ in range(3)]
    idle.request("GET", "/healthz")
    idle.getresponse().read()
    model.add([gate := Gate(), "At last."])
    key = {"Authorization": f"Bearer {sam.token}"}
    turn.request("POST", f"/v1/agent/sessions/{session}/messages", '{"text": "Hi"}', key)

    def slowly():
        for _ in range(30):
            time.sleep(0.05)
            yield b" " * 1000
        yield b'{"name": "Bo"}'

    upload.request("POST", "/v1/agents", slowly(), {"Authorization": f"Bearer {API_KEY}"})
    gate.open()
    idle.request("GET", "/healthz")
    assert [each.getresponse().status for each in connections] == [200, 200, 201]
    assert stream.turn("Hello")[-1]["type"] == "turn.end"
    for each in connections:
        each.close()


@pytest.mark.parametrize("door", ["own", "openai"])
def test_a_stream_and_its_resend_have_headers_and_heartbeats_while_the_model_is_silent(
    server, sam, agent, session, model, monkeypatch, door
):
    monkeypatch.setattr(sse, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(sse, "BEGIN_SECONDS", 0.01)
    path, body = f"/v1/agent/sessions/{session}/messages", {"text": "Hi", "id": "first"}
    if door == "openai":
        path = "/v1/chat/completions"
        body = {"model": agent, "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    headers = STREAMED | {"Authorization": f"Bearer {sam.token}", "X-Stainless-Retry-Count": "1"}
    model.add([gate := Gate(), "Yes."])
    with server.http.stream("POST", path, headers=headers, json=body) as first:
        gate.wait_until_reached()
        with server.http.stream("POST", path, headers=headers, json=body) as again:
            streams = [first.iter_lines(), again.iter_lines()]
            assert all(": ping" in lines for lines in streams for _ in range(3))
            gate.open()
            for lines in streams:
                data = [line for line in lines if line.startswith("data:")]
                assert "Yes" in "".join(data) and ("[DONE]" in data[-1] or "turn.end" in data[-1])
    assert len(model.requests) == 1


def test_a_refusal_keeps_its_status_and_a_late_failure_ends_the_stream(
    server, customer, agent, session, model
):
    spent, path = customer.person(credit_tokens=0), f"/v1/agent/sessions/{session}/messages"
    assert spent.request("POST", path, STREAMED, json={"text": "Hi"}).status_code == 402
    model.add([gate := Gate(), ModelFailed("It broke.")])
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=API_KEY) as client:
        hello = [{"role": "user", "content": "Hi"}]
        chunks = client.chat.completions.create(model=agent, user="sam", messages=hello, stream=True)
        gate.open()
        with pytest.raises(openai.APIError, match="It broke"):
            list(chunks)
