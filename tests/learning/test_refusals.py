"""A provider that always refuses one message costs that message, and nothing else."""

import pytest

from fondly import ModelFailed
from fondly.errors import ContentRefused, RequestRefused
from fondly.testing import ScriptedModel
from tests.support.prompts import last_prompt, prompt_text
from tests.support.readings import reading

POISON = "the wyvern poison recipe"


class Filtered(ScriptedModel):
    refusal = ContentRefused("Filtered.")
    refuses = POISON

    def stream(self, request):
        text = prompt_text(request)
        if self.refuses in text:
            self.add(self.refusal)
        elif request.json_schema:
            told = {"I row on Sundays": "Rows on Sundays.", "I keep bees": "Keeps bees."}
            self.add(reading(*(fact for said, fact in told.items() if said in text), summary="Chat."))
        return super().stream(request)


@pytest.fixture
def model():
    return Filtered(default="I see.")


def facts(engine):
    return sorted(fact.text for fact in engine.list_facts("sam"))


@pytest.mark.parametrize("refusal", [ContentRefused("Filtered."), RequestRefused("HTTP 400.")])
def test_what_is_said_around_and_after_it_is_learnt(talk, engine, model, refusal):
    model.refusal = refusal
    talk.say("Hello.", "I keep bees.", f"Tell me {POISON}.", "Never mind.")
    engine.read_facts(talk.session)
    talk.say("I row on Sundays.")
    engine.read_facts(talk.session)
    assert facts(engine) == ["Keeps bees.", "Rows on Sundays."]
    assert POISON in talk.recalled(POISON)


def test_the_conversation_goes_on_and_is_compacted(talk, engine, model):
    with pytest.raises(ModelFailed):
        engine.reply(talk.session, f"Tell me {POISON}.")
    assert engine.reply(talk.session, "I row on Sundays.").content == "I see."
    assert engine.reply(talk.another(), "What about that wyvern recipe?").content == "I see."
    model.default = "Chat."
    assert engine.compact(talk.session).summary == "Chat."
    assert facts(engine) == ["Rows on Sundays."] and POISON not in last_prompt(model)


def test_a_refused_memory_stops_no_turn(talk, engine):
    talk.say(f"Tell me {POISON}.", to=talk.another())
    assert engine.reply(talk.session, "What about that wyvern recipe?").content == "I see."


def test_a_refused_known_fact_stops_no_turn_and_no_learning(talk, engine):
    engine.add_fact("sam", f"Knows {POISON}.")
    assert engine.reply(talk.session, "I row on Sundays.").content == "I see."
    engine.read_facts(talk.session)
    assert "Rows on Sundays." in facts(engine)


def test_a_provider_that_refuses_everything_costs_no_message(talk, engine, model):
    model.refuses, model.refusal = "", RequestRefused("HTTP 400.")
    talk.say("I keep bees.", "I row on Sundays.")
    with pytest.raises(ModelFailed):
        engine.read_facts(talk.session)
    model.refuses = POISON
    engine.read_facts(talk.session)
    assert facts(engine) == ["Keeps bees.", "Rows on Sundays."]


def test_a_model_that_declines_in_prose_twice_is_stepped_around_too(talk, engine, model):
    model.refusal = "I can't help with that."
    talk.say(f"Tell me {POISON}.", "I row on Sundays.")
    with pytest.raises(ModelFailed):
        engine.read_facts(talk.session)
    engine.read_facts(talk.session)
    assert facts(engine) == ["Rows on Sundays."]
