import pytest

from fondly import ModelFailed
from fondly.testing import Gate
from tests.support.server import eventually, of_type
from tests.support.sound import kinds, spoken
from tests.support.speech import SAMPLE_RATE, SAMPLES, wav

THREE = "One is first. Two is next. Three is last."


def test_each_sentence_is_followed_by_its_audio_and_the_end_comes_last(stream, model, endpoint):
    model.add("**Hello** there! 🎉\n```\nrm -rf x\n```\nBye now.")
    events = stream.turn("Hi")
    heard = [(text, audio and (audio.samples, audio.sample_rate)) for text, audio in spoken(events)]
    audio = (SAMPLES, SAMPLE_RATE)
    assert heard == [("**Hello** there!", audio), ("🎉", None), ("rm -rf x", None), ("Bye now.", audio)]
    assert kinds(events)[-2:] == ["audio", "turn.end"]
    assert max(len(each) for each in events if isinstance(each, bytes)) == 32 * 1024
    assert endpoint.said == [
        {"model": "mouth", "voice": "alloy", "input": text, "response_format": "wav"}
        for text in ("Hello there!", "Bye now.")
    ]


def test_text_does_not_wait_for_synthesis(stream, model, endpoint):
    model.add(["One is first. ", "Two is next. ", "The end."])
    endpoint.speech.append(hold := endpoint.hold())
    stream.send("message", text="Count")
    assert kinds([stream.receive() for _ in range(4)]) == ["turn.start", *["text.delta"] * 3]
    hold.set()
    assert len(spoken(stream.until())) == 3


def test_a_sentence_is_spoken_while_the_model_pauses(stream, model):
    model.add(["That is all.", gate := Gate(), " And more."])
    stream.send("message", text="Hi")
    stream.until("sentence")
    assert isinstance(stream.receive(), bytes)
    gate.open()
    assert stream.until()[-1]["message"]["content"] == "That is all. And more."


def test_the_greeting_is_spoken_in_the_agents_voice(server, customer, sam, endpoint, monkeypatch):
    monkeypatch.setattr("fondly.server.socket.audio_output._GREETING_PATIENCE_SECONDS", 60)
    stream = sam.connect(sam.session(customer.agent(first_message="Welcome [mood: calm].", voice="nova")))
    stream.until("text.delta")
    stream.send("audio.config", speak=True)
    assert spoken(stream.until())[0][1]
    assert [(each["input"], each["voice"]) for each in endpoint.said] == [("Welcome.", "nova")]


def test_a_replayed_reply_is_spoken(stream, model):
    first, again = stream.turn("Hi", id="m1"), stream.turn("Hi", id="m1")
    assert spoken(again) == spoken(first) and spoken(again)[0][1]
    assert len(model.requests) == 1


def test_a_resent_message_does_not_interrupt_speech(stream, model, endpoint):
    model.add(THREE)
    endpoint.speech.extend([wav(), hold := endpoint.hold()])
    stream.send("message", text="Count", id="m1")
    stream.until("sentence")
    stream.send("message", text="Count", id="m1")
    stream.send("nonsense")
    stream.until("error")
    hold.set()
    assert stream.until()[-1]["message"]["content"] == stream.until()[-1]["message"]["content"] == THREE


def test_speech_can_be_turned_off(stream, endpoint):
    stream.send("audio.config", speak=False, listen=None)
    assert spoken(stream.turn("Hi")) == [("I see.", None)]
    assert not endpoint.said


@pytest.mark.parametrize("written", [False, True])
@pytest.mark.parametrize(
    ("claim", "kept"),
    [
        ({}, "One is first."),
        ({"heard_sentences": 9}, "One is first. Two is next."),
        ({"heard_sentences": 0}, None),
    ],
)
def test_an_interruption_keeps_only_what_was_played(
    stream, sam, session, model, endpoint, written, claim, kept
):
    model.add([THREE] if written else [THREE + " Four", Gate()])
    endpoint.speech.extend([wav(), wav(), endpoint.hold()])
    stream.send("message", text="Count")
    eventually(lambda: len(endpoint.said) == 3 and len(sam.contents(session)) == 1 + written)
    stream.send("interrupt", **claim)
    events = stream.until()
    assert len(spoken(events)) == 2
    reply = events[-1]["message"]
    assert (reply and (reply["content"], reply["interrupted"])) == (kept and (kept, True))
    assert sam.contents(session)[1:] == ([kept] if kept else [])
    assert kinds(stream.turn("Go on"))[0] == "turn.start"


def test_a_typed_message_before_any_audio_stores_no_reply(stream, sam, session, model, endpoint):
    model.add(THREE)
    endpoint.speech.append(endpoint.hold())
    stream.send("message", text="Count")
    eventually(lambda: endpoint.said and len(sam.contents(session)) == 2)
    assert stream.turn("Stop")[-1]["message"] is None
    stream.until()
    assert sam.contents(session) == ["Count", "Stop", "I see."]


