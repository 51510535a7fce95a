"""The routes behind the memory panel."""

import pytest

from tests.support.readings import reading

SAID = "My beagle is called Biscuit."


@pytest.fixture
def sam(customer):
    return customer.person("sam", scopes=["agents", "memory", "inspect"])


def ask_anew(person, agent, text="What is my beagle called?"):
    """Where the reply's recall is read, and what the socket showed of it at the time."""
    session = person.session(agent)
    events = {event["type"]: event for event in person.connect(session).turn(text)}
    path = f"/v1/agent/sessions/{session}/messages/{events['turn.end']['message']['id']}/recall"
    return path, events["recall"]


def test_a_past_reply_shows_what_its_turn_showed(sam, agent, session):
    sam.say(session, "The weather here has been grey all week. " * 40 + SAID + " My password is hunter2x9.")
    path, live = ask_anew(sam, agent)
    past = sam.get(path)
    assert any(SAID in memory["content"] for memory in past["memories"])
    assert past == {"strategy": live["strategy"], "memories": live["memories"], "gone": 0}
    assert "hunter2x9" not in str(past)


@pytest.mark.parametrize("route", ["fact", "message", "conversation", "everything"])
def test_what_is_forgotten_leaves_past_recall(customer, model, sam, agent, session, route):
    sam.say(session, SAID)
    model.add(reading("Has a beagle called Biscuit."))
    customer.expect(200, "POST", f"/v1/conversations/{session}/read-facts")
    path, _ = ask_anew(sam, agent)
    assert "Biscuit" in str(sam.get(path))
    deleted = {
        "fact": f"/v1/agent/facts/{sam.facts()[0]['id']}",
        "message": f"/v1/agent/sessions/{session}/messages/{sam.messages(session)[0]['id']}",
        "conversation": f"/v1/agent/sessions/{session}",
        "everything": "/v1/agent/facts",
    }
    assert sam.request("DELETE", deleted[route]).is_success
    assert "Biscuit" not in str(past := sam.get(path))
    assert past["gone"] >= 1


def test_a_recalled_fact_is_gone_once_corrected(start_server, clock):
    # With no room for facts in the prompt, they come by recall.
    customer = start_server(limits={"agents": {"memory": {"facts": {"prompt_tokens": 1}}}}).customer
    sam = customer.person("sam", scopes=["agents", "memory", "inspect"])
    fact = sam.expect(201, "POST", "/v1/agent/facts", {"text": "Has a beagle called Biscuit."})
    path, live = ask_anew(sam, customer.agent())
    assert [memory["fact_id"] for memory in live["memories"]] == [fact["id"]]
    assert sam.get(path)["memories"] == live["memories"]
    clock.advance(minutes=1)
    sam.expect(200, "PATCH", f"/v1/agent/facts/{fact['id']}", {"text": "Has a poodle called Crumb."})
    assert (sam.get(path)["memories"], sam.get(path)["gone"]) == ([], 1)


def test_inspection_shows_only_what_the_key_could_read(customer, sam, agent, session):
    sam.say(session, SAID)
    other = customer.agent(name="Bo")
    path, _ = ask_anew(sam, other)
    assert customer.person("sam", scopes=["agents", "inspect"], agent_ids=[other]).get(path)["memories"] == []
    stranger = customer.person("kim", scopes=["agents", "inspect"])
    for each in (path, f"/v1/agent/sessions/{session}/emotions"):
        customer.person("sam").expect(403, "GET", each)
        customer.person("sam", scopes=["inspect"]).expect(403, "GET", each)
        stranger.expect(404, "GET", each)
    sam.expect(404, "GET", f"/v1/agent/sessions/{session}/messages/msg_none/recall")


def test_the_trajectory_is_of_the_newest_messages(customer, sam, session):
    customer.add_messages(session, "Hello.", "Hi.", "I am so sad.", "Oh no.", "Now I am delighted!")
    points = sam.get(f"/v1/agent/sessions/{session}/emotions", limit=3)["points"]
    assert [point["seq"] for point in points] == [3, 4, 5]
    assert points[0]["valence"] < 0 < points[2]["valence"]


def test_a_person_with_no_conversation_can_be_asked_about(server, customer, sam):
    sam.expect(201, "POST", "/v1/agent/facts", {"text": "Is allergic to peanuts."})
    asked = {"query": "Any allergies?"}
    assert "peanuts" in customer.expect(200, "POST", "/v1/end-users/sam/context", asked)["text"]
    assert customer.get("/v1/end-users/sam/conversations")["data"] == []
    server.other_customer().expect(404, "POST", f"/v1/end-users/{sam.id}/context", asked)
    sam.expect(403, "POST", "/v1/end-users/sam/context", asked)
