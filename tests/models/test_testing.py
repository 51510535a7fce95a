import asyncio
import threading
from datetime import UTC, datetime

import pytest

from fondly.errors import ModelFailed
from fondly.models.chat import ChatMessage, ChatRequest, TextDelta, ask
from fondly.testing import Finished, Gate, ScriptedModel, SettableClock, ToolRequest

pytestmark = pytest.mark.anyio

HELLO = ChatRequest([ChatMessage("user", "Hello")], 50)


async def test_replies_come_in_order_and_then_the_default():
    model = ScriptedModel("The first reply.", lambda request: request.messages[0].content, default="Again.")
    model.add(ModelFailed("Down."))
    assert [(await ask(model, HELLO)).text for _ in range(2)] == ["The first reply.", "Hello"]
    with pytest.raises(ModelFailed, match="Down"):
        await ask(model, HELLO)
    assert (await ask(model, HELLO)).text == "Again."
    assert model.requests == [HELLO] * 4


async def test_steps_are_exact_and_an_empty_script_fails():
    steps = [ToolRequest("a", "look", "{}"), Finished(truncated=True)]
    model = ScriptedModel(["One whole delta.", *steps])
    assert [event async for event in model.stream(HELLO)] == [TextDelta("One whole delta."), *steps]
    with pytest.raises(ModelFailed, match="no reply left"):
        await ask(model, HELLO)


async def test_a_gate_outlives_a_cancelled_stream_and_opens_from_any_thread():
    gate = Gate()
    model = ScriptedModel(default=["Before", gate, " after"])
    cancelled, kept = (asyncio.create_task(ask(model, HELLO)) for _ in range(2))
    await gate.reached()
    cancelled.cancel()
    await asyncio.wait([cancelled])
    assert not kept.done()
    threading.Thread(target=gate.open).start()
    assert (await kept).text == "Before after"


def test_the_clock_moves_only_when_told():
    clock = SettableClock(datetime(2024, 2, 28))
    clock.advance(days=1, hours=2)
    assert clock() == clock() == datetime(2024, 2, 29, 2, tzinfo=UTC)
    clock.set(datetime(2020, 1, 1))
    assert clock() == datetime(2020, 1, 1, tzinfo=UTC)
