import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from fondly.identity.access import Access
from fondly.mcp_server import create_server

pytestmark = pytest.mark.anyio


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
            "remember",
            "list_facts",
            "forget",
        }
        fact = (await client.call_tool("remember", {"text": "Plays the cello."})).structured_content
        assert (await client.call_tool("list_facts")).structured_content == {"facts": [fact]}
        recalled = await client.call_tool("recall", {"query": "What is my greyhound called?"})
        assert "Biscuit" in recalled.content[0].text
        assert recalled.structured_content["memories"][0]["conversation_id"] == chat
        assert not (await client.call_tool("forget", {"fact_id": fact["id"]})).is_error
    assert engine.list_facts("sam") == []
    assert len(engine.list_conversations("sam")) == 1


async def test_it_reaches_no_other_person_and_nothing_kept_to_an_agent(engine):
    others = engine.add_fact("kim", "Plays the cello.")
    private = engine.add_fact("sam", "Is learning the cello.", agent_id=engine.create_agent(name="Ada").id)
    async with Client(create_server(engine.core, Access(), "sam")) as client:
        for fact in (others, private):
            refusal = await client.call_tool("forget", {"fact_id": fact.id})
            assert refusal.is_error and "no such fact" in refusal.content[0].text
        assert (await client.call_tool("list_facts")).structured_content == {"facts": []}
        assert (await client.call_tool("recall", {"query": "cello"})).structured_content["memories"] == []
    assert (engine.list_facts("kim"), engine.list_facts("sam")) == ([others], [private])


async def test_a_new_person_is_recalled_without_any_conversation_and_secrets_are_refused(engine):
    async with Client(create_server(engine.core, Access(), "new")) as client:
        refusal = await client.call_tool("remember", {"text": "My password is hunter2!x"})
        assert refusal.is_error and "hunter2" not in refusal.content[0].text
        await client.call_tool("remember", {"text": "Plays the cello."})
        assert "cello" in (await client.call_tool("recall", {"query": "cello"})).content[0].text
