"""What differs in a turn on the embedded model, with a script in its place."""

import json

import pytest

from fondly.testing import ScriptedModel
from fondly.turns.wording import ADMIT_IGNORANCE


class SmallScript(ScriptedModel):
    async def warm(self, messages):
        self.warmed = messages

    async def continue_text(self, prompt, **options):
        raise AssertionError("A turn completes no plain text.")


@pytest.fixture
def model():
    return SmallScript(default="I see.")


@pytest.mark.parametrize(
    ("question", "told_to_admit"),
    [
        ("What car do I drive?", True),
        ("What's my dog called?", False),
        ("Where do I live?", False),
        ("What should I cook?", False),
    ],
)
def test_it_is_told_to_admit_ignorance_only_when_nothing_answers(engine, model, question, told_to_admit):
    session = engine.open_session(engine.create_agent(name="Ada").id, "sam").id
    engine.add_fact("sam", "Lives in Porto.")
    engine.reply(session, "I have a beagle called Toast.")
    engine.reply(session, question)
    system, *_, last = model.requests[-1].messages
    assert last.content.endswith(ADMIT_IGNORANCE) == told_to_admit
    assert "The user lives in Porto." in system.content


@pytest.mark.parametrize(
    ("doing", "warmth"),
    [("being kind to me", 0.15), ("insulting me", -0.2), ("chatting", 0), ("nonsense", 0)],
)
def test_mood_and_relation_come_from_a_schema_after_the_reply(engine, model, doing, warmth):
    agent = engine.create_agent(name="Ada", emotion_enabled=True, relation_enabled=True).id
    model.add("Well.", json.dumps({"user": doing, "me": "very touched"}))
    reply = engine.reply(engine.open_session(agent, "sam").id, "Hello")
    assert (reply.content, reply.mood) == ("Well.", None if doing == "nonsense" else "touched")
    assert engine.get_relation(agent, "sam").warmth == warmth
    assert not model.requests[0].tools and model.requests[1].json_schema