def test_an_interruption_during_playback_trims_after_the_turns_end(stream, model, endpoint):
    model.add(THREE)
    endpoint.speech.append(wav(1, 1_000_000))
    stream.turn("Count")
    stream.send("interrupt")
    assert stream.receive()["message"]["content"] == "One is first. Two is next."
    stream.send("interrupt", heard_sentences=1)
    assert stream.receive()["message"]["content"] == "One is first."


def test_an_interruption_after_playback_changes_nothing(stream, sam, session, model, endpoint):
    model.add(THREE)
    endpoint.speech.extend([wav(1, 1_000_000)] * 3)
    stream.turn("Count")
    stream.send("interrupt")
    assert stream.turn("Thanks")[0]["type"] == "turn.start"
    assert sam.contents(session)[1] == THREE


def test_a_typed_message_after_the_turns_end_trims_nothing(stream, sam, session, model):
    model.add(THREE)
    stream.turn("Count")
    stream.turn("Thanks")
    assert sam.contents(session)[1] == THREE


@pytest.mark.parametrize("has_arrived", [False, True])
def test_a_bare_interruption_leaves_another_clients_reply_whole(stream, sam, session, model, has_arrived):
    model.add(THREE, THREE)
    stream.turn("Count")
    sam.say(session, "Count again")
    if has_arrived:
        stream.until("text.delta")
    stream.send("interrupt")
    stream.send("message", text="Thanks")
    eventually(lambda: sam.contents(session)[-2:] == ["Thanks", "I see."])
    assert sam.contents(session)[3] == THREE


@pytest.mark.parametrize("answers", [[500, 500], [401], [b"<html>"], [b""], [wav(channels=2)]], ids=range(5))
def test_a_speech_failure_leaves_the_text_reply_intact(stream, model, endpoint, answers, caplog):
    model.add(THREE, "Back again.")
    endpoint.speech.extend([wav(), *answers])
    stream.send("message", text="Count")
    events = stream.until("turn.end")
    [error] = of_type(events, "error")
    assert (error["code"], error["ends_turn"]) == ("speech_failed", False)
    assert "Two is" not in error["message"] + caplog.text
    assert [bool(audio) for _, audio in spoken(events)] == [True, False, False]
    assert (events[-1]["message"]["content"], events[-1]["message"]["interrupted"]) == (THREE, False)
    assert spoken(stream.turn("Again"))[0][1]


def test_a_passing_failure_is_retried_and_a_streamed_header_is_read(stream, endpoint):
    whole = wav()
    endpoint.speech.extend([503, whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:]])
    assert spoken(stream.turn("Hi"))[0][1].samples == SAMPLES


def test_an_endpoint_that_hangs_is_given_up_on(call, endpoint):
    endpoint.speech.append(endpoint.hold())
    stream = call(**endpoint.settings, limits={"agents": {"voice": {"speech_timeout_seconds": 0.2}}})
    assert stream.turn("Hi")[-1]["code"] == "speech_failed"
    assert stream.until()[-1]["message"]["content"] == "I see."


def test_a_failed_model_ends_the_turn_without_waiting_for_speech(stream, model, endpoint):
    model.add(["One is first. Two", ModelFailed("Down.")])
    endpoint.speech.append(endpoint.hold())
    error = stream.turn("Count")[-1]
    assert error["code"] == "model_failed" and "ends_turn" not in error


def test_only_the_speech_key_is_sent_to_another_server(call, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-alone")
    call(**endpoint.settings).turn("Hi")
    call(**endpoint.settings, speech_api_key="ours").turn("Hi")
    assert endpoint.keys == [None, "Bearer ours"]


def test_voice_needs_its_scope(customer, session, endpoint):
    stream = customer.person(scopes=["agents"]).connect(session)
    stream.send("audio.config", speak=True, listen="hands_free")
    error = stream.receive()
    assert (error["code"], error["ends_turn"]) == ("forbidden", False)
    stream.connection.send(bytes(640))
    assert spoken(stream.turn("Hi")) == [("I see.", None)]


def test_swapping_in_a_key_without_the_scope_ends_speech(stream, customer):
    stream.send("auth", token=customer.person(scopes=["agents"]).token)
    assert stream.receive()["code"] == "forbidden"
    assert spoken(stream.turn("Hi")) == [("I see.", None)]


def test_a_nudge_is_spoken_and_can_be_cut_to_what_was_heard(stream, customer, sam, session, model):
    stream.turn("Hi")
    model.add(THREE)
    customer.expect(200, "POST", f"/v1/conversations/{session}/nudge", {"note": "Count."})
    assert [bool(audio) for _, audio in spoken(stream.until())] == [True] * 3
    stream.send("interrupt", heard_sentences=1)
    assert stream.receive()["message"]["content"] == sam.contents(session)[-1] == "One is first."
