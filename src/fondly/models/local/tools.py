"""Tool calls for a small model, which ignores native ones: it fills in two small forms instead."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from fondly._base.ids import new_id
from fondly.errors import ModelFailed
from fondly.models.chat import Answer, ChatMessage, ChatRequest, ToolRequest, ToolSpec, Usage

Ask = Callable[[ChatRequest], Awaitable[Answer]]

_NO_TOOL = "just_chat"
_ANY_OBJECT = {"type": "object", "additionalProperties": True}
_ARGUMENT_TOKENS = 256
_MESSAGE_CHARACTERS = 1200


def may_choose(request: ChatRequest) -> bool:
    """One call a message: offered tools again after a result, a small model repeats itself."""
    return bool(request.tools) and request.may_call_tools and request.messages[-1].role == "user"


async def choose_tool(request: ChatRequest, ask: Ask) -> tuple[ToolRequest | None, Usage]:
    said = (request.said or request.messages[-1].content)[-_MESSAGE_CHARACTERS:]

    async def fill(instructions: str, schema: dict[str, Any], max_tokens: int) -> Answer:
        messages = [ChatMessage("system", instructions), ChatMessage("user", f"Message: {said}")]
        return await ask(
            ChatRequest(messages, max_tokens, 0, json_schema=schema, background=request.background)
        )

    choice = await fill(_menu(request.tools), _choice_schema(request.tools), 64)
    chosen = choice.text.partition(":")[2]
    tool = next((each for each in request.tools if f'"{each.name}"' in chosen), None)
    if tool is None:
        return None, choice.usage
    if not tool.parameters.get("properties"):
        return ToolRequest(new_id("call"), tool.name, "{}"), choice.usage
    try:
        arguments = await fill(_form(tool), tool.parameters, _ARGUMENT_TOKENS)
    except ModelFailed as failure:
        if failure.retryable:
            raise
        # llama.cpp has no grammar for some of JSON Schema. The caller checks the arguments anyway.
        arguments = await fill(_form(tool), _ANY_OBJECT, _ARGUMENT_TOKENS)
    return ToolRequest(new_id("call"), tool.name, arguments.text.strip()), choice.usage + arguments.usage


def with_calls_as_text(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Results read as notes on the person's side, since the model would imitate calls shown as its own."""
    calls = {call.id: call for message in messages for call in message.tool_calls}
    plain = []
    for message in messages:
        if message.role == "tool":
            call = calls.get(message.tool_call_id or "")
            source = f"{call.name} {call.arguments}" if call else "a tool"
            note = f"(You used {source}. It returned:\n{message.content}\nAnswer me from that, in words.)"
            plain.append(ChatMessage("user", note))
        else:
            plain.append(ChatMessage(message.role, message.content))
    return plain


def _menu(tools: Sequence[ToolSpec]) -> str:
    entries = "".join(f"- {tool.name}: {tool.description}\n" for tool in tools)
    return (
        f"Choose the tool that the message needs.\n{entries}"
        f"- {_NO_TOOL}: Greetings, thanks, small talk, feelings, personal news, and anything else.\n"
        'Answer in JSON: {"tool": "name"}'
    )


def _choice_schema(tools: Sequence[ToolSpec]) -> dict[str, Any]:
    names = [*(tool.name for tool in tools), _NO_TOOL]
    return {
        "type": "object",
        "properties": {"tool": {"enum": names}},
        "required": ["tool"],
        "additionalProperties": False,
    }


def _form(tool: ToolSpec) -> str:
    fields = json.dumps(tool.parameters["properties"], ensure_ascii=False)
    return (
        f"Tool {tool.name}: {tool.description}\nIts arguments: {fields}\n"
        "Give the arguments as JSON, taking their values from the message."
    )
