import pytest
from websockets.exceptions import ConnectionClosed

from fondly import ModelFailed
from fondly.testing import Gate
from tests.support.server import API_KEY, of_type


def close_code(stream):
    with pytest.raises(ConnectionClosed) as closed:
        stream.until("never")
    return closed.value.rcvd.code


def test_a_turn_is_start_deltas_sentences_and_end(sam, session, model):
    model.add("Hello there. How are you?")
    stream = sam.connect(session)
    assert stream.ready == {"type": "ready", "session_id": session, "turn_seq": 0, "greeting": False}
    events = stream.turn("Hi")
    assert events[0] == {"type": "turn.start", "turn_seq": 1}
    assert "".join(each["text"] for each in of_type(events, "text.delta")) == "Hello there. How are you?"
    assert [each["text"] for each in of_type(events, "sentence")] == ["Hello there.", "How are you?"]
    assert events[-1]["message"] == sam.messages(session)[-1]
    assert not of_type(events, "recall")


def test_a_browser_sends_its_key_as_the_first_frame(server, sam, session):
    stream = server.socket(session)
    stream.send("auth", token=sam.token)
    assert stream.receive()["type"] == "ready"


def test_a_socket_that_sends_no_key_in_time_is_closed(start_server, session):
    assert close_code(start_server(limits={"socket": {"auth_seconds": 0.05}}).socket(session)) == 4401


def test_close_codes_are_4000_plus_the_status(server, customer, sam, session):
    unauthenticated = server.socket(session)
    unauthenticated.send("message", text="Hi")
    assert close_code(unauthenticated) == close_code(server.socket(session, "wrong")) == 4401
    assert close_code(server.socket(session, API_KEY)) == 4403
    assert close_code(server.socket(session, customer.person(scopes=["memory"]).token)) == 4403
    assert close_code(server.socket(session, customer.person("kim").token)) == 4404
    assert close_code(server.socket(session, customer.person(agent_ids=[customer.agent()]).token)) == 4404
    assert close_code(server.socket("", sam.token)) == 4404


@pytest.mark.each_database
def test_the_greeting_is_word_for_word_free_and_said_once(server, customer, sam, model):
    line = "Welcome [mood: calm]. Sit down."
    session = sam.session(customer.agent(first_message=line))
    streams = [server.socket(session, sam.token) for _ in range(4)]
    [greeted] = [stream for stream in streams if stream.receive()["greeting"]]
    events = greeted.until()
    assert events[0] == {"type": "turn.start", "turn_seq": 1}
    assert len(of_type(events, "sentence")) == 2
    assert events[-1]["usage"] == {"input_tokens": 0, "output_tokens": 0}
    assert (sam.contents(session), model.requests) == ([line], [])


@pytest.mark.parametrize("sentence", ["That is all.", "Trust me.", "It is 42.", "Really?"])
def test_a_finished_sentence_is_sent_while_the_model_pauses(sam, session, model, sentence):
    model.add([sentence, gate := Gate(), " And more."])
    stream = sam.connect(session)
    stream.send("message", text="Hi")
    assert stream.until("sentence")[-1]["text"] == sentence
    gate.open()
    assert of_type(stream.until(), "sentence") == [{"type": "sentence", "index": 1, "text": "And more."}]


@pytest.mark.parametrize(
    ("heard", "kept"),
    [({}, "One. Two. Thr"), ({"heard_sentences": 1}, "One."), ({"heard_sentences": 9}, "One. Two.")],
)
def test_an_interruption_keeps_what_was_delivered_or_heard(sam, session, model, heard, kept):
    model.add(["One. Two. Thr", gate := Gate(), "ee."])
    stream = sam.connect(session)
    stream.send("message", text="Count")
    gate.wait_until_reached()
    stream.send("interrupt", **heard)
    end = stream.until()[-1]
    assert (end["message"]["content"], end["message"]["interrupted"]) == (kept, True)
    assert end["usage"]["output_tokens"] > 0
    assert sam.contents(session) == ["Count", kept]


def test_an_interruption_before_any_word_stores_no_reply(sam, session, model):
    model.add([gate := Gate(), "Never said."])
    stream = sam.connect(session)
    stream.send("message", text="Hi")
    gate.wait_until_reached()
    stream.send("interrupt")
    assert stream.until()[-1]["message"] is None
    stream.turn("Again")
    assert sam.contents(session) == ["Hi", "Again", "I see."]


@pytest.mark.each_database
def test_a_new_message_interrupts_the_reply(sam, session, model):
    model.add(["Once upon", gate := Gate()], "Fine.")
    stream = sam.connect(session)
    stream.send("message", text="A story")
    gate.wait_until_reached()
    assert stream.turn("Stop")[-1]["message"]["interrupted"]
    stream.until()
    assert sam.contents(session) == ["A story", "Once upon", "Stop", "Fine."]


