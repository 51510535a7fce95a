"""Workers, signals and limits of the real command."""

import resource
import signal
import threading
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest
from websockets import ConnectionClosed

from fondly.storage.database import Database
from tests.support.commands import environment, paused, serving
from tests.support.metrics import figure
from tests.support.provider import Hang, Reply
from tests.support.server import API_KEY, PATIENCE_SECONDS, Customer, eventually


@pytest.fixture
def serve(provider, tmp_path):
    @contextmanager
    def start(*arguments, fresh=False, **settings):
        settings |= {"FONDLY_DATA_DIR": tmp_path, "FONDLY_API_KEY": API_KEY, "TMPDIR": tmp_path}
        with serving(*arguments, fresh=fresh, env=environment(settings, provider.environment)) as server:
            yield server, Customer(server, API_KEY)

    return start


def workers_of(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if is_running(child) and "spawn_main" in " ".join(child.cmdline())]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_stopping_server_turns_work_away_and_ends_its_turn_first(serve, provider, workers):
    release = threading.Event()
    provider.add(lambda request: release.wait(PATIENCE_SECONDS) and "Worth the wait.")
    with serve("--workers", workers, fresh=workers == "2") as (server, customer):
        sam, agent = customer.person(), customer.agent()
        busy, other = sam.connect(sam.session(agent)), sam.session(agent)
        busy.send("message", text="Take your time.")
        eventually(lambda: provider.requests)
        children = psutil.Process(server.process.pid).children()
        server.process.terminate()
        if workers == "2":
            eventually(lambda: len(workers_of(server)) == 1)
        eventually(lambda: server.http.get("/readyz").json() == {"status": "stopping"})
        assert server.http.get("/readyz").status_code == 503
        assert sam.say(other, "Me too.", status=503)["error"]["retryable"]
        release.set()
        assert busy.until()[-1]["message"]["content"] == "Worth the wait."
        with pytest.raises(ConnectionClosed) as closed:
            busy.receive()
        assert closed.value.rcvd.code == 1012
        assert server.process.wait(PATIENCE_SECONDS) == 0
        eventually(lambda: not any(map(is_running, children)))
    assert '"error"' not in server.log


def test_turns_are_taken_during_the_delay_and_a_second_interrupt_does_not_wait(serve, provider):
    with serve(fresh=True, FONDLY_SHUTDOWN_DELAY_SECONDS=3600) as (server, customer):
        sam = customer.person()
        stream = sam.connect(sam.session(customer.agent(extract_facts=False)))
        server.process.send_signal(signal.SIGINT)
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        assert stream.turn("Hello.")[-1]["type"] == "turn.end"
        provider.add(Hang())
        stream.send("message", text="Take for ever.")
        stream.until("turn.start")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE_SECONDS) == 0
    assert '"error"' not in server.log


def test_workers_add_up_their_metrics_are_replaced_and_end_with_their_parent(serve, tmp_path):
    with (
        serve("--workers", "2", fresh=True) as (server, customer),
        closing(Database(tmp_path / "fondly.db")) as store,
    ):
        assert server.welcome.count("is listening") == 1
        server.http.headers["Connection"] = "close"
        sam, agent = customer.person(), customer.agent()
        first, second = eventually(lambda: len(found := workers_of(server)) == 2 and found)
        for resting in (first, second):
            with ExitStack() as meanwhile:
                # So that it isn't paused with the store locked.
                with store.sole_writer():
                    meanwhile.enter_context(paused(resting))
                assert sam.connect(sam.session(agent)).turn("Hello.")[-1]["type"] == "turn.end"
        assert "up to 2 times its rate limit" in server.log
        assert (figure(customer, "turn_seconds_count"), figure(customer, "sockets")) == (2, 2)

        first.kill()
        eventually(lambda: first not in (found := workers_of(server)) and len(found) == 2)
        assert (figure(customer, "turn_seconds_count"), figure(customer, "sockets")) == (2, 1)

        children = psutil.Process(server.process.pid).children()
        server.process.kill()
        eventually(lambda: not any(map(is_running, children)))


def test_more_sockets_are_held_than_the_limit_on_open_files_at_the_start(serve):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard))
        try:
            _, customer = stack.enter_context(serve(fresh=True, FONDLY_LIMITS__SHARES__SOCKETS=140))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        sam = customer.person()
        session = sam.session(customer.agent())
        for _ in range(140):
            sam.connect(session)
        assert figure(customer, "sockets") == 140


def test_a_socket_on_one_worker_sees_and_stops_a_turn_on_another(serve, provider, tmp_path):
    with (
        serve("--workers", "2", fresh=True) as (server, customer),
        closing(Database(tmp_path / "fondly.db")) as store,
    ):
        sam = customer.person()
        session, tabs = sam.session(customer.agent(extract_facts=False)), []
        eventually(lambda: len(workers_of(server)) == 2)
        for resting in workers_of(server):
            with ExitStack() as meanwhile:
                with store.sole_writer():
                    meanwhile.enter_context(paused(resting))
                tabs.append(sam.connect(session))
        provider.add(Reply(["Once upon"], ending="hang"))
        tabs[0].send("message", text="A story")
        assert tabs[1].until("text.delta")[-1]["text"] == "Once upon"
        tabs[1].send("interrupt")
        assert [tab.until()[-1]["finish_reason"] for tab in tabs] == ["interrupted"] * 2
