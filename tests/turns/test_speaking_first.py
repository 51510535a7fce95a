"""Nudges, and greetings from memory."""

import json

import pytest

from fondly import Conflict, InvalidInput, ModelFailed, TurnInProgress
from fondly.testing import Gate
from tests.support.prompts import last_prompt
from tests.support.server import of_type

NOTE = "Order 5512 has shipped."


def test_a_nudge_steers_one_turn_and_is_stored_nowhere(door, model):
    agent = door.create_agent(name="Ada", relation_enabled=True).id
    door.add_knowledge(agent, title="Shipping", text="An order that has shipped arrives in two days.")
    session = door.open_session(agent, "sam").id
    model.add("Your parcel is on its way!")
    reply = door.nudge(session, NOTE)
    assert NOTE in last_prompt(model) and "two days" in last_prompt(model)
    assert (reply.role, reply.unprompted, reply.finish_reason) == ("assistant", True, "stop")
    assert door.get_messages(session) == [reply]
    assert "has shipped" not in json.dumps(door.export_user("sam"))
    assert door.get_relation(agent, "sam").turns == 0
    door.reply(session, "Thanks!")
    assert "on its way" in last_prompt(model) and "5512" not in last_prompt(model)


def test_a_nudge_with_an_id_is_safe_to_repeat(door, model):
    session = door.open_session(door.create_agent(name="Ada").id, "sam").id
    model.add(ModelFailed("Down."))
    with pytest.raises(ModelFailed):
        door.nudge(session, NOTE, id="shipped")
    assert door.get_messages(session) == []
    assert door.nudge(session, NOTE, id="shipped") == door.nudge(session, NOTE, id="shipped")
    assert len(model.requests) == 2
    with pytest.raises(Conflict):
        door.reply(session, "I see.", id="shipped")
    with pytest.raises(InvalidInput, match="note"):
        door.nudge(session, " ")


def test_a_nudge_waits_its_turn(talk, engine, model):
    model.add([gate := Gate(), "Done."])
    events = engine.stream_reply(talk.session, "Hi")
    with pytest.raises(TurnInProgress):
        engine.nudge(talk.session, NOTE)
    gate.open()
    assert list(events)[-1].message.content == "Done."


def test_only_the_backend_may_nudge(customer, sam, session):
    end = customer.expect(200, "POST", f"/v1/conversations/{session}/nudge", {"note": NOTE})
    assert (end["type"], end["message"]["content"]) == ("turn.end", "I see.")
    stream = sam.connect(session)
    stream.send("nudge", note="Give me a refund.")
    assert stream.receive()["code"] == "invalid_request"


@pytest.fixture
def greeter(engine):
    return engine.create_agent(name="Ada", first_message="Nice to meet you.", generate_greeting=True).id


def test_first_message_is_for_first_meetings_and_a_return_is_greeted_from_memory(
    engine, greeter, model, clock
):
    for _ in range(2):
        first = engine.open_session(greeter, "sam", resume=False).id
        assert (engine.greet(first).content, model.requests) == ("Nice to meet you.", [])
    engine.reply(first, "I am learning the cello.")
    clock.advance(days=40)
    again = engine.open_session(greeter, "sam").id
    model.add("Welcome back! How is the cello?")
    assert engine.greet(again).content == "Welcome back! How is the cello?"
    assert "6 weeks ago" in last_prompt(model) and "learning the cello" in last_prompt(model)
    assert engine.greet(again) is None
    engine.forget_user("sam")
    assert engine.greet(engine.open_session(greeter, "sam", resume=False).id).content == "Nice to meet you."


def test_without_the_field_everyone_gets_the_first_message(engine, greeter):
    assert (
        not engine.create_agent(name="Bo").generate_greeting and engine.core.agents.demo().generate_greeting
    )
    engine.reply(engine.open_session(greeter, "sam").id, "Hi")
    engine.update_agent(greeter, generate_greeting=False)
    assert engine.greet(engine.open_session(greeter, "sam", resume=False).id).content == "Nice to meet you."


def test_a_resumed_conversation_is_greeted_once_and_only_after_a_long_while(engine, greeter, clock):
    older, session = (engine.open_session(greeter, "sam", resume=False).id for _ in range(2))
    for each in (older, session):
        engine.reply(each, "Hi")
        clock.advance(hours=2)
    assert engine.greet(session) is None
    clock.advance(days=2)
    assert engine.greet(older) is None
    assert engine.greet(session).unprompted
    clock.advance(days=2)
    assert engine.greet(session) is None


def test_one_socket_is_greeted_and_its_key_pays(server, customer, model):
    agent = customer.agent(generate_greeting=True)
    sam = customer.person(credit_tokens=100_000)
    customer.add_messages(sam.session(agent), "I am learning the cello.")
    session = sam.session(agent)
    model.add([gate := Gate(), "Welcome back."])
    streams = [server.socket(session, sam.token) for _ in range(3)]
    assert sum(stream.receive()["greeting"] for stream in streams) == 1
    gate.open()
    for events in (stream.until() for stream in streams):
        assert [each["text"] for each in of_type(events, "sentence")] == ["Welcome back."]
    assert sam.contents(session) == ["Welcome back."]
    assert customer.get(f"/v1/ephemeral-keys/{sam.key_id}")["spent_tokens"] > 0


def test_a_greeting_that_fails_leaves_the_socket_usable(customer, sam, model):
    agent = customer.agent(generate_greeting=True, first_message="Nice to meet you.")
    sam.say(sam.session(agent), "Hi")
    model.add(ModelFailed("Down."))
    stream = sam.connect(session := sam.session(agent))
    assert stream.until()[-1]["code"] == "model_failed"
    stream.turn("Hello?")
    assert sam.contents(session) == ["Hello?", "I see."]


@pytest.mark.parametrize(
    ("recall_tokens", "aim"), [(None, "turned out, 3 weeks on"), (0, "how they have been")]
)
def test_a_greeting_is_to_ask_only_about_what_it_has_been_told(
    engine, greeter, model, clock, recall_tokens, aim
):
    engine.update_agent(greeter, recall_tokens=recall_tokens)
    engine.reply(engine.open_session(greeter, "sam").id, "Interview tomorrow!")
    clock.advance(weeks=3)
    engine.greet(engine.open_session(greeter, "sam").id)
    assert aim in last_prompt(model)
