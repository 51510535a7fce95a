"""The same calls give the same results on an engine and through a client."""

import asyncio

import pytest

from fondly import (
    AsyncClient,
    AsyncEngine,
    Client,
    Conflict,
    FondlyError,
    InvalidInput,
    ModelFailed,
    NotFound,
    TurnInProgress,
    Unauthorized,
)
from fondly.models.chat import ToolRequest
from fondly.testing import Gate
from tests.support.readings import reading

WEATHER = {"name": "weather", "description": "Looks up the weather.", "parameters": {"type": "object"}}


@pytest.fixture
def chat(door):
    agent = door.create_agent(
        name="Ada", first_message="Hello!", tools=[WEATHER, WEATHER | {"name": "other"}]
    )
    return door.open_session(agent.id, "team/sam", title="First").id


def test_a_conversation_is_greeted_answered_and_resumed(door, chat, model):
    door.prepare_model()
    door.warm(chat)
    assert (door.greet(chat).content, door.greet(chat)) == ("Hello!", None)
    assert door.reply(chat, "I keep bees.", id="1") == door.reply(chat, "I keep bees.", id="1")
    events = list(door.stream_reply(chat, "And hens."))
    assert "".join(each.text for each in events if each.type == "text.delta") == events[-1].message.content
    resumed = door.open_session(door.list_agents()[0].id, "team/sam")
    assert (resumed.id, resumed.resumed, resumed.title, len(resumed.messages.data)) == (
        chat,
        True,
        "First",
        5,
    )
    assert "bees" in door.recall("team/sam", "What do I keep? Bees?").text
    assert [each.tools for each in model.requests] == [[], []]


def test_only_the_tools_that_are_given_are_offered_and_answered(door, chat, model):
    def weather(city):
        return {"city": city, "degrees": 1 / len(city)}

    model.add(
        [ToolRequest(id, "weather", f'{{"city": "{city}"}}') for id, city in (("a", "Oslo"), ("b", ""))],
        "Mild.",
    )
    found, failed = door.reply(chat, "Weather?", tools={"weather": weather}).tool_calls
    assert (found.result, failed.error) == (
        {"city": "Oslo", "degrees": 0.25},
        "ZeroDivisionError: division by zero",
    )
    assert [tool.name for tool in model.requests[0].tools] == ["weather"]
    with pytest.raises(InvalidInput, match="nonesuch"):
        door.reply(chat, "Weather?", tools={"nonesuch": weather})


def test_a_reply_is_stopped_while_it_runs_and_trimmed_afterwards(door, chat, model):
    model.add(["One. Two. And ", gate := Gate(), "three."], "Four. Five.")
    events = door.stream_reply(chat, "Count.")
    gate.wait_until_reached()
    with pytest.raises(TurnInProgress):
        door.reply(chat, "Well?")
    assert door.interrupt(chat, heard_sentences=1) is None
    stopped = list(events)[-1].message
    assert (stopped.content, stopped.interrupted) == ("One.", True)
    door.reply(chat, "Go on.")
    assert door.interrupt(chat, heard_sentences=1).message.content == "Four."


def test_a_turns_failures_keep_their_classes(door, chat, model):
    model.add(ModelFailed("Down."))
    with pytest.raises(ModelFailed, match="Down"):
        door.reply(chat, "Hi.", id="1")
    with pytest.raises(Conflict):
        door.reply(chat, "Other words.", id="1")
    for session in ("ses_none", door.create_conversation("sam").id):
        with pytest.raises(NotFound):
            door.reply(session, "Hi.")
    with pytest.raises(NotFound, match="open_session"):
        door.reply(session, "Hi.", tools={})


def test_reading_a_stream_after_its_engine_has_closed_says_so(talk, engine):
    events = engine.stream_reply(talk.session, "Hi.")
    engine.close()
    with pytest.raises(FondlyError, match="closed"):
        list(events)


def test_people_keys_and_sources(door, chat, model):
    assert door.create_user("kim", name="Kim") == door.create_user("kim", name="Other")
    assert [each.name for each in door.list_users(search="ki")] == ["Kim"]
    key = door.mint_ephemeral_key("kim", credit_tokens=5, scopes=("agents",))
    assert door.get_ephemeral_key(key.id).remaining_tokens == 5
    door.revoke_ephemeral_key(key.id)
    with pytest.raises(NotFound):
        door.get_ephemeral_key(key.id)
    assert door.update_organization(resume_max_age_days=3) == door.get_organization()
    assert door.update_organization(resume_max_age_days=None).resume_max_age_days is None
    assert (door.get_limits().agents.sessions.resume_max_age_days, door.get_model_status().state) == (
        7,
        "ready",
    )
    [agent] = door.list_agents()
    assert door.rotate_signing_secret(agent.id).signing_secret != agent.signing_secret
    door.reply(chat, "I keep bees.")
    door.update_agent(agent.id, relation_enabled=True)
    assert door.list_relations("team/sam") == [door.get_relation(agent.id, "team/sam")]
    model.add(reading("Keeps bees."))
    door.read_facts(chat)
    [source] = door.list_fact_sources(door.list_facts("team/sam")[0].id)
    assert "I keep bees" in source.text


def test_a_client_with_a_bad_key_takes_no_turn(server, session):
    with Client(server.url, "not-a-key") as client, pytest.raises(Unauthorized):
        client.reply(session, "Hi.")


def test_a_backend_takes_a_turn_over_plain_http(customer, agent):
    session = customer.expect(201, "POST", "/v1/sessions", {"agent_id": agent, "end_user_id": "kim"})
    ended = customer.expect(200, "POST", f"/v1/conversations/{session['id']}/reply", {"text": "Hi."})
    assert ended["message"]["content"] == "I see."
    customer.expect(422, "POST", "/v1/sessions", {"agent_id": agent})


def test_an_async_engine_runs_turns_on_whichever_loop_calls_it(database_url, model):
    engine, ran_on = AsyncEngine(database_url, model=model), []

    def answer(request):
        ran_on.append(asyncio.get_running_loop())
        return "I see."

    async def talk():
        session = await engine.open_session((await engine.create_agent(name="Ada")).id, "sam")
        await engine.reply(session.id, "Hi.")
        return asyncio.get_running_loop()

    model.default = answer
    assert [asyncio.run(talk()), asyncio.run(talk())] == ran_on
    asyncio.run(engine.close())
    with pytest.raises(FondlyError, match="closed"):
        asyncio.run(engine.list_agents())


def test_an_async_client_outlives_an_event_loop(server, session):
    client = AsyncClient(server.url, server.customer.token)

    async def talk():
        return (await client.reply(session, "Hi.")).seq, len(await client.get_messages(session))

    assert [asyncio.run(talk()), asyncio.run(talk())] == [(2, 2), (4, 4)]
