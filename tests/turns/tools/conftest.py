import json

import pytest

from fondly.models.chat import ToolRequest

ORDER = {
    "name": "find_order",
    "description": "Finds an order.",
    "parameters": {
        "type": "object",
        "properties": {"number": {"type": "integer"}},
        "required": ["number"],
        "additionalProperties": False,
    },
}


def order(number, id="c1"):
    return ToolRequest(id, "find_order", json.dumps({"number": number}))


def results(request):
    return [message.content for message in request.messages if message.role == "tool"]


@pytest.fixture
def chat(engine):
    """A library session with an agent that has one client tool."""
    return engine.open_session(engine.create_agent(name="Ada", tools=[ORDER]).id, "sam").id
