"""Faults that need `fondly serve` in a process of its own: a full disk, and SIGTERM."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.commands import environment, serving
from tests.support.server import API_KEY, PATIENCE_SECONDS, Customer, eventually


@pytest.fixture
def server(provider, tmp_path):
    settings = {"FONDLY_DATA_DIR": tmp_path, "FONDLY_API_KEY": API_KEY}
    with serving(env=environment(settings, provider.environment)) as server:
        server.customer = Customer(server, API_KEY)
        yield server
    assert "Traceback" not in server.log


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can limit another process's files")
def test_a_full_disk_refuses_writes_and_loses_nothing(server, customer, sam, session, tmp_path):
    process = psutil.Process(server.process.pid)
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, ((tmp_path / "fondly.db-wal").stat().st_size + 700_000, usual[1]))
    acknowledged = []
    for number in range(150):
        said = {"role": "user", "content": f"Message {number}."}
        response = customer.request("POST", f"/v1/conversations/{session}/messages", json=said)
        if not response.is_success:
            break
        acknowledged.append(said["content"])
    assert (response.status_code, response.json()["error"]["code"]) == (503, "storage_unavailable")
    sam.say(session, "Hello", status=503, id="1")
    assert sam.contents(session) == acknowledged != []
    assert customer.expect(200, "POST", f"/v1/conversations/{session}/context", {"query": "Message 0"})[
        "memories"
    ]

    process.rlimit(resource.RLIMIT_FSIZE, usual)
    sam.say(session, "Hello", id="1")
    assert sam.contents(session) == [*acknowledged, "Hello", "Hello there."]


def test_sigterm_lets_turns_finish_at_every_door(server, sam, agent, provider):
    released = threading.Event()
    provider.default = lambda request: released.wait(PATIENCE_SECONDS) and "Finished."
    plain, streamed, on_socket = (sam.session(agent) for _ in range(3))
    stream = sam.connect(on_socket)
    stream.send("message", text="Hello")
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(sam.say, plain, "Hello")
        path, as_events = f"/v1/agent/sessions/{streamed}/messages", {"Accept": "text/event-stream"}
        events = threads.submit(sam.request, "POST", path, as_events, json={"text": "Hello"})
        eventually(lambda: len(provider.requests) == 3)
        server.process.terminate()
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        released.set()
    assert answer.result()["message"]["content"] == "Finished."
    assert "event: turn.end" in events.result().text
    assert stream.until()[-1]["message"]["content"] == "Finished."
    with pytest.raises(ConnectionClosed) as closed:
        stream.receive()
    assert closed.value.rcvd.code == 1012
    assert server.process.wait(PATIENCE_SECONDS) == 0
