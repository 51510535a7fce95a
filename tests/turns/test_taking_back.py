"""Regenerating a reply, and editing a message."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from fondly import Conflict, ForgottenMeanwhile, InvalidInput, ModelFailed, NotFound
from fondly.models.chat import ToolRequest
from fondly.testing import Gate
from tests.support.prompts import last_prompt
from tests.support.readings import reading


def contents(door, session):
    return [each.content for each in door.get_messages(session)]


def said(talk, text):
    """Takes a turn, and returns the id of the person's message."""
    talk.engine.reply(talk.session, text)
    return talk.engine.get_messages(talk.session)[-2].id


def facts(engine):
    return [fact.text for fact in engine.list_facts("sam")]


def test_a_reply_is_replaced_and_a_message_edited(door, model):
    session = door.open_session(door.create_agent(name="Ada").id, "sam").id
    model.add("Try the oysters.", "Try the soup.", "Then fish.", "Try tofu.")
    door.reply(session, "What should I eat in Boston?")
    assert door.regenerate(session).content == "Try the soup."
    assert "oysters" not in last_prompt(model)
    door.reply(session, "And afterwards?")
    first = door.get_messages(session)[0]
    assert door.edit_message(first.id, "What should I eat in Denver?").content == "Try tofu."
    assert not any(word in last_prompt(model) for word in ("Boston", "soup", "afterwards"))
    assert contents(door, session) == ["What should I eat in Denver?", "Try tofu."]
    assert door.get_message(first.id).edited_at and not first.edited_at
    assert "Denver" in door.recall("sam", query="eat in Boston or Denver, oysters or soup").text
    assert not any(word in json.dumps(door.export_user("sam")) for word in ("Boston", "oysters", "soup"))
    assert "Boston" not in door.recall("sam", query="What should I eat in Boston?").text


def test_what_cannot_be_taken_back_is_refused(door):
    session = door.open_session(door.create_agent(name="Ada", first_message="Hi.").id, "sam").id
    with pytest.raises(Conflict, match="empty"):
        door.regenerate(session)
    line = door.greet(session)
    with pytest.raises(Conflict):
        door.regenerate(session)
    with pytest.raises(InvalidInput, match="reply"):
        door.edit_message(line.id, "Bye.")
    with pytest.raises(NotFound):
        door.edit_message("msg_unknown", "Bye.")
    door.add_message(session, role="user", content="Help!")
    door.add_message(session, role="assistant", name="Dana", content="A colleague here.")
    with pytest.raises(Conflict):
        door.regenerate(session)
    door.reply(session, "I keep bees.")
    door.forget_user("sam")
    with pytest.raises(ForgottenMeanwhile):
        door.regenerate(session)


def test_facts_that_came_only_from_it_go_and_what_they_replaced_stands_again(talk, engine, model):
    said(talk, "I live in Boston. I have a car. I play the cello.")
    talk.learn("Lives in Boston.", "Has a car.", "Plays the cello.")
    typo = said(talk, "I moved to Denver. I sold my car. I play the cello.")
    talk.learn(("Lives in Denver.", "Lives in Boston."), (None, "Has a car."), "Plays the cello.")
    said(talk, "I moved to Austin.")
    talk.learn(("Lives in Austin.", "Lives in Denver."))
    assert facts(engine) == ["Plays the cello.", "Lives in Austin."]
    engine.edit_message(typo, "I keep bees.")
    assert "Lives in Boston." in last_prompt(model)
    assert not any(city in last_prompt(model) for city in ("Denver", "Austin"))
    assert facts(engine) == ["Lives in Boston.", "Has a car.", "Plays the cello."]
    assert engine.list_facts("sam", include_replaced=True) == engine.list_facts("sam")
    assert engine.list_facts("sam", source_message_id=typo) == []
    assert "Lives in Boston." in talk.recalled("Where do I live?")
    assert talk.learn("Keeps bees.")[-1].source_message_ids == [typo]


