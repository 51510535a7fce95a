"""The database and Redis go away, and come back."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from fondly import StorageUnavailable
from fondly.identity import store as people
from fondly.storage.database import Database
from fondly.testing import Gate
from tests.support.server import Server, eventually
from tests.support.servers import Redis


@contextmanager
def stopped(service):
    service.stop()
    try:
        yield
    finally:
        service.start()


def assert_unavailable(error):
    assert (error["code"], error["retryable"]) == ("storage_unavailable", True)


class TestPostgres:
    @pytest.fixture
    def name(self, postgres, postgres_template):
        return postgres.create_database(postgres_template)

    @pytest.fixture
    def server(self, postgres, name, model, clock):
        server = Server(postgres.url(name), model, clock)
        yield server
        server.stop()

    def test_a_restart_costs_503s_and_one_resend(self, postgres, server, sam, session, model, clock):
        stream = sam.connect(session)
        model.add(["Half ", gate := Gate(), "and half."], "Whole.")
        stream.send("message", text="Hello", id="1")
        gate.wait_until_reached()
        with stopped(postgres):
            gate.open()
            assert_unavailable(stream.until()[-1])
            assert_unavailable(sam.expect(503, "GET", "/v1/agent/sessions")["error"])
            assert_unavailable(stream.turn("Hello", id="1")[-1])
            assert server.http.get("/healthz").status_code == 200
        clock.advance(seconds=20)
        assert stream.turn("Hello", id="1")[-1]["type"] == "turn.end"
        assert sam.contents(session) == ["Hello", "Whole."]

    def test_no_connection_from_before_a_restart_fails_a_request(self, postgres, server, sam, session):
        with ExitStack() as held:
            for _ in range(10):
                held.enter_context(server.core.resources.database.read())
        with stopped(postgres):
            pass
        assert sam.say(session, "Hello")["message"]["content"] == "I see."

    def test_a_frozen_replica_soon_loses_a_persons_lock_and_holds_up_nobody_else(
        self, postgres, name, customer, agent, sam, session
    ):
        kim = customer.person("kim")
        frozen = Database(postgres.url(name))
        with ThreadPoolExecutor(20) as pool, pytest.raises(StorageUnavailable), frozen.write() as connection:
            people.lock(connection, sam.id)
            waiting = [pool.submit(sam.open, agent) for _ in range(20)]
            kim.say(kim.session(agent), "Hello")
            assert customer.request("GET", "/readyz").status_code == 200
            assert not any(each.done() for each in waiting)
            assert {each.result()["id"] for each in waiting} == {session}
        frozen.close()

    def test_a_database_that_turns_read_only_is_written_again_later(self, postgres, name, sam, session):
        """Hosted PostgreSQL does this when its disk fills, and an old primary does after a failover."""
        postgres.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        postgres.execute(
            f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        assert sam.contents(session) == []
        assert_unavailable(sam.say(session, "Hello", status=503)["error"])
        postgres.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        sam.say(session, "Hello")
        assert sam.contents(session) == ["Hello", "I see."]


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.remove()


def test_without_redis_turns_go_on_and_are_still_limited(redis, start_server, agent, monkeypatch):
    monkeypatch.setattr("fondly.server.http.rate_limits._REDIS_RETRY_SECONDS", 0)
    one, other = (start_server(redis_url=redis.url, rate_limit="3/hour") for _ in range(2))
    sam = one.customer.person()
    session = sam.session(agent)
    with stopped(redis):
        for _ in range(3):
            sam.say(session, "Hello")
        sam.say(session, "Hello", status=429)

    def counts_are_shared():
        kim = one.customer.person("kim")
        for _ in range(3):
            kim.facts()
        kim.server = other
        return kim.request("GET", "/v1/agent/facts").status_code == 429

    assert eventually(counts_are_shared)
