"""Whichever server a call lands on, it is as if there were one."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from websockets import ConnectionClosed

from fondly.identity.tables import end_users
from fondly.storage.database import Database
from tests.support.commands import paused
from tests.support.readings import reading
from tests.support.server import eventually


def at_once(action, callers):
    with ThreadPoolExecutor() as threads:
        return list(threads.map(action, callers))


def work_lease(cluster, person):
    with closing(Database(cluster.database_url)) as database, database.read() as connection:
        return connection.execute(end_users.select().where(end_users.c.id == person.id)).one().work_lease


def test_simultaneous_first_starts_make_one_demo_agent(cluster, customer):
    for each in cluster.on_each(customer):
        agents = each.get("/v1/agents", limit=200)["data"]
        [demo] = [agent["id"] for agent in agents if agent["name"] == "Juniper"]
        assert cluster.welcomes.count(demo) == 2
        assert each.get("/readyz") == {"status": "ready"}


def test_what_is_said_on_one_is_recalled_on_the_other(cluster, sam, agent, session):
    here, there = cluster.on_each(sam)
    there.say(there.session(agent), "What is my dog called?")
    here.say(session, "My greyhound is called Biscuit.")
    there.say(there.session(agent), "What is my dog called?")
    assert "Biscuit" in cluster.last_prompt()
    assert there.contents(session) == ["My greyhound is called Biscuit.", "Hello there."]


@pytest.mark.parametrize("way", ["fact", "message", "everything"])
def test_what_is_forgotten_on_one_is_gone_from_the_others_index(cluster, customer, sam, session, way):
    here, there = cluster.on_each(sam)

    def recalled():
        operator = cluster.on_each(customer)[1]
        return operator.expect(200, "POST", f"/v1/end-users/{sam.id}/context", {"query": "trombone"})["text"]

    [said] = customer.add_messages(session, "I play the trombone.")
    paths = {
        "message": f"/v1/agent/sessions/{session}/messages/{said['id']}",
        "everything": "/v1/agent/facts",
    }
    if way != "message":
        fact = here.expect(201, "POST", "/v1/agent/facts", {"text": "Plays the trombone."})
        paths["fact"] = f"/v1/agent/facts/{fact['id']}"
    assert "trombone" in recalled()
    assert here.request("DELETE", paths[way]).is_success
    assert "trombone" not in recalled()
    there.say(session, "Which instrument do I play?")
    assert "trombone" not in cluster.last_prompt()


@pytest.mark.parametrize("what", ["key", "person"])
def test_what_is_revoked_on_one_is_refused_by_the_other_even_on_an_open_socket(
    cluster, customer, sam, session, what
):
    there = cluster.on_each(sam)[1]
    stream = there.connect(session)
    assert stream.turn("Hello.")[-1]["type"] == "turn.end"
    customer.expect(
        204, "DELETE", f"/v1/ephemeral-keys/{sam.key_id}" if what == "key" else f"/v1/end-users/{sam.id}"
    )
    there.expect(401, "GET", "/v1/agent/sessions")
    assert stream.turn("Still there?")[-1]["code"] == "unauthorized"
    with pytest.raises(ConnectionClosed):
        stream.receive()


def test_what_is_edited_on_one_is_in_the_others_next_prompt(cluster, customer, sam, agent, session):
    here, there = cluster.on_each(sam)
    fact = here.expect(201, "POST", "/v1/agent/facts", {"text": "Lives in Leeds."})
    stream = there.connect(session)
    stream.turn("Where do I live?")
    assert "Leeds" in cluster.last_prompt()
    here.expect(200, "PATCH", f"/v1/agent/facts/{fact['id']}", {"text": "Lives in Porto."})
    customer.expect(200, "PATCH", f"/v1/agents/{agent}", {"instructions": "Speak like a pirate."})
    stream.turn("And now?")
    prompt = cluster.last_prompt()
    assert "Porto" in prompt and "pirate" in prompt and "Leeds" not in prompt


def test_one_turn_wins(cluster, sam, session):
    slow = cluster.script("Me first", "You won.", held=True)
    streams = [each.connect(session) for each in cluster.on_each(sam)]
    at_once(lambda stream: stream.send("message", text="Me first."), streams)
    firsts = [stream.receive() for stream in streams]
    assert sorted(event.get("code", event["type"]) for event in firsts) == ["turn.start", "turn_in_progress"]
    slow.release.set()
    streams[firsts[0]["type"] == "error"].until()
    assert sam.contents(session) == ["Me first.", "You won."] and len(slow.requests) == 1


def test_a_message_resent_to_the_other_gets_the_same_reply(cluster, sam, session):
    answer = cluster.script("Only once", "Once it is.")
    ends = at_once(lambda each: each.say(session, "Only once.", id="m1"), cluster.on_each(sam))
    assert ends[0]["message"] == ends[1]["message"] and len(answer.requests) == 1
    assert sam.contents(session) == ["Only once.", "Once it is."]


def test_one_greeting_wins(cluster, customer, sam):
    session = sam.session(customer.agent(first_message="Welcome.", extract_facts=False))
    streams = at_once(lambda each: each.connect(session), cluster.on_each(sam) * 2)
    assert [stream.ready["greeting"] for stream in streams].count(True) == 1
    assert sam.contents(session) == ["Welcome."]


def test_one_compaction_wins_and_only_it_is_charged(cluster, customer, sam, session):
    customer.add_messages(session, *["We walked along the towpath and talked for hours."] * 12)
    slow = cluster.script("towpath", reading(summary="They walked."), held=True)
    with ThreadPoolExecutor() as threads:
        path = f"/v1/agent/sessions/{session}/compact"
        answers = [threads.submit(each.request, "POST", path) for each in cluster.on_each(sam)]
        eventually(lambda: len(slow.requests) == 2)
        slow.release.set()
    won, lost = sorted((answer.result() for answer in answers), key=lambda answer: answer.status_code)
    assert (won.status_code, lost.status_code) == (200, 409)
    spent = customer.get(f"/v1/ephemeral-keys/{sam.key_id}")["spent_tokens"]
    assert spent == won.json()["input_tokens"] + won.json()["output_tokens"]


def test_credit_is_shared(cluster, customer, agent):
    here, there = cluster.on_each(customer.person(uuid.uuid4().hex, credit_tokens=5))
    slow = cluster.script("Spend it all", "Spent.", held=True)
    stream = here.connect(here.session(agent))
    stream.send("message", text="Spend it all.")
    eventually(lambda: slow.requests)
    other = there.session(agent)
    assert "reserved" in there.say(other, "And me?", status=402)["error"]["message"]
    slow.release.set()
    assert stream.until()[-1]["type"] == "turn.end"
    assert "spent" in there.say(other, "And me?", status=402)["error"]["message"]


def test_rate_limits_are_shared(cluster, sam):
    callers = cluster.on_each(sam) * cluster.rate_limit
    statuses = [each.request("GET", "/v1/agent/sessions").status_code for each in callers]
    assert statuses == [200] * cluster.rate_limit + [429] * cluster.rate_limit


def test_background_reading_runs_once(cluster, customer):
    agent, people = customer.agent(), [customer.person(uuid.uuid4().hex) for _ in range(6)]
    # Six people are more than one server reads at a time, so both must take part.
    slow = cluster.script("harpsichord", reading("Plays the harpsichord."), held=True)
    for person in people:
        customer.add_messages(person.session(agent), "I play the harpsichord.")
    eventually(lambda: len(slow.requests) >= len(people))
    slow.release.set()
    for person in people:
        eventually(lambda person=person: work_lease(cluster, person) is None)
        assert [fact["text"] for fact in person.facts()] == ["Plays the harpsichord."]
    assert len(slow.requests) == len(people)


def test_a_killed_replicas_turn_and_reading_are_taken_over(cluster, customer, sam, session):
    doomed, survivor = cluster.servers
    here, there = cluster.on_each(sam)
    reader = customer.person(uuid.uuid4().hex)
    read = cluster.script("bassoon", reading("Plays the bassoon."), held=True)
    turn = cluster.script("Last words", "I took over.", held=True)
    with paused(survivor.process):
        customer.add_messages(reader.session(customer.agent()), "I play the bassoon.")
        here.connect(session).send("message", text="Last words.", id="m1")
        eventually(lambda: read.requests and turn.requests)
        doomed.process.kill()
        doomed.process.wait()
    cluster.servers[0] = replacement = cluster.start()
    read.release.set()
    turn.release.set()

    assert there.say(session, "Last words.", id="m1")["message"]["content"] == "I took over."
    assert there.contents(session) == ["Last words.", "I took over."]
    eventually(lambda: len(read.requests) == 2 and work_lease(cluster, reader) is None)
    replacement.wait_until_up()
    assert [fact["text"] for fact in cluster.on_each(reader)[0].facts()] == ["Plays the bassoon."]


def test_a_socket_on_one_sees_a_nudge_on_the_other(cluster, customer, sam, session):
    stream = cluster.on_each(sam)[1].connect(session)
    end = customer.expect(200, "POST", f"/v1/conversations/{session}/nudge", {"note": "Say hello."})
    assert stream.until()[-1] == end | {"observed": True}
