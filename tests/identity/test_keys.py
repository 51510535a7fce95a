"""Expiry, credit and rate limits."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import timedelta

import pytest

from fondly import ModelFailed
from fondly.models.chat import Finished, Usage
from fondly.testing import Gate
from tests.support.server import Caller

COSTS_100 = ["Hello.", Finished(Usage(input_tokens=90, output_tokens=10))]


def balance(customer, person):
    key = customer.get(f"/v1/ephemeral-keys/{person.key_id}")
    return key["spent_tokens"], key["remaining_tokens"]


def test_a_key_has_default_scopes_and_lasts_an_hour(customer, clock):
    sam = customer.person()
    key = customer.get(f"/v1/ephemeral-keys/{sam.key_id}")
    assert (key["scopes"], key["expires_at"], "token" in key) == (
        ["agents", "memory", "voice"],
        "2025-03-14T13:00:00Z",
        False,
    )
    clock.advance(seconds=3599)
    sam.facts()
    clock.advance(seconds=1)
    assert "expired" in sam.expect(401, "GET", "/v1/agent/facts")["error"]["message"]


@pytest.mark.parametrize(
    "fields",
    [
        {"ttl_seconds": 0},
        {"ttl_seconds": 10**9},
        {"scopes": ["root"]},
        {"agent_ids": ["agt_unknown"]},
        {"agent_ids": []},
        {"credit_tokens": -1},
    ],
)
def test_a_bad_key_request_is_a_422(customer, fields):
    error = customer.expect(422, "POST", "/v1/ephemeral-keys", {"end_user_id": "sam"} | fields)["error"]
    assert error["details"][0]["field"].startswith(*fields)


def test_only_hashes_of_keys_are_stored(server, sam):
    other = server.other_customer()
    with server.core.resources.database.read() as connection:
        stored = str(
            [
                connection.exec_driver_sql(f"SELECT * FROM {table}").all()
                for table in ("api_keys", "ephemeral_keys")
            ]
        )
    assert sam.key_id in stored and sam.token not in stored and other.token not in stored


def test_a_revoked_api_key_stops_working(server):
    other = server.other_customer()
    server.core.keys.revoke_api_key(server.core.keys.list_api_keys()[0].id)
    other.expect(401, "GET", "/v1/agents")


def test_a_key_travels_only_as_a_bearer_header(server, sam):
    anonymous = Caller(server, None)
    assert anonymous.request("GET", "/v1/agent/facts", params={"token": sam.token}).status_code == 401
    assert (
        anonymous.request("GET", "/v1/agent/facts", {"Authorization": f"Basic {sam.token}"}).status_code
        == 401
    )


def test_a_key_with_any_credit_may_start_a_call_and_then_gets_402(customer, session, model):
    sam = customer.person(credit_tokens=101)
    model.default = COSTS_100
    sam.say(session, "One", id="m1")
    assert balance(customer, sam) == (100, 1)
    sam.say(session, "Two")
    assert sam.say(session, "Three", 402)["error"]["code"] == "out_of_credit"
    assert sam.connect(session).turn("Three")[-1]["code"] == "out_of_credit"
    for call in ("compact", "extract"):
        sam.expect(402, "POST", f"/v1/agent/sessions/{session}/{call}")
    assert (balance(customer, sam), len(sam.messages(session))) == ((200, 0), 4)
    sam.say(session, "One", id="m1")
    sam.expect(201, "POST", "/v1/agent/facts", {"text": "Plays the cello."})


def test_usage_is_estimated_when_the_provider_reports_none_and_a_failure_is_free(customer, session, model):
    sam = customer.person(credit_tokens=1000)
    model.add(ModelFailed("Down."))
    sam.say(session, "Hi", 502)
    assert balance(customer, sam) == (0, 1000)
    usage = sam.say(session, "Hi")["usage"]
    assert balance(customer, sam)[0] == usage["input_tokens"] + usage["output_tokens"] > 0


def test_a_call_waits_for_credit_that_another_has_reserved(customer, agent, model):
    sam = customer.person(credit_tokens=500)
    model.default = [gate := Gate(), *COSTS_100]
    streams = [sam.connect(sam.session(agent)) for _ in range(3)]
    for stream in streams:
        stream.send("message", text="Hi")
        stream.until("turn.start")
    gate.open()
    assert [stream.until()[-1]["type"] for stream in streams] == ["turn.end"] * 3
    assert balance(customer, sam) == (300, 200)


def test_parallel_calls_overspend_by_one_call_at_most(start_server, agent, model):
    customer = start_server(limits={"keys": {"credit_wait_seconds": 0}}).customer
    sam = customer.person(credit_tokens=50)
    model.default = [gate := Gate(), *COSTS_100]
    paths = [f"/v1/agent/sessions/{sam.session(agent)}/messages" for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        calls = as_completed([pool.submit(sam.request, "POST", path, json={"text": "Hi"}) for path in paths])
        refused = [next(calls).result().status_code for _ in range(7)]
        gate.open()
        assert [*refused, next(calls).result().status_code] == [402] * 7 + [200]
    assert balance(customer, sam) == (100, 0)


def test_messages_that_no_credit_is_left_for_are_refused_before_they_are_stored(customer, agent, model):
    sam = customer.person(credit_tokens=1)
    model.default = [gate := Gate(), *COSTS_100]
    sessions = [sam.session(agent) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        paths = [f"/v1/agent/sessions/{each}/messages" for each in sessions]
        calls = as_completed(
            [pool.submit(sam.request, "POST", path, json={"text": "你好" * 200}) for path in paths]
        )
        assert [next(calls).result().status_code for _ in range(7)] == [402] * 7
        gate.open()
    assert sorted(len(sam.messages(each)) for each in sessions) == [0] * 7 + [2]


def test_a_dead_replicas_reserved_credit_is_freed_with_its_lease(start_server, agent, model, clock):
    ahead = timedelta()
    dead, alive = (
        start_server(),
        start_server(limits={"keys": {"credit_wait_seconds": 0}}, clock=lambda: clock() + ahead),
    )
    sam = dead.customer.person(credit_tokens=50)
    model.add([gate := Gate(), "Never sent."])
    sam.connect(sam.session(agent)).send("message", text="Hi")
    gate.wait_until_reached()
    sam.server = alive
    sam.say(sam.session(agent), "Hi", 402)
    ahead = timedelta(seconds=16)
    sam.say(sam.session(agent), "Hi")
    gate.open()


def test_rate_limits_are_per_key_on_rest_and_on_the_socket(start_server):
    customer = start_server(rate_limit="3/hour").customer
    sam = customer.person()
    session = sam.session(customer.agent())
    stream = sam.connect(session)
    stream.turn("One")
    sam.facts()
    limited = sam.request("GET", "/v1/agent/facts")
    assert (limited.status_code, limited.json()["error"]["code"]) == (429, "rate_limited")
    assert 0 < int(limited.headers["Retry-After"]) <= 3600
    assert [stream.turn("Two")[-1]["code"] for _ in range(2)] == ["rate_limited"] * 2
    assert customer.person().contents(session) == ["One", "I see."]
