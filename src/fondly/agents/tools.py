"""How a tool is declared."""

from typing import Annotated

from pydantic import Field

from fondly.values import Input, JsonObject, Text

RELATION_TOOL = "record_relation_change"
"""Offered by Fondly itself, so no agent may declare it."""


class Tool(Input):
    name: Annotated[str, Field(strict=True, pattern=r"^[a-zA-Z0-9_-]{1,64}$")]
    description: Text = ""
    parameters: JsonObject = Field(default_factory=lambda: {"type": "object", "properties": {}})
    """A JSON schema for the arguments."""
    url: Text | None = None
    """With one the server calls the tool, signed. Without, the client answers on the socket."""


def distinct_names(tools: list[Tool]) -> list[Tool]:
    taken = {RELATION_TOOL}
    for tool in tools:
        if tool.name in taken:
            raise ValueError(f"the name {tool.name} is already in use")
        taken.add(tool.name)
    return tools
