"""Stating, listing and correcting facts, and who recalls them. A test for each rule."""

import json
from pathlib import Path

import pytest

from tests.support.prompts import last_prompt
from tests.support.teaching import learn

FACTS = "/v1/agent/facts"
SECRETS = json.loads((Path(__file__).parents[1] / "cases/secrets.json").read_text())


def state(person, text, status=201, **fields):
    return person.expect(status, "POST", FACTS, {"text": text} | fields)


def texts(person, **params):
    return [fact["text"] for fact in person.facts(**params)]


def prompt_of(person, agent, model, question="What do you know about me?"):
    person.say(person.session(agent), question)
    return last_prompt(model)


def test_a_stated_fact_is_the_customers_and_free(sam, model):
    fact = state(sam, "Prefers to be called Sam.")
    assert fact["id"].startswith("fact_") and fact["updated_at"] == fact["created_at"]
    assert (fact["source"], fact["scope"], model.requests) == ("customer", "person", [])
    assert [fact[name] for name in ("agent_id", "confirmed_at", "replaced_at", "replaced_by")] == [None] * 4


@pytest.mark.parametrize("again", ["Plays the cello.", "plays the CELLO", "  Plays  the\tcello . "])
def test_stating_is_idempotent_by_words(sam, again):
    fact = state(sam, "Plays the cello.")
    assert state(sam, again, 200) == fact
    assert len(sam.facts()) == 1


def test_stating_a_learnt_fact_makes_it_the_customers(customer, sam, session, model):
    learn(customer, model, session, "I play the cello.", "Plays the cello.")
    [learnt] = sam.facts()
    assert state(sam, "Plays the cello", 200) == learnt | {"source": "customer", "stated_by": "end_user"}


def test_the_same_words_compare_within_one_scope_and_agent(customer, sam, agent):
    kept = state(sam, "Plays the cello.", agent_id=agent)
    assert (kept["scope"], kept["agent_id"]) == ("agent", agent)
    state(sam, "Plays the cello.")
    state(sam, "Plays the cello.", agent_id=customer.agent())
    state(sam, "Plays the cello.", 200, agent_id=agent)


def test_a_forgotten_fact_can_be_stated_again(sam):
    sam.expect(204, "DELETE", f"{FACTS}/{state(sam, 'Plays the cello.')['id']}")
    state(sam, "Plays the cello.")
    assert texts(sam) == ["Plays the cello."]


def test_no_text_too_much_text_and_secrets_are_a_422(sam):
    fact = state(sam, "x" * 500)
    for text in ["", "   ", ".", "x" * 501, None, *SECRETS["refuse"]]:
        assert state(sam, text, 422)["error"]["details"][0]["field"] == "text"
        refused = sam.expect(422, "PATCH", f"{FACTS}/{fact['id']}", {"text": text})
        assert "tulip" not in str(refused)
    for text in SECRETS["accept"]:
        state(sam, text)


def test_an_unknown_agent_on_a_new_fact_is_a_422_and_an_unpinned_one_a_403(customer, sam, agent):
    state(sam, "Plays the cello.", 422, agent_id="agt_unknown")
    state(customer.person(agent_ids=[agent]), "Plays the cello.", 403, agent_id=customer.agent())


def test_facts_page_oldest_first_by_100_and_a_new_one_lands_last(sam):
    stated = [state(sam, f"Owns boat {number}.")["id"] for number in range(101)]
    first = sam.get(FACTS)
    for gone in stated[-2:]:
        sam.expect(204, "DELETE", f"{FACTS}/{gone}")
    late = state(sam, "Owns a kite.")
    assert [each["id"] for each in first["data"]] == stated[:100]
    assert sam.get(FACTS, cursor=first["next_cursor"]) == {"data": [late], "next_cursor": None}


def test_a_corrected_fact_becomes_the_customers(customer, sam, session, model, clock):
    learn(customer, model, session, "I live in Leeds.", "Lives in Leeds.")
    [learnt] = sam.facts()
    clock.advance(hours=1)
    fact = sam.expect(200, "PATCH", f"{FACTS}/{learnt['id']}", {"text": "Lives in York."})
    assert (fact["id"], fact["text"], fact["source"], fact["created_at"]) == (
        learnt["id"],
        "Lives in York.",
        "customer",
        learnt["created_at"],
    )
    assert fact["updated_at"] == "2025-03-14T13:00:00Z"


def test_correcting_to_another_facts_words_is_a_409_but_to_its_own_is_not(sam):
    cello, _ = state(sam, "Plays the cello."), state(sam, "Lives in York.")
    sam.expect(409, "PATCH", f"{FACTS}/{cello['id']}", {"text": "lives in york"})
    assert (
        sam.expect(200, "PATCH", f"{FACTS}/{cello['id']}", {"text": "Plays the Cello"})["text"]
        == "Plays the Cello"
    )


