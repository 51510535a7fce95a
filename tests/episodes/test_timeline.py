"""A person's history as episodes, and the titles that a model gives them."""

import asyncio
import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from fondly import InvalidInput, ModelFailed, NotFound
from tests.support.commands import fondly
from tests.support.importing import restore
from tests.support.prompts import last_prompt

NEW_YEAR = datetime(2024, 1, 1, tzinfo=UTC)
TRIP = {
    3: "We're planning a trip to Lisbon in February.",
    12: "Lisbon was wonderful, we rode the trams every day.",
}
BUG = {4: "The deploy script keeps failing on the staging server.", 8: "Fixed the deploy script at last."}
LOSS = {97: "Dad passed away this morning.", 104: "The funeral was yesterday. I miss my father so much."}
POTTERY = {150: "Empecé clases de cerámica los martes.", 157: "Hoy hice un cuenco en la clase de cerámica."}
WRITTEN = json.dumps({"title": "A trip to Lisbon", "summary": "They rode the trams."})


def day(number):
    return NEW_YEAR + timedelta(days=number)


def tell(engine, said, conversation=None):
    conversation = conversation or engine.create_conversation("sam").id
    messages = [{"role": "user", "content": text, "created_at": day(at)} for at, text in sorted(said.items())]
    return engine.add_messages(conversation, messages)


def write_titles(engine):
    asyncio.run(engine.core.background.run_once())


def shown(engine, **wanted):
    return " ".join(each.model_dump_json() for each in engine.timeline("sam", **wanted))


@pytest.fixture
def titled(engine, model):
    said = tell(engine, TRIP)
    engine.timeline("sam")
    model.add(WRITTEN)
    write_titles(engine)
    return said


def test_a_history_falls_into_dated_episodes_with_weights(door, model):
    tell(door, {0: "hi", **TRIP, **BUG, **LOSS, **POTTERY})
    trip, bug, loss, pottery = found = door.timeline("sam")
    for episode, said in zip(found, (TRIP, BUG, LOSS, POTTERY), strict=True):
        assert (episode.started_at, episode.ended_at) == (day(min(said)), day(max(said)))
        assert episode.highlights == list(said.values()) and episode.title in " ".join(said.values())
    assert 1 >= loss.weight > max(trip.weight, bug.weight, pottery.weight) > 0
    assert door.timeline("sam", day(10), day(100)) == [trip, loss]
    assert model.requests == []


def test_one_sitting_is_cut_where_its_subject_changes(engine):
    garden = (
        "The {} seedlings in my vegetable garden need compost, watering and plenty of sunshine all spring."
    )
    taxes = "My accountant says the {} tax return must list every invoice, receipt and deductible business expense."
    texts = [*map(garden.format, ("tomato", "bean", "leek", "pea")), *map(taxes.format, range(2020, 2024))]
    turns = [
        {"role": role, "content": said}
        for text in texts
        for role, said in (("user", text), ("assistant", "I see."))
    ]
    ids = [each.id for each in engine.add_messages(engine.create_conversation("sam").id, turns)]
    assert [each.message_ids for each in engine.timeline("sam")] == [ids[:8], ids[8:]]


def test_an_empty_history_and_bad_questions(engine):
    engine.add_message(
        engine.create_conversation("sam").id, role="assistant", content="Shall we talk about Lisbon today?"
    )
    engine.create_user("lee")
    assert engine.timeline("sam") == engine.timeline("lee") == []
    with pytest.raises(InvalidInput, match="since"):
        engine.timeline("sam", day(2), day(1))
    for wrong in ({"user_id": "nobody"}, {"user_id": "sam", "agent_id": "agt_none"}):
        with pytest.raises(NotFound):
            engine.timeline(**wrong)


def test_a_weighty_fact_adds_weight(talk, engine):
    talk.say("By the way, I am allergic to walnuts.")
    [before] = engine.timeline("sam")
    talk.learn("Is allergic to walnuts.")
    assert engine.timeline("sam")[0].weight > before.weight


