"""What one caller may send and hold, and what clients and proxies add to a request."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from fondly import InvalidInput
from fondly.server.http.rate_limits import RateLimits
from fondly.settings import Settings
from fondly.testing import Gate
from tests.support.server import eventually

HELLO = {"role": "user", "content": "a"}
UNKNOWN = dict.fromkeys(map(str, range(60_000)), 0)


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def test_too_many_of_anything_gets_a_short_refusal_that_states_the_limit(customer, agent, sam, session):
    conversation = customer.expect(201, "POST", "/v1/conversations", {"user_id": "sam"})["id"]
    batch, door = f"/v1/conversations/{conversation}/messages", "/v1/chat/completions"
    chat = {"model": agent, "user": "sam"}
    for path, body, status, words in [
        (batch, {"messages": [{}] * 300_000}, 413, "200,000 values"),
        (door, chat | {"messages": [{}] * 300_000}, 413, "200,000 values"),
        (door, chat | {"messages": [HELLO], "extra": [""] * 500_000}, 413, "200,000 values"),
        (door, chat | {"messages": [HELLO], "extra": [[[[[]]]]] * 50_000}, 413, "200,000 values"),
        (batch, {"messages": [HELLO] * 30_000}, 422, "at most 5,000 messages"),
        (batch, {"messages": [{}] * 5000}, 422, "messages.0.role"),
        (door, chat | {"messages": [HELLO] * 20_001}, 400, "at most 20,000 messages"),
        (door, chat | {"messages": [HELLO | {"content": [{}] * 150_000}]}, 400, "150,001 wrong"),
        (batch, {"messages": [HELLO | UNKNOWN]}, 422, "60,000 wrong or unknown fields"),
        (f"/v1/agents/{agent}/knowledge", UNKNOWN, 422, "at most 1,000 fields"),
        ("/v1/ephemeral-keys", {"end_user_id": "sam", "scopes": [0] * 150_000}, 422, ""),
    ]:
        answer = customer.request("POST", path, content=compact(body))
        assert (answer.status_code, words in answer.text) == (status, True), answer.text
        assert len(answer.content) < 5000
    assert "4,300 digits" in customer.request("POST", batch, content="1" * 4301).text
    assert customer.get(batch)["data"] == []
    stream = sam.connect(session)
    for frame, words in [
        ({"emotions": [{}] * 300_000}, "200,000 values"),
        ({"emotions": [UNKNOWN]}, "wrong"),
    ]:
        stream.connection.send(compact({"type": "message", "text": "Hi"} | frame))
        assert words in stream.receive()["message"]
    assert stream.turn("Hello")[-1]["type"] == "turn.end"


def test_values_are_counted_exactly_and_punctuation_in_text_is_not(start_server):
    customer = start_server(limits={"requests": {"json_values": 10}}).customer
    metadata = {"a": '",[{\\' * 50, "b": "\\", "c": [], "d": {}, "e": [1, 2]}
    person = customer.expect(201, "POST", "/v1/end-users", {"external_id": "sam", "metadata": metadata})
    assert person["metadata"] == metadata
    customer.expect(413, "POST", "/v1/end-users", {"external_id": "sam", "metadata": metadata | {"f": 0}})


def test_a_person_has_a_share_of_the_sockets_over_all_their_keys(start_server):
    server = start_server(limits={"shares": {"sockets": 2}})
    agent, sam, again = server.customer.agent(), server.customer.person(), server.customer.person()
    session, noor = sam.session(agent), server.customer.person("noor")
    first, _ = sam.connect(session), again.connect(session)

    def close_code():
        try:
            return server.socket(session, again.token).receive()["type"]
        except ConnectionClosed as closed:
            return closed.rcvd.code

    assert close_code() == 4429
    noor.connect(noor.session(agent))
    first.close()
    eventually(lambda: close_code() == "ready")


def test_a_person_has_a_share_of_the_requests_and_a_stream_counts_until_it_ends(start_server, model):
    server = start_server(limits={"shares": {"requests": 1}})
    sam, again, noor = map(server.customer.person, ["sam", "sam", "noor"])
    path = f"/v1/agent/sessions/{sam.session(server.customer.agent())}/messages"
    model.add([gate := Gate(), "Hello."])
    headers = {"Authorization": f"Bearer {sam.token}", "Accept": "text/event-stream"}
    with server.http.stream("POST", path, headers=headers, json={"text": "Hi"}) as held:
        assert held.status_code == 200
        refusal = again.request("GET", "/v1/agent/facts")
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert noor.facts() == [] and server.customer.get("/v1/end-users/sam")
        gate.open()
        held.read()
    again.expect(404, "GET", "/v1/agent/sessions/none")
    assert again.facts() == []


def test_unknown_query_parameters_are_ignored_and_head_works_wherever_get_does(
    server, customer, sam, session
):
    named = {"session_id": session, "user_id": "sam", "conversation_id": session}
    routes = [
        path for path, item in server.http.get("/openapi.json").json()["paths"].items() if "get" in item
    ]
    for path in [*routes, "/", "/docs", "/metrics"]:
        caller = sam if path.startswith("/v1/agent/") else customer
        for name, value in named.items():
            path = path.replace(f"{{{name}}}", value)
        plain = caller.request("GET", path)
        assert plain.status_code in (200, 403, 404) or path == "/v1/facts", path  # That one needs a date.
        assert caller.request("GET", f"{path}?_=123&t=1&cb=2&nocache&%ff").status_code == plain.status_code, (
            path
        )
        head = caller.request("HEAD", path)
        assert (head.status_code, head.content) == (plain.status_code, b""), path
        assert head.headers["content-type"] == plain.headers["content-type"]
    sam.expect(422, "GET", "/v1/agent/facts", limit=0, _=1)
    assert customer.request("HEAD", "/v1/ephemeral-keys").status_code == 405


@pytest.mark.parametrize("flag", ["dry_run", "dry-run", "dryRun"])
def test_a_field_of_the_body_is_refused_in_the_query(customer, sam, flag):
    sam.expect(201, "POST", "/v1/agent/facts", {"text": "Has a sister, Ana."})
    [person] = customer.expect(200, "GET", "/v1/end-users")["data"]
    refusal = customer.expect(
        422, "POST", f"/v1/end-users/{person['id']}/forget", {"about": "Ana"}, **{flag: True}
    )
    assert "belongs in the body" in refusal["error"]["message"]
    assert sam.expect(200, "DELETE", "/v1/agent/facts") == {"facts_deleted": 1}


def test_what_may_be_a_filter_is_refused_rather_than_ignored(customer, sam):
    sam.expect(201, "POST", "/v1/agent/facts", {"text": "Plays the cello."})
    sam.expect(422, "DELETE", "/v1/agent/facts", text="Plays the flute.")
    sam.expect(422, "GET", "/v1/agent/facts", fact_id="fact_1")
    customer.expect(422, "GET", "/v1/end-users", serach="noor")
    sam.expect(422, "GET", "/v1/agent/facts", **dict.fromkeys(map(str, range(101)), 0))
    assert sam.expect(200, "DELETE", "/v1/agent/facts", _=123) == {"facts_deleted": 1}


def test_a_person_has_a_smaller_share_of_large_requests(start_server, model):
    server = start_server(limits={"shares": {"large_bodies": 1}, "requests": {"body_bytes": 500}})
    sam, noor, path = server.customer.person(), server.customer.person("noor"), "/v1/chat/completions"
    small = {"model": server.customer.agent(), "messages": [HELLO]}
    large = small | {"messages": [HELLO | {"content": "word " * 200}]}
    model.add([gate := Gate(), "Hello."])
    key = {"Authorization": f"Bearer {sam.token}"}
    with server.http.stream("POST", path, headers=key, json=large | {"stream": True}) as held:
        gate.wait_until_reached()
        for status, person, body in [(429, sam, large), (200, sam, small), (200, noor, large)]:
            person.expect(status, "POST", path, body)
        gate.open()
        held.read()
    eventually(lambda: sam.request("POST", path, json=large).status_code == 200)


@pytest.mark.parametrize("rates", ["1000/day;3/year", "3/year, 1000 per day", "3/month|3/month|4/year"])
def test_every_rate_of_a_list_holds(start_server, rates):
    customer = start_server(rate_limit=rates, api_rate_limit=rates).customer
    for caller, allowed in [(customer.person(), 3), (customer, 2)]:
        answers = [caller.request("GET", "/v1/platform/limits") for _ in range(allowed + 2)]
        assert [each.status_code for each in answers] == [200] * allowed + [429] * 2
        assert int(answers[-1].headers["retry-after"]) > 24 * 3600


@pytest.mark.parametrize("name", ["rate_limit", "api_rate_limit"])
@pytest.mark.parametrize(
    "rates", ["often", "5/second;lots", "5/second;100/fortnight", "0/minute", "5/second 9/day"]
)
def test_a_rate_that_makes_no_sense_is_refused(name, rates):
    with pytest.raises(InvalidInput, match=f"FONDLY_{name.upper()}"):
        RateLimits(Settings.load(**{name: rates}))
