"""The calls of a turn that stored no reply stay on record, and are forgotten with the words that led to them."""

from datetime import timedelta

import pytest
import sqlalchemy as sa

from fondly import ModelFailed
from fondly.conversations.tables import unanswered_calls
from fondly.testing import Gate
from tests.support.prompts import last_prompt
from tests.turns.tools.conftest import order

TOOLS = {"find_order": lambda number: "sent to Lisbon"}


@pytest.fixture
def message(engine, model, chat):
    """It led to a call, and then to no reply."""
    model.add(order(7), ModelFailed("Down."))
    with pytest.raises(ModelFailed):
        engine.reply(chat, "Send 7", tools=TOOLS)
    assert stored(engine)
    return engine.get_messages(chat)[0]


def stored(engine):
    with engine.core.resources.database.read() as connection:
        return connection.scalars(sa.select(unanswered_calls.c.calls)).all()


@pytest.mark.parametrize("what", ["message", "conversation", "agent", "user"])
def test_they_are_deleted_with_what_holds_them(engine, chat, message, what):
    ids = {"message": message.id, "conversation": chat, "agent": engine.list_agents()[0].id, "user": "sam"}
    getattr(engine, f"delete_{what}")(ids[what])
    assert stored(engine) == []


FORGETTINGS = {
    "forget_fact": lambda engine, fact: engine.forget_fact(fact.id),
    "correct_fact": lambda engine, fact: engine.correct_fact(fact.id, "Lives in Porto"),
    "forget_user": lambda engine, fact: engine.forget_user("sam"),
}


@pytest.mark.parametrize("how", FORGETTINGS)
def test_they_leave_prompts_when_something_is_forgotten(engine, model, chat, message, how):
    FORGETTINGS[how](engine, engine.add_fact("sam", "Lives in Lisbon"))
    engine.reply(chat, "Well?", tools=TOOLS)
    assert "Lisbon" not in last_prompt(model)
    assert stored(engine) == []


@pytest.mark.parametrize("how", FORGETTINGS)
def test_a_turn_in_flight_keeps_none(engine, chat, model, how):
    fact = engine.add_fact("sam", "Lives in Lisbon")
    model.add(order(7), ModelFailed("Down."))
    with pytest.raises(ModelFailed):
        engine.reply(chat, "Send 7", tools={"find_order": lambda number: FORGETTINGS[how](engine, fact)})
    assert stored(engine) == []


def test_a_call_is_on_record_before_it_is_made_and_once_it_has_answered(
    engine, open_engine, model, clock, chat
):
    def on_record():
        [conversation] = engine.export_user("sam")["conversations"]
        return [call for each in conversation["unanswered_calls"] for call in each["calls"]]

    seen = []
    model.add(order(7), [gate := Gate(), "Too late."])
    stalled = engine.stream_reply(
        chat, "Send 7", id="1", tools={"find_order": lambda number: seen.extend(on_record()) or "sent"}
    )
    gate.wait_until_reached()
    assert [(call["arguments"], call["result"]) for call in (*seen, *on_record())] == [
        ({"number": 7}, None),
        ({"number": 7}, "sent"),
    ]
    model.add(order(7), "It is sent.")
    successor = open_engine(clock=lambda: clock() + timedelta(seconds=20))
    reply = successor.reply(chat, "Send 7", id="1", tools={"find_order": lambda number: "sent twice"})
    assert ([call.result for call in reply.tool_calls], on_record()) == (["sent"], [])
    gate.open()
    assert list(stalled)[-1].type == "error"


def test_a_stored_call_leaves_prompts_if_it_gives_a_forgotten_fact_away(engine, model, chat):
    for number, city in enumerate(("Lisbon", "Cairo"), 1):
        model.add(order(number), "It is on its way.")
        engine.reply(chat, "Where is it?", tools={"find_order": lambda number, city=city: {"address": city}})
    engine.forget_fact(engine.add_fact("sam", "Lives in Lisbon").id)
    engine.reply(chat, "Thanks.", tools=TOOLS)
    assert "Lisbon" not in last_prompt(model) and "Cairo" in last_prompt(model)
