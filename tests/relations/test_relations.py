import json
import re

import pytest

from fondly.models.chat import ToolRequest
from tests.support.prompts import last_prompt
from tests.support.server import of_type

RELATIONS = "/v1/agent/relations"


@pytest.fixture
def agent(customer):
    return customer.agent(relation_enabled=True)


def change(**arguments):
    return ToolRequest("call_1", "record_relation_change", json.dumps(arguments))


def move(sam, session, model, **arguments):
    model.add(change(**arguments))
    sam.say(session, "Something that matters.")
    return sam.get(RELATIONS)["data"][0]


def test_a_relation_starts_at_indifference_with_nothing_to_say(sam, agent, model):
    opened = sam.open(agent)
    assert opened["relation"] == {
        "agent_id": agent,
        "agent_name": "Ada",
        "end_user_id": sam.id,
        **dict.fromkeys(["warmth", "trust", "disclosure", "recorded", "turns", "conversations"], 0),
        **dict.fromkeys(["note", "first_met_at", "last_seen_at"]),
        "tier": "Acquaintances",
        "summary": "",
    }
    assert sam.get(RELATIONS)["data"] == []
    sam.say(opened["id"], "Hi")
    assert "acquaintances" not in last_prompt(model)


def test_counters_run_for_every_pair_but_show_only_when_enabled(customer, sam, model, clock):
    agent = customer.agent()
    first, second, _unused = (sam.session(agent) for _ in range(3))
    for session in (first, first, second):
        sam.say(session, "Hi")
        clock.advance(hours=1)
    assert (sam.open(agent)["relation"], sam.get(RELATIONS)["data"], model.requests[-1].tools) == (
        None,
        [],
        [],
    )
    customer.expect(200, "PATCH", f"/v1/agents/{agent}", {"relation_enabled": True})
    relation = sam.open(agent)["relation"]
    assert (relation["turns"], relation["conversations"]) == (3, 2)
    assert (relation["first_met_at"], relation["last_seen_at"]) == (
        "2025-03-14T12:00:00Z",
        "2025-03-14T14:00:00Z",
    )


def test_the_agents_tool_call_moves_it_and_the_socket_says_so_only_then(sam, session, model):
    stream = sam.connect(session)
    assert not of_type(stream.turn("Hi"), "relation")
    model.add(change(warmth=0.3, trust=0.2, disclosure=0.1, note="Kind."), "Thank you.")
    events = stream.turn("You are lovely.")
    [moved] = of_type(events, "relation")
    assert [moved["relation"][name] for name in ("warmth", "trust", "disclosure", "note", "recorded")] == [
        0.3,
        0.2,
        0.1,
        "Kind.",
        1,
    ]
    assert moved["relation"] == sam.get(RELATIONS)["data"][0]
    assert (events[-1]["message"]["tool_calls"], of_type(events, "tool_call")) == ([], [])


def test_a_change_is_clamped_and_the_note_is_replaced_and_bounded(sam, session, model):
    assert move(sam, session, model, warmth=9, trust=-9, note="First.")["warmth"] == 0.5
    move(sam, session, model, warmth=0.5)
    relation = move(sam, session, model, warmth=0.5, note="x\n" * 300)
    assert (relation["warmth"], relation["trust"], relation["note"]) == (1, -0.5, "x " * 100)


@pytest.mark.parametrize(
    "arguments", ["{", '{"warmth": "lots"}', '{"warmth": NaN}', "{}", '{"note": "Their PIN is 0482."}']
)
def test_an_unusable_change_moves_nothing(sam, session, model, arguments):
    model.add(ToolRequest("call_1", "record_relation_change", arguments))
    assert not of_type(sam.connect(session).turn("Hi"), "relation")
    assert sam.get(RELATIONS)["data"][0]["recorded"] == 0


def test_the_summary_is_what_the_model_is_told_and_holds_no_numbers(sam, agent, session, model):
    relation = move(sam, session, model, warmth=0.4, trust=0.3, note="Keeps bees.")
    sam.say(sam.session(agent), "Hi")
    assert relation["summary"] and not re.search(r"\d", relation["summary"])
    assert relation["summary"] in last_prompt(model) and "Keeps bees." in last_prompt(model)


def test_familiarity_caps_the_tier(sam, agent, session, model):
    move(sam, session, model, warmth=0.5, trust=0.5)
    tiers = [move(sam, session, model, warmth=0.1, trust=0.1)["tier"]]
    for _ in range(4):
        sam.say(session := sam.session(agent), "Hi")
        tiers.append(sam.open(agent)["relation"]["tier"])
    assert tiers == ["Acquaintances", "Friends", "Friends", "Friends", "Friends"]
    for _ in range(23):
        sam.say(session, "Hi")
    assert sam.open(agent)["relation"]["tier"] == "Friends"
    sam.say(session, "Hi")
    assert sam.open(agent)["relation"]["tier"] == "Good Friends"


def test_dislike_has_no_cap_and_disclosure_no_bearing(sam, session, model):
    steps = [(-0.19, "Acquaintances"), (-0.01, "Disliked"), (-0.39, "Disliked"), (-0.01, "Despised")]
    for step, tier in steps:
        assert move(sam, session, model, warmth=step, trust=step, disclosure=0.5)["tier"] == tier


def test_the_list_is_most_recently_active_first_and_per_person(customer, sam, agent, clock):
    other = customer.agent(relation_enabled=True)
    for each in (other, agent):
        sam.say(sam.session(each), "Hi")
        clock.advance(minutes=1)
    first = sam.get(RELATIONS, limit=1)
    rest = sam.get(RELATIONS, cursor=first["next_cursor"])
    assert [each["agent_id"] for each in first["data"] + rest["data"]] == [agent, other]
    assert (
        sam.get(RELATIONS, agent_id=other)["data"]
        == customer.person(agent_ids=[other]).get(RELATIONS)["data"]
        == rest["data"]
    )
    assert customer.get("/v1/end-users/sam/relations")["data"] == first["data"] + rest["data"]
    assert customer.person("kim").get(RELATIONS)["data"] == []


def test_an_unknown_agent_is_a_404_and_an_unpinned_one_a_403(customer, sam, agent):
    sam.expect(404, "GET", RELATIONS, agent_id="agt_unknown")
    customer.person(agent_ids=[agent]).expect(403, "GET", RELATIONS, agent_id=customer.agent())
