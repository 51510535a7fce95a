import io
import wave

import pytest
from websockets.exceptions import ConnectionClosed

from fondly.testing import Gate
from tests.support.server import eventually, of_type
from tests.support.sound import kinds, noises, push_to_talk, recording, silence, speak_into

pytestmark = pytest.mark.slow

THREE = "One is first. Two is next. Three is last."


def seconds(request):
    with wave.open(io.BytesIO(request["file"])) as file:
        return file.getnframes() / file.getframerate()


def test_push_to_talk_waits_through_pauses_for_the_end(stream, sam, session, endpoint):
    push_to_talk(stream, silence(3) + recording() + silence(1) + recording() + silence(3))
    events = stream.until()
    assert events[:3] == [
        {"type": "speech.start"},
        {"type": "transcript", "text": "Wait a moment."},
        {"type": "turn.start", "turn_seq": 1},
    ]
    assert sam.contents(session) == ["Wait a moment.", "I see."]
    [request] = endpoint.heard
    assert request["model"] == b"ear"
    assert 0.7 < seconds(request) - 2 * len(recording()) / 32_000 < 2


def test_how_audio_is_cut_into_frames_makes_no_difference(stream, endpoint):
    for frame_bytes in (333, 1_000_000):
        stream.connection.send(b"")
        speak_into(stream, recording() + b"\0", frame_bytes)
        stream.send("audio.end")
        stream.until()
    assert endpoint.heard[0] == endpoint.heard[1]


def test_hands_free_takes_a_turn_at_each_pause(stream, sam, session):
    stream.send("audio.config", speak=False, listen="hands_free")
    for said in (recording(), recording("No.")):
        speak_into(stream, silence(0.5) + said + silence(1))
        assert kinds(stream.until())[:2] == ["speech.start", "transcript"]
    assert len(sam.contents(session)) == 4


def test_audio_sent_before_listening_is_turned_off_is_still_heard(stream):
    push_to_talk(stream)
    stream.send("audio.config", speak=True, listen=None)
    assert of_type(stream.until(), "transcript")


@pytest.mark.parametrize("listen", ["push_to_talk", "hands_free"])
def test_silence_and_noise_start_no_turn_and_interrupt_nothing(stream, model, endpoint, listen):
    model.add(["Once upon", gate := Gate(), " a time."])
    stream.send("audio.config", speak=True, listen=listen)
    stream.send("message", text="A story")
    stream.until("text.delta")
    push_to_talk(stream, silence(1) + noises() + silence(1))
    assert stream.receive() == {"type": "speech.empty"}
    gate.open()
    assert stream.until()[-1]["message"]["interrupted"] is False
    assert not endpoint.heard


def test_a_transcript_without_words_starts_no_turn(stream, endpoint):
    endpoint.transcriptions.append(b'{"text": " ... "}')
    push_to_talk(stream)
    assert kinds(stream.until("speech.empty")) == ["speech.start", "speech.empty"]


def test_speaking_over_a_reply_interrupts_it(stream, sam, session, model, endpoint):
    model.add([THREE + " Four", Gate()])
    stream.send("audio.config", speak=True, listen="hands_free")
    stream.send("message", text="Count")
    for _ in range(3):
        stream.until("sentence")
    speak_into(stream, recording())
    events = stream.until()
    assert kinds(events)[-2:] == ["speech.start", "turn.end"]
    assert events[-1]["message"]["interrupted"]
    speak_into(stream, silence(1))
    stream.until()
    assert sam.contents(session) == ["Count", "One is first.", "Wait a moment.", "I see."]


@pytest.mark.each_database
def test_speaking_over_playback_trims_a_finished_reply(stream, sam, session, model):
    model.add(THREE)
    stream.turn("Count")
    push_to_talk(stream)
    assert kinds(stream.until())[:3] == ["speech.start", "message.updated", "transcript"]
    assert sam.contents(session) == ["Count", "One is first.", "Wait a moment.", "I see."]
    assert "Three" not in str(model.requests[-1].messages)


def test_speech_that_outlasts_the_cap_is_cut_into_messages(call, endpoint):
    stream = call(speak=False, **endpoint.settings, limits={"agents": {"voice": {"utterance_seconds": 2}}})
    speak_into(stream, recording() * 3)
    eventually(lambda: len(endpoint.heard) >= 2)
    assert all(seconds(request) <= 2 for request in endpoint.heard)
    assert stream.until("transcript")


@pytest.mark.parametrize("answers", [[500, 500], [b"[]"], [b'{"text": null}']], ids=range(3))
def test_a_failed_recognition_is_reported_and_listening_goes_on(stream, endpoint, answers):
    endpoint.transcriptions.extend(answers)
    push_to_talk(stream)
    error = stream.until()[-1]
    assert (error["code"], error["ends_turn"]) == ("speech_failed", False)
    push_to_talk(stream)
    assert stream.until()[-1]["type"] == "turn.end"


def test_a_spoken_turn_is_rate_limited_before_it_is_recognised(call, endpoint):
    stream = call(speak=False, **endpoint.settings, rate_limit="2/hour")
    endings = []
    for _ in range(2):
        push_to_talk(stream)
        endings.append(stream.until()[-1])
    assert [each.get("code") for each in endings] == [None, "rate_limited"]
    assert len(endpoint.heard) == 1


@pytest.mark.each_database
def test_a_key_revoked_during_recognition_starts_no_turn(stream, customer, sam, model, endpoint):
    endpoint.transcriptions.append(hold := endpoint.hold())
    push_to_talk(stream)
    eventually(lambda: endpoint.heard)
    customer.expect(204, "DELETE", f"/v1/ephemeral-keys/{sam.key_id}")
    hold.set()
    with pytest.raises(ConnectionClosed) as closed:
        stream.until("never")
    assert (closed.value.rcvd.code, model.requests) == (4401, [])


def test_audio_that_nobody_asked_for_is_refused_once(sam, session):
    stream = sam.connect(session)
    push_to_talk(stream, silence(1))
    assert "audio.config" in stream.receive()["message"]
    assert stream.turn("Hi")[0]["type"] == "turn.start"
