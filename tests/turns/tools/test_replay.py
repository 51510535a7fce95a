"""Tool calls as each provider is sent them, over HTTP."""

import json
import re

import pytest

from fondly.models.chat import ToolRequest
from tests.support.provider import MockProvider, Reply
from tests.turns.tools.conftest import ORDER, order


def openai_calls(body):
    waiting, found = [], []
    for message in body["messages"]:
        if message["role"] == "tool":
            call = waiting.pop(0)
            assert message["tool_call_id"] == call["id"]
            found.append((call["id"], json.loads(call["function"]["arguments"]), message["content"]))
        else:
            assert not waiting
            waiting = list(message.get("tool_calls", ()))
    assert not waiting
    return found


def anthropic_calls(body):
    waiting, found = [], []
    for at, message in enumerate(body["messages"]):
        assert message["role"] == ("user", "assistant")[at % 2]
        for call, block in zip(waiting, message["content"][: len(waiting)], strict=True):
            assert (block["type"], block["tool_use_id"]) == ("tool_result", call["id"])
            found.append((call["id"], call["input"], block["content"]))
        waiting = [block for block in message["content"] if block["type"] == "tool_use"]
    assert not waiting and (body.get("tools") or not found)
    return found


def replayed(request):
    found = (anthropic_calls if request.path == "/v1/messages" else openai_calls)(request.body)
    ids = [call_id for call_id, _, _ in found]
    assert len(set(ids)) == len(ids) and all(re.fullmatch(r"[A-Za-z0-9_-]{1,40}", each) for each in ids)
    return [(arguments.get("number"), result[:9]) for _, arguments, result in found]


@pytest.mark.parametrize(("first", "then"), [("openai", "anthropic"), ("anthropic", "openai")])
@pytest.mark.slow
def test_calls_replay_whatever_the_model_is_changed_to(open_engine, monkeypatch, first, then):
    tools = {"find_order": lambda number: f"parcel {number}"}
    garbled = ToolRequest("call_0", "find_order", '{"numb')
    with MockProvider(
        Reply(["Looking."], [order(1, "call_0"), order(2, "functions.find_order:" + "9" * 40)]),
        Reply([], [garbled]),
        "Found.",
        Reply([], [order(1, "call_0")]),
        "Found again.",
    ) as provider:
        for name, url in (("OPENAI", provider.url), ("ANTHROPIC", provider.url.removesuffix("/v1"))):
            monkeypatch.setenv(f"{name}_BASE_URL", url)
            monkeypatch.setenv(f"{name}_API_KEY", "a key")
        engine = open_engine(model="none")
        agent = engine.create_agent(name="Ada", model=f"{first}:mock", tools=[ORDER])
        chat = engine.open_session(agent.id, "sam").id
        engine.reply(chat, "Find 1 and 2", tools=tools)
        engine.update_agent(agent.id, model=f"{then}:mock")
        engine.reply(chat, "And 1 again", tools=tools)
        engine.reply(chat, "Now with no tools")
    made = [(1, "parcel 1"), (2, "parcel 2"), (None, '{"error":'), (1, "parcel 1")]
    assert [replayed(each) for each in provider.requests] == [[], made[:2], made[:3], made[:3], made, []]
    assert provider.requests[0].path != provider.requests[3].path
