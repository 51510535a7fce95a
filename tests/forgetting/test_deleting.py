"""What came only from a deleted message goes with it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.talk import Talk
from tests.support.teaching import learn


def texts(engine):
    return [fact.text for fact in engine.list_facts("sam", include_replaced=True)]


@pytest.mark.parametrize("learnt", [(), ("Tested positive for HIV.",)])
def test_replies_that_repeat_a_deleted_message_leave_recall_and_prompts(talk, engine, model, learnt):
    later = talk.another()
    model.add(
        "I'm sorry that your HIV test was positive.", "Use a hot oven.", "Since your HIV test, rest more."
    )
    engine.reply(talk.session, "My HIV test was positive")
    engine.reply(talk.session, "How do I bake bread?")
    engine.reply(later, "Any advice?")
    talk.learn(*learnt)
    engine.delete_message(engine.get_messages(talk.session)[0].id)
    assert texts(engine) == []
    assert "HIV" not in talk.recalled("HIV test result") + talk.prompt("What was my test result?")
    assert "Use a hot oven." in talk.prompt()


@pytest.mark.parametrize(
    ("said", "reply", "stays"),
    [
        ("I'm pregnant!", "Congratulations! When is the baby due?", False),
        ("Mi hermana está en la cárcel", "Siento mucho lo de tu hermana.", False),
        ("我得了糖尿病", "得了糖尿病一定很难受。", False),
        ("I'm pregnant!", "Our opening hours are nine to five.", True),
    ],
)
def test_the_first_reply_goes_if_it_reacts(talk, engine, said, reply, stays):
    [message] = talk.say(said)
    talk.say(reply, role="assistant")
    engine.delete_message(message.id)
    assert (reply in talk.prompt()) == stays


@pytest.mark.parametrize(
    ("said", "later", "stays"),
    [
        ("my hiv test came back positive :(", "Living with HIV is very manageable today.", False),
        (
            "I had an abortion last year and nobody knows",
            "After an abortion, many people feel that way.",
            False,
        ),
        ("Me diagnosticaron diabetes ayer", "Con tu diabetes, evita el azúcar.", False),
        ("我得了艾滋病", "艾滋病现在是可以控制的。", False),
        ("my number is 0176 5550 1234", "I'll call you on 017655501234.", False),
        ("ok", "Ok, Sam. The dentist is on Friday at 3.", True),
        ("danke", "Danke! Der Termin ist am Freitag.", True),
        ("good morning!", "Good morning! The dentist is on Friday.", True),
        ("my hiv test came back positive :(", "Your driving test is on Friday.", True),
    ],
)
def test_a_later_reply_goes_if_it_takes_the_message_up(talk, engine, said, later, stays):
    [message] = talk.say(said, to=talk.another())
    talk.say("Any news?")
    talk.say(later, role="assistant")
    engine.delete_message(message.id)
    assert (later in talk.prompt()) == stays


def test_a_fact_stays_while_it_has_another_source_or_was_stated(talk, engine):
    [first] = talk.say("I live in Leeds and I keep bees.")
    talk.learn("Lives in Leeds.", "Keeps bees.")
    engine.add_fact("sam", "Keeps bees.")
    [second] = talk.say("As I said, I live in Leeds.")
    talk.learn("Lives in Leeds.")
    engine.delete_message(first.id)
    assert texts(engine) == ["Lives in Leeds.", "Keeps bees."]
    assert "As I said, I live in Leeds." in talk.prompt()
    engine.delete_message(second.id)
    assert texts(engine) == ["Keeps bees."]


@pytest.mark.parametrize("forget_facts", [False, True])
def test_a_conversations_facts_go_only_when_asked(talk, engine, forget_facts):
    talk.say("I live in Leeds.", "I keep bees.")
    talk.learn("Lives in Leeds.", "Keeps bees.")
    other = talk.another()
    talk.say("I keep bees.", to=other)
    talk.say("How is life in Leeds?", to=other, role="assistant")
    talk.learn("Keeps bees.", of=other)
    engine.delete_conversation(talk.session, forget_facts=forget_facts)
    assert texts(engine) == ["Lives in Leeds."] * (not forget_facts) + ["Keeps bees."]
    assert ("Leeds" in talk.recalled("Do I live in Leeds?")) != forget_facts


def test_forgetting_a_sessions_facts_takes_the_memory_scope(customer, model, sam, session):
    learn(customer, model, session, "I keep bees.", "Keeps bees.")
    path = f"/v1/agent/sessions/{session}"
    customer.person("sam", scopes=["agents"]).expect(403, "DELETE", path, forget_facts=True)
    sam.expect(204, "DELETE", path, forget_facts=True)
    assert sam.facts() == []


def test_forgetting_an_agents_fact_leaves_what_another_agent_was_told(engine, model):
    one, other = (Talk(engine, model, facts_scope="agent") for _ in range(2))
    one.say("I have a sister called Odile.")
    [fact] = one.learn("Has a sister called Odile.")
    other.say("My sister Odile is lending me money")
    other.feel(warmth=0.1, note="Borrows from sister Odile.")
    engine.forget_fact(fact.id)
    assert "Odile" not in one.recalled("sister Odile")
    assert "lending me money" in other.recalled("Who is lending me money?")
    assert engine.get_relation(other.agent, "sam").note == "Borrows from sister Odile."


def test_forgetting_a_fact_that_every_agent_knew_reaches_them_all(engine, model):
    private = Talk(engine, model, facts_scope="agent")
    private.say("My sister Odile is visiting.")
    engine.forget_fact(engine.add_fact("sam", "Has a sister called Odile.").id)
    assert "Odile" not in private.recalled("sister Odile")


def test_correcting_a_learnt_fact_shows_it_to_nobody_new(talk, engine, model):
    private = Talk(engine, model, facts_scope="agent")
    talk.say("I live in Ghent.")
    engine.correct_fact(talk.learn("Lives in Ghent.")[0].id, "Lives in Bruges.")
    assert "Bruges" in talk.prompt()
    assert "Bruges" not in private.prompt() + private.recalled("Where do I live?")


@pytest.mark.parametrize(
    ("said", "old", "new", "stays"),
    [
        ("I moved to Denver", "Lives in Denver.", "Lives in Denver, Colorado.", True),
        ("I work as a nurse", "Works as a nurse.", "Works as an intensive care nurse.", True),
        ("I have a dog", "Has a dog.", "Has a dog called Rex.", True),
        ("I live in York", "Lives in York.", "Lives in New York.", False),
        ("I am married", "Is married.", "Is not married.", False),
        ("I moved to Denver", "Lives in Denver.", "Lives in central Denver.", True),
        ("我住在北京", "住在北京。", "住在北京朝阳区。", True),
        ("I have cancer", "Has cancer.", "Mother has cancer.", False),
        ("I have a dog", "Has a dog.", "Tiene un perro llamado Rex.", True),
        ("I love tea", "Loves coffee and tea.", "Loves tea.", True),
        ("I love coffee", "Loves coffee and tea.", "Loves tea.", False),
        ("I work at Acme", "Works at Acme as a nurse.", "Works at Acme as a doctor.", True),
        ("Ich bin schwanger", "Ist schwanger.", "Ist nicht schwanger.", False),
        ("Ich wohne in Köln", "Wohnt in Köln.", "Wohnt in Köln, Ehrenfeld.", True),
        ("Ben vegan", "Vegan.", "Vegan değil.", False),
        ("我住在北京", "住在北京。", "不住在北京。", False),
        ("I have 2 cats", "Has 2 cats.", "Has 3 cats.", False),
    ],
)
def test_a_correction_hides_only_what_it_makes_untrue(talk, engine, said, old, new, stays):
    talk.say(said)
    fact = (talk.learn(old) or [engine.add_fact("sam", old)])[0]
    engine.correct_fact(fact.id, new)
    assert (said in talk.prompt()) == stays


def test_many_deletions_at_once_all_finish(customer):
    facts = "/v1/end-users/sam/facts"
    customer.person("sam")
    ids = [customer.expect(201, "POST", facts, {"text": f"Owns boat {n}."})["id"] for n in range(40)]
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda id: customer.expect(204, "DELETE", f"/v1/facts/{id}"), ids))
    assert customer.get(facts)["data"] == []
