"""A clock that was wrong for a moment leaves no lasting harm."""

from datetime import timedelta

from fondly.testing import Gate
from tests.support.readings import reading
from tests.support.server import eventually


def test_messages_after_a_jump_have_the_true_date(talk, clock):
    today = clock().date()
    clock.advance(days=364)
    talk.say("One.")
    clock.advance(days=-364)
    assert [each.created_at.date() for each in (*talk.say("Two."), *talk.say("Three."))] == [today] * 2


def test_what_was_said_during_a_jump_is_read_and_can_be_replaced(talk, engine, open_engine, model, clock):
    clock.advance(days=364)
    talk.say("I live in Leeds.")
    clock.advance(days=-364)
    model.add(reading("Lives in Leeds."))
    with open_engine(background=True):
        eventually(lambda: engine.list_facts("sam"))
    talk.say("I moved to Porto.")
    assert [fact.text for fact in talk.learn(("Lives in Porto.", "Lives in Leeds."))] == ["Lives in Porto."]


def test_a_lease_taken_during_a_jump_blocks_no_turn(talk, engine, open_engine, model, clock):
    model.add([gate := Gate(), "Late."])
    stalled = open_engine(clock=lambda: clock() + timedelta(days=364)).stream_reply(talk.session, "One.")
    gate.wait_until_reached()
    assert engine.reply(talk.session, "Two.").content == "I see."
    gate.open()
    assert list(stalled)[-1].type == "error"