def test_a_title_is_written_once_and_again_when_the_episode_has_grown(engine, model, titled):
    [episode] = engine.timeline("sam")
    assert (episode.title, episode.summary) == ("A trip to Lisbon", "They rode the trams.")
    write_titles(engine)
    assert len(model.requests) == 1 and f"[2024-01-04] User: {TRIP[3]}" in last_prompt(model)
    tell(engine, {14: "I miss Lisbon and its trams. The hotel password is tulip42."})
    assert engine.timeline("sam")[0].title == "A trip to Lisbon"
    model.add(WRITTEN.replace("A trip to", "Missing"))
    write_titles(engine)
    assert engine.timeline("sam")[0].title == "Missing Lisbon" and "tulip42" not in last_prompt(model)


def test_titles_come_by_themselves_in_the_background(open_engine, model):
    engine = open_engine(
        background=True, limits={"agents": {"memory": {"facts": {"read_after_quiet_seconds": 10**9}}}}
    )
    tell(engine, TRIP)
    model.add(WRITTEN)
    deadline = time.monotonic() + 60
    while engine.timeline("sam")[0].summary is None:
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize(("answer", "calls"), [("I would rather not.", 1), (ModelFailed("It is down."), 2)])
def test_a_model_that_fails_is_asked_again_but_not_one_that_declines(engine, model, answer, calls):
    tell(engine, TRIP)
    model.add(answer)
    for _ in range(2):
        assert engine.timeline("sam")[0].title in TRIP.values()
        write_titles(engine)
    assert len(model.requests) == calls


def test_what_is_kept_to_an_agent_is_in_no_other_timeline(engine, model):
    agent = engine.create_agent(name="Ada", facts_scope="agent", extract_facts=False).id
    tell(engine, {3: TRIP[3]})
    tell(engine, {12: TRIP[12]}, engine.open_session(agent, "sam").id)
    engine.update_agent(agent, facts_scope="person")
    assert len(engine.timeline("sam", agent_id=agent)[0].message_ids) == 2
    model.add(WRITTEN)
    write_titles(engine)
    assert "They rode" in shown(engine, agent_id=agent)
    assert "Lisbon" in shown(engine) and "trams" not in shown(engine)


REMOVALS = {
    "message": lambda engine, said: engine.delete_message(said.id),
    "conversation": lambda engine, said: engine.delete_conversation(said.conversation_id),
    "fact": lambda engine, said: engine.forget_fact(
        engine.add_fact("sam", "Rode the trams in Lisbon every day.").id
    ),
    "everything": lambda engine, said: engine.forget_user("sam"),
}


@pytest.mark.parametrize("removed", REMOVALS)
def test_what_is_forgotten_leaves_episodes_and_titles_for_good(engine, titled, removed, tmp_path):
    (tmp_path / "sam.json").write_text(json.dumps(engine.export_user("sam")))
    REMOVALS[removed](engine, titled[1])
    restore(engine, tmp_path / "sam.json")
    assert "trams" not in shown(engine) and engine.export_user("sam")["episode_titles"] == []


def test_a_title_in_flight_brings_nothing_back(engine, model):
    said = tell(engine, TRIP)
    engine.timeline("sam")

    def delete_meanwhile(request):
        engine.delete_message(said[1].id)
        return WRITTEN

    model.add(delete_meanwhile)
    write_titles(engine)
    assert len(model.requests) == 1 and engine.export_user("sam")["episode_titles"] == []


def test_a_timeline_travels_in_an_export(engine, titled, tmp_path):
    before = engine.timeline("sam")
    (tmp_path / "sam.json").write_text(json.dumps(engine.export_user("sam")))
    engine.delete_user("sam")
    restore(engine, tmp_path / "sam.json")
    assert engine.timeline("sam") == before and before[0].summary


@pytest.mark.slow
def test_the_command_prints_a_line_for_each(engine, titled, database_url):
    printed = fondly(
        "timeline", "--user", "sam", env=os.environ | {"FONDLY_DATABASE_URL": database_url}
    ).stdout
    assert "[2024-01-04 to 2024-01-13, weight 0." in printed and "A trip to Lisbon" in printed
