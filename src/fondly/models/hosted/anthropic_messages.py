"""Anthropic's Messages API."""

import logging
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

from fondly.models.chat import ChatMessage, ChatRequest, Usage
from fondly.models.hosted.endpoints import Endpoint
from fondly.models.hosted.model import PLATFORM_HEADERS, Json, PartialCall, PartialResponse
from fondly.models.roles import arguments_object, taking_turns

_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


@dataclass(frozen=True)
class AnthropicMessages:
    """Sends no temperature: the API no longer has one."""

    model: str
    endpoint: Endpoint

    options: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "thinking": ("thinking",),
        "output_config": ("output_config", "output format", "schema", "structured output"),
    }

    def connect(self, timeout: float) -> Any:
        import anthropic

        logging.getLogger("anthropic._base_client").addFilter(_quotes_no_prompt)
        omitted: dict[str, Any] = dict.fromkeys(PLATFORM_HEADERS, anthropic.Omit())
        return anthropic.AsyncAnthropic(
            base_url=self.endpoint.url,
            api_key=self.endpoint.key or "none",
            timeout=timeout,
            max_retries=0,
            default_headers=omitted,
            open_telemetry=False,
        )

    def body(self, request: ChatRequest, refused: Set[str]) -> Json:
        from anthropic import transform_schema

        messages = taking_turns(request.messages)
        body: Json = {
            "model": self.model,
            "max_tokens": request.max_tokens,
            "stream": True,
            "thinking": {"type": "disabled"},
        }
        if messages[0].role == "system":
            body["system"] = messages.pop(0).content
        body["messages"] = _turns(messages)
        if request.json_schema:
            with suppress(ValueError, AssertionError):  # The API enforces only a subset of JSON Schema.
                shape = transform_schema(request.json_schema)
                body["output_config"] = {"format": {"type": "json_schema", "schema": shape}}
        if request.tools:
            body["tool_choice"] = {"type": "auto" if request.may_call_tools else "none"}
            body["tools"] = [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": {"type": "object"} | tool.parameters,
                }
                for tool in request.tools
            ]
        return {name: value for name, value in body.items() if name not in refused}

    async def open(self, client: Any, body: Json) -> Any:
        from anthropic import AsyncStream

        return await client.post(
            "/v1/messages", body=body, cast_to=object, stream=True, stream_cls=AsyncStream[object]
        )

    def read(self, chunk: Json, partial: PartialResponse) -> str:
        match chunk:
            case {"type": "message_start", "message": {"usage": dict(counts)}}:
                _count(counts, partial)
            case {"type": "content_block_start", "content_block": {"type": "tool_use"} as block}:
                partial.calls[chunk["index"]] = PartialCall(block["id"], block["name"])
            case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": str(text)}}:
                return text
            case {"type": "content_block_delta", "delta": {"partial_json": str(piece)}}:
                partial.calls[chunk["index"]].arguments += piece
            case {"type": "message_delta", "delta": {"stop_reason": str(reason)}}:
                _count(chunk.get("usage") or {}, partial)
                partial.ended, partial.declined = True, reason == "refusal"
                partial.truncated = reason in ("max_tokens", "model_context_window_exceeded")
        return ""


def _quotes_no_prompt(record: logging.LogRecord) -> bool:
    """At debug level the client logs each request whole."""
    return not str(record.msg).startswith("Request options")


def _count(counts: Json, partial: PartialResponse) -> None:
    """Counts are running totals, and a later report may leave out the input."""
    before = partial.usage or Usage()
    usage = Usage(
        input_tokens=max(before.input_tokens, sum(counts.get(name) or 0 for name in _INPUT_COUNTS)),
        output_tokens=counts.get("output_tokens") or before.output_tokens,
    )
    partial.usage = usage if usage.total else None


def _turns(messages: Sequence[ChatMessage]) -> list[Json]:
    """The results of one round of calls travel together, as the person's turn."""
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += _blocks(message)
    return turns


def _blocks(message: ChatMessage) -> list[Json]:
    if message.role == "tool":
        call_id = _safe_id(message.tool_call_id or "")
        return [{"type": "tool_result", "tool_use_id": call_id, "content": message.content}]
    words = [{"type": "text", "text": message.content}] if message.content.strip() else []
    calls = [
        {"type": "tool_use", "id": _safe_id(call.id), "name": call.name, "input": arguments_object(call)}
        for call in message.tool_calls
    ]
    return [*words, *calls]


def _safe_id(call_id: str) -> str:
    """The call may have been made by another provider's model, before the agent was edited."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)
