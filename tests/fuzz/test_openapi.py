"""Schemathesis calls every operation, within its schema and outside it, with both kinds of key."""

import itertools
import json

import pytest
import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from fondly.testing import ScriptedModel
from tests.fuzz.values import examples
from tests.support.provider import minimal_instance
from tests.support.server import PATIENCE_SECONDS

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture
def model():
    return ScriptedModel(
        default=lambda request: (
            json.dumps(minimal_instance(request.json_schema)) if request.json_schema else "I see."
        )
    )


class World:
    """One of everything, so that generated calls get past "not found"."""

    def __init__(self, customer, name):
        agent = customer.agent(relation_enabled=True, emotion_enabled=True)
        person = customer.person(name, scopes=["agents", "memory", "inspect"])
        session = person.session(agent)
        fact = person.expect(201, "POST", "/v1/agent/facts", {"text": "Plays the cello."})
        entry = {"title": "Hours", "text": "We open at nine."}
        self.tokens = {"ApiKey": customer.token, "EphemeralKey": person.token}
        self.ids = {
            "agent_id": agent,
            "model": agent,
            "user_id": person.id,
            "user": person.id,
            "end_user_id": person.id,
            "key_id": person.key_id,
            "session_id": session,
            "conversation_id": session,
            "message_id": person.say(session, "I play the cello.")["message"]["id"],
            "fact_id": fact["id"],
            "entry_id": customer.expect(201, "POST", f"/v1/agents/{agent}/knowledge", entry)["id"],
        }

    def use_in(self, case):
        for part in (case.path_parameters, case.query, case.body):
            if isinstance(part, dict):
                part.update({name: id for name, id in self.ids.items() if isinstance(part.get(name), str)})


def keep_at_home(case):
    """No generated call may name a model, a voice, a tool's URL, or read links."""
    if case.path.startswith(("/v1/agents", "/v1/platform/model")) and isinstance(case.body, dict):
        for field in ("model", "voice", "url_context"):
            case.body.pop(field, None)
        for tool in tools if isinstance(tools := case.body.get("tools"), list) else ():
            if isinstance(tool, dict):
                tool.pop("url", None)


def fuzz(operation, world, server):
    schemes = [name for each in operation.definition.raw.get("security", []) for name in each] or ["ApiKey"]
    calls = itertools.count()

    @examples(4)
    @given(st.one_of([operation.as_strategy(mode) for mode in GenerationMode]))
    def call(case):
        count = next(calls)
        if count % 4 != 3:
            world.use_in(case)
        keep_at_home(case)
        for scheme in world.tokens if count == 0 else schemes:
            key = {"Authorization": f"Bearer {world.tokens[scheme]}"}
            case.call_and_validate(base_url=server.url, headers=key, checks=CHECKS, timeout=PATIENCE_SECONDS)

    call()


@pytest.mark.slow
def test_no_operation_fails_or_departs_from_its_description(server, customer, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    schema.config.generation.update(with_security_parameters=False)
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) > 50
    world = World(customer, "sam")
    for number, operation in enumerate(operations):
        deletes = operation.method.upper() == "DELETE"
        fuzz(operation, World(customer, f"doomed-{number}") if deletes else world, server)
