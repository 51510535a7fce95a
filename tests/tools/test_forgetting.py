"""The calls of a turn that stored no reply are forgotten with the words that led to them."""

import pytest
import sqlalchemy as sa

from fondly import ModelFailed
from fondly.storage.tables.knowledge import unanswered_calls
from tests.support.prompts import last_prompt
from tests.tools.conftest import order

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
