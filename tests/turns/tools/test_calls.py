import asyncio
import json
import threading
from datetime import date

import pytest

from fondly import AsyncEngine, InvalidInput, ModelFailed
from fondly.errors import PromptTooLong
from fondly.models.chat import ToolRequest, estimate_prompt_tokens
from fondly.testing import ScriptedModel
from tests.support.prompts import last_prompt
from tests.turns.tools.conftest import ORDER, order, results


def test_a_function_answers_and_the_call_is_stored(engine, model, chat):
    model.add(["One moment.", order(7)], "It comes on Friday.")
    reply = engine.reply(
        chat, "Where is 7?", tools={"find_order": lambda number: {"on": date(2025, 3, number)}}
    )
    assert reply.content == "One moment. It comes on Friday."
    [call] = reply.tool_calls
    assert (call.name, call.arguments, call.result, call.error) == (
        "find_order",
        {"number": 7},
        {"on": "2025-03-07"},
        None,
    )
    assert engine.get_messages(chat)[-1] == reply
    assert results(model.requests[1]) == ['{"on": "2025-03-07"}']
    assert model.requests[0].said == "Where is 7?"


def test_only_declared_tools_with_a_function_are_offered(engine, model, chat):
    engine.reply(chat, "Hello")
    assert not model.requests[0].tools
    for tools in ({"find_ordre": print}, {"find_order": 1}, [print]):
        with pytest.raises(InvalidInput, match=r"^tools: "):
            engine.reply(chat, "Hello", tools=tools)
    assert len(engine.get_messages(chat)) == 2


def test_calls_run_side_by_side_and_are_stored_in_order(engine, model, chat):
    second_ran = threading.Event()

    def find_order(number):
        return second_ran.wait(30) if number == 1 else second_ran.set()

    model.add([order(1), order(2)], [order(3)], "Done.")
    calls = engine.reply(chat, "All three", tools={"find_order": find_order}).tool_calls
    assert [(call.arguments["number"], call.result) for call in calls] == [(1, True), (2, None), (3, None)]
    assert results(model.requests[-1]) == ["true", "null", "null"]


def test_a_bad_call_is_a_result_and_never_reaches_the_tool(engine, model, chat):
    cases = [
        ("find_order", '{"number": "seven"}', "number: "),
        ("find_order", "", "required"),
        ("find_order", '{"number": ', "not valid JSON"),
        ("find_order", '{"number": NaN}', "not valid JSON"),
        ("find_order", '{"number": 1e999}', "not valid JSON"),
        ("find_order", "[1]", "JSON object"),
        ("find_order", '{"a":' * 99 + "1" + "}" * 99, "nested"),
        ("find_order", json.dumps({"number": "9" * 20_000}), "at most 16,000"),
        ("find_order", '{"\\u0000\\ud800": 1}', "don't match"),
        ("no such\0 tool", "{}", "No tool called"),
    ]
    ran = []
    for name, arguments, cause in cases:
        model.add(ToolRequest("c1", name, arguments), "Sorry.")
        [call] = engine.reply(chat, "Go", tools={"find_order": lambda **given: ran.append(given)}).tool_calls
        assert cause in call.error
        assert cause in results(model.requests[-1])[-1]
        assert len(call.model_dump_json()) < 2000
    assert ran == []


def test_results_are_bounded_and_storable(engine, model, chat):
    cycle = []
    cycle.append(cycle)
    outcomes = {1: {"a\0": [float("nan"), "x\0y"]}, 2: ["word"] * 50_000, 3: cycle, 4: "half \ud800"}
    model.add([order(number) for number in range(1, 6)], "Done.")
    calls = engine.reply(chat, "Go", tools={"find_order": lambda number: outcomes[number]}).tool_calls
    assert calls[0].result == {"a": [None, "xy"]}
    assert len(calls[1].result) == 8000 and calls[1].result.endswith("cut short]")
    assert calls[2].error and calls[2].result is None
    assert calls[4].error == "KeyError: 5"
    assert engine.get_messages(chat)[-1].tool_calls == calls


def test_rounds_calls_and_time_are_bounded(open_engine):
    model = ScriptedModel(default=lambda request: [order(1)] * 3 if request.may_call_tools else "Enough.")
    engine = open_engine(
        model=model,
        limits={"agents": {"tools": {"rounds": 2, "calls_per_round": 2, "timeout_seconds": 0.05}}},
    )
    chat = engine.open_session(engine.create_agent(name="Ada", tools=[ORDER]).id, "sam").id

    async def never(number):
        await asyncio.Event().wait()

    reply = engine.reply(chat, "Go", tools={"find_order": never})
    assert reply.content == "Enough."
    assert ["timed out" in call.error for call in reply.tool_calls] == [True] * 4
    assert len({call.id for call in reply.tool_calls}) == 4
    assert ["Not run" in result for result in results(model.requests[-1])] == [False, False, True] * 2