def test_an_old_fact_stays_replaced_if_another_conversation_has_moved_on(talk, engine, clock):
    said(talk, "I live in Boston.")
    talk.learn("Lives in Boston.")
    typo = said(talk, "I moved to Denver.")
    talk.learn(("Lives in Denver.", "Lives in Boston."))
    clock.advance(days=1)
    talk.say("I moved to Austin.", to=(other := talk.another()))
    [austin] = talk.learn(("Lives in Austin.", "Lives in Denver."), of=other)
    engine.edit_message(typo, "Hello.")
    assert [fact.replaced_by for fact in engine.list_facts("sam", include_replaced=True)] == [austin.id, None]


@pytest.mark.parametrize("take_back", ["regenerate", "edit"])
def test_a_summary_that_covers_it_goes(talk, engine, model, take_back):
    said(talk, "I have been wondering about dinner for a good long while.")
    asked = said(talk, "What should I eat in Boston?")
    model.add("They chose oysters.")
    engine.compact(talk.session, extract_facts=False)
    engine.regenerate(talk.session) if take_back == "regenerate" else engine.edit_message(asked, "In Denver?")
    for prompt in (last_prompt(model), talk.prompt()):
        assert "oysters" not in prompt and "wondering about dinner" in prompt


def test_relation_changes_are_undone_one_by_one(talk, engine, model):
    def relation():
        found = engine.get_relation(talk.agent, "sam")
        return found.warmth, found.note, found.turns, found.recorded

    talk.feel(warmth=0.1, note="Polite.")
    talk.feel(warmth=0.2, note="Funny.")
    talk.feel(warmth=-0.5, note="Rude.")
    engine.regenerate(talk.session)
    assert "Rude" not in last_prompt(model) and "Funny" in last_prompt(model)
    assert relation() == (0.3, "Funny.", 3, 2)
    engine.edit_message(engine.get_messages(talk.session)[2].id, "Hi.")
    assert relation() == (0.1, "Polite.", 2, 1)


def test_no_note_from_before_something_was_forgotten_returns(talk, engine):
    talk.feel(note="Keeps bees.")
    talk.feel(note="Funny.")
    engine.forget_fact(engine.add_fact("sam", "Keeps bees.").id)
    engine.regenerate(talk.session)
    assert engine.get_relation(talk.agent, "sam").note is None


@pytest.mark.parametrize("failure", [ModelFailed("Down."), ["Half a", ModelFailed("Broke off.")]])
def test_nothing_is_lost_if_the_model_fails(talk, engine, model, failure):
    asked = said(talk, "I live in Boston.")
    talk.learn("Lives in Boston.")
    talk.feel(warmth=0.2)

    def stored():
        export = engine.export_user("sam")
        return export["conversations"][0]["messages"], export["facts"], export["relations"]

    before = stored()
    for take_back in (lambda: engine.regenerate(talk.session), lambda: engine.edit_message(asked, "Hi.")):
        model.add(failure)
        with pytest.raises(ModelFailed):
            take_back()
    assert stored() == before


def test_stopped_before_a_word_the_old_reply_stays_but_an_edit_is_made(talk, engine, model):
    asked = said(talk, "Helo")
    for take_back, left in [
        (lambda: engine.regenerate(talk.session), ["Helo", "I see."]),
        (lambda: engine.edit_message(asked, "Hello"), ["Hello"]),
    ]:
        model.add([gate := Gate()])
        with ThreadPoolExecutor() as pool:
            running = pool.submit(take_back)
            gate.wait_until_reached()
            engine.interrupt(talk.session)
        assert isinstance(running.exception(), Conflict) and contents(engine, talk.session) == left


def test_a_reading_in_flight_writes_nothing_of_it(talk, engine, model):
    typo = said(talk, "I live in Boston.")
    model.add([gate := Gate(), reading("Lives in Boston.")])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(engine.read_facts, talk.session)
        gate.wait_until_reached()
        engine.edit_message(typo, "I live in Denver.")
        gate.open()
    assert isinstance(running.exception(), ForgottenMeanwhile) and facts(engine) == []


def test_mending_a_typo_brings_back_nothing_forgotten(talk, engine, model):
    asked = said(talk, "I keep bees. I play the chello.")
    engine.forget_fact(talk.learn("Keeps bees.")[0].id)
    engine.edit_message(asked, "Well. I keep bees. I play the cello.")
    assert "cello" in last_prompt(model) and "bees" not in last_prompt(model) + talk.recalled("bees")


