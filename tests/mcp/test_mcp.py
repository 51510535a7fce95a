import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from fondly._base.access import Access
from fondly.mcp.server import create_server

pytestmark = pytest.mark.anyio


@pytest.mark.slow
async def test_the_command_remembers_recalls_lists_and_forgets(engine, database_url):
    chat = engine.create_conversation("sam").id
    engine.add_message(chat, role="user", content="My greyhound is called Biscuit.")
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "fondly", "mcp", "--user", "sam"],
        env=os.environ | {"FONDLY_DATABASE_URL": database_url},
    )
    async with Client(command) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {
            "recall",
            "timeline",
            "remember",
            "list_facts",
            "forget",
        }
        fact = (await client.call_tool("remember", {"text": "Plays the cello."})).structured_content
        [listed] = (await client.call_tool("list_facts")).structured_content["facts"]
        assert (listed["id"], listed["text"]) == (fact["id"], "Plays the cello.")
        recalled = await client.call_tool("recall", {"query": "What is my greyhound called?"})
        assert "Biscuit" in recalled.content[0].text
        assert "Biscuit" in (await client.call_tool("timeline")).content[0].text
        assert not (await client.call_tool("forget", {"fact_id": fact["id"]})).is_error
    assert engine.list_facts("sam") == []
    assert len(engine.list_conversations("sam")) == 1


@pytest.mark.each_database
async def test_it_reaches_no_other_person_and_nothing_kept_to_an_agent(engine):
    others = engine.add_fact("kim", "Plays the cello.")
    private = engine.add_fact("sam", "Is learning the cello.", agent_id=engine.create_agent(name="Ada").id)
    async with Client(create_server(engine.core, Access(), "sam")) as client:
        for fact in (others, private):
            refusal = await client.call_tool("forget", {"fact_id": fact.id})
            assert refusal.is_error and "no such fact" in refusal.content[0].text
        assert (await client.call_tool("list_facts")).structured_content["facts"] == []
        assert "cello" not in (await client.call_tool("recall", {"query": "cello"})).model_dump_json()
    assert (engine.list_facts("kim"), engine.list_facts("sam")) == ([others], [private])


async def test_a_new_person_is_recalled_without_any_conversation_and_secrets_are_refused(engine):
    async with Client(create_server(engine.core, Access(), "new")) as client:
        refusal = await client.call_tool("remember", {"text": "My password is hunter2!x"})
        assert refusal.is_error and "hunter2" not in refusal.content[0].text
        await client.call_tool("remember", {"text": "Plays the cello."})
        assert "cello" in (await client.call_tool("recall", {"query": "cello"})).content[0].text


async def test_recall_stays_within_its_budget_in_every_part_of_the_answer(engine):
    chat = engine.create_conversation("sam").id
    for number in range(120):
        engine.add_message(
            chat, role="user", content=f"In the garden I planted {number} tulips in bed {number}."
        )
    async with Client(create_server(engine.core, Access(), "sam")) as client:
        for budget in (100, 1024):
            answer = await client.call_tool("recall", {"query": "garden tulips", "max_tokens": budget})
            [shown] = answer.content
            assert answer.structured_content is None
            assert budget / 2 < engine.core.recall.embedder.encoder.count_tokens(shown.text) <= budget


@pytest.mark.parametrize(("count", "padding", "asked"), [(60, 0, {}), (30, 90, {"limit": 200})])
@pytest.mark.each_database
async def test_facts_come_in_small_pages_that_miss_none(engine, count, padding, asked):
    ids = [engine.add_fact("sam", f"Owns {n} {'very ' * padding}old maps.").id for n in range(count)]
    async with Client(create_server(engine.core, Access(), "sam")) as client:
        pages = [await client.call_tool("list_facts", asked)]
        while cursor := pages[-1].structured_content["next_cursor"]:
            pages.append(await client.call_tool("list_facts", asked | {"cursor": cursor}))
        for name, bad in (("cursor", "nonsense"), ("limit", 0)):
            refusal = await client.call_tool("list_facts", {name: bad})
            assert refusal.is_error and name in refusal.content[0].text
    assert [fact["id"] for page in pages for fact in page.structured_content["facts"]] == ids
    assert len(pages) > 1 and all(len(page.content[0].text) < 8000 for page in pages)
