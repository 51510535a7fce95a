"""Values that the two databases treat differently. The expectations are the same for both."""

import json
from functools import reduce
from operator import getitem

import pytest

from fondly import InvalidInput
from tests.fuzz.values import places, replaced

FREE = {"metadata", "context", "parameters"}
"""Fields that hold any JSON object."""
FELT = [{"label": "joy", "intensity": 0.5}]


@pytest.fixture
def requests(customer, sam, agent, session):
    """A sound request to each route that stores or searches for what it is sent."""
    tool = {"name": "wave", "description": "Waves.", "parameters": {"default": "x", "x-size": 1}}
    anything, talk = {"text": "x", "number": 1}, f"/v1/conversations/{session}"
    said = {"role": "user", "content": "Hi", "name": "Sam", "emotions": FELT}
    return [
        (
            customer,
            "/v1/agents",
            {"name": "Ada", "instructions": "Be kind.", "recall_tokens": 9, "tools": [tool]},
        ),
        (customer, "/v1/end-users", {"external_id": "kim", "name": "Kim", "metadata": anything}),
        (customer, "/v1/ephemeral-keys", {"end_user_id": "kim", "credit_tokens": 5, "context": anything}),
        (customer, "/v1/conversations", {"user_id": "kim", "context_window": 9, "metadata": anything}),
        (customer, f"{talk}/messages", said),
        (customer, f"{talk}/context", {"query": "Hi", "max_tokens": 9, "emotions": FELT}),
        (customer, f"/v1/agents/{agent}/knowledge", {"title": "Hours", "text": "We open at nine."}),
        (sam, "/v1/agent/facts", {"text": "Plays the cello."}),
        (sam, "/v1/agent/sessions", {"agent_id": agent, "title": "Chat"}),
        (sam, f"/v1/agent/sessions/{session}/messages", {"text": "Hi", "id": "1", "emotions": FELT}),
    ]


def statuses(requests, kind, literal):
    """Each field of a kind, in turn, is sent as this JSON text."""
    for caller, path, body in requests:
        for place in places(body):
            if isinstance(reduce(getitem, place, body), kind):
                content = json.dumps(replaced(body, place, "HERE")).replace('"HERE"', literal)
                yield path, place, caller.request("POST", path, content=content).status_code


def test_each_is_refused_in_every_field(requests):
    for caller, path, body in requests:
        assert caller.request("POST", path, json=body).is_success
    for kind, literal, status in [
        (str, r'"a\u0000b"', 422),
        (str, r'"a\ud800"', 422),
        (dict, r'{"a\u0000": 1}', 422),
        (dict, r'{"\udc00": 1}', 422),
        (int | float, "NaN", 400),
        (int | float, "-Infinity", 400),
        (int | float, "1e999", 422),
    ]:
        assert [each for each in statuses(requests, kind, literal) if each[2] != status] == [], literal
    for literal in (str(2**63), str(-(10**40))):
        for path, place, status in statuses(requests, int | float, literal):
            assert status in ((200, 201) if FREE & set(place) else (422,)), (path, place)


def test_free_json_comes_back_exactly_and_breaks_no_turn(customer):
    odd = {"huge": 10**400, "tiny": 5e-324, "large": 1e308, "escape": "\\u0000", "": "\uffff😀"}
    assert customer.expect(201, "POST", "/v1/end-users", {"external_id": "kim", "metadata": odd})
    assert customer.get("/v1/end-users/kim")["metadata"] == odd
    kim = customer.person("kim", context=odd)
    agent = customer.agent(relation_enabled=True, tools=[{"name": "wave", "parameters": {"x-odd": odd}}])
    kim.say(kim.session(agent), "Hello")
    assert len(kim.get("/v1/agent/relations")["data"]) == 1


def test_each_is_refused_in_paths_and_queries(customer, sam):
    for caller, path in [
        (customer, "/v1/agents/a%00"),
        (customer, "/v1/end-users/a%00/facts"),
        (customer, "/v1/end-users?search=%00"),
        (customer, f"/v1/end-users?limit={10**30}"),
        (customer, "/v1/end-users?limit=NaN"),
        (sam, "/v1/agent/sessions/%00"),
        (sam, "/v1/agent/relations?agent_id=%00"),
    ]:
        assert caller.request("GET", path).status_code == 422, path
    assert customer.request("GET", "/v1/end-users/%ED%A0%80").status_code == 404


def test_what_a_model_writes_is_made_storable(sam, session, model):
    model.add("A\0 half \ud800 pair.")
    assert sam.say(session, "Hello")["message"]["content"] == "A half ? pair." == sam.contents(session)[-1]


@pytest.mark.parametrize("value", ["\0", "\ud800", float("nan")])
def test_the_library_refuses_them_too(engine, value):
    with pytest.raises(InvalidInput, match="metadata"):
        engine.create_conversation("sam", metadata={"deep": [value]})
