"""A reply says how it ended, and a turn that failed is marked on its message."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from fondly import ModelFailed
from fondly.errors import ContentRefused
from fondly.models.chat import Finished
from fondly.testing import Gate
from tests.support.commands import fondly


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (["It was"], "stop"),
        (["It was", Finished(truncated=True)], "length"),
        (["It was", ContentRefused("Declined.")], "content_filter"),
        (["It was", Gate()], "interrupted"),
    ],
)
def test_a_reply_says_how_it_ended(sam, session, model, script, reason):
    model.add(script)
    stream = sam.connect(session)
    stream.send("message", text="A story", id="m1")
    if reason == "interrupted":
        stream.until("text.delta")
        stream.send("interrupt")
    end = stream.until()[-1]
    assert (end["finish_reason"], end["message"]["content"]) == (reason, "It was")
    assert [each["finish_reason"] for each in sam.messages(session)] == [None, reason]
    assert sam.say(session, "A story", id="m1")["finish_reason"] == reason


@pytest.mark.parametrize("retry", ["regenerate", "resend", "edit"])
def test_a_failed_turn_is_marked_until_any_client_retries_it(door, model, retry):
    session = door.open_session(door.create_agent(name="Ada").id, "sam").id
    model.add(ModelFailed("Down."))
    with pytest.raises(ModelFailed):
        door.reply(session, "Hi", id="m1")
    [failed] = door.get_messages(session)
    assert failed.error.model_dump() == {"code": "model_failed", "message": "Down.", "retryable": True}
    {
        "regenerate": lambda: door.regenerate(session),
        "resend": lambda: door.reply(session, failed.content, id=failed.client_id),
        "edit": lambda: door.edit_message(failed.id, "Hi"),
    }[retry]()
    assert [(each.content, each.error) for each in door.get_messages(session)] == [
        ("Hi", None),
        ("I see.", None),
    ]


def test_so_is_one_whose_process_went_silent(sam, session, model, clock):
    model.add([gate := Gate(), "Late."])
    with ThreadPoolExecutor() as pool:
        pool.submit(sam.say, session, "One", 409)
        gate.wait_until_reached()
        assert sam.messages(session)[0]["error"] is None
        clock.advance(minutes=5)
        assert sam.messages(session)[0]["error"]["code"] == "turn_abandoned"
        sam.say(session, "Two")
        gate.open()
    assert [each["error"] and each["error"]["retryable"] for each in sam.messages(session)] == [
        True,
        None,
        None,
    ]


def test_marks_and_what_taking_back_needs_travel_in_an_export(
    talk, engine, model, database_url, tmp_path, monkeypatch
):
    engine.add_fact("sam", "Birthday is on 2 April.")
    talk.feel(warmth=0.1, note="Polite.")
    engine.edit_message(engine.get_messages(talk.session)[0].id, "Hi.")
    talk.feel(warmth=0.2, note="Funny.")
    model.add(ModelFailed("Down."))
    with pytest.raises(ModelFailed):
        engine.reply(talk.session, "Hi")
    export = engine.export_user("sam")
    (path := tmp_path / "sam.json").write_text(json.dumps(export))
    engine.delete_user("sam")
    monkeypatch.setenv("FONDLY_DATABASE_URL", database_url)
    fondly("import", path)
    again = engine.export_user("sam")
    assert [again[part] for part in ("conversations", "relations")] == [
        export["conversations"],
        export["relations"],
    ]
    assert engine.list_facts("sam")[0].yearly


def test_they_still_work_when_it_is_imported_for_someone_else(
    talk, engine, database_url, tmp_path, monkeypatch
):
    engine.add_fact("sam", "Birthday is on 2 April.")
    talk.feel(note="Polite.")
    talk.feel(note="Rude.")
    (path := tmp_path / "sam.json").write_text(json.dumps(engine.export_user("sam")))
    engine.create_user("kim", timezone="America/Los_Angeles")
    monkeypatch.setenv("FONDLY_DATABASE_URL", database_url)
    fondly("import", path, "--user", "kim")
    engine.regenerate(engine.open_session(talk.agent, "kim").id)
    assert engine.get_relation(talk.agent, "kim").note == "Polite."
    assert "Every year on 2 April" in talk.model.requests[-1].messages[0].content