def test_an_unknown_fact_is_a_404(sam):
    sam.expect(404, "PATCH", f"{FACTS}/fact_unknown", {"text": "Plays the cello."})
    sam.expect(404, "DELETE", f"{FACTS}/fact_unknown")


def test_a_fact_reaches_the_next_turn_and_get_context(customer, sam, session, model):
    sam.say(session, "Hi")
    state(sam, "Plays the cello.")
    sam.say(session, "Hi again")
    assert "Plays the cello." in last_prompt(model)
    context = customer.expect(
        200, "POST", f"/v1/conversations/{session}/context", {"query": "Which instrument do I play?"}
    )
    assert (context["memories"][0]["kind"], context["memories"][0]["content"]) == ("fact", "Plays the cello.")


def test_the_most_recently_confirmed_facts_go_first_when_not_all_fit(start_server, model, clock):
    customer = start_server(limits={"agents": {"memory": {"facts": {"prompt_tokens": 16}}}}).customer
    sam, agent = customer.person(), customer.agent(recall_tokens=0)
    for text in ("Plays the cello.", "Lives in York.", "Has a greyhound."):
        clock.advance(minutes=1)
        state(sam, text)
    clock.advance(minutes=1)
    learn(customer, model, sam.session(agent), "I play the cello.", "Plays the cello.")
    prompt = prompt_of(sam, agent, model)
    assert "cello" in prompt and "greyhound" in prompt and "York" not in prompt


def test_who_recalls_what(customer, sam, model):
    sharer, other, keeper = customer.agent(), customer.agent(), customer.agent(facts_scope="agent")
    learn(customer, model, sam.session(sharer), "My hobby is archery.", "Hobby is archery.")
    learn(customer, model, sam.session(keeper), "My hobby is baking.", "Hobby is baking.")
    state(sam, "Hobby is chess.")
    state(sam, "Hobby is darts.", agent_id=sharer)
    assert [(fact["scope"], fact["agent_id"]) for fact in sam.facts()] == [
        ("person", sharer),
        ("agent", keeper),
        ("person", None),
        ("agent", sharer),
    ]

    def known(text):
        return [hobby for hobby in ("archery", "baking", "chess", "darts") if hobby in text]

    assert known(prompt_of(sam, sharer, model, "What is my hobby?")) == ["archery", "chess", "darts"]
    assert known(prompt_of(sam, other, model, "What is my hobby?")) == ["archery", "chess"]
    assert known(prompt_of(sam, keeper, model, "What is my hobby?")) == ["baking", "chess"]
    chat = customer.expect(201, "POST", "/v1/conversations", {"user_id": "sam"})["id"]
    context = customer.expect(
        200, "POST", f"/v1/conversations/{chat}/context", {"query": "hobby archery baking chess darts"}
    )
    assert known(context["text"]) == ["archery", "chess"]


def test_editing_facts_scope_is_not_retroactive(customer, sam, agent, model):
    keeper = customer.agent(facts_scope="agent")
    session = sam.session(keeper)
    sam.say(session, "My hobby is baking.")
    customer.expect(200, "PATCH", f"/v1/agents/{keeper}", {"facts_scope": "person"})
    learn(customer, model, session, None, "Hobby is baking.")
    assert sam.facts()[0]["scope"] == "agent"
    assert "baking" not in prompt_of(sam, agent, model, "What is my hobby?")
    assert "baking" in prompt_of(sam, keeper, model, "What is my hobby?")


def test_a_pinned_key_neither_lists_nor_changes_other_agents_facts_but_deletes_all(customer, sam, agent):
    hidden = state(sam, "Hobby is darts.", agent_id=customer.agent())
    state(sam, "Hobby is chess.")
    pinned = customer.person(agent_ids=[agent])
    assert texts(pinned) == ["Hobby is chess."]
    pinned.expect(404, "PATCH", f"{FACTS}/{hidden['id']}", {"text": "Hobby is golf."})
    pinned.expect(404, "DELETE", f"{FACTS}/{hidden['id']}")
    assert pinned.expect(200, "DELETE", FACTS) == {"facts_deleted": 2}


def test_the_library_has_the_same_operations(engine):
    fact = engine.add_fact("sam", "Plays the cello.")
    assert engine.add_fact("sam", "plays the cello") == fact
    assert (
        engine.list_facts("sam")
        != [engine.correct_fact(fact.id, "Plays the viola.")]
        == engine.list_facts("sam")
    )
    engine.forget_fact(fact.id)
    assert engine.list_facts("sam") == []
