"""A model's answer that is nearly JSON."""

import pytest

from fondly import ModelFailed


@pytest.mark.parametrize(
    "answer",
    [
        '{"facts": [{"text": "Keeps bees.",}, {"text": "Plays the cello."}]}',
        "Here you are: {'facts': [{'text': 'Keeps bees.'}, {'text': 'Plays the cello.'}]} Enjoy!",
        '{facts: [{"text": "Keeps bees."} {"text": "Plays the cello."}]}',
    ],
)
def test_slips_of_punctuation_are_repaired(talk, engine, model, answer):
    talk.say("I keep bees.", "I play the cello.")
    model.add(answer)
    engine.read_facts(talk.session)
    assert [fact.text for fact in engine.list_facts("sam")] == ["Keeps bees.", "Plays the cello."]


@pytest.mark.parametrize(
    "answer", ['{"facts": [{"text": "Keeps bees."}, {"text": "Plays', "They keep [bees] {I think}."]
)
def test_a_cut_answer_or_prose_leaves_the_messages_unread(talk, engine, model, answer):
    talk.say("I keep bees.", "I play the cello.")
    model.add(answer)
    with pytest.raises(ModelFailed):
        engine.read_facts(talk.session)
    assert len(talk.learn("Keeps bees.", "Plays the cello.")) == 2
