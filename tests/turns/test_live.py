"""Every open socket sees the conversation. `tab` is on a second server, which shares only the database."""

import json
from concurrent.futures import ThreadPoolExecutor
from copy import copy

import pytest
from websockets.exceptions import ConnectionClosed

from fondly import ModelFailed
from fondly.conversations import changes
from fondly.models.chat import ToolRequest
from fondly.storage import signals
from fondly.testing import Gate
from fondly.turns import following
from tests.support.server import of_type


@pytest.fixture
def elsewhere(start_server, sam):
    twin = copy(sam)
    twin.server = start_server()
    return twin


@pytest.fixture
def tab(elsewhere, session):
    return elsewhere.connect(session)


def text_of(events):
    return "".join(each["text"] for each in of_type(events, "text.delta"))


def test_a_turn_from_another_tab_streams_to_the_rest(sam, session, tab, model):
    own, beside = sam.connect(session), sam.connect(session)
    model.add(["Once upon a time. There", gate := Gate(), " was a fox."])
    own.send("message", text="A story", name="Bob")
    seen = {each: each.until("sentence") for each in (tab, beside)}
    gate.open()
    mine = own.until()
    assert not any("observed" in each or each["type"] == "message.added" for each in mine)
    for stream, events in seen.items():
        added, *turn = events + stream.until()
        assert (added["type"], added["message"]["name"]) == ("message.added", "Bob")
        assert turn[0] == {"type": "turn.start", "turn_seq": 1, "observed": True}
        assert text_of(turn) == "Once upon a time. There was a fox."
        for kind in ("sentence", "turn.end"):
            assert of_type(turn, kind) == [each | {"observed": True} for each in of_type(mine, kind)]
    assert tab.turn("More")[0] == {"type": "turn.start", "turn_seq": 2}
    assert own.until()[0]["message"]["content"] == "More"


def test_it_sees_what_a_program_does_with_the_library(engine, session, tab, model):
    asked = engine.add_message(session, role="user", content="Helo")
    assert tab.receive() == {"type": "message.added", "message": asked.model_dump(mode="json")}
    model.add("It has shipped.")
    nudged = engine.nudge(session, "Order 5512 has shipped.")
    events = tab.until()
    assert (text_of(events), events[-1]["message"]["id"]) == ("It has shipped.", nudged.id)
    assert "5512" not in str(events)
    engine.edit_message(asked.id, "Hello")
    events = tab.until()
    assert of_type(events, "message.updated")[0]["message"]["content"] == "Hello"
    assert of_type(events, "message.deleted")[0]["message_id"] == nudged.id
    engine.interrupt(session, heard_sentences=0)
    engine.delete_message(asked.id)
    assert [tab.receive()["message_id"] for _ in range(2)] == [events[-1]["message"]["id"], asked.id]
    engine.delete_conversation(session)
    assert tab.receive() == {"type": "session.deleted", "session_id": session}


@pytest.mark.parametrize(("heard", "kept"), [({}, "One. Two. Thr"), ({"heard_sentences": 1}, "One.")])
def test_a_socket_that_opens_during_a_reply_gets_the_text_so_far_and_can_stop_it(
    sam, session, elsewhere, model, heard, kept
):
    model.add(["One. Two. Thr", gate := Gate(), "ee."])
    own = sam.connect(session)
    own.send("message", text="Count")
    gate.wait_until_reached()
    late = elsewhere.connect(session)
    assert text_of(late.until("text.delta")) == "One. Two. Thr"
    assert late.turn("Me too")[-1]["code"] == "turn_in_progress"
    late.send("interrupt", **heard)
    for end in (late.until()[-1], own.until()[-1]):
        assert (end["message"]["content"], end["finish_reason"]) == (kept, "interrupted")


def test_the_library_stops_a_turn_that_a_server_is_running(engine, sam, session, model):
    model.add(["Once upon", gate := Gate()])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sam.say, session, "A story")
        gate.wait_until_reached()
        engine.interrupt(session)
    assert running.result()["message"]["interrupted"]


def test_a_failure_and_its_retry_are_seen(sam, session, tab, model):
    model.add(ModelFailed("Down."))
    sam.say(session, "Hi", 502)
    *_, marked, error = tab.until()
    assert (marked["message"]["error"]["code"], error["code"], error["observed"]) == ("model_failed",) * 2 + (
        True,
    )
    sam.expect(200, "POST", f"/v1/agent/sessions/{session}/regenerate")
    assert of_type(tab.until(), "message.updated")[0]["message"]["error"] is None