def test_results_fit_a_small_window_now_and_later(engine, model, chat):
    model.context_window = 2048
    tools = {"find_order": lambda number: "word " * 1500}
    model.add([order(1), order(2)], [order(3)], "Done.")
    engine.reply(chat, "Go", tools=tools)
    engine.reply(chat, "Again", tools=tools)
    for request in model.requests:
        assert estimate_prompt_tokens(request.messages, request.tools) + request.max_tokens <= 2048


@pytest.mark.parametrize("asks_again", [False, True])
def test_a_retried_turn_does_not_repeat_a_call(open_engine, engine, model, chat, asks_again):
    ran = []
    tools = {"find_order": lambda number: ran.append(number) or "refunded"}
    model.add(order(7), ModelFailed("Down."), *[order(7)] * asks_again, "Refunded.")
    with pytest.raises(ModelFailed):
        engine.reply(chat, "Refund 7", id="m1", tools=tools)
    assert engine.get_messages(chat)[0].tool_calls == []
    reply = open_engine().reply(chat, "Refund 7", id="m1", tools=tools)
    assert ran == [7]
    assert [call.result for call in reply.tool_calls] == results(model.requests[2]) == ["refunded"]
    engine.reply(chat, "Thanks", tools=tools)
    assert results(model.requests[-1]) == ["refunded"]


def test_a_prompt_that_overflows_after_a_call_starts_again_without_repeating_it(engine, model, chat):
    ran = []
    model.add(order(7), PromptTooLong("Too long."), "Done.")
    reply = engine.reply(chat, "Go", tools={"find_order": lambda number: ran.append(number)})
    assert (reply.content, len(reply.tool_calls), ran) == ("Done.", 1, [7])


def test_unanswered_calls_are_shown_to_the_next_turn_until_something_is_forgotten(engine, model, chat):
    tools = {"find_order": lambda number: "sent to Lisbon"}
    model.add(order(7), ModelFailed("Down."))
    with pytest.raises(ModelFailed):
        engine.reply(chat, "Send 7", tools=tools)
    assert engine.reply(chat, "Hello?", tools=tools).tool_calls == []
    assert [each.role for each in model.requests[-1].messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "user",
    ]
    engine.forget_fact(engine.add_fact("sam", "Lives in Lisbon").id)
    engine.reply(chat, "Well?", tools=tools)
    assert "Lisbon" not in last_prompt(model)


@pytest.mark.parametrize("keep", [1, 2, 3])
def test_compaction_keeps_a_call_with_its_result(open_engine, model, chat, keep):
    engine = open_engine(limits={"agents": {"memory": {"compaction": {"keep_messages": keep}}}})
    tools = {"find_order": lambda number: f"parcel {number}"}
    for number in range(3):
        model.add(order(number), "Here it is, at last, after a long and careful search.")
        engine.reply(chat, f"Please would you find order {number} for me?", tools=tools)
    model.add("Orders were found.")
    engine.compact(chat, extract_facts=False)
    assert "parcel 0" in last_prompt(model)
    engine.reply(chat, "Thanks", tools=tools)
    messages = model.requests[-1].messages
    asked = [(at + 1, call.id) for at, message in enumerate(messages) for call in message.tool_calls]
    assert asked == [
        (at, message.tool_call_id) for at, message in enumerate(messages) if message.role == "tool"
    ]
    assert len(asked) == (keep + 1) // 2


def test_a_small_model_answers_from_the_result_alone(open_engine, chat):
    class Small(ScriptedModel):
        warm = continue_text = print

    model = Small("Within 45 days.", order(7), "On Friday.")
    engine = open_engine(model=model)
    engine.reply(chat, "When can I return things?")
    engine.reply(chat, "Where is 7?", tools={"find_order": lambda number: "due on Friday"})
    _, asked = model.requests[-1].messages
    assert "due on Friday" in asked.content and asked.content.endswith("Where is 7?")
    assert not model.requests[-1].may_call_tools


@pytest.mark.anyio
async def test_an_async_function_runs_on_the_callers_loop(database_url, model):
    loop = asyncio.get_running_loop()

    async def find_order(number):
        return asyncio.get_running_loop() is loop

    async with AsyncEngine(database_url, model=model) as engine:
        chat = await engine.open_session((await engine.create_agent(name="Ada", tools=[ORDER])).id, "sam")
        model.add(order(1), "Yes.", order(2), "Yes.")
        reply = await engine.reply(chat.id, "Go", tools={"find_order": find_order})
        events = [each async for each in engine.stream_reply(chat.id, "Go", tools={"find_order": find_order})]
    assert reply.tool_calls[0].result is events[-1].message.tool_calls[0].result is True
    assert [each.arguments for each in events if each.type == "tool_call"] == [{"number": 2}]
