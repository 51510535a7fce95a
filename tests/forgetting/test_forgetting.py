"""The rows of the forgetting table, each through facts, recall, prompts, other processes and work in flight."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

from fondly import FondlyError, ForgottenMeanwhile, NotFound
from fondly.testing import Gate
from tests.support.prompts import last_prompt
from tests.support.readings import reading
from tests.support.server import eventually
from tests.support.talk import FILLER


@pytest.fixture
def leeds(talk):
    talk.say("I live in Leeds.", "I play the cello.")
    return talk.learn("Lives in Leeds.", "Plays the cello.")[0]


def test_forgetting_a_fact_marks_every_clause_that_says_it(talk, engine, leeds):
    unread, unrecalled = talk.another(), engine.create_conversation("sam", auto_create_memories=False).id
    talk.say("How is life in Leeds treating you?", role="assistant")
    for conversation in (unread, unrecalled):
        talk.say("my flat is in leeds", "I keep bees.", to=conversation)
    transcript = engine.get_messages(talk.session)
    engine.forget_fact(leeds.id)
    assert engine.get_messages(talk.session) == transcript
    assert "leeds" not in talk.recalled("Do I live in Leeds? Where is my flat?").lower()
    assert "leeds" not in talk.prompt("Where do I live?").lower() and "I play the cello." in last_prompt(
        talk.model
    )
    for conversation in (unread, unrecalled):
        assert [fact.text for fact in talk.learn("Lives in Leeds.", of=conversation)] == ["Plays the cello."]
        assert "leeds" not in last_prompt(talk.model).lower()


@pytest.mark.parametrize(
    ("fact", "goes", "stays"),
    [
        (
            "Is allergic to peanuts.",
            ["My peanut allergy flared up.", "Peanuts give me hives."],
            ["I love cashews.", "Hay fever again."],
        ),
        (
            "Has a dog called Toast.",
            ["Toast chewed my shoe."],
            ["I have a cat called Miso.", "The vet is closed today."],
        ),
        (
            "Sister Ana lives in Madrid.",
            ["Ana moved to Madrid.", "Flying to Madrid to see my sister."],
            ["Ana plays chess.", "My brother lives in Oslo."],
        ),
        (
            "Works as a nurse.",
            ["Being a nurse is tiring.", "I'm in nursing."],
            ["It works now.", "I work late on Fridays."],
        ),
        (
            "Works as a nurse at St Mary's Hospital.",
            ["You're a nurse.", "I've been a nurse for ten years."],
            ["I like tea."],
        ),
        ("Was born on 14 March 1990.", ["I was born in March 1990."], ["The conference is in March."]),
        ("Is pregnant.", ["I'm pregnant!", "My pregnancy is going well."], ["I am tired."]),
        (
            "Favourite colour is teal.",
            ["Teal is the best colour.", "I painted it teal, my favourite."],
            ["My favourite food is pizza."],
        ),
        ("对花生过敏", ["我对花生过敏"], ["我喜欢苹果"]),
    ],
)
def test_what_says_the_same_goes_and_the_rest_stays(talk, engine, fact, goes, stays):
    talk.say(*goes, *stays)
    engine.forget_fact(engine.add_fact("sam", fact).id)
    prompt = talk.prompt()
    assert [text for text in goes + stays if text in prompt] == stays


def test_only_the_clause_of_a_long_message_goes(talk, engine):
    talk.say("I keep bees. " + "Nothing much happened that week. " * 40 + "I live in Leeds.")
    engine.forget_fact(talk.learn("Lives in Leeds.")[0].id)
    assert "Leeds" not in talk.prompt() and "I keep bees." in last_prompt(talk.model)


def test_a_forgotten_facts_words_stay_nowhere_but_the_transcript(talk, engine, leeds):
    talk.feel(warmth=0.2, note="Proud of Leeds.")
    talk.summarise("A northerner.")
    engine.forget_fact(leeds.id)
    export = engine.export_user("sam")
    assert json.dumps(export).count("Leeds") == 1
    assert (export["conversations"][0]["summary"], export["relations"][0]["warmth"]) == (None, 0.2)


def test_a_dropped_summary_is_rebuilt_without_the_words(talk, engine, open_engine, leeds, model):
    talk.summarise("Lives in Leeds.")
    engine.forget_fact(leeds.id)
    model.add("A cellist.")
    open_engine(background=True)
    eventually(lambda: engine.export_user("sam")["conversations"][0]["summary"] == "A cellist.")
    assert "Leeds" not in last_prompt(model)


def test_correcting_forgets_the_old_words_and_keeps_the_new(talk, engine, leeds):
    talk.say("Actually I live in York.")
    engine.correct_fact(leeds.id, "Lives in York.")
    assert "Leeds" not in talk.prompt("Where do I live?") and "Actually I live in York." in last_prompt(
        talk.model
    )
    assert "Leeds" not in talk.recalled("Do I live in Leeds?")


def test_what_a_forgotten_fact_had_replaced_does_not_return(talk, engine, leeds):
    talk.say("I moved to Porto.")
    engine.forget_fact(talk.learn(("Lives in Porto.", "Lives in Leeds."))[-1].id)
    assert [fact.text for fact in engine.list_facts("sam")] == ["Plays the cello."]
    assert "Leeds" not in talk.recalled("Where do I live?")


def test_the_first_reaction_and_a_loose_note_go_with_the_fact(talk, engine):
    talk.say("I'm pregnant!")
    talk.say("Congratulations! When is the baby due?", role="assistant")
    [fact] = talk.learn("Is pregnant.")
    talk.feel(warmth=0.1, note="Shared her baby news.")
    engine.forget_fact(fact.id)
    assert "baby" not in talk.prompt()


def test_deleting_a_conversation_drops_the_note_unless_it_was_empty(talk, engine):
    talk.feel(warmth=0.1, note="Keeps bees.")
    for conversation, note in [(talk.another(), "Keeps bees."), (talk.session, None)]:
        engine.delete_conversation(conversation)
        assert engine.get_relation(talk.agent, "sam").note == note


def test_saying_it_again_later_teaches_it_again_but_older_history_does_not(talk, engine, leeds, clock):
    engine.forget_fact(leeds.id)
    engine.add_message(
        talk.session, role="user", content="I live in Leeds.", created_at=clock() - timedelta(days=9)
    )
    assert len(talk.learn("Lives in Leeds.")) == 1
    talk.say("I live in Leeds.")
    assert talk.learn("Lives in Leeds.")[-1].text == "Lives in Leeds."


def test_deleting_a_message_drops_its_memory_its_summary_and_its_facts(talk, engine, leeds):
    talk.summarise("A northerner.")
    engine.delete_message(engine.get_messages(talk.session)[0].id)
    assert "northerner" not in talk.prompt() and "I live in Leeds" not in last_prompt(
        talk.model
    ) + talk.recalled("Leeds")
    assert [fact.text for fact in engine.list_facts("sam")] == ["Plays the cello."]


def test_forgetting_a_person_starts_afresh_but_keeps_transcripts_and_counters(talk, engine, leeds, model):
    talk.feel(warmth=0.4, trust=0.4, disclosure=0.4, note="A cellist.")
    talk.summarise("A northerner.")
    transcript = engine.get_messages(talk.session)
    assert engine.forget_user("sam") == 2
    relation = engine.get_relation(talk.agent, "sam")
    assert (relation.warmth, relation.trust, relation.disclosure, relation.note, relation.turns) == (
        0,
        0,
        0,
        None,
        1,
    )
    assert (engine.get_messages(talk.session), talk.recalled("Leeds cello weather")) == (transcript, "")
    talk.prompt()
    [only] = model.requests[-1].messages[1:]
    assert only.content.endswith("Go on.") and "northerner" not in last_prompt(model)
    assert talk.learn("Lives in Leeds.") == [] and "weather" not in last_prompt(model)


def test_deleting_an_agent_takes_its_sessions_and_private_facts(talk, engine, leeds):
    engine.add_fact("sam", "Keeps bees.", agent_id=talk.agent)
    engine.delete_agent(talk.agent)
    assert [(fact.text, fact.agent_id) for fact in engine.list_facts("sam")] == [
        ("Lives in Leeds.", None),
        ("Plays the cello.", None),
    ]
    assert engine.list_conversations("sam") == engine.export_user("sam")["relations"] == []


DELETIONS = {
    "message": lambda engine, message, fact: engine.delete_message(message.id),
    "conversation": lambda engine, message, fact: engine.delete_conversation(message.conversation_id),
    "agent": lambda engine, message, fact: engine.delete_agent(
        engine.get_conversation(message.conversation_id).agent_id
    ),
    "forget fact": lambda engine, message, fact: engine.forget_fact(fact.id),
    "correct fact": lambda engine, message, fact: engine.correct_fact(fact.id, "Keeps wasps."),
    "forget user": lambda engine, message, fact: engine.forget_user("sam"),
    "delete user": lambda engine, message, fact: engine.delete_user("sam"),
}


@pytest.fixture
def bees(engine):
    session = engine.open_session(engine.create_agent(name="Bo").id, "sam").id
    return engine.add_message(session, role="user", content="I keep bees on the roof."), engine.add_fact(
        "sam", "Keeps bees."
    )


@pytest.mark.parametrize("deletion", DELETIONS)
def test_a_deletion_reaches_another_engines_cache(talk, engine, open_engine, bees, deletion):
    other = open_engine()
    assert "roof" in talk.recalled("bees on the roof", other)
    DELETIONS[deletion](engine, *bees)
    assert "roof" not in talk.recalled("bees on the roof", other)


@pytest.mark.parametrize("deletion", DELETIONS)
def test_work_in_flight_during_a_deletion_writes_nothing_back(
    talk, engine, open_engine, model, bees, deletion
):
    to_read, to_compact = talk.another(), talk.another()
    talk.say("I grow figs.", to=to_read)
    talk.say(*FILLER, to=to_compact)
    works = [
        (lambda: engine.reply(talk.session, "What do I keep?"), "You keep bees on the roof."),
        (lambda: engine.read_facts(to_read), reading("Grows figs.")),
        (lambda: engine.compact(to_compact, extract_facts=False), "Weather talk."),
    ]
    with ThreadPoolExecutor() as pool, ExitStack() as gates:
        running = []
        for work, answer in works:
            model.add([gate := Gate(), answer])
            gates.callback(gate.open)
            running.append((pool.submit(work), gate))
            gate.wait_until_reached()
        DELETIONS[deletion](open_engine(), *bees)
        for result, gate in running:
            gate.open()
            assert isinstance(
                result.exception(), NotFound if deletion == "delete user" else ForgottenMeanwhile
            )
    if deletion != "delete user":
        stored = json.dumps(engine.export_user("sam"))
        assert not any(text in stored for text in ("You keep bees", "Grows figs", "Weather talk"))
        assert engine.reply(talk.session, "Hello again.").content == "I see."


def test_a_forgotten_message_is_not_answered_when_it_is_resent(talk, engine, model):
    model.add(FondlyError("Down."))
    list(engine.stream_reply(talk.session, "I live in Leeds.", id="m1"))
    engine.forget_user("sam")
    with pytest.raises(ForgottenMeanwhile):
        engine.reply(talk.session, "I live in Leeds.", id="m1")


def test_a_secret_is_masked_in_recall_but_kept_in_the_transcript(talk, engine):
    talk.say("My wifi password is tulip-4471.")
    assert "password" in (recalled := talk.recalled("What is my wifi password?")) and "tulip" not in recalled
    assert "tulip-4471" in engine.get_messages(talk.session)[0].content


@pytest.mark.parametrize(
    ("question", "secret"), [("What's your password?", "Tr0ub4dor&3"), ("Sure. What is your PIN?", "4821")]
)
def test_a_secret_given_as_a_bare_answer_is_masked_too(talk, engine, model, question, secret):
    model.add(question, "Thanks. And your order number?")
    for text in ("Help me sign in.", secret, "7305"):
        engine.reply(talk.session, text)
    recalled = talk.recalled(f"{secret} 7305")
    assert secret not in recalled and "7305" in recalled
