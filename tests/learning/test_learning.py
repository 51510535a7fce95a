"""What becomes of a reading: confirmation, replacement, history, and reading in the background."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from fondly import ModelFailed
from fondly.testing import Gate
from tests.support.readings import reading
from tests.support.server import eventually
from tests.support.teaching import learn

MOVED = ("Lives in Porto.", "Lives in Leeds.")


@pytest.fixture
def moved(customer, sam, session, model, clock):
    learn(customer, model, session, "I live in Leeds.", "Lives in Leeds.")
    clock.advance(hours=1)
    learn(customer, model, session, "I moved to Porto.", MOVED)
    return sam.facts(include_replaced=True)


def catch_up(server):
    server.run(server.core.background.run_once())


def test_a_learnt_fact_records_its_agent_and_its_source_and_is_shared(customer, sam, agent, session, model):
    assert learn(customer, model, session, "Hello there. I play the cello.", "Plays the cello.") == 1
    [fact] = sam.facts()
    assert (fact["source"], fact["scope"], fact["agent_id"], fact["confirmed_at"]) == (
        "conversation",
        "person",
        agent,
        None,
    )
    [source] = sam.get(f"/v1/agent/facts/{fact['id']}/sources")["data"]
    assert "I play the cello" in source["text"] and source["conversation_id"] == session


def test_messages_are_read_once(customer, session, model):
    learn(customer, model, session, "I play the cello.", "Plays the cello.")
    assert customer.expect(200, "POST", f"/v1/conversations/{session}/read-facts")["facts_stored"] == 0
    assert len(model.requests) == 1


def test_saying_it_again_confirms_without_changing_updated_at(customer, sam, session, model, clock):
    stated = sam.expect(201, "POST", "/v1/agent/facts", {"text": "Plays the cello."})
    clock.advance(hours=1)
    assert learn(customer, model, session, "I play the cello.", "plays the cello") == 0
    [fact] = sam.facts()
    assert (fact["confirmed_at"], fact["updated_at"], fact["source"]) == (
        "2025-03-14T13:00:00Z",
        stated["updated_at"],
        "customer",
    )


def test_a_replaced_fact_is_hidden_but_listed_on_request(sam, moved):
    old, new = moved
    assert sam.facts() == [new]
    assert (old["replaced_by"], old["replaced_at"], old["updated_at"]) == (
        new["id"],
        new["created_at"],
        new["created_at"],
    )


def test_a_fact_can_be_removed_with_nothing_in_its_place(customer, sam, session, model):
    learn(customer, model, session, "I have a cat.", "Has a cat.")
    learn(customer, model, session, "I don't have a cat any more.", (None, "Has a cat."))
    [removed] = sam.facts(include_replaced=True)
    assert removed["replaced_at"] and removed["replaced_by"] is None and sam.facts() == []


def test_correcting_a_replaced_fact_is_a_409(sam, moved):
    sam.expect(409, "PATCH", f"/v1/agent/facts/{moved[0]['id']}", {"text": "Lives in York."})


def test_a_replaced_fact_is_purged_after_the_kept_days(server, customer, moved, clock):
    for days, left in [(29, 2), (1, 1)]:
        clock.advance(days=days)
        assert len(customer.get("/v1/end-users/sam/facts", include_replaced=True)["data"]) == left
        catch_up(server)
        assert len(customer.get("/v1/end-users/sam/export")["facts"]) == left


def test_a_fact_made_the_customers_during_a_reading_is_not_replaced(customer, sam, session, model):
    learn(customer, model, session, "I live in Leeds.", "Lives in Leeds.")
    customer.add_messages(session, "I moved to Porto.")
    model.add([gate := Gate(), reading(MOVED)])
    with ThreadPoolExecutor() as pool:
        read = pool.submit(customer.expect, 200, "POST", f"/v1/conversations/{session}/read-facts")
        gate.wait_until_reached()
        sam.expect(200, "POST", "/v1/agent/facts", {"text": "Lives in Leeds."})
        gate.open()
        read.result()
    assert [fact["text"] for fact in sam.facts()] == ["Lives in Leeds.", "Lives in Porto."]


def test_old_history_read_late_does_not_replace_what_is_current(engine, model):
    for year, city, fact in [(2024, "Porto", "Lives in Porto."), (2019, "Leeds", MOVED[::-1])]:
        chat = engine.create_conversation("sam").id
        engine.add_message(chat, role="user", content=f"I live in {city}.", created_at=datetime(year, 1, 1))
        model.add(reading(fact))
        engine.read_facts(chat)
    assert [(fact.text, fact.said_at.year) for fact in engine.list_facts("sam")] == [
        ("Lives in Porto.", 2024)
    ]


def test_a_quiet_conversation_is_read_in_the_background_for_free(
    server, customer, sam, session, model, clock
):
    sam.say(session, "I play the cello.")
    spent = customer.get(f"/v1/ephemeral-keys/{sam.key_id}")["spent_tokens"]
    model.add(reading("Plays the cello."))
    catch_up(server)
    assert sam.facts() == []
    clock.advance(seconds=21)
    catch_up(server)
    assert [fact["text"] for fact in sam.facts()] == ["Plays the cello."]
    assert customer.get(f"/v1/ephemeral-keys/{sam.key_id}")["spent_tokens"] == spent


def test_background_reading_survives_a_restart_in_mid_call(open_engine, model, clock):
    model.add([gate := Gate()], reading("Plays the cello."))
    with open_engine(background=True) as engine:
        engine.add_message(engine.create_conversation("sam").id, role="user", content="I play the cello.")
        clock.advance(minutes=1)
        gate.wait_until_reached()
    engine = open_engine(background=True)
    assert [fact.text for fact in eventually(lambda: engine.list_facts("sam"))] == ["Plays the cello."]


def test_a_failed_background_reading_is_retried_after_a_wait(server, customer, sam, session, model, clock):
    customer.add_messages(session, "I play the cello.")
    model.add(ModelFailed("Down."), reading("Plays the cello."))
    for seconds, calls in [(60, 1), (1, 1), (10, 2)]:
        clock.advance(seconds=seconds)
        catch_up(server)
        assert len(model.requests) == calls
    assert len(sam.facts()) == 1


def test_conversations_that_opt_out_are_not_read_in_the_background(
    server, customer, sam, agent, session, model, clock
):
    chat = customer.expect(
        201, "POST", "/v1/conversations", {"user_id": "sam", "auto_create_memories": False}
    )["id"]
    for conversation in (chat, session, sam.session(customer.agent(extract_facts=False))):
        customer.add_messages(conversation, "I play the cello.")
    customer.expect(200, "PATCH", f"/v1/agents/{agent}", {"extract_facts": False})
    clock.advance(minutes=5)
    catch_up(server)
    assert (model.requests, server.core.background.backlog()) == ([], 0)