@pytest.mark.each_database
def test_a_burst_of_messages_is_stored_in_order(sam, session):
    stream = sam.connect(session)
    for number in range(12):
        stream.send("message", text=str(number))
    assert [stream.until()[-1]["type"] for _ in range(12)] == ["turn.end"] * 12
    assert [each["content"] for each in sam.messages(session) if each["role"] == "user"] == [
        str(n) for n in range(12)
    ]


@pytest.mark.each_database
def test_a_resent_message_waits_rather_than_interrupts(sam, session, model):
    model.add(["Once upon", gate := Gate(), " a time."])
    stream = sam.connect(session)
    stream.send("message", text="A story", id="m1")
    stream.send("message", text="A story", id="m1")
    stream.send("nonsense")
    stream.until("error")
    gate.open()
    assert stream.until()[-1] == stream.until()[-1]
    assert sam.contents(session) == ["A story", "Once upon a time."]


@pytest.mark.each_database
def test_a_late_interruption_trims_the_reply_and_its_memory(customer, sam, session, model):
    model.add("Try the soup. Avoid the oysters.")
    stream = sam.connect(session)
    stream.turn("What should I eat?")
    stream.send("interrupt", heard_sentences=1)
    updated = stream.receive()
    assert (updated["type"], updated["message"]["content"], updated["message"]["interrupted"]) == (
        "message.updated",
        "Try the soup.",
        True,
    )
    recalled = customer.expect(
        200, "POST", f"/v1/conversations/{session}/context", {"query": "soup oysters"}
    )["text"]
    assert "soup" in recalled and "oysters" not in recalled
    stream.send("interrupt", heard_sentences=0)
    assert stream.receive()["message"] is None
    assert sam.contents(session) == ["What should I eat?"]


def test_a_disconnect_lets_the_turn_finish(sam, session, model):
    model.add(["Once upon", gate := Gate(), " a time."])
    stream = sam.connect(session)
    stream.send("message", text="A story", id="m1")
    stream.close()
    gate.wait_until_reached()
    again = sam.connect(session)
    assert again.turn("Something else")[-1]["code"] == "turn_in_progress"
    again.send("message", text="A story", id="m1")
    gate.open()
    assert again.until()[-1]["message"]["content"] == "Once upon a time."
    assert sam.contents(session) == ["A story", "Once upon a time."]


def test_the_socket_stays_open_after_a_failed_model(sam, session, model):
    model.add(ModelFailed("Down."))
    stream = sam.connect(session)
    assert stream.turn("Hi")[-1] == {
        "type": "error",
        "code": "model_failed",
        "message": "Down.",
        "retryable": True,
    }
    assert stream.turn("Hi again")[-1]["type"] == "turn.end"


@pytest.mark.parametrize(
    "frame",
    [
        "{",
        "[]",
        '{"type": "dance"}',
        '{"type": "message"}',
        '{"type": "message", "text": "a", "x": 1}',
        '{"type": "interrupt", "heard_sentences": -1}',
        "[" * 5000,
    ],
)
def test_a_bad_frame_is_an_error_event(sam, session, frame):
    stream = sam.connect(session)
    stream.connection.send(frame)
    assert stream.receive()["code"] in ("malformed_json", "invalid_request")
    assert stream.turn("Hi")[-1]["type"] == "turn.end"


@pytest.mark.parametrize(
    ("ending", "code"), [("expired", 4401), ("revoked", 4401), ("person", 4401), ("session", 4404)]
)
def test_no_turn_starts_once_the_key_or_its_objects_are_gone(
    customer, sam, session, model, clock, ending, code
):
    stream = sam.connect(session)
    paths = {
        "revoked": f"/v1/ephemeral-keys/{sam.key_id}",
        "person": "/v1/end-users/sam",
        "session": f"/v1/conversations/{session}",
    }
    if ending == "expired":
        clock.advance(days=31)
    else:
        customer.expect(204, "DELETE", paths[ending])
    assert stream.turn("Hi")[-1]["type"] == "error"
    assert (close_code(stream), model.requests) == (code, [])


def test_a_fresh_key_can_be_swapped_in(customer, agent, clock):
    first = customer.person(ttl_seconds=60)
    stream = first.connect(first.session(agent))
    stream.send("auth", token=customer.person().token)
    clock.advance(minutes=2)
    assert stream.turn("Hi")[-1]["type"] == "turn.end"


@pytest.mark.each_database
def test_recall_events_need_inspect_and_omit_what_the_key_cannot_read(customer, sam, agent, model):
    sam.say(sam.session(agent), "My greyhound is called Biscuit.")
    sam.say(sam.session(customer.agent()), "My greyhound hates the rain.")
    pinned = customer.person(agent_ids=[agent], scopes=["agents", "inspect"])
    [recall] = of_type(pinned.connect(pinned.session(agent)).turn("Tell me about my greyhound."), "recall")
    shown = " ".join(memory["content"] for memory in recall["memories"])
    assert "Biscuit" in shown and "rain" not in shown
    assert "rain" in model.requests[-1].messages[-1].content
    stored = customer.get("/v1/end-users/sam/export")["conversations"][-1]["messages"][-1]
    assert stored["details"]["recall"]["memories"] and "Biscuit" not in str(stored)