def test_an_unprompted_reply_is_written_afresh(talk, engine, model):
    model.add("Your parcel is coming.", "It has shipped!")
    engine.nudge(talk.session, "Order 5512 has shipped.")
    assert engine.regenerate(talk.session).unprompted
    assert "Your parcel is coming." in last_prompt(model)
    assert contents(engine, talk.session) == ["It has shipped!"]


def book(seats):
    return ToolRequest("call_1", "book", json.dumps({"seats": seats}))


def test_no_tool_is_called_twice(door, model):
    session = door.open_session(door.create_agent(name="Ada", tools=[{"name": "book"}]).id, "sam").id
    booked = []
    tools = {"book": lambda seats: booked.append(seats) or f"Table for {seats}."}
    model.add(book(2), "Booked.", book(2), "All set.", book("two"), "Done.")
    door.reply(session, "A tabel for two.", tools=tools)
    assert [call.result for call in door.regenerate(session, tools=tools).tool_calls] == ["Table for 2."]
    assert "already been called" in door.regenerate(session, tools=tools).tool_calls[-1].error
    asked = door.get_messages(session)[0].id
    model.add(book(2), "Booked.", book(3), "Changed.")
    door.edit_message(asked, "A table for two.", tools=tools)
    assert booked == [2]
    calls = door.edit_message(asked, "A table for three.", tools=tools).tool_calls
    assert booked == [2, 3] and [call.result for call in calls if call.result] == [
        "Table for 2.",
        "Table for 3.",
    ]


def test_nor_one_that_a_later_dropped_turn_had_called(engine, model):
    session = engine.open_session(engine.create_agent(name="Ada", tools=[{"name": "book"}]).id, "sam").id
    booked = []
    tools = {"book": lambda seats: booked.append(seats) or "Yes."}
    model.add("Hello.", book(2), "Booked.", book(2), "Still booked.")
    for text in ("Hi", "A table for two."):
        engine.reply(session, text, tools=tools)
    reply = engine.edit_message(engine.get_messages(session)[0].id, "Hi, a table for two.", tools=tools)
    assert (booked, reply.tool_calls[0].result) == ([2], "Yes.")


def test_the_person_takes_back_by_route_and_by_socket(sam, session, model):
    model.add("One.", "Two.", "Three.", "Four.", "Five.")
    sam.say(session, "Helo")
    path, asked = f"/v1/agent/sessions/{session}", sam.messages(session)[0]["id"]
    assert sam.expect(200, "POST", f"{path}/regenerate")["message"]["content"] == "Two."
    old = sam.expect(200, "PATCH", f"{path}/messages/{asked}", {"text": "Hello"})["message"]
    stream = sam.connect(session)
    stream.send("regenerate")
    assert stream.until()[-2] == {"type": "message.deleted", "message_id": old["id"]}
    stream.send("edit", message_id="msg_unknown", text="Hi")
    assert stream.receive()["code"] == "not_found"
    stream.send("edit", message_id=asked, text="Hi")
    assert [each["type"] for each in stream.until()[-3:]] == [
        "message.updated",
        "message.deleted",
        "turn.end",
    ]
    assert sam.contents(session) == ["Hi", "Five."]


def test_a_reply_elsewhere_that_repeats_the_old_words_leaves_recall_too(talk, engine, model, clock):
    typo = said(talk, "I work as a dentist. My greyhound is called Biscuit.")
    clock.advance(days=1)
    model.add("You work as a dentist. Your greyhound is called Biscuit.")
    reply = engine.reply(talk.another(), "What do you know of me?")
    engine.edit_message(typo, "I work as a pilot. My greyhound is called Biscuit.")
    assert "dentist" not in last_prompt(model) + talk.recalled("Do I work as a dentist?")
    [(start, end)] = engine.export_user("sam")["conversations"][1]["messages"][1]["forgotten_spans"]
    assert reply.content[start:end].strip() == "You work as a dentist."
