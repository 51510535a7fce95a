"""The Chat Completions API, as OpenAI, Ollama and most other servers speak it."""

import json
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, ClassVar

from fondly.errors import ModelFailed
from fondly.models.chat import ChatMessage, ChatRequest, Usage
from fondly.models.hosted.endpoints import Endpoint
from fondly.models.hosted.model import PLATFORM_HEADERS, Json, PartialCall, PartialResponse
from fondly.models.roles import arguments_object, taking_turns

# Gemini adds its cause after the standard word, and gateways pass on their provider's own.
_FILTER_REASONS = ("content_filter", "refusal", "safety", "prohibited_content", "sensitive", "guardrail")


@dataclass(frozen=True)
class ChatCompletions:
    model: str
    endpoint: Endpoint

    options: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "usual_limit_name": ("max_completion_tokens",),
        "stream_options": ("stream_options", "include_usage"),
        "temperature": ("temperature",),
        "response_format": ("response_format", "json_schema", "structured output"),
        "reasoning_effort": ("reasoning", "think"),
    }

    def connect(self, timeout: float) -> Any:
        import openai

        # Given no key, the client would look for OpenAI's and send it to whoever this is.
        key = self.endpoint.key or "none"
        omitted: dict[str, Any] = dict.fromkeys(PLATFORM_HEADERS, openai.Omit())
        client = openai.AsyncOpenAI(
            base_url=self.endpoint.url, api_key=key, timeout=timeout, max_retries=0, default_headers=omitted
        )
        if self.endpoint.provider != "openai":
            client.organization = client.project = None
        return client

    def body(self, request: ChatRequest, refused: Set[str]) -> Json:
        # OpenAI's newer models refuse max_tokens; many other servers silently ignore its successor.
        newer_name = self.endpoint.is_vendor != ("usual_limit_name" in refused)
        body: Json = {
            "model": self.model,
            "messages": [_message(each) for each in taking_turns(request.messages)],
            "max_completion_tokens" if newer_name else "max_tokens": request.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if self.endpoint.reasoning_effort:
            body["reasoning_effort"] = self.endpoint.reasoning_effort
        if request.json_schema:
            shape = {"name": "answer", "schema": request.json_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        # Earlier calls replay without their declarations, and Ollama ignores `tool_choice: none`.
        if request.tools and request.may_call_tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        return {name: value for name, value in body.items() if name not in refused}

    async def open(self, client: Any, body: Json) -> Any:
        from openai import AsyncStream

        return await client.post(
            "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=AsyncStream[object]
        )

    def read(self, chunk: Json, partial: PartialResponse) -> str:
        if counts := chunk.get("usage"):
            tokens_in, tokens_out = counts.get("prompt_tokens"), counts.get("completion_tokens")
            if isinstance(tokens_in, int) and isinstance(tokens_out, int) and tokens_in > 0 <= tokens_out:
                partial.usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out)
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        for piece in delta.get("tool_calls") or []:
            _add_to_call(piece, partial)
        content = delta.get("content") or ""
        if not isinstance(content, str):  # Mistral sends parts, its reasoning among them.
            content = "".join(part["text"] for part in content if part["type"] == "text")
        partial.declined |= bool(delta.get("refusal"))
        if reason := choice.get("finish_reason"):
            if reason in ("error", "abort"):
                raise ModelFailed(f"{self.model} failed while it was answering.")
            partial.ended, partial.truncated = True, reason == "length"
            partial.declined |= reason.lower().startswith(_FILTER_REASONS)
        return content


def _message(message: ChatMessage) -> Json:
    sent: Json = {"role": message.role, "content": message.content}
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        sent["content"] = message.content or None
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": call.arguments if arguments_object(call) else "{}",
                },
            }
            for call in message.tool_calls
        ]
    return sent


def _add_to_call(piece: Json, partial: PartialResponse) -> None:
    """Some servers number every call 0, or not at all, so a new id also begins a call."""
    index, call_id = piece.get("index"), piece.get("id") or ""
    call = partial.calls.setdefault(index, PartialCall())
    if call_id and call.id not in ("", call_id):
        partial.calls[index, call.id] = partial.calls.pop(index)
        call = partial.calls[index] = PartialCall()
    function = piece.get("function") or {}
    arguments = function.get("arguments") or ""
    call.id = call.id or str(call_id)
    call.name = call.name or str(function.get("name") or "")
    call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