def test_mood_and_relation_are_shared_but_recall_and_tool_calls_are_not(customer, model):
    sam = customer.person(scopes=["agents", "inspect"])
    session = sam.session(
        customer.agent(emotion_enabled=True, relation_enabled=True, tools=[{"name": "look"}])
    )
    own, beside = sam.connect(session), sam.connect(session)
    calls = [ToolRequest("a", "look", "{}"), ToolRequest("b", "record_relation_change", '{"warmth": 0.3}')]
    model.add(calls, "[mood: glad 0.7] Hello.")
    own.send("message", text="Hi")
    own.send("tool_result", id=own.until("tool_call")[-1]["id"], result="Nothing.")
    assert [each["type"] for each in beside.until()] == [
        "message.added", "turn.start", "mood", "text.delta", "sentence", "relation", "turn.end"
    ]  # fmt: skip


def test_a_turn_whose_process_went_silent_ends(sam, session, tab, model, clock):
    model.add(["Once upon", gate := Gate(), " a time."])
    sam.connect(session).send("message", text="A story")
    tab.until("text.delta")
    clock.advance(minutes=5)
    assert tab.until()[-1]["code"] == "turn_abandoned"
    gate.open()
    assert tab.until("message.added")[-1]["message"]["content"] == "Once upon a time."


def test_a_revoked_key_is_shown_nothing_more(customer, sam, session, tab):
    customer.expect(204, "DELETE", f"/v1/ephemeral-keys/{sam.key_id}")
    customer.add_messages(session, "A secret.")
    assert tab.receive()["code"] == "unauthorized"
    with pytest.raises(ConnectionClosed):
        tab.receive()


def test_a_lost_signal_loses_nothing(customer, sam, session, monkeypatch):
    monkeypatch.setattr(following, "_AT_REST_SECONDS", 0.3)
    monkeypatch.setattr(signals, "send", lambda *_: None)
    stream = sam.connect(session)
    for text in ("One", "Two"):
        customer.add_messages(session, text)
        assert stream.receive()["message"]["content"] == text


def test_a_socket_that_has_fallen_too_far_behind_is_told_to_read_again(customer, sam, session, monkeypatch):
    stream = sam.connect(session)
    customer.add_messages(session, "First")
    stream.receive()
    with monkeypatch.context() as patch:
        patch.setattr(changes, "_KEPT", 4)
        patch.setattr(signals, "send", lambda *_: None)
        for number in range(32):
            customer.add_messages(session, str(number))
    customer.add_messages(session, "Last")
    assert stream.receive()["type"] == "resync"
    customer.add_messages(session, "More")
    assert stream.receive()["message"]["content"] == "More"


def test_notifications_resume_after_their_connection_is_cut(request, dialect, customer, session, tab):
    customer.add_messages(session, "One")
    tab.receive()
    if dialect == "postgres":
        request.getfixturevalue("postgres").execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"
        )
    customer.add_messages(session, "Two")
    assert json.loads(tab.connection.recv(10))["message"]["content"] == "Two"


@pytest.mark.parametrize("owner", ["person", "agent"])
def test_it_is_told_at_once_when_the_conversation_goes_with_its_owner(
    engine, agent, elsewhere, session, monkeypatch, owner
):
    monkeypatch.setattr(following, "_AT_REST_SECONDS", 3600)
    tab = elsewhere.connect(session)
    engine.nudge(session, "Say hello.")
    tab.until()
    engine.delete_user("sam") if owner == "person" else engine.delete_agent(agent)
    assert tab.receive() == {"type": "session.deleted", "session_id": session}


def test_no_text_comes_twice_when_something_is_forgotten_during_a_reply(engine, sam, session, tab, model):
    fact, own = engine.add_fact("sam", "Keeps bees."), sam.connect(session)
    model.add(["Once", first := Gate(), " upon", Gate()])
    own.send("message", text="A story")
    events = tab.until("text.delta")
    engine.forget_fact(fact.id)
    first.open()
    while not text_of(events).endswith("upon"):
        events += tab.until("text.delta")
    assert text_of(events) == "Once upon"
