"""What holds across routes, and the routes that take an API key."""

import re
from urllib.parse import quote

import pytest

from fondly import InvalidInput
from fondly.settings import Settings


@pytest.mark.parametrize("body", [b"{", b"{'a': 1}", b"\xff\xfe{", b'{"agent_id": NaN}', b"1" * 5000])
def test_malformed_json_is_a_400(sam, session, body):
    for method, path in [
        ("POST", "sessions"),
        ("POST", f"sessions/{session}/compact"),
        ("POST", "facts"),
        ("PATCH", "facts/fact_1"),
    ]:
        response = sam.request(method, f"/v1/agent/{path}", content=body)
        assert (response.status_code, response.json()["error"]["code"]) == (400, "malformed_json")


def test_a_body_is_json_whatever_its_label(customer):
    labelled_a_form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (
        customer.request(
            "POST", "/v1/agents", labelled_a_form, content='\ufeff{"name": "Zoë"}'.encode()
        ).json()["name"]
        == "Zoë"
    )


def test_bodies_past_the_limits_are_refused(customer):
    assert customer.request("POST", "/v1/agents", content=b" " * (2**20 + 1)).status_code == 413
    assert (
        customer.request("POST", "/v1/agents", content=(b" " * 2**16 for _ in range(17))).status_code == 413
    )
    for depth in (33, 100_000):
        assert (
            "nested"
            in customer.request("POST", "/v1/agents", content=b"[" * depth + b"]" * depth).json()["error"][
                "message"
            ]
        )


def test_unknown_routes_and_methods_have_the_error_shape(customer):
    assert customer.expect(404, "GET", "/v1/nothing")["error"]["code"] == "not_found"
    assert customer.expect(405, "PUT", "/v1/agents")["error"]["code"] == "method_not_allowed"


def test_browsers_may_call_only_the_ephemeral_routes(server):
    asking = {
        "Origin": "https://app.example",
        "Access-Control-Request-Method": "DELETE",
        "Access-Control-Request-Headers": "authorization",
    }
    assert (
        server.http.options("/v1/agent/facts", headers=asking).headers["access-control-allow-origin"] == "*"
    )
    assert server.http.get("/v1/agent/facts", headers=asking).headers["access-control-allow-origin"] == "*"
    assert "access-control-allow-origin" not in server.http.options("/v1/agents", headers=asking).headers


def test_health_and_the_reference_need_no_key_and_no_other_host(server):
    assert server.http.get("/healthz").status_code == 200
    assert "/v1/agent/sessions" in server.http.get("/openapi.json").json()["paths"]
    assets = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert len(assets) >= 2 and all(
        each.startswith("/") and server.http.get(each).status_code == 200 for each in assets
    )


def test_limits_are_nested_and_the_operator_can_set_each(start_server, monkeypatch):
    monkeypatch.setenv("FONDLY_LIMITS__AGENTS__MEMORY__COMPACTION__KEEP_MESSAGES", "4")
    customer = start_server().customer
    limits = customer.get("/v1/platform/limits")
    assert limits == customer.person().get("/v1/platform/limits")
    assert limits["agents"]["sessions"]["resume_max_age_days"] == 7
    assert (
        limits["agents"]["memory"]["compaction"]["keep_messages"],
        limits["agents"]["memory"]["facts"]["replaced_kept_days"],
    ) == (4, 30)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("FONDLY_API_KEY", "too-short"), ("FONDLY_LIMITS__AGENTS__TYPO", "1"), ("FONDLY_MODEL_RETRIES", "many")],
)
def test_a_bad_setting_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InvalidInput, match=variable):
        Settings.load()


def test_an_agent_needs_only_a_name_and_a_patch_changes_only_what_it_names(customer):
    agent = customer.expect(201, "POST", "/v1/agents", {"name": "Ada"})
    defaults = {
        "relation_enabled": False,
        "emotion_enabled": False,
        "extract_facts": True,
        "facts_scope": "person",
        "url_context": False,
        "tools": [],
    }
    assert agent.items() >= defaults.items()
    path = f"/v1/agents/{agent['id']}"
    assert customer.expect(200, "PATCH", path, {"first_message": "Hi"}) == agent | {"first_message": "Hi"}
    assert (
        customer.expect(200, "PATCH", path, {"first_message": None})
        == agent
        == customer.get("/v1/agents")["data"][0]
    )
    assert customer.expect(200, "POST", f"{path}/rotate-secret")["signing_secret"] != agent["signing_secret"]
    for bad in ({"name": None}, {"name": " "}, {"model": "gpt"}, {"facts_scope": "world"}):
        customer.expect(422, "PATCH", path, bad)


def test_only_the_default_organisation_may_name_weights_to_load(server):
    server.other_customer().expect(
        422, "POST", "/v1/agents", {"name": "Ada", "model": "local:/models/other.gguf"}
    )


def test_a_known_external_id_answers_200_and_ours_are_reserved(customer):
    person = customer.expect(201, "POST", "/v1/end-users", {"external_id": "sam", "name": "Sam"})
    assert person["timezone"] == "UTC"
    assert (
        customer.expect(200, "POST", "/v1/end-users", {"external_id": "sam"})
        == person
        == customer.get(f"/v1/end-users/{person['id']}")
    )
    for bad in ("eu_mine", "", "x" * 129):
        customer.expect(422, "POST", "/v1/end-users", {"external_id": bad})


def test_any_external_id_can_be_named_in_a_path_or_searched_for(customer):
    names = ["team/sam", "sam/facts", "100%", "%2F", "*", "zoë ?#"]
    for name in names:
        customer.expect(201, "POST", "/v1/end-users", {"external_id": name})
    assert [customer.get(f"/v1/end-users/{quote(name, safe='')}")["external_id"] for name in names] == names
    assert [each["external_id"] for each in customer.get("/v1/end-users", search="%")["data"]] == [
        "%2F",
        "100%",
    ]


def test_the_memory_api_has_the_librarys_calls(customer):
    path = "/v1/conversations/" + customer.expect(201, "POST", "/v1/conversations", {"user_id": "sam"})["id"]
    felt = [{"label": "joy", "intensity": 1}]
    first = customer.expect(
        201,
        "POST",
        f"{path}/messages",
        {"role": "user", "content": "I adopted a greyhound.", "emotions": felt},
    )
    customer.add_messages(first["conversation_id"], "b", "c")
    forward = customer.get(f"{path}/messages", after=first["created_at"], limit=1)
    onward = customer.get(f"{path}/messages", after=first["created_at"], cursor=forward["next_cursor"])
    assert [each["content"] for each in forward["data"] + onward["data"]] == ["b", "c"]
    assert (
        customer.expect(200, "POST", f"{path}/context", {"query": "greyhound"})["memories"][0]["message_id"]
        == first["id"]
    )
    assert customer.get(f"{path}/emotions")["points"][0]["labels"] == ["joy"]
    assert (
        customer.expect(422, "POST", f"{path}/messages", {"role": "user"})["error"]["details"][0]["field"]
        == "content"
    )
