import pytest

from fondly.testing import Gate
from tests.support.server import of_type

CASES = [
    ("[mood: happy 0.7] Good news.", "Good news.", "happy", 0.7),
    ("[Mood: Wistful]\nGood news.", "Good news.", "wistful", None),
    ("Good news. [mood=proud, intensity=80%]", "Good news.", "proud", 0.8),
    ("**[mood: calm 0]** Good news.", "Good news.", "calm", 0),
    ("<mood>glad 0.4</mood>Good news.", "Good news.", "glad", 0.4),
    ("Good [mood: glad 7]news. [mood: sad 0.1]", "Good news.", "glad", None),
    ("[mood: happy (0.8)] Good news.", "Good news.", "happy", 0.8),
    ("[happy 0.8] Good news.", "Good news.", "happy", 0.8),
    ("\nMood: happy 0.8\nGood news.", "Good news.", "happy", 0.8),
    ("(mood: wry) Good news.", "Good news.", "wry", None),
    ("`[mood: calm 0.2]` Good news.", "Good news.", "calm", 0.2),
    ("Use `s = {mood: 'ok'}` and set(mood=3).", "Use `s = {mood: 'ok'}` and set(mood=3).", None, None),
    ("Moody weather.", "Moody weather.", None, None),
    ("[mood: 0.5] Good news.", "Good news.", None, None),
    ("Good news. [mood: hap", "Good news.", None, None),
    ("See [1], *a* (moody) <b> [mo] {x} (", "See [1], *a* (moody) <b> [mo] {x} (", None, None),
]


@pytest.mark.parametrize(("written", "shown", "mood", "intensity"), CASES)
def test_a_mood_is_stored_and_never_leaks_however_the_stream_is_cut(
    engine, model, written, shown, mood, intensity
):
    session = engine.open_session(engine.create_agent(name="Ada", emotion_enabled=True).id, "sam").id
    for size in (1, 2, 3, 7, 100):
        model.add([written[at : at + size] for at in range(0, len(written), size)])
        events = list(engine.stream_reply(session, "Hi"))
        message = events[-1].message
        assert "".join(each.text for each in events if each.type == "text.delta") == message.content == shown
        assert (message.mood, message.mood_intensity) == (mood, intensity)
        assert [(each.mood, each.intensity) for each in events if each.type == "mood"] == [
            (mood, intensity)
        ] * bool(mood)


@pytest.mark.each_database
def test_a_mood_feeds_the_trajectory_and_is_on_replies_only(customer, sam, model):
    session = sam.session(customer.agent(emotion_enabled=True))
    model.add("[mood: delighted 0.9] Hello!")
    sam.say(session, "Hi")
    assert [each["mood"] for each in sam.messages(session)] == [None, "delighted"]
    point = customer.get(f"/v1/conversations/{session}/emotions")["points"][-1]
    assert point["labels"] == ["delighted"] and point["valence"] > 0


def test_with_emotion_off_there_is_no_mood(sam, session, model):
    model.add("[mood: delighted 0.9] Hello!")
    events = sam.connect(session).turn("Hi")
    assert (events[-1]["message"]["content"], events[-1]["message"]["mood"], of_type(events, "mood")) == (
        "Hello!",
        None,
        [],
    )
    assert "mood" not in model.requests[0].messages[0].content


def test_an_interruption_inside_the_tag_leaks_nothing(engine, model):
    session = engine.open_session(engine.create_agent(name="Ada", emotion_enabled=True).id, "sam").id
    model.add(["Well. [mo", gate := Gate()])
    events = engine.stream_reply(session, "Hi")
    gate.wait_until_reached()
    engine.interrupt(session)
    assert list(events)[-1].message.content == "Well."
