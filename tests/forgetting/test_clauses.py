"""A forgotten clause goes, and the rest of its message stays."""

import pytest

from fondly.recall.tables import memories
from tests.support.prompts import last_prompt


def stored(engine, *columns):
    with engine.core.resources.database.read() as connection:
        return connection.execute(
            memories.select().order_by("seq").with_only_columns(*memories.c[columns])
        ).all()


@pytest.mark.parametrize(
    ("said", "left"),
    [
        ("i live in tucson, also my bike got a flat", "my bike got a flat"),
        ("My bike got a flat, and I live in Tucson.", "My bike got a flat."),
        ("I bake bread, I live in Tucson and I play the cello.", "I bake bread and I play the cello."),
        ("I bake bread.\n\nI live in Tucson. I play the cello.", "I bake bread.\n\nI play the cello."),
        ("im in tucson btw. whats a good podcast", "whats a good podcast"),
        ("Vivo en Tucson y toco el violín.", "toco el violín."),
        ("我喜欢做面包，我住在Tucson。", "我喜欢做面包。"),
    ],
)
def test_the_rest_of_the_message_stays_with_no_debris(talk, engine, model, said, left):
    talk.say(said)
    engine.forget_fact(engine.add_fact("sam", "Lives in Tucson.").id)
    assert stored(engine, "text") == [(left,)]
    talk.prompt()
    assert (model.requests[-1].messages[1].content + "\n").startswith(left + "\n")


@pytest.mark.each_database
def test_what_is_stored_is_what_the_rest_alone_would_give(talk, engine):
    talk.say("I bake bread. I'm so scared of my cancer operation on 2 April 2025!", "I bake bread.")
    before = stored(engine, "seq", "message_id")
    engine.forget_fact(engine.add_fact("sam", "Has cancer.").id)
    cut, plain = stored(engine, "text", "terms", "vector", "tokens", "token_count", "emotions")
    assert cut == plain and stored(engine, "seq", "message_id") == before


def test_two_forgettings_take_two_clauses_of_one_message(talk, engine):
    talk.say("I live in Leeds, I keep bees and I play the cello.")
    for fact in talk.learn("Lives in Leeds.", "Keeps bees.", "Plays the cello.")[:2]:
        engine.forget_fact(fact.id)
    assert stored(engine, "text") == [("I play the cello.",)]


def test_the_rest_is_still_read_for_facts(talk, engine):
    talk.say("I live in Leeds and I play the cello.")
    engine.forget_fact(engine.add_fact("sam", "Lives in Leeds.").id)
    assert [fact.text for fact in talk.learn("Plays the cello.")] == ["Plays the cello."]
    assert "Leeds" not in last_prompt(talk.model)


@pytest.mark.parametrize(
    ("asked", "said"),
    [("Hello.", "I live in Leeds, my PIN is 4821"), ("What is your PIN?", "4821, I live in Leeds")],
)
def test_a_secret_in_the_rest_is_not_unmasked(talk, engine, asked, said):
    talk.say(asked, role="assistant")
    talk.say(said)
    masked = "4821" not in str(stored(engine, "text"))
    engine.forget_fact(engine.add_fact("sam", "Lives in Leeds.").id)
    assert masked and not any(word in str(stored(engine, "text")) for word in ("4821", "Leeds"))


def test_another_fact_on_the_same_name_stays(talk, engine):
    talk.say("i live in tucson", "my sister runs a bakery in tucson")
    engine.add_fact("sam", "Their sister runs a bakery in Tucson.")
    engine.forget_fact(engine.add_fact("sam", "Lives in Tucson.").id)
    assert stored(engine, "text") == [("my sister runs a bakery in tucson",)]


def test_nothing_gives_a_forgotten_greyhound_away(talk, engine):
    talk.say("i have a greyhound called biscuit, also i work nights")
    talk.say("Biscuit is a lovely name! Greyhounds are such gentle dogs.", role="assistant")
    talk.say("took the dog to the vet today", "my oven is broken")
    talk.say("How is Biscuit?", role="assistant", to=talk.another())
    engine.forget_fact(talk.learn("Has a greyhound called Biscuit.")[0].id)
    left = (talk.recalled("do i have any pets?") + talk.prompt("do i have any pets?")).lower()
    assert [word for word in ("biscuit", "greyhound", "dog", "vet ") if word in left] == []
    assert "i work nights" in left and "my oven is broken" in left


@pytest.mark.slow
def test_an_old_mention_is_found_in_a_history_too_long_to_judge_whole(talk, engine, monkeypatch):
    monkeypatch.setattr("fondly.forgetting.shortlist._LIKELY", 4)
    monkeypatch.setattr("fondly.forgetting.shortlist._RECENT", 2)
    talk.say("Soy diabético.", *(f"Filler line {n}." for n in range(20)))
    talk.say(*(f"My diabetes was bad on day {n}." for n in range(8)), to=talk.another())
    talk.say(*(f"Filler line {n}." for n in range(20)))
    engine.forget_fact(engine.add_fact("sam", "Has diabetes.").id)
    assert [text[:6] for (text,) in stored(engine, "text")] == ["Filler"] * 40


@pytest.mark.slow
def test_a_long_history_keeps_what_only_resembles_the_fact(talk, engine):
    alike = ("My knee is swollen so I should see a doctor", "The hospital car park was full")
    talk.say(*alike, *(f"Filler line {n}." for n in range(300)), to=talk.another())
    talk.say("I work as a nurse", "night shifts at the hospital are hard")
    engine.forget_fact(engine.add_fact("sam", "Works as a nurse.").id)
    assert [text for (text,) in stored(engine, "text") if not text.startswith("Filler")] == [*alike]


def test_a_name_typed_in_lower_case_is_still_the_name(talk, engine):
    talk.say("my volvo wont start", "i collect stamps")
    engine.forget_fact(engine.add_fact("sam", "Drives a red Volvo.").id)
    assert stored(engine, "text") == [("i collect stamps",)]
